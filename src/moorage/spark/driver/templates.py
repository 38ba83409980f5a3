"""Users' pod templates: checked as far as we rely on their shape, and otherwise passed through whole."""

from typing import Any

from msgspec import Struct

from moorage.model.commands import Json
from moorage.model.kueue import PodTemplate
from moorage.model.objects import Affinity, Toleration, Wire
from moorage.spark import names
from moorage.spark.api import SparkApplication
from moorage.spark.driver.checks import (
    check_distinct,
    check_labels,
    copied,
    quantity,
    shaped,
    short_name,
    shown,
)
from moorage.spark.driver.conf import K8S, Conf
from moorage.spark.driver.sizing import sized

_Quantities = dict[str, str | int | float]
_KEPT_METADATA = ("labels", "annotations", "finalizers")


class _Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    finalizers: tuple[str, ...] = ()


class _Named(Wire, frozen=True):
    name: str


class _Resources(Wire, frozen=True):
    requests: _Quantities | None = None
    limits: _Quantities | None = None


class _Mount(_Named, frozen=True):
    mount_path: str


class _Port(Wire, frozen=True):
    container_port: int
    name: str = ""
    protocol: str = ""


class _HostAlias(Wire, frozen=True):
    ip: str


class _Capabilities(Wire, frozen=True):
    add: tuple[str, ...] = ()


class _Security(Wire, frozen=True):
    privileged: bool = False
    allow_privilege_escalation: bool = False
    capabilities: _Capabilities | None = None


class _Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    image_pull_policy: str = ""
    restart_policy: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[_Named, ...] = ()
    ports: tuple[_Port, ...] = ()
    volume_mounts: tuple[_Mount, ...] = ()
    resources: _Resources | None = None
    security_context: _Security | None = None


class _Spec(Wire, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    volumes: tuple[_Named, ...] = ()
    image_pull_secrets: tuple[_Named, ...] = ()
    host_aliases: tuple[_HostAlias, ...] = ()
    resources: _Resources | None = None
    overhead: _Quantities | None = None
    node_selector: dict[str, str] | None = None
    tolerations: tuple[Toleration, ...] = ()
    affinity: Affinity | None = None
    topology_spread_constraints: tuple[dict[str, Any], ...] = ()
    restart_policy: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = ""
    priority_class_name: str = ""


class _Template(Wire, frozen=True):
    metadata: _Metadata | None = None
    spec: _Spec | None = None


class Role(Struct, frozen=True):
    # The user's template, or None.
    written: PodTemplate | None
    # With Spark's container, sized and last, and with the node selectors of `sparkConf`.
    sized: PodTemplate


def read_role(app: SparkApplication, conf: Conf, role: str, language: str) -> Role:
    given = (app.spec.driver_spec if role == names.DRIVER else app.spec.executor_spec).pod_template_spec
    where = f"spec.{role}Spec.podTemplateSpec"
    written = None if given is None else _read(given, where, app.metadata.namespace, conf)
    template = {"metadata": {}, "spec": {}} if written is None else copied(written)
    spec = template["spec"]

    containers = spec.setdefault("containers", [])
    key = f"{K8S}{role}.podTemplateContainerName"
    wanted = conf.values.get(key, "").strip()
    main = containers.pop(_main_index(containers, wanted)) if containers else {}
    main["name"] = main.get("name") or f"spark-kubernetes-{role}"
    if wanted and wanted != main["name"]:
        conf.warn(
            f"{where} has no container {shown(wanted)}, as {key} says: Spark runs in {shown(main['name'])}"
        )
    main["resources"] = sized(main.get("resources", {}), conf, role, language)
    containers.append(main)
    everyone = [each.get("name", "") for each in (*spec.get("initContainers", ()), *containers)]
    for name in everyone:
        short_name(name, f"the name of a container in {where}")
    check_distinct(everyone, f"in {where}, the container name")

    selector = conf.under(K8S + "node.selector.") | conf.under(f"{K8S}{role}.node.selector.")
    if selector := spec.get("nodeSelector", {}) | selector:
        check_labels(selector, f"the {role}'s node selector")
        spec["nodeSelector"] = selector
    return Role(written, template)


def main_container(app: SparkApplication) -> str:
    """Return the container that decides the outcome, or an empty string if every one does."""
    wanted = app.spec.spark_conf.get(K8S + "driver.podTemplateContainerName", "").strip()
    if not wanted:
        return ""
    # Spark falls back to the first container, and a name that no container has would never end the attempt.
    spec = (app.spec.driver_spec.pod_template_spec or {}).get("spec")
    listed = spec.get("containers") if isinstance(spec, dict) else None
    containers = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    name = containers[_main_index(containers, wanted)].get("name") if containers else None
    return name if name and isinstance(name, str) else "spark-kubernetes-driver"


def scheduler_name(conf: Conf, role: str, template: PodTemplate) -> str:
    shared = conf.text(K8S + "scheduler.name", template["spec"].get("schedulerName", ""))
    return conf.text(f"{K8S}{role}.scheduler.name", shared)


def own_metadata(written: Json, where: str, namespace: str, conf: Conf) -> Json:
    """Keep what is the user's to set. The rest could send a write elsewhere, or tie it to another owner."""
    if shaped(written, _Metadata, where).namespace not in ("", namespace):
        conf.warn(f"{where}.namespace has no effect: everything is created in {namespace}")
    for key in sorted(written.keys() - {"name", "namespace", *_KEPT_METADATA}):
        conf.warn(f"{shown(key)} in {where} has no effect: only labels, annotations and finalizers are kept")
    return {key: written[key] for key in _KEPT_METADATA if written.get(key)}


def _main_index(containers: list[Json], wanted: str) -> int:
    return next((index for index, each in enumerate(containers) if wanted and each.get("name") == wanted), 0)


def _read(given: Json, where: str, namespace: str, conf: Conf) -> PodTemplate:
    template = copied(given)
    shaped(template, _Template, where)
    for key in sorted(template.keys() - {"metadata", "spec", "apiVersion", "kind"}):
        conf.warn(f"{shown(key)} in {where} has no effect: a template has only metadata and spec")
    metadata, spec = template.get("metadata", {}), template.get("spec", {})
    if metadata.get("name"):
        conf.warn(f"{where}.metadata.name has no effect: Spark names its pods")
    quantities_as_text(spec, where)
    return {"metadata": own_metadata(metadata, f"{where}.metadata", namespace, conf), "spec": spec}


def quantities_as_text(spec: Json, where: str) -> None:
    """A pod takes `cpu: 0.5`, but a Workload's schema takes only text and whole numbers."""
    _as_text(spec.get("overhead", {}), f"{where}.spec.overhead")
    for holder in (spec, *spec.get("containers", ()), *spec.get("initContainers", ())):
        for part in ("requests", "limits"):
            _as_text(holder.get("resources", {}).get(part, {}), f"resources.{part} in {where}")


def _as_text(amounts: Json, where: str) -> None:
    for name, amount in amounts.items():
        amounts[name] = str(amount).strip()
        quantity(amounts[name], f"{shown(name)} of {where}", 1000)
