"""Nodes for several pods whose rules look at each other. Each is placed in turn, beside those before."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from moorage.scheduler.fit.domains import Topology
from moorage.scheduler.fit.judge import Judge
from moorage.scheduler.fit.packing import Packer
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.nodes import Column, Mask, NodeTable, Room
from moorage.scheduler.shapes import Bundle, Shape

# Pods with affinity gather where the first one lands, so that one is tried in this many domains.
_DOMAINS_TRIED = 8
_ROUNDING = 1 - 1e-9


class TiedPacker(Packer):
    def __init__(
        self,
        nodes: NodeTable,
        room: Room,
        allowed: Callable[[Shape], Mask],
        order: Callable[[Shape], Column],
        judge: Judge,
        scene: Scene,
    ) -> None:
        super().__init__(nodes, room, allowed, order)
        self._judge = judge
        self._scene = scene
        self._ranked: tuple[Column, Column] | None = None

    def pack(
        self,
        seats: Sequence[Shape],
        *,
        spread: bool,
        tiers: Callable[[Shape], Column | None] | None = None,
    ) -> list[str]:
        best = [""] * len(seats)
        for plan in self._attempts(seats, spread, tiers):
            if all(plan):
                return plan
            best = max(best, plan, key=lambda each: sum(map(bool, each)))
        return best

    def _attempts(
        self, seats: Sequence[Shape], spread: bool, tiers: Callable[[Shape], Column | None] | None
    ) -> Iterator[list[str]]:
        self._reset()
        places = {shape: int(self._places(shape).sum()) for shape in dict.fromkeys(seats)}
        turns = sorted(range(len(seats)), key=lambda index: places[seats[index]])
        everywhere = self._nodes.present
        plan, first = self._in_turn(seats, turns, everywhere, spread, tiers)
        yield plan
        if first is None or not all(places.values()):
            return
        if len(places) > 1:
            yield self._in_turn(seats, turns[::-1], everywhere, not spread, tiers)[0]
        gathering = [each for each in seats if _gathers(each)]
        keys = dict.fromkeys(key for each in gathering if each.ties for key in each.ties.wishes.near_keys)
        topologies = [self._judge.domains.topology(key) for key in keys]
        starts = self._roomy(topologies, Bundle.of(gathering))
        # The finest topology has the most domains to try.
        finest = max(topologies, key=lambda each: each.size, default=None)
        for _ in range(_DOMAINS_TRIED):
            if finest is None or first is None:
                return
            starts = starts & (finest.domain != finest.domain[first])
            plan, first = self._in_turn(seats, turns, starts, spread, tiers)
            yield plan

    def _roomy(self, topologies: list[Topology], needs: Bundle) -> Mask:
        """Return the nodes whose domains have, in sum, the room that is needed."""
        mask = self._nodes.present
        for topology in topologies:
            for resource, amount in needs.resources:
                totals = np.bincount(topology.domain, self._start[resource].astype(float))
                mask = mask & topology.covers & (totals >= amount * _ROUNDING)[topology.domain]
        return mask

    def _in_turn(
        self,
        seats: Sequence[Shape],
        turns: list[int],
        starts: Mask,
        spread: bool,
        tiers: Callable[[Shape], Column | None] | None,
    ) -> tuple[list[str], int | None]:
        """Return a plan, and the row of the first seat that gathers others, which is one of `starts`."""
        self._reset()
        plan, first, scene = [""] * len(seats), None, self._scene.copy()
        seated = np.zeros(len(self._nodes.by_row), np.int64)
        draws = {(each.ties.wishes.near, None) for each in set(seats) if each.ties and _gathers(each)}
        while turns:
            # A seat may have to wait for the pod that it wants to be near.
            passed, stuck = [], set[Shape]()
            for index in turns:
                shape = seats[index]
                leads = first is None and (not draws or _gathers(shape) or not draws.isdisjoint(shape.marks))
                among = starts if leads else self._nodes.present
                node = None if shape in stuck else self._choose(shape, among, seated, spread, tiers, scene)
                if node is None:
                    stuck.add(shape)
                    passed.append(index)
                    continue
                row, plan[index] = self._nodes.rows[node], node
                first = row if leads else first
                seated[row] += 1
                self._take(shape, np.array([row]))
                self._judge.seat(shape, node, scene)
            turns = passed if len(passed) < len(turns) else []
        return plan, first

    def _rank(self, shape: Shape) -> Column:
        order = self._order(shape)
        if self._ranked is None or self._ranked[0] is not order:
            self._ranked = order, order.argsort(kind="stable").argsort()
        return self._ranked[1]

    def _choose(
        self,
        shape: Shape,
        among: Mask,
        seated: Column,
        spread: bool,
        tiers: Callable[[Shape], Column | None] | None,
        scene: Scene,
    ) -> str | None:
        # The node policy's order is by usage, which does not know of the seats taken here.
        order = self._rank(shape) + (seated if spread else -seated) * len(seated)
        liking = tiers(shape) if tiers else None
        return self._judge.pick(
            shape, among & (self._places(shape) > 0), order, liking, scene, rank=bool(tiers)
        )


def _gathers(shape: Shape) -> bool:
    return shape.ties is not None and bool(shape.ties.wishes.near_keys)
