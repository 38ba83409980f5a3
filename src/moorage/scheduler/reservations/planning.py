"""Where a reservation should lie: on the room that is free already, and then where least has to go."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.fit.packing import Packer
from moorage.scheduler.nodes import Column, Mask, NodeTable, Room
from moorage.scheduler.shapes import Shape

_GRAIN = 2**20


def plan_nodes(
    nodes: NodeTable,
    finder: NodeFinder,
    seats: Sequence[Shape],
    soon: Room,
    ceiling: Room,
    avoid: Collection[str],
) -> list[str]:
    """Return a node for each seat that the `ceiling` has room for. No seat waits on a node in `avoid`."""
    unavoided = nodes.present.copy()
    unavoided[[nodes.rows[name] for name in avoid if name in nodes.rows]] = False

    def allowed(shape: Shape) -> Mask:
        return finder.allowed(shape) & unavoided

    plan = finder.pack(seats, soon)
    missing = [index for index, node in enumerate(plan) if not node]
    soon, left = (_after(nodes, room, seats, plan) for room in (soon, ceiling))

    @cache
    def shortfall(shape: Shape) -> Column:
        total = np.zeros(len(nodes.by_row))
        for resource, amount in shape.resources:
            if resource in soon:
                total += np.maximum(1 - soon[resource] / float(amount), 0)
        return (total * _GRAIN).astype(np.int64)

    rest = Packer(nodes, left, allowed, shortfall).pack([seats[index] for index in missing], spread=True)
    for index, node in zip(missing, rest, strict=True):
        plan[index] = node
    if all(plan) or len(missing) == len(seats):
        return plan
    afresh = Packer(nodes, ceiling, allowed, shortfall).pack(seats, spread=True)
    return afresh if all(afresh) else plan


def _after(nodes: NodeTable, room: Room, seats: Sequence[Shape], plan: list[str]) -> Room:
    room = {resource: column.copy() for resource, column in room.items()}
    for shape, node in zip(seats, plan, strict=True):
        for resource, amount in shape.resources if node else ():
            room[resource][nodes.rows[node]] -= amount
    return room
