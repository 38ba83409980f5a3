"""Drives a controller against the simulated API server, with nothing in between.

`sim.Process` gives every message a delay and every watch a queue, which is what faults need. Here neither
takes any time, so waits are exact and a replay costs little more than its decisions.
"""

from collections.abc import Callable
from math import inf

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.store import Store, StoreError, key_of
from moorage.lab.sim.streams import decode
from moorage.model.commands import Json, Notify, Request
from moorage.model.events import Deleted, Event, Outcome, Result, Synced, Upserted, Watch
from moorage.model.lookups import Answer, Inquirer

_BUDGET = 256


class Cluster(Store):
    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__(clock)
        # New UIDs are made from versions, and must differ from the ones that are restored.
        self._version = 10**12

    def restore(self, obj: Json) -> None:
        """Take an object as it is, with its UID and status."""
        meta = {"uid": "/".join((obj["kind"], *key_of(obj))), **obj["metadata"]}
        self._put(None, {**obj, "metadata": meta})


class Driver:
    def __init__(self, controller: Inquirer, store: Store, clock: Clock) -> None:
        """The store must still be empty. The only selector understood is a ConfigMap's by name."""
        self._controller = controller
        self._store = store
        self._clock = clock
        self._watches = {(it.kind.name, it.field_selector): it for it in controller.watches}
        self._heard: list[Event] = [Synced(watch) for watch in controller.watches]
        self._wakeup = clock.now
        # Those whose groups the controller wanted from a directory. There is none, so they are in no group.
        self.looked_up: set[str] = set()
        store.listeners.append(self._changed)

    def decide(self, budget: int = _BUDGET) -> None:
        controller, now = self._controller, self._clock.now
        heard, self._heard = self._heard, []
        for event in heard:
            controller.observe(event, now)
        for command in controller.decide(now, budget):
            if not isinstance(command, Notify):
                outcome = self._execute(command)
                self._heard.append(outcome)
        lookups = controller.lookups(now)
        for lookup in lookups:
            self.looked_up.add(lookup.user)
            controller.looked_up(Answer(lookup), now)
        wakeup = now if self._heard or lookups else controller.next_wakeup()
        self._wakeup = inf if wakeup is None else wakeup

    def settle(self) -> None:
        """Let the controller do all that it has to do at this instant."""
        self.decide()
        while self._wakeup <= self._clock.now:
            self.decide()

    def advance(self, until: float) -> bool:
        """Go on to the next instant at which anything is due, and settle. Return whether there was one."""
        clock, wakeup = self._clock, self._wakeup
        if clock.step(wakeup):
            while clock.step(clock.now):
                pass
        elif wakeup > until:
            return False
        else:
            clock.now = wakeup
        self.settle()
        return True

    def _execute(self, request: Request) -> Outcome:
        try:
            reply = self._store.execute(request)
        except StoreError as error:
            return Outcome(request, Result.REFUSED, error.status, str(error))
        return Outcome(
            request, Result.SUCCEEDED, 200, "", decode(reply, request.target.kind.struct) if reply else None
        )

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        obj = new or old
        assert obj is not None
        namespace, name = key_of(obj)
        watch: Watch | None = self._watches.get((kind, "")) or self._watches.get(
            (kind, f"metadata.name={name}")
        )
        if watch is not None:
            gone = Deleted(watch, namespace, name, obj["metadata"]["uid"])
            self._heard.append(Upserted(watch, decode(new, watch.kind.struct)) if new else gone)
