"""Who gets a reservation, and for how long.

A pod reserves once others have taken room that it waits for. A gang also does as soon as part of it would
fit. What can never fit reserves nothing. A reservation that makes no headway first moves to other nodes, then
lapses for a while. Each wait is twice the last, so it outlasts any pod that ends at all, unless it is
a gang's and the gang times out first.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from moorage.model.containers import Backlog
from moorage.scheduler.accounts import shared_keys
from moorage.scheduler.applications import Home
from moorage.scheduler.books import Books
from moorage.scheduler.fit import room
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.gangs.record import State
from moorage.scheduler.limits import Limit, beyond_reach, limits_of, refusal_of
from moorage.scheduler.line import Batch, Blocker, Line
from moorage.scheduler.reservations.planning import Planner
from moorage.scheduler.reservations.table import (
    Reservation,
    Reservations,
    Standing,
    amounts_by_node,
    senior_standing,
)
from moorage.scheduler.resources import Resources
from moorage.scheduler.sweep import Sweep
from moorage.scheduler.waiters import Waiter

# How long a waiter is overtaken: when it is ahead in line and lacks only a node, and otherwise.
AHEAD_SECONDS = 2.0
BEHIND_SECONDS = 60.0
MOVE_SECONDS = 60.0
LAPSE_SECONDS = 600.0
_GANG_PATIENCE_SECONDS = 3600.0
MAX_RESERVATIONS = 32
_RECENT_PLACEMENTS = 32
_PLAN_STEPS = 60


class _Placement(NamedTuple):
    home: Home
    standing: Standing
    resources: Resources
    node: str


class _Case:
    """What we remember of a waiter that was overtaken or has reserved."""

    def __init__(self) -> None:
        self.overtaken_at = self.gap = inf
        self.progress_at = self.moved_at = self.rests_until = 0.0
        self.moves = self.lapses = 0
        self.avoid: dict[str, None] = {}
        self.overdue = False
        # Whether it can ever fit, and the version of the nodes that its plan was checked against.
        self.fits: tuple[object, bool] = (None, False)
        self.checked = -1
        self.patience = LAPSE_SECONDS

    @property
    def moves_at(self) -> float:
        return self.moved_at + MOVE_SECONDS * 2.0**self.moves

    @property
    def lapses_at(self) -> float:
        return self.progress_at + self.patience * 2.0**self.lapses


class Reserver:
    def __init__(self, books: Books, table: Reservations, finder: NodeFinder, line: Line) -> None:
        self._books = books
        self._table = table
        self._finder = finder
        self._line = line
        self._planner = Planner(books, finder)
        self.sweep = Sweep(self._scan, rest_seconds=0.1)
        # The steps that the present piece of work has taken.
        self._spent = 0
        self._cases: dict[str, _Case] = {}
        self._recent: Backlog[_Placement] = Backlog()
        # Waiters whose room must be reserved before anything else is placed.
        self.pressing: dict[str, Waiter] = {}

    def placed(self, batch: Batch, node: str) -> None:
        self._planner.placed(node)
        self._recent.add(_Placement(batch.home, batch.standing, batch.ask.needs.resources, node))
        if len(self._recent) > _RECENT_PLACEMENTS:
            self._recent.take()

    def follow(self, key: str, waiter: Waiter | None, gang: Gang | None) -> None:
        """Take a change in a waiter. For a started gang, the waiter is its holds that have no node."""
        if gang is None and key not in self._cases and key not in self.pressing:
            return
        reservation = self._table.by_key.get(key)
        if waiter is None or (reservation and reservation.waiter.home.stamp != waiter.home.stamp):
            if reservation:
                self._table.set(key, None)
            self._cases.pop(key, None)
            self.pressing.pop(key, None)
        if waiter is None:
            return
        resumed = gang is not None and gang.since and key not in self._cases
        if resumed or key in self.pressing or (reservation and reservation.waiter != waiter):
            self.pressing[key] = waiter

    def press(self, now: float) -> int:
        """Return the steps spent."""
        key, waiter = self.pressing.popitem()
        old = self._table.by_key.get(key)
        keep = old.plan if old and len(old.plan) == len(waiter.ask.needs.seats) else ()
        spent = self._spent
        self._reserve(waiter, now, crowd=True, keep=keep if self._is_sound(waiter, keep) else ())
        return self._spent - spent + waiter.ask.needs.effort

    def _scan(self) -> Iterator[int]:
        recent, self._recent = list(self._recent), Backlog()
        for key in list(self._table.by_key):
            if reservation := self._table.by_key.get(key):
                self._spent = 2 + len(reservation.by_node) // 8
                self._tend(reservation, self.sweep.now)
                yield self._spent
        # Only a gang reserves without having been overtaken.
        if not (recent or self._books.gangs.by_app):
            return
        due = []
        heads = self._line.first_sleepers()
        yield 1 + len(heads) // 4
        for batch in heads:
            self._spent = 1 + len(recent) // 8
            if (
                batch.pods
                and batch.blocker
                and not batch.reserver
                and self._is_due(batch, batch.blocker, recent)
            ):
                due.append(((self._line.turn_of(batch.home), -batch.ask.priority, batch.first().age), batch))
            yield self._spent
        for _, batch in sorted(due, key=lambda each: each[0]):
            self._spent = 1
            if batch.pods and batch.blocker:
                self._consider(batch)
            yield self._spent

    def _is_due(self, batch: Batch, blocker: Blocker, recent: list[_Placement]) -> bool:
        now, waiter = self.sweep.now, batch.first()
        case = self._cases.get(waiter.key)
        if case is not None and now < case.rests_until:
            return False
        takers = {each.home: None for each in recent if self._overtook(each, batch, blocker)}
        if takers:
            case = self._cases.setdefault(waiter.key, _Case())
            case.overtaken_at = min(case.overtaken_at, now)
            turn, self._spent = self._line.turn_of(waiter.home), self._spent + len(takers)
            ahead = blocker.limit is None and any(turn <= self._line.turn_of(home) for home in takers)
            case.overdue = now >= (
                waiter.age[0] + AHEAD_SECONDS if ahead else case.overtaken_at + BEHIND_SECONDS
            )
            if case.overdue:
                return True
        elif case is not None:
            case.overdue = False
        return self._books.gang_at(waiter.key) is not None and self._has_some_room(waiter, batch.standing)

    def _consider(self, batch: Batch) -> None:
        now, waiter = self.sweep.now, batch.first()
        case, gang = self._cases.setdefault(waiter.key, _Case()), self._books.gang_at(waiter.key)
        # An earlier reservation of this sweep may have taken the room that a gang had.
        if not (case.overdue or (gang is not None and self._has_some_room(waiter, batch.standing))):
            return
        if not self._can_ever_fit(waiter, case):
            # Its timeout is its only way on, unless it is to be rejected.
            if gang is not None and not gang.since and not beyond_reach(waiter, queues_only=True):
                self._books.gangs.start_clock(gang, now)
        elif not self._crowded(waiter) and self._reserve(waiter, now, crowd=False) and gang is not None:
            self._books.gangs.start_clock(gang, now)

    def _overtook(self, placement: _Placement, batch: Batch, blocker: Blocker) -> bool:
        """One that was at least as large, or of higher priority, simply had the earlier turn."""
        sizes, stamp = dict(placement.resources), placement.home.stamp
        larger = all(sizes.get(resource, 0) >= amount for resource, amount in batch.ask.needs.resources)
        if larger or placement.standing.outranks(batch.standing):
            return False
        if blocker.limit is not None:
            return blocker.limit.account in shared_keys(stamp.queue, stamp.user, stamp.group)
        row = self._books.nodes.rows.get(placement.node)
        shapes = dict.fromkeys(batch.ask.needs.seats)
        return row is not None and any(self._finder.allowed(shape).item(row) for shape in shapes)

    def _has_some_room(self, waiter: Waiter, standing: Standing) -> bool:
        free, self._spent = self._table.room(standing), self._spent + 3
        return any(
            not self._blocking(waiter, standing, shape.resources) and self._finder.fits(shape, free)
            for shape in dict.fromkeys(waiter.ask.needs.seats)
        )

    def _can_ever_fit(self, waiter: Waiter, case: _Case) -> bool:
        nodes, needs = self._books.nodes, waiter.ask.needs
        # Where other pods stand in its way, no room that it could reserve would help.
        asked = (self._books.judge.version if needs.tied else nodes.ceiling_version, needs)
        if case.fits[0] != asked:
            self._spent += 10 + needs.effort
            scene = self._books.judge.scene(leaving=False)
            case.fits = asked, all(self._finder.pack(needs.seats, nodes.ceiling, scene, ports=False))
        return case.fits[1] and not beyond_reach(waiter)

    def _crowded(self, waiter: Waiter) -> bool:
        """Equal waiters of one queue take turns, or they would hide a node each."""
        others = [each.waiter for each in self._table.by_key.values()]
        peers = [each for each in others if each.ask.priority >= waiter.ask.priority]
        like = (waiter.home.queue, waiter.ask.needs)
        return len(peers) >= MAX_RESERVATIONS or any(
            (each.home.queue, each.ask.needs) == like for each in peers
        )

    def _blocking(self, waiter: Waiter, standing: Standing, resources: Resources) -> list[Limit]:
        ledger, home = self._books.ledger, waiter.home
        return [
            limit
            for limit in limits_of(home.queue, home.stamp)
            if refusal_of(
                ledger, limit, home.stamp.app, resources, self._table.quota(limit.account, standing)
            )
        ]

    def _reserve(self, waiter: Waiter, now: float, *, crowd: bool, keep: tuple[str, ...] = ()) -> bool:
        """Make or mend a reservation. With `crowd`, it may lie on an earlier one."""
        case, old = self._cases.setdefault(waiter.key, _Case()), self._table.by_key.get(waiter.key)
        gang = self._books.gang_at(waiter.key)
        for_holds = gang is not None and gang.state is State.STARTED
        standing = senior_standing(waiter, for_holds=for_holds)
        limits = [] if for_holds else list(limits_of(waiter.home.queue, waiter.home.stamp))
        plan: tuple[str, ...] = ()
        if limits and (blocking := self._blocking(waiter, standing, waiter.ask.needs.resources)):
            # While quota is what it lacks, the nodes and its other limits stay open to all.
            limits = [each for each in limits if each in blocking or (old and each.account in old.accounts)]
            possible = self._can_ever_fit(waiter, case)
        else:
            plan = keep or self._plan(waiter, standing, case, now, crowd=crowd)
            possible = any(plan) if for_holds else all(plan) and not beyond_reach(waiter)
        same = old is not None and (old.waiter, old.plan) == (waiter, plan)
        by_node = old.by_node if old and same else amounts_by_node(waiter, plan)
        reservation = Reservation(waiter, standing, plan, tuple(limit.account for limit in limits), by_node)
        self._table.set(waiter.key, reservation if possible else None)
        if old is None or old.plan != plan:
            case.gap = self._gap(reservation)[0]
        if old is None:
            case.progress_at = case.moved_at = now
            # If it lapsed before its timeout, the next gang would take its room, and start its own clock.
            case.patience = max(
                LAPSE_SECONDS, min(gang.spec.timeout_seconds + 1 if gang else 0, _GANG_PATIENCE_SECONDS)
            )
        if possible:
            self.sweep.at(min(case.lapses_at, case.moves_at))
        return possible

    def _plan(
        self, waiter: Waiter, standing: Standing, case: _Case, now: float, *, crowd: bool
    ) -> tuple[str, ...]:
        nodes, seats = self._books.nodes, waiter.ask.needs.seats
        self._spent += _PLAN_STEPS + 3 * waiter.ask.needs.effort + len(self._table.by_node) // 4
        soon, ceiling = (self._table.room(standing, of) for of in (nodes.soon, nodes.ceiling))
        plan = self._planner.plan(seats, soon, ceiling, case.avoid, now)
        if case.avoid and not all(plan):
            case.avoid = {}
            plan = self._planner.plan(seats, soon, ceiling, (), now)
        if crowd and not all(plan):
            plan = self._planner.plan(seats, soon, nodes.ceiling, (), now)
        return tuple(plan)

    def _tend(self, reservation: Reservation, now: float) -> None:
        waiter, case = reservation.waiter, self._cases[reservation.waiter.key]
        gap, stalled = self._gap(reservation)
        if gap < case.gap:
            case.gap, case.progress_at, case.moved_at = gap, now, now
        keep, version = reservation.plan, self._books.nodes.ceiling_version
        doubtful = case.checked != version or not all(keep) or waiter.ask.needs.tied
        if keep and doubtful and not self._is_sound(waiter, keep):
            keep = ()
        case.checked = version
        if now >= case.lapses_at:
            case.lapses, case.rests_until = case.lapses + 1, now + case.lapses_at - case.progress_at
            self._table.set(waiter.key, None)
            return
        if now >= case.moves_at:
            case.avoid |= stalled
            case.moves, case.moved_at, keep = case.moves + 1, now, ()
        self._reserve(waiter, now, crowd=True, keep=keep)

    def _is_sound(self, waiter: Waiter, plan: tuple[str, ...]) -> bool:
        nodes = self._books.nodes
        self._spent += len(plan) // 4
        needs, judge = waiter.ask.needs, self._books.judge
        if not self._finder.suits(needs, plan):
            return False
        self._spent += needs.effort * needs.tied
        return (not needs.tied or judge.upholds(needs.seats, plan, judge.scene(leaving=False))) and all(
            room.allowed_at(nodes.ceiling, nodes.rows[node], tuple(amounts.items()))
            for node, amounts in amounts_by_node(waiter, plan).items()
        )

    def _gap(self, reservation: Reservation) -> tuple[float, dict[str, None]]:
        """Measure how far a reservation is from having its room, and name the nodes that fall short."""
        books, waiter = self._books, reservation.waiter
        gap, stalled = 0.0, dict[str, None]()
        for node, amounts in reservation.by_node.items():
            capacity = books.nodes.facts[node].capacity if node in books.nodes.facts else {}
            for resource, amount in amounts.items():
                short = books.ledger.node(node).used.get(resource, 0) + amount - capacity.get(resource, 0)
                if short > 0:
                    gap, stalled[node] = gap + short / amount, None
        for limit in () if reservation.plan else limits_of(waiter.home.queue, waiter.home.stamp):
            used = books.ledger.account(limit.account).used
            for resource, amount in waiter.ask.needs.resources:
                gap += max(0, used.get(resource, 0) + amount - limit.quota.max.get(resource, inf)) / amount
        return gap, stalled
