"""The admission cycle: whose turn it is, which flavors it gets, and whom it preempts.

Each ClusterQueue's head has a turn, and the lowest goes first: the least borrowing, with fair sharing
the lowest share, and then priority and time. An admission only ever makes other turns later, so a turn
worked out before it is a lower bound, and is checked again when it comes up.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from moorage.kueue.books import Books
from moorage.kueue.catalog import Problem, Queue
from moorage.kueue.entries import Doom, Entry, Grant
from moorage.kueue.flavors import Offer, Refusal, assign, describe
from moorage.kueue.line import Line
from moorage.kueue.preemption import Search, Victim, yields_to_equals
from moorage.kueue.quota import Amounts, View
from moorage.kueue.settings import Settings
from moorage.kueue.stats import Stats
from moorage.model.conditions import find
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.workloads import QUOTA_RESERVED

PREEMPTING = "WaitingForPreemptedWorkloads"
_UNREADY = Refusal("WaitingForPodsReady", "waiting for all admitted workloads to be in PodsReady condition")
_CAUSES = {
    "InClusterQueue": "prioritization in the ClusterQueue",
    "InCohortReclamation": "reclamation within the cohort",
    "InCohortFairSharing": "Fair Sharing within the cohort",
    "InCohortReclaimWhileBorrowing": "reclamation within the cohort while borrowing",
}
# More usage can give a preemptor new victims, but seldom does.
_RETRY_SECONDS = 1.0
_VICTIMS_PER_STEP = 8


class Cycle:
    def __init__(self, settings: Settings, stats: Stats, review: Callable[[str], None]) -> None:
        """`review` is told each Workload that may need a write."""
        self.books = Books(settings, self._posted)
        self._stats = stats
        self._review = review
        self.lines: dict[str, Line] = {}
        # The queues of either kind whose totals have changed, for whoever reports them.
        self.changed_queues: Backlog[str] = Backlog()
        self._line_of: dict[str, str] = {}
        self._turns: Heap[str] = Heap()
        # Preemptors go ahead of every line, so that their victims cannot take the quota back.
        self._preemptors: Backlog[str] = Backlog()
        self._victims: dict[str, list[Entry]] = {}
        # By StrictFIFO queue, the quota of its own that its head waits for. Others may not borrow that.
        self._claims: dict[str, Amounts] = {}
        self._was_unready = False
        self._grown: dict[str, None] = {}
        self._retry_at = 0.0

    def rebuild(self) -> None:
        """Call this after a change to the queues, cohorts, flavors or checks."""
        books = self.books
        books.catalog.rebuild()
        books.ledger.fill_tree()
        books.touch_all()
        self._claims.clear()
        for name in self.lines:
            self._wake(name)
        # Their flavors may be gone. They are served first, and find their victims leaving already.
        for entry in books.entries.values():
            if entry.promise is not None:
                entry.promise = None

    def run(self, effort: Effort, launch: Callable[[Entry, Effort], None]) -> bool:
        """Reserve quota in order, and `launch` each write. Return whether that is done."""
        if self._grown and effort.now >= self._retry_at:
            grown, self._grown, self._retry_at = self._grown, {}, effort.now + _RETRY_SECONDS
            for name in grown:
                self._wake(name)
        while self.settle(effort):
            if not (self._preemptors or self._turns):
                return True
            if effort.budget <= 0 or not effort.step():
                break
            self._stats.begin_attempt()
            entry = self._serve_preemptor(effort) if self._preemptors else self._serve_line(effort)
            if entry is not None and entry.flight is not None:
                launch(entry, effort)
        return False

    def forget_work(self) -> None:
        self._preemptors.clear()
        self.changed_queues.clear()
        self._grown.clear()

    def next_wakeup(self) -> float | None:
        return self._retry_at if self._grown else None

    def settle(self, effort: Effort) -> bool:
        """Bring the books up to date, and wake those who wait for what changed."""
        books = self.books
        if not books.settle(effort):
            return False
        changed, books.ledger.changed = books.ledger.changed, {}
        self.changed_queues.extend(changed)
        for name, freed in changed.items():
            queue = books.catalog.queues.get(name)
            for peer in queue.peers if queue else ():
                if peer.name in self.lines and freed:
                    self._wake(peer.name)
                elif peer.name in self.lines and peer.preempts:
                    self._grown[peer.name] = None
        if self._was_unready and not self._blocked:
            for name in self.lines:
                self._wake(name)
        self._was_unready = self._blocked
        return True

    def refusal(self, entry: Entry) -> Refusal | None:
        """Say why a queued Workload waits, with the figures as they are now."""
        books = self.books
        if obstacle := books.obstacle(entry):
            return Refusal(*obstacle)
        queue = books.queue_of(entry)
        if queue is None or entry.uid not in self._line_of:
            return None
        if entry.promise is not None:
            with queue.node.changed(entry.promise.amounts, -1, View.ALL):
                figures = describe(queue, entry.promise.amounts)
            return Refusal(PREEMPTING, "Pending the preemption of other workloads", figures)
        offer = assign(queue, entry.demand, books.catalog.flavors)
        if queue.spec.queueing_strategy == "StrictFIFO" and self.lines[queue.name].is_behind(entry.uid):
            figures = offer.detail if isinstance(offer, Refusal) else describe(queue, offer.grant.amounts)
            return Refusal(
                "WaitingForQuota", f"waiting behind others in StrictFIFO ClusterQueue {queue.name}", figures
            )
        offer = self._beside_claims(entry, queue, offer)
        return offer if isinstance(offer, Refusal) else _UNREADY if self._blocked else None

    def upholds(self, victim: Entry, doom: Doom) -> bool:
        """Hear a victim's case before each write. If its queue has stopped borrowing, choose anew."""
        books, charge = self.books, self.books.ledger.charges.get(victim.uid)
        queue = books.catalog.queues.get(charge.cluster_queue) if charge else None
        if queue is None or queue.name == doom.cluster_queue:
            return True
        if queue.node.borrows(queue.node.usage[View.NOW], View.NOW):
            return True
        victim.doom = None
        books.touch(victim)
        if preemptor := books.entries.get(doom.preemptor):
            preemptor.promise = None
            books.touch(preemptor)
        return False

    def leads_a_batch(self, uid: str) -> bool:
        return uid in self._line_of and self.lines[self._line_of[uid]].leads_a_batch(uid)

    @property
    def _blocked(self) -> bool:
        readiness = self.books.settings.pods_ready
        return readiness is not None and readiness.block_admission and bool(self.books.unready)

    def _serve_line(self, effort: Effort) -> Entry | None:
        name = self._turns.first()
        line, queue = self.lines[name], self.books.catalog.queues[name]
        batch, strict = line.head(), queue.spec.queueing_strategy == "StrictFIFO"
        if batch is None or (strict and line.is_behind(batch.uids.first())):
            self._turns.discard(name)
            self._claim(name, None)
            return None
        entry = self.books.entries[batch.uids.first()]
        offer = self._offer(entry, queue, effort)
        self._claim(name, entry if strict and isinstance(offer, Refusal) else None)
        if isinstance(offer, Refusal):
            self._stats.end_attempt("inadmissible")
            if strict:
                self._turns.discard(name)
            else:
                line.sleep(batch)
                self._turns.set(name, ())
            told, batch.told = batch.told, offer[:2]
            for uid in batch.uids if told != batch.told else [entry.uid]:
                self._review(uid)
            return None
        self._turns.set(name, self._turn(entry, queue, offer))
        if self._turns.first() != name:
            return None
        self._turns.set(name, ())
        return self._accept(entry, queue, offer)

    def _serve_preemptor(self, effort: Effort) -> Entry | None:
        entry = self.books.entries[self._preemptors.take()]
        queue, promise = self.books.catalog.queues[self._line_of[entry.uid]], entry.promise
        node = queue.node
        if promise is not None and node.fits(promise.amounts, View.NOW):
            return None if self._blocked else self._accept(entry, queue, Offer(promise, False, 0))
        with node.changed(promise.amounts if promise else {}, -1, View.ALL, View.SOON):
            stands = promise is not None and node.fits(promise.amounts, View.SOON)
            # While its promise stands, it only takes what is free and what its fungibility prefers.
            offer = self._offer(entry, queue, effort)
            if isinstance(offer, Offer) and not (stands and offer.preempts):
                return self._accept(entry, queue, offer)
        if promise is not None and not stands:
            entry.promise = None
            self.books.touch(entry)
        return None

    def _offer(self, entry: Entry, queue: Queue, effort: Effort) -> Offer | Refusal:
        flavors = self.books.catalog.flavors
        if queue.preempts and may_preempt(entry):
            search = Search(self.books, entry, queue)
            offer = assign(queue, entry.demand, flavors, search.borrowing)
            if isinstance(offer, Offer) and offer.preempts:
                # Flavors were tried one by one, and victims must be found for all of them together.
                plan = search.plan(offer.grant.amounts)
                offer = offer._replace(victims=plan.victims) if plan else assign(queue, entry.demand, flavors)
            effort.steps -= search.cost // _VICTIMS_PER_STEP
        else:
            offer = assign(queue, entry.demand, flavors)
        offer = self._beside_claims(entry, queue, offer)
        return _UNREADY if self._blocked and isinstance(offer, Offer) and not offer.preempts else offer

    def _claim(self, name: str, head: Entry | None) -> None:
        """Note what a queue's blocked head needs, if that is within the queue's nominal quota."""
        catalog, before = self.books.catalog, self._claims.pop(name, None)
        queue = catalog.queues.get(name)
        if head is not None and queue is not None and queue.node.parent:
            node = queue.node
            offer = assign(
                queue,
                head.demand,
                catalog.flavors,
                lambda asked: None if node.borrowing(asked, View.ALL) else 0,
            )
            if isinstance(offer, Offer) and offer.preempts and not offer.borrowing:
                self._claims[name] = offer.grant.amounts
        if queue is not None and before is not None and before != self._claims.get(name):
            for peer in queue.peers:
                if peer is not queue:
                    self._wake(peer.name)

    def _beside_claims(self, entry: Entry, queue: Queue, offer: Offer | Refusal) -> Offer | Refusal:
        """Choose a borrower's flavors again, as if the heads that wait for their own quota had it."""
        if not self._claims or isinstance(offer, Refusal) or offer.preempts or not offer.borrowing:
            return offer
        owners = [peer for peer in queue.peers if peer.name in self._claims and peer is not queue]
        with ExitStack() as trial:
            for owner in owners:
                trial.enter_context(owner.node.changed(self._claims[owner.name], 1, View.ALL))
            offer = assign(queue, entry.demand, self.books.catalog.flavors)
        if isinstance(offer, Offer):
            return offer
        names = ", ".join(owner.name for owner in owners)
        return offer._replace(headline=f"what it would borrow is kept for StrictFIFO ClusterQueue {names}")

    def _turn(self, entry: Entry, queue: Queue, offer: Offer) -> tuple[Any, ...]:
        if not self.books.settings.fair_strategies:
            return (offer.borrowing,), self.books.rank(entry)
        amounts, path = offer.grant.amounts, reversed(queue.node.lineage[:-1])
        with queue.node.changed(amounts, 1, View.ALL):
            levels = [(node.borrows(amounts, View.ALL), node.share(View.ALL)) for node in path]
        # Depth alone must not make a turn later.
        while levels and not any(levels[-1]):
            levels.pop()
        return tuple(levels), self.books.rank(entry)

    def _accept(self, entry: Entry, queue: Queue, offer: Offer) -> Entry:
        if offer.preempts:
            self._promise(entry, queue, offer.grant, offer.victims)
        else:
            self._stats.end_attempt("success")
            entry.flight = offer.grant
            # A promise outlasts a write that fails, but its victims are not needed for another grant.
            entry.promise = entry.promise if entry.promise is offer.grant else None
        self.books.touch(entry)
        return entry

    def _promise(self, entry: Entry, queue: Queue, grant: Grant, victims: Sequence[Victim]) -> None:
        entry.promise = grant
        for victim in victims:
            message = (
                f"Preempted to accommodate a workload ({entry}, UID: {entry.uid}) "
                f"in ClusterQueue {queue.name} due to {_CAUSES[victim.reason]}"
            )
            victim.entry.doom = Doom(entry.uid, queue.name, Problem(victim.reason, message))
            self._victims.setdefault(entry.uid, []).append(victim.entry)
            self.books.touch(victim.entry)

    def _wake(self, name: str) -> None:
        if line := self.lines.get(name):
            line.wake()
            self._turns.set(name, ())
            self._preemptors.extend(line.preemptors)

    def _posted(self, uid: str) -> None:
        """Put a Workload where its new entry in the books says it belongs."""
        books, entry = self.books, self.books.entries.get(uid)
        self._review(uid)
        if entry is None or entry.promise is None or entry.flight is not None:
            self._spare_victims_of(uid)
        queue = books.line_of(entry) if entry and not (entry.flight or entry.setback) else None
        before = self._line_of.get(uid)
        if before is not None and (queue is None or queue.name != before):
            self._leave(uid, before)
        if entry is None or queue is None:
            return
        line = self.lines.setdefault(queue.name, Line())
        self._line_of[uid] = queue.name
        if entry.promise is not None:
            line.remove(uid)
            line.preemptors.set(uid, books.rank(entry))
        else:
            line.preemptors.discard(uid)
            powers = may_preempt(entry), yields_to_equals(entry)
            line.add(uid, (entry.demand, entry.priority, powers), books.rank(entry))
        # After a restart, only its condition tells that a Workload has preempted others.
        waiting = find(entry.workload.status.conditions, QUOTA_RESERVED)
        if entry.promise is not None or (waiting is not None and waiting.reason == PREEMPTING):
            self._preemptors.add(uid)
        self._turns.set(queue.name, ())

    def _leave(self, uid: str, name: str) -> None:
        del self._line_of[uid]
        self._preemptors.discard(uid)
        self.lines[name].remove(uid)
        self._turns.set(name, ())
        if not self.lines[name]:
            del self.lines[name]
            self._claim(name, None)
            self._turns.discard(name)

    def _spare_victims_of(self, uid: str) -> None:
        for victim in self._victims.pop(uid, ()):
            if victim.doom is not None and victim.doom.preemptor == uid:
                victim.doom = None
                self.books.touch(victim)


def may_preempt(entry: Entry) -> bool:
    opened = {gate.name for gate in entry.workload.status.preemption_gates if gate.position == "Open"}
    return all(gate.name in opened for gate in entry.workload.spec.preemption_gates)
