"""Demand: which waiting pods an autoscaler may buy nodes for.

It is the scheduling cycle run a second time, on what the first could not place, as if nodes had no end.
A pod that it "places" is wanted: quota is set aside for it on paper, and it alone is marked Unschedulable.

Invariant: when `plan` has finished, what runs and what is wanted together fit every limit.
"""

from collections.abc import Callable

from moorage.scheduler.books import Books, Task
from moorage.scheduler.containers import Backlog
from moorage.scheduler.effort import Effort
from moorage.scheduler.ledger import app_key, shared_keys
from moorage.scheduler.limits import Limit, QuotaRefusal, limits_of
from moorage.scheduler.line import Batch, Cohort, Line
from moorage.scheduler.stamps import Stamp

# Blockers can take turns, so pods whose blocker changed are looked at again no more often than this.
_RETELL_SECONDS = 1.0
_RETOLD_PER_SECOND = 2000


class Demand:
    def __init__(self, books: Books, changed: Callable[[str], None]) -> None:
        """`changed` is told each pod whose reason for waiting may be a new one."""
        self._books = books
        self._changed = changed
        self._reblocked: dict[Batch | Cohort, None] = {}
        self._retell_at = 0.0
        self.line = Line(books, lambda shape: True, planned=True, reblocked=self._reblocked.setdefault)
        # Most pods are bound before there is time to plan for them, so they join the line late.
        self._newcomers: Backlog[str] = Backlog()
        self._changed_payers: dict[Stamp, bool] = {}
        self._tree_version = books.queues.version
        self._wanted: dict[str, Stamp] = {}

    def update(self, uid: str, task: Task | None, *, moved: bool) -> None:
        """Follow a pod: `task` is None unless it is in the first line, and `moved` if its batch is new."""
        if task is None or task.wanted is None:
            self._wanted.pop(uid, None)
        if uid in self.line.batch_of and (task is None or moved or task.wanted):
            self.line.remove(uid)
        if task is None or task.wanted or uid in self.line.batch_of:
            self._newcomers.discard(uid)
        else:
            self._newcomers.add(uid)

    def payer_changed(self, payer: Stamp, freed: bool) -> None:
        if self._wanted or self.line.batch_of:
            self._changed_payers[payer] = freed or self._changed_payers.get(payer, False)

    def plan(self, effort: Effort, settle: Callable[[Effort], bool]) -> bool:
        """Bring the set of wanted pods up to date. Return whether that is done."""
        books = self._books
        if self._tree_version != books.queues.version:
            self._tree_version = books.queues.version
            self._changed_payers = dict.fromkeys(self._wanted.values(), False) | self._changed_payers
        while settle(effort):
            if self._changed_payers or self._newcomers:
                if not effort.step():
                    break
                (self._follow_payer if self._changed_payers else self._admit_newcomer)()
            elif not self.line.refresh(effort):
                break
            elif (head := self.line.head()) is None:
                return True
            elif effort.step():
                self._offer(head)
            else:
                break
        return False

    def refusal(self, uid: str) -> QuotaRefusal | None:
        """Say which limit keeps a pod from being wanted."""
        batch = self.line.batch_of.get(uid)
        if batch is None or batch.blocker is None:
            return None
        return self.line.quota_refusal(batch, batch.blocker)

    def expire(self, now: float) -> None:
        if self._reblocked and now >= self._retell_at:
            uids = [uid for pods in self._reblocked for uid in pods.uids()]
            self._reblocked.clear()
            self._retell_at = now + max(_RETELL_SECONDS, len(uids) / _RETOLD_PER_SECOND)
            for uid in uids:
                self._changed(uid)

    def next_wakeup(self) -> float | None:
        return self._retell_at if self._reblocked else None

    def _admit_newcomer(self) -> None:
        task = self._books.tasks[self._newcomers.take()]
        home = self._books.ready_home(task)
        assert home is not None
        self.line.add(task.pod, home)

    def _offer(self, batch: Batch) -> None:
        if blocker := self.line.quota_blocker(batch):
            self.line.sleep(batch, blocker)
        else:
            self._wanted[batch.pods.first()] = batch.home.stamp
            self._set_wanted(batch.pods.first(), batch.home.stamp)

    def _follow_payer(self) -> None:
        """Wake what a change in one payer's totals lets through, and withdraw what it crowds out."""
        payer, freed = self._changed_payers.popitem()
        if freed:
            self.line.accounts_eased(shared_keys(payer.queue, payer.user, payer.group))
        queue = self._books.queues.by_path.get(payer.queue)
        for limit in limits_of(queue, payer) if queue and self._wanted else ():
            if excess := self._excess(limit):
                for uid in excess:
                    self._set_wanted(uid, None)
                self._changed_payers[payer] = False
                return

    def _excess(self, limit: Limit) -> list[str]:
        """Pick wanted pods whose withdrawal brings one of the limit's totals back within it."""
        ledger = self._books.ledger
        account = ledger.account(limit.account)
        for resource, wanted in account.wanted().items():
            most = limit.quota.max.get(resource)
            over = 0 if most is None else min(wanted, account.used.get(resource, 0) + wanted - most)
            excess = []
            for uid in account.last_wanted_first() if over > 0 else ():
                if amount := dict(ledger.charges[uid].resources).get(resource):
                    excess.append(uid)
                    over -= amount
                if over <= 0:
                    return excess
        most_apps = limit.quota.max_applications
        if most_apps and len(account.planned_apps) > max(most_apps, len(account.running)):
            payers = (ledger.charges[uid].payer for uid in account.last_wanted_first())
            app = next(payer.app for payer in payers if payer and payer.app not in account.running)
            return list(ledger.account(app_key(app)).last_wanted_first())
        return []

    def _set_wanted(self, uid: str, stamp: Stamp | None) -> None:
        task = self._books.tasks[uid]
        task.wanted = stamp
        self._books.touch(task)
