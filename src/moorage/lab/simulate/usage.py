"""Totals over time, from spans that each add an amount while they last."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# A start, an end that may be infinite, and an amount.
Span = tuple[float, float, int]


class Level:
    """A step function of time."""

    def __init__(self, spans: Sequence[Span]) -> None:
        starts, ends, amounts = np.array(spans, np.float64).reshape(-1, 3).T
        over = np.isfinite(ends)
        # What starts and ends in one instant is netted, so it makes no peak.
        self._times, slots = np.unique(np.concatenate(([0], starts, ends[over])), return_inverse=True)
        self._values = np.bincount(slots, np.concatenate(([0], amounts, -amounts[over]))).cumsum()
        self.total = sum(amount for _, _, amount in spans)
        self.end = sum(amount for _, end, amount in spans if end == np.inf)

    @property
    def peak(self) -> int:
        return int(self._values.max())

    def mean(self, seconds: float) -> float:
        return float(self.means(seconds, 1)[0])

    def means(self, seconds: float, parts: int) -> Floats:
        """Return the mean over each of `parts` equal parts of the first `seconds`."""
        if seconds <= 0:
            return np.full(parts, float(self.end))
        times = np.append(self._times, max(seconds, self._times[-1]) + 1)
        areas = np.concatenate(([0], (self._values * np.diff(times)).cumsum()))
        return np.diff(np.interp(np.linspace(0, seconds, parts + 1), times, areas)) * (parts / seconds)
