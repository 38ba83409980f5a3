"""Puts the rules together: which node a shape should get, or why none will do."""

from collections.abc import Callable, Iterable, Iterator
from weakref import WeakKeyDictionary

from msgspec import Struct

from moorage.scheduler.fit import cordon, node_affinity, ports, room, taints
from moorage.scheduler.nodes import Column, Mask, NodeTable
from moorage.scheduler.refusals import NoNode
from moorage.scheduler.resources import describe
from moorage.scheduler.shapes import Constraints, Shape

_NODE_RULES = (
    ("cordoned", cordon.allowed),
    ("with a taint the pod does not tolerate", taints.allowed),
    ("outside the pod's node selector or affinity", node_affinity.allowed),
)
# One untolerated `PreferNoSchedule` taint outweighs any sum of affinity weights.
_TAINT_WEIGHT = 2**32
_FEW_NODES = 64


class _Verdict(Struct, frozen=True, gc=False):
    """What the Node objects alone say about one set of constraints."""

    version: int
    allowed: Mask
    # None when the pod likes every node equally.
    liking: Column | None


class NodeFinder:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._verdicts: WeakKeyDictionary[Constraints, _Verdict] = WeakKeyDictionary()
        self._fits_at: WeakKeyDictionary[Shape, tuple[int, bool]] = WeakKeyDictionary()
        self._refusals: WeakKeyDictionary[Shape, tuple[int, NoNode]] = WeakKeyDictionary()

    def best(self, shape: Shape, use_preferences: bool) -> str | None:
        """Return the node that the pod likes most and, among those, that the node policy puts first."""
        nodes = self._nodes
        if not nodes.rows:
            return None
        verdict = self._verdict(shape.constraints)
        liking = verdict.liking if use_preferences else None
        # The policy's favourite usually fits, and trying it alone is several times quicker than trying all.
        row = int(nodes.order.argmin())
        plain = liking is None and not shape.ports
        if not (plain and verdict.allowed[row] and room.allowed_at(nodes, row, shape.resources)):
            rows = self.candidates(shape).nonzero()[0]
            if not len(rows):
                return None
            if liking is not None:
                rows = rows[liking[rows] == liking[rows].max()]
            row = rows[nodes.order[rows].argmin()]
        node = nodes.by_row[row]
        assert node is not None
        return node.name

    def candidates(self, shape: Shape) -> Mask:
        mask = self._verdict(shape.constraints).allowed.copy()
        for resource, amount in shape.resources:
            mask &= room.allowed(self._nodes, resource, amount)
        if shape.ports:
            mask &= ports.allowed(self._nodes, shape.ports)
        return mask

    def fits_somewhere(self, shape: Shape) -> bool:
        known = self._fits_at.get(shape)
        if known is None or known[0] != self._nodes.version:
            known = self._fits_at[shape] = (self._nodes.version, bool(self.candidates(shape).any()))
        return known[1]

    def might_fit_on(self, names: Iterable[str]) -> Callable[[Shape], bool]:
        """Return a quick test that fails only for shapes that none of these nodes can take."""
        nodes = self._nodes
        rows = [nodes.rows[name] for name in names if name in nodes.rows]
        most = {resource: int(free[rows].max(initial=0)) for resource, free in nodes.free.items()}

        def might_fit(shape: Shape) -> bool:
            if any(amount > most.get(resource, 0) for resource, amount in shape.resources):
                return False
            verdict = self._verdicts.get(shape.constraints)
            if verdict is None or verdict.version != nodes.facts_version or len(rows) > _FEW_NODES:
                return True
            return any(map(verdict.allowed.item, rows))

        return might_fit

    def refusal(self, shape: Shape) -> NoNode:
        known = self._refusals.get(shape)
        if known is None or known[0] != self._nodes.version:
            known = self._refusals[shape] = (self._nodes.version, self._diagnose(shape))
        return known[1]

    def _diagnose(self, shape: Shape) -> NoNode:
        """Count each node under the first rule that it fails."""
        left = self._nodes.present
        ruled_out = []
        for why, allowed in self._rules(shape):
            if count := int((left & ~allowed).sum()):
                ruled_out.append((why, count))
            left = left & allowed
        return NoNode(len(self._nodes.rows), tuple(ruled_out))

    def _rules(self, shape: Shape) -> Iterator[tuple[str, Mask]]:
        for why, rule in _NODE_RULES:
            yield why, rule(self._nodes, shape.constraints)
        yield "with a host port in use", ports.allowed(self._nodes, shape.ports)
        for resource, amount in shape.resources:
            why = "at their pod limit" if resource == "pods" else f"without {describe(resource, amount)} free"
            yield why, room.allowed(self._nodes, resource, amount)

    def _verdict(self, constraints: Constraints) -> _Verdict:
        nodes = self._nodes
        verdict = self._verdicts.get(constraints)
        if verdict is None or verdict.version != nodes.facts_version:
            allowed = nodes.present.copy()
            for _, rule in _NODE_RULES:
                allowed &= rule(nodes, constraints)
            liking = node_affinity.attraction(nodes, constraints)
            liking -= _TAINT_WEIGHT * taints.discouragement(nodes, constraints)
            verdict = _Verdict(nodes.facts_version, allowed, liking if liking.any() else None)
            self._verdicts[constraints] = verdict
        return verdict
