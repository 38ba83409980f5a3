"""Taints and tolerations."""

from moorage.model.objects import Taint, Toleration
from moorage.model.selectors import tolerated
from moorage.scheduler.nodes import Column, Mask, NodeTable
from moorage.scheduler.shapes import Constraints

BARRING = ("NoSchedule", "NoExecute")


def allowed(nodes: NodeTable, constraints: Constraints) -> Mask:
    return ~_untolerated(nodes, constraints.tolerations, BARRING).astype(bool)


def discouragement(nodes: NodeTable, constraints: Constraints) -> Column:
    """Count each node's `PreferNoSchedule` taints that the pod does not tolerate."""
    return _untolerated(nodes, constraints.tolerations, ("PreferNoSchedule",))


def _untolerated(nodes: NodeTable, tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> Column:
    def count(taints: tuple[Taint, ...]) -> int:
        return sum(each.effect in effects and not tolerated(each, tolerations) for each in taints)

    # Pods that differ in other ways mostly have the same tolerations.
    return nodes.attribute("taints", lambda node: node.taints).map(count, key=(tolerations, effects))
