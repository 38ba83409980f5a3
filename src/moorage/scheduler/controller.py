"""The scheduler as a controller: it reads objects into facts and lets the cycle run on them."""

from collections.abc import Callable, Collection

from moorage.model.commands import Bind, Command, Notify, Ref
from moorage.model.effort import Effort
from moorage.model.events import Event, Outcome, Synced, Upserted, Watch
from moorage.model.histogram import Stopwatch, stopped
from moorage.model.identity import doubts
from moorage.model.kinds import CONFIG_MAP, DISRUPTION_BUDGET, NAMESPACE, NODE, POD, PRIORITY_CLASS
from moorage.model.lookups import Answer, Lookup
from moorage.model.objects import DisruptionBudget, Namespace, Node, Object, Pod, PriorityClass
from moorage.model.quantity import QuantityError
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.config.namespaces import read_namespace
from moorage.scheduler.config.saved import SAVED
from moorage.scheduler.config.source import ConfigSource
from moorage.scheduler.cycle import Cycle
from moorage.scheduler.health import HealthCheck
from moorage.scheduler.names import SCHEDULER_NAMES, own_name, signal_name
from moorage.scheduler.nodes import NodeFacts, read_node
from moorage.scheduler.pods import PodFacts, read_permission, read_pod
from moorage.scheduler.rivals import Rivals
from moorage.scheduler.tasks import Task
from moorage.scheduler.timeline import Timeline

__all__ = ["SCHEDULER_NAMES", "STEPS_PER_DECISION", "Scheduler"]

PODS, NODES, NAMESPACES = Watch(POD), Watch(NODE), Watch(NAMESPACE)
BUDGETS, PRIORITY_CLASSES = Watch(DISRUPTION_BUDGET), Watch(PRIORITY_CLASS)
# A step takes some tens of microseconds.
STEPS_PER_DECISION = 1000


