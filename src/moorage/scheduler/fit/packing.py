"""Nodes for several pods at once, tried out on a copy of the room.

Packing is NP-hard, so this tries two ways. The first follows the node policy. The second puts each pod where
it costs the pods still to come the fewest places.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from moorage.scheduler.nodes import Column, Mask, NodeTable, Room
from moorage.scheduler.shapes import Port, Shape

# How many of the shapes still to come the second way looks ahead to.
_LOOKAHEAD = 4
_MANY = 2**20


class Packer:
    def __init__(
        self, nodes: NodeTable, room: Room, allowed: Callable[[Shape], Mask], order: Callable[[Shape], Column]
    ) -> None:
        """`allowed` gives the nodes that a shape may use at all, and `order` ranks them, the lowest first."""
        self._nodes = nodes
        self._start = room
        self._allowed = allowed
        self._order = order
        self._room: Room = {}
        self._ports: list[tuple[Port, Mask]] = []

    def pack(
        self,
        seats: Sequence[Shape],
        *,
        spread: bool,
        tiers: Callable[[Shape], Column | None] | None = None,
    ) -> list[str]:
        """Return a node for each seat, or an empty string. The highest of the `tiers` fills first."""
        groups: defaultdict[Shape, list[int]] = defaultdict(list)
        for index, shape in enumerate(seats):
            groups[shape].append(index)
        self._reset()
        shapes, hopeless = list(groups), False
        if len(shapes) > 1:
            places = {shape: int(self._places(shape).sum()) for shape in shapes}
            shapes.sort(key=places.__getitem__)
            hopeless = any(places[shape] < len(groups[shape]) for shape in shapes)
        rows = [
            self._by_policy(shape, len(groups[shape]), spread, tiers(shape) if tiers else None)
            for shape in shapes
        ]
        if len(shapes) > 1 and not hopeless and sum(map(len, rows)) < len(seats):
            self._reset()
            tight = [
                self._by_cost(shape, len(groups[shape]), shapes[index : index + _LOOKAHEAD])
                for index, shape in enumerate(shapes, 1)
            ]
            rows = max(rows, tight, key=lambda each: sum(map(len, each)))
        plan = [""] * len(seats)
        for shape, its_rows in zip(shapes, rows, strict=True):
            for index, row in zip(groups[shape], sorted(its_rows), strict=False):
                plan[index] = self._nodes.name_at(row)
        return plan

    def _reset(self) -> None:
        self._room, self._ports = dict(self._start), []

    def _places(self, shape: Shape, beside: Shape | None = None) -> Column:
        """Count the pods of a shape that each node can take, after one of `beside`."""
        allowed, less = self._allowed(shape), dict(beside.resources) if beside else {}
        for port, users in self._ports:
            if any(map(port.clashes, shape.ports)):
                allowed = allowed & ~users
        if beside and any(port.clashes(other) for port in beside.ports for other in shape.ports):
            allowed = allowed & False
        places = allowed * (1 if shape.ports else _MANY)
        for resource, amount in shape.resources:
            if resource not in self._room or amount >= 2**63:
                return places * 0
            places = np.minimum(places, np.maximum(self._room[resource] - less.get(resource, 0), 0) // amount)
        return places

    def _take(self, shape: Shape, rows: Column) -> list[int]:
        counts = np.bincount(rows, minlength=len(self._nodes.by_row))
        for resource, amount in shape.resources if len(rows) else ():
            self._room[resource] = self._room[resource] - counts * amount
        self._ports += [(port, counts > 0) for port in shape.ports]
        return list(map(int, rows))

    def _by_policy(self, shape: Shape, count: int, spread: bool, tiers: Column | None) -> list[int]:
        taken: list[int] = []
        while len(taken) < count:
            places = self._places(shape)
            rows = places.nonzero()[0]
            if not len(rows):
                break
            if tiers is not None:
                rows = rows[tiers[rows] == tiers[rows].max()]
            left = count - len(taken)
            rows = self._first(shape, rows, left)
            # Spreading goes in rounds of an equal share.
            share = max(1, left // len(rows)) if spread else left
            shares = np.minimum(places[rows], share)
            enough = int(np.searchsorted(shares.cumsum(), left)) + 1
            taken += self._take(shape, np.repeat(rows[:enough], shares[:enough])[:left])
        return taken

    def _by_cost(self, shape: Shape, count: int, later: list[Shape]) -> list[int]:
        taken: list[int] = []
        while len(taken) < count and len(rows := self._places(shape).nonzero()[0]):
            cost = np.zeros(len(rows), np.int64)
            for other in later:
                cost += (self._places(other) - self._places(other, beside=shape))[rows]
            taken += self._take(shape, self._first(shape, rows[cost == cost.min()], count - len(taken)))
        return taken

    def _first(self, shape: Shape, rows: Column, count: int) -> Column:
        order = self._order(shape)[rows]
        return rows[np.argsort(order, kind="stable")[:count]]
