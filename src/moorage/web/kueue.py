"""Kueue's metrics. The gauges are read from the books when asked for, so they cannot drift from them."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import TypeVar

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from moorage.kueue.catalog import Queue, amount_of
from moorage.kueue.controller import Admission
from moorage.kueue.jobs.controller import Jobs
from moorage.kueue.ledger import Stage
from moorage.kueue.statuses import weighted_share
from moorage.model.histogram import Histogram
from moorage.web.families import counters, gauges, histograms
from moorage.web.server import Face

_QUEUE = "cluster_queue"
_SLOT = ("cohort", _QUEUE, "flavor", "resource")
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


def face_of(admission: Admission, jobs: Jobs) -> Face:
    once = False

    def caught_up() -> bool:
        """`jobs` is behind for a moment at every change, which must not make the process unready."""
        nonlocal once
        once = once or (admission.caught_up and jobs.caught_up)
        return once

    return Face(caught_up, KueueMetrics(admission))


class KueueMetrics(Collector):
    def __init__(self, admission: Admission) -> None:
        self._admission = admission

    def collect(self) -> Iterator[Metric]:
        if not self._admission.caught_up:
            return
        for name, (meaning, labels) in _GAUGES.items():
            rows = ((values, value) for each, values, value in self._samples(name) if each == name)
            yield from gauges(f"kueue_{name}", meaning, labels, rows)
        yield from self._history()

    def _samples(self, gauge: str) -> Iterator[Sample]:
        """Yield the samples of a gauge, among those that are worked out with them."""
        books = self._admission.books
        if not gauge.endswith("_weighted_share"):
            read = self._resources if _GAUGES[gauge][1] == _SLOT else self._workloads
            for queue in list(books.catalog.queues.values()):
                yield from list(read(queue))
        elif books.settings.fair_strategies and gauge.startswith("cohort"):
            for name, node in list(books.catalog.cohort_nodes.items()):
                yield gauge, (name,), weighted_share(node)
        elif books.settings.fair_strategies:
            for name, queue in list(books.catalog.queues.items()):
                yield gauge, (name, queue.spec.cohort_name), weighted_share(queue.node)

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
        attempts = {(result,): sum(each.counts) for result, each in stats.attempts.items()}
        yield from _counter("admission_attempts", "Looks at a queue's head.", ["result"], attempts)
        durations = [([result], each) for result, each in stats.attempts.items()]
        yield from histograms(
            "kueue_admission_attempt_duration_seconds", "Their time.", ["result"], durations
        )
        for counter, histogram, event, waits in (
            ("quota_reserved", "quota_reserved", "reservation", stats.reservation_waits),
            ("admitted", "admission", "admission", stats.admission_waits),
        ):
            counts = {(name,): sum(each.counts) for name, each in waits.items()}
            yield from _counter(f"{counter}_workloads", f"One for each {event}.", [_QUEUE], counts)
            yield from _histogram(
                f"{histogram}_wait_time_seconds", f"From creation or requeue to {event}.", waits
            )
        finished = {(name,): count for name, count in stats.finished.items()}
        yield from _counter("finished_workloads", "Workloads that finished.", [_QUEUE], finished)
        yield from _counter(
            "evicted_workloads", "Evictions.", [_QUEUE, "reason", "underlying_cause"], stats.evicted
        )
        yield from _counter(
            "preempted_workloads",
            "Victims of preemption.",
            [f"preempting_{_QUEUE}", "reason"],
            stats.preempted,
        )


def _counter(name: str, meaning: str, labels: list[str], counts: Mapping[Labels, int]) -> Iterator[Metric]:
    return counters(f"kueue_{name}", meaning, labels, list(counts.items()))


def _histogram(name: str, meaning: str, waits: Mapping[str, Histogram]) -> Iterator[Metric]:
    return histograms(f"kueue_{name}", meaning, [_QUEUE], [([queue], each) for queue, each in waits.items()])
