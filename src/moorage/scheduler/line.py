"""The line: waiting pods in scheduling order, with the blocked ones asleep.

Pods of one application with the same shape and priority form a batch, since what stops one stops all.
A batch is in one of two states:

- Awake: in a tree of heaps (queues, applications, batches), whose leftmost leaf goes next.
- Asleep: on a waitlist, with the other batches of its queue that the same thing stops in the same way.

When a blocker eases, only the first batch of each waitlist wakes. Once that one has had its turn the
waitlist is checked again, so freeing room for one pod costs the same however many wait for it.

Invariant: when nothing is awake, every waitlist's blocker still holds.
"""

from collections.abc import Callable, Iterable

from msgspec import Struct

from moorage.scheduler.applications import Home
from moorage.scheduler.books import Books
from moorage.scheduler.containers import Backlog, Heap
from moorage.scheduler.ledger import AccountKey, app_key
from moorage.scheduler.limits import Limit, QuotaRefusal, limits_of, over_limit, quota_of, too_many_apps
from moorage.scheduler.ordering import Rank, app_rank, pod_rank, queue_rank
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.queues import Queue
from moorage.scheduler.resources import Amounts
from moorage.scheduler.shapes import Shape


class Blocker(Struct, frozen=True):
    # None when it is the nodes.
    limit: Limit | None = None
    # Whether it is the limit's count of applications, not its resources.
    slots: bool = False


NODES = Blocker()


class Batch:
    __slots__ = ("asleep_on", "lane", "pods", "priority", "shape", "woken_from")

    def __init__(self, lane: "_Lane", shape: Shape, priority: int) -> None:
        self.lane = lane
        self.shape = shape
        self.priority = priority
        self.pods: Heap[str] = Heap()
        self.asleep_on: _Waitlist | None = None
        self.woken_from: _Waitlist | None = None

    @property
    def home(self) -> Home:
        return self.lane.home

    @property
    def blocker(self) -> Blocker | None:
        return self.asleep_on.blocker if self.asleep_on else None


class _Lane:
    """One application's batches."""

    __slots__ = ("account", "awake", "batches", "home", "rank", "without_slot")

    def __init__(self, home: Home) -> None:
        self.home = home
        self.account = app_key(home.stamp.app)
        self.rank: Rank = ()
        self.batches: dict[tuple[Shape, int], Batch] = {}
        self.awake: Heap[Batch] = Heap()
        self.without_slot: dict[Batch, None] = {}


_WaitlistKey = tuple[Queue, Shape | None]


class _Waitlist:
    __slots__ = ("batches", "blocker", "cause", "key")

    def __init__(self, blocker: Blocker, cause: AccountKey | None, key: _WaitlistKey) -> None:
        self.blocker = blocker
        self.cause = cause
        self.key = key
        # A batch's rank here may be better than its true one, never worse.
        self.batches: Heap[Batch] = Heap()


