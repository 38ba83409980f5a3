"""Who gets to preempt, and when. Nothing is evicted until the claim it serves is stored in the cluster."""

from collections.abc import Generator, Iterator
from functools import partial

from moorage.model.commands import Notify
from moorage.model.containers import Backlog
from moorage.model.words import counted
from moorage.scheduler.books import Books
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.gangs.record import storable
from moorage.scheduler.ledger import Stage
from moorage.scheduler.line import Batch, Cohort, Line
from moorage.scheduler.preemption.census import Census
from moorage.scheduler.preemption.costs import Costs, Victim
from moorage.scheduler.preemption.evictions import Evictions, Ruling
from moorage.scheduler.preemption.quota import QuotaPreemption
from moorage.scheduler.preemption.search import Search
from moorage.scheduler.preemption.trial import Trial
from moorage.scheduler.reservations.table import Reservations
from moorage.scheduler.sweep import Sweep
from moorage.scheduler.waiters import Claim


class Preemptor:
    def __init__(
        self, books: Books, finder: NodeFinder, reservations: Reservations, line: Line, notices: list[Notify]
    ) -> None:
        self._books = books
        self._finder = finder
        self._reservations = reservations
        self._line = line
        self._notices = notices
        self.costs = Costs(books)
        self.census = Census(books, self.costs)
        self.evictions = Evictions(books, self.costs, notices)
        self.sweep = Sweep(self._sweep, rest_seconds=1.0)
        self._quota = QuotaPreemption(books, self.costs, self.evictions, self.sweep)
        self._lost: Backlog[str] = Backlog()

    def lose(self, key: str) -> None:
        """Mend a claim that no longer holds. Its room stays promised until that has been tried."""
        self.evictions.spare_all(key)
        self._lost.add(key)
        self.sweep.hurry()

    def _sweep(self) -> Iterator[int]:
        yield from self._mend_claims()
        sleepers = self._line.sleepers()
        cohorts = [cohort for cohort in sleepers if self._has_a_right(cohort.batches.first())]
        cohorts.sort(
            key=lambda cohort: (self._line.turn_of(cohort.batches.first().home), cohort.batches.first_rank())
        )
        yield 1 + len(sleepers) // 16 + len(cohorts)
        if cohorts:
            # It can catch up while they wait out their delay.
            yield from self.census.refresh()
        for cohort in cohorts:
            while (key := self._next_due(cohort)) and (yield from self._attempt(key)):
                yield from self._mend_claims()
        yield from self._quota.run()

    def _mend_claims(self) -> Iterator[int]:
        claims = self._books.asides.claims
        while self._lost:
            key = self._lost.take()
            claim = claims.get(key)
            if claim is not None and not (yield from self._attempt(key)):
                if claims.get(key) is claim and self._books.waiter(key):
                    self._books.asides.claim(key, None)
                yield 1

    def _has_a_right(self, batch: Batch) -> bool:
        guaranteed = any(level.config.quota.guaranteed for level in batch.home.queue.lineage)
        return batch.ask.may_preempt and (batch.ask.daemon or guaranteed)

    def _next_due(self, cohort: Cohort) -> str | None:
        """Return the cohort's first waiter, or else any, that has waited out its queue's delay."""
        if not cohort.batches or cohort.asleep_on is None:
            return None
        first = cohort.batches.first()
        delay = 0 if first.ask.daemon else cohort.parent.config.properties.preemption_delay_seconds
        for batches in ([first], cohort.batches):
            for batch in batches:
                due = batch.pods.first_rank()[0] + delay if delay else 0
                if due <= self.sweep.now:
                    return batch.pods.first()
                self.sweep.at(due)
        return None

    def _attempt(self, key: str) -> Generator[int, None, bool]:
        """Return whether the waiter now has a claim that holds."""
        if self._search(key) is None:
            yield 1
            return False
        yield from self.census.refresh()
        search = self._search(key)
        if search is None:
            return False
        proposal = yield from search.run(self.census, self._reservations)
        self.sweep.at(search.retry_at)
        check = self._search(key)
        if (
            proposal is None
            or check is None
            or (victims := check.prove(proposal)) is None
            or check.outgrown()
        ):
            yield 1
            return False
        self._commit(check, tuple(proposal.plan), victims)
        yield 1 + len(victims) + len(proposal.plan)
        return True

    def _search(self, key: str) -> Search | None:
        waiter = self._books.waiter(key)
        if waiter is None:
            return None
        search = Search(self._books, self._finder, self.costs, self.evictions, waiter, self.sweep.now)
        return search if search.laws.entitled else None

    def _commit(self, search: Search, plan: tuple[str, ...], victims: list[Victim]) -> None:
        books, waiter = self._books, search.waiter
        claim = Claim(waiter.home.stamp, plan)
        books.asides.claim(waiter.key, claim)
        self._lost.discard(waiter.key)
        gang = books.gang_at(waiter.key)
        pod = gang.first if gang else books.tasks[waiter.key].pod
        if gang is not None:
            books.gangs.start_clock(gang, self.sweep.now)
        who = f"the gang of application {gang.app}" if gang else f"pod {pod.namespace}/{pod.name}"
        guaranteed = f"whose queue {claim.stamp.queue} is under its guarantee"
        reason = "which belongs to a DaemonSet and needs this node" if waiter.ask.daemon else guaranteed
        why = f"to make room for {who}, {reason}"
        for victim, hold in [(each, books.asides.holds.get(each.key)) for each in victims]:
            if hold is not None and hold.stage is Stage.PROMISED:
                books.asides.claim(hold.owner, None)
            elif hold is not None:
                books.gangs.by_app[hold.app].move(hold.index, "")
                books.gangs.stale.add(hold.app)
            else:
                hear = partial(self._hear, waiter.key)
                self.evictions.doom(victim, waiter.key, why, hear, search.laws.grounds(victim))
        if evicted := sum(victim.key in books.tasks for victim in victims):
            self._notices.append(
                Notify(pod.ref, "Preempting", f"Preempting {counted(evicted, 'pod')} to make room for {who}")
            )

    def _hear(self, key: str, victim: Victim, now: float) -> Ruling:
        books = self._books
        claim, waiter, gang = books.asides.claims.get(key), books.waiter(key), books.gang_at(key)
        if claim is None:
            return Ruling.SPARE
        if waiter is None or key in self._lost:
            return Ruling.WAIT
        if gang is None:
            stored = (books.tasks[key].pod.nominated,) == claim.nodes
        else:
            stored = gang.first_record is not None and gang.first_record.nodes == storable(claim.nodes)
        if not stored:
            return Ruling.WAIT
        free = self._reservations.room(self._reservations.standing(waiter))
        if self._finder.fits(waiter.ask.needs, free) and not Trial(books, waiter, now=True).quota_shortage():
            return Ruling.SPARE
        needed = Search(books, self._finder, self.costs, self.evictions, waiter, now).still_needs(victim)
        return Ruling.EVICT if needed else Ruling.SPARE
