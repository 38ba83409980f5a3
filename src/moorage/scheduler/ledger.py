"""The ledger: every total the scheduler has, and the only code that adds or subtracts.

Invariants:
- A key has at most one charge, and `set` is the only way to change it.
- Every total is the sum of the charges that name it, so it cannot depend on the order they came in.
- An account exists exactly while a charge names it. Nodes go by name, whether or not the Node exists.
- Nothing is refused here. Limits are for whoever proposes a placement.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.containers import Backlog, Tally, count_in_each
from moorage.scheduler.accounts import NOTHING, Account, AccountKey, NodeAccount, Usage, shared_keys
from moorage.scheduler.marks import MarkBook, Marks
from moorage.scheduler.resources import Amounts, Resources, adjust, adjust_each
from moorage.scheduler.shapes import Port
from moorage.scheduler.stamps import Stamp, lineage

K = TypeVar("K")


class Stage(IntEnum):
    WAITING = 0
    # Waiting, with quota set aside on paper so that an autoscaler may be asked for a node.
    WANTED = 1
    # From here on a charge counts as used. This one is for a preemptor, and overlaps its victims.
    PROMISED = 2
    # For a member of a started gang. It counts against quota even while it has no node.
    HELD = 3
    IN_FLIGHT = 4
    BOUND = 5


# Looking up an enum's member takes as long as a call.
WAITING, WANTED, IN_FLIGHT, BOUND = Stage.WAITING, Stage.WANTED, Stage.IN_FLIGHT, Stage.BOUND


class Tenure(IntEnum):
    """How long a bound pod will stay."""

    ORDINARY = 0
    # A DaemonSet's pod or a static one: it stays as long as its node.
    FIXED = 1
    # Long past its grace period. Nobody should wait for its room, but it does its queue no good.
    STUCK = 2
    LEAVING = 3
    # Leaving because we preempted it.
    EVICTED = 4


class Charge(Struct, frozen=True, gc=False):
    stage: Stage
    # None for a pod that no queue pays for.
    payer: Stamp | None
    resources: Resources
    # Empty until it takes room on a node.
    node: str = ""
    ports: tuple[Port, ...] = ()
    marks: Marks = ()
    tenure: Tenure = Tenure.ORDINARY
    # Of a wanted pod.
    priority: int = 0
    # A wanted gang's members are pending in their own right.
    pending: bool = True


class _Path(Struct, gc=False):
    """The accounts of one queue, user and group, which their applications share."""

    accounts: tuple[Account, ...]
    # Parts of those accounts, listed once since every charge goes through them.
    used: list[Amounts]
    pending: list[Amounts]
    running: list[Tally[str]]
    tabs: int = 0


class _Tab(Struct, gc=False):
    """One payer's accounts, and how many charges it has: in all, that take room, and that want some."""

    own: Account
    path: _Path
    charges: int = 0
    placed: int = 0
    wanted: int = 0


_FREED_PER_STEP = 10
_UNMOVABLE = Tenure.FIXED, Tenure.STUCK
_NO_ACCOUNT = Account()
_NO_NODE = NodeAccount()
_STAGE_PARTS = {Stage.HELD: ("held",), Stage.PROMISED: ("promised",)}
_TENURE_PARTS = {
    Tenure.STUCK: ("stuck",),
    Tenure.LEAVING: ("leaving",),
    Tenure.EVICTED: ("leaving", "evicted"),
}


