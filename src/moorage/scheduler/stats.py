"""What has happened since the start, for metrics only. No decision reads it."""

from collections import Counter

from moorage.model.histogram import Histogram, Stopwatch

# Upper bounds in seconds. A pod's creation time is in whole seconds, so finer ones would mean nothing.
WAIT_BUCKETS = (1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, 1800.0, 3600.0, 14400.0, 86400.0)
LATENCY_BUCKETS = (0.0001, 0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)


class QueueStats:
    __slots__ = ("allocated", "ended", "released", "waits")

    def __init__(self) -> None:
        self.waits = Histogram(WAIT_BUCKETS)
        self.allocated = self.released = 0
        # Applications, by their last state.
        self.ended: Counter[str] = Counter()


class Stats:
    def __init__(self, stopwatch: Stopwatch) -> None:
        self.stopwatch = stopwatch
        # A queue has an entry only while it exists.
        self.queues: dict[str, QueueStats] = {}
        # Applications: `new`, `accepted` or `rejected`, and those that ended, by their last state.
        self.submissions: Counter[str] = Counter()
        self.ended: Counter[str] = Counter()
        self.pods_released = self.pods_rejected = self.nodes_removed = 0
        self.decisions = Histogram(LATENCY_BUCKETS)
        self.tries = Histogram(LATENCY_BUCKETS)
        self.node_searches = Histogram(LATENCY_BUCKETS)
        self.node_finds = Histogram(LATENCY_BUCKETS)
        self.queue_rankings = Histogram(LATENCY_BUCKETS)
        self.app_rankings = Histogram(LATENCY_BUCKETS)
        self.victim_searches = Histogram(LATENCY_BUCKETS)
