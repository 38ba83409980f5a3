"""The scheduler as a controller: it reads objects into facts and lets the cycle run on them."""

from collections.abc import Collection

from moorage.model.commands import Command, Notify, Ref
from moorage.model.events import Deleted, Event, Outcome, Synced, Upserted, Watch
from moorage.model.kinds import CONFIG_MAP, NAMESPACE, NODE, POD
from moorage.model.objects import Namespace, Node, Object, Pod
from moorage.model.quantity import QuantityError
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.config.namespaces import read_namespace
from moorage.scheduler.config.source import ConfigSource
from moorage.scheduler.cycle import Cycle
from moorage.scheduler.effort import Effort
from moorage.scheduler.health import HealthCheck
from moorage.scheduler.identity import PREFIX, doubts
from moorage.scheduler.nodes import read_node
from moorage.scheduler.pods import PodFacts, read_pod
from moorage.scheduler.shapes import Shapes

SCHEDULER_NAMES = ("yunikorn", "moorage")
PODS, NODES, NAMESPACES = Watch(POD), Watch(NODE), Watch(NAMESPACE)
# A step takes some tens of microseconds.
STEPS_PER_DECISION = 3000


class Scheduler:
    def __init__(
        self, namespace: str, names: Collection[str] = SCHEDULER_NAMES, steps: int = STEPS_PER_DECISION
    ) -> None:
        """`namespace` holds the ConfigMaps, and `names` are the values of `schedulerName` that we serve."""
        self._names = names
        self._steps = steps
        self._shapes = Shapes()
        self._notices: list[Notify] = []
        self.source = ConfigSource(namespace)
        self.cycle = Cycle(self._notices)
        self.books = self.cycle.books
        self.health = HealthCheck(self.books, Ref(CONFIG_MAP, namespace, CONFIGS), self._notices)
        self.watches: tuple[Watch, ...] = (*self.source.watches, NAMESPACES, NODES, PODS)
        self._unsynced = set(self.watches)
        self._unfinished = False
        # Whether the books have once been worked out from all that the cluster holds.
        self.caught_up = False

    def observe(self, event: Event, now: float) -> None:
        if isinstance(event, Outcome):
            if event.command.target.kind == CONFIG_MAP:
                self.source.observe(event, now)
            else:
                self.cycle.answered(event, now)
            return
        if event.watch.kind == CONFIG_MAP:
            self.source.observe(event, now)
        match event:
            case Synced():
                self._unsynced.discard(event.watch)
            case Upserted(obj=obj):
                self._read(event.watch, obj)
            case Deleted():
                self._forget(event.watch, event.name, event.uid)

    def decide(self, now: float, budget: int) -> list[Command]:
        if self._unsynced:
            return []
        effort = Effort(now, budget, self._steps)
        for command in self.source.decide(now, budget):
            effort.send(command)
        if self.source.config is not None and self.source.config is not self.books.config:
            self.books.set_config(self.source.config)
            self.cycle.binder.limits_changed()
        self.cycle.run(effort)
        rebuilt = self.books.settled and self.health.run(Effort(now, 0, self._steps))
        self._unfinished = effort.exhausted or rebuilt
        self.caught_up = self.caught_up or self.books.settled
        commands = [*effort.commands, *self._notices]
        self._notices.clear()
        return commands

    def next_wakeup(self) -> float | None:
        if self._unfinished:
            return 0.0
        times = (self.source.next_wakeup(), self.cycle.next_wakeup(), self.health.next_wakeup())
        return min((time for time in times if time is not None), default=None)

    def rate(self) -> tuple[float, int]:
        """Return how many requests a second, and in a burst, the settings allow."""
        return self.books.settings.qps, self.books.settings.burst

    def _read(self, watch: Watch, obj: Object) -> None:
        meta = obj.metadata
        try:
            if isinstance(obj, Pod):
                self._read_pod(obj)
            elif isinstance(obj, Node):
                self.books.set_node(meta.name, read_node(obj))
            elif isinstance(obj, Namespace):
                self.books.set_namespace_labels(meta.name, meta.labels)
                namespace = read_namespace(meta.annotations)
                if self.books.set_namespace(meta.name, namespace):
                    self.cycle.binder.limits_changed()
                    self._warn(Ref.to(NAMESPACE, meta), "InvalidAnnotation", namespace.problems)
        except QuantityError as error:
            self._forget(watch, meta.name, meta.uid)
            self._warn(Ref.to(watch.kind, meta), "Unreadable", [f"Set aside until it is corrected: {error}"])

    def _read_pod(self, pod: Pod) -> None:
        facts = read_pod(pod, self._names, self._shapes)
        if facts and not facts.node and not facts.condition and facts.uid not in self.books.tasks:
            self._warn(facts.ref, "Scheduling", [*doubts(pod.metadata), *self._unhonoured(pod, facts)])
        self.cycle.set_pod(pod.metadata.uid, facts)

    def _unhonoured(self, pod: Pod, facts: PodFacts) -> list[str]:
        found = [f"Moorage does not rank nodes by {each}" for each in facts.ignored_preferences]
        if PREFIX + "task-groups" in pod.metadata.annotations and self.books.settings.gang_scheduling:
            found.append("Moorage does not schedule task groups as gangs; their pods are placed one by one")
        return found

    def _forget(self, watch: Watch, name: str, uid: str) -> None:
        if watch.kind == POD:
            self.cycle.set_pod(uid, None)
        elif watch.kind == NODE:
            self.books.set_node(name, None)
        elif watch.kind == NAMESPACE:
            self.books.set_namespace(name, None)
            self.books.set_namespace_labels(name, None)

    def _warn(self, target: Ref, reason: str, messages: Collection[str]) -> None:
        self._notices.extend(Notify(target, reason, message, warning=True) for message in messages)
