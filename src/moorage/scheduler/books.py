"""The books: everything that follows from the objects last seen and our own binds in flight.

Facts come in and mark what they touch as stale; `settle` derives the rest, in three stages: pods join
their applications, applications find their homes, and pods are posted to the ledger. A pod's charge is
always worked out afresh by `charge`, never adjusted, so settled books equal those of a cold start.
"""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from moorage.scheduler.applications import Application, Applications, Home, Membership
from moorage.scheduler.config.namespaces import NamespaceConfig
from moorage.scheduler.config.schema import ROOT, Config, Partition, QueueConfig, Settings
from moorage.scheduler.containers import Backlog
from moorage.scheduler.effort import Effort
from moorage.scheduler.fit.unsupported import Repulsions
from moorage.scheduler.identity import generated_app_id
from moorage.scheduler.ledger import Charge, Ledger, Stage
from moorage.scheduler.nodes import NodeFacts, NodeTable
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.queues import QueueTree
from moorage.scheduler.refusals import BindFailed, Refusal, Unsupported
from moorage.scheduler.stamps import Stamp

_NO_QUEUES = Partition({ROOT: QueueConfig(ROOT, is_parent=True)}, ())
_REPELLED = Unsupported(("the required anti-affinity of a running pod that selects it",))


class Flight(Struct, frozen=True, gc=False):
    """Room taken for a bind. It lasts as long as the version of the pod that the bind was made for."""

    node: str
    stamp: Stamp


class Task(Struct, gc=False):
    """One pod, and what we have under way for it. It refers to nothing that refers back to it."""

    pod: PodFacts
    flight: Flight | None = None
    # Set while it backs off.
    setback: BindFailed | None = None
    # The stamp under which it may ask for a node.
    wanted: Stamp | None = None
    membership: Membership | None = None


