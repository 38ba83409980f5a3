"""A cordoned node takes only pods that tolerate the cordon, as DaemonSet pods do."""

from moorage.model.objects import Taint
from moorage.model.selectors import tolerated
from moorage.scheduler.nodes import Mask, NodeTable
from moorage.scheduler.shapes import Constraints

_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


def allowed(nodes: NodeTable, constraints: Constraints) -> Mask:
    if tolerated(_CORDON, constraints.tolerations):
        return nodes.present
    return nodes.attribute("cordoned", lambda node: node.cordoned).among([False])
