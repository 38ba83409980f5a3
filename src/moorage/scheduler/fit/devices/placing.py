"""Judges nodes for a pod's claims.

The devices of an allocated claim are taken in every scene, since no eviction frees them by itself. Marks
stand only for choices that the claims do not show yet.
"""

from collections.abc import Container, Hashable, Iterator

import numpy as np
from msgspec import Struct

from moorage.model.devices import MAX_CONSUMERS
from moorage.model.objects import NodeSelector
from moorage.scheduler.fit.devices.allocator import STEPS, TOO_FEW, TOO_HARD, allocate, failing
from moorage.scheduler.fit.devices.allotments import Allotment, allot
from moorage.scheduler.fit.devices.claims import Claims
from moorage.scheduler.fit.devices.inventory import DeviceId, Inventory, Unit, reaches
from moorage.scheduler.fit.devices.selectors import Verdict
from moorage.scheduler.fit.devices.stock import FAILING, FREE, SELECTED, Stocks
from moorage.scheduler.fit.devices.wishes import Option, Wish
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.fit.supply import Grant
from moorage.scheduler.marks import Mark
from moorage.scheduler.nodes import Mask, NodeFacts

# The families of marks: devices, and the places in a shared claim's `reservedFor`.
DEVICES, SEATS = "devices", "claim seats"
OUT_OF_REACH = "do not reach the devices that a claim has been given"
# Once a need has defeated this many searches, the other nodes get a short one.
_LONG_SEARCHES = 8
_SHORT_STEPS = 500


class Part(Struct, frozen=True, cache_hash=True):
    """What one claim asks of a node: devices, or that it reaches those which the claim has."""

    wish: Wish | None = None
    selector: NodeSelector | None = None
    # The claim's UID if other waiting pods use it too. Otherwise it is left out, so that needs are equal.
    shared: str = ""
    # The pod is not in `reservedFor` yet.
    joins: bool = True


Need = tuple[Part, ...]


def family_of(claim_uid: str) -> Hashable:
    """Its one item is what has been chosen for a shared claim."""
    return "claim", claim_uid


class Placing:
    def __init__(self, inventory: Inventory, stocks: Stocks, claims: Claims, flying: Container[str]) -> None:
        self._inventory = inventory
        self._stocks = stocks
        self._claims = claims
        self._flying = flying
        # By need, the nodes on which a long search was given up. The owner clears it when devices change.
        self.defeats: dict[Need, set[str]] = {}

    def masks(self, need: Need) -> Iterator[tuple[str, Mask]]:
        for part in need:
            if part.selector is not None:
                yield OUT_OF_REACH, self._inventory.mask(part.selector)
            for request in part.wish.requests if part.wish else ():
                enough = np.zeros_like(self._inventory.nodes.present)
                for option in request:
                    # What is chosen for a shared claim may count as taken before the claim shows it.
                    row = SELECTED if option.admin or part.shared else FREE
                    enough |= self._stocks.current(option.filter).counts()[row] >= (option.count or 1)
                for option in request:
                    if (stock := self._stocks.get(option.filter)).error:
                        yield failing(stock.error), enough | (stock.counts()[FAILING] == 0)
                yield TOO_FEW, enough

    def assign(self, need: Need, node: NodeFacts, scene: Scene) -> Grant | str:
        chosen: dict[int, Allotment] = {}
        wishes: dict[int, Wish] = {}
        for index, part in enumerate(need):
            if not reaches(part.selector, node):
                return OUT_OF_REACH
            if part.shared and part.joins and self._is_full(part.shared, scene):
                return f"are of no use while a claim has {MAX_CONSUMERS} users"
            if part.wish is None:
                continue
            earlier = next(scene.find(family_of(part.shared)), None) if part.shared else None
            if earlier is None or not isinstance(earlier[0], Allotment):
                wishes[index] = part.wish
            elif reaches(earlier[0].selector, node):
                chosen[index] = earlier[0]
            else:
                return OUT_OF_REACH
        found = self._search(need, list(wishes.values()), node, scene) if wishes else []
        if isinstance(found, str):
            return found
        chosen.update(zip(wishes, found, strict=True))
        marks: list[Mark] = [(SEATS, part.shared) for part in need if part.shared]
        for index, allotment in chosen.items():
            marks += [(DEVICES, device) for device in allotment.exclusive()]
            if need[index].shared:
                marks.append((family_of(need[index].shared), allotment))
        return Grant(tuple(dict.fromkeys(marks)), tuple(map(chosen.get, range(len(need)))))

    def _is_full(self, uid: str, scene: Scene) -> bool:
        claim, mark = self._claims.by_uid.get(uid), (SEATS, uid)
        settled = sum(each.uid not in self._flying for each in claim.status.reserved_for) if claim else 0
        return settled + sum(scene.count(mark, node) for node in scene.nodes_with(mark)) >= MAX_CONSUMERS

    def _search(self, need: Need, wishes: list[Wish], node: NodeFacts, scene: Scene) -> list[Allotment] | str:
        view = self._inventory.view(node)
        for option in (option for wish in wishes for option in wish.options()):
            unread = self._stocks.current(option.filter).unread
            if unread and any(shelf.name in unread for shelf in view.shelves):
                return "have devices that have yet to be looked at"
            if option.count is None and not view.whole:
                return "have an incomplete or invalid pool, and a claim asks for all devices"

        def offered(option: Option) -> list[tuple[Unit, Verdict]]:
            verdicts = self._stocks.get(option.filter).verdicts
            shelves = (each for each in view.shelves if each.name in verdicts)
            return [
                it for each in shelves for it in zip(each.units, verdicts[each.name], strict=True) if it[1]
            ]

        def taken(device: DeviceId) -> bool:
            return device in self._claims.taken or scene.anywhere((DEVICES, device))

        long = len(self.defeats.get(need, ())) < _LONG_SEARCHES
        picks = allocate(wishes, offered, taken, STEPS if long else _SHORT_STEPS)
        if isinstance(picks, str):
            if long and picks == TOO_HARD:
                self.defeats.setdefault(need, set()).add(node.name)
            return picks
        return [allot(wish, [it for it in picks if it.claim == index]) for index, wish in enumerate(wishes)]