class Books:
    def __init__(self, posted: Callable[[str], None]) -> None:
        """`posted` is told the UID of each pod whose entry has been worked out anew or removed."""
        self._posted = posted
        self.config: Config | None = None
        self.settings = Settings()
        self.tasks: dict[str, Task] = {}
        self.namespaces: dict[str, NamespaceConfig] = {}
        self.ledger = Ledger()
        self.nodes = NodeTable(self.ledger)
        self.queues = QueueTree(_NO_QUEUES, self.namespaces)
        self.apps = Applications(self.queues, self.namespaces)
        self._repulsions = Repulsions()
        self._unbound: dict[str, Task] = {}
        self._unjoined: Backlog[str] = Backlog()
        self._unposted: Backlog[str] = Backlog()
        self._changed_nodes: dict[str, None] = {}
        self._changed_apps: dict[str, None] = {}

    def set_config(self, config: Config) -> None:
        if config.settings.unique_app_ids != self.settings.unique_app_ids:
            self._unjoined.extend(self.tasks)
        self.config, self.settings = config, config.settings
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
        if self._repulsions.set_labels(name, labels):
            for key in self.apps.by_namespace.get(name, ()):
                self._unposted.extend(self.apps.by_key[key].pods)

    def set_node(self, name: str, node: NodeFacts | None) -> None:
        if self.nodes.set(name, node):
            self._changed_nodes[name] = None

    def set_pod(self, pod: PodFacts) -> None:
        task = self.tasks.get(pod.uid)
        self._repulsions.replace(task.pod.repulsions if task else (), pod.repulsions)
        if task is None:
            task = self.tasks[pod.uid] = Task(pod)
        # A bind carries the version it was made for. Once another shows, it has landed or never will.
        if pod.version != task.pod.version:
            task.flight = None
        if pod.shape is not task.pod.shape:
            task.wanted = None
        task.pod = pod
        if pod.node:
            self._unbound.pop(pod.uid, None)
        else:
            self._unbound[pod.uid] = task
        self.touch(task)

    def remove_pod(self, uid: str) -> None:
        task = self.tasks.pop(uid, None)
        if task is None:
            return
        self._unbound.pop(uid, None)
        self._unjoined.discard(uid)
        self._unposted.discard(uid)
        self._repulsions.replace(task.pod.repulsions, ())
        self.apps.move(task.pod, task.membership, None)
        self.ledger.set(uid, None)
        self._posted(uid)

    def rebuild(self, ledger: Ledger) -> None:
        """Go on from a ledger that was worked out afresh."""
        self.ledger.adopt(ledger)
        for name in self.nodes.facts:
            self.nodes.refresh(name)
            self._changed_nodes[name] = None

    def touch(self, task: Task) -> None:
        """Call this after changing a task."""
        self._unjoined.add(task.pod.uid)

    @property
    def settled(self) -> bool:
        return not (self._unjoined or self.apps.stale or self._unposted or self._repulsions.changed)

    def settle(self, effort: Effort) -> bool:
        """Derive what is stale, as far as the effort allows. Return whether all is done."""
        if self._repulsions.changed:
            self._repost_repelled()
        while self._unjoined and effort.step():
            self._join(self.tasks[self._unjoined.take()])
        while self.apps.stale and effort.step():
            self._define(self.apps.by_key[self.apps.stale.take()])
        while self._unposted and effort.step():
            self._post(self.tasks[self._unposted.take()])
        return not effort.exhausted or self.settled

    def take_changes(self) -> tuple[list[str], dict[Stamp, bool], dict[str, None]]:
        """Bring the node table up to date, and return what changed since the last call.

        That is the nodes that may take more than before, the payers (and whether each gave room up), and
        the applications that were defined anew or closed.
        """
        nodes, payers = self.ledger.take_changes()
        for name in nodes:
            self.nodes.refresh(name)
        eased = [*self._changed_nodes, *(name for name, freed in nodes.items() if freed)]
        apps = self._changed_apps
        self._changed_nodes, self._changed_apps = {}, {}
        return eased, payers, apps

    def app_of(self, task: Task) -> Application | None:
        return self.apps.by_key[task.membership.app] if task.membership else None

    def obstacle(self, task: Task) -> Refusal | None:
        """Say what keeps an unbound pod out of line, whatever room there is."""
        app, pod = self.app_of(task), task.pod
        assert app is not None
        if app.refusal is not None:
            return app.refusal
        if pod.missing_rules:
            return Unsupported(pod.missing_rules)
        return _REPELLED if self._repulsions.select(pod.namespace, pod.labels) else task.setback

    def ready_home(self, task: Task) -> Home | None:
        """Return the pod's home if it waits for nothing but quota and a node."""
        app = self.app_of(task)
        if app is None or task.pod.node or task.flight or self.obstacle(task):
            return None
        return app.home

    def _join(self, task: Task) -> None:
        pod = task.pod
        self._unposted.add(pod.uid)
        membership = None
        if pod.submission is not None:
            stamp = task.flight.stamp if task.flight else pod.stamp
            app = stamp.app if stamp else f"{pod.namespace}/{pod.app_id or self._generated_id(pod)}"
            membership = Membership(app, stamp, bool(pod.node), pod.submission)
        if membership != task.membership:
            self.apps.move(pod, task.membership, membership)
            task.membership = membership

    def _generated_id(self, pod: PodFacts) -> str:
        return generated_app_id(pod.namespace, pod.uid, unique=self.settings.unique_app_ids)

    def _define(self, app: Application) -> None:
        self._changed_apps[app.key] = None
        if not app.pods:
            self.apps.close(app)
        elif self.apps.define(app, self.tasks[app.pods.first()].pod):
            self._unposted.extend(app.pods)

    def _post(self, task: Task) -> None:
        if task.wanted is not None:
            home = self.ready_home(task)
            if home is None or home.stamp != task.wanted:
                task.wanted = None
        self.ledger.set(task.pod.uid, self.charge(task.pod.uid))
        self._posted(task.pod.uid)

    def keys(self) -> list[str]:
        """Return every key that may have a charge."""
        return list(self.tasks)

    def charge(self, key: str) -> Charge | None:
        """Work out from the facts what the ledger should hold under a key."""
        task = self.tasks.get(key)
        if task is None:
            return None
        pod, payer = task.pod, self._payer(task)
        resources = pod.shape.resources
        if pod.node:
            return Charge(Stage.BOUND, payer, resources, pod.node, pod.shape.ports)
        if task.flight is not None:
            return Charge(Stage.IN_FLIGHT, payer, resources, task.flight.node, pod.shape.ports)
        if task.wanted is not None:
            return Charge(Stage.WANTED, payer, resources, priority=pod.priority)
        return Charge(Stage.WAITING, payer, resources) if payer else None

    def _payer(self, task: Task) -> Stamp | None:
        if task.membership is None:
            return None
        own, home = task.membership.stamp, self.apps.by_key[task.membership.app].home
        if own is None or home is None:
            return home.stamp if home else own
        if (
            not own.group
            and home.stamp.group
            and (own.queue, own.user) == (home.stamp.queue, home.stamp.user)
        ):
            return replace(own, group=home.stamp.group)
        return own

    def _repost_repelled(self) -> None:
        changed = self._repulsions.take_changes()
        for uid, task in self._unbound.items():
            if uid not in self._unjoined and changed.select(task.pod.namespace, task.pod.labels):
                self._unposted.add(uid)
