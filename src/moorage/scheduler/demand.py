"""Demand: which waiting pods an autoscaler may buy nodes for.

It is the scheduling cycle run a second time, on what the first could not place, as if nodes had no end.
A pod that it "places" is wanted: quota is set aside for it on paper, and it alone is marked Unschedulable.

Invariant: when `plan` has finished, what runs and what is wanted together fit every limit.
"""

from collections.abc import Callable

from moorage.scheduler.books import Books, Task
from moorage.scheduler.containers import Backlog, Heap, Tally
from moorage.scheduler.effort import Effort
from moorage.scheduler.ledger import shared_keys
from moorage.scheduler.limits import Limit, QuotaRefusal, apps_only_wanting, limits_of
from moorage.scheduler.line import Batch, Blocker, Line
from moorage.scheduler.stamps import Stamp

# A batch whose blocker keeps changing has its pods' conditions rewritten no faster than this.
_RETOLD_PER_SECOND = 10


class Demand:
    def __init__(self, books: Books, changed: Callable[[str], None]) -> None:
        """`changed` is told each pod whose reason for waiting may be a new one."""
        self._books = books
        self._changed = changed
        self.line = Line(books, lambda shape: True, planned=True)
        # Most pods are bound before there is time to plan for them, so they join the line late.
        self._newcomers: Backlog[str] = Backlog()
        self._changed_payers: dict[Stamp, bool] = {}
        self._tree_version = books.queues.version
        self._wanted: dict[str, int] = {}
        self._wanted_priorities: Tally[int] = Tally()
        self._last_blocker: dict[Batch, Blocker] = {}
        self._retell: Heap[Batch] = Heap()

    def update(self, uid: str, task: Task | None, *, moved: bool) -> None:
        """Follow a pod: `task` is None unless it is in the first line, and `moved` if its batch is new."""
        if uid in self._wanted and (task is None or task.wanted is None):
            self._wanted_priorities.count(self._wanted.pop(uid), -1)
        batch = self.line.batch_of.get(uid)
        if batch is not None and (task is None or moved or task.wanted):
            self.line.remove(uid)
            if not batch.pods:
                self._last_blocker.pop(batch, None)
                self._retell.discard(batch)
        if task is None or task.wanted or uid in self.line.batch_of:
            self._newcomers.discard(uid)
        else:
            self._newcomers.add(uid)

    def payer_changed(self, payer: Stamp, freed: bool) -> None:
        if self._wanted or self.line.batch_of:
            self._changed_payers[payer] = freed or self._changed_payers.get(payer, False)

    def plan(self, effort: Effort, settle: Callable[[Effort], bool]) -> bool:
        """Bring the set of wanted pods up to date. Return whether that is done."""
        while settle(effort):
            if self._withdraw_excess():
                continue
            if self._newcomers:
                if not effort.step():
                    break
                task = self._books.tasks[self._newcomers.take()]
                home = self._books.ready_home(task)
                assert home is not None
                self.line.add(task.pod, home)
                continue
            head = self.line.head()
            if head is None:
                return True
            if not effort.step():
                break
            self._offer(head, effort.now)
        return False

    def refusal(self, uid: str) -> QuotaRefusal | None:
        """Say which limit keeps a pod from being wanted."""
        batch = self.line.batch_of.get(uid)
        if batch is None or batch.blocker is None:
            return None
        return self.line.quota_refusal(batch, batch.blocker)

    def expire(self, now: float) -> None:
        for batch in self._retell.pop_until(now):
            for uid in batch.pods:
                self._changed(uid)

    def next_wakeup(self) -> float | None:
        return self._retell.first_rank() if self._retell else None

    def _offer(self, batch: Batch, now: float) -> None:
        blocker = self.line.quota_blocker(batch)
        if blocker is None:
            uid = batch.pods.first()
            self._wanted[uid] = batch.priority
            self._wanted_priorities.count(batch.priority, 1)
            self._set_wanted(uid, batch.home.stamp)
            return
        before = self._last_blocker.get(batch)
        self._last_blocker[batch] = blocker
        if before is not None and before != blocker and batch not in self._retell:
            self._retell.set(batch, now + len(batch.pods) / _RETOLD_PER_SECOND)
        if before is not None or not self._displace(batch, blocker):
            self.line.sleep(batch, blocker)

    def _displace(self, batch: Batch, blocker: Blocker) -> bool:
        """Make a queue's wanted pods of lower priority compete again, so the right nodes are bought."""
        if blocker.limit is None or batch.priority <= min(self._wanted_priorities, default=batch.priority):
            return False
        books = self._books
        lower = [
            uid
            for uid in books.ledger.wanted_under(blocker.limit.account)
            if self._wanted[uid] < batch.priority
            and (stamp := books.tasks[uid].wanted)
            and stamp.queue == batch.home.stamp.queue
        ]
        for uid in lower:
            self._set_wanted(uid, None)
        return bool(lower)

    def _withdraw_excess(self) -> bool:
        """Give up wanted pods that no longer fit some limit. Return whether there were any."""
        books = self._books
        if self._tree_version != books.queues.version:
            self._tree_version = books.queues.version
            for payer in books.ledger.account(books.queues.root.key).wanting:
                self._changed_payers.setdefault(payer, False)
        while self._changed_payers:
            payer, freed = self._changed_payers.popitem()
            if freed:
                self.line.accounts_eased(shared_keys(payer.queue, payer.user, payer.group))
            queue = books.queues.by_path.get(payer.queue)
            for limit in limits_of(queue, payer) if queue and self._wanted else ():
                if excess := self._excess(limit):
                    for uid in excess:
                        self._set_wanted(uid, None)
                    self._changed_payers[payer] = False
                    return True
        return False

    def _excess(self, limit: Limit) -> list[str]:
        """Pick the newest wanted pods whose withdrawal brings one of the limit's totals back within it."""
        ledger = self._books.ledger
        account = ledger.account(limit.account)
        for resource, wanted in account.wanted.items():
            most = limit.quota.max.get(resource)
            over = 0 if most is None else min(wanted, account.used.get(resource, 0) + wanted - most)
            if over > 0:
                excess = []
                for uid in ledger.wanted_under(limit.account):
                    if amount := dict(ledger.charges[uid].resources).get(resource):
                        excess.append(uid)
                        over -= amount
                    if over <= 0:
                        return excess
        if most := limit.quota.max_applications:
            payers = list(apps_only_wanting(account).values())
            spare = max(0, most - len(account.running))
            return [uid for payer in payers[spare:] for uid in account.wanting[payer]]
        return []

    def _set_wanted(self, uid: str, stamp: Stamp | None) -> None:
        task = self._books.tasks[uid]
        task.wanted = stamp
        self._books.touch(task)
