"""How many requests may be sent right now. Times are on the monotonic clock."""

import math
from collections.abc import Callable

from moorage.runtime.tuning import Backoff, Tuning

Rate = Callable[[], tuple[float, int]]


class Budget:
    """Free write slots, capped by a token bucket, and withheld while the server asks for it or is down.

    While the server is down, one request goes out after each backoff, to find out whether it is back.
    """

    def __init__(self, tuning: Tuning, rate: Rate | None) -> None:
        self._slots = tuning.writes_in_flight
        self._rate = rate
        self._tokens = math.inf
        self._refilled = 0.0
        self._backoff = Backoff(tuning)
        self._paused_until = -math.inf
        self._probe_at: float | None = None

    def available(self, now: float) -> int:
        self._refill(now)
        if self.withheld_for(now):
            return 0
        return int(min(self._slots, self._tokens, math.inf if self._probe_at is None else 1))

    def returns_in(self, now: float) -> float:
        """Return the seconds until there is some budget: infinity if that takes a reply."""
        if not self._slots:
            return math.inf
        qps = self._refill(now)
        return max(self.withheld_for(now), (1 - self._tokens) / qps if self._tokens < 1 else 0.0)

    def withheld_for(self, now: float) -> float:
        return max(now, self._paused_until, self._probe_at or now) - now

    def qps(self) -> float:
        return self._limits()[0]

    def take(self, now: float) -> None:
        self._slots -= 1
        self._tokens -= 1
        if self._probe_at is not None:
            self._probe_at = now + self._backoff.next()

    def release(self) -> None:
        self._slots += 1

    def pause(self, now: float, seconds: float) -> None:
        self._paused_until = max(self._paused_until, now + seconds)

    def server_down(self, now: float) -> None:
        if self._probe_at is None:
            self._backoff.reset()
            self._probe_at = now + self._backoff.next()

    def server_up(self) -> None:
        self._probe_at = None

    def _limits(self) -> tuple[float, float]:
        qps, burst = self._rate() if self._rate else (0, 0)
        return (qps, burst) if qps > 0 and burst > 0 else (math.inf, math.inf)

    def _refill(self, now: float) -> float:
        qps, burst = self._limits()
        earned = math.inf if qps == math.inf else (now - self._refilled) * qps
        self._tokens = min(burst, self._tokens + earned)
        self._refilled = now
        return qps
