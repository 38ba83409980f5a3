"""Puts the rules together: which node a shape should get, or why none will do."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from weakref import WeakKeyDictionary
from zlib import crc32

from msgspec import Struct

from moorage.model.quantity import describe
from moorage.scheduler.fit import cordon, node_affinity, ports, room, taints
from moorage.scheduler.fit.judge import TAINT_WEIGHT, Judge
from moorage.scheduler.fit.packing import Packer
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.fit.tied_packing import TiedPacker
from moorage.scheduler.nodes import Column, Mask, NodeTable, Room
from moorage.scheduler.refusals import NoNode
from moorage.scheduler.shapes import Constraints, Needs, Shape

CORDONED = "cordoned"
TAINTED = "with a taint the pod does not tolerate"
UNSELECTED = "outside the pod's node selector or affinity"
PORT_IN_USE = "with a host port in use"
_NODE_RULES = ((CORDONED, cordon.allowed), (TAINTED, taints.allowed), (UNSELECTED, node_affinity.allowed))
_FEW_NODES = 64
# A sum of floats must not rule out an exact fit.
_ROUNDING = 1 - 1e-9


class _Verdict(Struct, frozen=True, gc=False):
    """What the Node objects alone say about one set of constraints."""

    version: int
    allowed: Mask
    # None when the pod likes every node equally.
    liking: Column | None


class NodeFinder:
    def __init__(self, nodes: NodeTable, judge: Judge) -> None:
        self._nodes = nodes
        self._judge = judge
        self._verdicts: WeakKeyDictionary[Constraints, _Verdict] = WeakKeyDictionary()
        self._refusals: WeakKeyDictionary[Shape, tuple[object, NoNode]] = WeakKeyDictionary()
        self.use_preferences = True

    def place(self, needs: Needs, free: Room) -> list[str] | None:
        """Return a node for each seat, if all of them find one."""
        if isinstance(needs, Shape):
            node = self.best(needs, free)
            return None if node is None else [node]
        for resource, amount in needs.resources:
            if resource not in free or free[resource].sum(dtype=float) < amount * _ROUNDING:
                return None
        plan = self.pack(needs.seats, free)
        return plan if all(plan) else None

    def best(self, shape: Shape, free: Room, scene: Scene | None = None) -> str | None:
        """Return the node that the pod likes most and, among those, that the node policy puts first."""
        nodes = self._nodes
        if not nodes.rows:
            return None
        verdict = self._verdict(shape.constraints)
        liking = verdict.liking if self.use_preferences else None
        if shape.ties is not None:
            candidates, scene = self.candidates(shape, free), scene or self._judge.scene()
            return self._judge.pick(shape, candidates, nodes.order, liking, scene, rank=self.use_preferences)
        # The policy's favourite usually fits, and trying it alone is several times quicker than trying all.
        row = int(nodes.order.argmin())
        plain = liking is None and not shape.ports
        if not (plain and verdict.allowed[row] and room.allowed_at(free, row, shape.resources)):
            rows = self.candidates(shape, free).nonzero()[0]
            if not len(rows):
                return None
            if liking is not None:
                rows = rows[liking[rows] == liking[rows].max()]
            row = rows[nodes.order[rows].argmin()]
        return nodes.name_at(row)

    def elsewhere(self, shape: Shape, free: Room, failed_on: Sequence[str], scene: Scene) -> str | None:
        """Return the best node but those. Ties fall anew each time, since nodes named alike fail alike."""
        nodes = self._nodes
        others = self.candidates(shape, free) & ~nodes.attribute("name", lambda it: it.name).among(failed_on)
        order = nodes.order ^ (crc32(" ".join(failed_on).encode()) % len(nodes.by_row))
        liking = self._liking(shape) if self.use_preferences else None
        return self._judge.pick(shape, others, order, liking, scene, rank=self.use_preferences)

    def pack(
        self, seats: Sequence[Shape], free: Room, scene: Scene | None = None, *, ports: bool = True
    ) -> list[str]:
        """Return a node, or an empty string, for each seat. Without `ports`, those in use count as free."""
        nodes, allowed = self._nodes, self.usable if ports else self.allowed
        packer = self.packer(seats, free, allowed, lambda shape: nodes.order, scene)
        return packer.pack(
            seats, spread=not nodes.packs, tiers=self._liking if self.use_preferences else None
        )

    def packer(
        self,
        seats: Sequence[Shape],
        free: Room,
        allowed: Callable[[Shape], Mask],
        order: Callable[[Shape], Column],
        scene: Scene | None,
    ) -> Packer:
        if any(shape.ties for shape in seats):
            return TiedPacker(self._nodes, free, allowed, order, self._judge, scene or self._judge.scene())
        return Packer(self._nodes, free, allowed, order)

    def allowed(self, shape: Shape) -> Mask:
        """Return the nodes that would take the shape if they were empty and large enough."""
        return self._verdict(shape.constraints).allowed

    def suits(self, needs: Needs, plan: Sequence[str]) -> bool:
        """Whether every node of a plan exists and would take its seat, room aside."""
        rows = self._nodes.rows
        return len(plan) == len(needs.seats) and all(
            node in rows and self.allowed(shape).item(rows[node])
            for shape, node in dict.fromkeys(zip(needs.seats, plan, strict=True))
        )

    def usable(self, shape: Shape) -> Mask:
        """Return the nodes that lack nothing but, perhaps, room."""
        allowed = self.allowed(shape)
        return allowed & ports.allowed(self._nodes, shape.ports) if shape.ports else allowed

    def candidates(self, shape: Shape, free: Room) -> Mask:
        mask = self.usable(shape).copy()
        for resource, amount in shape.resources:
            mask &= room.allowed(self._nodes, free, resource, amount)
        return mask

    def fits(self, needs: Needs, free: Room) -> bool:
        if isinstance(needs, Shape) and needs.ties is None:
            return bool(self.candidates(needs, free).any())
        return self.place(needs, free) is not None

    def might_fit_on(self, names: Iterable[str]) -> Callable[[Needs], bool]:
        """Return a quick test that fails only for needs to which none of these nodes can add a place."""
        nodes = self._nodes
        rows = [nodes.rows[name] for name in names if name in nodes.rows]
        most = {resource: int(free[rows].max(initial=0)) for resource, free in nodes.free.items()}

        def might_fit(needs: Needs) -> bool:
            if not isinstance(needs, Shape):
                return any(map(might_fit, dict.fromkeys(needs.seats)))
            if any(amount > most.get(resource, 0) for resource, amount in needs.resources):
                return False
            verdict = self._verdicts.get(needs.constraints)
            if verdict is None or verdict.version != nodes.facts_version or len(rows) > _FEW_NODES:
                return True
            return any(map(verdict.allowed.item, rows))

        return might_fit

    def refusal(self, shape: Shape, otherwise: str) -> NoNode:
        """Count each node under the first rule that it fails, and those that fail none under `otherwise`."""
        known, version = self._refusals.get(shape), self._judge.version
        if known is None or known[0] != version:
            known = self._refusals[shape] = (version, self._diagnose(shape))
        refusal = known[1]
        hidden = refusal.nodes - sum(count for _, count in refusal.ruled_out)
        return NoNode(refusal.nodes, (*refusal.ruled_out, (otherwise, hidden))) if hidden else refusal

    def rules(self, shape: Shape) -> Iterator[tuple[str, Mask]]:
        """Yield the verdicts that concern neither room nor ties."""
        for why, rule in _NODE_RULES:
            yield why, rule(self._nodes, shape.constraints)
        yield PORT_IN_USE, ports.allowed(self._nodes, shape.ports)

    def _diagnose(self, shape: Shape) -> NoNode:
        left = self._nodes.present
        ruled_out, scene = Counter[str](), self._judge.scene()
        for why, allowed in chain(
            self.rules(shape), self._room_rules(shape), self._judge.masks(shape, scene)
        ):
            ruled_out[why] += int((left & ~allowed).sum())
            left = left & allowed
        for row in left.nonzero()[0].tolist() if shape.ties and shape.ties.needs else ():
            if isinstance(refusal := self._judge.grants(shape, self._nodes.name_at(row), scene), str):
                ruled_out[refusal] += 1
        return NoNode(len(self._nodes.rows), tuple((+ruled_out).items()))

    def _room_rules(self, shape: Shape) -> Iterator[tuple[str, Mask]]:
        for resource, amount in shape.resources:
            why = "at their pod limit" if resource == "pods" else f"without {describe(resource, amount)} free"
            yield why, room.allowed(self._nodes, self._nodes.free, resource, amount)

    def _liking(self, shape: Shape) -> Column | None:
        return self._verdict(shape.constraints).liking

    def _verdict(self, constraints: Constraints) -> _Verdict:
        nodes = self._nodes
        verdict = self._verdicts.get(constraints)
        if verdict is None or verdict.version != nodes.facts_version:
            allowed = nodes.present.copy()
            for _, rule in _NODE_RULES:
                allowed &= rule(nodes, constraints)
            liking = node_affinity.attraction(nodes, constraints)
            liking -= TAINT_WEIGHT * taints.discouragement(nodes, constraints)
            verdict = _Verdict(nodes.facts_version, allowed, liking if liking.any() else None)
            self._verdicts[constraints] = verdict
        return verdict
