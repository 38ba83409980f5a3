"""Where applications and clusters differ while they wait, start and stop."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct, to_builtins

from moorage.model.kinds import Kind
from moorage.model.kueue import PodSet
from moorage.spark import driver, names, standalone
from moorage.spark.api import APPLICATION, CLUSTER, Resource, Summary, Timeouts
from moorage.spark.blueprint import Blueprint, Placement, SpecError
from moorage.spark.members import POD, STATEFUL_SET
from moorage.spark.settings import Settings

T = TypeVar("T")

_MAX_DEPTH = 64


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
    # The container that decides the outcome, or an empty string.
    main_container: Callable[[Any], str]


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
        driver.main_container,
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
        lambda cluster: "",
    ),
}


def built(build: Callable[..., T], resource: Resource, *arguments: Any) -> T:
    """Call a builder. A CRD may let any JSON into a template, and no shape of it may stop the operator."""
    try:
        _check_nesting(to_builtins(resource.spec))
        return build(resource, *arguments)
    except SpecError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise SpecError(f"The spec has a part of an unexpected shape: {error}") from None


def _check_nesting(spec: Any) -> None:
    """Whatever later walks or encodes it must not run out of stack."""
    level = [spec]
    for _ in range(_MAX_DEPTH):
        parts = (each.values() if isinstance(each, dict) else each for each in level)
        level = [each for part in parts for each in part if isinstance(each, dict | list | tuple)]
        if not level:
            return
    raise SpecError(f"The spec is nested more than {_MAX_DEPTH} levels deep")
