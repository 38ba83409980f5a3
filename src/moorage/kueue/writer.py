"""Keeps Workloads saying what the books say. Each write follows from a comparison, so a restart loses none.

| A reservation's write | The quota                                                                    |
|-----------------------|------------------------------------------------------------------------------|
| succeeded             | stays taken until the watch shows it                                         |
| was refused           | is free at once, and the Workload backs off                                  |
| has no answer         | stays taken until the watch shows another version, which we write ourselves  |
"""

from math import inf

from moorage.kueue.books import Books, is_queued
from moorage.kueue.cycle import Cycle
from moorage.kueue.entries import Entry
from moorage.kueue.flavors import Refusal
from moorage.kueue.lifecycle import Happening, Life
from moorage.kueue.stats import Stats
from moorage.model.commands import Notify, Patch, Ref
from moorage.model.conditions import find
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.events import Outcome, Result
from moorage.model.kueue import WORKLOAD, PodSetRequest
from moorage.model.pacing import Pacing
from moorage.model.patches import status_patch
from moorage.model.quantity import format_amount
from moorage.model.workloads import ADMITTED, EVICTED, PREEMPTED, QUOTA_RESERVED, holds_quota

# Only the first of a batch of equal Workloads gets new figures, and no more often than this.
_FIGURES_SECONDS = 5.0
_WARNINGS = ("AdmissionCheckRejected", "MaximumExecutionTimeExceeded")


