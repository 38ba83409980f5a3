"""The line: waiting pods and gangs in scheduling order, with the blocked ones asleep.

A batch is the waiters of one application that ask the same. A cohort is the batches that anything would stop
alike: same queue, ask, user and group. A waiter with a reservation is a cohort by itself. A cohort is either:

- Awake: in the tree whose first member goes next.
- Asleep: in the tree of a waitlist, with the cohorts that the same thing stops in the same way.

When a blocker eases its waitlist opens, and wakes only its first cohort. It wakes the next when that one
goes back to sleep or the order changes, and closes once the blocker holds again. So freeing room for one
pod costs the same however many pods, applications and queues wait for it.

Invariant: when nothing is awake, every waitlist's blocker holds.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator

from msgspec import Struct

from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.scheduler.accounts import NOTHING, AccountKey
from moorage.scheduler.applications import Home
from moorage.scheduler.books import Books
from moorage.scheduler.config.schema import Quota
from moorage.scheduler.limits import Limit, QuotaRefusal, limits_of, over_limit, quota_of, too_many_apps
from moorage.scheduler.ordering import Rank, app_rank, queue_rank
from moorage.scheduler.queues import Queue
from moorage.scheduler.ranking import Ranks, Tree
from moorage.scheduler.reservations.table import Reservations, Standing
from moorage.scheduler.resources import Amounts, Resources
from moorage.scheduler.shapes import Needs
from moorage.scheduler.waiters import Ask, Waiter


class Blocker(Struct, frozen=True):
    # None when it is the nodes.
    limit: Limit | None = None
    # Whether it is the limit's count of applications, not its resources.
    slots: bool = False


NODES = Blocker()


class Batch:
    __slots__ = ("ask", "cohort", "home", "limits", "pods", "reserver", "standing", "version")

    def __init__(self, home: Home, ask: Ask, reserver: str, standing: Standing) -> None:
        self.home = home
        self.ask = ask
        # The key of its one waiter, if that has a reservation.
        self.reserver = reserver
        self.standing = standing
        self.limits: tuple[Limit, ...] = ()
        # The version of the queue tree that those two were checked against.
        self.version = -1
        self.pods: Heap[str] = Heap()
        self.cohort: Cohort | None = None

    def first(self) -> Waiter:
        return Waiter(self.pods.first(), self.home, self.ask, self.pods.first_rank())

    @property
    def blocker(self) -> Blocker | None:
        waitlist = self.cohort and self.cohort.asleep_on
        return waitlist.blocker if waitlist else None

    def uids(self) -> Iterator[str]:
        return iter(self.pods)


class Cohort:
    __slots__ = ("asleep_on", "batches", "key", "last_blocker", "parent", "woken_from")

    def __init__(self, key: Hashable, queue: Queue) -> None:
        self.key = key
        self.parent = queue
        self.batches: Heap[Batch] = Heap()
        self.asleep_on: _Waitlist | None = None
        self.woken_from: _Waitlist | None = None
        self.last_blocker: Blocker | None = None

    def uids(self) -> Iterator[str]:
        return (uid for batch in self.batches for uid in batch.pods)


class _Lane:
    """One application's batches."""

    __slots__ = ("batches", "changed", "home", "rank", "slots")

    def __init__(self, home: Home) -> None:
        self.home = home
        self.rank: Rank = ()
        self.slots: bool | str = False
        self.batches: dict[tuple[Ask, str], Batch] = {}
        self.changed: dict[Batch, None] = {}


# The needs, unless it is a count of applications that blocks; the standing; and, if planned, the priority.
_WaitKey = tuple[Needs | None, Standing, int]


class _Waitlist:
    __slots__ = ("blocker", "cause", "cohorts", "key")

    def __init__(
        self, blocker: Blocker, cause: AccountKey | None, key: _WaitKey, cohorts: Tree[Cohort]
    ) -> None:
        self.blocker = blocker
        self.cause = cause
        self.key = key
        self.cohorts = cohorts


