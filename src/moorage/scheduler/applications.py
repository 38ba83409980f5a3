"""Applications: which pods belong together, and where they are charged.

An application is (namespace, id). Its stamps define it; while it has none, its oldest pod and the
placement rules do, as they stand now. Nothing here remembers how things came about.
"""

from itertools import count

from msgspec import Struct, field
from msgspec.structs import replace

from moorage.model.containers import Backlog, Heap, Tally
from moorage.model.identity import Submission
from moorage.model.sharing import shared
from moorage.scheduler.config.namespaces import NamespaceConfig
from moorage.scheduler.config.schema import Partition
from moorage.scheduler.groups import GroupCache, Groups
from moorage.scheduler.placement import (
    Applicant,
    QueueState,
    StateOf,
    charged_group,
    deepest_configured,
    place,
)
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.queues import Queue, QueueTree
from moorage.scheduler.refusals import (
    GroupsUnknown,
    NamespaceUnseen,
    NoConfig,
    QueueClosed,
    Refusal,
    Unplaceable,
)
from moorage.scheduler.stamps import Stamp

_KEPT_RULINGS = 16384
_NO_CONFIG = NoConfig()


class Home(Struct, eq=False, gc=False):
    """An application's place in one queue. It gets a new Home whenever its stamp changes."""

    queue: Queue
    stamp: Stamp
    submitted: int = 0
    priorities: Tally[int] = field(default_factory=Tally)
    # The highest among its pods in line.
    priority: int | None = None

    def count_priority(self, priority: int, step: int) -> None:
        if self.priorities.count(priority, step):
            before, self.priority = self.priority, max(self.priorities) if self.priorities else None
            if self.priority != before:
                self.queue.count_priority(before, self.priority)


class Application(Struct, eq=False, gc=False):
    key: str
    namespace: str
    # No two definitions, of this application or another, have the same.
    serial: int = 0
    # UIDs, oldest first.
    pods: Heap[str] = field(default_factory=Heap)
    stamps: Tally[Stamp] = field(default_factory=Tally)
    bound: int = 0
    # What the placement rules were last asked, while they decide its queue and their answer may change.
    applicant: Applicant | None = None
    home: Home | None = None
    # Why none of its pods may start. Without a home there always is one.
    refusal: Refusal | None = _NO_CONFIG

    @property
    def id(self) -> str:
        return self.key.partition("/")[2]


class Membership(Struct, frozen=True, gc=False):
    """What one pod adds to the definition of its application."""

    app: Application
    stamp: Stamp | None
    bound: bool
    submission: Submission

    def payer(self) -> Stamp | None:
        """Its own stamp says who pays, but for a group that the application has been given since."""
        own, home = self.stamp, self.app.home
        if own is None:
            return home.stamp if home else None
        if own.group or home is None or not home.stamp.group:
            return own
        alike = (own.queue, own.user) == (home.stamp.queue, home.stamp.user)
        return replace(own, group=home.stamp.group) if alike else own


class _Place(Struct, frozen=True, gc=False):
    queue: str
    group: str
    configured_queue: str


class _Ruling:
    """The placement rules' answer to one applicant, and the queues outside the file that it depends on."""

    __slots__ = ("apps", "paths", "result")

    def __init__(self, result: _Place | Unplaceable, paths: dict[str, None]) -> None:
        self.result = result
        self.paths = paths
        self.apps: dict[str, None] = {}


def _place(partition: Partition, applicant: Applicant, state_of: StateOf) -> _Place | Unplaceable:
    queue = place(partition, applicant, state_of)
    if isinstance(queue, Unplaceable):
        return queue
    return _Place(
        queue, charged_group(partition, queue, applicant.groups), deepest_configured(partition, queue)
    )


def _precedence(stamp: Stamp) -> tuple[str, str, bool, Stamp]:
    return stamp.queue, stamp.user, not stamp.group, stamp


