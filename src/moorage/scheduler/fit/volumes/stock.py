"""The storage of one class that is on offer, by where it can be used.

There may be an offer for each of thousands of nodes, and each placement takes one. So the nodes that can
serve a demand are mended as offers and nodes change, not found again.
"""

from bisect import bisect_left, insort
from collections.abc import Container, Hashable, Iterator
from operator import attrgetter, is_not
from typing import Generic, Protocol, TypeVar

import numpy as np

from moorage.model.containers import Tally
from moorage.scheduler.fit.volumes.reach import Reach
from moorage.scheduler.nodes import Column, Mask, NodeFacts, NodeTable

_MAX_COVERS = 32
# Beyond this many reaches, a look at each node is quicker than a mask for each reach.
_FEW_REACHES = 256
_SMALLEST_FIRST = attrgetter("size", "name")


class Offer(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def reach(self) -> Reach: ...


T = TypeVar("T", bound=Offer)
T_contra = TypeVar("T_contra", contravariant=True)


class Demand(Hashable, Protocol[T_contra]):
    @property
    def size(self) -> int: ...
    def accepts(self, offer: T_contra) -> bool: ...


class _Cover:
    def __init__(self, rows: int) -> None:
        # Of the offers that the demand accepts.
        self.reaches: Tally[Reach] = Tally()
        # How many of those reaches cover each node.
        self.counts: Column = np.zeros(rows, np.int64)


class Stock(Generic[T]):
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._offers: dict[Reach, list[T]] = {}
        # By a label's key and value.
        self._anchored: dict[str, dict[str, dict[Reach, None]]] = {}
        self._adrift: dict[Reach, None] = {}
        self._covers: dict[Demand[T], _Cover] = {}
        # The nodes as the covers know them.
        self._known: list[NodeFacts | None] = []
        self._known_version = -1

    def __bool__(self) -> bool:
        return bool(self._offers)

    def add(self, offer: T) -> None:
        self._count(offer, 1)
        if offer.reach not in self._offers:
            self._file(offer.reach)
        insort(self._offers.setdefault(offer.reach, []), offer, key=_SMALLEST_FIRST)

    def remove(self, offer: T) -> None:
        self._count(offer, -1)
        offers = self._offers[offer.reach]
        del offers[bisect_left(offers, _SMALLEST_FIRST(offer), key=_SMALLEST_FIRST)]
        if not offers:
            del self._offers[offer.reach]
            self._unfile(offer.reach)

    def smallest(self, demand: Demand[T], node: NodeFacts, taken: Container[str] = ()) -> T | None:
        found = []
        for reach in self._reaching(node):
            offers = self._offers[reach]
            for index in range(bisect_left(offers, (demand.size, ""), key=_SMALLEST_FIRST), len(offers)):
                if demand.accepts(offer := offers[index]) and offer.name not in taken:
                    found.append(offer)
                    break
        return min(found, key=_SMALLEST_FIRST, default=None)

    def mask(self, demand: Demand[T]) -> Mask:
        """Return the nodes that have an offer which the demand accepts."""
        self._follow_nodes()
        cover = self._covers.pop(demand) if demand in self._covers else self._cover(demand)
        self._covers[demand] = cover
        if len(self._covers) > _MAX_COVERS:
            del self._covers[next(iter(self._covers))]
        return cover.counts > 0

    def _cover(self, demand: Demand[T]) -> _Cover:
        cover = _Cover(len(self._known))
        for reach, offers in self._offers.items():
            if accepted := sum(map(demand.accepts, offers)):
                cover.reaches[reach] = accepted
        if len(cover.reaches) > _FEW_REACHES:
            cover.counts[:] = [self._covering(cover, node) for node in self._known]
        else:
            for reach in cover.reaches:
                cover.counts += reach.mask(self._nodes)
        return cover

    def _count(self, offer: T, step: int) -> None:
        if not self._covers:
            return
        self._follow_nodes()
        moved = [
            cover
            for demand, cover in self._covers.items()
            if demand.accepts(offer) and cover.reaches.count(offer.reach, step)
        ]
        if moved:
            rows = offer.reach.mask(self._nodes).nonzero()
            for cover in moved:
                cover.counts[rows] += step

    def _follow_nodes(self) -> None:
        if self._known_version == self._nodes.facts_version:
            return
        before, now = self._known, list(self._nodes.by_row)
        self._known, self._known_version = now, self._nodes.facts_version
        if len(before) != len(now):
            self._covers.clear()
            return
        for row in np.flatnonzero(list(map(is_not, before, now))).tolist():
            for cover in self._covers.values():
                cover.counts[row] = self._covering(cover, now[row])

    def _covering(self, cover: _Cover, node: NodeFacts | None) -> int:
        return sum(reach in cover.reaches for reach in self._reaching(node)) if node else 0

    def _reaching(self, node: NodeFacts) -> Iterator[Reach]:
        near = dict(self._adrift)
        for key, by_value in self._anchored.items():
            if key in node.labels:
                near.update(by_value.get(node.labels[key], ()))
        return (reach for reach in near if reach.covers(node))

    def _file(self, reach: Reach) -> None:
        anchors = reach.anchors()
        if anchors is None:
            self._adrift[reach] = None
        for key, value in anchors or ():
            self._anchored.setdefault(key, {}).setdefault(value, {})[reach] = None

    def _unfile(self, reach: Reach) -> None:
        self._adrift.pop(reach, None)
        for key, value in reach.anchors() or ():
            by_value = self._anchored[key]
            del by_value[value][reach]
            if not by_value[value]:
                del by_value[value]
            if not by_value:
                del self._anchored[key]
