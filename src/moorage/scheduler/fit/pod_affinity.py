"""Inter-pod affinity and anti-affinity, a pod's own and that of the pods that select it."""

from collections.abc import Iterator

import numpy as np

from moorage.scheduler.fit.domains import Domains
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.nodes import Column, Mask
from moorage.scheduler.shapes import Shape, Ties
from moorage.scheduler.terms import REPELS, Selector, Term


def required(domains: Domains, shape: Shape, ties: Ties, scene: Scene) -> Mask:
    """The pods that count are those that meet every term. With none anywhere, a pod may be the first."""
    near, masks, found = ties.wishes.near, [], False
    # A preemptor may never come, so nobody goes near it yet.
    if near is not None and scene.has_promises((near, None)):
        scene = scene.copy(promised=False)
    topologies = [domains.topology(key) for key in ties.wishes.near_keys]
    for topology in topologies:
        counts = (
            domains.counts((near, None), topology, scene) if near else np.zeros(topology.size + 1, np.int64)
        )
        masks.append((counts > 0)[topology.domain])
        found = found or bool(counts.any())
    if not found and (near, None) in shape.marks:
        masks = [topology.covers for topology in topologies]
    allowed: Mask = np.logical_and.reduce(masks)
    return allowed


def repelled(domains: Domains, ties: Ties, scene: Scene) -> Iterator[tuple[str, Mask]]:
    for term in ties.wishes.repels:
        yield "against the pod's anti-affinity", _nearby(domains, term.selector, term.key, scene) <= 0
    for term in ties.selected_by:
        if term.weight == REPELS:
            yield "against another pod's anti-affinity", _nearby(domains, term, term.key, scene) <= 0


def attraction(domains: Domains, ties: Ties, scene: Scene) -> Iterator[Column]:
    """Each pod in a node's domain adds the weight of each term by which one of the two selects the other."""
    for term in ties.wishes.prefers:
        yield term.weight * _nearby(domains, term.selector, term.key, scene)
    for term in ties.selected_by:
        if term.weight != REPELS:
            yield term.weight * _nearby(domains, term, term.key, scene)


def _nearby(domains: Domains, family: Selector | Term, key: str, scene: Scene) -> Column:
    topology = domains.topology(key)
    return domains.counts((family, None), topology, scene)[topology.domain]
