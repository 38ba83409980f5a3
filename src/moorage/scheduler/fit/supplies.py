"""The rules that have objects of their own."""

from moorage.scheduler.fit.devices import Devices
from moorage.scheduler.fit.supply import Supply
from moorage.scheduler.fit.volumes import Volumes
from moorage.scheduler.nodes import NodeTable


def supplies_for(nodes: NodeTable) -> list[Supply]:
    return [Volumes(nodes), Devices(nodes)]