class Line:
    def __init__(
        self,
        books: Books,
        reservations: Reservations,
        fits_somewhere: Callable[[Batch], bool],
        *,
        planned: bool = False,
        reblocked: Callable[[Batch | Cohort], object] = lambda pods: None,
    ) -> None:
        """With `planned`, wanted pods count as if they ran. `reblocked` hears of changes of blocker."""
        self._books = books
        self._reservations = reservations
        self._fits_somewhere = fits_somewhere
        self._planned = planned
        self._reblocked = reblocked
        self.batch_of: dict[str, Batch] = {}
        self._lanes: dict[Home, _Lane] = {}
        self._cohorts: dict[Hashable, Cohort] = {}
        self._ranks: Ranks[Cohort] = Ranks(self._rank)
        self._awake = Tree(books.queues.root, self._ranks)
        self._waitlists: dict[AccountKey | None, dict[_WaitKey, _Waitlist]] = {}
        self._open: dict[_Waitlist, None] = {}
        self._unchecked: Backlog[_Waitlist] = Backlog()
        self._stale_lanes: Backlog[_Lane] = Backlog()
        self._reordered = False
        self._tree_version = books.queues.version
        self._capacity = dict(books.nodes.capacity)

    def has(self, waiter: Waiter) -> bool:
        """Whether the waiter is in line just as `add` would put it."""
        batch = self.batch_of.get(waiter.key)
        return (
            batch is not None
            and batch.home is waiter.home
            and (batch.ask, bool(batch.reserver)) == (waiter.ask, waiter.key in self._reservations.by_key)
            and batch.pods.rank(waiter.key) == waiter.age
        )

    def add(self, waiter: Waiter) -> None:
        """Put a waiter in line. It joins its cohort asleep if that one sleeps."""
        home = waiter.home
        lane = self._lanes.get(home)
        if lane is None:
            lane = self._lanes[home] = _Lane(home)
        key = (waiter.ask, waiter.key if waiter.key in self._reservations.by_key else "")
        batch = lane.batches.get(key)
        if batch is None:
            batch = lane.batches[key] = Batch(home, *key, self._reservations.standing(waiter))
        self.batch_of[waiter.key] = batch
        batch.pods.set(waiter.key, waiter.age)
        lane.changed[batch] = None
        self._stale_lanes.add(lane)

    def remove(self, uid: str) -> None:
        batch = self.batch_of.pop(uid)
        lane = self._lanes[batch.home]
        batch.pods.discard(uid)
        lane.changed[batch] = None
        self._stale_lanes.add(lane)
        if not batch.pods:
            self._leave_cohort(batch)
            del lane.batches[batch.ask, batch.reserver], lane.changed[batch]
        if not lane.batches:
            del self._lanes[lane.home]
            self._stale_lanes.discard(lane)
            self.rerank_queue(lane.home.queue)

    def refresh(self, effort: Effort) -> bool:
        """Bring the order up to date and wake what has eased. Return whether that is done."""
        books = self._books
        if self._tree_version != books.queues.version:
            self._queues_changed()
        if self._capacity != books.nodes.capacity:
            self._capacity = dict(books.nodes.capacity)
            self._rerank_all_queues()
        while self._stale_lanes:
            if not effort.step():
                return False
            self._refresh_lane(self._stale_lanes.take())
        if self._reordered and self._open:
            self._unchecked.extend(self._open)
        self._reordered = False
        while self._unchecked:
            if not effort.step():
                return False
            waitlist = self._unchecked.take()
            self._check(waitlist)
            needs = waitlist.key[0]
            effort.steps -= needs.effort if needs and waitlist.cause is None else 0
        return True

    def head(self) -> Batch | None:
        """Return the batch whose turn it is, after `refresh`. Take a pod from it or put it to sleep."""
        return self._awake.first().batches.first() if self._awake else None

    def quota_blocker(self, batch: Batch) -> Blocker | None:
        """Return the nearest limit that stops the next pod of the batch at the head."""
        for limit in batch.limits:
            if self._over_limit(batch, limit):
                return Blocker(limit)
            if limit.quota.max_applications and self._too_many_apps(batch, limit):
                return Blocker(limit, slots=True)
        return None

    def quota_refusal(self, batch: Batch, blocker: Blocker) -> QuotaRefusal | None:
        assert blocker.limit is not None
        return (self._too_many_apps if blocker.slots else self._over_limit)(batch, blocker.limit)

    def quota_refusals(self, batch: Batch) -> Iterator[QuotaRefusal]:
        """Yield every way in which a limit stops the batch's next pod, the nearest limit first."""
        for limit in limits_of(batch.home.queue, batch.home.stamp):
            each = (self._over_limit(batch, limit, (amount,)) for amount in batch.ask.needs.resources)
            yield from filter(None, (*each, self._too_many_apps(batch, limit)))

    def batches_in(self, queue: Queue) -> Iterator[tuple[Rank, Batch]]:
        """Yield the batches of a leaf, each with its application's rank."""
        for key in queue.apps:
            home = self._books.apps.by_key[key].home
            if home is not None and (lane := self._lanes.get(home)):
                rank = self._app_rank(home) if lane in self._stale_lanes else lane.rank
                yield from ((rank, batch) for batch in lane.batches.values())

    def sleep(self, batch: Batch, blocker: Blocker) -> None:
        """Put the batch to sleep, and with it its whole cohort."""
        cohort = batch.cohort
        assert cohort is not None
        cause = blocker.limit.account if blocker.limit else None
        key = (None if blocker.slots else batch.ask.needs, batch.standing, batch.ask.priority * self._planned)
        waitlists = self._waitlists.setdefault(cause, {})
        if key not in waitlists:
            waitlists[key] = _Waitlist(blocker, cause, key, Tree(self._books.queues.root, self._ranks))
        waitlists[key].cohorts.add(cohort)
        self._lift(cohort)
        cohort.asleep_on = waitlists[key]
        self._note_blocker(cohort, blocker)

    def accounts_eased(self, accounts: Iterable[AccountKey]) -> None:
        for account in accounts:
            if account in self._waitlists:
                self._unchecked.extend(self._waitlists[account].values())

    def nodes_eased(self, might_fit: Callable[[Needs], bool]) -> None:
        for (needs, _, _), waitlist in self._waitlists.get(None, {}).items():
            if needs is not None and might_fit(needs):
                self._unchecked.add(waitlist)

    @property
    def waits_for_nodes(self) -> bool:
        return None in self._waitlists

    @property
    def has_sleepers(self) -> bool:
        return bool(self._waitlists)

    def sleepers(self) -> list[Cohort]:
        return [cohort for cohort in self._cohorts.values() if cohort.asleep_on is not None]

    def first_sleepers(self) -> list[Batch]:
        """Return the batch at the head of each waitlist."""
        return [
            cohort.batches.first()
            for each in self._waitlists.values()
            for waitlist in each.values()
            # Waiters of every size share a wait for a place among the applications.
            for cohort in (
                waitlist.cohorts.leaves() if waitlist.blocker.slots else [waitlist.cohorts.first()]
            )
        ]

    def turn_of(self, home: Home) -> list[Rank]:
        """Return what orders applications across queues, as things stand."""
        queues = [self._rank(queue) for queue in reversed(home.queue.lineage[:-1])]
        return [*queues, (1, self._app_rank(home))]

    def rerank_app(self, home: Home) -> None:
        if home in self._lanes:
            self._stale_lanes.add(self._lanes[home])

    def rerank_queue(self, queue: Queue) -> None:
        if self._lanes:
            self._reordered = True
            self._ranks.expire(queue.lineage)

    def _rerank_all_queues(self) -> None:
        self._reordered = True
        self._ranks.expire_queues()

    def _over_limit(self, batch: Batch, limit: Limit, only: Resources = ()) -> QuotaRefusal | None:
        """Within its own queue, a pod need not leave room for wanted pods of lower priority."""
        ledger, wanted = self._books.ledger, NOTHING
        reserved = self._reserved(batch, limit) if self._reservations.by_key else NOTHING
        if self._planned:
            # With a reservation in play it must, or it could be withdrawn in their place, over and over.
            may_crowd = limit.account.queue == batch.home.queue.path and not reserved
            wanted = ledger.account(limit.account).wanted(batch.ask.priority if may_crowd else None)
        return over_limit(ledger, limit, only or batch.ask.needs.resources, wanted, reserved)

    def _too_many_apps(self, batch: Batch, limit: Limit) -> QuotaRefusal | None:
        app, reserved = batch.home.stamp.app, self._reserved(batch, limit)
        return too_many_apps(self._books.ledger, limit, app, reserved, planned=self._planned)

    def _reserved(self, batch: Batch, limit: Limit) -> Amounts:
        counted = self._books.asides.wanted if self._planned else ()
        return self._reservations.quota(limit.account, batch.standing, counted)

    def _queues_changed(self) -> None:
        tree = self._books.queues
        seen, self._tree_version = self._tree_version, tree.version
        for cause, waitlists in self._waitlists.items():
            limit = Limit(cause, quota_of(tree, cause) or Quota()) if cause else None
            for waitlist in waitlists.values():
                if waitlist.blocker.limit != limit:
                    waitlist.blocker = Blocker(limit, waitlist.blocker.slots)
                    self._unchecked.add(waitlist)
                    for cohort in waitlist.cohorts.leaves():
                        self._note_blocker(cohort, waitlist.blocker)
        for home, lane in self._lanes.items():
            if any(level.version > seen for level in home.queue.lineage):
                lane.changed = dict.fromkeys(lane.batches.values())
                self._stale_lanes.add(lane)
        self._rerank_all_queues()

    def _note_blocker(self, cohort: Cohort, blocker: Blocker) -> None:
        if cohort.last_blocker not in (None, blocker):
            self._reblocked(cohort)
        cohort.last_blocker = blocker

    def _check(self, waitlist: _Waitlist) -> None:
        self._open.pop(waitlist, None)
        if not waitlist.cohorts:
            return
        cohort, blocker = waitlist.cohorts.first(), waitlist.blocker
        batch = cohort.batches.first()
        if self.quota_refusal(batch, blocker) if blocker.limit else not self._fits_somewhere(batch):
            return
        self._open[waitlist] = None
        self._wake(cohort)
        cohort.woken_from = waitlist

    def _wake(self, cohort: Cohort) -> None:
        self._awake.add(cohort)
        self._lift(cohort)

    def _lift(self, cohort: Cohort) -> None:
        """Take a cohort out of the tree that it is listed as being in."""
        waitlist, cohort.asleep_on = cohort.asleep_on, None
        if waitlist is None:
            self._awake.remove(cohort)
            if cohort.woken_from is not None:
                self._unchecked.add(cohort.woken_from)
                cohort.woken_from = None
            return
        waitlist.cohorts.remove(cohort)
        if not waitlist.cohorts:
            self._open.pop(waitlist, None)
            del self._waitlists[waitlist.cause][waitlist.key]
            if not self._waitlists[waitlist.cause]:
                del self._waitlists[waitlist.cause]

    def _refresh_lane(self, lane: _Lane) -> None:
        home, changed = lane.home, lane.changed
        # First, so that the ranks which a new cohort has worked out are not thrown away.
        self.rerank_queue(home.queue)
        rank, slots = self._app_rank(home), self._slots(lane)
        # What an application that has a slot in only some accounts may do can change with any of its pods.
        regroup = slots != lane.slots or isinstance(slots, str)
        batches = lane.batches.values() if regroup or rank != lane.rank else changed
        lane.rank, lane.slots, lane.changed = rank, slots, {}
        for batch in batches:
            standing = batch.standing
            if batch.version != self._tree_version:
                batch.standing, batch.version = self._reservations.standing(batch.first()), self._tree_version
                batch.limits = tuple(limits_of(home.queue, home.stamp))
            if (regroup or standing != batch.standing) and batch.cohort is not None:
                self._leave_cohort(batch)
                self._reblocked(batch)
            self._join_cohort(batch, lane)

    def _slots(self, lane: _Lane) -> bool | str:
        """Say whether the application has its `maxapplications` slots: all, none, or else its own key."""
        ledger, stamp = self._books.ledger, lane.home.stamp
        if ledger.takes_room(stamp, planned=self._planned):
            return True
        account = ledger.app(stamp.app)
        return stamp.app if account.used or (self._planned and account.wanted_at) else False

    def _join_cohort(self, batch: Batch, lane: _Lane) -> None:
        cohort, home = batch.cohort, lane.home
        if cohort is None:
            key = (home.queue, batch.ask, batch.standing, home.stamp.user, home.stamp.group, lane.slots)
            cohort = self._cohorts.get(key)
            if cohort is None:
                cohort = self._cohorts[key] = Cohort(key, home.queue)
            batch.cohort = cohort
        new = not cohort.batches
        cohort.batches.set(
            batch, (lane.rank, -batch.ask.priority, batch.pods.first_rank(), batch.pods.first())
        )
        self._ranks.expire((cohort,))
        if new:
            self._awake.add(cohort)

    def _leave_cohort(self, batch: Batch) -> None:
        cohort, batch.cohort = batch.cohort, None
        if cohort is None:
            return
        cohort.batches.discard(batch)
        self._ranks.expire((cohort,))
        if not cohort.batches:
            self._lift(cohort)
            del self._cohorts[cohort.key]

    def _rank(self, member: Cohort | Queue) -> Rank:
        # The leading number keeps ranks comparable in a dynamic queue that for a moment has children too.
        if isinstance(member, Cohort):
            return 1, member.batches.first_rank()
        account = self._books.ledger.account(member.key)
        used = account.planned() if self._planned else account.used
        return 0, queue_rank(member, used, account.pending, self._capacity)

    def _app_rank(self, home: Home) -> Rank:
        account = self._books.ledger.app(home.stamp.app)
        return app_rank(home, account.planned() if self._planned else account.used)
