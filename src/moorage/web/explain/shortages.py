"""The quota that a Workload lacks, who has it, and how far it would have to be raised."""

from collections.abc import Iterable, Iterator
from heapq import nlargest
from typing import NamedTuple

from moorage.kueue.books import Books
from moorage.kueue.catalog import Queue
from moorage.kueue.demand import Demand
from moorage.kueue.entries import Entry
from moorage.kueue.flavors import Offer, assign, mismatch
from moorage.kueue.quota import Amounts, Node, Slot, View
from moorage.model.advice import NAMED, Advice
from moorage.model.commands import Json
from moorage.model.explanations import Finding, Topic
from moorage.model.kueue import ResourceGroup
from moorage.model.quantity import describe, format_amount
from moorage.model.words import counted, listed, sentence
from moorage.web.statuses.kueue import owner_of


class Shortage(NamedTuple):
    slot: Slot
    needed: int
    free: int
    # If nothing else ran.
    most: int
    # How much must be given up or added.
    excess: int

    @property
    def hopeless(self) -> bool:
        return self.needed > self.most


class Lack:
    """Why each flavor will not do, for a Workload that `assign` refuses."""

    def __init__(self, books: Books, queue: Queue, demand: Demand) -> None:
        self._books, self._queue = books, queue
        names = {name: None for each in demand for name, n in each.amounts if n and name != "pods"}
        self.uncovered = [name for name in names if name not in queue.group_of]
        # Of each resource group that stops it, what each flavor that matches is short of.
        self.groups: list[list[list[Shortage]]] = []
        self.mismatches: list[str] = []
        taken: Amounts = {}
        for fitted in range(len(demand)):
            offer = assign(queue, demand[: fitted + 1], books.catalog.flavors)
            if not isinstance(offer, Offer):
                for group in queue.spec.resource_groups:
                    self._try(group, demand[fitted:], taken)
                break
            taken = offer.grant.amounts

    @property
    def nearest(self) -> list[Shortage]:
        """What the most hopeful flavor of each group lacks."""
        return [each for group in self.groups if group for each in min(group, key=_distance)]

    @property
    def unmatched(self) -> bool:
        return bool(self.uncovered) or not all(self.groups)

    @property
    def summary(self) -> str:
        name = self._queue.name
        if self.uncovered:
            return f"ClusterQueue {name} has no quota for {listed(self.uncovered)}"
        if self.unmatched:
            return f"No flavor of ClusterQueue {name} suits its pods"
        if hopeless := [each for each in self.nearest if each.hopeless]:
            most = _by_flavor((each.slot, each.most) for each in hopeless)
            needs = listed(describe(each.slot.resource, each.needed) for each in hopeless)
            return f"It needs {needs}, and ClusterQueue {name} can never have more than {most}"
        needs = listed(describe(each.slot.resource, each.needed) for each in self.nearest)
        free = _by_flavor((each.slot, each.free) for each in self.nearest)
        return f"It needs {needs}, and ClusterQueue {name} has {free} left"

    def advice(self) -> Advice:
        shortages = [each for group in self.groups for flavor in group for each in flavor]
        findings = [self._finding(each) for each in shortages[: 2 * NAMED]]
        if self.mismatches:
            figures = {"clusterQueue": self._queue.name, "flavors": len(self.mismatches)}
            text = f"{counted(len(self.mismatches), 'flavor')} cannot take its pods"
            findings.append(Finding(Topic.LIMIT, text, tuple(map(sentence, self.mismatches)), figures))
        return Advice(tuple(findings), tuple(self._remedies()))

    def _try(self, group: ResourceGroup, rest: Demand, taken: Amounts) -> None:
        """`rest` begins with the first pod set that does not fit. The others are counted with it."""
        node, flavors = self._queue.node, self._books.catalog.flavors
        asking = [it for it in rest if any(name in group.covered_resources for name, _ in it.amounts)]
        if not asking:
            return
        options, mismatches = [], []
        for name in (each.name for each in group.flavors):
            whys = [mismatch(name, flavors[name].spec, each) for each in asking]
            if whys[0]:
                mismatches.append(f"pod set {asking[0].name}: {whys[0]}")
                continue
            first = _added(taken, name, group, (asking[0],))
            if len(group.flavors) > 1 and node.fits(first, View.ALL):
                return
            matching = tuple(each for each, why in zip(asking, whys, strict=True) if not why)
            whole = _added(taken, name, group, matching)
            if node.fits(whole, View.ALL):
                return
            measured = (_measure(node, slot, amount) for slot, amount in whole.items())
            options.append([each for each in measured if each.needed > each.free])
        self.groups.append(options)
        self.mismatches += mismatches

    def _remedies(self) -> Iterator[str]:
        """Each lifts every shortage, since lifting only one would change nothing."""
        name, node, short = self._queue.name, self._queue.node, self.nearest
        if self.uncovered:
            yield f"Add {listed(self.uncovered)} to the resourceGroups of ClusterQueue {name}"
        if not all(self.groups):
            yield "Give its pods the node selector and tolerations that one of the flavors calls for"
        if self.unmatched:
            yield "Submit it to another LocalQueue"
            return
        capped = [each for each in short if _is_capped(node, each)]
        if not any(each.hopeless for each in short):
            whose = f"Workloads of ClusterQueue {name}" if capped else "other Workloads"
            yield f"Wait for {whose} to give up {_by_flavor((each.slot, each.excess) for each in short)}"
        raised = _by_flavor((each.slot, node.quotas[each.slot].nominal + each.excess) for each in short)
        yield f"Raise the nominalQuota of ClusterQueue {name} to {raised}"
        lender = node.parent
        if lender and all(it in capped and lender.available(it.slot, View.ALL) >= it.needed for it in short):
            limits = ((it.slot, _used(node, it.slot) + it.needed - node.subtree[it.slot]) for it in short)
            yield f"Raise the borrowingLimit of ClusterQueue {name} to {_by_flavor(limits)}"
        if all(each.free for each in short):
            yield f"Ask for at most {listed(describe(it.slot.resource, it.free) for it in short)} in all"

    def _finding(self, shortage: Shortage) -> Finding:
        queue, slot = self._queue, shortage.slot
        node, resource = queue.node, slot.resource
        quota, used = node.quotas[slot], _used(node, slot)
        users, others, rest = self._users(slot)
        peers = [each for each in queue.peers if each is not queue and _used(each.node, slot)]
        peers = nlargest(NAMED, peers, key=lambda each: (_borrowed(each.node, slot), _used(each.node, slot)))
        text = (
            f"ClusterQueue {queue.name} uses {format_amount(resource, used)} of a nominal "
            f"{_by_flavor([(slot, quota.nominal)])}; "
            f"{format_amount(resource, shortage.needed)} more is needed"
        )
        lines = [f"{describe(resource, amount)}: {called(each)}" for amount, each in users]
        if others:
            lines.append(f"{describe(resource, rest)}: {counted(others, 'other Workload')}")
        lines.append(_borrowing(node, slot))
        for peer in peers:
            over = _borrowed(peer.node, slot)
            lines.append(
                f"{describe(resource, _used(peer.node, slot))}: ClusterQueue {peer.name}"
                + f", which borrows {format_amount(resource, over)}" * bool(over)
            )
        figures: Json = {
            "clusterQueue": queue.name,
            "cohort": queue.spec.cohort_name,
            **slot._asdict(),
            "needed": shortage.needed,
            "free": shortage.free,
            "most": shortage.most,
            "nominal": quota.nominal,
            "used": used,
            "borrowed": _borrowed(node, slot),
            "borrowingLimit": quota.borrowing_limit,
            "usedBy": [named(each) | {"amount": amount} for amount, each in users],
            "usedInCohort": {each.name: _used(each.node, slot) for each in peers},
        }
        return Finding(Topic.LIMIT, text, tuple(lines), figures)

    def _users(self, slot: Slot) -> tuple[list[tuple[int, Entry]], int, int]:
        """Return the Workloads that hold most, how many others hold any, and how much those hold."""
        books = self._books
        holders = books.ledger.account(self._queue.name).by_priority.values()
        held = [
            (n, uid) for uids in holders for uid in uids if (n := books.ledger.charges[uid].amounts.get(slot))
        ]
        largest = nlargest(NAMED, held, key=lambda each: each[0])
        users = [(amount, books.entries[uid]) for amount, uid in largest]
        return users, len(held) - len(users), sum(n for n, _ in held) - sum(n for n, _ in largest)


