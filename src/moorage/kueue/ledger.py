"""The ledger: each Workload's one charge, and the totals of the queues. Only `set` adds or subtracts."""

from collections import Counter
from enum import IntEnum

from msgspec import Struct

from moorage.kueue.catalog import Catalog
from moorage.kueue.quota import Slot, View


class Stage(IntEnum):
    PENDING = 0
    # For a preemptor, while its victims stop.
    PROMISED = 1
    IN_FLIGHT = 2
    RESERVED = 3
    ADMITTED = 4


class Charge(Struct, frozen=True, gc=False):
    stage: Stage
    # Queues go by name, so usage outlives their objects. A LocalQueue's is `namespace/name`.
    cluster_queue: str
    local_queue: str
    amounts: dict[Slot, int] = {}
    priority: int = 0
    # It is being evicted.
    leaving: bool = False

    @property
    def views(self) -> tuple[View, ...]:
        if self.stage is Stage.PROMISED:
            return View.ALL, View.SOON
        return (View.ALL, View.NOW) if self.leaving else tuple(View)


class Account:
    __slots__ = ("admitted", "by_priority", "counts", "reserved")

    def __init__(self) -> None:
        self.counts: Counter[Stage] = Counter()
        # As the Workloads' own statuses show them. What is admitted is reserved too.
        self.reserved: Counter[Slot] = Counter()
        self.admitted: Counter[Slot] = Counter()
        # The UIDs of the Workloads that hold a reservation.
        self.by_priority: dict[int, dict[str, None]] = {}

    @property
    def pending(self) -> int:
        return sum(count for stage, count in self.counts.items() if stage < Stage.RESERVED)

    @property
    def admitted_count(self) -> int:
        return self.counts[Stage.ADMITTED]

    @property
    def reserving(self) -> int:
        return self.counts[Stage.RESERVED] + self.counts[Stage.ADMITTED]


_EMPTY = Account()


class Ledger:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.charges: dict[str, Charge] = {}
        # Of both kinds of queue. Only a LocalQueue's key has a slash.
        self.accounts: dict[str, Account] = {}
        # The queues whose totals changed, and whether each gave quota up.
        self.changed: dict[str, bool] = {}

    def account(self, queue: str) -> Account:
        return self.accounts.get(queue, _EMPTY)

    def set(self, uid: str, charge: Charge | None) -> None:
        old = self.charges.get(uid)
        if charge == old:
            return
        if old is not None:
            del self.charges[uid]
            self._apply(uid, old, -1)
            kept = charge is not None and (charge.cluster_queue, charge.amounts) == (
                old.cluster_queue,
                old.amounts,
            )
            self.changed[old.cluster_queue] |= bool(old.amounts) and not kept
        if charge is not None:
            self.charges[uid] = charge
            self._apply(uid, charge, 1)

    def fill_tree(self) -> None:
        """Put every charge into a tree that has just been rebuilt."""
        for charge in self.charges.values():
            self._apply_to_tree(charge, 1)

    def _apply(self, uid: str, charge: Charge, sign: int) -> None:
        self._apply_to_tree(charge, sign)
        for name in (charge.cluster_queue, charge.local_queue):
            self.changed.setdefault(name, False)
            account = self.accounts.get(name) or self.accounts.setdefault(name, Account())
            account.counts[charge.stage] += sign
            if charge.stage >= Stage.RESERVED:
                for slot, amount in charge.amounts.items():
                    account.reserved[slot] += sign * amount
                    account.admitted[slot] += sign * amount * (charge.stage is Stage.ADMITTED)
                uids = account.by_priority.setdefault(charge.priority, {})
                if sign > 0:
                    uids[uid] = None
                elif len(uids) > 1:
                    del uids[uid]
                else:
                    del account.by_priority[charge.priority]
            if not account.counts.total():
                del self.accounts[name]

    def _apply_to_tree(self, charge: Charge, sign: int) -> None:
        if charge.amounts and (queue := self._catalog.queues.get(charge.cluster_queue)):
            queue.node.add(charge.amounts, sign, charge.views)
