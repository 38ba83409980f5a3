"""Whom a waiter may preempt.

The laws of guarantees compare two leaves below their lowest common ancestor. On the asker's side, every
guarantee must have room for it; on the victim's side, none may be broken. So a victim's replacement can never
take the room back, and evictions cannot go round in a circle.
"""

from collections.abc import Callable, Container, Iterable
from math import inf
from typing import NamedTuple

from moorage.scheduler.accounts import AccountKey
from moorage.scheduler.books import Books
from moorage.scheduler.limits import Limit
from moorage.scheduler.preemption.costs import Victim
from moorage.scheduler.preemption.trial import Trial
from moorage.scheduler.queues import Queue
from moorage.scheduler.resources import Resources
from moorage.scheduler.stamps import lineage
from moorage.scheduler.waiters import Waiter


class Terms(NamedTuple):
    """What makes a pod of one queue a possible victim."""

    highest_priority: float
    min_runtime: float = 0.0
    # The queues on its path whose guarantees protect it.
    guards: tuple[Queue, ...] = ()


class Laws:
    def __init__(self, books: Books, trial: Trial, now: float) -> None:
        self._queues = books.queues.by_path
        self._ledger = books.ledger
        self._trial = trial
        self.now = now
        waiter = trial.waiter
        self._own = set(waiter.home.queue.lineage)
        self._daemon = Terms(waiter.ask.priority) if waiter.ask.daemon else None
        # The ancestors under which it may look, each with its priority as that one sees it.
        self._reach: dict[Queue, int] = {}
        self._terms: dict[str, Terms | None] = {}
        if not waiter.ask.daemon and books.queues.partition.preemption:
            self._find_reach()

    @property
    def entitled(self) -> bool:
        """Victims can free a queue's quota, but not a user's, a group's or a place for an application."""
        trial = self._trial
        if not trial.waiter.ask.may_preempt or not (self._daemon or self._reach):
            return False
        curable = dict(trial.waiter.ask.needs.resources) if self._reach else {}
        return all(
            limit.account.kind == "queue" and resource in curable
            for limit in trial.limits
            for resource in trial.excess(limit)
        )

    def grounds(self, victim: Victim) -> tuple[str, ...]:
        """Name the queues that must stay within their guarantees for the waiter to have this victim."""
        theirs = lineage(victim.charge.payer.queue) if victim.charge.payer else ()
        own = () if self._daemon else self._trial.waiter.home.queue.lineage
        return tuple(
            level.path for level in own if level.config.quota.guaranteed and level.path not in theirs
        )

    def outgrown(self, paths: Container[str]) -> str:
        """Name the nearest of these queues that the waiter would take past its guarantee, if any."""
        own = self._trial.waiter.home.queue.lineage
        return next((level.path for level in own if level.path in paths and self._is_over(level)), "")

    def terms(self, path: str) -> Terms | None:
        if path not in self._terms:
            queue = self._queues.get(path)
            self._terms[path] = self._daemon or (self._terms_in(queue) if queue else None)
        return self._terms[path]

    def surplus(self, terms: Terms, resource: str) -> float:
        """Return how much a queue has above its guarantees. Below zero, it is under one."""
        surplus = inf
        for queue in terms.guards:
            if resource in (guaranteed := queue.config.quota.guaranteed):
                stuck = self._ledger.account(queue.key).stuck.get(resource, 0)
                surplus = min(surplus, self._trial.usage(queue.key, resource) - stuck - guaranteed[resource])
        return surplus

    def could_preempt(self, other: Waiter) -> bool:
        """Whether another waiter would be a lawful victim as soon as it ran."""
        terms = self.terms(other.home.stamp.queue)
        if terms is None or other.ask.priority > terms.highest_priority:
            return False
        left = [self.surplus(terms, resource) + amount for resource, amount in other.ask.needs.resources]
        return all(each == inf for each in left) or any(0 < each < inf for each in left)

    def admits(self, victim: Victim) -> bool:
        terms = self._terms_for(victim)
        if terms is None or victim.priority > terms.highest_priority:
            return False
        return not terms.min_runtime or victim.since + terms.min_runtime <= self.now

    def allows(self, victim: Victim, short: Container[str]) -> bool:
        """Whether an admitted victim may go on top of the trial's others, to make up for what is `short`."""
        terms = self._terms_for(victim)
        return terms is not None and keeps_guarantees(
            terms.guards, self._usage, victim.charge.resources, short
        )

    def _usage(self, account: AccountKey, resource: str) -> tuple[int, int]:
        stuck, usage = self._ledger.account(account).stuck.get(resource, 0), self._trial.usage
        return usage(account, resource, before=True) - stuck, usage(account, resource) - stuck

    def _terms_for(self, victim: Victim) -> Terms | None:
        return self.terms(victim.charge.payer.queue) if victim.charge.payer else None

    def _find_reach(self) -> None:
        trial = self._trial
        priority, guaranteed = trial.waiter.ask.priority, False
        for level in trial.waiter.home.queue.lineage:
            quota = level.config.quota
            named = any(name in quota.guaranteed for name, _ in trial.waiter.ask.needs.resources)
            # No victim outside a full queue makes room in it.
            fenced = level.config.properties.preemption_policy == "fence" or trial.excess(
                Limit(level.key, quota)
            )
            if self._is_over(level) or fenced or level.parent is None:
                return
            priority, guaranteed = level.lift(priority), guaranteed or named
            if guaranteed:
                self._reach[level.parent] = priority

    def _is_over(self, level: Queue) -> bool:
        trial, guaranteed = self._trial, level.config.quota.guaranteed
        return any(
            name in guaranteed and trial.usage(level.key, name) + amount > guaranteed[name]
            for name, amount in trial.waiter.ask.needs.resources
        )

    def _terms_in(self, queue: Queue) -> Terms | None:
        properties = queue.config.properties
        if properties.preemption_policy == "disabled":
            return None
        offset, fenced, guards = 0, False, []
        for level in queue.lineage:
            if level in self._own:
                break
            if level.config.properties.priority_fence:
                offset, fenced = 0, True
            offset += level.config.properties.priority_offset
            if level.config.quota.guaranteed:
                guards.append(level)
        asker = self._reach.get(level)
        if asker is None or (fenced and offset > asker):
            return None
        return Terms(inf if fenced else asker - offset, properties.min_runtime_seconds, tuple(guards))


def keeps_guarantees(
    queues: Iterable[Queue],
    usage: Callable[[AccountKey, str], tuple[int, int]],
    resources: Resources,
    short: Container[str],
) -> bool:
    """Whether queues can lose a pod. `usage` is what one had before any victim, and what it has now.

    No resource may fall below its guarantee. One that is below already protects the pod too, unless the queue
    has a surplus of the very thing that is short.
    """
    for queue in queues:
        guaranteed = queue.config.quota.guaranteed
        under = surplus = False
        for resource, amount in resources:
            if resource in guaranteed:
                before, now = usage(queue.key, resource)
                if now - amount >= guaranteed[resource]:
                    surplus = surplus or resource in short
                elif resource in short or before >= guaranteed[resource]:
                    return False
                else:
                    under = True
        if under and not surplus:
            return False
    return True
