"""What a claim asks for, with its classes worked in. Claims made from one template give equal wishes."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from moorage.model.devices import MAX_DEVICES, DeviceClass, DeviceRequest, ExactRequest, ResourceClaim
from moorage.scheduler.fit.devices.stock import Filter
from moorage.scheduler.fit.devices.waiting import HinderedError, WaitingForDevices
from moorage.scheduler.refusals import Unsupported

# Config is free-form. What could just be decoded would overflow the stack when it is encoded again.
_MAX_NESTING = 100


class Option(Struct, frozen=True, cache_hash=True):
    """One way to meet a request."""

    # `request`, or `request/subrequest`.
    name: str
    device_class: str
    filter: Filter
    # None stands for all that are selected.
    count: int | None
    admin: bool = False
    # The claim's constraints that cover it, by index.
    constraints: tuple[int, ...] = ()
    # The class's, as JSON.
    config: bytes = b"[]"


class Wish(Struct, frozen=True, cache_hash=True):
    # Each request's options, best first.
    requests: tuple[tuple[Option, ...], ...]
    # For each constraint, the domain and name of the attribute that must match.
    attributes: tuple[tuple[str, str], ...] = ()
    config: bytes = b"[]"

    def options(self) -> Iterator[Option]:
        return (option for request in self.requests for option in request)


def classes_of(claim: ResourceClaim) -> Iterator[str]:
    return (it.device_class_name for each in claim.spec.devices.requests for it in alternatives(each))


def read_wish(claim: ResourceClaim, classes: Mapping[str, DeviceClass]) -> Wish:
    """Raise HinderedError if no node could meet it."""
    spec, name = claim.spec.devices, claim.metadata.name
    if features := tuple(dict.fromkeys(unserved(claim, classes))):
        raise HinderedError(Unsupported(features))
    for class_name in classes_of(claim):
        if class_name not in classes:
            why = f"claim {name} needs the device class {class_name}, which does not exist"
            raise HinderedError(WaitingForDevices(why, "the class is created"))
    requests = tuple(
        tuple(_option(claim, each, it, classes[it.device_class_name]) for it in alternatives(each))
        for each in spec.requests
    )
    if (least := sum(min(option.count or 1 for option in each) for each in requests)) > MAX_DEVICES:
        why = f"claim {name} asks for {least} devices, and one claim can hold {MAX_DEVICES}"
        raise HinderedError(WaitingForDevices(why, "the claim is replaced"))
    attributes = tuple(each.match_attribute.rpartition("/")[::2] for each in spec.constraints)
    return Wish(requests, attributes, _encode(spec.config))


def _option(claim: ResourceClaim, request: DeviceRequest, exact: ExactRequest, of: DeviceClass) -> Option:
    name = f"{request.name}/{exact.name}" if request.first_available else request.name
    constraints = tuple(
        index
        for index, each in enumerate(claim.spec.devices.constraints)
        if not each.requests or name in each.requests or request.name in each.requests
    )
    expressions = tuple(each.cel.expression for each in of.spec.selectors + exact.selectors if each.cel)
    count = None if exact.allocation_mode == "All" else exact.count
    return Option(
        name, of.metadata.name, expressions, count, exact.admin_access, constraints, _encode(of.spec.config)
    )


def alternatives(request: DeviceRequest) -> tuple[ExactRequest, ...]:
    return request.first_available or ((request.exactly,) if request.exactly else ())


def unserved(claim: ResourceClaim, classes: Mapping[str, DeviceClass]) -> Iterator[str]:
    for constraint in claim.spec.devices.constraints:
        if constraint.distinct_attribute:
            yield "a claim's distinctAttribute"
        elif not constraint.match_attribute:
            yield "a device constraint of an unknown kind"
    for request in claim.spec.devices.requests:
        if not alternatives(request):
            yield "a device request of an unknown kind"
        for exact in alternatives(request):
            if exact.tolerations:
                yield "tolerations of device taints"
            if exact.capacity is not None:
                yield "a request for consumable capacity"
            if exact.allocation_mode not in ("ExactCount", "All"):
                yield f"the allocation mode {exact.allocation_mode}"
            of = classes.get(exact.device_class_name)
            if any(each.cel is None for each in exact.selectors + (of.spec.selectors if of else ())):
                yield "a device selector of an unknown kind"


def _encode(config: tuple[dict[str, Any], ...]) -> bytes:
    level: list[Any] = list(config)
    for _ in range(_MAX_NESTING):
        groups = (it.values() if isinstance(it, dict) else it for it in level)
        level = [it for group in groups for it in group if isinstance(it, dict | list)]
        if not level:
            return msgspec.json.encode(config)
    why = f"the config of a claim or class is nested more than {_MAX_NESTING} deep"
    raise HinderedError(WaitingForDevices(why, "its claim or class changes"))
