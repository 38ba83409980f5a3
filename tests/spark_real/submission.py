"""One application's objects, made by `spark-submit` and by us on one API server, in a form that compares."""

import json
import re
import subprocess

import msgspec

from moorage.model.kinds import CONFIG_MAP, POD
from moorage.spark.api import SparkApplication
from moorage.spark.blueprint import NETWORK_POLICY, SERVICE, VOLUME_CLAIM
from moorage.spark.driver import blueprint
from moorage.spark.driver.secrets import SECRET
from moorage.spark.settings import Settings

KINDS = (POD, SERVICE, CONFIG_MAP, SECRET, NETWORK_POLICY, VOLUME_CLAIM)
K8S = "spark.kubernetes."
_QUICK_JVM = "-XX:TieredStopAtLevel=1 -Xshare:auto -XX:+UseSerialGC"
_UNORDERED_ENV = (K8S + "driverEnv.", K8S + "driver.secretKeyRef.")


def operator_settings(name, namespace):
    """What the operator adds to `sparkConf`, which `spark-submit` must be told."""
    labels = {"spark.operator/name": "spark-kubernetes-operator", "spark.operator/spark-app-name": name}
    return {
        "spark.app.name": name,
        "spark.authenticate": "true",
        "spark.io.encryption.enabled": "true",
        K8S + "namespace": namespace,
        K8S + "driver.annotateExitException": "true",
        K8S + "executor.useDriverPodIP": "true",
        K8S + "executor.deleteOnTermination": "false",
    } | {
        f"{K8S}{owner}.label.{key}": value
        for owner in ("driver", "driver.service", "executor")
        for key, value in labels.items()
    }


def submit(spark, plane, folder, name, namespace, spec, options):
    """`options` end with the main resource."""
    conf = spec["sparkConf"] | operator_settings(name, namespace)
    for role in ("driver", "executor"):
        if template := spec.get(f"{role}Spec", {}).get("podTemplateSpec"):
            file = folder / f"{role}.json"
            file.write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {}} | template))
            conf[f"{K8S}{role}.podTemplateFile"] = str(file)
    (folder / "conf").mkdir()
    env = spark.env | {
        "KUBECONFIG": str(plane.kubeconfig),
        "SPARK_CONF_DIR": str(folder / "conf"),
        "SPARK_USER": "spark",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SUBMIT_OPTS": _QUICK_JVM,
        "SPARK_LAUNCHER_OPTS": _QUICK_JVM,
        "LC_ALL": "C.UTF-8",
    }
    command = [spark.home / "bin" / "spark-submit", "--deploy-mode", "cluster"]
    for key, value in conf.items():
        command += ["--conf", f"{key}={value}"]
    command += [*options, *spec.get("driverArgs", ())]
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr[-4000:]


def create_ours(kube, name, namespace, spec):
    manifest = {"metadata": {"name": name, "namespace": namespace, "uid": "1"}, "spec": spec}
    made = blueprint(msgspec.convert(manifest, SparkApplication), 0, {}, Settings())
    for piece in (*made.before, made.head, *made.after):
        metadata = piece.body["metadata"] | {"name": piece.name, "namespace": namespace}
        kube.create(
            piece.body | {"apiVersion": piece.kind.api_version, "kind": piece.kind.name, "metadata": metadata}
        )


def take(kube, namespace):
    """Remove the application's objects from the server, and return them."""
    found = []
    for kind in KINDS:
        objects = [
            each for each in kube.list(kind, namespace) if each["metadata"]["name"] != "kube-root-ca.crt"
        ]
        kube.delete_many(kind, objects)
        found += [each | {"kind": kind.name} for each in objects]
    return found


def comparable(objects, conf, *, inherit_labels):
    """Return the objects by kind and name, with fixed words for generated names, ids, times and paths."""
    (pod,) = (each for each in objects if each["kind"] == "Pod")
    prefix = pod["metadata"]["name"].removesuffix("-driver")
    app_id = pod["metadata"]["labels"]["spark-app-selector"]
    text = json.dumps(objects)
    for pattern, word in (
        (rf"spark-drv-[0-9a-f]{{16}}-conf-map|{prefix}-spark-drv-conf-map", "PROPERTIES"),
        (rf"{prefix}(?=-driver|-policy|-kubernetes-credentials)", "PREFIX"),
        (app_id, "ID"),
        (r"-driver-pvc-\d+", "-driver-pvc"),
        (r"/var/data/spark-[-0-9a-f]{36}", "SCRATCH"),
        (r"kube-api-access-\w{5}", "TOKEN"),
        (r"(?<=spark\.app\.submitTime=)\d+", "TIME"),
    ):
        text = re.sub(pattern, word, text)

    found = {(each["kind"], each["metadata"]["name"]): each for each in json.loads(text)}
    pod = found["Pod", "PREFIX-driver"]
    for each in found.values():
        for field in ("uid", "resourceVersion", "creationTimestamp", "managedFields", "ownerReferences"):
            each["metadata"].pop(field, None)
        if inherit_labels:
            each["metadata"]["labels"] = pod["metadata"]["labels"] | each["metadata"].get("labels", {})
    _order(pod["spec"], conf)
    data = found["ConfigMap", "PROPERTIES"]["data"]
    # The driver has no use for the path of its own template on the submitter's disk.
    skipped = ("#", K8S + "driver.podTemplateFile=")
    lines = data["spark.properties"].split("\n")
    data["spark.properties"] = sorted(line for line in lines if line and not line.startswith(skipped))
    if template := found.get(("ConfigMap", "PREFIX-driver-podspec-conf-map")):
        template["data"] = {key: json.loads(value) for key, value in template["data"].items()}
    return found


def _order(spec, conf):
    """Spark lists what comes from a map of settings in the order of a hash table."""
    container = spec["containers"][-1]
    for items in (spec["volumes"], container["volumeMounts"]):
        items.sort(key=lambda item: item["name"])
    env = container["env"]
    for prefix in _UNORDERED_ENV:
        places = [index for index, each in enumerate(env) if prefix + each["name"] in conf]
        ordered = sorted((env[index] for index in places), key=lambda each: each["name"])
        for index, each in zip(places, ordered, strict=True):
            env[index] = each
