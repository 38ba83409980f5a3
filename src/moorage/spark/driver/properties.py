"""The files that the driver reads: its settings as Java properties, and its executors' template."""

import re

from moorage.model.kueue import PodTemplate
from moorage.spark.driver.application import Application
from moorage.spark.driver.conf import K8S
from moorage.spark.driver.draft import Draft
from moorage.spark.driver.executors import template_file
from moorage.spark.driver.program import CONF_DIR, PROPERTIES_FILE

_TEMPLATE_DIR, _TEMPLATE_FILE = "/opt/spark/pod-template", "pod-spec-template.yml"
_TEMPLATE_KEY = "podspec-configmap-key"
_LETTERS = {"\t": "t", "\n": "n", "\r": "r", "\f": "f"}
_SPECIAL_IN_KEY = re.compile(r"[\\=:#!\t\n\r\f ]")
_SPECIAL_IN_VALUE = re.compile(r"[\\=:#!\t\n\r\f]|\A ")


def properties_text(values: dict[str, str]) -> str:
    """Spark reads the file as UTF-8, so only what the format gives a meaning is escaped."""
    return "".join(
        f"{_SPECIAL_IN_KEY.sub(_escape, key)}={_SPECIAL_IN_VALUE.sub(_escape, value)}\n"
        for key, value in sorted(values.items())
    )


def add_executor_template(app: Application, draft: Draft, template: PodTemplate) -> None:
    name = f"{app.id}-driver-podspec-conf-map"
    draft.add_config_map(name, {_TEMPLATE_KEY: template_file(template)}, "spec.executorSpec.podTemplateSpec")
    items = [{"key": _TEMPLATE_KEY, "path": _TEMPLATE_FILE}]
    draft.mount("pod-template-volume", _TEMPLATE_DIR, {"configMap": {"name": name, "items": items}})
    app.conf.values[K8S + "executor.podTemplateFile"] = f"{_TEMPLATE_DIR}/{_TEMPLATE_FILE}"


def add_properties(app: Application, draft: Draft) -> None:
    """No setting may change after this."""
    name = f"{app.id}-spark-drv-conf-map"
    data = {
        PROPERTIES_FILE: properties_text(app.conf.values),
        K8S + "namespace": app.resource.metadata.namespace,
    }
    draft.add_config_map(name, data, "spec.sparkConf")
    items = [{"key": PROPERTIES_FILE, "path": PROPERTIES_FILE, "mode": 0o644}]
    draft.mount("spark-conf-volume-driver", CONF_DIR, {"configMap": {"name": name, "items": items}})
    draft.set_env({"SPARK_CONF_DIR": CONF_DIR})


def _escape(match: re.Match[str]) -> str:
    return "\\" + _LETTERS.get(match[0], match[0])
