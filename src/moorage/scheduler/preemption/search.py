"""The choice of victims for one waiter.

The search is spread over steps, and the cluster moves on meanwhile. So what it finds is only a proposal,
which `prove` checks in one step against the books as they then are.
"""

from collections.abc import Callable, Generator, Iterable
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from moorage.scheduler.books import Books
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.ledger import Stage
from moorage.scheduler.nodes import Column, NodeFacts, Room
from moorage.scheduler.preemption.census import Census, Lawful
from moorage.scheduler.preemption.costs import HARMS, Costs, Victim
from moorage.scheduler.preemption.evictions import Evictions
from moorage.scheduler.preemption.laws import Laws
from moorage.scheduler.preemption.trial import Trial
from moorage.scheduler.reservations.table import Reservations
from moorage.scheduler.shapes import Shape
from moorage.scheduler.waiters import Waiter

# How many nodes are compared: at least, and at most while a later one might still do less harm.
_FEWEST_COMPARED, _MOST_COMPARED = 8, 200
_STUCK = 2 * max(HARMS)
_PODS_PER_STEP = 2
_SLOTS_PER_STEP = 1000


class _Candidates(NamedTuple):
    # The best last. The other two are by row, and stay as they were when the search began.
    rows: list[int]
    nodes: list[NodeFacts | None]
    least_penalty: Column


class Proposal(NamedTuple):
    plan: list[str]
    victims: list[str]


class _Option(NamedTuple):
    # Whether a pod is stuck there, how many victims do each harm, how many there are,
    # and how long the oldest has run.
    cost: tuple[float, ...]
    worst: int
    node: str
    victims: list[Victim]


