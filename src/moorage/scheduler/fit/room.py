"""Free room. Only what a pod asks for counts, so a node over-full in GPUs takes pods that need none."""

import numpy as np

from moorage.scheduler.nodes import Mask, NodeTable
from moorage.scheduler.resources import Resources


def allowed(nodes: NodeTable, resource: str, amount: int) -> Mask:
    free = nodes.free.get(resource)
    return np.zeros_like(nodes.present) if free is None else free >= amount


def allowed_at(nodes: NodeTable, row: int, resources: Resources) -> bool:
    for resource, amount in resources:
        free = nodes.free.get(resource)
        if free is None or free.item(row) < amount:
            return False
    return True
