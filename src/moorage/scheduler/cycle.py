"""The scheduling cycle: what was set aside comes first, then the line, then telling the pods."""

from moorage.model.commands import Bind, Create, Notify
from moorage.model.effort import Effort
from moorage.model.events import Outcome, Result
from moorage.model.histogram import Stopwatch
from moorage.scheduler.accounts import shared_keys
from moorage.scheduler.binding import Binder
from moorage.scheduler.books import Books, Changes
from moorage.scheduler.chronicle import Chronicle
from moorage.scheduler.conditions import Conditions
from moorage.scheduler.demand import Demand
from moorage.scheduler.eventlog import EventLog
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.gangs.gang import app_of_key
from moorage.scheduler.gangs.recording import Recording
from moorage.scheduler.gangs.seating import Seating
from moorage.scheduler.gangs.signals import Signals
from moorage.scheduler.history import History
from moorage.scheduler.line import NODES, Batch, Line
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.preemption.claims import Claims
from moorage.scheduler.preemption.preemptor import Preemptor
from moorage.scheduler.preparing import Preparer
from moorage.scheduler.reasons import Reasons
from moorage.scheduler.reservations.reserver import Reserver
from moorage.scheduler.reservations.table import Reservations
from moorage.scheduler.stats import Stats
from moorage.scheduler.tasks import Task
from moorage.scheduler.upkeep import Upkeep
from moorage.scheduler.waiters import Waiter
from moorage.scheduler.writes import Chore, Writes


