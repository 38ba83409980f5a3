"""The health check: work the ledger out again from the facts, compare, and on any difference start over.

It runs in slices while scheduling goes on. The ledger journals the keys that change meanwhile, and a
total is compared only at a moment when the copy has caught up with all of them.
"""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import TypeVar

from msgspec import Struct

from moorage.model.commands import Notify, Ref
from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.scheduler.accounts import Account
from moorage.scheduler.books import Books
from moorage.scheduler.ledger import Ledger

K = TypeVar("K")

_APPS_PER_STEP = 50
_MAX_NAMED = 10
_DONE = object()


class Checkup(Struct, frozen=True):
    """What one check found to differ."""

    time: float
    # Entries of the ledger by key, accounts by description, and nodes by name.
    charges: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()

    @property
    def differences(self) -> int:
        return len(self.charges) + len(self.accounts) + len(self.nodes)


class HealthCheck:
    def __init__(self, books: Books, subject: Ref, notices: list[Notify]) -> None:
        """Drift is reported in an Event on `subject`."""
        self._books = books
        self._subject = subject
        self._notices = notices
        self.last: Checkup | None = None
        self.checks = 0
        self.drifts = 0
        self._copy = Ledger()
        self._checking: Iterator[None] | None = None
        self._wrong_charges: dict[str, None] = {}
        self._wrong_accounts: list[str] = []
        self._wrong_nodes: list[str] = []

    def next_wakeup(self) -> float | None:
        interval = self._books.settings.health_check_seconds
        if self._checking is not None:
            return 0.0
        if interval <= 0:
            return None
        return self.last.time + interval if self.last else 0.0

    def run(self, effort: Effort) -> bool:
        """Do a slice, with the books settled. Return whether the ledger was rebuilt."""
        ledger, due = self._books.ledger, self.next_wakeup()
        if due is None or effort.now < due:
            return False
        if self._checking is None:
            self._checking, ledger.journal = self._check(), Backlog()
        while effort.step():
            if ledger.journal:
                self._post(ledger.journal.take())
            elif next(self._checking, _DONE) is _DONE:
                return self._conclude(effort.now)
        return False

    def _check(self) -> Iterator[None]:
        """Each step is taken with the copy caught up with the journal."""
        books, ledger, copy = self._books, self._books.ledger, self._copy
        expected = books.keys()
        while expected:
            self._post(expected.pop())
            yield
        if self._wrong_charges or len(ledger.charges) != len(copy.charges):
            for key in [key for key in ledger.charges if key not in copy.charges]:
                self._post(key)
                yield
        for name in dict.fromkeys((*books.nodes.facts, *ledger.nodes, *copy.nodes)):
            same = ledger.node(name) == copy.node(name)
            if not (same and books.nodes.agrees(name)):
                self._wrong_nodes.append(name)
            yield
        yield from self._compare(ledger.accounts, copy.accounts, str)
        yield from self._compare(ledger.apps, copy.apps, "app {}".format)
        if ledger.marks.families != copy.marks.families:
            self._wrong_accounts.append("marks")
        if not (self._wrong_charges or self._wrong_accounts or self._wrong_nodes):
            ledger.journal = None
            yield from copy.dismantle()

    def _post(self, key: str) -> None:
        charge, entered = self._books.charge(key), self._books.ledger.charges.get(key)
        if charge != entered:
            self._wrong_charges[key] = None
        # Sharing equal charges keeps the copy small, and quick to throw away.
        self._copy.set(key, entered if charge == entered else charge)

    def _compare(
        self, kept: dict[K, Account], afresh: dict[K, Account], name: Callable[[K], str]
    ) -> Iterator[None]:
        """In two passes, since merging large tables is a long step."""
        for key in list(kept):
            if (account := kept.get(key)) != afresh.get(key):
                self._wrong_accounts.append(name(key))
            yield from repeat(None, 1 + len(account.running if account else ()) // _APPS_PER_STEP)
        for key in list(afresh):
            if key in afresh and key not in kept:
                self._wrong_accounts.append(name(key))
            yield

    def _conclude(self, now: float) -> bool:
        wrong = self._wrong_charges, self._wrong_accounts, self._wrong_nodes
        self.last = found = Checkup(now, *map(tuple, wrong))
        for each in wrong:
            each.clear()
        copy, self._copy = self._copy, Ledger()
        self._checking = self._books.ledger.journal = None
        self.checks += 1
        if found.differences:
            self.drifts += 1
            message = f"The books differed from the cluster and were rebuilt: {'; '.join(self._name(found))}"
            self._notices.append(Notify(self._subject, "BooksRebuilt", message, warning=True))
            self._books.rebuild(copy)
        return bool(found.differences)

    def _name(self, found: Checkup) -> Iterator[str]:
        tasks = self._books.tasks
        pods = [str(tasks[key].pod.ref) if key in tasks else key for key in found.charges[:_MAX_NAMED]]
        for what, count, names in (
            ("charges", len(found.charges), pods),
            ("accounts", len(found.accounts), found.accounts),
            ("nodes", len(found.nodes), found.nodes),
        ):
            if count:
                yield f"{count} {what} ({', '.join(names[:_MAX_NAMED])})"
