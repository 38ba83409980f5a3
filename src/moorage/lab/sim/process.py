"""One controller in the simulator, driven as the real runner drives it. It can crash and start again."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Generic, TypeVar

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.directory import Directory, Inquiries
from moorage.lab.sim.network import Network
from moorage.lab.sim.store import Store, StoreError
from moorage.lab.sim.streams import Stream, decode
from moorage.model.commands import Command, Json, Notify, Request
from moorage.model.controller import Controller, Standby
from moorage.model.events import Event, Outcome, Result, Upserted

C = TypeVar("C", bound=Controller)

_DECISION_SECONDS = 0.0005


class Observer:
    """Sees what passes between a controller and the world."""

    def started(self) -> None:
        """A new controller has taken over, with no memory."""

    def observed(self, event: Event) -> None: ...

    def decided(self, commands: list[Command]) -> None: ...

    def answered(self, outcome: Outcome) -> None: ...


class Replica(Generic[C]):
    """A controller that follows the cluster through watches of its own, and decides nothing."""

    def __init__(
        self, controller: C, store: Store, clock: Clock, network: Network, directory: Directory
    ) -> None:
        self.controller = controller
        self.inquiries = Inquiries(controller, directory, clock, self._wake)
        self.standing_by = True
        self._clock = clock
        self._due = False
        self.streams = [Stream(watch, store, clock, network, self._observe) for watch in controller.watches]
        for stream in self.streams:
            stream.relist()

    def _observe(self, events: list[Event]) -> None:
        for event in events:
            self.controller.observe(event, self._clock.now)
        self._wake()

    def _wake(self) -> None:
        if not self._due:
            self._due = True
            self._clock.after(_DECISION_SECONDS, self._keep_warm)

    def _keep_warm(self) -> None:
        controller, self._due = self.controller, False
        assert isinstance(controller, Standby)
        ready = self.standing_by and all(stream.synced for stream in self.streams)
        if ready and controller.stand_by(self._clock.now):
            self._wake()
        self.inquiries.follow()


class Process(Generic[C]):
    def __init__(
        self, factory: Callable[[], C], store: Store, clock: Clock, network: Network, slots: int = 64
    ) -> None:
        self._factory = factory
        self._store = store
        self._clock = clock
        self._network = network
        self._slots = slots
        self.observers: list[Observer] = []
        self.streams: list[Stream] = []
        self.running = False
        # From a standby's promotion until its first decision.
        self.taking_over = False
        self.standby: Replica[C] | None = None
        self.directory = Directory()
        self._inquiries: Inquiries | None = None
        self._life = 0
        store.listeners.append(self._changed)
        self.start()

    def start(self) -> None:
        """Start a new controller. One that runs is killed first."""
        self.kill()
        self.controller = self._factory()
        self._inquiries = Inquiries(self.controller, self.directory, self._clock, self._rouse)
        self.running = True
        self.streams = [
            Stream(watch, self._store, self._clock, self._network, self._observe)
            for watch in self.controller.watches
        ]
        for stream in self.streams:
            stream.relist()
        for observer in self.observers:
            observer.started()

    def start_standby(self) -> None:
        self.standby = Replica(self._factory(), self._store, self._clock, self._network, self.directory)

    def fail_over(self) -> None:
        """Let the standby take over. A controller that runs is killed first."""
        self.kill()
        standby, self.standby = self.standby, None
        assert standby is not None
        standby.standing_by, self.taking_over = False, True
        self._inquiries, standby.inquiries.rouse = standby.inquiries, self._rouse
        self.controller, self.streams, self.running = standby.controller, standby.streams, True
        for stream in self.streams:
            stream.catch_up(self._observe)
        for observer in self.observers:
            observer.started()
            for stream in self.streams:
                for obj in stream.delivered.values():
                    observer.observed(Upserted(stream.watch, decode(obj, stream.watch.kind.struct)))

    def kill(self) -> None:
        """Requests already sent still arrive, but nobody hears the answers."""
        self._life += 1
        self.running = self.taking_over = False
        self.in_flight = 0
        self._decide_at = inf
        if self._inquiries:
            self._inquiries.close()
        for stream in self.streams:
            stream.close()

    @property
    def idle(self) -> bool:
        """Whether it has heard everything and has nothing to do for now."""
        asking = self._inquiries and self._inquiries.unanswered
        waiting = self.in_flight or asking or any(stream.backlog for stream in self.streams)
        return self.running and not waiting and self._decide_at > self._clock.now + 2 * _DECISION_SECONDS

    def stream(self, kind: str) -> Stream:
        return next(stream for stream in self.streams if stream.watch.kind.name == kind)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        for stream in self.streams + self.standby.streams if self.standby else self.streams:
            if stream.watch.kind.name == kind:
                stream.changed(old, new)

    def _observe(self, events: list[Event]) -> None:
        for event in events:
            for observer in self.observers:
                observer.observed(event)
            self.controller.observe(event, self._clock.now)
        if events:
            self._wake(self._clock.now)

    def _rouse(self) -> None:
        self._wake(self._clock.now)

    def _wake(self, time: float) -> None:
        time = max(time, self._clock.now + _DECISION_SECONDS)
        if time < self._decide_at:
            self._decide_at = time
            self._clock.at(time, partial(self._decide, time))

    def _decide(self, time: float) -> None:
        if time != self._decide_at or not self.running:
            return
        self._decide_at = inf
        if not all(stream.synced for stream in self.streams):
            return
        self.taking_over = False
        commands = self.controller.decide(self._clock.now, self._slots - self.in_flight)
        for command in commands:
            if not isinstance(command, Notify):
                self._send(command)
        assert self.in_flight <= self._slots, "the controller overspent its budget"
        for observer in self.observers:
            observer.decided(commands)
        if (wakeup := self.controller.next_wakeup()) is not None:
            self._wake(wakeup)
        if self._inquiries:
            self._inquiries.follow()

    def _send(self, request: Request) -> None:
        self.in_flight += 1
        fate, life = self._network.fate(request), self._life
        outcome = Outcome(request, Result.UNKNOWN, 0, "no answer in time")

        def arrive() -> None:
            nonlocal outcome
            try:
                reply = self._store.execute(request)
            except StoreError as error:
                outcome = Outcome(request, Result.REFUSED, error.status, str(error))
            else:
                decoded = decode(reply, request.target.kind.struct) if reply else None
                outcome = Outcome(request, Result.SUCCEEDED, 200, reply=decoded)

        def answer() -> None:
            if life != self._life:
                return
            heard = outcome
            if fate.status is not None:
                result = Result.REFUSED if 400 <= fate.status < 500 else Result.UNKNOWN
                heard = Outcome(request, result, fate.status, "an injected fault")
            self.in_flight -= 1
            for observer in self.observers:
                observer.answered(heard)
            self._observe([heard])

        if fate.arrives is not None:
            self._clock.after(fate.arrives, arrive)
        self._clock.after(fate.answered, answer)
