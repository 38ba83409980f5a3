"""Drives controllers against a real API server: events in, `decide` when it is owed, commands out."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol, runtime_checkable

from moorage.model.commands import Notify
from moorage.model.controller import Controller, Standby
from moorage.model.events import Event, Synced, Watch
from moorage.model.survey import Survey
from moorage.runtime.budget import Budget, Rate
from moorage.runtime.client import ApiClient
from moorage.runtime.counters import Counters
from moorage.runtime.election import DeposedError, Election
from moorage.runtime.garbage import Pacer
from moorage.runtime.logs import MergedLog, about
from moorage.runtime.notifier import Notifier
from moorage.runtime.watcher import Watcher
from moorage.runtime.writer import Writer

log = logging.getLogger(__name__)

# A longer batch is observed in slices, so that replies and probes are served meanwhile.
_EVENTS_PER_SLICE = 500
# The event loop's timers count whole milliseconds.
_TICK_SECONDS = 0.001


@runtime_checkable
class Accompanied(Protocol):
    """A controller with a source of news other than the API server."""

    async def accompany(self, rouse: Callable[[], None]) -> None:
        """Run as long as the runner does. `rouse` asks for the controller's turn."""


class _Seat:
    """One controller, and why it may be owed a `decide`."""

    def __init__(
        self, controller: Controller, reporter: str, election: Election | None, dry_run: bool
    ) -> None:
        self.controller = controller
        self.reporter = reporter
        self.unsynced = set(controller.watches)
        self.open_batches = 0
        self.has_news = True
        self.wants_budget = False
        self.election = election
        self.permit = election.may_send if election else None
        # Once it is false, it stays so.
        self.stands_by = election is not None or (dry_run and not isinstance(controller, Survey))


