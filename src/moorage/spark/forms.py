"""Where applications and clusters differ while they wait, start and stop."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

from moorage.model.kinds import Kind
from moorage.model.kueue import PodSet
from moorage.spark import driver, names, standalone
from moorage.spark.api import APPLICATION, CLUSTER, Summary, Timeouts
from moorage.spark.blueprint import Blueprint, Placement, SpecError
from moorage.spark.members import POD, STATEFUL_SET
from moorage.spark.settings import Settings

T = TypeVar("T")


class Form(Struct, frozen=True):
    kind: Kind
    # On all its objects, with its name.
    label: str
    head_kind: Kind
    head_role: str
    head_name: Callable[[Any, int], str]
    blueprint: Callable[[Any, int, Placement, Settings], Blueprint]
    pod_sets: Callable[[Any], list[PodSet]]
    timeouts: Callable[[Any], Timeouts]
    # The state and its message once the objects exist.
    launched: tuple[Summary, str]
    # What the resource itself owns that has to go when it stops, given its name.
    stopped_with_it: Callable[[str], list[tuple[Kind, str]]]


FORMS = {
    APPLICATION: Form(
        APPLICATION,
        names.APP_NAME,
        POD,
        names.DRIVER,
        driver.driver_name,
        driver.blueprint,
        driver.pod_sets,
        lambda app: app.spec.application_tolerations.application_timeout_config,
        ("DriverRequested", "The driver has been requested"),
        lambda name: [],
    ),
    CLUSTER: Form(
        CLUSTER,
        names.CLUSTER_NAME,
        STATEFUL_SET,
        names.MASTER,
        lambda cluster, attempt: f"{cluster.metadata.name}-{names.MASTER}",
        standalone.blueprint,
        standalone.pod_sets,
        lambda cluster: Timeouts(),
        ("RunningHealthy", "The cluster's objects have been created"),
        standalone.workers_objects,
    ),
}


def built(build: Callable[..., T], *arguments: Any) -> T:
    """Call a builder. A CRD may let any JSON into a template, and no shape of it may stop the operator."""
    try:
        return build(*arguments)
    except SpecError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise SpecError(f"The spec has a part of an unexpected shape: {error}") from None
