"""What a Workload asks for, once its templates have the defaults that its pods would get."""

from collections.abc import Callable, Iterable

import msgspec
from msgspec import Struct

from moorage.model.kueue import PodSet, Workload
from moorage.model.objects import LimitRange, NodeSelector, Toleration
from moorage.model.quantity import INT64_MAX, QuantityError
from moorage.model.templates import read_template, template_request


class SetDemand(Struct, frozen=True, gc=False, cache_hash=True):
    name: str
    count: int
    # Of all its pods together, `pods` included. `cpu` is in millicores.
    amounts: tuple[tuple[str, int], ...]
    node_selector: tuple[tuple[str, str], ...]
    affinity: NodeSelector | None
    tolerations: tuple[Toleration, ...]


Demand = tuple[SetDemand, ...]


class DemandError(ValueError):
    pass


def read_demand(
    workload: Workload,
    limit_ranges: Iterable[LimitRange],
    overhead_of: Callable[[str], dict[str, str]],
    excluded_prefixes: tuple[str, ...],
) -> Demand:
    """Raises DemandError for a request that no pod could have."""
    defaults: dict[str, str] = {}
    for item in (item for each in limit_ranges for item in each.spec.limits if item.type == "Container"):
        defaults = item.default | item.default_request | defaults
    reclaimable = {each.name: each.count for each in workload.status.reclaimable_pods}
    demand, totals = [], dict[str, int]()
    for pod_set in workload.spec.pod_sets:
        try:
            spec = read_template(pod_set.template)
            request = template_request(spec, defaults, overhead_of)
        except (msgspec.ValidationError, QuantityError) as error:
            raise DemandError(f"pod set {pod_set.name}: {error}") from None
        if pod_set.count < 0:
            raise DemandError(f"pod set {pod_set.name}: its count is negative")
        count = live_count(pod_set, reclaimable)
        amounts = {
            name: n * count for name, n in sorted(request.items()) if not name.startswith(excluded_prefixes)
        }
        for name, amount in amounts.items():
            totals[name] = totals.get(name, 0) + amount
            if totals[name] >= INT64_MAX:
                raise DemandError(
                    f"pod set {pod_set.name}: its total request for {name} does not fit 64 bits"
                )
        affinity = spec.affinity.node_affinity if spec.affinity else None
        selector = tuple(sorted((spec.node_selector or {}).items()))
        required = affinity.required if affinity else None
        demand.append(
            SetDemand(pod_set.name, count, tuple(amounts.items()), selector, required, spec.tolerations)
        )
    if not demand:
        raise DemandError("it has no pod sets")
    return tuple(demand)


def live_count(pod_set: PodSet, reclaimable: dict[str, int]) -> int:
    return max(0, pod_set.count - max(0, reclaimable.get(pod_set.name, 0)))
