"""Chooses the devices for a pod's claims on one node.

The search branches only on which option meets a request and on the values of attributes that must match.
Who gets which device is then a bipartite matching, so requests that compete cost no backtracking.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from msgspec import Struct

from moorage.model.devices import MAX_DEVICES
from moorage.scheduler.fit.devices.inventory import DeviceId, Unit, Value
from moorage.scheduler.fit.devices.selectors import Verdict
from moorage.scheduler.fit.devices.wishes import Option, Wish

TOO_FEW = "lack the free devices that the pod's claims need"
TOO_HARD = "offer too many combinations of devices to search"
UNLIKE = "have devices that a claim asks for all of, and that differ in an attribute which must match"
# A step is one look at one device.
STEPS = 50_000
# The search recurses for each request and each device.
_MAX_DEPTH = 256

# By claim and constraint.
_Agreed = dict[tuple[int, int], Value]


class Pick(Struct, frozen=True):
    """What one request may draw on or, in a result, what it gets."""

    claim: int
    option: Option
    units: Sequence[Unit]
    count: int


class _StopError(Exception):
    """The node is refused, whatever else the search might find."""


def failing(error: str) -> str:
    return f"have a device on which a selector fails ({error})"


def allocate(
    wishes: Sequence[Wish],
    offered: Callable[[Option], list[tuple[Unit, Verdict]]],
    taken: Callable[[DeviceId], bool],
    steps: int = STEPS,
) -> list[Pick] | str:
    """`offered` gives the node's devices that an option's selectors do not reject, in order of preference."""
    try:
        found = _Search(wishes, offered, taken, steps).extend([], {})
    except _StopError as stop:
        return str(stop)
    return TOO_FEW if found is None else found


class _Search:
    def __init__(
        self,
        wishes: Sequence[Wish],
        offered: Callable[[Option], list[tuple[Unit, Verdict]]],
        taken: Callable[[DeviceId], bool],
        steps: int,
    ) -> None:
        self._wishes = wishes
        self._offered = offered
        self._taken = taken
        self._steps = steps
        self._requests = [(claim, each) for claim, wish in enumerate(wishes) for each in wish.requests]
        self._known: dict[Option, tuple[list[Unit], str]] = {}
        if len(self._requests) > _MAX_DEPTH:
            raise _StopError(TOO_HARD)
        for wish in wishes:
            for option in wish.options():
                if option.count is None and (error := self._candidates(option)[1]):
                    raise _StopError(failing(error))

    def extend(self, picks: list[Pick], agreed: _Agreed) -> list[Pick] | None:
        if (matched := self._match(picks)) is None or len(picks) == len(self._requests):
            return matched
        claim, options = self._requests[len(picks)]
        room = MAX_DEVICES - sum(each.count for each in picks if each.claim == claim)
        for option in options:
            for pick, values in self._ways(claim, option, picks, agreed):
                if pick.count > room:
                    break
                if (found := self.extend([*picks, pick], agreed | values)) is not None:
                    return found
            if error := self._candidates(option)[1]:
                raise _StopError(failing(error))
        return None

    def _candidates(self, option: Option) -> tuple[list[Unit], str]:
        """As in kube-scheduler, an error counts only if the devices before it are not enough."""
        if option not in self._known:
            units, error = [], ""
            for unit, verdict in self._offered(option):
                if option.count is None or self._is_free(unit, option):
                    if isinstance(verdict, str):
                        error = verdict
                        break
                    units.append(unit)
            self._known[option] = units, error
        return self._known[option]

    def _is_free(self, unit: Unit, option: Option) -> bool:
        return unit.plain and (option.admin or not self._taken(unit.id))

    def _ways(
        self, claim: int, option: Option, picks: list[Pick], agreed: _Agreed
    ) -> Iterator[tuple[Pick, _Agreed]]:
        units = self._candidates(option)[0]
        self._spend(1 + len(units))
        keys = [(claim, index) for index in option.constraints]
        paths = [("attributes", *self._wishes[claim].attributes[index]) for index in option.constraints]
        groups: dict[tuple[Value, ...], list[Unit]] = {}
        for unit in units:
            if all(path in unit.values for path in paths):
                groups.setdefault(tuple(unit.values[path] for path in paths), []).append(unit)
        count = len(units) if option.count is None else option.count
        if option.count is None:
            if not all(self._is_free(unit, option) for unit in units):
                return
            if units and [len(each) for each in groups.values()] != [count]:
                raise _StopError(UNLIKE)
        for values, group in groups.items():
            own = dict(zip(keys, values, strict=True))
            differs = any(agreed.get(key, value) != value for key, value in own.items())
            # kube-scheduler gives up here too, though an earlier request might do with other devices.
            if differs and option.count is None:
                raise _StopError(UNLIKE)
            if differs or len(group) < count:
                continue
            if not option.admin:
                yield Pick(claim, option, group, count), own
                continue
            # These share with some requests and not with others, which no matching can express.
            mine = {it.id for each in picks if each.claim == claim and each.option.admin for it in each.units}
            for chosen in combinations([unit for unit in group if unit.id not in mine], count):
                yield Pick(claim, option, chosen, count), own

    def _match(self, picks: list[Pick]) -> list[Pick] | None:
        """Give each pick its count of devices. Those for admin access have theirs already."""
        admins = [(index, each) for index, each in enumerate(picks) if each.option.admin]
        choices: dict[int, list[DeviceId]] = {}
        for index, pick in enumerate(picks):
            self._spend(len(pick.units) + len(admins))
            if not pick.option.admin:
                barring = (each for at, each in admins if at < index or each.claim == pick.claim)
                barred = {unit.id for each in barring for unit in each.units}
                choices[index] = [unit.id for unit in pick.units if unit.id not in barred]
        owners: dict[DeviceId, int] = {}
        for index in choices:
            if not all(self._augment(index, choices, owners, {index}) for _ in range(picks[index].count)):
                return None
        return [
            pick
            if pick.option.admin
            else Pick(
                pick.claim, pick.option, [it for it in pick.units if owners.get(it.id) == at], pick.count
            )
            for at, pick in enumerate(picks)
        ]

    def _augment(
        self, index: int, choices: dict[int, list[DeviceId]], owners: dict[DeviceId, int], asked: set[int]
    ) -> bool:
        """Find one more device for a pick, if need be from another that can do with a different one."""
        for looked, device in enumerate(choices[index]):
            if device not in owners:
                self._spend(1 + looked)
                owners[device] = index
                return True
        self._spend(len(choices[index]))
        for device in choices[index]:
            if (owner := owners[device]) not in asked:
                asked.add(owner)
                if self._augment(owner, choices, owners, asked):
                    owners[device] = index
                    return True
        return False

    def _spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise _StopError(TOO_HARD)
