"""Keeps the garbage collector's pauses short, however large the books grow.

A full collection walks every object, which at 150,000 pods takes a good part of a second and finds next to
nothing. So once the heap is large, what survives two collections is frozen, and not walked again. A cycle
that dies after that is a leak, so all is thawed for one full collection if the heap grows by more than any
cluster needs.
"""

import gc
import sys

# Requests in flight alone cross the default threshold, and collecting them finds next to nothing.
_THRESHOLDS = 10_000, 1, 1
# In blocks of memory, which are far quicker to count than objects. A pod takes about 35, and over 100
# during a health check if it is an application of its own.
_LARGE = 300_000
_GROWTH = 24_000_000
_EVENTS_PER_COLLECTION = 5000


class _Freezer:
    def __init__(self, growth: int) -> None:
        self._growth = growth
        self._large = sys.getallocatedblocks() + _LARGE
        self._limit = sys.getallocatedblocks() + growth
        self._thawed = False

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        if phase != "stop" or info["generation"] < 1 + self._thawed:
            return
        blocks = sys.getallocatedblocks()
        if self._thawed:
            self._thawed, self._limit = False, blocks + self._growth
        if blocks > self._limit:
            gc.unfreeze()
            self._thawed = True
        elif blocks > self._large:
            gc.freeze()


class Pacer:
    """Python collects by net growth, so objects that only replace others pile up into one long collection."""

    def __init__(self) -> None:
        self._events = 0

    def count(self, events: int) -> None:
        self._events += events
        if self._events >= _EVENTS_PER_COLLECTION:
            self._events = 0
            # Survivors would pile up in the next generation just the same.
            gc.collect(1 if gc.get_count()[1] else 0)


def collect_in_short_pauses(growth: int = _GROWTH) -> None:
    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(_Freezer(growth))
