"""Preemptors, from their claim until they start. They are out of line, and look only at their own room."""

from collections.abc import Callable, Iterator

from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.scheduler.accounts import AccountKey, shared_keys
from moorage.scheduler.books import Books, Changes
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.ledger import Stage
from moorage.scheduler.preemption.trial import Trial
from moorage.scheduler.reservations.table import Reservations
from moorage.scheduler.sweep import Sweep
from moorage.scheduler.waiters import Waiter

_REVIEW_STEPS = 8


class Claims:
    def __init__(
        self,
        books: Books,
        finder: NodeFinder,
        reservations: Reservations,
        launch: Callable[[str, list[str], Effort], None],
        lost: Callable[[str], None],
    ) -> None:
        """`lost` is told of each claim that would not hold even once its victims have gone."""
        self._books = books
        self._finder = finder
        self._reservations = reservations
        self._launch = launch
        self._lost = lost
        self.due: Backlog[str] = Backlog()
        self.sweep = Sweep(self._review_all, rest_seconds=1.0)
        # The claims that have their nodes and wait for quota.
        self._short: dict[AccountKey, Backlog[str]] = {}

    def follow(self, changes: Changes) -> None:
        books = self._books
        if not books.asides.claims:
            self._short.clear()
            return
        for node in (*changes.reshaped, *changes.nodes):
            account = books.ledger.node(node)
            for key in account.keys if account.promised else ():
                if (hold := books.asides.holds.get(key)) and hold.stage is Stage.PROMISED:
                    self.due.add(hold.owner)
        for payer, freed in changes.payers.items() if self._short else ():
            for shared in shared_keys(payer.queue, payer.user, payer.group) if freed else ():
                self._wake_next(shared)

    def review_next(self, effort: Effort) -> None:
        books, key = self._books, self.due.take()
        claim, waiter = books.asides.claims.get(key), books.waiter(key)
        if claim is None or waiter is None:
            return
        effort.steps -= _REVIEW_STEPS + waiter.ask.needs.effort
        present = Trial(books, waiter, now=True)
        blocking = [limit.account for limit in present.limits if present.excess(limit)]
        sound = self._finder.suits(waiter.ask.needs, claim.nodes)
        if not blocking and (
            plan := list(claim.nodes) if sound and _fits(present, claim.nodes) else self._elsewhere(waiter)
        ):
            self._launch(waiter.key, plan, effort)
            for limit in present.limits:
                self._wake_next(limit.account)
            return
        projected = Trial(books, waiter)
        if not sound or projected.quota_shortage() or not _fits(projected, claim.nodes):
            self._lost(key)
        elif blocking:
            self._short.setdefault(blocking[0], Backlog()).add(key)

    def _review_all(self) -> Iterator[int]:
        """Limits may have changed under them, and room may have come up elsewhere."""
        self.due.extend(self._books.asides.claims)
        yield _REVIEW_STEPS * len(self.due)

    def _elsewhere(self, waiter: Waiter) -> list[str] | None:
        return self._finder.place(
            waiter.ask.needs, self._reservations.room(self._reservations.standing(waiter))
        )

    def _wake_next(self, account: AccountKey) -> None:
        """One at a time, so that a thousand victims do not each wake a thousand claims."""
        waiting = self._short.get(account)
        while waiting:
            if (key := waiting.take()) in self._books.asides.claims:
                self.due.add(key)
                return
        self._short.pop(account, None)


def _fits(trial: Trial, plan: tuple[str, ...]) -> bool:
    trial.seat_all(plan)
    return not any(map(trial.shortage, dict.fromkeys(plan)))
