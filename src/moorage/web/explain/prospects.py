"""A waiting Workload's place in line, and whether preemption can make room for it."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest

from msgspec.structs import replace

from moorage.kueue.books import Books, is_queued
from moorage.kueue.catalog import Queue
from moorage.kueue.cycle import may_preempt
from moorage.kueue.entries import Entry, Rank
from moorage.kueue.flavors import Offer, assign
from moorage.kueue.preemption import Search, Victim
from moorage.kueue.quota import View
from moorage.model.advice import NAMED, Advice
from moorage.model.conditions import find
from moorage.model.explanations import Finding, Topic
from moorage.model.kueue import Preemption
from moorage.model.words import counted
from moorage.model.workloads import QUOTA_RESERVED
from moorage.web.explain.shortages import called, named
from moorage.web.statuses.kueue import Shadow

# The reasons of a Workload that is out of line, whatever quota there is. The last is upstream's.
OUT_OF_LINE = ("Misconfigured", "Suspended", "AdmissionGated", "TopologyPlacementFailed", "Inadmissible")
# A search for victims cannot be paused. These bound how many Workloads it may have to look at.
_MAX_CANDIDATES = 4000
_MAX_CANDIDATES_FOR_TRIALS = 1000
_HIGHEST_PRIORITY = 2**31 - 1

Rival = tuple[Rank, Entry]


def rivals(shadow: Shadow, entry: Entry) -> Iterator[Rival | None]:
    """Yield the others in its line, and None for the rest, so that the caller can pause."""
    books, name = shadow.books(), shadow.cluster_queue_of(entry)
    for other in shadow.entries():
        same = other.uid != entry.uid and shadow.cluster_queue_of(other) == name
        yield (books.rank(other), other) if same and in_line(other) else None


def in_line(entry: Entry) -> bool:
    refusal = find(entry.workload.status.conditions, QUOTA_RESERVED)
    return is_queued(entry.workload) and not (refusal and refusal.reason in OUT_OF_LINE)


def about_line(books: Books, queue: Queue, entry: Entry, others: Sequence[Rival], fits: bool) -> Advice:
    mine, strategy = books.rank(entry), queue.spec.queueing_strategy
    ahead = [each for each in others if each[0] < mine]
    first = [other for _, other in nsmallest(NAMED, ahead, key=lambda each: each[0])]
    text = f"It is number {len(ahead) + 1:,} of {len(others) + 1:,} waiting in ClusterQueue {queue.name}"
    if ahead:
        strict = strategy == "StrictFIFO"
        text += (
            "; under StrictFIFO it cannot pass those ahead" if strict else "; it passes any that do not fit"
        )
    figures = {
        "clusterQueue": queue.name,
        "strategy": strategy,
        "place": len(ahead) + 1,
        "waiting": len(others) + 1,
        "ahead": [named(each) for each in first],
    }
    lines = [f"Ahead: {called(each)}" for each in first]
    remedies = []
    if first and strategy == "StrictFIFO":
        remedies.append(
            f"Wait for the {counted(len(ahead), 'Workload')} ahead of it; the first is {first[0]}"
        )
        if fits:
            remedies.append(f"Give it a priority above {first[0].priority}")
            remedies.append(f"Set the queueingStrategy of ClusterQueue {queue.name} to BestEffortFIFO")
    return Advice((Finding(Topic.LINE, text, tuple(lines), figures),), tuple(remedies))


def about_preemption(books: Books, queue: Queue, entry: Entry) -> Advice:
    """For a Workload that would fit if nothing else ran."""
    policies = queue.spec.preemption
    figures = {
        "withinClusterQueue": policies.within_cluster_queue,
        "reclaimWithinCohort": policies.reclaim_within_cohort,
        "helps": False,
    }
    if not may_preempt(entry):
        text = "Preemption will not help until the Workload's preemption gates are opened"
        return Advice((Finding(Topic.PREEMPTION, text, (), figures),))
    candidates = _candidates(books, queue)
    if queue.preempts and candidates > _MAX_CANDIDATES:
        text = f"Preemption is not tried out here, as there are {candidates:,} Workloads to choose from"
        return Advice((Finding(Topic.PREEMPTION, text, (), figures | {"helps": None}),))
    victims = _victims(books, queue, entry, policies) if queue.preempts else None
    if victims is not None:
        return _coming(books, queue, victims, figures | {"helps": True})
    text = "Preemption will not help: " + (
        "the Workloads that it may preempt do not hold enough"
        if queue.preempts
        else f"ClusterQueue {queue.name} preempts nothing"
    )
    line = f"withinClusterQueue is {policies.within_cluster_queue}"
    line += f", and reclaimWithinCohort is {policies.reclaim_within_cohort}" * bool(queue.node.parent)
    finding = Finding(Topic.PREEMPTION, text, (line,), figures)
    trials = _trials(books, queue, entry) if candidates <= _MAX_CANDIDATES_FOR_TRIALS else ()
    return Advice((finding,), tuple(trials))


def _candidates(books: Books, queue: Queue) -> int:
    """Victims come from its own queue, and from those that borrow."""
    exposed = (it for it in queue.peers if it is queue or it.node.borrows(it.node.usage[View.NOW], View.NOW))
    return sum(books.ledger.account(each.name).reserving for each in exposed)


def _coming(books: Books, queue: Queue, victims: list[Victim], figures: dict[str, object]) -> Advice:
    holders = (books.ledger.account(each.name).by_priority.values() for each in queue.peers)
    uids = (uid for levels in holders for level in levels for uid in level)
    leaving = [books.entries[uid] for uid in uids if books.ledger.charges[uid].leaving]
    chosen = [each.entry for each in victims] or leaving
    text = (
        f"Preemption can make room by evicting {counted(len(chosen), 'Workload')}"
        if victims
        else f"Room is being made: it comes once the pods of {counted(len(chosen), 'evicted Workload')} stop"
    )
    lines = tuple(map(called, chosen[:NAMED]))
    figures |= {"victims": [named(each) for each in chosen[:NAMED]], "victimCount": len(chosen)}
    remedy = "Wait: it is admitted once the preempted Workloads have stopped"
    return Advice((Finding(Topic.PREEMPTION, text, lines, figures),), (remedy,))


def _trials(books: Books, queue: Queue, entry: Entry) -> Iterator[str]:
    policies = queue.spec.preemption
    changes = {
        "withinClusterQueue to LowerPriority": replace(policies, within_cluster_queue="LowerPriority"),
        "reclaimWithinCohort to Any": replace(policies, reclaim_within_cohort="Any"),
    }
    for change, changed in changes.items():
        if changed != policies and (victims := _victims(books, queue, entry, changed)):
            evicted = counted(len(victims), "Workload")
            yield f"In ClusterQueue {queue.name}, set preemption.{change}, which would evict {evicted}"
    urgent = Entry(replace(entry.workload, spec=replace(entry.workload.spec, priority=_HIGHEST_PRIORITY)))
    urgent.demand = entry.demand
    if queue.preempts and (victims := _victims(books, queue, urgent, policies)):
        above = max(each.charge.priority for each in victims)
        yield f"Give it a priority above {above}, which would evict {counted(len(victims), 'Workload')}"


def _victims(books: Books, queue: Queue, entry: Entry, policies: Preemption) -> list[Victim] | None:
    """Return whom the admission controller would evict under these policies, or None if that is in vain."""
    spec, queue.spec = queue.spec, replace(queue.spec, preemption=policies)
    try:
        search = Search(books, entry, queue)
        offer = assign(queue, entry.demand, books.catalog.flavors, search.borrowing)
        plan = search.plan(offer.grant.amounts) if isinstance(offer, Offer) else None
    finally:
        queue.spec = spec
    return plan.victims if plan else None
