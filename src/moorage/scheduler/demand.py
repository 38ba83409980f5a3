"""Demand: which waiting pods an autoscaler may buy nodes for.

It is the scheduling cycle run a second time, on what the first could not place, as if nodes had no end.
A pod that it "places" is wanted: quota is set aside for it on paper, and it alone is marked Unschedulable.

Invariant: when `plan` has finished, what runs, what is wanted and what reservations keep from it together fit
every limit.
"""

from collections.abc import Callable

from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.scheduler.accounts import shared_keys
from moorage.scheduler.books import Books
from moorage.scheduler.limits import APPS, Limit, QuotaRefusal, limits_of
from moorage.scheduler.line import Batch, Cohort, Line
from moorage.scheduler.reservations.table import LOWEST, Reservations
from moorage.scheduler.resources import Amounts
from moorage.scheduler.stamps import Stamp

# Blockers can take turns, so pods whose blocker changed are looked at again no more often than this.
_RETELL_SECONDS = 1.0
_RETOLD_PER_SECOND = _RETOLD_AT_ONCE = 2000


class Demand:
    def __init__(self, books: Books, reservations: Reservations, changed: Callable[[str], None]) -> None:
        """`changed` is told each pod whose reason for waiting may be a new one."""
        self._books = books
        self._reservations = reservations
        self._changed = changed
        self._reblocked: dict[Batch | Cohort, None] = {}
        self._to_retell: list[str] = []
        self._retell_at = 0.0
        self.line = Line(
            books, reservations, lambda batch: True, planned=True, reblocked=self._reblocked.setdefault
        )
        # Most pods are bound before there is time to plan for them, so they join the line late.
        self._newcomers: Backlog[str] = Backlog()
        self._changed_payers: dict[Stamp, bool] = {}
        self._tree_version = books.queues.version
        self._wanted = books.asides.wanted

    def update(self, key: str, *, in_line: bool, moved: bool) -> None:
        """Follow a waiter: say whether it is in the first line, and whether its batch there is new."""
        asks = in_line and key not in self._wanted
        if key in self.line.batch_of and (moved or not asks):
            self.line.remove(key)
        if asks and key not in self.line.batch_of:
            self._newcomers.add(key)
        else:
            self._newcomers.discard(key)

    def payers_changed(self, payers: dict[Stamp, bool]) -> None:
        if self._wanted or self.line.batch_of:
            for payer, freed in payers.items():
                self._changed_payers[payer] = freed or self._changed_payers.get(payer, False)

    def plan(self, effort: Effort, settle: Callable[[Effort], bool]) -> bool:
        """Bring the set of wanted pods up to date. Return whether that is done."""
        books = self._books
        if self._tree_version != books.queues.version:
            self._tree_version = books.queues.version
            payers = (waiter.home.stamp for waiter in self._wanted.values())
            self._changed_payers = dict.fromkeys(payers, False) | self._changed_payers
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
        if self._reblocked and now >= self._retell_at and not self._to_retell:
            self._to_retell = [uid for pods in self._reblocked for uid in pods.uids()][::-1]
            self._reblocked.clear()
            self._retell_at = now + max(_RETELL_SECONDS, len(self._to_retell) / _RETOLD_PER_SECOND)
        for _ in range(min(len(self._to_retell), _RETOLD_AT_ONCE)):
            self._changed(self._to_retell.pop())

    def next_wakeup(self) -> float | None:
        if self._to_retell:
            return 0.0
        return self._retell_at if self._reblocked else None

    def _admit_newcomer(self) -> None:
        waiter = self._books.waiter(self._newcomers.take())
        assert waiter is not None
        self.line.add(waiter)

    def _offer(self, batch: Batch) -> None:
        if blocker := self.line.quota_blocker(batch):
            self.line.sleep(batch, blocker)
        else:
            self._books.asides.want(batch.pods.first(), batch.first())

    def _follow_payer(self) -> None:
        """Wake what a change in one payer's totals lets through, and withdraw what it crowds out."""
        payer, freed = self._changed_payers.popitem()
        if freed:
            self.line.accounts_eased(shared_keys(payer.queue, payer.user, payer.group))
        queue = self._books.queues.by_path.get(payer.queue)
        for limit in limits_of(queue, payer) if queue and self._wanted else ():
            if excess := self._excess(limit):
                for uid in excess:
                    self._books.asides.want(uid, None)
                self._changed_payers[payer] = False
                return

    def _excess(self, limit: Limit) -> list[str]:
        """Pick wanted pods whose withdrawal brings one of the limit's totals back within it."""
        ledger = self._books.ledger
        account = ledger.account(limit.account)
        # No waiter has more kept from it than this.
        at_most = self._reservations.quota(limit.account, LOWEST, self._wanted)
        for resource, wanted in account.wanted().items():
            most = limit.quota.max.get(resource)
            if most is None:
                continue
            over, excess = account.used.get(resource, 0) + wanted - most, []
            for key in account.last_wanted_first():
                if over + at_most.get(resource, 0) <= 0:
                    break
                amount = dict(ledger.charges[key].resources).get(resource)
                if amount and (over > 0 or over + self._reserved(limit, key).get(resource, 0) > 0):
                    excess.append(key)
                    over -= amount
            if excess:
                return excess
        over = len(account.running) + account.hopeful - limit.quota.max_applications
        if limit.quota.max_applications and over + at_most.get(APPS, 0) > 0:
            for key in account.last_wanted_first():
                app = self._wanted[key].home.stamp.app
                keys = list(ledger.app(app).last_wanted_first()) if app not in account.running else []
                if keys and all(over + self._reserved(limit, each).get(APPS, 0) > 0 for each in keys):
                    return keys
        return []

    def _reserved(self, limit: Limit, key: str) -> Amounts:
        standing = self._reservations.standing(self._wanted[key])
        return self._reservations.quota(limit.account, standing, self._wanted)
