"""Keeps the statuses and finalizers of queues, cohorts, flavors and checks in line with the books."""

from collections import Counter
from collections.abc import Iterator
from math import ceil, inf
from typing import Any

from msgspec.structs import replace

from moorage.kueue.books import Books
from moorage.kueue.catalog import Queue, unserved_check
from moorage.kueue.ledger import Stage
from moorage.kueue.quota import Node, Slot, View
from moorage.model import conditions
from moorage.model.commands import Notify, Patch
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.kinds import Kind
from moorage.model.kueue import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    COHORT,
    IN_USE,
    LOCAL_QUEUE,
    RESOURCE_FLAVOR,
    AdmissionCheck,
    ClusterQueue,
    Cohort,
    CohortStatus,
    FlavorUsage,
    LocalQueue,
    QueueStatus,
    ResourceUsage,
    ShareStatus,
)
from moorage.model.objects import Object
from moorage.model.pacing import Pacing
from moorage.model.patches import finalizer_patch, status_patch
from moorage.model.quantity import INT64_MAX, format_amount
from moorage.model.workloads import FULLY_SERVED

# Totals change with every Workload, so an object rests between two writes.
_REST_SECONDS = 0.5
_MAX_FLAVORS = 64
_READY = ("Ready", "Can admit new workloads")

# An object's kind and its key in the catalog.
Name = tuple[Kind, str]


