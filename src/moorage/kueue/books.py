"""The books: everything that follows from the objects last seen and our own decisions in force.

Facts come in and mark Workloads as stale, and `settle` works each one's charge out afresh. So settled books
equal those of a cold start.
"""

from collections.abc import Callable

from moorage.kueue.catalog import Catalog, Problem, Queue, amount_of
from moorage.kueue.demand import DemandError, live_count, read_demand
from moorage.kueue.entries import Entry, Rank
from moorage.kueue.ledger import Charge, Ledger, Stage
from moorage.kueue.quota import Slot
from moorage.kueue.settings import Settings
from moorage.kueue.unserved import asks_for_topology
from moorage.model.conditions import find, if_true
from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.model.kueue import GATED_BY, Workload
from moorage.model.objects import LimitRange
from moorage.model.quantity import QuantityError
from moorage.model.selectors import matches, requirements_of
from moorage.model.workloads import (
    ADMITTED,
    DEACTIVATION_TARGET,
    EVICTED,
    FINISHED,
    PODS_READY,
    QUOTA_RESERVED,
    REQUEUED,
    has,
    holds_quota,
)


class Books:
    def __init__(self, settings: Settings, posted: Callable[[str], None]) -> None:
        """`posted` is told the UID of each Workload whose charge has been worked out anew or removed."""
        self.settings = settings
        self._posted = posted
        self.catalog = Catalog()
        self.ledger = Ledger(self.catalog)
        self.entries: dict[str, Entry] = {}
        self.namespaces: dict[str, dict[str, str]] = {}
        self.limit_ranges: dict[str, dict[str, LimitRange]] = {}
        self.overheads: dict[str, dict[str, str]] = {}
        # The Workloads that are admitted, or about to be, and whose pods are not ready.
        self.unready: set[str] = set()
        # Those that have been given quota, but cannot be written to yet.
        self.unsent: set[str] = set()
        self._by_namespace: dict[str, dict[str, None]] = {}
        self._stale: Backlog[str] = Backlog()
        self._unread: set[str] = set()

    def set_workload(self, workload: Workload) -> None:
        meta = workload.metadata
        entry = self.entries.get(meta.uid)
        if entry is None:
            entry = self.entries[meta.uid] = Entry(workload)
            self._by_namespace.setdefault(meta.namespace, {})[meta.uid] = None
            self._unread.add(meta.uid)
        old, entry.workload = entry.workload, workload
        # A write carries the version it was made for. Once another shows, it has landed or never will.
        if meta.resource_version != old.metadata.resource_version:
            entry.flight, entry.sent, entry.doubted, entry.setback = None, False, False, False
        if (old.spec, old.status.reclaimable_pods) != (workload.spec, workload.status.reclaimable_pods):
            self._unread.add(meta.uid)
        # Victims are chosen by priority, so those not yet evicted are chosen anew when a lead shrinks.
        rise = entry.priority - (old.spec.priority or 0)
        preemptor = self.entries.get(entry.doom.preemptor) if entry.doom and rise > 0 else None
        if weakened := entry if rise < 0 else preemptor:
            weakened.promise = None
            self.touch(weakened)
        self.touch(entry)

    def remove_workload(self, uid: str) -> None:
        if entry := self.entries.pop(uid, None):
            namespace = entry.workload.metadata.namespace
            del self._by_namespace[namespace][uid]
            if not self._by_namespace[namespace]:
                del self._by_namespace[namespace]
            self._unread.discard(uid)
            self._stale.add(uid)

    def touch(self, entry: Entry) -> None:
        """Call this after changing an entry."""
        self._stale.add(entry.uid)

    def touch_all(self, namespace: str | None = None, *, reread: bool = False) -> None:
        """Call this when what Workloads depend on has changed. An unsent reservation is decided anew."""
        for uid in self.entries if namespace is None else self._by_namespace.get(namespace, ()):
            self._stale.add(uid)
            if not self.entries[uid].sent:
                self.entries[uid].flight = None
            if reread:
                self._unread.add(uid)

    @property
    def settled(self) -> bool:
        return not self._stale

    def settle(self, effort: Effort) -> bool:
        while self._stale and effort.step():
            uid = self._stale.take()
            entry = self.entries.get(uid)
            if entry is not None:
                self._review(entry)
            charge = self.charge(entry) if entry else None
            self.ledger.set(uid, charge)
            starts = charge is not None and charge.stage in (Stage.ADMITTED, Stage.IN_FLIGHT)
            if starts and entry and not has(entry.workload, PODS_READY):
                self.unready.add(uid)
            else:
                self.unready.discard(uid)
            if entry and entry.flight and not entry.sent:
                self.unsent.add(uid)
            else:
                self.unsent.discard(uid)
            self._posted(uid)
        return not self._stale

    def queue_of(self, entry: Entry) -> Queue | None:
        """Return the ClusterQueue that a Workload's LocalQueue points to."""
        local = self.catalog.local_queues.get(entry.local_queue)
        return self.catalog.queues.get(local.spec.cluster_queue) if local else None

    def obstacle(self, entry: Entry) -> Problem | None:
        """Say what keeps a waiting Workload out of line, whatever quota there is."""
        workload, local = entry.workload, self.catalog.local_queues.get(entry.local_queue)
        if local is None:
            return Problem("Misconfigured", f"LocalQueue {workload.spec.queue_name} doesn't exist")
        if local.spec.stop_policy != "None":
            return Problem("Suspended", f"LocalQueue {workload.spec.queue_name} is inactive")
        queue = self.catalog.queues.get(local.spec.cluster_queue)
        if queue is None:
            return Problem("Misconfigured", f"ClusterQueue {local.spec.cluster_queue} doesn't exist")
        if queue.problem is not None:
            reason = "Suspended" if queue.problem.reason == "Stopped" else "Misconfigured"
            return Problem(reason, f"ClusterQueue {queue.name} is inactive: {queue.problem.message}")
        if entry.fault:
            return Problem("Misconfigured", f"The workload's request is invalid: {entry.fault}")
        labels, selector = self.namespaces.get(workload.metadata.namespace), queue.spec.namespace_selector
        if labels is None:
            return Problem("PendingEvaluation", "The workload's namespace has not been seen yet")
        if selector is None or not matches(labels, requirements_of(selector)):
            hint = " (one that is unset matches none; {} matches all)" if selector is None else ""
            return Problem("Misconfigured", f"workload namespace doesn't match ClusterQueue selector{hint}")
        if gates := workload.metadata.annotations.get(GATED_BY):
            return Problem("AdmissionGated", f"Admission is gated by: {gates}")
        if asks_for_topology(workload):
            return Problem("TopologyPlacementFailed", "Moorage does not serve topology-aware scheduling")
        return None

    def line_of(self, entry: Entry) -> Queue | None:
        """Return the Workload's ClusterQueue if it waits for nothing but quota."""
        return self.queue_of(entry) if is_queued(entry.workload) and not self.obstacle(entry) else None

    def rank(self, entry: Entry) -> Rank:
        """Higher priority first, then the one that has been in line longest."""
        workload, readiness = entry.workload, self.settings.pods_ready
        since, evicted = workload.metadata.creation_timestamp, if_true(workload.status.conditions, EVICTED)
        timed_out = ("PodsReadyTimeout",) if readiness and readiness.requeue_by_eviction_time else ()
        if evicted is not None and evicted.reason in ("AdmissionCheck", *timed_out):
            since = evicted.last_transition_time
        return -entry.priority, since.timestamp() if since else 0.0, str(entry)

    def charge(self, entry: Entry) -> Charge | None:
        """Work out from the facts what the ledger should hold for a Workload."""
        workload, local = entry.workload, entry.local_queue
        if holds_quota(workload):
            assert workload.status.admission is not None
            stage = Stage.ADMITTED if has(workload, ADMITTED) else Stage.RESERVED
            leaving = entry.doom is not None or has(workload, EVICTED)
            return Charge(
                stage,
                workload.status.admission.cluster_queue,
                local,
                _held(workload),
                entry.priority,
                leaving,
            )
        if grant := entry.flight or entry.promise:
            stage = Stage.IN_FLIGHT if entry.flight else Stage.PROMISED
            return Charge(stage, grant.admission.cluster_queue, local, grant.amounts)
        queue = self.catalog.local_queues.get(local)
        return (
            Charge(Stage.PENDING, queue.spec.cluster_queue, local) if queue and is_waiting(workload) else None
        )

    def _review(self, entry: Entry) -> None:
        workload = entry.workload
        if entry.uid in self._unread and is_waiting(workload):
            self._unread.discard(entry.uid)
            ranges = self.limit_ranges.get(workload.metadata.namespace, {})
            excluded = self.settings.excluded_resource_prefixes
            before, entry.demand, entry.fault = entry.demand, (), ""
            try:
                entry.demand = read_demand(
                    workload, map(ranges.__getitem__, sorted(ranges)), self._overhead, excluded
                )
            except DemandError as error:
                entry.fault = str(error)
            if entry.demand != before:
                entry.promise = None
        if entry.promise is not None:
            queue = self.line_of(entry)
            if queue is None or queue.name != entry.promise.admission.cluster_queue:
                entry.promise = None
        if entry.doom is not None and (has(workload, EVICTED) or not holds_quota(workload)):
            entry.doom = None

    def _overhead(self, runtime_class: str) -> dict[str, str]:
        return self.overheads.get(runtime_class, {})


