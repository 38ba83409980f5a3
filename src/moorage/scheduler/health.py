"""The health check: work the ledger out again from the facts, compare, and on any difference start over.

It runs in slices while scheduling goes on. The ledger journals the keys that change meanwhile, and the
totals are compared only at a moment when the copy has caught up with all of them.
"""

from collections.abc import Iterator

from msgspec import Struct

from moorage.model.commands import Notify, Ref
from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.scheduler.books import Books
from moorage.scheduler.ledger import Account, Ledger, NodeAccount, Usage

_MAX_NAMED = 10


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
        self._copy: Ledger | None = None
        self._keys: list[str] = []
        self._nodes: list[str] = []
        self._wrong_charges: dict[str, None] = {}
        self._wrong_nodes: dict[str, None] = {}

    def next_wakeup(self) -> float | None:
        interval = self._books.settings.health_check_seconds
        if self._copy is not None:
            return 0.0
        if interval <= 0:
            return None
        return self.last.time + interval if self.last else 0.0

    def run(self, effort: Effort) -> bool:
        """Do a slice, with the books settled. Return whether the ledger was rebuilt."""
        books, due = self._books, self.next_wakeup()
        if due is None or effort.now < due:
            return False
        if self._copy is None:
            self._copy, books.ledger.journal = Ledger(), Backlog()
            self._keys, self._nodes = books.keys(), list(books.nodes.facts)
        copy, journal = self._copy, books.ledger.journal
        assert journal is not None
        while self._nodes and effort.step():
            if not books.nodes.agrees(name := self._nodes.pop()):
                self._wrong_nodes[name] = None
        while (self._keys or journal) and effort.step():
            key = self._keys.pop() if self._keys else journal.take()
            charge = books.charge(key)
            copy.set(key, charge)
            if charge != books.ledger.charges.get(key):
                self._wrong_charges[key] = None
        return not (self._nodes or self._keys or journal) and self._conclude(copy, effort.now)

    def _conclude(self, copy: Ledger, now: float) -> bool:
        ledger = self._books.ledger
        self._wrong_charges.update(dict.fromkeys(sorted(ledger.charges.keys() ^ copy.charges.keys())))
        for name in ledger.nodes | copy.nodes:
            if _node_totals(ledger.node(name)) != _node_totals(copy.node(name)):
                self._wrong_nodes[name] = None
        accounts = tuple(
            " ".join(filter(None, key))
            for key in ledger.accounts | copy.accounts
            if _totals(ledger.account(key)) != _totals(copy.account(key))
        )
        accounts += ("marks",) if ledger.marks.families != copy.marks.families else ()
        self.last = found = Checkup(now, tuple(self._wrong_charges), accounts, tuple(self._wrong_nodes))
        self._copy = ledger.journal = None
        self._wrong_charges, self._wrong_nodes = {}, {}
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


def _totals(account: Account) -> tuple[object, ...]:
    return _usage(account), account.pending, account.wanted_at, account.running, account.planned_apps


def _node_totals(node: NodeAccount) -> tuple[object, ...]:
    return _usage(node), node.foreign, node.fixed, node.ports, node.marks, node.keys


def _usage(usage: Usage) -> tuple[object, ...]:
    return usage.used, usage.held, usage.promised, usage.leaving, usage.evicted, usage.stuck
