"""The devices chosen for one claim, and the `status.allocation` that records them."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from moorage.model.commands import Json
from moorage.model.objects import NodeSelector, NodeSelectorTerm, Requirement
from moorage.scheduler.fit.devices.allocator import Pick
from moorage.scheduler.fit.devices.inventory import DeviceId, Unit
from moorage.scheduler.fit.devices.wishes import Option, Wish


class Allotment(Struct, frozen=True, cache_hash=True):
    wish: Wish
    devices: tuple[tuple[Option, DeviceId], ...]
    # The nodes that reach all of them. None stands for every node.
    selector: NodeSelector | None
    # The devices as they were when chosen.
    units: tuple[Unit, ...]

    def exclusive(self) -> tuple[DeviceId, ...]:
        """Admin access leaves a device free for others."""
        return tuple(device for option, device in self.devices if not option.admin)

    def allocation(self) -> Json:
        results = [
            {"request": option.name, "driver": device.driver, "pool": device.pool, "device": device.name}
            | ({"adminAccess": True} if option.admin else {})
            for option, device in self.devices
        ]
        config = self._config()
        body: Json = {"devices": {"results": results, **({"config": config} if config else {})}}
        return body | ({"nodeSelector": msgspec.to_builtins(self.selector)} if self.selector else {})

    def _config(self) -> list[Json]:
        """Drivers let later entries win, so the claim's follow the classes'."""
        chosen = list(dict.fromkeys(option for option, _ in self.devices))
        by_class: dict[str, list[Option]] = {}
        for option in chosen:
            by_class.setdefault(option.device_class, []).append(option)
        entries = [
            {**entry, "source": "FromClass", "requests": [each.name for each in options]}
            for options in by_class.values()
            for entry in msgspec.json.decode(options[0].config)
        ]
        names = {name for each in chosen for name in (each.name, each.name.partition("/")[0])}
        for entry in msgspec.json.decode(self.wish.config):
            if not entry.get("requests") or names.intersection(entry["requests"]):
                entries.append({**entry, "source": "FromClaim"})
        return entries


def allot(wish: Wish, picks: Sequence[Pick]) -> Allotment:
    devices = tuple((pick.option, unit.id) for pick in picks for unit in pick.units)
    units = tuple(unit for pick in picks for unit in pick.units)
    return Allotment(wish, devices, _common([unit.reach for unit in units]), units)


def _common(reaches: list[str | NodeSelector | None]) -> NodeSelector | None:
    """The API server allows a slice's selector exactly one term."""
    if node := next((each for each in reaches if isinstance(each, str)), ""):
        return NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),))
    terms = [term for each in reaches if isinstance(each, NodeSelector) for term in each.node_selector_terms]
    labels = tuple(dict.fromkeys(each for term in terms for each in term.match_expressions))
    fields = tuple(dict.fromkeys(each for term in terms for each in term.match_fields))
    return NodeSelector((NodeSelectorTerm(labels, fields),)) if labels or fields else None