class Ledger:
    def __init__(self) -> None:
        self.charges: dict[str, Charge] = {}
        self.accounts: dict[AccountKey, Account] = {}
        self.apps: dict[str, Account] = {}
        self.nodes: dict[str, NodeAccount] = {}
        self.marks = MarkBook()
        # What is set aside and has no node.
        self.nodeless: Amounts = {}
        self._tabs: dict[Stamp, _Tab] = {}
        self._paths: dict[tuple[str, str, str], _Path] = {}
        self._changed_nodes: dict[str, bool] = {}
        self._changed_payers: dict[Stamp, bool] = {}
        # While a health check is under way, the keys that have changed under it.
        self.journal: Backlog[str] | None = None

    def account(self, key: AccountKey) -> Account:
        return self.accounts.get(key, _NO_ACCOUNT)

    def app(self, key: str) -> Account:
        return self.apps.get(key, _NO_ACCOUNT)

    def node(self, name: str) -> NodeAccount:
        return self.nodes.get(name, _NO_NODE)

    def takes_room(self, payer: Stamp, *, planned: bool) -> bool:
        tab = self._tabs.get(payer)
        return tab is not None and bool(tab.placed or (planned and tab.wanted))

    def set(self, key: str, charge: Charge | None) -> None:
        """Take out the charge that `key` had, and put this one in."""
        old = self.charges.get(key)
        if charge == old:
            return
        if self.journal is not None:
            self.journal.add(key)
        if charge is None:
            del self.charges[key]
        else:
            self.charges[key] = charge
            # No total tells a bind in flight from one that has landed.
            if old and old.stage is IN_FLIGHT and replace(old, stage=BOUND) == charge:
                return
        before, after = old.payer if old else None, charge.payer if charge else None
        moves = before is not after and before != after
        if moves and after is not None:
            self._open(after)
        if old is not None:
            self._apply(key, old, -1)
        if charge is not None:
            self._apply(key, charge, 1)
        if moves and before is not None:
            self._close(before)

    def adopt(self, other: "Ledger") -> None:
        """Replace everything with the contents of another ledger, and report all of it as changed."""
        self._changed_nodes.update(dict.fromkeys((*self.nodes, *other.nodes), True))
        self._changed_payers.update(dict.fromkeys((*self._tabs, *other._tabs), True))
        self.charges, self.accounts, self.apps = other.charges, other.accounts, other.apps
        self.nodes, self.nodeless, self.marks = other.nodes, other.nodeless, other.marks
        self._tabs, self._paths = other._tabs, other._paths

    def dismantle(self) -> Iterator[None]:
        """Throw everything away in slices, since freeing a large ledger at once is a long pause."""
        tables: tuple[dict[Any, Any], ...] = self.charges, self._tabs, self._paths, self.accounts, self.apps
        for table in (self._changed_payers, *tables, self.nodes):
            while table:
                for _ in range(min(len(table), _FREED_PER_STEP)):
                    table.popitem()
                yield

    def has_news_of(self, node: str) -> bool:
        return node in self._changed_nodes

    def take_changes(self) -> tuple[dict[str, bool], dict[Stamp, bool]]:
        """Return the nodes and payers whose totals changed since the last call, and if they gave room up."""
        changes = self._changed_nodes, self._changed_payers
        self._changed_nodes, self._changed_payers = {}, {}
        return changes

    def _apply(self, key: str, charge: Charge, sign: int) -> None:
        payer, resources, stage = charge.payer, charge.resources, charge.stage
        if stage <= WANTED and payer is not None:
            self._changed_payers.setdefault(payer, False)
            tab = self._tabs[payer]
            if charge.pending:
                adjust_each((tab.own.pending, *tab.path.pending), resources, sign)
            if stage is WANTED:
                self._changed_payers[payer] |= sign < 0
                _want(tab, payer.app, key, charge, sign)
            return
        freed = sign < 0
        parts = _STAGE_PARTS.get(stage) or _TENURE_PARTS.get(charge.tenure, ())
        if charge.node:
            self._apply_to_node(key, charge, parts, sign)
            self._changed_nodes[charge.node] = freed or self._changed_nodes.get(charge.node, False)
        if payer is None:
            return
        self._changed_payers[payer] = freed or self._changed_payers.get(payer, False)
        tab = self._tabs[payer]
        adjust_each((tab.own.used, *tab.path.used), resources, sign)
        for part in parts:
            for account in (tab.own, *tab.path.accounts):
                _adjust_part(account, part, resources, sign)
        if not charge.node:
            adjust(self.nodeless, resources, sign)
        tab.placed += sign
        if tab.placed == (sign > 0):
            _run(tab, payer.app, sign)

    def _apply_to_node(self, key: str, charge: Charge, parts: tuple[str, ...], sign: int) -> None:
        node = self.nodes.get(charge.node)
        if node is None:
            node = self.nodes[charge.node] = NodeAccount()
        adjust(node.used, charge.resources, sign)
        for part in parts:
            _adjust_part(node, part, charge.resources, sign)
        if charge.payer is None:
            adjust(node.foreign, charge.resources, sign)
        if charge.tenure in _UNMOVABLE:
            adjust(node.fixed, charge.resources, sign)
        for port in charge.ports:
            node.ports.count(port, sign)
        for mark in charge.marks:
            node.marks.count(mark, sign)
            promised, leaving = charge.stage is Stage.PROMISED, charge.tenure >= Tenure.LEAVING
            self.marks.count(mark, charge.node, sign, promised=promised, leaving=leaving)
        _list(node.keys, key, sign)
        if not node.keys:
            del self.nodes[charge.node]

    def _open(self, payer: Stamp) -> None:
        tab = self._tabs.get(payer)
        if tab is None:
            name = payer.queue, payer.user, payer.group
            path = self._paths.get(name) or self._open_path(name)
            path.tabs += 1
            tab = self._tabs[payer] = _Tab(_hold(self.apps, payer.app), path)
        tab.charges += 1

    def _open_path(self, name: tuple[str, str, str]) -> _Path:
        accounts = tuple(_hold(self.accounts, key) for key in shared_keys(*name))
        path = self._paths[name] = _Path(accounts, [], [], [])
        for account in accounts:
            if not isinstance(account.running, Tally):
                account.running = Tally()
            path.used.append(account.used)
            path.running.append(account.running)
        path.pending = [account.pending for account in accounts[: len(lineage(name[0]))]]
        return path

    def _close(self, payer: Stamp) -> None:
        tab = self._tabs[payer]
        tab.charges -= 1
        if tab.charges:
            return
        del self._tabs[payer]
        _let_go(self.apps, payer.app)
        tab.path.tabs -= 1
        if not tab.path.tabs:
            name = payer.queue, payer.user, payer.group
            del self._paths[name]
            for key in shared_keys(*name):
                _let_go(self.accounts, key)


