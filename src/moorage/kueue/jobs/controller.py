"""The controller of jobs. Events mark a unit stale, and `decide` plans each stale unit afresh."""

from typing import Any

from msgspec.structs import replace

from moorage.kueue.jobs import names, reporting
from moorage.kueue.jobs.carrying import Carrier
from moorage.kueue.jobs.documents import Document
from moorage.kueue.jobs.frameworks import JOB, POD, UNSERVED, is_on, served_frameworks, serves_pods
from moorage.kueue.jobs.plans import NOT_SERVED, Plan, Premise, warning
from moorage.kueue.jobs.pods import owners_absent, plan_pods
from moorage.kueue.jobs.surroundings import Surroundings, created
from moorage.kueue.jobs.suspendable import plan_job
from moorage.kueue.jobs.units import Unit, Units
from moorage.kueue.settings import Settings
from moorage.model.commands import Command, Create, Ref
from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.model.events import Deleted, Event, Outcome, Upserted, Watch
from moorage.model.kinds import NAMESPACE, PRIORITY_CLASS, Kind
from moorage.model.kueue import LOCAL_QUEUE, RESOURCE_FLAVOR, WORKLOAD, WORKLOAD_PRIORITY_CLASS
from moorage.model.objects import Metadata

_STEPS = 200
_MAX_ANCESTORS = 10


