"""The choice of victims for one Workload.

It is tried out on the tree as it will be once the Workloads that are being evicted have gone, and undone.
Victims are taken until the request fits, and then each that the others make needless is spared.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from moorage.kueue.books import Books
from moorage.kueue.catalog import Queue
from moorage.kueue.entries import Entry
from moorage.kueue.ledger import Charge
from moorage.kueue.quota import Amounts, Node, Share, Slot, View
from moorage.model.conditions import if_true
from moorage.model.workloads import QUOTA_RESERVED

_SOON = (View.SOON,)
_ROUNDS = 5


class Victim(NamedTuple):
    entry: Entry
    queue: Queue
    charge: Charge
    # That of its `Preempted` condition.
    reason: str = "InClusterQueue"


class Plan(NamedTuple):
    # None are needed if others are leaving already.
    victims: list[Victim]
    borrowing: int


class Search:
    def __init__(self, books: Books, entry: Entry, queue: Queue) -> None:
        self._books = books
        self._entry = entry
        self._queue = queue
        self._node = queue.node
        self._taken: list[Victim] = []
        # How many Workloads it has looked at.
        self.cost = 0

    def borrowing(self, amounts: Amounts) -> int | None:
        plan = self.plan(amounts)
        return None if plan is None else plan.borrowing

    def plan(self, amounts: Amounts) -> Plan | None:
        node, policies = self._node, self._queue.spec.preemption
        short = [slot for slot, amount in amounts.items() if amount > node.available(slot, View.ALL)]
        fair = bool(self._books.settings.fair_strategies)
        borrows_first = policies.borrow_within_cohort.policy != "Never"
        if not (fair or borrows_first) and not self._could_be_own(amounts, short):
            return None
        with ExitStack() as trial:
            # A reservation that is not written yet may never be, so it makes no queue a borrower.
            for charge in map(self._books.ledger.charges.__getitem__, self._books.unsent):
                if queue := self._books.catalog.queues.get(charge.cluster_queue):
                    trial.enter_context(queue.node.changed(charge.amounts, -1, View.NOW))
            candidates = list(self._candidates(short))
        if not candidates:
            return None
        # The queues that use quota which is nearer to us in the tree than to them.
        height, others = (
            node.borrowing(amounts, View.SOON),
            {each.queue for each in candidates} - {self._queue},
        )
        owing = {each for each in others if height < len(self._below_common(each)[0])}
        staying = [each for each in candidates if not each.charge.leaving]
        staying.sort(key=lambda each: (each.queue not in owing, self._order(each)))
        has_own = all(node.usage[View.SOON].get(slot, 0) < node.subtree.get(slot, 0) for slot in short)
        # Giving up borrowing costs victims of our own, so it is tried only if it can reach those of others.
        tries: tuple[bool, ...] = (True,)
        if not fair and others and (borrows_first or has_own):
            tries = (True, False) if borrows_first or owing else (False, True)
        for may_borrow in tries:
            try:
                if fair:
                    self._take_fairly(amounts, short, staying)
                else:
                    self._take_in_order(amounts, short, staying, owing, may_borrow)
                if self._fits(amounts, may_borrow):
                    self._trim(amounts, may_borrow)
                    # With no victim and none leaving, it would only be jumping the line.
                    frees = self._taken or len(staying) < len(candidates)
                    if frees and (not fair or self._stays_fair(amounts, short)):
                        return Plan(list(self._taken), node.borrowing(amounts, View.SOON))
            finally:
                while self._taken:
                    self._spare(self._taken[-1])
        return None

    def _could_be_own(self, amounts: Amounts, short: list[Slot]) -> bool:
        """Whether what is short is within the nominal quota of the queue, or of a cohort below the root."""
        levels = self._node.lineage[:-1] or (self._node,)
        return all(any(amounts[slot] <= level.subtree.get(slot, 0) for level in levels) for slot in short)

    def _candidates(self, short: list[Slot]) -> Iterator[Victim]:
        books, mine, policies = self._books, self._entry.priority, self._queue.spec.preemption
        humble = yields_to_equals(self._entry)
        for queue in self._queue.peers:
            own = queue is self._queue
            policy = policies.within_cluster_queue if own else policies.reclaim_within_cohort
            if humble and policy != "Never":
                policy = "LowerPriority"
            self.cost += 1
            if policy == "Never" or queue.faulty or not (own or self._is_exposed(queue, short, View.NOW)):
                continue
            for priority, uids in books.ledger.account(queue.name).by_priority.items():
                by_age = policy == "LowerOrNewerEqualPriority" and priority == mine
                for uid in uids if priority < mine or policy == "Any" or by_age else ():
                    entry, charge = books.entries[uid], books.ledger.charges[uid]
                    self.cost += 1
                    newer = not by_age or books.rank(entry)[1] > books.rank(self._entry)[1]
                    if newer and any(charge.amounts.get(slot) for slot in short):
                        yield Victim(entry, queue, charge)

    def _order(self, victim: Victim) -> tuple[bool, int, float, str]:
        """Other queues first, then lower priority, then the most recently reserved."""
        reserved = if_true(victim.entry.workload.status.conditions, QUOTA_RESERVED)
        since = reserved.last_transition_time.timestamp() if reserved else 0.0
        return victim.queue is self._queue, victim.charge.priority, -since, victim.entry.uid

    def _take_in_order(
        self,
        amounts: Amounts,
        short: list[Slot],
        candidates: list[Victim],
        owing: set[Queue],
        may_borrow: bool,
    ) -> None:
        rule, mine = self._queue.spec.preemption.borrow_within_cohort, self._entry.priority
        highest = (
            mine - 1 if rule.max_priority_threshold is None else min(mine - 1, rule.max_priority_threshold)
        )
        for victim in candidates:
            if self._fits(amounts, may_borrow):
                return
            if victim.queue is self._queue:
                self._take(victim)
            elif not self._is_exposed(victim.queue, short, View.SOON):
                continue
            elif not may_borrow or victim.queue in owing:
                self._take(victim._replace(reason="InCohortReclamation"))
            elif rule.policy != "Never" and victim.charge.priority <= highest:
                self._take(victim._replace(reason="InCohortReclaimWhileBorrowing"))

    def _take_fairly(self, amounts: Amounts, short: list[Slot], candidates: list[Victim]) -> None:
        """Each victim leaves the larger of two shares strictly smaller, so evictions cannot go round."""
        for strategy in self._books.settings.fair_strategies:
            left: dict[Queue, list[Victim]] = {}
            taken = {each.entry for each in self._taken}
            for victim in reversed(candidates):
                if victim.entry not in taken:
                    left.setdefault(victim.queue, []).append(victim)
            while left and not self._fits(amounts, may_borrow=True):
                self.cost += len(left)
                with self._node.changed(amounts, 1, View.SOON):
                    queue = max(
                        left, key=lambda each: (_shares_of(each.node, View.SOON), each is not self._queue)
                    )
                    reason = self._fair_reason(left[queue][-1], amounts, short, strategy)
                victim = left[queue].pop()
                if reason:
                    self._take(victim._replace(reason=reason))
                if not left[queue]:
                    del left[queue]

    def _stays_fair(self, amounts: Amounts, short: list[Slot]) -> bool:
        """Whether each victim is a fair one even with all the others gone. If not, it would strike back."""
        with self._node.changed(amounts, 1, View.SOON):
            for victim in (each for each in self._taken if each.queue is not self._queue):
                with victim.queue.node.changed(victim.charge.amounts, 1, View.SOON):
                    if not self._fair_reason(victim, amounts, short, "LessThanInitialShare"):
                        return False
        return True

    def _fair_reason(self, victim: Victim, amounts: Amounts, short: list[Slot], strategy: str) -> str:
        """Call this with the preemptor counted in."""
        if victim.queue is self._queue:
            return victim.reason
        # One that holds nothing borrowed would reclaim its quota at once.
        held = [slot for slot in short if victim.charge.amounts.get(slot)]
        if not self._is_exposed(victim.queue, held, View.SOON):
            return ""
        ours, theirs = (path[-1] for path in self._below_common(victim.queue))
        if not ours.borrows(amounts, View.SOON):
            return "InCohortReclamation"
        new, before = ours.share(View.SOON), theirs.share(View.SOON)
        with victim.queue.node.changed(victim.charge.amounts, -1, View.SOON):
            after = theirs.share(View.SOON)
        fair = new < before and (strategy == "LessThanInitialShare" or new <= after)
        return "InCohortFairSharing" if fair else ""

    def _below_common(self, other: Queue) -> tuple[list[Node], list[Node]]:
        """Return our path and another queue's, each up to but without the cohort that they share."""
        ours, theirs = self._node.lineage, other.node.lineage
        return [node for node in ours if node not in theirs], [node for node in theirs if node not in ours]

    def _is_exposed(self, queue: Queue, short: list[Slot], view: View) -> bool:
        return all(node.borrows(short, view) for node in self._below_common(queue)[1])

    def _fits(self, amounts: Amounts, may_borrow: bool) -> bool:
        return self._node.fits(amounts, View.SOON) and (
            may_borrow or not self._node.borrowing(amounts, View.SOON)
        )

    def _trim(self, amounts: Amounts, may_borrow: bool) -> None:
        for victim in self._taken[-2::-1]:
            self._spare(victim)
            if not self._fits(amounts, may_borrow):
                self._take(victim)

    def _take(self, victim: Victim) -> None:
        self._taken.append(victim)
        victim.queue.node.add(victim.charge.amounts, -1, _SOON)

    def _spare(self, victim: Victim) -> None:
        index = next(n for n in reversed(range(len(self._taken))) if self._taken[n] is victim)
        del self._taken[index]
        victim.queue.node.add(victim.charge.amounts, 1, _SOON)


def yields_to_equals(entry: Entry) -> bool:
    """Whether it was preempted so often that it only preempts lower priorities, which cannot go round.

    No policy goes round alone, but one that goes by priority can undo the work of one that goes by quota.
    """
    stats = entry.workload.status.scheduling_stats
    if stats is None:
        return False
    return sum(each.count for each in stats.evictions if each.reason == "Preempted") >= _ROUNDS


def _shares_of(node: Node, view: View) -> tuple[Share, ...]:
    """Return the shares on a queue's path, from the root's child down, which is how fair sharing compares."""
    return tuple(level.share(view) for level in reversed(node.lineage[:-1]))
