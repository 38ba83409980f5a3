"""A job that looks over many things, in slices, when something has changed and never too often."""

from collections.abc import Callable, Iterator
from math import inf

from moorage.model.effort import Effort

# A step takes some tens of microseconds, so this keeps a job under a few percent of a core.
_REST_PER_STEP = 0.0005
_LEAST_REST_SECONDS, _MOST_REST_SECONDS = 0.05, 15.0


class Sweep:
    def __init__(self, job: Callable[[], Iterator[int]], rest_seconds: float) -> None:
        """The job yields how many steps it has just spent. The books may change at each yield."""
        self._job = job
        self._rest_seconds = rest_seconds
        self.now = 0.0
        self._running: Iterator[int] | None = None
        self._spent = 0
        self._due = inf
        self._rested = 0.0

    def at(self, time: float) -> None:
        """Ask for a run at this time, or once the job has rested."""
        self._due = min(self._due, time)

    def hurry(self) -> None:
        """Ask for a run after the shortest of rests."""
        self._due, self._rested = 0.0, min(self._rested, self.now + _LEAST_REST_SECONDS)

    def next_wakeup(self) -> float | None:
        if self._running is not None:
            return 0.0
        return None if self._due == inf else max(self._due, self._rested)

    def due(self, now: float) -> bool:
        wakeup = self.next_wakeup()
        return wakeup is not None and wakeup <= now

    def run(self, effort: Effort, settle: Callable[[Effort], bool]) -> None:
        self.now = effort.now
        if self._running is None:
            self._running, self._spent, self._due, self._rested = self._job(), 0, inf, inf
        while settle(effort) and effort.steps > 0:
            steps = next(self._running, None)
            if steps is None:
                rest = min(self._rest_seconds + self._spent * _REST_PER_STEP, _MOST_REST_SECONDS)
                self._running, self._rested = None, min(self._rested, self.now + rest)
                return
            self._spent += steps
            effort.steps -= steps
