"""The ledger: every total the scheduler has, and the only code that adds or subtracts.

Invariants:
- A key has at most one charge, and `set` is the only way to change it.
- Every total is the sum of the charges that name it, so it cannot depend on the order they came in.
- An account exists exactly while a charge names it. Nodes go by name, whether or not the Node exists.
- Nothing is refused here. Limits are for whoever proposes a placement.
"""

from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.containers import Backlog, Tally, count_in_each
from moorage.scheduler.marks import Mark, MarkBook, Marks
from moorage.scheduler.resources import Amounts, Resources, adjust, adjust_each
from moorage.scheduler.shapes import Port
from moorage.scheduler.stamps import Stamp, lineage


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
    # Of a wanted pod.
    priority: int = 0
    tenure: Tenure = Tenure.ORDINARY
    # A wanted gang's members are pending in their own right.
    pending: bool = True
    marks: Marks = ()


class AccountKey(NamedTuple):
    """A queue, or one user or group within a queue, or an application (which has no queue here)."""

    kind: Literal["queue", "user", "group", "app"]
    name: str
    queue: str


class Usage:
    __slots__ = ("evicted", "held", "leaving", "promised", "stuck", "used")

    def __init__(self) -> None:
        self.used: Amounts = {}
        # Parts of what is used. What is evicted is leaving too.
        self.held: Amounts = {}
        self.promised: Amounts = {}
        self.leaving: Amounts = {}
        self.evicted: Amounts = {}
        self.stuck: Amounts = {}

    def projected(self, resource: str) -> int:
        """Return what will be used once the pods that are leaving have gone."""
        return self.used.get(resource, 0) - self.leaving.get(resource, 0)

    def present(self, resource: str) -> int:
        """Return what is used now, which a promise is not."""
        return self.used.get(resource, 0) - self.promised.get(resource, 0)


class Account(Usage):
    __slots__ = ("payers", "pending", "planned_apps", "running", "wanted_at")

    def __init__(self) -> None:
        super().__init__()
        # Kept for queues and applications only. It includes what is wanted.
        self.pending: Amounts = {}
        # By priority: the total of the wanted charges, and their keys, oldest first.
        self.wanted_at: dict[int, tuple[Amounts, dict[str, None]]] = {}
        # The applications that take room, and those together with the ones that want some.
        self.running: Tally[str] = Tally()
        self.planned_apps: Tally[str] = Tally()
        self.payers = 0

    def wanted(self, least_priority: int | None = None) -> Amounts:
        total: Amounts = {}
        for priority, (amounts, _) in self.wanted_at.items():
            if least_priority is None or priority >= least_priority:
                adjust(total, amounts.items(), 1)
        return total

    def planned(self) -> Amounts:
        """Return what would be used if every wanted pod had a node."""
        total = self.wanted()
        adjust(total, self.used.items(), 1)
        return total

    def last_wanted_first(self) -> Iterator[str]:
        """Yield the keys of the wanted charges, lowest priority first and then newest."""
        for priority in sorted(self.wanted_at):
            yield from reversed(self.wanted_at[priority][1])


class NodeAccount(Usage):
    __slots__ = ("fixed", "foreign", "keys", "marks", "ports")

    def __init__(self) -> None:
        super().__init__()
        # Further parts of what is used.
        self.foreign: Amounts = {}
        self.fixed: Amounts = {}
        self.ports: Tally[Port] = Tally()
        self.marks: Tally[Mark] = Tally()
        self.keys: dict[str, None] = {}


class _Tab:
    """The accounts that one payer's charges go to."""

    __slots__ = ("accounts", "charges", "pending", "placed", "planned", "used")

    def __init__(self, accounts: tuple[Account, ...], with_pending: int) -> None:
        self.accounts = accounts
        self.used = [account.used for account in accounts]
        self.pending = [account.pending for account in accounts[:with_pending]]
        self.charges = 0
        self.placed = 0
        self.planned = 0


_running, _planned_apps = attrgetter("running"), attrgetter("planned_apps")
_FREED_PER_STEP = 10
_UNMOVABLE = Tenure.FIXED, Tenure.STUCK
_NO_ACCOUNT = Account()
_NO_NODE = NodeAccount()
_TAKEN = Stage.IN_FLIGHT, Stage.BOUND
_STAGE_PARTS = {Stage.HELD: ("held",), Stage.PROMISED: ("promised",)}
_TENURE_PARTS = {
    Tenure.STUCK: ("stuck",),
    Tenure.LEAVING: ("leaving",),
    Tenure.EVICTED: ("leaving", "evicted"),
}


def app_key(app: str) -> AccountKey:
    return AccountKey("app", app, "")


@lru_cache(maxsize=16384)
def shared_keys(queue: str, user: str, group: str) -> tuple[AccountKey, ...]:
    """Return the accounts that a payer shares with others, the queues first."""
    holders: list[tuple[Literal["queue", "user", "group"], str]] = [("queue", ""), ("user", user)]
    if group:
        holders.append(("group", group))
    return tuple(AccountKey(kind, name, path) for kind, name in holders for path in lineage(queue))


