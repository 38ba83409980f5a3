"""Host ports. Two clash when protocol and number agree and their addresses overlap."""

from moorage.scheduler.nodes import Mask, NodeTable
from moorage.scheduler.shapes import ANY_ADDRESS, Port


def allowed(nodes: NodeTable, ports: tuple[Port, ...]) -> Mask:
    mask = nodes.present
    for port in ports:
        for address, users in nodes.ports.get((port.protocol, port.number), {}).items():
            if address == port.address or ANY_ADDRESS in (address, port.address):
                mask = mask & ~users
    return mask
