"""Small collections whose members can change rank or leave at any time."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from heapq import heapify, heappop, heappush, heapreplace
from typing import Any, TypeVar

T = TypeVar("T", bound=Hashable)


class Heap(dict[T, tuple[Any, int, T]]):
    """Items by rank, lowest first. Replaced entries stay behind until they surface or outnumber the rest.

    As a dict it is only for reading: it holds the items in order of arrival, each with its live entry.
    """

    __slots__ = ("_entries", "_serial")

    def __init__(self) -> None:
        self._entries: list[tuple[Any, int, T]] = []
        self._serial = 0

    def rank(self, item: T) -> Any:
        return self[item][0]

    def set(self, item: T, rank: Any) -> None:
        entries, before = self._entries, self.get(item)
        if before is not None and before[0] == rank:
            return
        self._serial = serial = self._serial + 1
        self[item] = entry = (rank, serial, item)
        if before is not None and entries[0] is before:
            heapreplace(entries, entry)
        else:
            heappush(entries, entry)
        if len(entries) > len(self):
            self._tidy()

    def discard(self, item: T) -> None:
        if item in self:
            if self.pop(item) is self._entries[0]:
                heappop(self._entries)
            if len(self._entries) > len(self):
                self._tidy()

    def first(self) -> T:
        return self._entries[0][2]

    def first_rank(self) -> Any:
        return self._entries[0][0]

    def pop_until(self, rank: Any) -> Iterator[T]:
        """Remove and yield the items ranked no later than `rank`."""
        while self._entries and self._entries[0][0] <= rank:
            item = self.first()
            self.discard(item)
            yield item

    def _tidy(self) -> None:
        entries = self._entries
        if len(entries) > 2 * len(self) + 16:
            entries[:] = self.values()
            heapify(entries)
        while entries and self.get(entries[0][2]) is not entries[0]:
            heappop(entries)


class Tally(dict[T, int]):
    """A multiset that says when a value first appears or last leaves."""

    __slots__ = ()

    def count(self, value: T, step: int) -> bool:
        """Count `value` in (1) or out (-1). Return whether the set of values changed."""
        if total := self.get(value, 0) + step:
            self[value] = total
            return total == step
        del self[value]
        return True


def count_in_each(tallies: Iterable[Tally[T]], value: T, step: int) -> None:
    for tally in tallies:
        if value not in tally:
            tally[value] = step
        elif total := tally[value] + step:
            tally[value] = total
        else:
            del tally[value]


class Backlog(OrderedDict[T, None]):
    """Things to look at again, oldest first. A plain dict slows down when drained from the front."""

    __slots__ = ()

    # The same as a method that sets the item to None, but with no Python frame.
    add: Callable[[T], None] = OrderedDict.setdefault  # type: ignore[assignment]

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self[item] = None

    def discard(self, item: T) -> None:
        self.pop(item, None)

    def take(self) -> T:
        return self.popitem(False)[0]