class WorkloadWriter:
    def __init__(self, stats: Stats, notices: list[Notify]) -> None:
        self._stats = stats
        self._notices = notices
        self.pacing = Pacing(notices)
        # What moves quota goes before the next reservation, and explanations after the last.
        self._urgent: Backlog[str] = Backlog()
        self._explanations: Backlog[str] = Backlog()
        self._later: Heap[str] = Heap()
        self._figures_due: Heap[str] = Heap()
        self._on_success: dict[str, list[Happening]] = {}
        self._reserving: set[str] = set()

    def review(self, uid: str) -> None:
        self._urgent.add(uid)

    def forget_work(self) -> None:
        self._urgent.clear()

    def expire(self, books: Books, now: float) -> None:
        self.pacing.expire(now)
        self._urgent.extend((*self._later.pop_until(now), *self._figures_due.pop_until(now)))
        while self.pacing.freed:
            if entry := books.entries.get(self.pacing.freed.take()):
                if entry.setback:
                    entry.flight, entry.setback = None, False
                books.touch(entry)

    def next_wakeup(self) -> float | None:
        times = [heap.first_rank() for heap in (self._later, self._figures_due) if heap]
        return min(filter(None, (*times, self.pacing.next_wakeup())), default=None)

    def launch(self, books: Books, entry: Entry, effort: Effort) -> None:
        """Write a reservation, unless another write is under way."""
        if entry.flight is not None and not self.pacing.busy(entry.uid):
            life = _life(books, entry, effort.now)
            life.reserve(entry.flight)
            entry.sent = True
            books.unsent.discard(entry.uid)
            self._reserving.add(entry.uid)
            self._send(entry, life, effort)

    def advance(self, cycle: Cycle, effort: Effort) -> None:
        books = cycle.books
        while self._urgent and effort.budget > 0 and effort.step():
            uid = self._urgent.take()
            entry = books.entries.get(uid)
            self._later.discard(uid)
            if entry is None:
                self._figures_due.discard(uid)
            elif self.pacing.busy(uid):
                continue
            elif entry.flight is not None and not entry.doubted:
                self.launch(books, entry, effort)
            elif entry.doom is None or cycle.upholds(entry, entry.doom):
                self._advance(cycle, entry, effort)

    def explain(self, cycle: Cycle, effort: Effort) -> None:
        while self._explanations and effort.budget > 0 and effort.step():
            entry = cycle.books.entries.get(self._explanations.take())
            if entry and is_queued(entry.workload) and not (entry.flight or self.pacing.busy(entry.uid)):
                self._explain(cycle, entry, effort)

    def answered(self, books: Books, outcome: Outcome, now: float) -> None:
        target = outcome.command.target
        self.pacing.answered(outcome, now)
        happenings = self._on_success.pop(target.uid, [])
        void = (
            outcome.reply is not None and outcome.reply.metadata.resource_version == target.resource_version
        )
        for happening in happenings if outcome.result is Result.SUCCEEDED and not void else ():
            self._tell(target, happening)
        entry, reserving = books.entries.get(target.uid), target.uid in self._reserving
        self._reserving.discard(target.uid)
        if (
            not reserving
            or entry is None
            or entry.workload.metadata.resource_version != target.resource_version
        ):
            return
        if outcome.result is Result.UNKNOWN:
            entry.doubted = True
        elif outcome.status == 409:
            # It keeps its place until its new version shows. If none does, quotas may have changed meanwhile.
            entry.sent, entry.setback = False, True
            books.touch(entry)
        elif outcome.result is Result.REFUSED or void:
            entry.flight, entry.sent, entry.setback = None, False, True
            books.touch(entry)

    def _advance(self, cycle: Cycle, entry: Entry, effort: Effort) -> None:
        life, meta = _life(cycle.books, entry, effort.now), entry.workload.metadata
        if entry.doubted:
            # Naming the version makes sure that the patch changes something, which fences the other off.
            why = "The last attempt to reserve quota had no answer and will be repeated"
            life.explain(Refusal("PendingEvaluation", why, f"at version {meta.resource_version}"), ())
        else:
            life.advance(entry.doom)
        if life.due < inf:
            self._later.set(entry.uid, life.due)
        if life.deactivate:
            self.pacing.send(Patch(Ref.to(WORKLOAD, meta), {"spec": {"active": False}}), effort)
        elif self._send(entry, life, effort) or not is_queued(entry.workload):
            return
        elif entry.promise is not None:
            self._explain(cycle, entry, effort)
        else:
            self._explanations.add(entry.uid)

    def _explain(self, cycle: Cycle, entry: Entry, effort: Effort) -> None:
        refusal, shown = cycle.refusal(entry), find(entry.workload.status.conditions, QUOTA_RESERVED)
        if refusal is None:
            return
        requests = tuple(_request(each.name, each.amounts) for each in entry.demand)
        told = (
            shown is not None
            and entry.workload.status.resource_requests == requests
            and shown.reason == refusal.reason
            and shown.message.startswith(refusal.headline)
        )
        if told and (entry.uid in self._figures_due or not cycle.leads_a_batch(entry.uid)):
            return
        life = _life(cycle.books, entry, effort.now)
        life.explain(refusal, requests)
        if self._send(entry, life, effort) and cycle.leads_a_batch(entry.uid):
            self._figures_due.set(entry.uid, effort.now + _FIGURES_SECONDS)

    def _send(self, entry: Entry, life: Life, effort: Effort) -> bool:
        patch = status_patch(WORKLOAD, entry.workload.metadata, entry.workload.status, life.status)
        if patch is not None:
            self._on_success[entry.uid] = life.happenings
            self.pacing.send(patch, effort)
        return patch is not None

    def _tell(self, target: Ref, happening: Happening) -> None:
        stats, labels = self._stats, happening.labels
        warning = happening.reason in _WARNINGS
        self._notices.append(Notify(target, happening.reason, happening.message, warning))
        if happening.condition == QUOTA_RESERVED:
            stats.reservation_waits[labels[0]].add(happening.waited)
        elif happening.condition == ADMITTED:
            stats.admission_waits[labels[0]].add(happening.waited)
        elif happening.condition == EVICTED:
            stats.evicted[labels[0], labels[1], labels[2]] += 1
        elif happening.condition == PREEMPTED:
            stats.preempted[labels[0], labels[1]] += 1


def _life(books: Books, entry: Entry, now: float) -> Life:
    workload, catalog = entry.workload, books.catalog
    admission = workload.status.admission if holds_quota(workload) else None
    queue = catalog.queues.get(admission.cluster_queue) if admission else books.queue_of(entry)
    return Life(workload, queue, catalog.local_queues.get(entry.local_queue), books.settings.pods_ready, now)


def _request(name: str, amounts: tuple[tuple[str, int], ...]) -> PodSetRequest:
    return PodSetRequest(
        name, {resource: format_amount(resource, n) for resource, n in amounts if resource != "pods"}
    )
