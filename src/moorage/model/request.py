"""A pod's effective request: the room that Kubernetes sets aside for it on a node."""

from moorage.model.objects import Container, ContainerStatus, Pod
from moorage.model.quantity import parse_thousandths

Amounts = dict[str, int]


def effective_request(pod: Pod) -> Amounts:
    """Return the non-zero amounts, `pods: 1` included. Raises QuantityError for a malformed one."""
    spec, status = pod.spec, pod.status
    infeasible = _resize_is_infeasible(pod)
    statuses = {each.name: each for each in status.container_statuses + status.init_container_statuses}

    total: Amounts = {}
    for container in spec.containers:
        _add(total, _running_request(container, statuses.get(container.name), infeasible))

    # An init container runs alone, except for the sidecars that started before it.
    sidecars: Amounts = {}
    peak: Amounts = {}
    for container in spec.init_containers:
        if container.restart_policy == "Always":
            _add(sidecars, _running_request(container, statuses.get(container.name), infeasible))
        else:
            _raise(peak, _add(_declared(container), sidecars))
    _raise(_add(total, sidecars), peak)

    if spec.resources is not None:
        for name, amount in parse_thousandths(spec.resources.requests).items():
            if name in ("cpu", "memory") or name.startswith("hugepages-"):
                total[name] = amount
    if spec.overhead:
        _add(total, parse_thousandths(spec.overhead))
    total["pods"] = 1000
    return {name: amount if name == "cpu" else -(-amount // 1000) for name, amount in total.items() if amount}


def request_inputs(pod: Pod) -> tuple[object, ...]:
    """Return all that `effective_request` reads."""
    spec, status = pod.spec, pod.status
    declared = spec.containers, spec.init_containers, spec.resources, spec.overhead
    return declared, status.container_statuses, status.init_container_statuses, _resize_is_infeasible(pod)


def _resize_is_infeasible(pod: Pod) -> bool:
    resize = pod.condition("PodResizePending")
    return resize is not None and resize.reason == "Infeasible"


def _declared(container: Container) -> Amounts:
    return parse_thousandths(container.resources.requests) if container.resources else {}


def _running_request(container: Container, status: ContainerStatus | None, infeasible: bool) -> Amounts:
    """While a resize is under way a container may hold its old size or its new one, so count the larger."""
    if status is None:
        return _declared(container)
    held = parse_thousandths(status.allocated_resources)
    if status.resources is not None:
        _raise(held, parse_thousandths(status.resources.requests))
        if infeasible:
            return held
    return _raise(held, _declared(container))


def _add(total: Amounts, more: Amounts) -> Amounts:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount
    return total


def _raise(total: Amounts, floor: Amounts) -> Amounts:
    for name, amount in floor.items():
        if amount > total.get(name, 0):
            total[name] = amount
    return total
