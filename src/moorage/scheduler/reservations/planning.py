"""Where a reservation should lie: on the room that is free already, and then where the wait looks shortest.

Nobody says how long a pod will run. But a node on which pods were placed lately has turnover, and a pod that
is young is likelier to end soon than one that has run for days.
"""

from collections.abc import Collection, Sequence
from functools import cache
from math import log2

import numpy as np

from moorage.model.containers import Backlog
from moorage.scheduler.books import Books
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.nodes import Column, Mask, NodeTable, Room
from moorage.scheduler.resources import adjust
from moorage.scheduler.shapes import Shape

_LIVELY_NODES = 64
# A node's rank is one integer: the magnitude of its wait above, the share of the pod that it lacks below.
_GRAIN, _WAIT_STEP, _UNKNOWN_WAIT = 2**20, 2**30, 64


class Planner:
    def __init__(self, books: Books, finder: NodeFinder) -> None:
        self._books = books
        self._finder = finder
        self._lively: Backlog[str] = Backlog()

    def placed(self, node: str) -> None:
        self._lively.discard(node)
        self._lively.add(node)
        if len(self._lively) > _LIVELY_NODES:
            self._lively.take()

    def plan(
        self, seats: Sequence[Shape], soon: Room, ceiling: Room, avoid: Collection[str], now: float
    ) -> list[str]:
        """Return a node for each seat that the `ceiling` has room for. No seat waits on a node in `avoid`."""
        nodes = self._books.nodes
        unavoided = nodes.present.copy()
        unavoided[[nodes.rows[name] for name in avoid if name in nodes.rows]] = False
        scene = self._books.judge.scene(leaving=False)
        plan = self._finder.pack(seats, soon, scene)
        missing = [index for index, node in enumerate(plan) if not node]
        after = scene.copy()
        for shape, node in zip(seats, plan, strict=True):
            if node:
                self._books.judge.seat(shape, node, after)
        soon, left = (_after(nodes, room, seats, plan) for room in (soon, ceiling))

        def allowed(shape: Shape) -> Mask:
            return self._finder.allowed(shape) & unavoided

        @cache
        def order(shape: Shape) -> Column:
            return self._order(shape, soon, now)

        rest = self._finder.packer(seats, left, allowed, order, after).pack(
            [seats[index] for index in missing], spread=True
        )
        for index, node in zip(missing, rest, strict=True):
            plan[index] = node
        if all(plan) or len(missing) == len(seats):
            return plan
        afresh = self._finder.packer(seats, ceiling, allowed, order, scene).pack(seats, spread=True)
        return afresh if all(afresh) else plan

    def _order(self, shape: Shape, soon: Room, now: float) -> Column:
        nodes = self._books.nodes
        lack, waits = np.zeros(len(nodes.by_row)), np.full(len(nodes.by_row), _UNKNOWN_WAIT)
        for resource, amount in shape.resources:
            if resource in soon:
                lack += np.maximum(1 - soon[resource] / float(amount), 0)
        allowed = self._finder.allowed(shape)
        for node in self._lively:
            if (row := nodes.rows.get(node)) is not None and allowed.item(row):
                short = {name: n - soon[name].item(row) for name, n in shape.resources if name in soon}
                waits[row] = int(log2(1 + max(0, now - self._oldest_to_go(node, short, now))))
        order: Column = waits * _WAIT_STEP + (lack * _GRAIN).astype(np.int64)
        return order

    def _oldest_to_go(self, node: str, short: dict[str, int], now: float) -> float:
        """Return since when the oldest pod has run that must leave, if the newest go first."""
        tasks = (self._books.tasks.get(key) for key in self._books.ledger.node(node).keys)
        pods = [
            ((task.pod.bound_at or task.pod.created) if task.pod.node else now, task.pod)
            for task in tasks
            if task
        ]
        oldest = now
        for since, pod in sorted(pods, key=lambda each: -each[0]):
            if not (pod.fixed or pod.deadline) and any(
                short.get(name, 0) > 0 for name, _ in pod.shape.resources
            ):
                adjust(short, pod.shape.resources, -1)
                oldest = since
        return oldest


def _after(nodes: NodeTable, room: Room, seats: Sequence[Shape], plan: list[str]) -> Room:
    room = {resource: column.copy() for resource, column in room.items()}
    for shape, node in zip(seats, plan, strict=True):
        for resource, amount in shape.resources if node else ():
            room[resource][nodes.rows[node]] -= amount
    return room