class Runner:
    """Runs once. Its limits and deadlines are the client's `tuning`.

    `rate` gives the current queries a second and burst; if either is 0 or less, there is no limit.
    `reporters` gives the name that a controller's Events bear, if not `moorage`.
    A controller in `elections` stands by until its election is won and its watches have caught up.
    With a client that may only read, which makes a dry run, all but the surveys stand by for good.
    """

    def __init__(
        self,
        client: ApiClient,
        controllers: Sequence[Controller],
        rate: Rate | None = None,
        reporters: Mapping[Controller, str] = {},
        elections: Mapping[Controller, Election] = {},
    ) -> None:
        self.counters = counters = Counters()
        self.dry_run = client.read_only
        self.surveys = [each for each in controllers if isinstance(each, Survey)]
        self._tuning = client.tuning
        self._warnings = warnings = MergedLog(self._tuning.log_window_seconds)
        self._budget = budget = Budget(self._tuning, rate)
        self._writer = writer = Writer(client, budget, warnings, counters)
        self._seats = deque(
            _Seat(each, reporters.get(each, "moorage"), elections.get(each), self.dry_run)
            for each in controllers
        )
        self._elections = list(dict.fromkeys(elections.values()))
        permits = {seat.reporter: seat.permit for seat in self._seats if seat.permit}
        self._notifier = Notifier(client, budget, lambda: writer.busy, warnings, counters, permits)
        self._audience: dict[Watch, list[_Seat]] = {}
        for seat in self._seats:
            for watch in dict.fromkeys(seat.controller.watches):
                self._audience.setdefault(watch, []).append(seat)
        self._watchers = {
            watch: Watcher(watch, client, self._deliver, partial(self._notify, seats), warnings, counters)
            for watch, seats in self._audience.items()
        }
        self._unsynced = set(self._audience)
        self._pacer = Pacer()
        self._wake = asyncio.Event()
        self._owed_since = math.inf
        self._crashed = False
        self._deposed: DeposedError | None = None

    @property
    def ready(self) -> bool:
        """Whether every watch has synced once."""
        return not self._unsynced

    @property
    def unwatched(self) -> list[str]:
        """Name what cannot be listed or watched just now."""
        return sorted({each.name for each in self._watchers.values() if each.failing})

    @property
    def healthy(self) -> bool:
        """Whether the loop gets round to its work, whatever the API server does. Any thread may ask."""
        return not self._crashed and time.monotonic() - self._owed_since < self._tuning.stuck_seconds

    async def run(self, stop: asyncio.Event) -> None:
        """Run until `stop` is set and the writes have drained, or raise what a controller raised.

        The loss of a Lease sets `stop`, and raises DeposedError in the end.
        """
        if self.dry_run:
            log.info("this is a dry run: nothing is written, and /moorage/v1/unsupported lists what is found")
        try:
            async with asyncio.TaskGroup() as group:
                events = group.create_task(self._notifier.run(), name="events")
                campaigns = [
                    group.create_task(self._campaign(each, stop), name=str(each)) for each in self._elections
                ]
                tasks = [
                    group.create_task(self._watch(each), name=f"watch {each.name}")
                    for each in self._watchers.values()
                ]
                tasks += [
                    group.create_task(self._take_over(each), name="takeover") for each in self._elections
                ]
                tasks += [
                    group.create_task(
                        seat.controller.accompany(partial(self._observe, [seat])), name="accompany"
                    )
                    for seat in self._seats
                    if isinstance(seat.controller, Accompanied)
                ]
                tasks.append(group.create_task(self._decide_until(stop, group), name="decide"))
                await stop.wait()
                for task in tasks:
                    task.cancel()
                if campaigns:
                    await self._hand_over(campaigns, events)
                await self._writer.drain(self._tuning.drain_seconds)
                self._notifier.close()
                await asyncio.wait([events], timeout=self._tuning.flush_seconds)
                events.cancel()
        except ExceptionGroup as errors:
            self._crashed = True
            first = errors.exceptions[0]
            raise first from first.__cause__
        finally:
            self._owed_since = math.inf
            self._warnings.flush()
        if self._deposed:
            raise self._deposed

    async def _campaign(self, election: Election, stop: asyncio.Event) -> None:
        try:
            await election.run(lambda: self.ready, partial(self._rouse, election))
        except DeposedError as error:
            self._deposed = error
            stop.set()

    async def _watch(self, watcher: Watcher) -> None:
        # A first list that follows the winning of a Lease need not be repeated for the takeover.
        for election in self._elections:
            await election.tried.wait()
        await watcher.run()

    async def _take_over(self, election: Election) -> None:
        await election.won.wait()
        seats = [seat for seat in self._seats if seat.election is election]
        watches = dict.fromkeys(watch for seat in seats for watch in seat.controller.watches)
        await asyncio.gather(*(self._watchers[watch].catch_up(election.won_at) for watch in watches))
        for seat in seats:
            seat.stands_by = False
        log.info("leading under %s, caught up in %.2f s", election, time.monotonic() - election.won_at)
        self._rouse(election)

    async def _hand_over(self, campaigns: list[asyncio.Task[None]], events: asyncio.Task[None]) -> None:
        """Release the Leases once the writes are answered, but let no slow one keep a standby waiting."""
        await self._writer.wait(self._tuning.handover_seconds)
        self._notifier.close()
        await asyncio.wait([events], timeout=self._tuning.handover_flush_seconds)
        for task in campaigns:
            task.cancel()
        await asyncio.wait(campaigns)
        await asyncio.gather(*(election.release() for election in self._elections))

    def _rouse(self, election: Election) -> None:
        self._observe([seat for seat in self._seats if seat.election is election])

    def _notify(self, seats: list[_Seat], notice: Notify) -> None:
        if self.surveys:
            watching = (seat.controller for seat in seats if isinstance(seat.controller, Survey))
            next(watching, self.surveys[0]).overhear(notice, time.time())
            self._owe()
        elif seat := next((each for each in seats if each.permit is None or each.permit()), None):
            self._tell(seat, notice)

    def _tell(self, seat: _Seat, notice: Notify) -> None:
        if self.dry_run:
            text = f"unsupported: {notice.target}: {notice.message}"
            log.warning("%s", text, extra=about(notice.target) | {"reason": notice.reason})
        else:
            self._notifier.notify(seat.reporter, notice)

    async def _deliver(self, watch: Watch, events: list[Event]) -> None:
        if not events:
            return
        seats = self._audience[watch]
        for seat in seats:
            seat.open_batches += 1
        for start in range(0, len(events), _EVENTS_PER_SLICE):
            if start:
                await asyncio.sleep(0)
            self._observe(seats, *events[start : start + _EVENTS_PER_SLICE])
        for seat in seats:
            seat.open_batches -= 1
        if isinstance(events[-1], Synced) and watch in self._unsynced:
            for seat in seats:
                seat.unsynced.remove(watch)
            self._unsynced.remove(watch)
            if self.ready:
                log.info("every watch has synced")

    def _observe(self, seats: list[_Seat], *events: Event) -> None:
        self._owe()
        now = time.time()
        for seat in seats:
            seat.has_news = True
            for event in events:
                seat.controller.observe(event, now)
        self._pacer.count(len(events))

    def _owe(self) -> None:
        self._wake.set()
        if self._owed_since == math.inf:
            self._owed_since = time.monotonic()

    async def _decide_until(self, stop: asyncio.Event, group: asyncio.TaskGroup) -> None:
        loop = asyncio.get_running_loop()
        while not stop.is_set():
            self._owe()
            seats = [seat for seat in self._seats if not (seat.unsynced or seat.open_batches)]
            for seat in seats:
                self._decide(seat, group)
            idle_seconds = min(map(self._idle_seconds, seats), default=math.inf)
            self._wake.clear()
            self._owed_since = math.inf
            # Even a controller with more to do must let replies and events in.
            pause = max(_TICK_SECONDS, self._tuning.gather_seconds if idle_seconds > 0 else 0)
            await asyncio.sleep(pause)
            if idle_seconds == math.inf:
                await self._wake.wait()
            elif idle_seconds > pause and not self._wake.is_set():
                timer = loop.call_later(idle_seconds - pause + _TICK_SECONDS, self._owe)
                try:
                    await self._wake.wait()
                finally:
                    timer.cancel()

    def _decide(self, seat: _Seat, group: asyncio.TaskGroup) -> None:
        if not seat.has_news and self._idle_seconds(seat) > 0:
            return
        if seat.stands_by:
            assert isinstance(seat.controller, Standby)
            seat.has_news = seat.controller.stand_by(time.time())
            return
        if seat.permit and not seat.permit():
            # Another may lead by now. A renewal proves otherwise, and rouses the seat.
            seat.has_news = False
            return
        budget = self._budget.available(time.monotonic())
        commands = seat.controller.decide(time.time(), budget)
        requests = [command for command in commands if not isinstance(command, Notify)]
        if len(requests) > budget:
            name = type(seat.controller).__name__
            raise RuntimeError(f"{name} returned {len(requests)} requests on a budget of {budget}")
        seat.has_news = False
        seat.wants_budget = len(requests) == budget
        answer = partial(self._observe, [seat])
        for command in commands:
            if isinstance(command, Notify):
                self._tell(seat, command)
            else:
                self._writer.send(command, answer, group, seat.permit)
        if requests:
            # Whoever spent last chooses last, so a busy controller cannot starve another.
            self._seats.remove(seat)
            self._seats.append(seat)

    def _idle_seconds(self, seat: _Seat) -> float:
        """Return how long the controller can be left alone if no event comes."""
        if seat.stands_by or (seat.permit and not seat.permit()):
            return 0.0 if seat.has_news else math.inf
        wakeup = seat.controller.next_wakeup()
        seconds = math.inf if wakeup is None else wakeup - time.time()
        return min(seconds, self._budget.returns_in(time.monotonic())) if seat.wants_budget else seconds
