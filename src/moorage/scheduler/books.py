"""The books: everything that follows from the objects last seen and our own decisions in force.

Facts come in and mark what they touch as stale; `settle` derives the rest, in stages: pods join their
applications, applications find their homes, gangs take stock, and entries are posted to the ledger. A charge
is always worked out afresh by `charge`, never adjusted, so settled books equal those of a cold start.
"""

from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.model.identity import generated_app_id
from moorage.scheduler.applications import Application, Applications, Membership
from moorage.scheduler.asides import Asides
from moorage.scheduler.config.namespaces import NamespaceConfig
from moorage.scheduler.config.schema import ROOT, Config, Partition, QueueConfig, Settings
from moorage.scheduler.fit.judge import Judge, marks_of
from moorage.scheduler.fit.supplies import supplies_for
from moorage.scheduler.fit.supply import Grant
from moorage.scheduler.gangs.gang import Gang, app_of_key
from moorage.scheduler.gangs.record import State
from moorage.scheduler.gangs.roll import Gangs
from moorage.scheduler.ledger import BOUND, IN_FLIGHT, WAITING, WANTED, Charge, Ledger
from moorage.scheduler.nodes import NodeFacts, NodeTable
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.queues import QueueTree
from moorage.scheduler.refusals import Refusal
from moorage.scheduler.shapes import Needs, Shapes
from moorage.scheduler.stamps import Stamp
from moorage.scheduler.tailor import Tailor
from moorage.scheduler.tasks import Task
from moorage.scheduler.waiters import Ask, Waiter

_NO_QUEUES = Partition({ROOT: QueueConfig(ROOT, is_parent=True)}, ())
_version = attrgetter("version")


class Changes(Struct, gc=False):
    # Those whose totals changed, and whether each gave room up.
    nodes: dict[str, bool]
    payers: dict[Stamp, bool]
    # The nodes whose objects changed, came or went.
    reshaped: dict[str, None]
    # The applications that were defined anew or closed.
    apps: dict[str, None]
    # The families of the marks that came or went, and whether any went.
    marks: dict[Hashable, bool]
    # Whether an object of a supply has changed in a way that matters.
    supplied: bool

    def may_let_in(self, needs: Needs) -> bool:
        """Whether the rules that look at other pods and objects may now judge otherwise."""
        return needs.tied and any(
            self.reshaped
            or (self.supplied and ties.needs)
            or any(map(self.marks.get, ties.eased_by))
            or any(family in self.marks for family in ties.moved_by)
            for ties in dict.fromkeys(shape.ties for shape in needs.seats)
            if ties is not None
        )

    @property
    def eased_nodes(self) -> list[str]:
        return [*self.reshaped, *(name for name, freed in self.nodes.items() if freed)]


