"""Applications with valid defaults, and ways to look into what is built from them."""

import json
import re

import msgspec

from moorage.model.kueue import PodSetUpdate
from moorage.spark.api import SparkApplication
from moorage.spark.driver import blueprint
from moorage.spark.settings import Settings

K8S = "spark.kubernetes."
Y = "yunikorn.apache.org/"
JAR = "local:///app.jar"
PYTHON = {"jars": "", "mainClass": "", "pyFiles": "local:///main.py"}
DYNAMIC = {"spark.dynamicAllocation.enabled": "true"}
SPOT = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}


def an_app(conf=None, *, name="pi", driver=None, executor=None, metadata=None, status=None, **spec):
    """A setting that is None is left out. `driver` and `executor` are pod templates."""
    settings = {K8S + "container.image": "spark:{{SPARK_VERSION}}"} | (conf or {})
    manifest = {
        "metadata": {"name": name, "namespace": "team", "uid": "u-1"} | (metadata or {}),
        "spec": {
            "runtimeVersions": {"sparkVersion": "4.3.0"},
            "mainClass": "org.example.Pi",
            "jars": JAR,
            "sparkConf": {key: value for key, value in settings.items() if value is not None},
            "driverSpec": {"podTemplateSpec": driver},
            "executorSpec": {"podTemplateSpec": executor},
        }
        | spec,
        "status": status or {},
    }
    return msgspec.json.decode(json.dumps(manifest), type=SparkApplication)


def a_placement(**pools):
    return {
        role: PodSetUpdate(role, node_selector={"pool": pool}, tolerations=(SPOT,))
        for role, pool in pools.items()
    }


def built(app, placement=None, attempt=0):
    return blueprint(app, attempt, placement or {}, Settings())


def container(made):
    return made.head.body["spec"]["containers"][-1]


def env(made):
    return {each["name"]: each.get("value") for each in container(made)["env"]}


def piece(made, kind, name):
    (found,) = (each.body for each in made.before + made.after if (each.kind.name, each.name) == (kind, name))
    return found


def properties(made):
    letters = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
    found = {}
    for line in made.after[-1].body["data"]["spark.properties"].split("\n")[:-1]:
        parts = re.fullmatch(r"((?:\\.|[^\\=])*)=(.*)", line).groups()
        key, value = (re.sub(r"\\(.)", lambda match: letters.get(match[1], match[1]), part) for part in parts)
        found[key] = value
    return found


def executor_template(made):
    return json.loads(
        piece(made, "ConfigMap", "pi-0-driver-podspec-conf-map")["data"]["podspec-configmap-key"]
    )