class Scheduler:
    def __init__(
        self,
        namespace: str,
        names: Collection[str] = SCHEDULER_NAMES,
        steps: int = STEPS_PER_DECISION,
        stopwatch: Stopwatch = stopped,
        dry_run: bool = False,
    ) -> None:
        """`namespace` holds the ConfigMaps, and `names` are the values of `schedulerName` that we serve.

        Only the latency metrics read `stopwatch`. A dry run only ever stands by.
        """
        self.names = names
        self._steps = steps
        self._notices: list[Notify] = []
        # It is shown the notices that standing by throws away.
        self.unsent: Callable[[list[Notify], float], None] = lambda notices, now: None
        self.source = ConfigSource(namespace, own_name(SAVED, names))
        self.cycle = Cycle(self._notices, stopwatch, signal_name(names), dry_run)
        self.rivals = Rivals(self._notices)
        self.books = self.cycle.books
        self.timeline = Timeline(self.books)
        # For the state dump: each one's value, preemption policy, and whether it is the default.
        self.priority_classes: dict[str, tuple[int, str, bool]] = {}
        self.health = HealthCheck(self.books, Ref(CONFIG_MAP, namespace, CONFIGS), self._notices)
        self.watches: tuple[Watch, ...] = (
            *self.source.watches,
            NAMESPACES,
            NODES,
            PODS,
            BUDGETS,
            PRIORITY_CLASSES,
            *(watch for supply in self.books.supplies for watch in supply.watches),
        )
        # By the name of a kind, which is quicker to look up than the kind.
        self._supply_of = {
            watch.kind.name: supply for supply in self.books.supplies for watch in supply.watches
        }
        self._unsynced = set(self.watches)
        self._unfinished = False
        # Whether the books have once been worked out from all that the cluster holds.
        self.caught_up = False

    def observe(self, event: Event, now: float) -> None:
        self.cycle.chronicle.now = now
        if isinstance(event, Outcome):
            if event.command.target.kind == CONFIG_MAP:
                self.source.observe(event, now)
            elif supply := self._supply_of.get(event.command.target.kind.name):
                supply.observe(event, now)
            else:
                self.cycle.answered(event, now)
                if isinstance(event.command, Bind):
                    self.rivals.answered(event, now)
            return
        if event.watch.kind == CONFIG_MAP:
            self.source.observe(event, now)
        if isinstance(event, Synced):
            self._unsynced.discard(event.watch)
        elif supply := self._supply_of.get(event.watch.kind.name):
            supply.observe(event, now)
        elif isinstance(event, Upserted):
            self._read(event.watch, event.obj)
        else:
            self._forget(event.watch, event.namespace, event.name, event.uid)

    def decide(self, now: float, budget: int) -> list[Command]:
        if self._unsynced:
            return []
        began, self.cycle.chronicle.now = self.cycle.stats.stopwatch(), now
        effort = Effort(now, budget, self._steps)
        for command in self.source.decide(now, budget):
            effort.send(command)
        self._follow_config()
        self.rivals.lead(self.books.tasks.values(), now)
        self.cycle.run(effort)
        self.rivals.sent(effort.commands)
        rebuilt = self.books.settled and self.health.run(Effort(now, 0, self._steps))
        self._unfinished = effort.exhausted or rebuilt
        self.caught_up = self.caught_up or self.books.settled
        commands = [*effort.commands, *self._notices]
        self._record(now)
        self._notices.clear()
        self.cycle.stats.decisions.add(self.cycle.stats.stopwatch() - began)
        return commands

    def stand_by(self, now: float) -> bool:
        if self._unsynced:
            return False
        self.cycle.chronicle.now = now
        self.source.stand_by()
        self._follow_config()
        unfinished = self.cycle.stand_by(Effort(now, 0, self._steps))
        self.caught_up = self.caught_up or self.books.settled
        if self.books.dry_run and self.books.settled:
            checking = Effort(now, 0, self._steps)
            unfinished = self.health.run(checking) or checking.exhausted or unfinished
        self.unsent(self._notices, now)
        self._notices.clear()
        self._record(now)
        return unfinished

    def next_wakeup(self) -> float | None:
        if self._unfinished:
            return 0.0
        times = (self.source.next_wakeup(), self.cycle.next_wakeup(), self.health.next_wakeup())
        return min((time for time in times if time is not None), default=None)

    def lookups(self, now: float) -> list[Lookup]:
        return self.books.apps.groups.lookups(now)

    def looked_up(self, answer: Answer, now: float) -> None:
        self.books.apps.groups.looked_up(answer, now)

    def next_lookup(self) -> float | None:
        return self.books.apps.groups.next_lookup()

    def rate(self) -> tuple[float, int]:
        """Return how many requests a second, and in a burst, the settings allow."""
        return self.books.settings.qps, self.books.settings.burst

    def _follow_config(self) -> None:
        if self.source.config is not None and self.source.config is not self.books.config:
            self.books.set_config(self.source.config)
            self.cycle.limits_changed()
            settings = self.books.settings
            self.cycle.log.resize(settings.event_capacity if settings.event_tracking else 0)

    def _record(self, now: float) -> None:
        self.cycle.chronicle.follow_capacity()
        self.cycle.chronicle.noticed(self._notices)
        self.cycle.log.announce()
        if self.caught_up:
            self.timeline.update(now)

    def _set_node(self, name: str, node: NodeFacts | None) -> None:
        self.cycle.chronicle.node_changed(name, self.books.nodes.facts.get(name), node)
        self.books.set_node(name, node)

    def _read(self, watch: Watch, obj: Object) -> None:
        meta = obj.metadata
        try:
            if isinstance(obj, Pod):
                self._read_pod(obj)
            elif isinstance(obj, Node):
                node = read_node(obj)
                self._tell_of_node(meta.name, meta.uid, present=True)
                self._set_node(meta.name, node)
            elif isinstance(obj, Namespace):
                self.books.set_namespace_labels(meta.name, meta.labels)
                namespace = read_namespace(meta.annotations)
                if self.books.set_namespace(meta.name, namespace):
                    self.cycle.limits_changed()
                    self._warn(Ref.to(NAMESPACE, meta), "InvalidAnnotation", namespace.problems)
            elif isinstance(obj, DisruptionBudget):
                self.cycle.preemptor.costs.set_budget(meta.namespace, meta.name, obj)
            elif isinstance(obj, PriorityClass):
                self.cycle.preemptor.costs.set_priority_class(meta.name, read_permission(meta.annotations))
                self.priority_classes[meta.name] = obj.value, obj.preemption_policy, obj.global_default
        except QuantityError as error:
            self._forget(watch, meta.namespace, meta.name, meta.uid)
            self._warn(Ref.to(watch.kind, meta), "Unreadable", [f"Set aside until it is corrected: {error}"])

    def _read_pod(self, pod: Pod) -> None:
        books, task = self.books, self.books.tasks.get(pod.metadata.uid)
        sent = task.flight.stamp if task and task.flight else None
        facts = read_pod(pod, self.names, books.shapes, books.dry_run, task.pod if task else None, sent)
        if facts and not (task or facts.node or facts.condition):
            if facts.submission and (found := doubts(pod.metadata)):
                self._warn(facts.ref, "Scheduling", found)
            if (facts.gang or books.gangs.by_app) and (found := self._gang_doubts(facts)):
                self._warn(facts.ref, "GangScheduling", found, "TaskGroupsError")
        self._set_pod(pod.metadata.uid, pod if facts else None, facts, task)

    def _set_pod(self, uid: str, pod: Pod | None, facts: PodFacts | None, task: Task | None) -> None:
        for supply in self.books.supplies:
            supply.follow(uid, pod)
        if task and not task.pod.node and (facts is None or facts.node):
            self.rivals.left(uid, facts, self.cycle.chronicle.now)
        self.cycle.set_pod(uid, facts)

    def _gang_doubts(self, pod: PodFacts) -> list[str]:
        if not self.books.settings.gang_scheduling:
            return []
        gang = self.books.gangs.by_app.get(f"{pod.namespace}/{pod.app_id}")
        own, group = (pod.gang.spec, pod.gang.group) if pod.gang else (None, "")
        if own is None and gang is not None and gang.nodes and not group:
            return ["The pod names no task group, so it takes none of the room that is held for its gang"]
        spec = own or (gang.spec if gang else None)
        if spec is None:
            return []
        unknown = group and spec.groups and all(each.name != group for each in spec.groups)
        return [
            *(own.problems if own else ()),
            *([f"The pod's task group {group[:80]!r} is not declared"] if unknown else []),
        ]

    def _forget(self, watch: Watch, namespace: str, name: str, uid: str) -> None:
        if watch.kind == POD:
            self._set_pod(uid, None, None, self.books.tasks.get(uid))
        elif watch.kind == NODE:
            self._tell_of_node(name, uid, present=False)
            self._set_node(name, None)
        elif watch.kind == NAMESPACE:
            self.books.set_namespace(name, None)
            self.books.set_namespace_labels(name, None)
        elif watch.kind == DISRUPTION_BUDGET:
            self.cycle.preemptor.costs.set_budget(namespace, name, None)
        elif watch.kind == PRIORITY_CLASS:
            self.cycle.preemptor.costs.set_priority_class(name, None)
            self.priority_classes.pop(name, None)

    def _tell_of_node(self, name: str, uid: str, *, present: bool) -> None:
        """The nodes that are there at start-up are no news, and may be thousands."""
        if self.caught_up and present != (name in self.books.nodes.facts):
            reason, verb = ("NodeAccepted", "has joined") if present else ("NodeDeleted", "has left")
            self._notices.append(
                Notify(Ref(NODE, "", name, uid), reason, f"Node {name} {verb} the scheduler")
            )

    def _warn(self, target: Ref, reason: str, messages: Collection[str], action: str = "") -> None:
        self._notices.extend(Notify(target, reason, each, warning=True, action=action) for each in messages)
