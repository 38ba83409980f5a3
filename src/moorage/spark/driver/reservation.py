"""The pod sets of an application's Workload."""

from moorage.model.commands import Json
from moorage.model.kueue import PodSet, PodTemplate
from moorage.spark import names
from moorage.spark.api import SparkApplication
from moorage.spark.blueprint import SpecError
from moorage.spark.driver.application import bounded_depth, read
from moorage.spark.driver.build import assemble
from moorage.spark.driver.executors import MAX_EXECUTORS
from moorage.spark.driver.exposure import check_routes
from moorage.spark.driver.templates import quantities_as_text
from moorage.spark.settings import Settings


def pod_sets(app: SparkApplication) -> list[PodSet]:
    """The same for every attempt. Raises SpecError, also for what could not start once admitted."""
    with bounded_depth():
        check_routes(app)
        application = read(app, 0, Settings())
        assemble(application, {})
    executors = application.counts.reserved
    if executors is None:
        raise SpecError(
            f"dynamic allocation has no bound, so no quota can be reserved for it: set {MAX_EXECUTORS}, or "
            f"annotate the application with {names.RESERVE}=initial to reserve only its initial executors"
        )
    found = [PodSet(for_workload(application.driver.sized), names.DRIVER, 1)]
    if executors:
        found.append(PodSet(for_workload(application.executor.sized), names.EXECUTOR, executors))
    return found


def for_workload(template: PodTemplate) -> PodTemplate:
    """A pod may repeat an entry of these lists, but a Workload's schema allows each key once."""
    spec = template["spec"]
    quantities_as_text(spec, "the template")
    _keep_last(spec, "imagePullSecrets", "name")
    _keep_last(spec, "hostAliases", "ip")
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        _keep_last(container, "env", "name")
        _keep_last(container, "ports", "containerPort", "protocol")
    return template if template["metadata"] else {"spec": spec}


def _keep_last(holder: Json, field: str, *keys: str) -> None:
    if field in holder:
        entries = {
            tuple(each.get(key) or ("TCP" if key == "protocol" else "") for key in keys): each
            for each in holder[field]
        }
        holder[field] = list(entries.values())