class Search:
    def __init__(
        self, books: Books, finder: NodeFinder, costs: Costs, evictions: Evictions, waiter: Waiter, now: float
    ) -> None:
        self._books = books
        self._finder = finder
        self._costs = costs
        self._evictions = evictions
        self.waiter = waiter
        self._trial = Trial(books, waiter)
        self.laws = Laws(books, self._trial, now)
        # When it might find more, if nothing else changes.
        self.retry_at = inf
        self._reserved: set[str] = set()

    def run(self, census: Census, reservations: Reservations) -> Generator[int, None, Proposal | None]:
        """Yield the steps spent. Call it with the census fresh."""
        trial, seats, nodes = self._trial, self.waiter.ask.needs.seats, self._books.nodes
        soon = {resource: column.copy() for resource, column in nodes.soon.items()}
        claim = self._books.asides.claims.get(self.waiter.key)
        for node in nodes.rows.keys() & set(claim.nodes if claim else ()):
            for resource, column in soon.items():
                column[nodes.rows[node]] = max(0, trial.room(node).get(resource, 0))
        if not self._respect(reservations):
            return None
        unreserved = nodes.present.copy()
        unreserved[[nodes.rows[node] for node in self._reserved if node in nodes.rows]] = False
        plan = self._finder.pack(
            seats, {resource: column * unreserved for resource, column in soon.items()}, trial.scene
        )
        for shape, node in zip(seats, plan, strict=True):
            if node:
                trial.seat(node, shape)
        if all(plan) and not trial.quota_shortage():
            return Proposal(plan, [])
        lawful = census.lawful(self.laws, self.waiter.ask.needs.resources)
        self.retry_at = lawful.next_ripe
        lacking: dict[Shape, _Candidates] = {}
        for shape in dict.fromkeys(shape for shape, node in zip(seats, plan, strict=True) if not node):
            if len(unreserved) != len(nodes.present):
                self.retry_at = self.laws.now
                return None
            lacking[shape] = self._candidates(census, lawful, shape, soon)
            yield 20 + len(lawful.slots) // _SLOTS_PER_STEP
        # A seat with no candidates may get some once the pod that it must be near is seated.
        followers = {shape for shape, each in lacking.items() if shape.ties and not each.rows}
        choices = {shape: inf if shape in followers else len(each.rows) for shape, each in lacking.items()}
        for index in sorted(range(len(seats)), key=lambda each: choices.get(seats[each], 0)):
            if not plan[index]:
                if seats[index] in followers and len(unreserved) == len(nodes.present):
                    followers.remove(seats[index])
                    lacking[seats[index]] = self._candidates(census, lawful, seats[index], soon)
                option = yield from self._best_option(seats[index], lacking[seats[index]])
                if option is None:
                    return None
                plan[index] = option.node
                trial.seat(option.node, seats[index])
                for victim in option.victims:
                    trial.take(victim)
        if trial.quota_shortage():
            yield from self._free_quota(census.cheapest_first(lawful))
        return None if trial.quota_shortage() else Proposal(plan, list(trial.victims))

    def prove(self, proposal: Proposal) -> list[Victim] | None:
        """Return the victims that the plan needs, or None if it does not hold. Call it on a new Search."""
        trial, plan = self._trial, proposal.plan
        if not (self.laws.entitled and self._finder.suits(self.waiter.ask.needs, plan)):
            return None
        trial.seat_all(plan)
        victims = list(filter(None, map(self._victim, proposal.victims)))
        for victim in victims:
            trial.take(victim)
        if trial.quota_shortage() or any(map(trial.shortage, dict.fromkeys(plan))):
            return None
        victims = self._trim(victims, self._lack_without)
        for victim in victims:
            trial.spare(victim)
            if not self.laws.allows(victim, self._lack_without(victim)):
                return None
            trial.take(victim)
        return victims

    def outgrown(self) -> str:
        """Name a queue that the proved plan takes past a guarantee on which another's victims were chosen.

        Its promise would end the right to those, whose room it may itself be counting on. So it must wait.
        """
        return "" if self.waiter.ask.daemon else self.laws.outgrown(self._evictions.grounds)

    def still_needs(self, victim: Victim) -> bool:
        """Whether the waiter's claim needs a victim that the ledger counts as leaving, and may have it."""
        trial, node = self._trial, victim.charge.node
        # Seats with ties are judged beside each other.
        claim = self._books.asides.claims[self.waiter.key]
        for each in dict.fromkeys((node, *claim.nodes)) if trial.scene else (node,):
            for promise in trial.promises_on(each):
                trial.seat(each, promise.shape)
        trial.spare(victim)
        ports = [port for promise in trial.promises_on(node) for port in promise.shape.ports]
        clash = any(port.clashes(other) for port in ports for other in victim.charge.ports)
        short = self._lack_without(victim)
        laws = Laws(self._books, trial, self.laws.now)
        return (
            laws.entitled
            and (clash or _helps(victim, short))
            and laws.admits(victim)
            and laws.allows(victim, short)
        )

    def _respect(self, reservations: Reservations) -> bool:
        """Note the nodes whose idle room is not for the waiter. Return False if the quota it wants is not.

        A guarantee is a right to evict. It is no way round a reservation whose owner it could not evict.
        """
        trial, standing = self._trial, reservations.standing(self.waiter)
        for each in reservations.by_key.values():
            if standing.outranks(each.standing) or self.laws.could_preempt(each.waiter):
                continue
            self._reserved.update(each.plan)
            kept = dict(each.waiter.ask.needs.resources)
            for limit in (limit for limit in trial.limits if limit.account in each.accounts):
                for resource, amount in () if trial.excess(limit) else self.waiter.ask.needs.resources:
                    left = limit.quota.max.get(resource, inf) - trial.usage(limit.account, resource)
                    if amount + kept.get(resource, 0) > left:
                        return False
        return True

    def _candidates(self, census: Census, lawful: Lawful, shape: Shape, soon: Room) -> _Candidates:
        by_row, allowed = self._books.nodes.by_row, self._finder.allowed(shape)
        for _, mask in self._books.judge.lasting(shape, self._trial.scene) if self._trial.scene else ():
            allowed = allowed & mask
        if self.waiter.ask.daemon:
            rows, least = allowed.nonzero()[0], np.zeros(len(by_row), np.int64)
        else:
            rows, least = census.nodes_for(lawful, shape, allowed, soon)
        return _Candidates(rows[::-1].tolist(), list(by_row), least)

    def _best_option(self, shape: Shape, candidates: _Candidates) -> Generator[int, None, _Option | None]:
        best: _Option | None = None
        rows, tried = candidates.rows, list[int]()
        while rows and len(tried) < _MOST_COMPARED:
            least, node = candidates.least_penalty[rows[-1]], candidates.nodes[rows[-1]]
            if best and (not best.victims or (len(tried) >= _FEWEST_COMPARED and best.worst <= least)):
                break
            assert node is not None
            row, pool = rows.pop(), self._pool(node.name, shape)
            if pool is not None and (option := self._option(node.name, shape, pool)):
                # The best goes first, since it may have room for the next seat as well.
                better = best is None or option.cost < best.cost
                tried.insert(0 if better else len(tried), row)
                best = option if better else best
            yield 3 + len(pool or ()) // _PODS_PER_STEP
        rows += reversed(tried)
        return best

    def _pool(self, node: str, shape: Shape) -> list[Victim] | None:
        """Return the possible victims on a node, or None if a pod that is none has a port that is needed."""
        trial, keys = self._trial, self._books.ledger.node(node).keys
        if shape.ports:
            trial.seat(node, shape)
            stuck = any(key in keys and self._victim(key) is None for key in trial.shortage(node))
            trial.unseat(node)
            if stuck:
                return None
        return [victim for key in keys if key not in trial.victims and (victim := self._victim(key))]

    def _option(self, node: str, shape: Shape, pool: list[Victim]) -> _Option | None:
        """Say who must leave a node for one more seat. The trial is left as it was."""
        trial = self._trial
        trial.seat(node, shape)
        victims = self._clear(node, pool, self._preference)
        # Taking the newest first can use up a queue's surplus on pods that are too small to matter.
        for resource in sorted(trial.shortage(node)) if victims is None else ():
            victims = victims or self._clear(node, pool, partial(_largest_first, resource))
        trial.unseat(node)
        if victims is None:
            return None
        if node in self._reserved and all(
            each.charge.node != node for each in (*victims, *trial.victims.values())
        ):
            return None
        penalties = []
        for victim in victims:
            penalties.append(victim.penalty(trial.spent))
            trial.take(victim)
        for victim in victims:
            trial.spare(victim)
        harms = (sum(bool(penalty & harm) for penalty in penalties) for harm in HARMS)
        oldest = min((victim.since for victim in victims), default=inf)
        # Where one pod cannot leave, the next probably cannot either.
        stuck = bool(victims and self._books.ledger.node(node).stuck)
        worst = max(penalties, default=0) + _STUCK * stuck
        return _Option((stuck, *harms, len(victims), -oldest), worst, node, victims)

    def _clear(self, node: str, pool: list[Victim], rank: Callable[[Victim], Any]) -> list[Victim] | None:
        trial = self._trial
        left = sorted(pool, key=lambda each: (rank(each), each.key))[::-1]
        taken: list[Victim] = []
        short = trial.shortage(node)
        while short and left:
            victim = left.pop()
            if _helps(victim, short) and self.laws.allows(victim, short):
                trial.take(victim)
                taken.append(victim)
                if victim.shields:
                    left.sort(key=lambda each: (rank(each), each.key), reverse=True)
                short = trial.shortage(node)
        if not short:
            taken = self._trim(taken, lambda victim: trial.shortage(node))
        for victim in taken:
            trial.spare(victim)
        return None if short else taken

    def _free_quota(self, keys: Iterable[str]) -> Generator[int, None, None]:
        """A full queue is a fence, so any lawful victim is inside it."""
        trial = self._trial
        later: list[Victim] = []
        for key in keys:
            victim = None if key in trial.victims else self._victim(key)
            if victim is not None and victim.penalty(trial.spent) > victim.penalty({}):
                later.append(victim)
            elif victim is not None and self._take_for_quota(victim):
                return
            yield 1
        for victim in later:
            if self._take_for_quota(victim):
                return
            yield 1

    def _take_for_quota(self, victim: Victim) -> bool:
        """Return whether that was the last one needed."""
        short = self._trial.quota_shortage()
        if victim.charge.stage is Stage.BOUND and _helps(victim, short) and self.laws.allows(victim, short):
            self._trial.take(victim)
        return not self._trial.quota_shortage()

    def _trim(self, victims: list[Victim], lack: Callable[[Victim], set[str]]) -> list[Victim]:
        """Spare each victim that the others make needless, the costliest first."""
        for victim in sorted(victims, key=lambda each: each.penalty({}))[::-1]:
            self._trial.spare(victim)
            if lack(victim):
                self._trial.take(victim)
        return [victim for victim in victims if victim.key in self._trial.victims]

    def _lack_without(self, victim: Victim) -> set[str]:
        short = self._trial.shortage(victim.charge.node) | self._trial.quota_shortage()
        return (
            short | {victim.key} if not short and victim.charge.marks and self._trial.breaks_ties() else short
        )

    def _preference(self, victim: Victim) -> tuple[Any, ...]:
        is_pod, penalty = victim.charge.stage is Stage.BOUND, victim.penalty(self._trial.spent)
        return is_pod, penalty, victim.priority * self.waiter.ask.daemon, -victim.since

    def _victim(self, key: str) -> Victim | None:
        hold = self._books.asides.holds.get(key)
        if hold is not None:
            # A DaemonSet's pod has no other node to go to, and a hold or another preemptor has.
            owner = self._books.tasks.get(hold.owner)
            movable = self.waiter.ask.daemon and hold.node and not (owner and owner.pod.required_node)
            # Until its victims are leaving, they would be spared with the claim, though we count on them.
            movable = movable and not self._evictions.victims_of(hold.owner)
            return (
                Victim(key, charge) if movable and (charge := self._books.ledger.charges.get(key)) else None
            )
        victim = self._costs.victim(key)
        return victim if victim is not None and self.laws.admits(victim) else None


def _largest_first(resource: str, victim: Victim) -> int:
    return -dict(victim.charge.resources).get(resource, 0)


def _helps(victim: Victim, short: set[str]) -> bool:
    return victim.key in short or any(resource in short for resource, _ in victim.charge.resources)
