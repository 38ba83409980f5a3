"""Finds each unbound claim a volume that exists or, failing that, a class that can make one."""

from collections.abc import Iterator

import numpy as np

from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.fit.supply import Grant
from moorage.scheduler.fit.volumes.catalog import Catalog
from moorage.scheduler.fit.volumes.facts import AtLeast, StorageClass, Wish
from moorage.scheduler.fit.volumes.needs import CHOSEN, TAKEN, Need, Unbound
from moorage.scheduler.fit.volumes.reach import ANYWHERE
from moorage.scheduler.marks import Mark
from moorage.scheduler.nodes import Mask, NodeFacts, NodeTable

_NO_VOLUME = "without a volume to bind or to provision"
_NO_CAPACITY = "short of storage capacity"
_ELSEWHERE = "away from the volume chosen for a claim"


class _Taken:
    """The volumes of a class that other pods, or this one's other claims, are about to bind."""

    def __init__(self, class_name: str, scene: Scene, own: list[str]) -> None:
        self._family = (TAKEN, class_name)
        self._scene = scene
        self._own = own

    def __contains__(self, name: object) -> bool:
        return name in self._own or self._scene.anywhere((self._family, name))


class Matcher:
    def __init__(self, catalog: Catalog, nodes: NodeTable) -> None:
        self._catalog = catalog
        self._nodes = nodes

    def masks(self, need: Need) -> Iterator[tuple[str, Mask]]:
        nodes = self._nodes
        for claim in need.unbound:
            if claim.begun:
                yield _ELSEWHERE, claim.reach.mask(nodes)
                continue
            if claim.node is not None:
                yield _ELSEWHERE, nodes.attribute("name", lambda node: node.name).among([claim.node])
            metered = claim.kind.provisioner in self._catalog.metered
            if claim.kind.reach == ANYWHERE and not metered:
                continue
            existing = self._existing(claim)
            yield _NO_VOLUME, existing | claim.kind.reach.mask(nodes)
            if metered:
                stock = self._catalog.capacities.get(claim.wish.class_name)
                yield _NO_CAPACITY, existing | stock.mask(AtLeast(claim.wish.size)) if stock else existing

    def assign(self, need: Need, node: NodeFacts, scene: Scene) -> Grant | str:
        """The grant's choice is by a claim's position: a volume's name, or empty to have one made."""
        marks: list[Mark] = []
        choice: dict[int, str] = {}
        own: list[str] = []
        for claim in need.unbound:
            name = self._choose(claim, node, scene, own)
            if name is None:
                return _ELSEWHERE
            if not name and (why := cannot_provision(claim.wish, claim.kind, node, self._catalog)):
                return why
            own.append(name)
            if claim.repeat:
                continue
            choice[claim.position] = name
            if name:
                marks.append(((TAKEN, claim.wish.class_name), name))
            if claim.shared:
                marks.append(((CHOSEN, claim.shared), name))
        return Grant(tuple(marks), tuple(choice.items()))

    def _existing(self, claim: Unbound) -> Mask:
        if claim.volume:
            return claim.reach.mask(self._nodes)
        stock = self._catalog.free.get(claim.wish.class_name)
        return stock.mask(claim.wish) if stock and claim.node is None else np.zeros_like(self._nodes.present)

    def _choose(self, claim: Unbound, node: NodeFacts, scene: Scene, own: list[str]) -> str | None:
        """Return None if a choice that is already made rules the node out."""
        if claim.node is not None:
            return "" if claim.node == node.name else None
        if claim.volume and not (claim.repeat and claim.volume in own):
            return claim.volume if claim.reach.covers(node) else None if claim.begun else ""
        if claim.shared and (earlier := next(scene.find((CHOSEN, claim.shared)), None)):
            name, where = str(earlier[0]), earlier[1]
            if not name:
                # Otherwise a gang that shares a new ReadWriteMany claim would have to fit one node.
                return "" if where == node.name or claim.wish.spans_nodes else None
            if (volume := self._catalog.volumes.get(name)) and volume.free:
                return name if volume.reach.covers(node) else None
        stock = self._catalog.free.get(claim.wish.class_name)
        volume = (
            stock.smallest(claim.wish, node, _Taken(claim.wish.class_name, scene, own)) if stock else None
        )
        return volume.name if volume else ""


def cannot_provision(wish: Wish, kind: StorageClass, node: NodeFacts, catalog: Catalog) -> str | None:
    if not kind.reach.covers(node):
        return _NO_VOLUME
    if kind.provisioner in catalog.metered:
        stock = catalog.capacities.get(wish.class_name)
        if not stock or stock.smallest(AtLeast(wish.size), node) is None:
            return _NO_CAPACITY
    return None