def _hold(accounts: dict[K, Account], key: K) -> Account:
    account = accounts.get(key)
    if account is None:
        account = accounts[key] = Account()
    account.holders += 1
    return account


def _let_go(accounts: dict[K, Account], key: K) -> None:
    account = accounts[key]
    account.holders -= 1
    if not account.holders:
        del accounts[key]


def _run(tab: _Tab, app: str, sign: int) -> None:
    """Count in a payer that has begun to take room, or count out one that has ceased to."""
    count_in_each(tab.path.running, app, sign)
    for account in tab.path.accounts if tab.own.wanted_at else ():
        if app in account.wanting and account.running.get(app, 0) == (sign > 0):
            account.hopeful -= sign


def _want(tab: _Tab, app: str, key: str, charge: Charge, sign: int) -> None:
    for account in (tab.own, *tab.path.accounts):
        wanted_at = cast(dict[int, tuple[Amounts, dict[str, None]]], account.wanted_at or {})
        total, keys = wanted_at.setdefault(charge.priority, ({}, {}))
        adjust(total, charge.resources, sign)
        _list(keys, key, sign)
        if not keys:
            del wanted_at[charge.priority]
        account.wanted_at = wanted_at or NOTHING
    tab.wanted += sign
    for account in tab.path.accounts if tab.wanted == (sign > 0) else ():
        wanting = cast(Tally[str], account.wanting or Tally())
        if wanting.count(app, sign) and app not in account.running:
            account.hopeful += sign
        account.wanting = wanting or NOTHING


def _adjust_part(usage: Usage, part: str, resources: Resources, sign: int) -> None:
    total = getattr(usage, part) or {}
    adjust(total, resources, sign)
    setattr(usage, part, total or NOTHING)


def _list(keys: dict[str, None], key: str, sign: int) -> None:
    if sign > 0:
        keys[key] = None
    else:
        del keys[key]
