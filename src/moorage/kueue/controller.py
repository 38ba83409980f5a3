"""Admission as a controller: it reads objects into the books, and lets the cycle and the writers run."""

from functools import partial
from typing import TypeVar

from moorage.kueue.cycle import Cycle
from moorage.kueue.settings import Settings
from moorage.kueue.stats import Stats
from moorage.kueue.statuses import Statuses
from moorage.kueue.writer import WorkloadWriter
from moorage.model.commands import Command, Notify
from moorage.model.conditions import if_true
from moorage.model.effort import Effort
from moorage.model.events import Deleted, Event, Outcome, Synced, Upserted, Watch
from moorage.model.histogram import Stopwatch, stopped
from moorage.model.kinds import LIMIT_RANGE, NAMESPACE, RUNTIME_CLASS, Kind
from moorage.model.kueue import LOCAL_QUEUE, WORKLOAD, AdmissionCheck, Workload
from moorage.model.objects import LimitRange, Object, RuntimeClass
from moorage.model.workloads import FINISHED, has

# A step takes some tens of microseconds.
STEPS_PER_DECISION = 1500
# While reservations wait for the API server, queue statuses go ahead of them no more often than this.
_REPORT_SECONDS = 5.0
V = TypeVar("V")


class Admission:
    def __init__(
        self, settings: Settings, steps: int = STEPS_PER_DECISION, stopwatch: Stopwatch = stopped
    ) -> None:
        self._steps = steps
        self._notices: list[Notify] = []
        self.stats = Stats(stopwatch)
        self._writer = WorkloadWriter(self.stats, self._notices)
        self.cycle = Cycle(settings, self.stats, self._writer.review)
        self.books = self.cycle.books
        self._statuses = Statuses(self.books, self._notices)
        self.watches: tuple[Watch, ...] = (
            *(Watch(kind, optional=True) for kind in (*self._statuses.tables, WORKLOAD)),
            *(Watch(kind) for kind in (NAMESPACE, LIMIT_RANGE, RUNTIME_CLASS)),
        )
        self._unsynced = set(self.watches)
        self._outdated = True
        self._unfinished = False
        self._stood_by = False
        self._report_at = 0.0
        # Whether the books have once been worked out from all that the cluster holds.
        self.caught_up = False

    def observe(self, event: Event, now: float) -> None:
        match event:
            case Outcome() if event.command.target.kind == WORKLOAD:
                self._writer.answered(self.books, event, now)
            case Outcome():
                self._statuses.pacing.answered(event, now)
            case Synced():
                self._unsynced.discard(event.watch)
            case Upserted(obj=obj):
                self._take(event.watch.kind, obj.metadata.namespace, obj.metadata.name, obj.metadata.uid, obj)
            case Deleted():
                self._take(event.watch.kind, event.namespace, event.name, event.uid, None)

    def decide(self, now: float, budget: int) -> list[Command]:
        if self._unsynced:
            return []
        effort, cycle, writer, statuses = (
            Effort(now, budget, self._steps),
            self.cycle,
            self._writer,
            self._statuses,
        )
        if self._outdated or self._stood_by:
            self._outdated = self._stood_by = False
            cycle.rebuild()
            statuses.review_all()
        writer.expire(self.books, now)
        statuses.expire(now)
        if cycle.settle(effort):
            self.caught_up = True
            writer.advance(cycle, effort)
            if now >= self._report_at:
                self._report(effort)
        if cycle.run(effort, partial(writer.launch, self.books)):
            writer.advance(cycle, effort)
            writer.explain(cycle, effort)
            self._report(effort)
        self._unfinished = effort.exhausted
        commands = [*effort.commands, *self._notices]
        self._notices.clear()
        return commands

    def stand_by(self, now: float) -> bool:
        if self._unsynced:
            return False
        if self._outdated:
            self._outdated = False
            self.cycle.rebuild()
        settled = self.cycle.settle(Effort(now, 0, self._steps))
        self.caught_up = self.caught_up or settled
        # The takeover reviews every Workload and queue, which brings all this back.
        self._stood_by = True
        self.cycle.forget_work()
        self._writer.forget_work()
        self._statuses.due.clear()
        return not settled

    def next_wakeup(self) -> float | None:
        if self._unfinished:
            return 0.0
        times = (part.next_wakeup() for part in (self.cycle, self._writer, self._statuses))
        return min((time for time in times if time is not None), default=None)

    def rate(self) -> tuple[float, int]:
        """Return how many requests a second, and in a burst, the settings allow."""
        return self.books.settings.qps, self.books.settings.burst

    def _report(self, effort: Effort) -> None:
        if effort.budget > 0 and not effort.exhausted:
            self._report_at = effort.now + _REPORT_SECONDS
        while self.cycle.changed_queues:
            self._statuses.review_queue(self.cycle.changed_queues.take())
        self._statuses.write(effort)

    def _take(self, kind: Kind, namespace: str, name: str, uid: str, obj: Object | None) -> None:
        books = self.books
        if kind == WORKLOAD:
            self._take_workload(uid, obj if isinstance(obj, Workload) else None)
        elif kind == NAMESPACE:
            if _put(books.namespaces, name, obj.metadata.labels if obj else None):
                books.touch_all(name)
        elif kind == LIMIT_RANGE:
            _put(
                books.limit_ranges.setdefault(namespace, {}),
                name,
                obj if isinstance(obj, LimitRange) else None,
            )
            if not books.limit_ranges[namespace]:
                del books.limit_ranges[namespace]
            books.touch_all(namespace, reread=True)
        elif kind == RUNTIME_CLASS:
            overhead = obj.overhead.pod_fixed if isinstance(obj, RuntimeClass) and obj.overhead else None
            if _put(books.overheads, name, overhead):
                books.touch_all(reread=True)
        else:
            self._take_queueing(kind, f"{namespace}/{name}" if kind == LOCAL_QUEUE else name, uid, obj)

    def _take_workload(self, uid: str, workload: Workload | None) -> None:
        self._writer.pacing.seen(uid, workload.metadata if workload else None)
        if workload is None:
            self.books.remove_workload(uid)
            return
        known, admission = self.books.entries.get(uid), workload.status.admission
        if known and admission and has(workload, FINISHED) and not has(known.workload, FINISHED):
            self.stats.finished[admission.cluster_queue] += 1
        self.books.set_workload(workload)

    def _take_queueing(self, kind: Kind, key: str, uid: str, obj: Object | None) -> None:
        table = self._statuses.tables[kind]
        changed = _meaning(table.get(key)) != _meaning(obj)
        _put(table, key, obj)
        self._statuses.seen((kind, key), uid, obj)
        if changed and kind == LOCAL_QUEUE:
            self.books.touch_all(key.partition("/")[0])
        elif changed:
            self._outdated = True


def _meaning(obj: Object | None) -> object:
    """Return the part of a queue, cohort, flavor or check that admission depends on."""
    if obj is None:
        return None
    active = isinstance(obj, AdmissionCheck) and if_true(obj.status.conditions, "Active") is not None
    return getattr(obj, "spec", None), bool(obj.metadata.deletion_timestamp), active


def _put(table: dict[str, V], key: str, value: V | None) -> bool:
    """Return whether that changed anything."""
    old = table.pop(key, None)
    if value is not None:
        table[key] = value
    return old != value