class Books:
    def __init__(self, posted: Callable[[str, Task | None], None], dry_run: bool = False) -> None:
        """`posted` is told the key of each pod and gang whose entry has been worked out anew or removed.

        A dry run has no gangs, whose holds would count the other scheduler's placeholders twice.
        """
        self._posted = posted
        self.dry_run = dry_run
        # It is told a pod's old and new charge, and must change nothing.
        self.witness: Callable[[PodFacts, Charge | None, Charge | None], None] = lambda pod, old, new: None
        self.config: Config | None = None
        self.settings = Settings()
        self.tasks: dict[str, Task] = {}
        self.namespaces: dict[str, NamespaceConfig] = {}
        self.shapes = Shapes()
        self.ledger = Ledger()
        self.nodes = NodeTable(self.ledger)
        self.queues = QueueTree(_NO_QUEUES, self.namespaces)
        self.apps = Applications(self.queues, self.namespaces)
        self.gangs = Gangs(self.tasks, self.apps, self.shapes)
        self.gangs.enabled = not dry_run
        self.supplies = supplies_for(self.nodes)
        self.judge = Judge(self.ledger, self.nodes, self.supplies)
        self._tailor = Tailor(self.tasks, self.shapes, self.supplies)
        self._supplied = 0
        self._unjoined: Backlog[str] = Backlog()
        self._unposted: Backlog[str] = Backlog()
        self._backlogs = (
            self._unjoined,
            self.apps.stale,
            self.gangs.stale,
            self._unposted,
            *self._tailor.backlogs,
        )
        self.asides = Asides(self._unposted)
        self._changed_nodes: dict[str, None] = {}
        self._changed_apps: dict[str, None] = {}

    def set_config(self, config: Config) -> None:
        old, new = self.settings, config.settings
        if (new.unique_app_ids, new.gang_scheduling) != (old.unique_app_ids, old.gang_scheduling):
            self._unjoined.extend(self.tasks)
        self.config, self.settings = config, new
        self.gangs.enabled = new.gang_scheduling and not self.dry_run
        partition = config.partition
        if partition is not self.queues.partition:
            self.queues.configure(partition)
            self.apps.reconfigure()
            self.nodes.set_policy(partition.node_weights, pack=partition.node_policy == "binpacking")

    def set_namespace(self, name: str, namespace: NamespaceConfig | None) -> bool:
        """Return whether anything we read of it changed."""
        if namespace == self.namespaces.get(name):
            return False
        if namespace is None:
            del self.namespaces[name]
        else:
            self.namespaces[name] = namespace
        keys = self.apps.by_namespace.get(name, {})
        self.apps.stale.extend(keys)
        for queue in {home.queue: None for key in keys if (home := self.apps.by_key[key].home)}:
            self.queues.resolve(queue)
        return True

    def set_namespace_labels(self, name: str, labels: dict[str, str] | None) -> None:
        self._tailor.selections.set_namespace(name, labels)

    def set_node(self, name: str, node: NodeFacts | None) -> None:
        if self.nodes.set(name, node):
            self._changed_nodes[name] = None

    def set_pod(self, pod: PodFacts) -> Task:
        task = self.tasks.get(pod.uid)
        if task is not None and task.pod.node and _is_no_news(pod, task):
            task.pod = pod
            return task
        self._tailor.selections.follow(pod.uid, task.pod if task else None, pod)
        if task is None:
            task = self.tasks[pod.uid] = Task(pod)
            if pod.nominated:
                self.asides.resume(pod.uid, (pod.nominated,))
        # A bind carries the version it was made for. Once another shows, it has landed or never will.
        elif task.flight and pod.version != task.pod.version and not _goes_on_preparing(pod, task):
            task.flight = None
        if pod.stand_in or task.pod.stand_in:
            self._follow_stand_in(task.pod, live=False)
            self._follow_stand_in(pod, live=True)
        task.pod = pod
        self._unjoined.add(pod.uid)
        return task

    def remove_pod(self, uid: str) -> None:
        task = self.tasks.pop(uid, None)
        if task is None:
            return
        self._unjoined.discard(uid)
        self._unposted.discard(uid)
        self._tailor.selections.follow(uid, task.pod, None)
        self._follow_stand_in(task.pod, live=False)
        self.apps.move(task.pod, task.membership, None)
        if task.membership is not None:
            self.gangs.follow(task.membership.app.key, uid, None)
        self.witness(task.pod, self.ledger.charges.get(uid), None)
        self._post(uid)

    def rebuild(self, ledger: Ledger) -> None:
        """Go on from a ledger that was worked out afresh."""
        self.ledger.adopt(ledger)
        self.judge.domains.forget()
        for name in self.nodes.facts:
            self.nodes.refresh(name)
            self._changed_nodes[name] = None

    def take_over(self) -> None:
        """Read afresh what is read only on first sight, since a standby saw the leader change it."""
        self.asides.take_over()
        self.gangs.forget()
        for task in self.tasks.values():
            if task.pod.nominated:
                self.asides.resume(task.pod.uid, (task.pod.nominated,))
                self.touch(task)

    def touch(self, task: Task) -> None:
        """Call this after changing a task."""
        self._unjoined.add(task.pod.uid)

    def abandon(self, uid: str, grants: Iterable[tuple[int, Grant]]) -> None:
        """Tell the supplies that a pod will not use its grants, which others may now have."""
        for index, _ in grants:
            self.supplies[index].abandon(uid)
        self._supplied = -1

    @property
    def settled(self) -> bool:
        return not any(self._backlogs)

    def settle(self, effort: Effort) -> bool:
        """Derive what is stale, as far as the effort allows. Return whether all is done."""
        if any(self._tailor.backlogs):
            uids, apps = self._tailor.take_stale()
            self._unjoined.extend(uids)
            self.gangs.stale.extend(apps)
        while self._unjoined and effort.step():
            self._join(self.tasks[self._unjoined.take()])
        while self.apps.stale and effort.step():
            self._define(self.apps.by_key[self.apps.stale.take()])
        while self.gangs.stale and effort.step():
            effort.weigh(self._define_gang(self.gangs.stale.take()))
        while self._unposted and effort.step():
            self._post(self._unposted.take())
        return not effort.exhausted or self.settled

    def take_changes(self) -> Changes:
        """Bring the node table up to date, and return what changed since the last call."""
        nodes, payers = self.ledger.take_changes()
        for name in nodes:
            self.nodes.refresh(name)
        marks: dict[Hashable, bool] = {}
        if changed := self.ledger.marks.changed:
            self.judge.domains.follow(changed)
            for (family, _), fell in changed.items():
                marks[family] = marks.get(family) or any(fell.values())
            changed.clear()
        before, self._supplied = self._supplied, sum(map(_version, self.supplies))
        changes = Changes(
            nodes, payers, self._changed_nodes, self._changed_apps, marks, before != self._supplied
        )
        self._changed_nodes, self._changed_apps = {}, {}
        return changes

    def gang_of(self, task: Task) -> Gang | None:
        if not (self.gangs.by_app and task.membership):
            return None
        gang = self.gangs.by_app.get(task.membership.app.key)
        return gang if gang and task.pod.follows_gang else None

    def gang_at(self, key: str) -> Gang | None:
        return self.gangs.by_app.get(app_of_key(key))

    def obstacle(self, task: Task) -> Refusal | None:
        """Say what keeps an unbound pod from being placed, whatever room there is."""
        app = task.app
        assert app is not None
        if app.refusal is not None:
            return app.refusal
        return task.hindrance or task.setback

    def waiter(self, key: str, *, trying: bool = False) -> Waiter | None:
        """Return the pod or gang if it waits for nothing but quota and nodes.

        With `trying`, a pod counts while a bind of it is in flight or backs off.
        """
        task = self.tasks.get(key)
        if task is None:
            return self._gang_waiter(gang) if (gang := self.gang_at(key)) else None
        app, pod = task.app, task.pod
        if app is None or app.home is None or pod.node or (not trying and (task.flight or task.setback)):
            return None
        gang = self.gang_of(task)
        if app.refusal or task.hindrance or (gang and gang.governs(pod)):
            return None
        return Waiter(
            key, app.home, Ask(pod.shape, pod.priority, bool(pod.required_node), pod.may_preempt), pod.age
        )

    def keys(self) -> list[str]:
        """Return every key that may have a charge."""
        return [
            *self.tasks,
            *self.asides.holds,
            *(key for key in self.asides.wanted if key not in self.tasks),
        ]

    def charge(self, key: str) -> Charge | None:
        """Work out from the facts what the ledger should hold under a key."""
        task = self.tasks.get(key)
        if task is None:
            return self.asides.charge(key, self.apps)
        pod, shape, payer = task.pod, task.pod.shape, task.membership.payer() if task.membership else None
        if pod.node:
            return Charge(BOUND, payer, shape.resources, pod.node, shape.ports, shape.marks, task.tenure)
        if flight := task.flight:
            marks = shape.marks + marks_of(flight.grants) if flight.grants else shape.marks
            return Charge(IN_FLIGHT, payer, shape.resources, flight.node, shape.ports, marks)
        if key in self.asides.wanted:
            return Charge(WANTED, payer, shape.resources, priority=pod.priority)
        return Charge(WAITING, payer, shape.resources) if payer else None

    def _gang_waiter(self, gang: Gang) -> Waiter | None:
        app, first = self.apps.by_key[gang.app], gang.first
        if gang.state is not State.WAITING or app.home is None or app.refusal or gang.hindrance:
            return None
        return Waiter(
            gang.key, app.home, Ask(gang.needs, first.priority, False, first.may_preempt), first.age
        )

    def _follow_stand_in(self, pod: PodFacts, *, live: bool) -> None:
        if pod.stand_in is not None and not pod.stand_in.signal:
            self.gangs.follow_placeholder(pod.stand_in.app, pod.uid, live=live)

    def _join(self, task: Task) -> None:
        self._tailor.fit_pod(task)
        pod, before = task.pod, task.membership
        self._unposted.add(pod.uid)
        membership = None
        if pod.submission is not None:
            stamp = task.flight.stamp if task.flight else pod.stamp
            key = stamp.app if stamp else f"{pod.namespace}/{pod.app_id or self._generated_id(pod)}"
            app = before.app if before and before.app.key == key else self.apps.open(key)
            membership = Membership(app, stamp, bool(pod.node), pod.submission)
        if membership != before:
            self.apps.move(pod, before, membership)
            task.membership = membership
            if before is not None and before.app is not (membership and membership.app):
                self.gangs.follow(before.app.key, pod.uid, None)
        if membership is not None and (pod.gang or self.gangs.by_app or self.gangs.stale):
            self.gangs.follow(membership.app.key, pod.uid, task if pod.follows_gang else None)

    def _generated_id(self, pod: PodFacts) -> str:
        return generated_app_id(pod.namespace, pod.uid, unique=self.settings.unique_app_ids)

    def _define(self, app: Application) -> None:
        self._changed_apps[app.key] = None
        if not app.pods:
            self.apps.close(app)
        elif self.apps.define(app, self.tasks[app.pods.first()].pod):
            self._unposted.extend(app.pods)
            if gang := self.gangs.by_app.get(app.key):
                gang.changed_slots.update(dict.fromkeys(gang.nodes))
                self.gangs.stale.add(app.key)

    def _define_gang(self, key: str) -> int:
        """Return how many seats will have to be worked out."""
        old, gang = self.gangs.define(key)
        self._tailor.fit_gang(old, gang)
        self._changed_apps[key] = None
        if old is not None and old is not gang:
            old.end(State.COMPLETED)
            self.asides.follow_gang(old)
            self._unposted.extend(uid for uids in old.waiting.values() for uid in uids)
        if gang is not None:
            self.asides.follow_gang(gang)
            self._unposted.extend(gang.regated())
            if gang is not old and gang.state is State.WAITING and (record := gang.first_record):
                self.asides.resume(gang.key, record.nodes)
        return gang.open.bit_count() if gang and (gang.state is State.WAITING or gang.lacks_nodes) else 0

    def _post(self, key: str) -> None:
        asides, task = self.asides, self.tasks.get(key)
        if asides.concerns(key):
            asides.follow(key, self.waiter(key, trying=True), flying=bool(task and task.flight))
            if task is not None and (task.flight or task.setback):
                asides.wanted.pop(key, None)
        charge = self.charge(key)
        if task is not None:
            self.witness(task.pod, self.ledger.charges.get(key), charge)
        self.ledger.set(key, charge)
        if task is not None or not asides.is_hold_key(key):
            self._posted(key, task)


def _is_no_news(new: PodFacts, task: Task) -> bool:
    """Most changes to a running pod are the kubelet's, and the version alone matters only for a write."""
    return not (task.may_need_a_write or new.deadline) and replace(task.pod, version=new.version) == new


def _goes_on_preparing(new: PodFacts, task: Task) -> bool:
    preparing = task.flight is not None and task.flight.preparing
    return preparing and not new.node and new.shape.resources == task.pod.shape.resources
