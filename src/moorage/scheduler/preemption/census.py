"""The possible victims as columns, to rule out most nodes without looking at their pods.

It is built when first needed and caught up before each search. It only ranks and rules out: every victim is
judged again from the books.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moorage.model.containers import Backlog
from moorage.scheduler.books import Books
from moorage.scheduler.nodes import Column, Mask, Room
from moorage.scheduler.preemption.costs import Costs
from moorage.scheduler.preemption.laws import Laws
from moorage.scheduler.resources import Resources
from moorage.scheduler.shapes import Shape

Floats = NDArray[np.float64]

_NODE, _QUEUE, _PENALTY, _PRIORITY, _SINCE = range(5)
# Sums of floats are a little off, and must never rule out an exact fit.
_SLACK = 1 + 1e-9
_FEW_PODS = 100


class Lawful(NamedTuple):
    """The pods that one waiter may preempt, as far as columns can tell."""

    slots: Column
    # The most that all their queues can give up together.
    surplus: dict[str, float]
    # When the next pod that is too young comes of age.
    next_ripe: float


class Census:
    def __init__(self, books: Books, costs: Costs) -> None:
        self._books = books
        self._costs = costs
        self._active = False
        self._dirty: Backlog[str] = Backlog()
        self._dirty_apps: Backlog[str] = Backlog()
        self._clear()

    @property
    def behind(self) -> bool:
        """Whether it has yet to hear of much of the cluster."""
        return not self._active or len(self._dirty) > max(_FEW_PODS, len(self._slot_of))

    def touch(self, uid: str) -> None:
        if not self._active:
            return
        if uid in self._books.tasks:
            self._dirty.add(uid)
        else:
            self._dirty.discard(uid)
            self._remove(uid)

    def touch_app(self, key: str) -> None:
        if not self._active:
            return
        if key in self._books.apps.by_key:
            self._dirty_apps.add(key)
        else:
            self._dirty_apps.discard(key)
            self._fragile.pop(key, None)

    def refresh(self) -> Iterator[int]:
        books, changed = self._books, self._costs.changed
        # Names stay in the tables after their nodes and queues have gone.
        bloated = (
            len(self._nodes) + len(self._queues)
            > 2 * (len(books.nodes.rows) + len(books.queues.by_path)) + 1000
        )
        if not self._active or bloated or None in changed:
            self._clear()
            self._active = True
            self._dirty.extend(books.tasks)
            changed.clear()
        for namespace in changed:
            for key in books.apps.by_namespace.get(namespace or "", ()):
                self._dirty.extend(books.apps.by_key[key].pods)
        changed.clear()
        # What changes from here on waits for the next search, so that this one ends.
        for _ in range(len(self._dirty_apps)):
            if self._dirty_apps:
                self._review_app(self._dirty_apps.take())
                yield 1
        for _ in range(len(self._dirty) // 2 + 1):
            for _ in range(min(2, len(self._dirty))):
                self._put(self._dirty.take())
            yield 1

    def lawful(self, laws: Laws, resources: Resources) -> Lawful:
        # The last entry of each table is for empty slots.
        highest, runtime = np.full(len(self._queues) + 1, -inf), np.zeros(len(self._queues) + 1)
        surplus = {resource: np.full(len(highest), inf) for resource, _ in resources}
        for path, index in self._queues.items():
            if terms := laws.terms(path):
                highest[index], runtime[index] = terms.highest_priority, terms.min_runtime
                for resource in surplus.keys() & {
                    name for each in terms.guards for name in each.config.quota.guaranteed
                }:
                    surplus[resource][index] = laws.surplus(terms, resource)
        queues = self._facts[_QUEUE]
        mask = self._facts[_PRIORITY] <= highest[queues]
        for resource, table in surplus.items():
            if resource in self._sizes and (table < inf).any():
                mask &= self._sizes[resource] <= np.where(table < 0, inf, table)[queues]
        next_ripe = inf
        if runtime.any():
            ripe_at = self._facts[_SINCE] + runtime[queues]
            young = mask & (ripe_at > laws.now) & (runtime[queues] > 0)
            next_ripe, mask = float(ripe_at[young].min(initial=inf)), mask & ~young
        totals = {name: float(np.maximum(table[highest > -inf], 0).sum()) for name, table in surplus.items()}
        return Lawful(mask.nonzero()[0], totals, next_ripe)

    def nodes_for(self, lawful: Lawful, shape: Shape, allowed: Mask, soon: Room) -> tuple[Column, Column]:
        """Return the rows of the nodes that victims could clear, best first, and least penalties by row."""
        # The extra row gathers the pods whose nodes are gone.
        count, slots = len(allowed) + 1, lawful.slots
        rows, penalties = self._rows()[self._facts[_NODE][slots]], self._facts[_PENALTY][slots]
        used = np.bincount(penalties, minlength=1).astype(bool)
        used[0] = True
        tiers = used.nonzero()[0]
        cells = (used.cumsum() - 1)[penalties] * count + rows

        def totals(weights: Floats | None) -> Floats:
            sums = np.bincount(cells, weights, len(tiers) * count).astype(np.float64)
            return sums.reshape(len(tiers), count)[:, :-1].cumsum(axis=0)

        enough, victims, pods = np.tile(allowed, (len(tiers), 1)), np.zeros(count - 1), totals(None)[-1]
        for resource, amount in shape.resources:
            short = float(amount) - soon[resource] if resource in soon else np.full(count - 1, inf)
            if (short > 0).any():
                freed = totals(
                    self._sizes[resource][slots] if resource in self._sizes else np.zeros(len(slots))
                )
                enough &= np.minimum(freed, lawful.surplus[resource]) * _SLACK >= short
                victims = np.maximum(
                    victims, np.ceil(np.minimum(short, freed[-1]) * pods / np.maximum(freed[-1], 1))
                )
        newest = np.zeros(count, np.int64)
        np.maximum.at(newest, rows, self._facts[_SINCE][slots])
        found = enough[-1].nonzero()[0]
        least = tiers[enough.argmax(axis=0)]
        order = np.lexsort((self._books.nodes.order[found], -newest[found], victims[found], least[found]))
        return found[order], least

    def cheapest_first(self, lawful: Lawful) -> Iterator[str]:
        slots = lawful.slots
        order = np.argsort((self._facts[_PENALTY][slots] << 40) - self._facts[_SINCE][slots], kind="stable")
        return (self._uids[slot] for slot in slots[order])

    def _clear(self) -> None:
        self._facts = np.zeros((5, 0), np.int64)
        self._sizes: dict[str, Floats] = {}
        self._uids: list[str] = []
        self._slot_of: dict[str, int] = {}
        self._spare: list[int] = []
        self._nodes: dict[str, int] = {}
        self._queues: dict[str, int] = {}
        self._row_table: tuple[tuple[int, int], Column] | None = None
        # Which groups of each gang were last seen to have no member to spare.
        self._fragile: dict[str, list[bool]] = {}

    def _rows(self) -> Column:
        nodes = self._books.nodes
        version = (nodes.facts_version, len(self._nodes))
        if self._row_table is None or self._row_table[0] != version:
            rows = [nodes.rows.get(name, len(nodes.by_row)) for name in self._nodes]
            self._row_table = version, np.array(rows, np.int64)
        return self._row_table[1]

    def _review_app(self, key: str) -> None:
        pods, gang = self._books.apps.by_key[key].pods, self._books.gangs.by_app.get(key)
        fragile = [gang.spare(group) == 0 for group in gang.shapes] if gang else []
        self._dirty.extend(pods if fragile != self._fragile.pop(key, []) else [pods.first()])
        if fragile:
            self._fragile[key] = fragile

    def _put(self, uid: str) -> None:
        self._remove(uid)
        victim = self._costs.victim(uid)
        if victim is None or victim.charge.payer is None:
            return
        if not self._spare:
            self._grow()
        slot = self._slot_of[uid] = self._spare.pop()
        self._uids[slot] = uid
        node = self._nodes.setdefault(victim.charge.node, len(self._nodes))
        queue = self._queues.setdefault(victim.charge.payer.queue, len(self._queues))
        self._facts[:, slot] = node, queue, victim.penalty({}), victim.priority, victim.since
        for resource, amount in victim.charge.resources:
            if resource not in self._sizes:
                self._sizes[resource] = np.zeros(len(self._uids))
            self._sizes[resource][slot] = amount

    def _remove(self, uid: str) -> None:
        slot = self._slot_of.pop(uid, None)
        if slot is not None:
            self._facts[_QUEUE, slot], self._uids[slot] = -1, ""
            for sizes in self._sizes.values():
                sizes[slot] = 0
            self._spare.append(slot)

    def _grow(self) -> None:
        size = len(self._uids)
        more = max(64, size // 4)
        self._facts = np.concatenate((self._facts, np.full((5, more), -1, np.int64)), axis=1)
        self._sizes = {name: np.concatenate((sizes, np.zeros(more))) for name, sizes in self._sizes.items()}
        self._uids += [""] * more
        self._spare = list(reversed(range(size, size + more)))
