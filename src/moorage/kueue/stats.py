"""What has happened since the start, for metrics only. No decision reads it."""

from collections import Counter, defaultdict

from moorage.model.histogram import Histogram, Stopwatch

# Upper bounds in seconds, as Kueue has them.
WAIT_BUCKETS = (1.0, *(2.5 * 2**power for power in range(13)))
ATTEMPT_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)


class Stats:
    def __init__(self, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch
        self._began = 0.0
        self.attempts = {result: Histogram(ATTEMPT_BUCKETS) for result in ("success", "inadmissible")}
        # By ClusterQueue. The number of waits is the number of reservations or admissions.
        self.reservation_waits: defaultdict[str, Histogram] = defaultdict(lambda: Histogram(WAIT_BUCKETS))
        self.admission_waits: defaultdict[str, Histogram] = defaultdict(lambda: Histogram(WAIT_BUCKETS))
        self.finished: Counter[str] = Counter()
        # By ClusterQueue, reason and underlying cause.
        self.evicted: Counter[tuple[str, str, str]] = Counter()
        # By preempting ClusterQueue and reason.
        self.preempted: Counter[tuple[str, str]] = Counter()

    def begin_attempt(self) -> None:
        self._began = self._stopwatch()

    def end_attempt(self, result: str) -> None:
        self.attempts[result].add(self._stopwatch() - self._began)
