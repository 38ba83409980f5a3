"""The quota tree: ClusterQueues under cohorts, and the arithmetic of borrowing and lending.

A node keeps for itself what it does not lend, and pools the rest in its parent. Its usage beyond what it
keeps is its parent's usage too. So every figure follows from the ClusterQueues' totals, in any order.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from fractions import Fraction
from functools import cached_property
from math import inf
from typing import NamedTuple


class Slot(NamedTuple):
    flavor: str
    resource: str


Amounts = Mapping[Slot, int]
# Exact, or infinite for a node without weight that borrows.
Share = Fraction | float


class View(IntEnum):
    """Which charges count."""

    ALL = 0
    # Without the promises to preemptors.
    NOW = 1
    # Without the Workloads that are being evicted.
    SOON = 2


class Quota(NamedTuple):
    nominal: int
    borrowing_limit: int | None = None
    lending_limit: int | None = None


class Node:
    def __init__(self, name: str, quotas: dict[Slot, Quota], weight: Fraction) -> None:
        self.name = name
        self.quotas = quotas
        self.weight = weight
        self.parent: Node | None = None
        self.children: list[Node] = []
        # Its own quota together with what its children lend, and the part of that which it does not lend.
        self.subtree: dict[Slot, int] = {}
        self._kept: dict[Slot, int] = {}
        self.usage: tuple[dict[Slot, int], ...] = tuple({} for _ in View)

    @cached_property
    def lineage(self) -> tuple["Node", ...]:
        """Itself first, and the root last."""
        return (self, *self.parent.lineage) if self.parent else (self,)

    def pool(self) -> None:
        """Work out the quotas of a finished subtree."""
        self.subtree = {slot: quota.nominal for slot, quota in self.quotas.items()}
        for child in self.children:
            child.pool()
            for slot, amount in child.subtree.items():
                self.subtree[slot] = self.subtree.get(slot, 0) + amount - child._kept.get(slot, 0)
        lending = ((slot, quota.lending_limit) for slot, quota in self.quotas.items())
        self._kept = {
            slot: max(0, self.subtree[slot] - limit) for slot, limit in lending if limit is not None
        }

    def add(self, amounts: Amounts, sign: int, views: Iterable[View]) -> None:
        for view in views:
            for slot, amount in amounts.items():
                change = sign * amount
                for node in self.lineage:
                    if not change:
                        break
                    usage, kept = node.usage[view], node._kept.get(slot, 0)
                    before = usage.get(slot, 0)
                    usage[slot] = before + change
                    change = max(0, before + change - kept) - max(0, before - kept)

    @contextmanager
    def changed(self, amounts: Amounts, sign: int, *views: View) -> Iterator[None]:
        self.add(amounts, sign, views)
        try:
            yield
        finally:
            self.add(amounts, -sign, views)

    def available(self, slot: Slot, view: View | None) -> int:
        """Return how much more it can take or, with no view, how much if nothing ran."""
        used = 0 if view is None else self.usage[view].get(slot, 0)
        total = self.subtree.get(slot, 0)
        if self.parent is None:
            return max(0, total - used)
        kept, quota = self._kept.get(slot, 0), self.quotas.get(slot)
        room = max(0, kept - used) + self.parent.available(slot, view)
        if quota is not None and quota.borrowing_limit is not None:
            return max(0, min(room, total + quota.borrowing_limit - used))
        return room

    def fits(self, amounts: Amounts, view: View) -> bool:
        return all(amount <= self.available(slot, view) for slot, amount in amounts.items())

    def borrowing(self, amounts: Amounts, view: View) -> int:
        """Return how many levels up the amounts would have to be borrowed from."""
        with self.changed(amounts, 1, view):
            within = (not node.borrows(filter(amounts.get, amounts), view) for node in self.lineage[:-1])
            return next((height for height, holds in enumerate(within) if holds), len(self.lineage) - 1)

    def borrows(self, slots: Iterable[Slot], view: View) -> bool:
        return any(self.usage[view].get(slot, 0) > self.subtree.get(slot, 0) for slot in slots)

    def share(self, view: View) -> Share:
        """Return the largest part that it borrows of what its cohort can lend, in thousandths, by weight."""
        borrowed: dict[str, int] = {}
        for slot, used in self.usage[view].items() if self.parent else ():
            if (over := used - self.subtree.get(slot, 0)) > 0:
                borrowed[slot.resource] = borrowed.get(slot.resource, 0) + over
        if not borrowed or self.parent is None:
            return Fraction(0)
        lendable = self.parent._lendable
        parts = (
            Fraction(1000 * over, lendable[name]) for name, over in borrowed.items() if lendable.get(name)
        )
        return max(parts, default=Fraction(0)) / self.weight if self.weight else inf

    @cached_property
    def _lendable(self) -> dict[str, int]:
        lendable: dict[str, int] = {}
        for slot in self.lineage[-1].subtree:
            lendable[slot.resource] = lendable.get(slot.resource, 0) + self.available(slot, None)
        return lendable
