"""What the driver is given to prove who it is: an account, Secrets, and Hadoop's and Kerberos's files."""

from base64 import b64encode

from moorage.model.kinds import Kind
from moorage.spark.blueprint import SpecError
from moorage.spark.driver.application import Application
from moorage.spark.driver.checks import object_name, shown
from moorage.spark.driver.conf import DRIVER_AUTH, K8S
from moorage.spark.driver.draft import Draft
from moorage.spark.driver.refusals import refuse_keytab_upload

SECRET = Kind("Secret", "v1", "secrets")

_CREDENTIALS_DIR = "/mnt/secrets/spark-kubernetes-credentials"
_TOKENS_DIR = "/mnt/secrets/hadoop-credentials"
_HADOOP_DIR = "/opt/hadoop/conf"
_TOKEN_SECRET = K8S + "kerberos.tokenSecret."


def add_credentials(app: Application, draft: Draft) -> None:
    conf, account_key = app.conf, DRIVER_AUTH + "serviceAccountName"
    account = conf.text(account_key)
    if token := conf.values.get(DRIVER_AUTH + "oauthToken"):
        name = f"{app.id}-kubernetes-credentials"
        draft.add(
            SECRET, name, {"immutable": True, "data": {"oauth-token": b64encode(token.encode()).decode()}}
        )
        draft.mount("kubernetes-credentials", _CREDENTIALS_DIR, {"secret": {"secretName": name}})
        conf.values.setdefault(DRIVER_AUTH + "mounted.oauthTokenFile", f"{_CREDENTIALS_DIR}/oauth-token")
        if account:
            conf.warn(f"{account_key} has no effect on the driver, because {DRIVER_AUTH}oauthToken is set")
    elif account:
        draft.spec["serviceAccount"] = draft.spec["serviceAccountName"] = object_name(account, account_key)
    # Far more people may read a ConfigMap than a Secret.
    conf.values |= {key: "<present_but_redacted>" for key in conf.values if key.endswith("oauthToken")}


def add_secret_volumes(app: Application, draft: Draft) -> None:
    prefix = K8S + "driver.secrets."
    for name, path in app.conf.under(prefix).items():
        object_name(name, f"a Secret's name under {prefix}*")
        if not path:
            raise SpecError(f"{prefix}{name} is empty, but must be the path to mount the Secret at")
        # A Secret's name may have dots, and a volume's may not.
        draft.mount(f"{name.replace('.', '-')}-volume", path, {"secret": {"secretName": name}})


def add_secret_env(app: Application, draft: Draft) -> None:
    prefix = K8S + "driver.secretKeyRef."
    for variable, reference in app.conf.under(prefix).items():
        name, _, key = reference.partition(":")
        if not name or not key or ":" in key:
            raise SpecError(f"{shown(prefix + variable)} must have the form secret:key")
        draft.extend("env", [{"name": variable, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}}])


def add_hadoop_conf(app: Application, draft: Draft) -> None:
    key = K8S + "hadoop.configMapName"
    if name := app.conf.text(key):
        draft.mount("hadoop-properties", _HADOOP_DIR, {"configMap": {"name": object_name(name, key)}})
        draft.set_env({"HADOOP_CONF_DIR": _HADOOP_DIR})
        app.conf.values[K8S + "executor.hadoopConfigMapName"] = name


def add_kerberos(app: Application, draft: Draft) -> None:
    conf = app.conf
    # Spark still reads the names that these two had under YARN.
    keytab_key, principal_key = (
        f"spark.kerberos.{word}" if f"spark.kerberos.{word}" in conf.values else f"spark.yarn.{word}"
        for word in ("keytab", "principal")
    )
    keytab = conf.text(keytab_key)
    if keytab:
        refuse_keytab_upload(keytab_key, keytab)
    if bool(keytab) != bool(conf.text(principal_key)):
        raise SpecError("spark.kerberos.keytab and spark.kerberos.principal must be set together")
    secret, item = conf.text(_TOKEN_SECRET + "name"), conf.text(_TOKEN_SECRET + "itemKey")
    if bool(secret) != bool(item):
        raise SpecError(f"{_TOKEN_SECRET}name and {_TOKEN_SECRET}itemKey must be set together")
    key = "spark.hadoop.hadoop.security.authentication"
    if conf.text(key).lower() == "kerberos" and not keytab and not secret:
        raise SpecError(
            f"{key} is kerberos, and fetching Kerberos tokens needs a JVM in the operator, which has none: "
            f"set {_TOKEN_SECRET}name, or a spark.kerberos.keytab of the form local:///path"
        )

    key = K8S + "kerberos.krb5.configMapName"
    if name := conf.text(key):
        source = {"configMap": {"name": object_name(name, key)}}
        draft.mount("krb5-file", "/etc/krb5.conf", source, subPath="krb5.conf")
    if secret:
        source = {"secret": {"secretName": object_name(secret, _TOKEN_SECRET + "name")}}
        draft.mount("hadoop-secret", _TOKENS_DIR, source)
        draft.set_env({"HADOOP_TOKEN_FILE_LOCATION": f"{_TOKENS_DIR}/{item}"})