def called(entry: Entry) -> str:
    """People know a Workload by its job."""
    meta = entry.workload.metadata
    owners = meta.owner_references
    kind, name = (owners[0].kind, owners[0].name) if len(owners) == 1 else ("Workload", meta.name)
    return f"{kind} {meta.namespace}/{name}, priority {entry.priority}"


def named(entry: Entry) -> Json:
    meta = entry.workload.metadata
    return {
        "namespace": meta.namespace,
        "name": meta.name,
        "owner": owner_of(entry),
        "priority": entry.priority,
    }


def _added(taken: Amounts, flavor: str, group: ResourceGroup, pod_sets: Demand) -> dict[Slot, int]:
    total: dict[Slot, int] = {}
    for name, amount in (each for pod_set in pod_sets for each in pod_set.amounts):
        if name in group.covered_resources:
            slot = Slot(flavor, name)
            total[slot] = total.get(slot, taken.get(slot, 0)) + amount
    return total


def _measure(node: Node, slot: Slot, needed: int) -> Shortage:
    # A quota may have been lowered below what runs, and that debt is paid off first.
    debt = 0
    for level in node.lineage:
        quota = level.quotas.get(slot)
        limit = 0 if level.parent is None else quota.borrowing_limit if quota else None
        if limit is not None:
            debt = max(debt, _borrowed(level, slot) - limit)
    free = node.available(slot, View.ALL)
    return Shortage(slot, needed, free, node.available(slot, None), needed - free + debt)


