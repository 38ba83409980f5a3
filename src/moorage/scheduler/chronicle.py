"""Turns changes to pods, nodes and queues into events and counts. No decision reads them."""

from collections.abc import Iterable

from moorage.model.commands import Bind, Notify
from moorage.model.kinds import POD
from moorage.scheduler.books import Books
from moorage.scheduler.config.schema import ROOT, WILDCARD, QueueConfig, Quota
from moorage.scheduler.eventlog import Entry, EventLog, What
from moorage.scheduler.history import History
from moorage.scheduler.ledger import BOUND, Charge, Tenure
from moorage.scheduler.nodes import NodeFacts
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.reservations.table import Reservation
from moorage.scheduler.resources import Amounts, frozen
from moorage.scheduler.stamps import QUEUE, Stamp
from moorage.scheduler.stats import QueueStats, Stats
from moorage.scheduler.writes import MAX_MESSAGE


class Chronicle:
    def __init__(self, books: Books, history: History, log: EventLog, stats: Stats) -> None:
        self._books = books
        self._history = history
        self._log = log
        self._stats = stats
        # The time of the event or decision at hand.
        self.now = 0.0
        # What the log last said: of each queue, with whether it was in the file, of the root's
        # maximum, and of each reservation.
        self._queues: dict[str, tuple[QueueConfig, bool]] = {}
        self._capacity: Amounts = {}
        self._reserved: dict[str, dict[str, Amounts]] = {}

    def charged(self, pod: PodFacts, old: Charge | None, new: Charge | None) -> None:
        """Take a pod's new charge. Until the pod shows as bound it is a request, since a bind may fail."""
        was_bound, before = (old.stage is BOUND, old.payer) if old else (False, None)
        is_bound, after = (new.stage is BOUND, new.payer) if new else (False, None)
        if after == before:
            if was_bound is is_bound and old and new and old.resources == new.resources:
                return
        elif after is not None:
            self.follow_queues()
            self._history.open(after.app, self.now)
        stays = before is not None and after is not None and before.app == after.app
        if old and was_bound:
            self._occupy(pod, old, What.NODE_POD_REMOVED, What.USER_CREDITED, What.GROUP_CREDITED)
        if old and before and not stays:
            self._leave(pod, old, before)
        if new and is_bound:
            self._occupy(pod, new, What.NODE_POD_ADDED, What.USER_CHARGED, What.GROUP_CHARGED)
        if not (new and after) or (stays and not is_bound):
            return
        what = What.POD_CHANGED if stays and was_bound else What.POD_ALLOCATED if is_bound else What.POD_ASKED
        self._log.add(Entry(self.now, what, after.app, pod.uid, new.resources, pod.namespace, pod.name))
        if what is What.POD_ALLOCATED and (counts := self._stats.queues.get(after.queue)):
            counts.allocated += 1

    def bound(self, bind: Bind, pod: PodFacts) -> None:
        """Take a bind that has succeeded."""
        if counts := self._stats.queues.get(bind.annotations[QUEUE]):
            counts.waits.add(max(0.0, self.now - pod.created))

    def noticed(self, notices: Iterable[Notify]) -> None:
        """Repeat what Kubernetes Events say of pods. A bind has an event of its own."""
        for notice in notices:
            target = notice.target
            if notice.reason == "Scheduled" or target.kind != POD:
                continue
            self._stats.pods_rejected += notice.reason == "ApplicationFailed"
            task = self._books.tasks.get(target.uid)
            app = task.membership.app.key if task and task.membership else ""
            resources, message = task.pod.shape.resources if task else (), notice.message[:MAX_MESSAGE]
            self._log.add(
                Entry(
                    self.now,
                    What.POD_NOTICE,
                    target.uid,
                    app,
                    resources,
                    target.namespace,
                    target.name,
                    message,
                )
            )

    def node_changed(self, name: str, old: NodeFacts | None, new: NodeFacts | None) -> None:
        if new is None:
            if old is not None:
                self._stats.nodes_removed += 1
                self._say(What.NODE_REMOVED, name, message="The node has left the cluster")
            return
        if old is None:
            self._say(What.NODE_ADDED, name, amounts=new.capacity, message="The node has joined the cluster")
        elif old.capacity != new.capacity:
            self._say(What.NODE_CAPACITY, name, amounts=new.capacity)
        if old is None or old.cordoned != new.cordoned:
            self._say(What.NODE_SCHEDULABLE, name, message=f"schedulable: {str(not new.cordoned).lower()}")

    def reserved(self, key: str, reservation: Reservation | None) -> None:
        old, new = self._reserved.pop(key, {}), reservation.by_node if reservation else {}
        if new:
            self._reserved[key] = new
        for what, these, others in ((What.NODE_UNRESERVED, old, new), (What.NODE_RESERVED, new, old)):
            for node, amounts in these.items():
                if others.get(node) != amounts:
                    self._say(what, node, key, amounts)

    def follow_capacity(self) -> None:
        if self._capacity != self._books.nodes.capacity:
            self._capacity = dict(self._books.nodes.capacity)
            self._say(What.QUEUE_MAX, ROOT, amounts=self._capacity)

    def follow_queues(self) -> None:
        tree = self._books.queues
        if not tree.changed or self._books.config is None:
            return
        for path in tree.changed:
            old, was_configured = self._queues.pop(path, (None, False))
            if queue := tree.by_path.get(path):
                self._queues[path] = queue.config, queue.configured
                if old is None:
                    self._stats.queues[path] = QueueStats()
                    self._say(What.QUEUE_ADDED if queue.configured else What.DYNAMIC_QUEUE_ADDED, path)
                else:
                    self._queue_changed(old, queue.config)
                self._limits_changed(old or QueueConfig(path), queue.config)
            elif old is not None:
                del self._stats.queues[path]
                self._limits_changed(old, QueueConfig(path))
                self._say(What.QUEUE_REMOVED if was_configured else What.DYNAMIC_QUEUE_REMOVED, path)
        tree.changed.clear()

    def _queue_changed(self, old: QueueConfig, new: QueueConfig) -> None:
        if old.is_parent != new.is_parent:
            self._say(What.QUEUE_TYPE, new.path, message=f"leaf queue: {str(not new.is_parent).lower()}")
        if old.quota.max != new.quota.max:
            self._say(What.QUEUE_MAX, new.path, amounts=new.quota.max)
        if old.quota.guaranteed != new.quota.guaranteed:
            self._say(What.QUEUE_GUARANTEED, new.path, amounts=new.quota.guaranteed)

    def _limits_changed(self, old: QueueConfig, new: QueueConfig) -> None:
        """As in YuniKorn, the limit for every other user is about no one user, and has no event."""
        for before, after, given, taken in (
            (old.user_limits, new.user_limits, What.USER_LIMIT_SET, What.USER_LIMIT_REMOVED),
            (old.group_limits, new.group_limits, What.GROUP_LIMIT_SET, What.GROUP_LIMIT_REMOVED),
        ):
            for name in before | after:
                if before.get(name) != after.get(name) and (name, given) != (WILDCARD, What.USER_LIMIT_SET):
                    self._say(given if name in after else taken, name, new.path, after.get(name, Quota()).max)

    def _occupy(self, pod: PodFacts, charge: Charge, node: What, user: What, group: What) -> None:
        add, now, payer, resources = self._log.add, self.now, charge.payer, charge.resources
        add(Entry(now, node, charge.node, pod.uid, resources, pod.namespace, pod.name))
        if payer is not None:
            add(Entry(now, user, payer.user, payer.queue, resources, pod.namespace, pod.name))
            if payer.group:
                add(Entry(now, group, payer.group, payer.queue, resources, pod.namespace, pod.name))

    def _leave(self, pod: PodFacts, charge: Charge, payer: Stamp) -> None:
        what = What.POD_WITHDRAWN
        if charge.stage is BOUND:
            what = What.POD_PREEMPTED if charge.tenure is Tenure.EVICTED else What.POD_RELEASED
            self._history.ran(payer.app, pod, charge, self.now)
            self._stats.pods_released += 1
            if counts := self._stats.queues.get(payer.queue):
                counts.released += 1
        self._log.add(Entry(self.now, what, payer.app, pod.uid, charge.resources, pod.namespace, pod.name))

    def _say(
        self, what: What, subject: str, reference: str = "", amounts: Amounts | None = None, message: str = ""
    ) -> None:
        self._log.add(Entry(self.now, what, subject, reference, frozen(amounts or {}), message=message))
