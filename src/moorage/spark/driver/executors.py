"""How many executor pods there will be, and how their template and placement reach them."""

import json

from msgspec import Struct

from moorage.model.kueue import PodSetUpdate, PodTemplate
from moorage.spark import names
from moorage.spark.api import SparkApplication
from moorage.spark.blueprint import Placement, SpecError, with_placement
from moorage.spark.driver.checks import shown
from moorage.spark.driver.conf import INT_MAX, K8S, Conf
from moorage.spark.driver.templates import Role

MAX_EXECUTORS = "spark.dynamicAllocation.maxExecutors"
_DYNAMIC = "spark.dynamicAllocation.enabled"
_INSTANCES = "spark.executor.instances"
_HISTORY_SERVER = "org.apache.spark.deploy.history.HistoryServer"


class Counts(Struct, frozen=True):
    initial: int
    # For a Workload. None if there is no bound.
    reserved: int | None


def dynamic_allocation(app: SparkApplication) -> bool:
    try:
        return Conf(app.spec.spark_conf).flag(_DYNAMIC)
    except SpecError:
        return False


def are_pods(app: SparkApplication, conf: Conf) -> bool:
    return not (
        app.spec.main_class == _HISTORY_SERVER
        or conf.values["spark.master"].strip().startswith(("spark://", "local", "yarn"))
        or conf.values.get(K8S + "driver.master", "").strip().startswith("local")
    )


def count(app: SparkApplication, conf: Conf) -> Counts:
    reserve = app.metadata.annotations.get(names.RESERVE, "max")
    if reserve not in ("max", "initial"):
        raise SpecError(f"the annotation {names.RESERVE} is {shown(reserve)}, but must be max or initial")
    dynamic = conf.flag(_DYNAMIC)
    if not are_pods(app, conf):
        return Counts(0, 0)
    if not dynamic:
        instances = conf.integer(_INSTANCES, 2)
        return Counts(instances, instances)
    keys = ("spark.dynamicAllocation.minExecutors", "spark.dynamicAllocation.initialExecutors", _INSTANCES)
    initial, key = max((conf.integer(key, 0), key) for key in keys)
    most = conf.integer(MAX_EXECUTORS, INT_MAX, least=1)
    if initial > most:
        raise SpecError(f"{key} is {initial}, which is above {MAX_EXECUTORS}, {most}")
    return Counts(initial, initial if reserve == "initial" else None if most == INT_MAX else most)


def executor_placement(placement: Placement, driver: Role, executor: Role) -> PodSetUpdate | None:
    """Executors with no pod set have no flavor. They follow the driver unless their needs differ."""
    if names.EXECUTOR in placement or names.DRIVER not in placement:
        return placement.get(names.EXECUTOR)
    ours, theirs = executor.sized["spec"], driver.sized["spec"]
    limits, drivers_limits = (spec["containers"][-1]["resources"]["limits"] for spec in (ours, theirs))
    if any("/" in name and name not in drivers_limits for name in limits) or any(
        ours.get(field) and ours[field] != theirs.get(field) for field in ("nodeSelector", "affinity")
    ):
        return None
    update = placement[names.DRIVER]
    return PodSetUpdate(names.EXECUTOR, node_selector=update.node_selector, tolerations=update.tolerations)


def placed_template(executor: Role, update: PodSetUpdate | None, conf: Conf) -> PodTemplate | None:
    """Return the template for the driver to read, and drop the settings that would undo its placement."""
    if update is None or update == PodSetUpdate(update.name):
        return executor.written
    for label, value in update.node_selector.items():
        for key in (f"{K8S}node.selector.{label}", f"{K8S}executor.node.selector.{label}"):
            if conf.values.get(key, value) != value:
                del conf.values[key]
    return with_placement(executor.written or {}, update)


def template_file(template: PodTemplate) -> str:
    """Spark wants a whole Pod with a `spec`. ASCII reads the same as JSON and as YAML, in any locale."""
    spec = {"containers": []} | template["spec"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": spec}
    return json.dumps(pod, separators=(",", ":"), sort_keys=True)


def warn_of_growth(conf: Conf) -> None:
    if "ExecutorResizePlugin" in conf.values.get("spark.plugins", ""):
        conf.warn(
            "ExecutorResizePlugin in spark.plugins can grow executors beyond the quota that is reserved"
        )
    key = "spark.streaming.dynamicAllocation.enabled"
    if conf.values.get(key, "").strip().lower() == "true":
        conf.warn(f"{key} can add executors beyond the quota that is reserved")
