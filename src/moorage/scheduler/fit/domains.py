"""How many charges bear a mark in each topology domain, kept up as they come and go.

Like a node's free room, a count is copied from the ledger and never adjusted on its own.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np

from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.ledger import Ledger
from moorage.scheduler.marks import Mark
from moorage.scheduler.nodes import Column, Mask, NodeTable

K = TypeVar("K")
V = TypeVar("V")

# Pods can name any selector and any label. What was used longest ago makes way.
_MAX_TOPOLOGIES, _MAX_COUNTED_MARKS = 64, 256


class Topology:
    """Each node's domain, numbered from 1. A node that is in none has 0."""

    def __init__(self, nodes: NodeTable, key: str, eligible: Mask) -> None:
        self.version = nodes.facts_version
        label = nodes.label(key)
        self.covers: Mask = eligible & ~label.among([None])
        values, numbers = np.unique(label.codes[self.covers], return_inverse=True)
        self.size = len(values)
        self.domain: Column = np.zeros(len(eligible), np.int64)
        self.domain[self.covers] = numbers + 1


class _Counts:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.by_node: dict[str, int] = {}
        self.by_domain: Column = np.zeros(topology.size + 1, np.int64)
        self.version = 0


class Domains:
    def __init__(self, ledger: Ledger, nodes: NodeTable) -> None:
        self._ledger = ledger
        self._nodes = nodes
        self._topologies: dict[Hashable, Topology] = {}
        self._counts: dict[Mark, list[_Counts]] = {}
        self._label_keys: tuple[int, set[str]] = -1, set()

    def topology(
        self, key: str, scope: Hashable = None, eligible: Callable[[], Mask] | None = None
    ) -> Topology:
        """Equal scopes stand for equal sets of eligible nodes."""
        nodes = self._nodes
        if self._label_keys[0] != nodes.facts_version:
            self._label_keys = nodes.facts_version, set().union(*(it.labels for it in nodes.facts.values()))
        if key not in self._label_keys[1]:
            # Keys that no node has share one entry, so that a pod with many cannot empty the caches.
            key, scope, eligible = "", None, None
        found = self._topologies.pop((key, scope), None)
        if found is None or found.version != nodes.facts_version:
            found = Topology(nodes, key, eligible() if eligible else nodes.present)
        return _keep(self._topologies, (key, scope), found, _MAX_TOPOLOGIES)

    def counts(self, mark: Mark, topology: Topology, scene: Scene) -> Column:
        """Return the count by domain, which the caller must not change. Domain 0 has none."""
        base = self._base(mark, topology)
        if not scene.differs(mark):
            return base.by_domain
        # A gang's seats are added one by one, and each must cost no more than the last.
        log, view = scene.log.get(mark, []), scene.views.get(base)
        if view is None or view[0] != base.version:
            by_domain, news = base.by_domain.copy(), list(scene.differences(mark))
        else:
            by_domain, news = view[2], log[view[1] :]
        self._add(by_domain, topology, news)
        scene.views[base] = base.version, len(log), by_domain
        return by_domain

    def follow(self, changed: dict[Mark, dict[str, bool]]) -> None:
        for mark, nodes in changed.items():
            for counts in self._counts.get(mark, ()):
                self._copy(mark, counts, nodes)

    def forget(self) -> None:
        self._counts.clear()

    def _base(self, mark: Mark, topology: Topology) -> _Counts:
        kept = [each for each in self._counts.pop(mark, ()) if each.topology.version == topology.version]
        counts = next((each for each in kept if each.topology is topology), None)
        if counts is None:
            kept = [*kept[1 - _MAX_TOPOLOGIES :], counts := _Counts(topology)]
            self._copy(mark, counts, self._ledger.marks.bearers(mark).all)
        elif mark in self._ledger.marks.changed:
            self._copy(mark, counts, self._ledger.marks.changed[mark])
        _keep(self._counts, mark, kept, _MAX_COUNTED_MARKS)
        return counts

    def _copy(self, mark: Mark, counts: _Counts, nodes: Iterable[str]) -> None:
        if counts.topology.version != self._nodes.facts_version:
            return
        now, news = self._ledger.marks.bearers(mark).all, []
        for node in nodes:
            news.append((node, now.get(node, 0) - counts.by_node.pop(node, 0)))
            if node in now:
                counts.by_node[node] = now[node]
        self._add(counts.by_domain, counts.topology, news)
        counts.version += 1

    def _add(self, by_domain: Column, topology: Topology, news: Iterable[tuple[str, int]]) -> None:
        rows = self._nodes.rows
        for node, step in news:
            if node in rows and (domain := topology.domain.item(rows[node])):
                by_domain[domain] += step


def _keep(cache: dict[K, V], key: K, value: V, most: int) -> V:
    cache[key] = value
    if len(cache) > most:
        del cache[next(iter(cache))]
    return value
