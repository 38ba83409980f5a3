"""Why a given pod waits, put together from the parts that know."""

from collections.abc import Callable

from msgspec.structs import replace

from moorage.scheduler.books import Books
from moorage.scheduler.demand import Demand
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.gangs.record import State
from moorage.scheduler.limits import beyond_reach, limits_of, refusal_of
from moorage.scheduler.refusals import (
    AwaitingGang,
    AwaitingRoom,
    GangTimedOut,
    LeftToAnother,
    NoNodesForGang,
    NoRequiredNode,
    OverLimit,
    Refusal,
    Unplaceable,
)
from moorage.scheduler.reservations.table import Reservations
from moorage.scheduler.shapes import Bundle
from moorage.scheduler.tasks import Task

RESERVED = "reserved for pods that have waited longer"
FOR_MEMBERS = "needed for the other members, or reserved"
ITS_GANG = "its gang"


class Reasons:
    def __init__(
        self,
        books: Books,
        finder: NodeFinder,
        reservations: Reservations,
        demand: Demand,
        stalled: Callable[[Gang, str], bool],
    ) -> None:
        self._books = books
        self._finder = finder
        self._reservations = reservations
        self._demand = demand
        self._stalled = stalled
        # A gang's members ask one after another.
        self._last: tuple[tuple[str, Bundle, object], NoNodesForGang] | None = None

    def refusal(self, task: Task) -> Refusal | None:
        """Say why an unbound pod waits, or None if its turn has yet to come."""
        books, pod = self._books, task.pod
        gang = books.gang_of(task)
        if gang is not None and gang.fails(pod.uid):
            return GangTimedOut(gang.spec.timeout_seconds)
        if obstacle := books.obstacle(task):
            return obstacle
        if gang is not None and gang.governs(pod):
            return (self._before_start if gang.state is State.WAITING else self._after_start)(gang, pod.uid)
        if claim := books.asides.claims.get(pod.uid):
            return AwaitingRoom(claim.nodes)
        if books.dry_run:
            return self._taken_alone(task)
        if pod.uid not in books.asides.wanted:
            return self._demand.refusal(pod.uid)
        return self._no_node(task)

    def _no_node(self, task: Task) -> Refusal:
        no_node = self._finder.refusal(task.pod.shape, RESERVED)
        return NoRequiredNode(no_node.nodes, no_node.ruled_out) if task.pod.required_node else no_node

    def _taken_alone(self, task: Task) -> Refusal | None:
        """A dry run gives nobody a turn, so it judges the pod as if it were first in line."""
        books, shape = self._books, task.pod.shape
        waiter = books.waiter(task.pod.uid)
        if waiter is None:
            return None
        stamp = waiter.home.stamp
        for limit in limits_of(waiter.home.queue, stamp):
            if refusal := refusal_of(books.ledger, limit, stamp.app, shape.resources, {}):
                return refusal
        return LeftToAnother() if self._finder.fits(shape, books.nodes.free) else self._no_node(task)

    def nomination(self, task: Task) -> str:
        """Return the node that a pod has been promised, if any."""
        claims, gang = self._books.asides.claims, self._books.gang_of(task)
        if gang is not None and gang.key in claims:
            index = gang.seat_index.get(task.pod.uid)
            return "" if index is None else claims[gang.key].nodes[index]
        claim = claims.get(task.pod.uid)
        return claim.nodes[0] if claim else ""

    def _before_start(self, gang: Gang, uid: str) -> Refusal | None:
        asides, waiter = self._books.asides, self._books.waiter(gang.key)
        if waiter is None:
            return gang.hindrance
        # Like any rejection, this one is for new submissions only.
        if gang.first.condition is None and (too_large := beyond_reach(waiter, queues_only=True)):
            return Unplaceable(replace(too_large, asker=ITS_GANG).headline())
        if gang.key not in asides.wanted and gang.key not in asides.claims:
            refusal = self._demand.refusal(gang.key)
            return replace(refusal, asker=ITS_GANG) if isinstance(refusal, OverLimit) else refusal
        if uid not in gang.seat_index:
            return AwaitingGang(len(gang.seats))
        if claim := asides.claims.get(gang.key):
            return AwaitingRoom(tuple(filter(None, dict.fromkeys(claim.nodes))))
        key = (gang.key, gang.needs, self._books.judge.version)
        if self._last is None or self._last[0] != key:
            plan = self._finder.pack(
                gang.needs.seats, self._reservations.room(self._reservations.standing(waiter))
            )
            self._last = key, self.no_nodes(gang, plan)
        return self._last[1]

    def _after_start(self, gang: Gang, uid: str) -> Refusal | None:
        if gang.state is State.FAILED or (gang.lacks_nodes and uid not in gang.seat_index):
            return AwaitingGang(len(gang.group_at) - 1)
        if gang.lacks_nodes:
            return self.no_nodes(gang, [gang.nodes[seat.slot] for seat in gang.seats])
        return AwaitingRoom(tuple(dict.fromkeys(gang.nodes.values()))) if self._stalled(gang, uid) else None

    def no_nodes(self, gang: Gang, plan: list[str]) -> NoNodesForGang:
        seat = gang.seats[plan.index("") if "" in plan else -1]
        nodes = self._finder.refusal(seat.shape, FOR_MEMBERS)
        return NoNodesForGang(len(plan), sum(map(bool, plan)), gang.group_at[seat.slot], nodes)
