"""What has happened since the start, for metrics only. No decision reads it."""

from collections import Counter, defaultdict

from moorage.model.histogram import Histogram

# Upper bounds in seconds, as Kueue has them.
WAIT_BUCKETS = (1.0, *(2.5 * 2**power for power in range(13)))


class Stats:
    def __init__(self) -> None:
        # By result: `success` or `inadmissible`.
        self.attempts: Counter[str] = Counter()
        # By ClusterQueue. The number of waits is the number of reservations or admissions.
        self.reservation_waits: defaultdict[str, Histogram] = defaultdict(lambda: Histogram(WAIT_BUCKETS))
        self.admission_waits: defaultdict[str, Histogram] = defaultdict(lambda: Histogram(WAIT_BUCKETS))
        self.finished: Counter[str] = Counter()
        # By ClusterQueue, reason and underlying cause.
        self.evicted: Counter[tuple[str, str, str]] = Counter()
        # By preempting ClusterQueue and reason.
        self.preempted: Counter[tuple[str, str]] = Counter()