def _distance(shortages: list[Shortage]) -> tuple[bool, float]:
    return any(each.hopeless for each in shortages), max(each.excess / each.needed for each in shortages)


def _is_capped(node: Node, shortage: Shortage) -> bool:
    """Whether the queue's own borrowing limit stands in the way."""
    quota = node.quotas[shortage.slot]
    if node.parent is None or quota.borrowing_limit is None:
        return False
    return _used(node, shortage.slot) + shortage.needed > quota.nominal + quota.borrowing_limit


def _borrowing(node: Node, slot: Slot) -> str:
    if node.parent is None:
        return "The queue is in no cohort, so it cannot borrow"
    limit, resource = node.quotas[slot].borrowing_limit, slot.resource
    left = format_amount(resource, node.parent.available(slot, View.ALL))
    cap = (
        "with no borrowingLimit"
        if limit is None
        else f"and its borrowingLimit is {format_amount(resource, limit)}"
    )
    return (
        f"The queue borrows {format_amount(resource, _borrowed(node, slot))}, {cap}; cohort "
        f"{node.parent.name} has {left} left to lend"
    )


def _used(node: Node, slot: Slot) -> int:
    return node.usage[View.ALL].get(slot, 0)


def _borrowed(node: Node, slot: Slot) -> int:
    return max(0, _used(node, slot) - node.subtree.get(slot, 0))


def _by_flavor(amounts: Iterable[tuple[Slot, int]]) -> str:
    flavors: dict[str, list[str]] = {}
    for slot, amount in amounts:
        flavors.setdefault(slot.flavor, []).append(describe(slot.resource, amount))
    return ", and ".join(f"{listed(parts)} in flavor {name}" for name, parts in flavors.items())
