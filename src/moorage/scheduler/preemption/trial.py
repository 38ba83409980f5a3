"""A what-if over the ledger: one waiter seated, and some victims gone. It changes nothing real."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache

from moorage.scheduler.accounts import AccountKey, Usage, shared_keys
from moorage.scheduler.books import Books
from moorage.scheduler.ledger import Stage, Tenure
from moorage.scheduler.limits import APPS, Limit, crowded_out, limits_of
from moorage.scheduler.marks import Marks
from moorage.scheduler.preemption.costs import Victim
from moorage.scheduler.resources import Amounts, adjust
from moorage.scheduler.shapes import Shape
from moorage.scheduler.stamps import lineage
from moorage.scheduler.waiters import Hold, Waiter


class Trial:
    def __init__(self, books: Books, waiter: Waiter, *, now: bool = False) -> None:
        """Look at the time when the pods that are leaving have gone or, with `now`, at the present.

        Either way, the waiter's own promises do not count against it.
        """
        self._books = books
        self._now = now
        self.waiter = waiter
        self.limits = list(limits_of(waiter.home.queue, waiter.home.stamp))
        self.victims: dict[str, Victim] = {}
        self.spent: Counter[Hashable] = Counter()
        self._seats: dict[str, list[Shape]] = {}
        self._rooms: dict[str, Amounts] = {}
        self._freed: dict[AccountKey, Amounts] = {}
        self._promised: dict[AccountKey, Amounts] = {}
        # Kept only for a waiter with ties: the marks as they would be, and those of each seat.
        self.scene = books.judge.scene(promised=not now, leaving=now) if waiter.ask.needs.tied else None
        self._marks: dict[str, list[Marks]] = {}
        if waiter.key in books.asides.claims and not now:
            for node in dict.fromkeys(books.asides.claims[waiter.key].nodes) if self.scene else ():
                for promise in self.promises_on(node):
                    self._mark(node, promise.shape.marks, -1, promise=True)
            stamp, total = waiter.home.stamp, dict(waiter.ask.needs.resources)
            self._promised = dict.fromkeys(shared_keys(stamp.queue, stamp.user, stamp.group), total)

    def seat(self, node: str, shape: Shape) -> None:
        self._seats.setdefault(node, []).append(shape)
        adjust(self.room(node), shape.resources, -1)
        if self.scene is not None:
            self._marks.setdefault(node, []).append(self._books.judge.seat(shape, node, self.scene))

    def seat_all(self, plan: Sequence[str]) -> None:
        for shape, node in zip(self.waiter.ask.needs.seats, plan, strict=True):
            self.seat(node, shape)

    def unseat(self, node: str) -> None:
        adjust(self.room(node), self._seats[node].pop().resources, 1)
        if self.scene is not None:
            self._mark(node, self._marks[node].pop(), -1)

    def take(self, victim: Victim) -> None:
        self.victims[victim.key] = victim
        self._count(victim, 1)

    def spare(self, victim: Victim) -> None:
        """Keep a pod, whether this trial took it or the ledger counts it as leaving."""
        self.victims.pop(victim.key, None)
        self._count(victim, -1)

    def room(self, node: str) -> Amounts:
        """Return what is left on a node. It can be below zero."""
        room = self._rooms.get(node)
        if room is None:
            facts, account = self._books.nodes.facts.get(node), self._books.ledger.node(node)
            room = self._rooms[node] = dict(facts.capacity) if facts else {}
            adjust(room, ((resource, self._usage(account, resource)) for resource in account.used), -1)
            for promise in () if self._now else self.promises_on(node):
                adjust(room, promise.shape.resources, 1)
        return room

    def promises_on(self, node: str) -> list[Hold]:
        account, holds = self._books.ledger.node(node), self._books.asides.holds
        found = (holds.get(key) for key in account.keys) if account.promised else ()
        return [
            hold for hold in found if hold and hold.stage is Stage.PROMISED and hold.owner == self.waiter.key
        ]

    def shortage(self, node: str) -> set[str]:
        """Name the resources that the seats on a node lack, and the keys of the pods in their way.

        The waiter's own key stands for whatever else is wrong.
        """
        room, seats = self.room(node), self._seats.get(node, ())
        short = {
            name for name, left in room.items() if left < 0 and any(name in dict(s.resources) for s in seats)
        }
        ports = [port for shape in seats for port in shape.ports]
        if any(port.clashes(other) for index, port in enumerate(ports) for other in ports[:index]):
            short.add(self.waiter.key)
        for key in self._books.ledger.node(node).keys if ports else ():
            others = self._books.ledger.charges[key].ports
            if any(port.clashes(other) for port in ports for other in others) and self._stays(key):
                short.add(key)
        return short | self._against_ties(node) if self.scene else short

    def breaks_ties(self) -> bool:
        """A pod that stays can keep a seat out of a whole zone, so no one node tells."""
        return self.scene is not None and any(map(self._against_ties, self._seats))

    def usage(self, account: AccountKey, resource: str, *, before: bool = False) -> int:
        """Return an account's usage without the waiter, and without the victims unless it is `before`."""
        used = self._usage(self._books.ledger.account(account), resource)
        used -= self._promised.get(account, {}).get(resource, 0)
        freed = self._freed.get(account, {}).get(resource, 0)
        return used - (min(freed, 0) if before else freed)

    def excess(self, limit: Limit) -> set[str]:
        """Name what the waiter would take past a limit."""
        most = limit.quota.max
        over = {
            resource
            for resource, amount in self.waiter.ask.needs.resources
            if resource in most and self.usage(limit.account, resource) + amount > most[resource]
        }
        app = self.waiter.home.stamp.app
        runs = app in self._books.apps.by_key and self._books.apps.by_key[app].stamps
        return over | {APPS} if not runs and crowded_out(self._books.ledger, limit, app) else over

    def quota_shortage(self) -> set[str]:
        return {resource for limit in self.limits for resource in self.excess(limit)}

    def _usage(self, usage: Usage, resource: str) -> int:
        return usage.present(resource) if self._now else usage.projected(resource)

    def _against_ties(self, node: str) -> set[str]:
        assert self.scene is not None
        ledger, families, fits = self._books.ledger, set[Hashable](), True
        for shape, marks in dict.fromkeys(
            zip(self._seats.get(node, ()), self._marks.get(node, ()), strict=True)
        ):
            if shape.ties and not self._books.judge.admits(shape, node, self.scene, marks):
                families.update(shape.ties.eased_by)
                fits = False
        if fits:
            return set()
        others = (key for key in ledger.node(node).keys if key not in self.victims)
        return {
            self.waiter.key,
            *(key for key in others if any(it[0] in families for it in ledger.charges[key].marks)),
        }

    def _mark(self, node: str, marks: Marks, sign: int, *, promise: bool = False) -> None:
        if self.scene is not None:
            (self.scene.add_promise if promise else self.scene.add)(node, marks, sign)

    def _stays(self, key: str) -> bool:
        charge = self._books.ledger.charges[key]
        if charge.stage is Stage.PROMISED:
            mine = self._books.asides.holds[key].owner == self.waiter.key
            return not (self._now or mine or key in self.victims)
        return key not in self.victims and (self._now or charge.tenure < Tenure.LEAVING)

    def _count(self, victim: Victim, sign: int) -> None:
        charge = victim.charge
        adjust(self.room(charge.node), charge.resources, sign)
        self._mark(charge.node, charge.marks, -sign, promise=charge.stage is Stage.PROMISED)
        for shield in victim.shields:
            self.spent[shield.name] += sign
        # A hold that loses its node keeps its quota.
        if charge.payer is not None and charge.stage is Stage.BOUND:
            for account in _queue_keys(charge.payer.queue):
                adjust(self._freed.setdefault(account, {}), charge.resources, sign)


@lru_cache(maxsize=4096)
def _queue_keys(path: str) -> tuple[AccountKey, ...]:
    """Nobody preempts to get within a user's or a group's limit, so victims count only for queues."""
    return tuple(AccountKey("queue", "", each) for each in lineage(path))
