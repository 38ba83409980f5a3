"""The operator. Events mark a case stale, and `decide` gives each stale case a turn.

A case has one turn under way, and a turn one request in flight.
"""

from collections import Counter, deque
from collections.abc import Iterator
from math import inf
from typing import Any

from msgspec.structs import replace

from moorage.model.backoff import backoff_seconds
from moorage.model.commands import Command, Notify, Patch, Ref
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.events import Deleted, Event, Outcome, Result, Upserted, Watch
from moorage.model.kinds import PRIORITY_CLASS, Kind
from moorage.model.kueue import RESOURCE_FLAVOR, WORKLOAD, WORKLOAD_PRIORITY_CLASS
from moorage.model.objects import Metadata, Object
from moorage.spark import application, cluster, queueing, states, waiting
from moorage.spark.api import APPLICATION, CLUSTER, KINDS, Resource, SparkApplication
from moorage.spark.case import Case, Key, Next
from moorage.spark.forms import FORMS
from moorage.spark.members import POD, STATEFUL_SET, is_child, read_member
from moorage.spark.settings import Settings
from moorage.spark.turn import Errand, RetryError, Surroundings, Turn

_STEPS = 100
_FAILURES_TO_REPORT = 3
_BY_LABEL = {form.label: kind for kind, form in FORMS.items()}
_BY_PREFIX = {kind.name.lower(): kind for kind in KINDS}


