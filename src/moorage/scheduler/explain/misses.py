"""Why no node takes a pod: the count for each rule, and the nodes that come nearest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from moorage.model.advice import Advice, sized
from moorage.model.commands import Json
from moorage.model.explanations import Finding, Topic
from moorage.model.quantity import describe, format_amount
from moorage.model.selectors import tolerated
from moorage.model.words import counted, listed, sentence
from moorage.scheduler.books import Books
from moorage.scheduler.explain.ties import Entanglements, Fault
from moorage.scheduler.fit import node_affinity, taints
from moorage.scheduler.fit.finder import CORDONED, PORT_IN_USE, TAINTED, UNSELECTED, NodeFinder
from moorage.scheduler.nodes import NodeFacts, Room
from moorage.scheduler.reasons import FOR_MEMBERS, RESERVED
from moorage.scheduler.refusals import NoNode
from moorage.scheduler.shapes import Shape

_MISSES_SHOWN = 3
# Kubernetes sets these for what ails a node, and a pod that tolerated them would not run there.
_AILMENTS = {
    "node.kubernetes.io/not-ready": "make {} Ready again",
    "node.kubernetes.io/unreachable": "make {} reachable again",
    "node.kubernetes.io/network-unavailable": "repair the network of {}",
    "node.kubernetes.io/out-of-service": "put {} back in service",
    "node.kubernetes.io/memory-pressure": "relieve the memory pressure on {}",
    "node.kubernetes.io/disk-pressure": "relieve the disk pressure on {}",
    "node.kubernetes.io/pid-pressure": "relieve the PID pressure on {}",
}


class Misses:
    """The nodes as one shape sees them, when it may use `free`."""

    def __init__(
        self, books: Books, finder: NodeFinder, shape: Shape, free: Room, *, for_gang: bool = False
    ) -> None:
        self._for_gang = for_gang
        self._books = books
        self._shape = shape
        self._free = free
        self._own_rules = list(finder.rules(shape))
        self._rules = [*self._own_rules, *books.judge.masks(shape, books.judge.scene())]
        self._ties = Entanglements(books, shape, shape.ties) if shape.ties else None

    def advice(self, refusal: NoNode, lead: str, required_node: str = "") -> Advice:
        """A DaemonSet's pod has a `required_node`, and no other is of any use to it."""
        nodes = self._books.nodes
        only = [nodes.rows[required_node]] if required_node in nodes.rows else []
        rows = only if required_node else self._nearest()
        misses = [(row, faults) for row in rows if (faults := list(self._faults(row)))]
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
        if required_node:
            remedies += [f"Bring back node {required_node}, which is not in the cluster"] * (not only)
        elif not self._for_gang and (self._ties is None or self._ties.new_node_helps):
            remedies.append(f"Add a node that the pod may use, with room for {sized(self._shape.resources)}")
        text = f"none of {counted(refusal.nodes, 'node')} fits" if refusal.nodes else "there are no nodes"
        return Advice(
            (Finding(Topic.NODES, sentence(lead + text), tuple(lines), figures),),
            tuple(dict.fromkeys(remedies)),
        )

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

    def _faults(self, row: int) -> Iterator[Fault]:
        nodes = self._books.nodes
        node = nodes.facts[nodes.name_at(row)]
        for why, allowed in self._own_rules:
            if not allowed.item(row):
                yield from self._broken(node, why)
        for resource, short in self._short(row).items():
            yield self._lacking(node, row, resource, short)
        if self._ties is not None:
            yield from self._ties.faults(node, row)

    def _broken(self, node: NodeFacts, why: str) -> Iterator[Fault]:
        constraints, name = self._shape.constraints, node.name
        if why == CORDONED:
            yield Fault("is cordoned", f"uncordon {name}")
        elif why == TAINTED:
            for taint in node.taints:
                shown = f"{taint.key}{f'={taint.value}' * bool(taint.value)}:{taint.effect}"
                # A cordon brings this taint, and takes it away again.
                implied = node.cordoned and taint.key == "node.kubernetes.io/unschedulable"
                if taint.effect in taints.BARRING and not (
                    implied or tolerated(taint, constraints.tolerations)
                ):
                    cure = _AILMENTS.get(taint.key, "").format(name)
                    yield Fault(f"has the taint {shown}", cure or f"tolerate {shown}")
        elif why == UNSELECTED:
            yield from self._unselected(node)
        elif why == PORT_IN_USE:
            used = self._books.ledger.node(name).ports
            for port in (port for port in self._shape.ports if any(map(port.clashes, used))):
                yield Fault(f"has host port {port.number} in use", f"free host port {port.number} on {name}")

    def _unselected(self, node: NodeFacts) -> Iterator[Fault]:
        constraints, nodes = self._shape.constraints, self._books.nodes
        for key, value in constraints.node_selector:
            if key not in node.labels:
                yield Fault(f"lacks the label {key}={value}", f"label {node.name} with {key}={value}")
            elif node.labels[key] != value:
                # A label that is set states a fact, such as the zone, so it is the pod that must give way.
                text = f"has {key}={node.labels[key]} where the pod selects {value}"
                yield Fault(text, f"select {key}={node.labels[key]} instead")
        by_affinity = node_affinity.allowed(nodes, replace(constraints, node_selector=()))
        if not by_affinity.item(nodes.rows[node.name]):
            yield Fault("is outside the pod's node affinity", f"widen the node affinity to {node.name}")

    def _lacking(self, node: NodeFacts, row: int, resource: str, short: int) -> Fault:
        nodes, needed = self._books.nodes, dict(self._shape.resources)[resource]
        most = self._room(nodes.ceiling, resource, row)
        if most < needed:
            offer = f"can never offer more than {describe(resource, most)}" if most else f"has no {resource}"
            return Fault(offer, "")
        free = needed - short
        text = f"has {format_amount(resource, free)} of the {describe(resource, needed)} needed"
        if kept := self._room(nodes.free, resource, row) - free:
            whose = FOR_MEMBERS if self._for_gang else RESERVED
            fix = f"wait for the pods that have reserved {node.name}" * (not self._for_gang)
            return Fault(f"{text} ({format_amount(resource, kept)} more is {whose})", fix)
        # An over-full node has to lose more than the pod lacks.
        over = self._books.ledger.node(node.name).used.get(resource, 0) + needed - node.capacity[resource]
        if resource == "pods":
            return Fault(
                f"is at its limit of {counted(most, 'pod')}", f"end {counted(over, 'pod')} on {node.name}"
            )
        return Fault(text, f"free {describe(resource, over)} on {node.name}")

    def _smaller(self, row: int, faults: int) -> list[str]:
        short = self._short(row)
        free = [(name, self._room(self._free, name, row)) for name in short]
        if self._for_gang or len(short) != faults or not all(amount for _, amount in free):
            return []
        return [f"Ask for at most {listed(describe(*each) for each in free)}"]

    @staticmethod
    def _room(room: Room, resource: str, row: int) -> int:
        return int(room[resource][row]) if resource in room else 0
