"""The cluster's totals over time, for display only.

Only changes are kept. The samples between them are filled in when read, so nothing wakes to take one.
"""

from collections import deque
from math import ceil, floor
from typing import NamedTuple

from moorage.scheduler.books import Books
from moorage.scheduler.resources import Amounts


class Totals(NamedTuple):
    capacity: Amounts
    used: Amounts
    pending: Amounts
    applications: int

    @property
    def containers(self) -> int:
        return self.used.get("pods", 0)


Sample = tuple[float, Totals]


class Series:
    """A sample every `step` seconds from the first change, of which the last `kept` can be read."""

    def __init__(self, step: float, kept: int) -> None:
        self._step = step
        self._kept = kept
        self._origin = 0.0
        # By the number of the first sample that shows them. One may predate those kept, and one be to come.
        self._changes: deque[tuple[int, Totals]] = deque(maxlen=kept + 2)

    def change(self, now: float, totals: Totals) -> None:
        if not self._changes:
            self._origin = now
        number = ceil((now - self._origin) / self._step)
        if self._changes and self._changes[-1][0] >= number:
            number = self._changes.pop()[0]
        self._changes.append((number, totals))

    def samples(self, now: float, first: int = 0) -> list[Sample]:
        last = floor((now - self._origin) / self._step)
        first = max(first, last + 1 - self._kept)
        _, *ends = *(number for number, _ in self._changes), last + 1
        return [
            (self._origin + number * self._step, totals)
            for (start, totals), end in zip(self._changes, ends, strict=False)
            for number in range(max(start, first), min(end, last + 1))
        ]


class Timeline:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._latest: Totals | None = None
        self._minutes = Series(60, kept=1440)
        self._recent = Series(2, kept=300)

    def update(self, now: float) -> None:
        books = self._books
        root, apps = books.ledger.account(books.queues.root.key), len(books.apps.by_key)
        if (books.nodes.capacity, root.used, root.pending, apps) != self._latest:
            self._latest = Totals(dict(books.nodes.capacity), dict(root.used), dict(root.pending), apps)
            self._minutes.change(now, self._latest)
            self._recent.change(now, self._latest)

    def by_minute(self, now: float) -> list[Sample]:
        """Return a sample for the end of each minute of the last day."""
        return self._minutes.samples(now, first=1)

    def in_detail(self, now: float) -> list[Sample]:
        """Return the last day, with the last minutes at a finer step, and the present."""
        if self._latest is None:
            return []
        recent = [sample for sample in self._recent.samples(now) if sample[0] < now] + [(now, self._latest)]
        return [sample for sample in self._minutes.samples(now) if sample[0] < recent[0][0]] + recent
