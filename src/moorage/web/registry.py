"""The metrics of a process: its own, the runtime's and those of its components."""

from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.runtime.counters import Counters


def registry_of(counters: Counters, collectors: Iterable[Collector]) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for collector in (_RuntimeMetrics(counters), *collectors):
        registry.register(collector)
    return registry


class _RuntimeMetrics(Collector):
    def __init__(self, counters: Counters) -> None:
        self._counters = counters

    def collect(self) -> Iterator[Metric]:
        counters = self._counters
        for name, meaning, by_kind in (
            ("moorage_relists", "Full lists after a watch's first.", counters.relists),
            ("moorage_unreadable_objects", "Object versions that were set aside.", counters.unreadable),
        ):
            family = CounterMetricFamily(name, meaning, labels=["kind"])
            for kind, count in by_kind.items():
                family.add_metric([kind], count)
            yield family
        requests = CounterMetricFamily(
            "moorage_requests", "Requests by result.", labels=["command", "result"]
        )
        for labels, count in counters.outcomes.items():
            requests.add_metric(labels, count)
        yield requests
        yield CounterMetricFamily("moorage_events_shed", "Events not sent.", value=counters.events_shed)