class Ledger:
    def __init__(self) -> None:
        self.charges: dict[str, Charge] = {}
        self.accounts: dict[AccountKey, Account] = {}
        self.nodes: dict[str, NodeAccount] = {}
        self.marks = MarkBook()
        # What is set aside and has no node.
        self.nodeless: Amounts = {}
        self._tabs: dict[Stamp, _Tab] = {}
        self._changed_nodes: dict[str, bool] = {}
        self._changed_payers: dict[Stamp, bool] = {}
        # While a health check is under way, the keys that have changed under it.
        self.journal: Backlog[str] | None = None

    def account(self, key: AccountKey) -> Account:
        return self.accounts.get(key, _NO_ACCOUNT)

    def node(self, name: str) -> NodeAccount:
        return self.nodes.get(name, _NO_NODE)

    def takes_room(self, payer: Stamp, *, planned: bool) -> bool:
        tab = self._tabs.get(payer)
        return tab is not None and bool(tab.planned if planned else tab.placed)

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
            if old is not None and _same_room(old, charge):
                return
        moves = old is None or charge is None or old.payer != charge.payer
        if charge is not None and moves:
            self._open(charge.payer)
        if old is not None:
            self._apply(key, old, -1)
        if charge is not None:
            self._apply(key, charge, 1)
        if old is not None and moves:
            self._close(old.payer)

    def adopt(self, other: "Ledger") -> None:
        """Replace everything with the contents of another ledger, and report all of it as changed."""
        self._changed_nodes.update(dict.fromkeys((*self.nodes, *other.nodes), True))
        self._changed_payers.update(dict.fromkeys((*self._tabs, *other._tabs), True))
        self.charges, self.accounts, self.nodes = other.charges, other.accounts, other.nodes
        self.nodeless, self._tabs, self.marks = other.nodeless, other._tabs, other.marks

    def dismantle(self) -> Iterator[None]:
        """Throw everything away in slices, since freeing a large ledger at once is a long pause."""
        tables: tuple[dict[Any, Any], ...] = self.charges, self._tabs, self.accounts, self.nodes
        for table in (self._changed_payers, *tables):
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
        payer, resources, waits = charge.payer, charge.resources, charge.stage is Stage.WAITING
        freed = sign < 0 and not waits
        if charge.node:
            self._apply_to_node(key, charge, sign)
            self._changed_nodes[charge.node] = freed or self._changed_nodes.get(charge.node, False)
        if payer is None:
            return
        self._changed_payers[payer] = freed or self._changed_payers.get(payer, False)
        tab, edge = self._tabs[payer], 1 if sign > 0 else 0
        if waits or charge.stage is Stage.WANTED:
            if charge.pending:
                adjust_each(tab.pending, resources, sign)
            if waits:
                return
            for account in tab.accounts:
                total, keys = account.wanted_at.setdefault(charge.priority, ({}, {}))
                adjust(total, resources, sign)
                _list(keys, key, sign)
                if not keys:
                    del account.wanted_at[charge.priority]
        else:
            adjust_each(tab.used, resources, sign)
            for part in _parts(charge):
                adjust_each([getattr(account, part) for account in tab.accounts], resources, sign)
            if not charge.node:
                adjust(self.nodeless, resources, sign)
            tab.placed += sign
            if tab.placed == edge:
                count_in_each(map(_running, tab.accounts), payer.app, sign)
        tab.planned += sign
        if tab.planned == edge:
            count_in_each(map(_planned_apps, tab.accounts), payer.app, sign)

    def _apply_to_node(self, key: str, charge: Charge, sign: int) -> None:
        node = self.nodes.get(charge.node)
        if node is None:
            node = self.nodes[charge.node] = NodeAccount()
        adjust(node.used, charge.resources, sign)
        for part in _parts(charge):
            adjust(getattr(node, part), charge.resources, sign)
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

    def _open(self, payer: Stamp | None) -> None:
        if payer is None:
            return
        tab = self._tabs.get(payer)
        if tab is None:
            accounts = []
            for key in _keys(payer):
                account = self.accounts.get(key)
                if account is None:
                    account = self.accounts[key] = Account()
                account.payers += 1
                accounts.append(account)
            tab = self._tabs[payer] = _Tab(tuple(accounts), 1 + len(lineage(payer.queue)))
        tab.charges += 1

    def _close(self, payer: Stamp | None) -> None:
        if payer is None:
            return
        tab = self._tabs[payer]
        tab.charges -= 1
        if tab.charges:
            return
        del self._tabs[payer]
        for key, account in zip(_keys(payer), tab.accounts, strict=True):
            account.payers -= 1
            if not account.payers:
                del self.accounts[key]


def _keys(payer: Stamp) -> tuple[AccountKey, ...]:
    return app_key(payer.app), *shared_keys(payer.queue, payer.user, payer.group)


def _same_room(one: Charge, other: Charge) -> bool:
    """No total tells a bind in flight from one that has landed."""
    return one.stage in _TAKEN and other.stage in _TAKEN and replace(one, stage=other.stage) == other


def _parts(charge: Charge) -> tuple[str, ...]:
    """Name the parts of a Usage that a charge is in."""
    return _STAGE_PARTS.get(charge.stage) or _TENURE_PARTS.get(charge.tenure, ())


def _list(keys: dict[str, None], key: str, sign: int) -> None:
    if sign > 0:
        keys[key] = None
    else:
        del keys[key]