class Line:
    def __init__(self, books: Books, fits_somewhere: Callable[[Shape], bool], *, planned: bool) -> None:
        """With `planned`, wanted pods count against quotas and shares as if they ran."""
        self._books = books
        self._fits_somewhere = fits_somewhere
        self._planned = planned
        self.batch_of: dict[str, Batch] = {}
        self._lanes: dict[Home, _Lane] = {}
        self._awake: dict[Queue, Heap[Queue | _Lane]] = {}
        self._waitlists: dict[AccountKey | None, dict[_WaitlistKey, _Waitlist]] = {}
        self._unranked_lanes: dict[_Lane, None] = {}
        self._unranked_queues: dict[Queue, None] = {}
        self._unchecked: Backlog[_Waitlist] = Backlog()
        self._tree_version = books.queues.version
        self._capacity = dict(books.nodes.capacity)

    def add(self, pod: PodFacts, home: Home) -> None:
        """Put a pod in line. It joins its batch asleep if that one sleeps."""
        lane = self._lanes.get(home)
        if lane is None:
            lane = self._lanes[home] = _Lane(home)
        batch = lane.batches.get((pod.shape, pod.priority))
        if batch is None:
            batch = lane.batches[pod.shape, pod.priority] = Batch(lane, pod.shape, pod.priority)
        self.batch_of[pod.uid] = batch
        batch.pods.set(pod.uid, pod_rank(pod))
        if batch.asleep_on is None:
            lane.awake.set(batch, batch.pods.first_rank())
        else:
            batch.asleep_on.batches.set(batch, _waitlist_rank(batch))
        self._unranked_lanes[lane] = None

    def remove(self, uid: str) -> None:
        batch = self.batch_of.pop(uid)
        lane = batch.lane
        batch.pods.discard(uid)
        self._unranked_lanes[lane] = None
        self._end_turn(batch)
        if batch.pods:
            if batch.asleep_on is None:
                lane.awake.set(batch, batch.pods.first_rank())
            return
        self._unlist(batch)
        lane.awake.discard(batch)
        del lane.batches[batch.shape, batch.priority]
        if not lane.batches:
            del self._lanes[lane.home]

    def head(self) -> Batch | None:
        """Return the awake batch whose turn it is. The caller must take a pod from it or put it to sleep."""
        self.refresh()
        heap = self._awake.get(self._books.queues.root)
        while heap is not None:
            first = heap.first()
            if isinstance(first, _Lane):
                return first.awake.first()
            heap = self._awake[first]
        return None

    def quota_blocker(self, batch: Batch) -> Blocker | None:
        """Return the nearest limit that stops the batch's next pod."""
        ledger, home = self._books.ledger, batch.home
        for limit in limits_of(home.queue, home.stamp):
            if over_limit(ledger, limit, batch.shape.resources, planned=self._planned):
                return Blocker(limit)
            if too_many_apps(ledger, limit, home.stamp.app, planned=self._planned):
                return Blocker(limit, slots=True)
        return None

    def quota_refusal(self, batch: Batch, blocker: Blocker) -> QuotaRefusal | None:
        assert blocker.limit is not None
        if blocker.slots:
            return too_many_apps(
                self._books.ledger, blocker.limit, batch.home.stamp.app, planned=self._planned
            )
        return over_limit(self._books.ledger, blocker.limit, batch.shape.resources, planned=self._planned)

    def sleep(self, batch: Batch, blocker: Blocker) -> None:
        lane = batch.lane
        self._end_turn(batch)
        cause = blocker.limit.account if blocker.limit else None
        key = (lane.home.queue, None if blocker.slots else batch.shape)
        waitlists = self._waitlists.setdefault(cause, {})
        batch.asleep_on = waitlists.get(key) or waitlists.setdefault(key, _Waitlist(blocker, cause, key))
        batch.asleep_on.batches.set(batch, _waitlist_rank(batch))
        lane.awake.discard(batch)
        if blocker.slots:
            lane.without_slot[batch] = None
        self._unranked_lanes[lane] = None

    def accounts_eased(self, accounts: Iterable[AccountKey]) -> None:
        for account in accounts:
            if account in self._waitlists:
                self._unchecked.extend(self._waitlists[account].values())

    def nodes_eased(self, might_fit: Callable[[Shape], bool]) -> None:
        for (_, shape), waitlist in self._waitlists.get(None, {}).items():
            if shape is not None and might_fit(shape):
                self._unchecked.add(waitlist)

    @property
    def waits_for_nodes(self) -> bool:
        return None in self._waitlists

    def rerank_app(self, home: Home) -> None:
        if home in self._lanes:
            self._unranked_lanes[self._lanes[home]] = None

    def rerank_queue(self, queue: Queue) -> None:
        if self._awake:
            self._unranked_queues[queue] = None

    def refresh(self) -> None:
        """Wake what has eased, and bring the order up to date."""
        books = self._books
        if self._tree_version != books.queues.version:
            self._queues_changed()
        if self._capacity != books.nodes.capacity:
            self._capacity = dict(books.nodes.capacity)
            self._unranked_queues.update(dict.fromkeys(self._awake))
        self._rank_lanes()
        if self._unchecked:
            while self._unchecked:
                self._check(self._unchecked.take())
            self._rank_lanes()
        queues, self._unranked_queues = self._unranked_queues, {}
        for queue in queues:
            self._rank_lineage(queue)

    def _queues_changed(self) -> None:
        tree = self._books.queues
        seen, self._tree_version = self._tree_version, tree.version
        for cause, waitlists in list(self._waitlists.items()):
            for waitlist in list(waitlists.values()):
                limit = waitlist.blocker.limit
                if cause is not None and limit is not None and limit.quota != quota_of(tree, cause):
                    for batch in list(waitlist.batches):
                        self._wake(batch)
        for lane in self._lanes.values():
            if lane.home.queue.version > seen:
                self._unranked_lanes[lane] = None
        self._unranked_queues.update(dict.fromkeys(self._awake))

    def _check(self, waitlist: _Waitlist) -> None:
        batches = waitlist.batches
        if not batches or self._holds(batches.first(), waitlist.blocker):
            return
        while batches.first_rank() != (rank := _waitlist_rank(batches.first())):
            batches.set(batches.first(), rank)
        batch = batches.first()
        self._wake(batch)
        batch.woken_from = waitlist

    def _holds(self, batch: Batch, blocker: Blocker) -> bool:
        if blocker.limit is None:
            return not self._fits_somewhere(batch.shape)
        return self.quota_refusal(batch, blocker) is not None

    def _wake(self, batch: Batch) -> None:
        self._unlist(batch)
        batch.lane.awake.set(batch, batch.pods.first_rank())
        self._unranked_lanes[batch.lane] = None

    def _unlist(self, batch: Batch) -> None:
        waitlist, batch.asleep_on = batch.asleep_on, None
        if waitlist is None:
            return
        batch.lane.without_slot.pop(batch, None)
        waitlist.batches.discard(batch)
        if not waitlist.batches:
            del self._waitlists[waitlist.cause][waitlist.key]
            if not self._waitlists[waitlist.cause]:
                del self._waitlists[waitlist.cause]

    def _end_turn(self, batch: Batch) -> None:
        if batch.woken_from is not None:
            self._unchecked.add(batch.woken_from)
            batch.woken_from = None

    def _rank_lanes(self) -> None:
        while self._unranked_lanes:
            lane, _ = self._unranked_lanes.popitem()
            # An application that has started no longer needs a slot, however many others do.
            for batch in list(lane.without_slot):
                if batch.asleep_on and not self._holds(batch, batch.asleep_on.blocker):
                    self._wake(batch)
            before, lane.rank = lane.rank, app_rank(lane.home, self._usage(lane.account))
            if lane.rank < before:
                for batch in lane.batches.values():
                    if batch.asleep_on is not None:
                        batch.asleep_on.batches.set(batch, _waitlist_rank(batch))
            self._place(lane.home.queue, lane, lane.rank if lane.awake else None)
            self._unranked_queues[lane.home.queue] = None

    def _rank_lineage(self, queue: Queue) -> None:
        while queue.parent is not None:
            rank = None
            if queue in self._awake:
                pending = self._books.ledger.account(queue.key).pending
                rank = queue_rank(queue, self._usage(queue.key), pending, self._capacity)
            self._place(queue.parent, queue, rank)
            queue = queue.parent

    def _place(self, queue: Queue, member: Queue | _Lane, rank: Rank | None) -> None:
        """Give a member its rank in a queue's heap, or with None take it out."""
        heap = self._awake.get(queue)
        if rank is not None:
            if heap is None:
                heap = self._awake[queue] = Heap()
            heap.set(member, rank)
        elif heap is not None:
            heap.discard(member)
            if not heap:
                del self._awake[queue]

    def _usage(self, key: AccountKey) -> Amounts:
        account = self._books.ledger.account(key)
        return account.planned() if self._planned else account.used


def _waitlist_rank(batch: Batch) -> Rank:
    return batch.lane.rank, batch.pods.first_rank()
