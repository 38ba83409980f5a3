"""The metrics of a process: its own, the runtime's and those of its components."""

import time
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.runtime.counters import Counters
from moorage.web.families import counters, gauges


def registry_of(counts: Counters, collectors: Iterable[Collector]) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for collector in (_RuntimeMetrics(counts), *collectors):
        registry.register(collector)
    return registry


class _RuntimeMetrics(Collector):
    def __init__(self, counts: Counters) -> None:
        self._counters = counts

    def collect(self) -> Iterator[Metric]:
        counts, now = self._counters, time.monotonic()
        lags = [([kind], max(lag.seconds(now) for lag in each)) for kind, each in counts.lags.items()]
        yield from gauges("moorage_watch_lag_seconds", "How long a watch has been behind.", ["kind"], lags)
        for name, meaning, by_kind in (
            ("moorage_relists", "Full lists after a watch's first.", counts.relists),
            ("moorage_unreadable_objects", "Object versions that were set aside.", counts.unreadable),
        ):
            # `increase` misses the first step of a series that was absent before it.
            rows = [([kind], by_kind[kind]) for kind in {**counts.lags, **by_kind}]
            yield from counters(name, meaning, ["kind"], rows)
        outcomes = list(counts.outcomes.items())
        yield from counters("moorage_requests", "Requests by result.", ["command", "result"], outcomes)
        yield CounterMetricFamily("moorage_events_sent", "Events recorded.", value=counts.events_sent)
        yield CounterMetricFamily("moorage_events_shed", "Events not sent.", value=counts.events_shed)