class Operator:
    def __init__(self, settings: Settings) -> None:
        self._world = world = Surroundings(settings)
        self._tables: dict[Kind, dict[str, Any]] = {
            RESOURCE_FLAVOR: world.flavors,
            WORKLOAD_PRIORITY_CLASS: world.priorities.workload_classes,
            PRIORITY_CLASS: world.priorities.pod_classes,
        }
        self.watches = tuple(self._watches(settings))
        self._cases: dict[Key, Case] = {}
        # The case that each watched member is filed under.
        self._homes: dict[tuple[Watch, str], Key] = {}
        self._stale: Backlog[Key] = Backlog()
        self._timers: Heap[Key] = Heap()
        self._turns: dict[Key, Errand[float]] = {}
        self._stale_again: set[Key] = set()
        self._asked: dict[int, Key] = {}
        self._answered: deque[tuple[Key, Outcome]] = deque()
        self._out_of_steps = False
        self._stood_by = False

    def census(self) -> Counter[tuple[str, str]]:
        """Count the resources by kind and state."""
        present = (case for case in self._cases.values() if case.resource)
        return Counter((case.key[0].name, _summary(case.resource)) for case in present)

    def observe(self, event: Event, now: float) -> None:
        match event:
            case Upserted(watch, obj):
                self._take(watch, obj.metadata, obj, now)
            case Deleted(watch, namespace, name, uid):
                self._take(watch, Metadata(name, namespace, uid), None, now)
            case Outcome():
                self._answered.append((self._asked.pop(id(event.command)), event))

    def decide(self, now: float, budget: int) -> list[Command]:
        effort, self._world.now = Effort(now, budget, _STEPS), now
        if self._stood_by:
            self._stood_by = False
            # The newest are the likeliest to be waiting for us.
            for key, case in reversed(self._cases.items()):
                case.forget_heads()
                self._stale.add(key)
        self._stale.extend(self._timers.pop_until(now))
        # Turns under way go first, so that none acts on what it saw long ago.
        while self._answered and effort.budget > 0 and effort.step():
            self._advance(*self._answered.popleft(), effort)
        while self._stale and effort.budget > 0 and effort.step():
            self._begin(self._stale.take(), effort)
        self._out_of_steps = effort.exhausted
        commands = [*effort.commands, *self._world.notices]
        self._world.notices.clear()
        return commands

    def stand_by(self, now: float) -> bool:
        self._stood_by = True
        while self._stale:
            case = self._cases.get(key := self._stale.take())
            if case is not None and case.empty:
                del self._cases[key]
        self._world.notices.clear()
        return False

    def next_wakeup(self) -> float | None:
        if self._out_of_steps:
            return 0.0
        return self._timers.first_rank() if self._timers else None

    def _watches(self, settings: Settings) -> Iterator[Watch]:
        for namespace in settings.namespaces or ("",):
            for kind in (*KINDS, *([WORKLOAD] if settings.kueue else [])):
                yield Watch(kind, namespace, optional=True)
            for kind, owner in ((POD, APPLICATION), (POD, CLUSTER), (STATEFUL_SET, CLUSTER)):
                yield Watch(kind, namespace, label_selector=FORMS[owner].label)
        for kind in self._tables if settings.kueue else ():
            yield Watch(kind, optional=kind != PRIORITY_CLASS)

    def _take(self, watch: Watch, meta: Metadata, obj: Any, now: float) -> None:
        kind = watch.kind
        if watch.label_selector:
            self._take_member(watch, meta, obj)
        elif kind in self._tables:
            self._tables[kind].pop(meta.name, None)
            self._tables[kind].update({meta.name: obj} if obj else {})
            self._world.flavor_edits += kind == RESOURCE_FLAVOR
            self._stale.extend(key for key, case in self._cases.items() if _depends_on(case, kind))
        elif kind == WORKLOAD:
            prefix, _, name = meta.name.partition("-")
            if prefix in _BY_PREFIX:
                case = self._refresh((_BY_PREFIX[prefix], meta.namespace, name))
                case.workload_seen = case.workload_seen if case.workload else now
                case.workload, case.workload_asked = obj, -inf
        else:
            case = self._refresh((kind, meta.namespace, meta.name))
            if obj and case.resource and (case.made or case.notes.launch) and _is_edited(case.resource, obj):
                message = "The spec was edited while it has pods. The edit applies from its next attempt"
                self._world.notices.append(Notify(Ref.to(kind, meta), "SpecChanged", message, warning=True))
            case.resource = obj

    def _take_member(self, watch: Watch, meta: Metadata, obj: Object | None) -> None:
        label, old = watch.label_selector, self._homes.pop((watch, meta.uid), None)
        new = (_BY_LABEL[label], meta.namespace, meta.labels.get(label, "")) if obj else None
        if old is not None and old != new and self._case(old).set_member(meta.uid, None):
            self._stale.add(old)
        if new is not None and obj is not None:
            member = read_member(watch.kind, obj, new[0], new[2])
            # One that has ended counts only as a driver.
            counts = bool(member.made_for) or (is_child(meta, new[0], new[2]) and not member.ended)
            if counts:
                self._homes[watch, meta.uid] = new
            if (counts or old == new) and self._case(new).set_member(meta.uid, member if counts else None):
                self._stale.add(new)

    def _case(self, key: Key) -> Case:
        return self._cases.get(key) or self._cases.setdefault(key, Case(key))

    def _refresh(self, key: Key) -> Case:
        """News of the resource or its Workload ends a backoff."""
        case = self._case(key)
        case.not_before = 0.0
        self._stale.add(key)
        return case

    def _begin(self, key: Key, effort: Effort) -> None:
        case = self._cases.get(key)
        if key in self._turns:
            self._stale_again.add(key)
        elif case is None:
            return
        elif case.resource is None:
            self._timers.discard(key)
            if case.empty:
                del self._cases[key]
        elif effort.now < case.not_before:
            self._timers.set(key, case.not_before)
        elif not case.is_at(case.replaced):
            self._timers.discard(key)
            self._turns[key] = self._turn(case, case.resource)
            self._advance(key, None, effort)

    def _advance(self, key: Key, outcome: Outcome | None, effort: Effort) -> None:
        errand = self._turns[key]
        try:
            request = next(errand) if outcome is None else errand.send(outcome)
        except StopIteration as end:
            del self._turns[key]
            if end.value < inf:
                self._timers.set(key, end.value)
            if key in self._stale_again:
                self._stale_again.remove(key)
                self._stale.add(key)
        else:
            self._asked[id(request)] = key
            effort.send(request)

    def _turn(self, case: Case, resource: Resource) -> Errand[float]:
        """Return when to look again."""
        turn = Turn(case, resource, self._world)
        try:
            # A write that may have landed is repeated until we know, and nothing is decided meanwhile.
            unsettled = case.unsettled if case.unsettled and case.is_at(case.unsettled.write) else None
            step = unsettled or (yield from _rules(turn))
            yield from self._write(case, step, unsettled is not None)
        except RetryError as error:
            case.failures += 1
            if case.failures == _FAILURES_TO_REPORT and str(error):
                turn.tell("UpdateFailure", f"A request keeps failing and will be repeated: {error}")
            # If the watch has moved on meanwhile, the failure was a lost race.
            if case.resource is resource and case.workload is turn.workload:
                case.not_before = turn.now + backoff_seconds(case.failures)
            return max(case.not_before, turn.now)
        case.failures = 0
        return step.at

    def _write(self, case: Case, step: Next, repeated: bool) -> Errand[None]:
        case.unsettled = None
        if step.write is None:
            return
        outcome = yield step.write
        doubtful = outcome.result is Result.UNKNOWN or (repeated and outcome.status in (0, 404, 409, 429))
        # Nothing that follows depends on a patch of the Workload, so one that keeps failing holds nothing up.
        if doubtful and not (isinstance(step.write, Patch) and step.write.target.kind == WORKLOAD):
            case.unsettled = step
        if outcome.result is not Result.SUCCEEDED:
            raise RetryError("" if outcome.status in (404, 409) else outcome.message)
        after = outcome.reply.metadata if outcome.reply else None
        if (
            after
            and after.resource_version == step.write.target.resource_version
            and not after.deletion_timestamp
        ):
            raise RetryError("it changes nothing")
        case.replaced = step.write
        if step.notice:
            self._world.notices.append(step.notice)


def _rules(turn: Turn) -> Errand[Next]:
    if turn.meta.deletion_timestamp:
        return waiting.deleted(turn)
    if isinstance(turn.resource, SparkApplication):
        return application.attend(turn, turn.resource)
    return cluster.attend(turn)


def _depends_on(case: Case, kind: Kind) -> bool:
    if kind == RESOURCE_FLAVOR:
        return case.workload is not None and case.workload.status.admission is not None
    return queueing.REQUEST_FAILED in case.notes.told or queueing.LABEL_IGNORED in case.notes.told


def _summary(resource: Resource | None) -> str:
    state = resource.status.current_state if resource else None
    return (state and state.current_state_summary) or "Submitted"


def _is_edited(old: Resource, new: Resource) -> bool:
    """`suspend` and an application's tolerations apply at once, and nothing else does."""
    if old.metadata.generation == new.metadata.generation or _summary(new) not in (
        *states.RUNNING,
        "Submitted",
    ):
        return False
    live = ("suspend", "application_tolerations")
    kept = {name: getattr(old.spec, name) for name in live if hasattr(old.spec, name)}
    return replace(new.spec, **kept) != old.spec