def is_waiting(workload: Workload) -> bool:
    ended = workload.metadata.deletion_timestamp or has(workload, FINISHED)
    return workload.spec.active and not ended and not holds_quota(workload)


def is_queued(workload: Workload) -> bool:
    """Whether it waits, with no backoff, hold or verdict of a check in its way."""
    status, requeued = workload.status, find(workload.status.conditions, REQUEUED)
    backs_off = (requeued and requeued.status == "False") or (
        status.requeue_state and status.requeue_state.requeue_at
    )
    refused = any(check.state in ("Retry", "Rejected") for check in status.admission_checks)
    reserved = find(status.conditions, QUOTA_RESERVED)
    held = has(workload, DEACTIVATION_TARGET) or (reserved and reserved.reason == "OnHold")
    return is_waiting(workload) and not (backs_off or refused or held)


def _held(workload: Workload) -> dict[Slot, int]:
    """Sum what an admission gave, less the pods that the job has finished with. Nothing counts below zero."""
    assert workload.status.admission is not None
    reclaimable = {each.name: each.count for each in workload.status.reclaimable_pods}
    pod_sets = {each.name: each for each in workload.spec.pod_sets}
    amounts: dict[Slot, int] = {}
    for assignment in workload.status.admission.pod_set_assignments:
        pod_set = pod_sets.get(assignment.name)
        admitted = assignment.count if assignment.count is not None else pod_set.count if pod_set else 0
        live = (
            min(admitted, live_count(pod_set, reclaimable))
            if pod_set and pod_set.name in reclaimable
            else admitted
        )
        for resource, quantity in assignment.resource_usage.items():
            try:
                amount = amount_of(resource, quantity)
            except QuantityError:
                continue
            slot = Slot(assignment.flavors.get(resource, ""), resource)
            amounts[slot] = amounts.get(slot, 0) + (-(-amount * live // admitted) if admitted > 0 else amount)
    return amounts
