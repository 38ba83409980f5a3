"""Metric families in parts, so that a scrape can pause between any two.

A collector may yield a family several times in a row, each time with more of its series or none. The books
can change at each yield.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple, TypeVar

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.model.histogram import Histogram

T = TypeVar("T")
# The values of a series' labels, and its own.
Rows = Iterable[tuple[Sequence[str], T]]
_SERIES_PER_PART = 200
_HISTOGRAMS_PER_PART = 10


def gauges(name: str, meaning: str, labels: Sequence[str], rows: Rows[float]) -> Iterator[Metric]:
    return _plain(GaugeMetricFamily, name, meaning, labels, rows)


def counters(name: str, meaning: str, labels: Sequence[str], rows: Rows[float]) -> Iterator[Metric]:
    return _plain(CounterMetricFamily, name, meaning, labels, rows)


def histograms(name: str, meaning: str, labels: Sequence[str], rows: Rows[Histogram]) -> Iterator[Metric]:
    for part in _parts(rows, _HISTOGRAMS_PER_PART):
        family = HistogramMetricFamily(name, meaning, labels=labels)
        for values, each in part:
            # Go writes a whole bound without its point, and queries match `le` as text.
            bounds = (*(f"{bound:g}" for bound in each.bounds), "+Inf")
            family.add_metric(values, list(zip(bounds, accumulate(each.counts), strict=True)), each.seconds)
        yield family


def exposition(collector: Collector) -> Iterator[bytes]:
    """Yield Prometheus text part by part, with one heading for each family."""
    previous = ""
    for family in collector.collect():
        meaning, kind, series = generate_latest(_Only(family)).split(b"\n", 2)
        heading = b"" if family.name == previous else b"%s\n%s\n" % (meaning, kind)
        # Some of YuniKorn's counters lack the suffix that the library puts in every counter's heading.
        if family.type == "counter" and family.samples and family.samples[0].name == family.name:
            heading = heading.replace(b"_total ", b" ")
        previous = family.name
        yield heading + series


class _Only(NamedTuple):
    family: Metric

    def collect(self) -> Iterable[Metric]:
        return [self.family]


def _plain(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    meaning: str,
    labels: Sequence[str],
    rows: Rows[float],
) -> Iterator[Metric]:
    for part in _parts(rows, _SERIES_PER_PART):
        family = kind(name, meaning, labels=labels)
        for values, value in part:
            family.add_metric(values, value)
        yield family


def _parts(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """There is always one, so that a family with no series still has its heading."""
    rest = iter(items)
    yield list(islice(rest, size))
    while part := list(islice(rest, size)):
        yield part
