"""A copy of Kueue's books that is made from statuses alone, and decides nothing.

It has the admission controller's own types, so the quota arithmetic of an answer is that of the decision.
"""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from moorage.kueue.books import Books
from moorage.kueue.catalog import amount_of
from moorage.kueue.demand import Demand, DemandError, read_demand
from moorage.kueue.entries import Entry
from moorage.kueue.quota import View
from moorage.kueue.settings import Settings
from moorage.model.conditions import find, if_true
from moorage.model.kinds import Kind
from moorage.model.kueue import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, RESOURCE_FLAVOR, Quantity, Workload
from moorage.model.objects import Object
from moorage.model.quantity import QuantityError
from moorage.model.workloads import ADMITTED, EVICTED, FINISHED, QUOTA_RESERVED, REQUEUED, has, holds_quota

STATES = ("Pending", "QuotaReserved", "Admitted", "Evicted", "Inactive", "Finished")
UNSEEN = "No admission controller has looked at it yet"
# Kueue's default. Statuses show that fair sharing is on, but not its strategies.
_FAIR = Settings(fair_strategies=("LessThanOrEqualToFinalShare", "LessThanInitialShare"))


class Shadow:
    def __init__(self) -> None:
        self._books = Books(Settings(), lambda _: None)
        self.catalog = catalog = self._books.catalog
        # By namespace, and then by name.
        self.workloads: dict[str, dict[str, Entry]] = {}
        self._tables: dict[Kind, dict[str, Any]] = {
            CLUSTER_QUEUE: catalog.cluster_queues,
            COHORT: catalog.cohorts,
            LOCAL_QUEUE: catalog.local_queues,
            RESOURCE_FLAVOR: catalog.flavors,
        }
        self._outdated = False

    def books(self) -> Books:
        """The quota tree is only built for whoever needs it."""
        books = self._books
        if self._outdated:
            self._outdated = False
            self.catalog.rebuild()
            self._fill_tree()
        fair = any(each.status.fair_sharing for each in self.catalog.cluster_queues.values())
        books.settings = _FAIR if fair else Settings()
        return books

    def _fill_tree(self) -> None:
        """Every charge here is a reservation, so a queue's total stands in for them."""
        ledger, queues = self._books.ledger, self.catalog.queues
        for name, queue in queues.items():
            queue.node.add(ledger.account(name).reserved, 1, View)
        for charge in ledger.charges.values():
            if charge.leaving and charge.cluster_queue in queues:
                queues[charge.cluster_queue].node.add(charge.amounts, -1, [View.SOON])

    def entries(self) -> list[Entry]:
        return list(self._books.entries.values())

    def cluster_queue_of(self, entry: Entry) -> str:
        if admission := entry.workload.status.admission:
            return admission.cluster_queue
        local = self.catalog.local_queues.get(entry.local_queue)
        return local.spec.cluster_queue if local else ""

    def take(self, kind: Kind, key: str, obj: Object | None) -> None:
        table = self._tables[kind]
        old = table.pop(key, None)
        if obj is not None:
            table[key] = _bare(obj)
        if kind != LOCAL_QUEUE:
            self._outdated |= getattr(old, "spec", None) != getattr(obj, "spec", None)

    def take_workload(self, key: str, obj: Object | None) -> None:
        namespace, _, name = key.partition("/")
        books, neighbours = self._books, self.workloads.setdefault(namespace, {})
        if old := neighbours.pop(name, None):
            del books.entries[old.uid]
            books.ledger.set(old.uid, None)
        if isinstance(obj, Workload):
            entry = neighbours[name] = books.entries[obj.metadata.uid] = read_entry(obj)
            books.ledger.set(entry.uid, books.charge(entry) if holds_quota(obj) else None)
        books.ledger.changed.clear()
        if not neighbours:
            del self.workloads[namespace]


