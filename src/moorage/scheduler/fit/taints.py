"""Taints and tolerations."""

from moorage.model.objects import Taint, Toleration
from moorage.scheduler.nodes import Attribute, Column, Mask, NodeTable
from moorage.scheduler.shapes import Constraints


def allowed(nodes: NodeTable, constraints: Constraints) -> Mask:
    return _taints(nodes).where(lambda taints: not _count(taints, constraints, ("NoSchedule", "NoExecute")))


def discouragement(nodes: NodeTable, constraints: Constraints) -> Column:
    """Count each node's `PreferNoSchedule` taints that the pod does not tolerate."""
    return _taints(nodes).map(lambda taints: _count(taints, constraints, ("PreferNoSchedule",)))


def tolerated(taint: Taint, tolerations: tuple[Toleration, ...]) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.operator == "Exists" or (each.operator in ("", "Equal") and each.value == taint.value))
        for each in tolerations
    )


def _taints(nodes: NodeTable) -> Attribute[tuple[Taint, ...]]:
    return nodes.attribute("taints", lambda node: node.taints)


def _count(taints: tuple[Taint, ...], constraints: Constraints, effects: tuple[str, ...]) -> int:
    return sum(taint.effect in effects and not tolerated(taint, constraints.tolerations) for taint in taints)
