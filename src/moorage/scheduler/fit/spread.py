"""Topology spread constraints."""

from collections.abc import Iterator
from functools import partial
from math import log

import numpy as np
from numpy.typing import NDArray

from moorage.scheduler.fit import node_affinity, taints
from moorage.scheduler.fit.domains import Domains, Topology
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.nodes import Column, Mask, NodeTable
from moorage.scheduler.shapes import Constraints
from moorage.scheduler.terms import Spread


def allowed(
    nodes: NodeTable, domains: Domains, constraints: Constraints, spreads: tuple[Spread, ...], scene: Scene
) -> Iterator[tuple[str, Mask]]:
    for spread in spreads:
        topology = _topology(nodes, domains, constraints, spread, spreads)
        yield "without a label that the pod spreads over", topology.covers
        # A preemptor may never come, so the skew must hold with it and without.
        without = [scene.copy(promised=False)] if scene.has_promises((spread.selector, None)) else []
        for each in (scene, *without):
            counts = _counts(domains, spread, topology, each)
            fewest = counts[1:].min() if topology.size >= spread.min_domains else 0
            within = counts + spread.counts_itself - fewest <= spread.max_skew
            yield f"past the pod's maxSkew over {spread.key}", within[topology.domain]


def liking(
    nodes: NodeTable,
    domains: Domains,
    constraints: Constraints,
    spreads: tuple[Spread, ...],
    scene: Scene,
    rows: Column,
) -> NDArray[np.float64]:
    """Score some nodes from 0 to 100, the emptiest domains highest and nodes without the labels 0."""
    crowding, covered = np.zeros(len(rows)), np.ones(len(rows), np.bool_)
    for spread in spreads:
        topology = _topology(nodes, domains, constraints, spread, spreads)
        # Among many small domains, one pod says more than it does in a few large ones.
        weight = log(topology.size + 2)
        crowding += (
            _counts(domains, spread, topology, scene)[topology.domain[rows]] * weight + spread.max_skew - 1
        )
        covered &= topology.covers[rows]
    least, most = crowding[covered].min(initial=np.inf), crowding[covered].max(initial=0)
    scores = 100 * (most + least - crowding) / most if most else np.full(len(rows), 100)
    return np.where(covered, scores, 0.0)


def _counts(domains: Domains, spread: Spread, topology: Topology, scene: Scene) -> Column:
    if spread.selector is None:
        return np.zeros(topology.size + 1, np.int64)
    return domains.counts((spread.selector, None), topology, scene)


def _topology(
    nodes: NodeTable, domains: Domains, constraints: Constraints, spread: Spread, together: tuple[Spread, ...]
) -> Topology:
    keys = tuple(each.key for each in together)
    required = constraints.affinity.required if constraints.affinity else None
    scope = (
        keys,
        (constraints.node_selector, required) if spread.honours_affinity else None,
        constraints.tolerations if spread.honours_taints else None,
    )
    return domains.topology(spread.key, scope, partial(_eligible, nodes, constraints, spread, keys))


def _eligible(nodes: NodeTable, constraints: Constraints, spread: Spread, keys: tuple[str, ...]) -> Mask:
    """A node that lacks the key of any of the pod's constraints counts for none of them."""
    mask = nodes.present.copy()
    for key in keys:
        mask &= ~nodes.label(key).among([None])
    if spread.honours_affinity:
        mask &= node_affinity.allowed(nodes, constraints)
    if spread.honours_taints:
        mask &= taints.allowed(nodes, constraints)
    return mask
