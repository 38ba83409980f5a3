"""Virtual time."""

from collections.abc import Callable
from heapq import heappop, heappush

# 2030-01-01, so that timestamps look like timestamps.
EPOCH = 1_893_456_000.0


class Clock:
    """Runs actions in order of time, and those of one instant in the order they were given."""

    def __init__(self) -> None:
        self.now = EPOCH
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._serial = 0

    def at(self, time: float, action: Callable[[], object]) -> None:
        self._serial += 1
        heappush(self._agenda, (max(time, self.now), self._serial, action))

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        self.at(self.now + seconds, action)

    def step(self, until: float) -> bool:
        """Run the next action if it is due by `until`. Return whether there was one."""
        if not self._agenda or self._agenda[0][0] > until:
            return False
        self.now, _, action = heappop(self._agenda)
        action()
        return True

    def run(self, seconds: float) -> None:
        until = self.now + seconds
        while self.step(until):
            pass
        self.now = until