def state_of(workload: Workload) -> str:
    if has(workload, FINISHED):
        return "Finished"
    if not workload.spec.active:
        return "Inactive"
    if not holds_quota(workload):
        return "Pending"
    return "Evicted" if has(workload, EVICTED) else "Admitted" if has(workload, ADMITTED) else "QuotaReserved"


def headline(workload: Workload) -> tuple[str, str]:
    """Return one word and one line on where it stands."""
    status, state = workload.status, state_of(workload)
    evicted = if_true(status.conditions, EVICTED)
    if finished := if_true(status.conditions, FINISHED):
        return finished.reason, finished.message or "It has finished"
    if state == "Inactive":
        ours = evicted is not None and evicted.reason.startswith("Deactivated")
        return (evicted.reason, evicted.message) if evicted and ours else ("Deactivated", "It is deactivated")
    if state == "Evicted" and evicted:
        return evicted.reason, f"It was evicted, and keeps its quota until its pods stop: {evicted.message}"
    if state == "Admitted" and status.admission:
        return "Admitted", f"Admitted by ClusterQueue {status.admission.cluster_queue}"
    if state == "QuotaReserved":
        checks = ", ".join(
            f"{it.name} is {it.state}" for it in status.admission_checks if it.state != "Ready"
        )
        return (
            "UnsatisfiedAdmissionChecks",
            f"It has quota, and waits for admission checks: {checks or 'none'}",
        )
    if status.requeue_state and (time := status.requeue_state.requeue_at):
        return "Backoff", f"It was evicted, and is queued again at {time:%Y-%m-%dT%H:%M:%SZ}"
    if (requeued := find(status.conditions, REQUEUED)) and requeued.status == "False":
        return requeued.reason, f"It was evicted, and is not queued again yet: {requeued.message}"
    refusal = find(status.conditions, QUOTA_RESERVED)
    return (refusal.reason, refusal.message) if refusal else ("PendingEvaluation", UNSEEN)


def owner_of(entry: Entry) -> str:
    owners = entry.workload.metadata.owner_references
    return f"{owners[0].kind}/{owners[0].name}" if owners else ""


def requests_of(entry: Entry) -> dict[str, int]:
    """Of all its pods: what it was given, or else what it asks for. `cpu` is in millicores."""
    admission, total = entry.workload.status.admission, dict[str, int]()
    given = [amounts(each.resource_usage) for each in admission.pod_set_assignments] if admission else []
    for part in given if any(given) else (dict(each.amounts) for each in entry.demand):
        for name, amount in part.items():
            total[name] = total.get(name, 0) + amount
    total.pop("pods", None)
    return total


def amounts(quantities: dict[str, Quantity]) -> dict[str, int]:
    """A CRD may let any text in, and what is no quantity is left out."""
    found = {}
    for name, quantity in quantities.items():
        with suppress(QuantityError):
            found[name] = amount_of(name, quantity)
    return found


def read_entry(workload: Workload) -> Entry:
    """Pod templates hold environments, so only the demand that they make is kept."""
    pod_sets = tuple(replace(each, template={}) for each in workload.spec.pod_sets)
    checks = tuple(replace(each, pod_set_updates=()) for each in workload.status.admission_checks)
    entry = Entry(
        Workload(
            _bare(workload).metadata,
            replace(workload.spec, pod_sets=pod_sets),
            replace(workload.status, admission_checks=checks),
        )
    )
    try:
        entry.demand = _as_reported(read_demand(workload, (), lambda _: {}, ()), workload)
    except DemandError as error:
        entry.fault = str(error)
    return entry


def _as_reported(demand: Demand, workload: Workload) -> Demand:
    """The controller's figures have the LimitRanges, overheads and exclusions that we do not read."""
    reported = {each.name: amounts(each.resources) for each in workload.status.resource_requests}
    return tuple(
        replace(each, amounts=tuple(({"pods": each.count} | reported[each.name]).items()))
        if each.name in reported
        else each
        for each in demand
    )


def _bare(obj: Object) -> Object:
    """An annotation may hold a whole manifest."""
    return replace(obj, metadata=replace(obj.metadata, labels={}, annotations={}))
