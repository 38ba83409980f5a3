"""Why no node takes a pod: the count for each rule, and the nodes that come nearest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moorage.model.advice import Advice, counted, listed, sentence, sized
from moorage.model.commands import Json
from moorage.model.explanations import Finding, Topic
from moorage.model.quantity import describe, format_amount
from moorage.model.selectors import tolerated
from moorage.scheduler.books import Books
from moorage.scheduler.fit import taints
from moorage.scheduler.fit.finder import CORDONED, PORT_IN_USE, TAINTED, UNSELECTED, NodeFinder
from moorage.scheduler.nodes import NodeFacts, Room
from moorage.scheduler.reasons import FOR_MEMBERS, RESERVED
from moorage.scheduler.refusals import NoNode
from moorage.scheduler.shapes import Shape

_MISSES_SHOWN = 3


class _Fault(NamedTuple):
    # Follows the node's name.
    text: str
    # Empty if nothing that is done to the node, or to the pod's rules, would do.
    fix: str


class Misses:
    """The nodes as one shape sees them, when it may use `free`."""

    def __init__(
        self, books: Books, finder: NodeFinder, shape: Shape, free: Room, *, for_gang: bool = False
    ) -> None:
        self._for_gang = for_gang
        self._books = books
        self._shape = shape
        self._free = free
        self._scene = books.judge.scene()
        self._rules = [*finder.rules(shape), *books.judge.masks(shape, self._scene)]

    def advice(self, refusal: NoNode, lead: str, *, new_node_helps: bool) -> Advice:
        nodes = self._books.nodes
        misses = [(row, faults) for row in self._nearest() if (faults := list(self._faults(row)))]
        lines = [f"{count:,} {why}" for why, count in refusal.ruled_out]
        figures: Json = {
            "nodes": refusal.nodes,
            "ruledOut": [{"rule": why, "nodes": count} for why, count in refusal.ruled_out],
        }
        remedies = [
            sentence(listed(dict.fromkeys(fault.fix for fault in faults)))
            for _, faults in misses
            if all(fault.fix for fault in faults)
        ]
        if misses:
            row, faults = misses[0]
            name, problems = nodes.name_at(row), [fault.text for fault in faults]
            lines.append(f"The nearest miss is {name}, which {listed(problems)}")
            figures["nearest"] = {"node": name, "problems": problems, "short": self._short(row)}
            remedies += self._smaller(row, len(faults))
        if new_node_helps:
            remedies.append(f"Add a node that the pod may use, with room for {sized(self._shape.resources)}")
        text = f"none of {counted(refusal.nodes, 'node')} fits" if refusal.nodes else "there are no nodes"
        return Advice((Finding(Topic.NODES, sentence(lead + text), tuple(lines), figures),), tuple(remedies))

    def _nearest(self) -> list[int]:
        """Return the best node for each way of missing. Lacking room is nearer than breaking a rule."""
        nodes = self._books.nodes
        lack, lasting = self._lack(self._free), self._lack(nodes.ceiling)
        broken = np.array([~allowed for _, allowed in self._rules])
        # No change to a node that is too small would help, so it is the farthest of all.
        distance = 2 * broken.sum(axis=0) + (lack > 0) + 2 * (len(broken) + 1) * (lasting > 0)
        rows = nodes.present.nonzero()[0]
        rows = rows[np.lexsort((nodes.order[rows], lack[rows], lasting[rows], distance[rows]))]
        way = np.where(broken.any(axis=0), broken.argmax(axis=0), -1)
        firsts = np.sort(np.unique(way[rows], return_index=True)[1])
        nearest: list[int] = rows[firsts[:_MISSES_SHOWN]].tolist()
        return nearest

    def _lack(self, room: Room) -> NDArray[np.float64]:
        """Sum the parts of each request that a node cannot meet."""
        lack = np.zeros(len(self._books.nodes.present))
        for resource, amount in self._shape.resources:
            lack += np.maximum(0, 1 - room[resource] / amount) if resource in room else 1
        return lack

    def _short(self, row: int) -> dict[str, int]:
        lacks = ((name, amount - self._room(self._free, name, row)) for name, amount in self._shape.resources)
        return {name: amount for name, amount in lacks if amount > 0}

    def _faults(self, row: int) -> Iterator[_Fault]:
        nodes, shape = self._books.nodes, self._shape
        node = nodes.facts[nodes.name_at(row)]
        broken = [why for why, allowed in self._rules if not allowed.item(row)]
        for why in broken:
            yield from self._broken(node, why)
        for resource, short in self._short(row).items():
            yield self._lacking(node, row, resource, short)
        if not broken and isinstance(why_not := self._books.judge.grants(shape, node.name, self._scene), str):
            yield _Fault(f"is one {why_not}", "")

    def _broken(self, node: NodeFacts, why: str) -> Iterator[_Fault]:
        constraints, name = self._shape.constraints, node.name
        if why == CORDONED:
            yield _Fault("is cordoned", f"uncordon {name}")
        elif why == TAINTED:
            for taint in node.taints:
                shown = f"{taint.key}{f'={taint.value}' * bool(taint.value)}:{taint.effect}"
                # A cordon brings this taint, and takes it away again.
                implied = node.cordoned and taint.key == "node.kubernetes.io/unschedulable"
                if taint.effect in taints.BARRING and not (
                    implied or tolerated(taint, constraints.tolerations)
                ):
                    yield _Fault(f"has the taint {shown}", f"tolerate {shown}")
        elif why == UNSELECTED:
            labels = [
                f"{key}={value}" for key, value in constraints.node_selector if node.labels.get(key) != value
            ]
            for label in labels:
                yield _Fault(f"lacks the label {label}", f"label {name} with {label}")
            if not labels:
                yield _Fault("is outside the pod's node affinity", f"widen the node affinity to {name}")
        elif why == PORT_IN_USE:
            used = self._books.ledger.node(name).ports
            for port in (port for port in self._shape.ports if any(map(port.clashes, used))):
                yield _Fault(f"has host port {port.number} in use", f"free host port {port.number} on {name}")
        else:
            yield _Fault(f"is one {why}", "")

    def _lacking(self, node: NodeFacts, row: int, resource: str, short: int) -> _Fault:
        nodes, needed = self._books.nodes, dict(self._shape.resources)[resource]
        most = self._room(nodes.ceiling, resource, row)
        if most < needed:
            return _Fault(f"can never offer more than {describe(resource, most)}", "")
        free = needed - short
        text = f"has {format_amount(resource, free)} of the {describe(resource, needed)} needed"
        if kept := self._room(nodes.free, resource, row) - free:
            whose = FOR_MEMBERS if self._for_gang else RESERVED
            fix = f"wait for the pods that have reserved {node.name}" * (not self._for_gang)
            return _Fault(f"{text} ({format_amount(resource, kept)} more is {whose})", fix)
        # An over-full node has to lose more than the pod lacks.
        over = self._books.ledger.node(node.name).used.get(resource, 0) + needed - node.capacity[resource]
        return _Fault(text, f"free {describe(resource, over)} on {node.name}")

    def _smaller(self, row: int, faults: int) -> list[str]:
        short = self._short(row)
        free = [(name, self._room(self._free, name, row)) for name in short]
        if self._for_gang or len(short) != faults or not all(amount for _, amount in free):
            return []
        return [f"Ask for at most {listed(describe(*each) for each in free)}"]

    @staticmethod
    def _room(room: Room, resource: str, row: int) -> int:
        return int(room[resource][row]) if resource in room else 0
