"""Quota preemption: a queue that stays above its maximum sheds the excess, and no more."""

from collections.abc import Iterator
from functools import partial
from heapq import heapify, heappop, heappush
from typing import Any

from moorage.model.quantity import describe
from moorage.scheduler.accounts import AccountKey
from moorage.scheduler.books import Books
from moorage.scheduler.preemption.costs import Costs, Victim
from moorage.scheduler.preemption.evictions import Evictions, Ruling
from moorage.scheduler.preemption.laws import keeps_guarantees
from moorage.scheduler.queues import Queue
from moorage.scheduler.resources import Amounts
from moorage.scheduler.stamps import lineage
from moorage.scheduler.sweep import Sweep

_Pool = list[tuple[Any, str]]


class QuotaPreemption:
    def __init__(self, books: Books, costs: Costs, evictions: Evictions, sweep: Sweep) -> None:
        self._books = books
        self._costs = costs
        self._evictions = evictions
        self._sweep = sweep
        # Since when each queue has been over. A restart forgets it, and waits the delay again.
        self._over_since: dict[str, float] = {}

    def run(self) -> Iterator[int]:
        partition = self._books.queues.partition
        paths = list(reversed(partition.queues)) if partition.quota_preemption else []
        now, before = self._sweep.now, self._over_since
        self._over_since = {path: before.get(path, now) for path in paths if self._excess(path, {})}
        yield 1 + len(paths) // 8
        for path, since in list(self._over_since.items()):
            due = since + partition.queues[path].properties.quota_preemption_delay_seconds
            if now < due:
                self._sweep.at(due)
            elif queue := self._books.queues.by_path.get(path):
                yield from self._shed(queue)

    def _shed(self, top: Queue) -> Iterator[int]:
        books = self._books
        pools: dict[str, _Pool] = {}
        for key in [key for queue in top.subtree() for key in queue.apps]:
            uids = list(books.apps.by_key[key].pods) if key in books.apps.by_key else []
            for victim in filter(None, map(self._costs.victim, uids)):
                pools.setdefault(_queue_of(victim), []).append((_rank(victim), victim.key))
            yield 1 + len(uids) // 4
        for pool in pools.values():
            heapify(pool)
        excess = self._excess(top.path, {})
        # Each queue's part is in proportion to what it runs above its guarantee.
        parts = {path: self._surplus(path, excess) for leaf in pools for path in lineage(leaf)}
        taken = dict.fromkeys(parts, 0.0)
        while pools and self._excess(top.path, {}):
            leaf = min(
                pools, key=lambda each: [(taken[path] / parts[path], path) for path in lineage(each)[::-1]]
            )
            ranked, uid = heappop(pools[leaf])
            chosen = self._costs.victim(uid)
            if chosen is not None and _rank(chosen) > ranked:
                heappush(pools[leaf], (_rank(chosen), uid))
            elif chosen is not None and self._is_due(top.path, chosen, self._sweep.now, {}):
                size = sum(
                    amount / excess[name] for name, amount in chosen.charge.resources if name in excess
                )
                for path in lineage(leaf):
                    taken[path] += size
                self._doom(top, chosen)
            if not pools[leaf]:
                del pools[leaf]
            yield 1 + len(pools) // 8

    def _doom(self, top: Queue, victim: Victim) -> None:
        excess = ", ".join(describe(*each) for each in self._excess(top.path, {}).items())
        why = f"because queue {top.path} is over its maximum by {excess}"
        self._evictions.doom(victim, top.path, why, partial(self._hear, top.path))

    def _hear(self, path: str, victim: Victim, now: float) -> Ruling:
        return (
            Ruling.EVICT if self._is_due(path, victim, now, dict(victim.charge.resources)) else Ruling.SPARE
        )

    def _is_due(self, path: str, victim: Victim, now: float, leaving: Amounts) -> bool:
        """`leaving` is what the ledger already counts as gone with this victim."""
        leaf, excess = self._books.queues.by_path[_queue_of(victim)], self._excess(path, leaving)
        properties, resources = leaf.config.properties, victim.charge.resources
        if path not in lineage(leaf.path) or properties.preemption_policy == "disabled":
            return False
        if properties.min_runtime_seconds and now < victim.since + properties.min_runtime_seconds:
            self._sweep.at(victim.since + properties.min_runtime_seconds)
            return False

        def usage(account: AccountKey, resource: str) -> tuple[int, int]:
            running = self._running(account, resource) + leaving.get(resource, 0)
            return running, running

        inside = leaf.lineage[: len(leaf.lineage) - len(lineage(path)) + 1]
        within_excess = any(amount <= excess.get(name, 0) for name, amount in resources)
        return within_excess and keeps_guarantees(inside, usage, resources, excess)

    def _excess(self, path: str, leaving: Amounts) -> Amounts:
        partition = self._books.queues.partition
        config = partition.queues.get(path)
        if config is None or not (
            partition.quota_preemption and config.properties.quota_preemption_delay_seconds
        ):
            return {}
        account = AccountKey("queue", "", path)
        over = {
            name: self._running(account, name) + leaving.get(name, 0) - most
            for name, most in config.quota.max.items()
        }
        return {name: amount for name, amount in over.items() if amount > 0}

    def _surplus(self, path: str, excess: Amounts) -> float:
        queue = self._books.queues.nearest(path)
        above = {
            name: self._running(queue.key, name) - queue.config.quota.guaranteed.get(name, 0)
            for name in excess
        }
        return sum(max(amount, 0) / excess[name] for name, amount in above.items()) or 1e-9

    def _running(self, account: AccountKey, resource: str) -> int:
        """Room that is only set aside, or that a stuck pod has, is no reason to end another."""
        usage = self._books.ledger.account(account)
        idle = (usage.held, usage.promised, usage.stuck)
        return usage.projected(resource) - sum(part.get(resource, 0) for part in idle)


def _queue_of(victim: Victim) -> str:
    assert victim.charge.payer is not None
    return victim.charge.payer.queue


def _rank(victim: Victim) -> tuple[float, ...]:
    return victim.penalty({}), victim.priority, -victim.since