class Jobs:
    def __init__(self, settings: Settings) -> None:
        self._frameworks = {each.kind: each for each in served_frameworks(settings)}
        self._unserved = [kind for name, kind in UNSERVED.items() if is_on(name, settings)]
        pods = serves_pods(settings)
        selectors = (names.QUEUE, f"{names.MANAGED}=true,!{names.QUEUE}") if pods else ()
        kueues = (WORKLOAD, RESOURCE_FLAVOR, WORKLOAD_PRIORITY_CLASS, LOCAL_QUEUE)
        self.watches: tuple[Watch, ...] = (
            *(Watch(kind, optional=True) for kind in kueues),
            Watch(NAMESPACE),
            Watch(PRIORITY_CLASS),
            *(Watch(kind, optional=kind is not JOB) for kind in self._frameworks),
            *(Watch(POD, label_selector=each) for each in selectors),
            *(Watch(kind, label_selector=names.QUEUE, optional=True) for kind in self._unserved),
        )
        self._world = world = Surroundings(settings)
        self._tables: dict[Kind, dict[str, Any]] = {
            RESOURCE_FLAVOR: world.flavors,
            WORKLOAD_PRIORITY_CLASS: world.priorities.workload_classes,
            PRIORITY_CLASS: world.priorities.pod_classes,
        }
        self._units = Units([*self._frameworks, *([POD] if pods else [])])
        self._carrier = Carrier(self._units.stale)
        # Units with a warning, which a new flavor or class may lift.
        self._warned: Backlog[str] = Backlog()
        self._lacking_budget: Backlog[str] = Backlog()
        self._told: set[str] = set()
        self._stood_by = False

    @property
    def caught_up(self) -> bool:
        """Whether every change seen so far has been acted on."""
        return not (self._units.stale or self._lacking_budget)

    def observe(self, event: Event, now: float) -> None:
        if self._world.started is None:
            self._world.started = now
        match event:
            case Upserted(watch, obj):
                self._take(watch, obj.metadata, obj)
            case Deleted(watch, namespace, name, uid):
                self._take(watch, Metadata(name, namespace, uid), None)
            case Outcome():
                self._carrier.answered(event, now)

    def decide(self, now: float, budget: int) -> list[Command]:
        effort, stale = Effort(now, budget, _STEPS), self._units.stale
        if self._stood_by:
            self._stood_by, self._world.started = False, now
            # The newest are the likeliest to be waiting for us.
            stale.extend(reversed(self._units.by_key))
        self._carrier.expire(now)
        while self._lacking_budget and effort.budget > 0 and effort.step():
            key = self._lacking_budget.take()
            stale.discard(key)
            self._attend(key, effort)
        while stale and effort.step():
            self._attend(stale.take(), effort)
        if self._lacking_budget and effort.budget > 0:
            # It was steps that ran out, so ask to be called again.
            stale.add(self._lacking_budget.take())
        commands = [*effort.commands, *self._carrier.notices]
        self._carrier.notices.clear()
        return commands

    def stand_by(self, now: float) -> bool:
        self._stood_by, units = True, self._units
        while units.stale:
            unit = units.by_key.get(key := units.stale.take())
            if unit is not None and not (unit.members or unit.workloads):
                units.drop(key)
        self._carrier.notices.clear()
        return False

    def next_wakeup(self) -> float | None:
        return 0.0 if self._units.stale else self._carrier.next_wakeup()

    def _take(self, watch: Watch, meta: Metadata, obj: Any) -> None:
        kind, world, units = watch.kind, self._world, self._units
        self._carrier.seen(meta.uid, obj and meta)
        if kind == WORKLOAD:
            units.set_workload(meta.namespace, meta.name, meta.uid, obj)
        elif kind == POD or kind in self._frameworks:
            units.set_member(watch, meta.uid, obj)
        elif kind in self._tables:
            _store(self._tables[kind], meta.name, obj)
            units.stale.extend(self._warned)
        elif kind == NAMESPACE:
            if world.settings.managed_namespaces and _store(world.namespaces, meta.name, obj and meta.labels):
                units.stale.extend(units.by_namespace.get(meta.name, ()))
        elif kind == LOCAL_QUEUE:
            since = obj and created(meta)
            if meta.name == names.DEFAULT_QUEUE and _store(world.default_queues, meta.namespace, since):
                units.stale.extend(units.by_namespace.get(meta.namespace, ()))
        elif obj is None:
            self._told.discard(meta.uid)
        elif meta.uid not in self._told:
            self._told.add(meta.uid)
            message = (
                f"{kind.name} is not served: it is neither queued nor resumed, unless its pods are gated"
            )
            self._carrier.notices.append(warning(Ref.to(kind, meta), NOT_SERVED, message))

    def _attend(self, key: str, effort: Effort) -> None:
        unit, carrier = self._units.by_key.get(key), self._carrier
        self._lacking_budget.discard(key)
        if unit is None:
            return
        effort.weigh(len(unit.members))
        if carrier.busy(key, unit.uids()):
            return
        if not (unit.members or unit.workloads):
            self._units.drop(key)
            self._warned.discard(key)
            carrier.forget(key)
            return
        plan = self._plan(unit, effort.now)
        if plan.steps and isinstance(plan.steps[0].write, Create):
            plan = self._careful(key, unit, plan)
        known = set(unit.warnings)
        carrier.notices.extend(each for each in plan.warnings if each not in known)
        unit.warnings = plan.warnings
        if plan.warnings:
            self._warned.add(key)
        else:
            self._warned.discard(key)
        if not carrier.carry_out(key, plan, effort):
            self._lacking_budget.add(key)

    def _plan(self, unit: Unit, now: float) -> Plan:
        workloads = list(unit.workloads.values())
        if not unit.members:
            return self._ownerless(unit, now)
        (watch, _), job = next(iter(unit.members.items()))
        if watch.kind == POD:
            pods = {uid: pod for (_, uid), pod in unit.members.items()}
            return plan_pods(pods.values(), workloads, unit.had_workload, self._world, now)
        if not workloads and self._is_paid_for(job):
            return Plan()
        return plan_job(self._frameworks[watch.kind], job, workloads, unit.had_workload, self._world, now)

    def _ownerless(self, unit: Unit, now: float) -> Plan:
        """The owner may be gone, or only not yet shown by its watch."""
        for workload in unit.workloads.values():
            meta = workload.metadata
            premises = owners_absent(workload)
            if not premises and (owner := self._units.owner(meta)):
                premises = [Premise(Ref(owner[0], meta.namespace, owner[1].name, owner[1].uid))]
            if plan := reporting.finish(workload, reporting.OWNER_GONE, None, now, *premises):
                return plan
        return Plan()

    def _careful(self, key: str, unit: Unit, plan: Plan) -> Plan:
        """Only the first create goes out unchecked."""
        step = plan.steps[0]
        assert step.notice is not None
        target, job = step.write.target, step.notice.target
        if self._units.awaits_name(key, target.namespace, target.name):
            message = f"It cannot be queued while another Workload has the name {target.name}"
            return Plan(warnings=(warning(job, "WorkloadNameConflict", message),))
        if key in self._carrier.created or unit.had_workload:
            return replace(plan, premises=(Premise.absent(target), Premise(job)))
        return plan

    def _is_paid_for(self, job: Document) -> bool:
        """Whether an ancestor is queued, or may be: its watch can lag behind its child's."""
        for _ in range(_MAX_ANCESTORS):
            owner = self._units.owner(job.metadata)
            if owner is None or owner[0] == POD:
                return False
            unit = self._units.by_key.get(owner[1].uid)
            if unit is None or not unit.members or unit.workloads:
                return True
            job = next(iter(unit.members.values()))
            if self._world.queue_of(job.metadata) is not None:
                return True
        return False


def _store(table: dict[str, Any], key: str, value: Any) -> bool:
    """Set an entry, or remove it if the value is None. Return whether that changed anything."""
    old = table.pop(key, None)
    if value is not None:
        table[key] = value
    return bool(old != value)
