"""Puts together the rules that look at other pods and objects. Only a shape with ties comes here."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from moorage.scheduler.fit import pod_affinity, spread
from moorage.scheduler.fit.domains import Domains
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.fit.supply import Grant, Supply
from moorage.scheduler.ledger import Ledger
from moorage.scheduler.marks import Marks
from moorage.scheduler.nodes import Column, Mask, NodeTable
from moorage.scheduler.shapes import Shape

# One untolerated `PreferNoSchedule` taint outweighs any sum of affinity weights.
TAINT_WEIGHT = 2**32
# By the supply's number.
Grants = tuple[tuple[int, Grant], ...]


class Judge:
    def __init__(self, ledger: Ledger, nodes: NodeTable, supplies: Sequence[Supply]) -> None:
        self._ledger = ledger
        self._nodes = nodes
        self.supplies = supplies
        self.domains = Domains(ledger, nodes)

    @property
    def version(self) -> tuple[int, ...]:
        """It moves with anything that a verdict here depends on."""
        return self._nodes.version, *(each.version for each in self.supplies)

    def scene(self, *, promised: bool = True, leaving: bool = True) -> Scene:
        return Scene(self._ledger, promised=promised, leaving=leaving)

    def lasting(self, shape: Shape, scene: Scene) -> Iterator[tuple[str, Mask]]:
        """Yield the verdicts that no eviction would change for the better."""
        if ties := shape.ties:
            for index, need in ties.needs:
                yield from self.supplies[index].masks(need)
            if ties.wishes.near_keys:
                yield (
                    "outside the pod's affinity to other pods",
                    pod_affinity.required(self.domains, shape, ties, scene),
                )

    def masks(self, shape: Shape, scene: Scene) -> Iterator[tuple[str, Mask]]:
        yield from self.lasting(shape, scene)
        if ties := shape.ties:
            yield from pod_affinity.repelled(self.domains, ties, scene)
            yield from spread.allowed(
                self._nodes, self.domains, shape.constraints, ties.wishes.spreads, scene
            )

    def grants(self, shape: Shape, node: str, scene: Scene) -> Grants | str:
        """Return what a node that passes the masks would give the shape, or why it cannot."""
        grants = []
        for index, need in shape.ties.needs if shape.ties else ():
            grant = self.supplies[index].assign(need, self._nodes.facts[node], scene)
            if isinstance(grant, str):
                return grant
            grants.append((index, grant))
        return tuple(grants)

    def verdict(self, shape: Shape, node: str, scene: Scene) -> Grants | str:
        """Judge one node by every rule. The scene must lack the shape's own marks."""
        row = self._nodes.rows.get(node)
        if row is None:
            return "that does not exist"
        why = next((why for why, mask in self.masks(shape, scene) if not mask.item(row)), None)
        return self.grants(shape, node, scene) if why is None else why

    def admits(self, shape: Shape, node: str, scene: Scene, instead_of: Marks = ()) -> bool:
        """Whether the shape may take the place of some marks that the scene has on the node."""
        if shape.ties is None:
            return True
        scene.add(node, instead_of, -1)
        verdict = self.verdict(shape, node, scene)
        scene.add(node, instead_of)
        return not isinstance(verdict, str)

    def seat(self, shape: Shape, node: str, scene: Scene) -> Marks:
        """Add a shape to a scene, with whatever it would be granted. Return the marks that it has there."""
        grants = self.grants(shape, node, scene) if node in self._nodes.rows else ()
        marks = shape.marks + (() if isinstance(grants, str) else marks_of(grants))
        scene.add(node, marks)
        return marks

    def upholds(self, seats: Sequence[Shape], plan: Sequence[str], scene: Scene) -> bool:
        """Whether each seat of a plan may have its node beside all the others."""
        seated = [
            (shape, node, self.seat(shape, node, scene)) for shape, node in zip(seats, plan, strict=True)
        ]
        return all(self.admits(shape, node, scene, marks) for shape, node, marks in dict.fromkeys(seated))

    def pick(
        self,
        shape: Shape,
        candidates: Mask,
        order: Column,
        liking: Column | None,
        scene: Scene,
        *,
        rank: bool,
    ) -> str | None:
        """Return the best candidate that passes every rule. With `rank`, preferences go before `order`."""
        for _, mask in self.masks(shape, scene):
            candidates = candidates & mask
        rows = candidates.nonzero()[0]
        if not len(rows):
            return None
        scores = self._scores(shape, liking, scene, rows) if rank else None
        for row in _ranked(rows, order[rows], scores):
            node = self._nodes.name_at(row)
            if not isinstance(self.grants(shape, node, scene), str):
                return node
        return None

    def _scores(
        self, shape: Shape, liking: Column | None, scene: Scene, rows: Column
    ) -> NDArray[np.float64] | None:
        """Node affinity, pod affinity and spread each give up to 100, as in kube-scheduler."""
        parts: list[NDArray[np.float64]] = []
        if liking is not None:
            taints, attraction = np.divmod(liking[rows], TAINT_WEIGHT)
            parts.append(1000.0 * taints + 100 * attraction / max(1, attraction.max()))
        if ties := shape.ties:
            if pulls := [each[rows] for each in pod_affinity.attraction(self.domains, ties, scene)]:
                pull = np.sum(pulls, axis=0)
                parts.append(100 * (pull - pull.min()) / max(1, pull.max() - pull.min()))
            if spreads := ties.wishes.soft_spreads:
                parts.append(
                    spread.liking(self._nodes, self.domains, shape.constraints, spreads, scene, rows)
                )
        return np.sum(parts, axis=0) if parts else None


def marks_of(grants: Grants) -> Marks:
    return tuple(mark for _, grant in grants for mark in grant.marks)


def _ranked(rows: Column, order: Column, scores: NDArray[np.float64] | None) -> Iterator[int]:
    """The first usually does, and finding it is much quicker than sorting."""
    top = slice(None) if scores is None else scores == scores.max()
    yield rows[top].item(order[top].argmin())
    rest = order.argsort(kind="stable") if scores is None else np.lexsort((order, -scores))
    yield from rows[rest[1:]].tolist()