class Statuses:
    def __init__(self, books: Books, notices: list[Notify]) -> None:
        self._books = books
        catalog = books.catalog
        self.tables: dict[Kind, dict[str, Any]] = {
            ADMISSION_CHECK: catalog.checks,
            CLUSTER_QUEUE: catalog.cluster_queues,
            COHORT: catalog.cohorts,
            LOCAL_QUEUE: catalog.local_queues,
            RESOURCE_FLAVOR: catalog.flavors,
        }
        self.pacing = Pacing(notices)
        self.due: Backlog[Name] = Backlog()
        self._resting: Heap[Name] = Heap()
        self._names: dict[str, Name] = {}

    def seen(self, name: Name, uid: str, obj: Object | None) -> None:
        self.pacing.seen(uid, obj.metadata if obj else None)
        if obj is None:
            self._names.pop(uid, None)
        else:
            self._names[uid] = name
            self.due.add(name)

    def review_all(self) -> None:
        self.due.extend(self._names.values())

    def review_queue(self, key: str) -> None:
        queue = self._books.catalog.queues.get(key)
        self.due.add((LOCAL_QUEUE if "/" in key else CLUSTER_QUEUE, key))
        for cohort in queue.node.lineage[1:] if queue and self._books.settings.fair_strategies else ():
            self.due.add((COHORT, cohort.name))

    def expire(self, now: float) -> None:
        self.pacing.expire(now)
        self.due.extend(self._resting.pop_until(now))
        while self.pacing.freed:
            if name := self._names.get(self.pacing.freed.take()):
                self.due.add(name)

    def next_wakeup(self) -> float | None:
        times = (self._resting.first_rank() if self._resting else None, self.pacing.next_wakeup())
        return min(filter(None, times), default=None)

    def write(self, effort: Effort) -> None:
        while self.due and effort.budget > 0 and effort.step():
            kind, key = name = self.due.take()
            obj = self.tables[kind].get(key)
            if obj is None or name in self._resting or self.pacing.busy(obj.metadata.uid):
                continue
            if patch := next(filter(None, self._patches(kind, key, obj, effort.now)), None):
                self.pacing.send(patch, effort)
                if patch.subresource:
                    self._resting.set(name, effort.now + _REST_SECONDS)

    def _patches(self, kind: Kind, key: str, obj: Object, now: float) -> Iterator[Patch | None]:
        catalog, meta = self._books.catalog, obj.metadata
        if kind in (ADMISSION_CHECK, CLUSTER_QUEUE, RESOURCE_FLAVOR):
            yield finalizer_patch(
                kind, meta, IN_USE, wanted=not meta.deletion_timestamp or self._in_use(kind, key)
            )
        if isinstance(obj, ClusterQueue):
            yield status_patch(kind, meta, obj.status, self._of_cluster_queue(obj, catalog.queues[key], now))
        elif isinstance(obj, LocalQueue):
            yield status_patch(kind, meta, obj.status, self._of_local_queue(obj, key, now))
        elif isinstance(obj, Cohort):
            yield status_patch(
                kind, meta, obj.status, CohortStatus(self._share(catalog.cohort_nodes.get(key)))
            )
        elif isinstance(obj, AdmissionCheck) and (feature := unserved_check(obj)):
            message = f"Moorage does not serve {feature}"
            shown = conditions.put(
                obj.status.conditions, "Active", False, "NotServed", message, now, meta.generation
            )
            yield status_patch(kind, meta, obj.status, replace(obj.status, conditions=shown))

    def _in_use(self, kind: Kind, name: str) -> bool:
        queues = self._books.catalog.queues.values()
        if kind == RESOURCE_FLAVOR:
            return any(name in queue.flavors for queue in queues)
        if kind == ADMISSION_CHECK:
            return any(rule.name == name for queue in queues for rule in queue.checks)
        account = self._books.ledger.account(name)
        return bool(account.reserving or account.counts[Stage.IN_FLIGHT])

    def _of_cluster_queue(self, obj: ClusterQueue, queue: Queue, now: float) -> QueueStatus:
        problem, generation = queue.problem, obj.metadata.generation
        reason, message = (
            (problem.reason, f"Can't admit new workloads: {problem.message}") if problem else _READY
        )
        shown = conditions.put(obj.status.conditions, "Active", not problem, reason, message, now, generation)
        if unserved := self._books.catalog.unserved(queue):
            message = f"Moorage does not serve {'; nor '.join(unserved)}"
            shown = conditions.put(shown, FULLY_SERVED, False, "NotServed", message, now, generation)
        else:
            shown = conditions.without(shown, FULLY_SERVED)
        totals = self._totals(queue.name, queue, borrowed=True)
        return replace(totals, conditions=shown, fair_sharing=self._share(queue.node))

    def _of_local_queue(self, obj: LocalQueue, key: str, now: float) -> QueueStatus:
        queue = self._books.catalog.queues.get(obj.spec.cluster_queue)
        if obj.spec.stop_policy != "None":
            reason, message = "Stopped", "LocalQueue is stopped"
        elif queue is None:
            reason, message = "ClusterQueueDoesNotExist", "Can't submit new workloads to clusterQueue"
        elif queue.problem is not None:
            reason, message = "ClusterQueueIsInactive", "Can't submit new workloads to clusterQueue"
        else:
            reason, message = "Ready", "Can submit new workloads to localQueue"
        shown = conditions.put(
            obj.status.conditions, "Active", reason == "Ready", reason, message, now, obj.metadata.generation
        )
        return replace(
            self._totals(key, queue, borrowed=False), conditions=shown, fair_sharing=obj.status.fair_sharing
        )

    def _totals(self, key: str, queue: Queue | None, *, borrowed: bool) -> QueueStatus:
        account = self._books.ledger.account(key)
        quotas = queue.node.quotas if queue else {}

        def by_flavor(amounts: Counter[Slot]) -> tuple[FlavorUsage, ...]:
            flavors: dict[str, list[ResourceUsage]] = {}
            for slot, quota in quotas.items():
                above = max(0, amounts[slot] - quota.nominal) if queue and queue.node.parent else 0
                total, over = (format_amount(slot.resource, amount) for amount in (amounts[slot], above))
                flavors.setdefault(slot.flavor, []).append(
                    ResourceUsage(slot.resource, total, over if borrowed else None)
                )
            return tuple(FlavorUsage(name, tuple(resources)) for name, resources in flavors.items())[
                :_MAX_FLAVORS
            ]

        return QueueStatus(
            pending_workloads=account.pending,
            reserving_workloads=account.reserving,
            admitted_workloads=account.admitted_count,
            flavors_reservation=by_flavor(account.reserved),
            flavors_usage=by_flavor(account.admitted),
        )

    def _share(self, node: Node | None) -> ShareStatus | None:
        return (
            ShareStatus(weighted_share(node) if node else 0) if self._books.settings.fair_strategies else None
        )


def weighted_share(node: Node) -> int:
    share = node.share(View.NOW)
    return INT64_MAX if share == inf else min(ceil(share), INT64_MAX)
