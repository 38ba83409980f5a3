"""A network that refuses, loses and delays."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from moorage.lab.chaos.scenarios import Rates
from moorage.lab.sim.clock import Clock
from moorage.lab.sim.network import Fate, Network
from moorage.model.commands import Bind, Json, Request
from moorage.model.events import Watch

_TIMEOUT_SECONDS = 30.0


class FaultyNetwork(Network):
    def __init__(self, random: Random, clock: Clock, rates: Rates, fired: Counter[str]) -> None:
        self._random = random
        self._clock = clock
        self._fired = fired
        self.rates = rates
        # The worst delay of each kind's watches.
        self.lags: dict[str, float] = {}
        # When the last request that is still under way arrives.
        self.busy_until = 0.0

    def fate(self, request: Request) -> Fate:
        fate = self._choose("bind" if isinstance(request, Bind) else "write")
        self.busy_until = max(self.busy_until, self._clock.now + (fate.arrives or 0))
        return fate

    def lag(self, watch: Watch) -> float:
        return self._random.uniform(0.001, self.lags.get(watch.kind.name, 0.02))

    def pages(self, objects: list[Json]) -> Sequence[list[Json]]:
        shuffled, size = self._random.sample(objects, len(objects)), self._random.choice((3, 10, 500))
        return [shuffled[start : start + size] for start in range(0, len(objects), size)]

    def _choose(self, prefix: str) -> Fate:
        random = self._random
        arrives = random.uniform(0.001, 0.03)
        answered = arrives + random.uniform(0.001, 0.03)
        roll = random.random()
        for fault in ("refused", "lost", "reply-lost", "reply-late", "late"):
            roll -= self.rates.get(f"{prefix}-{fault}", 0)
            if roll < 0:
                self._fired[f"{prefix}-{fault}"] += 1
                break
        else:
            return Fate(arrives, answered)
        status, gives_up = random.choice(((0, _TIMEOUT_SECONDS), (0, answered), (500, answered), (504, 3.0)))
        match fault:
            case "refused":
                return Fate(None, answered, random.choice((403, 409, 422, 429)))
            case "lost":
                return Fate(None, gives_up, status)
            case "reply-lost":
                return Fate(arrives, gives_up, status)
            case "reply-late":
                return Fate(arrives, random.uniform(1, _TIMEOUT_SECONDS))
        # It arrives after its sender has given up.
        return Fate(gives_up + random.choice((0.01, 1, 10)) * random.random(), gives_up, status)
