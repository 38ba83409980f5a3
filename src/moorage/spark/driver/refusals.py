"""What an operator with no JVM, which opens none of its own files, cannot serve or need not heed."""

import re
from collections.abc import Iterable

from moorage.spark.api import ApplicationSpec
from moorage.spark.blueprint import InvalidSpecError, SpecError
from moorage.spark.driver.checks import shown
from moorage.spark.driver.conf import DRIVER_AUTH, K8S, Conf

_OWN_FILES = "would be read from the operator's own files, which no application may do"
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):")
_REFUSED = {
    K8S + "driver.pod.featureSteps": (
        "names classes that need a JVM in the operator, and this one has none: "
        "put what they add in spec.driverSpec.podTemplateSpec"
    ),
    K8S + "kerberos.krb5.path": f"{_OWN_FILES}: use {K8S}kerberos.krb5.configMapName",
    **{
        DRIVER_AUTH + name: f"{_OWN_FILES}: mount a Secret and set {DRIVER_AUTH}mounted.{name}"
        for name in ("caCertFile", "clientKeyFile", "clientCertFile", "oauthTokenFile")
    },
    "spark.driver.host": "cannot be set: the driver is reached through its Service",
    "spark.driver.bindAddress": "cannot be set: the driver listens on its pod's address",
}
# By prefix.
_UNHEEDED = {
    K8S + "authenticate.submission.": "the operator uses its own connection to the API server",
    K8S + "submission.": "the operator uses its own connection to the API server",
    K8S + "file.upload.path": "the operator uploads nothing",
    K8S + "driver.resourceNamePrefix": "names begin with spark.app.id",
    K8S + "driver.ui.service.": "Spark 4.3 makes no such Service; use spec.driverServiceIngressList",
    K8S + "scheduler.volcano.": "Volcano's feature step for the driver needs a JVM in the operator",
}
_UNHEEDED_PREFIXES = tuple(_UNHEEDED)

_STEPS_PACKAGE = "org.apache.spark.deploy.k8s.features."
_OPTIONAL_STEPS = frozenset(
    f"{step}FeatureStep"
    for step in (
        "DriverCommand",
        "DriverKubernetesCredentials",
        "DriverService",
        "EnvSecrets",
        "HadoopConfDriver",
        "KerberosConfDriver",
        "LocalDirs",
        "MountSecrets",
        "MountVolumes",
        "NetworkPolicy",
    )
)
_NEEDED_STEPS = {
    "BasicDriverFeatureStep": "it gives the driver its name, labels and size",
    "BasicExecutorFeatureStep": "it gives executors their names, labels and size",
    "PodTemplateConfigMapStep": "it takes their template and their placement to the executors",
}


def screen(spec: ApplicationSpec, conf: Conf) -> None:
    if spec.deployment_mode == "ClientMode":
        raise InvalidSpecError("spec.deploymentMode is ClientMode, but only ClusterMode is served")
    for key, value in sorted(conf.values.items()):
        if key in _REFUSED and value.strip():
            raise SpecError(f"{key} {_REFUSED[key]}")
        if key.startswith(_UNHEEDED_PREFIXES):
            reason = next(reason for prefix, reason in _UNHEEDED.items() if key.startswith(prefix))
            conf.warn(f"{shown(key)} has no effect: {reason}")
        elif not key.startswith("spark."):
            conf.warn(
                f"{shown(key)} in sparkConf has no effect: Spark reads only keys that begin with 'spark.'"
            )
    for role, given in (("driver", spec.driver_spec), ("executor", spec.executor_spec)):
        key, field = f"{K8S}{role}.podTemplateFile", f"spec.{role}Spec.podTemplateSpec"
        if conf.values.pop(key, "").strip():
            if given.pod_template_spec is None:
                raise SpecError(f"{key} {_OWN_FILES}, or be fetched by a JVM: put the template in {field}")
            conf.warn(f"{key} has no effect, because {field} is given")


def refuse_uploads(files: Iterable[str], where: str) -> None:
    for uri in files:
        scheme = _SCHEME.match(uri)
        if uri != "spark-internal" and (scheme is None or scheme[1].lower() == "file"):
            raise SpecError(
                f"{shown(uri)} in {where} {_OWN_FILES}, and its upload needs a JVM: "
                "write local:///path for a file in the image, or a URL that the driver can fetch"
            )


def refuse_keytab_upload(key: str, keytab: str) -> None:
    if not keytab.startswith("local:"):
        raise SpecError(
            f"{key} {_OWN_FILES}: mount the Kerberos keytab from a Secret and write local:///path"
        )


def excluded_steps(conf: Conf) -> frozenset[str]:
    """Return the driver's steps that are left out, by their short class names."""
    found = set()
    for role in ("driver", "executor"):
        key = f"{K8S}{role}.pod.excludedFeatureSteps"
        for name in conf.items(key):
            step = name.removeprefix(_STEPS_PACKAGE) if name.startswith(_STEPS_PACKAGE) else ""
            if step in _NEEDED_STEPS:
                raise SpecError(f"{key} cannot leave out {step}: {_NEEDED_STEPS[step]}")
            if role == "driver" and step in _OPTIONAL_STEPS:
                found.add(step)
            elif role == "driver":
                conf.warn(
                    f"{shown(name)} in {key} has no effect: it is not the full name of a step of Spark's"
                )
    return frozenset(found)
