"""Free room. Only what a pod asks for counts, so a node over-full in GPUs takes pods that need none."""

import numpy as np

from moorage.scheduler.nodes import Mask, NodeTable, Room
from moorage.scheduler.resources import Resources


def allowed(nodes: NodeTable, room: Room, resource: str, amount: int) -> Mask:
    free = room.get(resource)
    return np.zeros_like(nodes.present) if free is None else free >= amount


def allowed_at(room: Room, row: int, resources: Resources) -> bool:
    for resource, amount in resources:
        free = room.get(resource)
        if free is None or free.item(row) < amount:
            return False
    return True


def less(room: Room, withheld: Room) -> Room:
    if not withheld:
        return room
    return room | {
        name: np.maximum(room[name] - column, 0) for name, column in withheld.items() if name in room
    }