class Cycle:
    def __init__(self, notices: list[Notify], stopwatch: Stopwatch, signal_name: str, dry_run: bool) -> None:
        self.books = books = Books(self._posted, dry_run)
        self.finder = finder = NodeFinder(books.nodes, books.judge)
        self.log, self.stats = EventLog(), Stats(stopwatch)
        self.history = History(books, self.log, self.stats)
        self.chronicle = Chronicle(books, self.history, self.log, self.stats)
        books.witness = self.chronicle.charged
        self.writes = Writes()
        self.binder = Binder(books, self.writes, notices)
        self._preparer = Preparer(books, finder, self.binder, self.writes)
        self.reservations = reservations = Reservations(books)
        self._upkeep = upkeep = Upkeep(books, self.writes, notices, self._chore)
        self.line = line = Line(books, reservations, self._fits_somewhere)
        self.demand = Demand(books, reservations, self._retell)
        self._seating = Seating(books, finder, self.binder, notices)
        self._signals = Signals(books, upkeep.review, notices, signal_name)
        self._recording = Recording(books, upkeep.review)
        self._reserver = Reserver(books, reservations, finder, line)
        self.preemptor = Preemptor(books, finder, reservations, line, notices)
        self._claims = Claims(books, finder, reservations, self._launch, self.preemptor.lose)
        self.reasons = Reasons(books, finder, reservations, self.demand, self._seating.is_stalled)
        self._conditions = Conditions(books, self.reasons, upkeep.review)
        self._timers = (
            self.binder,
            self._preparer,
            upkeep,
            self.demand,
            self._signals,
            self._recording,
            self.preemptor.evictions,
        )
        self._stirred = self._again = False
        self._now = 0.0

    def run(self, effort: Effort) -> None:
        """Each stage starts only when the one before has nothing left, so binds never wait for the rest."""
        if self.books.asides.standing_by:
            self.books.take_over()
        self._now, self._again, share = effort.now, False, (effort.steps + 1) // 2
        self.finder.use_preferences = self.books.settings.rank_by_preferences
        for part in (*self._timers, self._conditions):
            part.expire(effort.now)
        self.binder.fence(effort)
        for supply in self.books.supplies:
            supply.tend(effort)
        if self._attend(effort):
            self._upkeep.write(self._upkeep.urgent, effort, self._settle)
        placed = self._place(effort) and self.demand.plan(effort, self._settle)
        stirred, self._stirred = self._stirred, False
        if placed:
            self._tell(effort)
        self._sweep(stirred, effort.now, share)
        # What the last two stages decided is for the earlier ones to act on.
        self._again = self._again or self._stirred or not self.books.settled
        if self.books.settled:
            self.chronicle.follow_queues()
            self._again = not self.history.update(effort.now) or self._again

    def stand_by(self, effort: Effort) -> bool:
        """Settle the books and keep the line in order. Return whether more is left to do."""
        books, self._now = self.books, effort.now
        books.asides.standing_by = True
        supplying = [supply.stand_by() for supply in books.supplies]
        done = books.settle(effort) and self._settle(effort) and self.line.refresh(effort)
        # The takeover posts every unfinished gang again, which brings all this back.
        self._seating.forget_work()
        self._conditions.forget_gangs()
        self._signals.stale.clear()
        self._signals.expire(effort.now)
        if done:
            self.chronicle.follow_queues()
        return not (done and self.history.update(effort.now)) or any(supplying)

    def next_wakeup(self) -> float | None:
        if self._again:
            return 0.0
        parts = (*self._timers, self._reserver.sweep, self.preemptor.sweep, self._claims.sweep, self.history)
        times = [part.next_wakeup() for part in parts] + [self._conditions.next_wakeup(self._now)]
        times += [supply.next_wakeup() for supply in self.books.supplies]
        times += [self._seating.deadlines.first_rank()] if self._seating.deadlines else []
        return min((time for time in times if time is not None), default=None)

    def set_pod(self, uid: str, pod: PodFacts | None) -> None:
        task = self.books.set_pod(pod) if pod else None
        self.preemptor.evictions.seen(uid, task)
        if pod is None:
            self.books.remove_pod(uid)
        if pod is None or pod.node:
            self._conditions.forget(uid)
        self.writes.seen(uid, pod)
        self.binder.seen(uid, task)
        self._signals.seen(uid, pod)

    def limits_changed(self) -> None:
        self.binder.limits_changed()
        self._seating.limits_changed()
        self._stirred = True

    def answered(self, outcome: Outcome, now: float) -> None:
        if isinstance(outcome.command, Create):
            self._signals.answered(outcome, now)
            return
        task = self.books.tasks.get(outcome.command.target.uid)
        self.writes.answered(outcome, task.pod if task else None)
        if task is not None and isinstance(outcome.command, Bind) and outcome.result is Result.SUCCEEDED:
            self.books.gangs.landed(task)
            self.chronicle.bound(outcome.command, task.pod)
        self.binder.answered(outcome, task, now)
        if task is not None and task.flight is not None and task.flight.preparing:
            self._preparer.follow(task.pod.uid, task, now)
        self.preemptor.evictions.answered(outcome, now)
        self._upkeep.answered(outcome, task, now)

    def _attend(self, effort: Effort) -> bool:
        """Serve those who have room set aside. Return whether that is done."""
        seating, reserver, claims = self._seating, self._reserver, self._claims
        while self._settle(effort):
            preparing = self._preparer.due
            if not (
                seating.has_holds_to_tend or reserver.pressing or seating.members or claims.due or preparing
            ):
                return True
            if not effort.step():
                break
            if seating.has_holds_to_tend:
                seating.tend_holds()
            elif reserver.pressing:
                effort.steps -= reserver.press(effort.now)
            elif effort.budget <= 0:
                break
            elif preparing:
                self._preparer.advance_next(effort)
            else:
                (seating.seat_next if seating.members else claims.review_next)(effort)
        return False

    def _place(self, effort: Effort) -> bool:
        """Start waiters in order. Return whether none is left that could be."""
        while self._attend(effort) and self.line.refresh(effort):
            batch = self.line.head()
            if batch is None:
                return True
            # While running pods wait to learn their queue, its quota looks freer than it is.
            if effort.budget <= 0 or self.books.apps.groups.misplaced or not effort.step():
                break
            began = self.stats.stopwatch()
            self._try(batch, effort)
            self.stats.tries.add(self.stats.stopwatch() - began)
        return False

    def _try(self, batch: Batch, effort: Effort) -> None:
        blocker = self.line.quota_blocker(batch)
        effort.steps -= batch.ask.needs.effort * (blocker is None)
        plan = None if blocker else self._find_nodes(batch)
        if plan is None:
            self.line.sleep(batch, blocker or NODES)
            self._stirred = True
            return
        key = batch.pods.first()
        if (task := self.books.tasks.get(key)) and task.failed_on:
            room, scene = self.reservations.room(batch.standing), self.books.judge.scene()
            plan = [self.finder.elsewhere(task.pod.shape, room, task.failed_on, scene) or plan[0]]
        if self.line.has_sleepers:
            self._reserver.placed(batch, plan[0])
        self._launch(key, plan, effort)

    def _find_nodes(self, batch: Batch) -> list[str] | None:
        began = self.stats.stopwatch()
        plan = self.finder.place(batch.ask.needs, self.reservations.room(batch.standing))
        seconds = self.stats.stopwatch() - began
        self.stats.node_searches.add(seconds)
        if plan is not None:
            self.stats.node_finds.add(seconds)
        return plan

    def _launch(self, key: str, plan: list[str], effort: Effort) -> None:
        if task := self.books.tasks.get(key):
            self.binder.bind(task, plan[0], effort)
        else:
            self._seating.start(self.books.gangs.by_app[app_of_key(key)], plan, effort.now)

    def _fits_somewhere(self, batch: Batch) -> bool:
        return self.finder.fits(batch.ask.needs, self.reservations.room(batch.standing))

    def _tell(self, effort: Effort) -> None:
        upkeep = self._upkeep
        while self._signals.update(effort):
            upkeep.write(upkeep.urgent, effort, self._settle)
            upkeep.write(upkeep.due, effort, self._settle)
            if upkeep.due or self._stirred or not self.books.settled or effort.budget <= 0:
                return
            if not (effort.step() and self._conditions.review_more(effort.now)):
                self._signals.create(effort)
                return

    def _chore(self, task: Task, now: float) -> Chore | None:
        if stand_in := task.pod.stand_in:
            write = (
                self._signals.chore(task, now) if stand_in.signal else self._recording.placeholder_chore(task)
            )
            return Chore(write) if write else None
        write = self.preemptor.evictions.chore(task, now) or self._recording.chore(task, now)
        return Chore(write) if write else self._conditions.chore(task, now)

    def _sweep(self, stirred: bool, now: float, steps: int) -> None:
        """These get steps of their own, since it is under a flood of binds that others starve."""
        books, blocked = self.books, self.line.has_sleepers
        for sweep, has_work in (
            (self._reserver.sweep, blocked or self.reservations.by_key),
            (self.preemptor.sweep, blocked or books.queues.partition.quota_preemption),
            (self._claims.sweep, books.asides.claims),
        ):
            if stirred and has_work:
                sweep.at(now)
            if sweep.due(now) and books.settled:
                began = self.stats.stopwatch()
                self._settle(effort := Effort(now, 0, steps))
                sweep.run(effort, self._settle_again)
                if sweep is self.preemptor.sweep:
                    self.stats.victim_searches.add(self.stats.stopwatch() - began)
                self._again = self._again or bool(self._claims.due)

    def _settle_again(self, effort: Effort) -> bool:
        """Like `_settle` within the same decision, and quick if nothing has been decided since."""
        return (self.books.settled and not self.reservations.changed) or self._settle(effort)

    def _settle(self, effort: Effort) -> bool:
        """Bring the books up to date, and pass on what changed to those who wait for it."""
        books, line = self.books, self.line
        while not books.settled or (self._seating.deadlines and self._seating.time_out(effort.now)):
            if not books.settle(effort):
                return False
        changes = books.take_changes()
        if books.asides.holds:
            self._seating.follow(changes)
        self._claims.follow(changes)
        eased = changes.eased_nodes if line.waits_for_nodes else []
        while self.reservations.changed:
            reservation = self.reservations.changed.pop()
            eased += reservation.plan
            self.chronicle.reserved(
                reservation.waiter.key, self.reservations.by_key.get(reservation.waiter.key)
            )
            changes.payers[reservation.waiter.home.stamp] = self._stirred = True
            self._enlist(reservation.waiter.key, books.waiter(reservation.waiter.key))
        if eased and line.waits_for_nodes:
            line.nodes_eased(self.finder.might_fit_on(eased))
        if changes.marks or changes.supplied or changes.reshaped:
            line.nodes_eased(changes.may_let_in)
            for node in changes.reshaped:
                self._preparer.node_changed(node)
            self._stirred = self._stirred or bool(changes.reshaped) or changes.supplied
        if changes.payers or changes.apps:
            self._rerank(changes)
        return True

    def _rerank(self, changes: Changes) -> None:
        stats = self.stats
        began = stats.stopwatch()
        books, apps = self.books, changes.apps
        lines = (self.line, self.demand.line) if self.demand.line.batch_of else (self.line,)
        self.demand.payers_changed(changes.payers)
        for payer, freed in changes.payers.items():
            if freed:
                self.line.accounts_eased(shared_keys(payer.queue, payer.user, payer.group))
            for line in lines:
                line.rerank_queue(books.queues.nearest(payer.queue))
            apps[payer.app] = None
        midway = stats.stopwatch()
        for key in apps:
            self.history.touch(key)
            self.preemptor.census.touch_app(key)
            app = books.apps.by_key.get(key)
            if app is not None and app.home is not None:
                for line in lines:
                    line.rerank_app(app.home)
        stats.queue_rankings.add(midway - began)
        stats.app_rankings.add(stats.stopwatch() - midway)

    def _posted(self, key: str, task: Task | None) -> None:
        """Put a pod or gang where its new entry in the books says it belongs."""
        books, self._stirred = self.books, True
        claimed, evictions = key in books.asides.claims, self.preemptor.evictions
        placed = task is not None and (task.flight or task.pod.node)
        waiter = None if claimed or placed else books.waiter(key)
        if task is None and (app := app_of_key(key)):
            self._gang_posted(key, app, waiter)
        else:
            self._preparer.follow(key, task, self._now)
            self._reserver.follow(key, waiter, None)
            self._upkeep.review(key)
            self.preemptor.census.touch(key)
            if books.gangs.by_app and task and not (waiter or placed):
                self._seating.members.add(key)
        if waiter or key in self.line.batch_of:
            self._enlist(key, waiter)
        if claimed:
            self._claims.due.add(key)
        if key in evictions.by_owner:
            if not claimed:
                evictions.spare_all(key)
            for uid in evictions.victims_of(key):
                self._upkeep.review(uid)

    def _gang_posted(self, key: str, app: str, waiter: Waiter | None) -> None:
        gang = self.books.gangs.by_app.get(app)
        self._seating.follow_gang(app, gang)
        self._reserver.follow(key, waiter or (self._seating.shortfall(gang) if gang else None), gang)
        self._signals.stale.add(app)
        self._conditions.retell_gang(app)
        for uid in (*self.books.gangs.placeholders.get(app, ()), *([gang.first.uid] if gang else ())):
            self._upkeep.review(uid)

    def _enlist(self, key: str, waiter: Waiter | None) -> None:
        line, batch = self.line, self.line.batch_of.get(key)
        if key in self.books.asides.claims:
            waiter = None
        moved = waiter is None or batch is None or not line.has(waiter)
        if batch is not None and moved:
            line.remove(key)
            batch.home.count_priority(batch.ask.priority, -1)
        if waiter is not None and moved:
            line.add(waiter)
            waiter.home.count_priority(waiter.ask.priority, 1)
        if batch is not None or waiter is not None:
            self.demand.update(key, in_line=waiter is not None, moved=moved)

    def _retell(self, key: str) -> None:
        if app := app_of_key(key):
            self._conditions.retell_gang(app)
        else:
            self._upkeep.review(key)
