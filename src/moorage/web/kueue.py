"""Kueue's metrics. The gauges are read from the books when asked for, so they cannot drift from them."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from math import inf
from typing import TypeVar

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.kueue.catalog import Queue, amount_of
from moorage.kueue.controller import Admission
from moorage.kueue.ledger import Stage
from moorage.kueue.stats import WAIT_BUCKETS, Waits
from moorage.kueue.statuses import weighted_share

_QUEUE = "cluster_queue"
_SLOT = ("cohort", _QUEUE, "flavor", "resource")
# Go writes a whole bound without its point, and queries match `le` as text.
_BOUNDS = [*(f"{bound:g}" for bound in WAIT_BUCKETS), "+Inf"]
_GAUGES = {
    "pending_workloads": ("Workloads that wait for quota.", (_QUEUE, "status")),
    "reserving_active_workloads": ("Unfinished Workloads that hold quota.", (_QUEUE,)),
    "admitted_active_workloads": ("Unfinished Workloads that are admitted.", (_QUEUE,)),
    "cluster_queue_status": ("1 for the status that the queue has.", (_QUEUE, "status")),
    "cluster_queue_nominal_quota": ("The queue's own quota.", _SLOT),
    "cluster_queue_borrowing_limit": ("The most that it may borrow.", _SLOT),
    "cluster_queue_lending_limit": ("The most that it lends.", _SLOT),
    "cluster_queue_resource_reservation": ("What its Workloads have reserved.", _SLOT),
    "cluster_queue_resource_usage": ("What its admitted Workloads have reserved.", _SLOT),
    "cluster_queue_weighted_share": ("The queue's share under fair sharing.", (_QUEUE, "cohort")),
    "cohort_weighted_share": ("The cohort's share under fair sharing.", ("cohort",)),
}

Labels = TypeVar("Labels", bound=tuple[str, ...])
# A gauge's name, its labels' values and its value.
Sample = tuple[str, tuple[str, ...], float]


class KueueMetrics(Collector):
    def __init__(self, admission: Admission) -> None:
        self._admission = admission

    def collect(self) -> Iterator[Metric]:
        if not self._admission.caught_up:
            return
        gauges = {
            name: GaugeMetricFamily(f"kueue_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _GAUGES.items()
        }
        for name, values, value in self._samples():
            gauges[name].add_metric(values, value)
        yield from gauges.values()
        yield from self._history()

    def _samples(self) -> Iterator[Sample]:
        books = self._admission.books
        for queue in books.catalog.queues.values():
            yield from self._workloads(queue)
            yield from self._resources(queue)
        if books.settings.fair_strategies:
            for name, queue in books.catalog.queues.items():
                yield (
                    "cluster_queue_weighted_share",
                    (name, queue.spec.cohort_name),
                    weighted_share(queue.node),
                )
            for name, node in books.catalog.cohort_nodes.items():
                yield "cohort_weighted_share", (name,), weighted_share(node)

    def _workloads(self, queue: Queue) -> Iterator[Sample]:
        name, account = queue.name, self._admission.books.ledger.account(queue.name)
        line = self._admission.cycle.lines.get(name)
        awake = len(line) - line.passed_over if line else 0
        active = min(account.pending, awake + account.counts[Stage.IN_FLIGHT])
        yield "pending_workloads", (name, "active"), active
        yield "pending_workloads", (name, "inadmissible"), account.pending - active
        yield "reserving_active_workloads", (name,), account.reserving
        yield "admitted_active_workloads", (name,), account.admitted_count
        status = "active"
        if queue.problem:
            status = "terminating" if queue.problem.reason == "Terminating" else "pending"
        for each in ("pending", "active", "terminating"):
            yield "cluster_queue_status", (name, each), each == status

    def _resources(self, queue: Queue) -> Iterator[Sample]:
        account = self._admission.books.ledger.account(queue.name)
        for slot, quota in queue.node.quotas.items():
            labels, unit = (queue.spec.cohort_name, queue.name, *slot), amount_of(slot.resource, 1)
            for name, amount in (
                ("nominal_quota", quota.nominal),
                ("borrowing_limit", quota.borrowing_limit),
                ("lending_limit", quota.lending_limit),
                ("resource_reservation", account.reserved[slot]),
                ("resource_usage", account.admitted[slot]),
            ):
                yield f"cluster_queue_{name}", labels, inf if amount is None else amount / unit

    def _history(self) -> Iterator[Metric]:
        stats = self._admission.stats
        attempts = {(result,): stats.attempts[result] for result in ("success", "inadmissible")}
        yield _counter("admission_attempts", "Looks at a queue's head.", ["result"], attempts)
        for counter, histogram, event, waits in (
            ("quota_reserved", "quota_reserved", "reservation", stats.reservation_waits),
            ("admitted", "admission", "admission", stats.admission_waits),
        ):
            counts = {(name,): sum(each.counts) for name, each in waits.items()}
            yield _counter(f"{counter}_workloads", f"One for each {event}.", [_QUEUE], counts)
            yield _histogram(f"{histogram}_wait_time_seconds", f"From creation or requeue to {event}.", waits)
        finished = {(name,): count for name, count in stats.finished.items()}
        yield _counter("finished_workloads", "Workloads that finished.", [_QUEUE], finished)
        yield _counter(
            "evicted_workloads", "Evictions.", [_QUEUE, "reason", "underlying_cause"], stats.evicted
        )
        yield _counter(
            "preempted_workloads",
            "Victims of preemption.",
            [f"preempting_{_QUEUE}", "reason"],
            stats.preempted,
        )


def _counter(name: str, meaning: str, labels: list[str], counts: Mapping[Labels, int]) -> Metric:
    family = CounterMetricFamily(f"kueue_{name}", meaning, labels=labels)
    for values, count in counts.items():
        family.add_metric(values, count)
    return family


def _histogram(name: str, meaning: str, waits: Mapping[str, Waits]) -> Metric:
    family = HistogramMetricFamily(f"kueue_{name}", meaning, labels=[_QUEUE])
    for queue, each in waits.items():
        family.add_metric([queue], list(zip(_BOUNDS, accumulate(each.counts), strict=True)), each.seconds)
    return family
