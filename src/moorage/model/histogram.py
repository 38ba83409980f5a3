"""Durations counted into buckets, for metrics only."""

from bisect import bisect_left
from collections.abc import Callable

# Gives seconds from any origin.
Stopwatch = Callable[[], float]


def stopped() -> float:
    """The stopwatch of a controller in virtual time, where work takes none."""
    return 0.0


class Histogram:
    __slots__ = ("bounds", "counts", "seconds")

    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.bounds = bounds
        # Not cumulative. The last is for all that is above the bounds.
        self.counts = [0] * (len(bounds) + 1)
        self.seconds = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += 1
        self.seconds += seconds