class Applications:
    def __init__(self, tree: QueueTree, namespaces: dict[str, NamespaceConfig]) -> None:
        self._tree = tree
        self._namespaces = namespaces
        self.by_key: dict[str, Application] = {}
        self.by_namespace: dict[str, dict[str, None]] = {}
        # Applications whose definition may be out of date.
        self.stale: Backlog[str] = Backlog()
        self.groups = GroupCache(self.stale)
        self._configured = False
        self._serials = count(1)
        self._rulings: dict[Applicant, _Ruling] = {}
        # These depend on the file alone, so no application need follow them.
        self._final: dict[Applicant, _Ruling] = {}
        self._dependents: dict[str, dict[Applicant, None]] = {}

    def reconfigure(self) -> None:
        self._configured = True
        self.groups.use(self._tree.partition.group_resolver)
        self._rulings.clear()
        self._final.clear()
        self._dependents.clear()
        for app in self.by_key.values():
            app.applicant = None
        self.stale.extend(self.by_key)

    def open(self, key: str) -> Application:
        """Return the application, for a pod that is about to move in."""
        app = self.by_key.get(key)
        if app is None:
            app = self.by_key[key] = Application(key, shared(key.partition("/")[0]))
            self.by_namespace.setdefault(app.namespace, {})[key] = None
        return app

    def move(self, pod: PodFacts, old: Membership | None, new: Membership | None) -> None:
        """Replace a pod's membership. The new one goes in first, so nothing passes through empty."""
        stays = old is not None and new is not None and old.app is new.app
        if new is not None:
            app = new.app
            if not stays:
                app.pods.set(pod.uid, (*pod.age, pod.uid))
            # The common case: the pod takes off or lands, and is the same in all else.
            elif old is not None and old.submission == new.submission and old.stamp in (None, new.stamp):
                self._count(app, None if old.stamp else new.stamp, new.bound - old.bound, 1)
                return
            self._count(app, new.stamp, new.bound, 1)
            if app.pods.first() == pod.uid:
                self.stale.add(app.key)
        if old is not None:
            app = old.app
            self._count(app, old.stamp, -old.bound, -1)
            if app.pods.first() == pod.uid:
                self.stale.add(app.key)
            if not stays:
                app.pods.discard(pod.uid)

    def define(self, app: Application, oldest: PodFacts) -> bool:
        """Work out an application's home. Return whether its pods' charges or prospects changed."""
        assert oldest.submission is not None
        stamp, refusal = (self._by_stamp if app.stamps else self._by_rules)(app, oldest.submission)
        if not self._configured:
            refusal = NoConfig()
        elif app.namespace not in self._namespaces:
            refusal = NamespaceUnseen(app.namespace)
        changed = refusal != app.refusal or stamp != (app.home and app.home.stamp)
        app.refusal, app.serial = refusal, next(self._serials)
        self._rehome(app, stamp)
        if app.home is not None:
            app.home.submitted = oldest.created
        return changed

    def close(self, app: Application) -> None:
        self._ask(app, None)
        self.groups.leave(app.key)
        self._rehome(app, None)
        del self.by_key[app.key], self.by_namespace[app.namespace][app.key]
        if not self.by_namespace[app.namespace]:
            del self.by_namespace[app.namespace]

    def _count(self, app: Application, stamp: Stamp | None, bound: int, step: int) -> None:
        """Count a stamp in or out by `step`, and add `bound` to the pods that have a node."""
        was_bound = bool(app.bound)
        app.bound += bound
        if stamp is not None and app.stamps.count(stamp, step):
            if not (step > 0 and self._confirms(app, stamp)):
                self.stale.add(app.key)
            for path, drain_changed in self._tree.count_stamp(stamp, step):
                self._queue_changed(path, drain_changed)
        # Only the rules ask whether it runs.
        elif not app.stamps and was_bound != bool(app.bound):
            self.stale.add(app.key)

    def _confirms(self, app: Application, stamp: Stamp) -> bool:
        """Whether its first stamp says just what the file alone has said, and so defines nothing anew."""
        # A reload clears `applicant` too, but then the application is stale anyway.
        home = app.home
        if home is None or stamp is not home.stamp or len(app.stamps) > 1:
            return False
        return home.queue.configured and app.applicant is None and not self.groups.resolver

    def _queue_changed(self, path: str, drain_changed: bool) -> None:
        if drain_changed and (queue := self._tree.by_path.get(path)):
            self.stale.extend(queue.apps)
        for applicant in list(self._dependents.get(path, ())):
            before = self._forget_ruling(applicant)
            ruling = self._make_ruling(applicant)
            ruling.apps = before.apps
            if ruling.result != before.result:
                self.stale.extend(ruling.apps)

    def _by_stamp(self, app: Application, submission: Submission) -> tuple[Stamp | None, Refusal | None]:
        self._ask(app, None)
        self.groups.leave(app.key)
        stamp = min(app.stamps, key=_precedence)
        queue, partition = self._tree.by_path[stamp.queue], self._tree.partition
        if queue.draining:
            return stamp, QueueClosed(queue.path)
        if queue.configured and queue.config.is_parent:
            return stamp, QueueClosed(queue.path, now_a_parent=True)
        # If no group had a limit when it started, one added since applies to it too.
        # But the charge of what runs never depends on the resolver, which may be out after a restart.
        group = stamp.group
        if not (group or self._needs_resolver(submission)):
            group = charged_group(partition, queue.path, submission.groups * (submission.user == stamp.user))
        configured = deepest_configured(partition, queue.path)
        if (group, configured) != (stamp.group, stamp.configured_queue):
            stamp = replace(stamp, group=group, configured_queue=configured)
        return stamp, None

    def _by_rules(self, app: Application, submission: Submission) -> tuple[Stamp | None, Refusal | None]:
        if not self._configured:
            return None, NoConfig()
        namespace = self._namespaces.get(app.namespace)
        groups, unknown = self._resolve(app, submission)
        if unknown and not app.bound:
            self._ask(app, None)
            return None, unknown
        applicant = Applicant(
            submission, namespace.parent_queue if namespace else "", bool(app.bound), groups
        )
        ruling = self._final.get(applicant) or self._rulings.get(applicant) or self._make_ruling(applicant)
        self._ask(app, applicant if ruling.paths else None)
        found = ruling.result
        if isinstance(found, Unplaceable):
            return None, found
        return Stamp(found.queue, app.key, submission.user, found.group, found.configured_queue), unknown

    def _needs_resolver(self, submission: Submission) -> bool:
        return bool(self.groups.resolver) and not submission.stated_groups

    def _resolve(self, app: Application, submission: Submission) -> tuple[Groups, GroupsUnknown | None]:
        if not self._needs_resolver(submission):
            self.groups.leave(app.key)
            return (), None
        found = self.groups.follow(app.key, submission.user, running=bool(app.bound))
        return ((), found) if isinstance(found, GroupsUnknown) else (found, None)

    def _rehome(self, app: Application, stamp: Stamp | None) -> None:
        old = app.home
        if stamp == (old and old.stamp):
            return
        if old is not None and stamp is not None and old.stamp.queue == stamp.queue:
            app.home = Home(old.queue, stamp)
            return
        app.home = Home(self._tree.join(stamp.queue, app.key, app.namespace), stamp) if stamp else None
        if old is not None:
            self._tree.leave(old.queue, app.key, app.namespace)

    def _ask(self, app: Application, applicant: Applicant | None) -> None:
        """Make the application follow the ruling for `applicant`, or none."""
        before, app.applicant = app.applicant, applicant
        if before == applicant:
            return
        if applicant is not None:
            self._rulings[applicant].apps[app.key] = None
        if before is not None:
            ruling = self._rulings[before]
            del ruling.apps[app.key]
            if not ruling.apps:
                self._forget_ruling(before)

    def _make_ruling(self, applicant: Applicant) -> _Ruling:
        tree = self._tree
        paths: dict[str, None] = {}

        def state_of(path: str) -> QueueState:
            if path not in tree.partition.queues:
                paths[path] = None
            return tree.state_of(path)

        ruling = _Ruling(_place(tree.partition, applicant, state_of), paths)
        if len(self._final) >= _KEPT_RULINGS:
            self._final.clear()
        (self._rulings if paths else self._final)[applicant] = ruling
        for path in paths:
            self._dependents.setdefault(path, {})[applicant] = None
        return ruling

    def _forget_ruling(self, applicant: Applicant) -> _Ruling:
        ruling = self._rulings.pop(applicant)
        for path in ruling.paths:
            del self._dependents[path][applicant]
            if not self._dependents[path]:
                del self._dependents[path]
        return ruling
