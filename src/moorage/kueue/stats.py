"""What has happened since the start, for metrics only. No decision reads it."""

from bisect import bisect_left
from collections import Counter, defaultdict

# Upper bounds in seconds, as Kueue has them.
WAIT_BUCKETS = (1.0, *(2.5 * 2**power for power in range(13)))


class Waits:
    def __init__(self) -> None:
        # Not cumulative. The last is for all that is above the bounds.
        self.counts = [0] * (len(WAIT_BUCKETS) + 1)
        self.seconds = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(WAIT_BUCKETS, seconds)] += 1
        self.seconds += seconds


class Stats:
    def __init__(self) -> None:
        # By result: `success` or `inadmissible`.
        self.attempts: Counter[str] = Counter()
        # By ClusterQueue. The number of waits is the number of reservations or admissions.
        self.reservation_waits: defaultdict[str, Waits] = defaultdict(Waits)
        self.admission_waits: defaultdict[str, Waits] = defaultdict(Waits)
        self.finished: Counter[str] = Counter()
        # By ClusterQueue, reason and underlying cause.
        self.evicted: Counter[tuple[str, str, str]] = Counter()
        # By preempting ClusterQueue and reason.
        self.preempted: Counter[tuple[str, str]] = Counter()
