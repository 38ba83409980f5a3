"""One simulated cluster with faults, and the part that each controller plays in a run."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from random import Random
from typing import Any, Protocol

from moorage.lab.chaos.network import FaultyNetwork
from moorage.lab.chaos.scenarios import rates_for
from moorage.lab.chaos.trace import Trace
from moorage.lab.oracles.verdicts import Verdict
from moorage.lab.sim.clock import Clock
from moorage.lab.sim.process import C, Process
from moorage.lab.sim.store import Store
from moorage.model.commands import Json

# Does its damage, and says whether it found anything to do it to.
Fault = Callable[[], bool]

STORM_SECONDS = 60.0


class World:
    def __init__(self, seed: int, scenario: str) -> None:
        self.seed = seed
        self.scenario = scenario
        self.clock = clock = Clock()
        self.store = Store(lambda: clock.now)
        self.trace = Trace(clock)
        self.store.listeners.append(self.trace.changed)
        self.fired: Counter[str] = Counter()
        self.rates = rates_for(scenario, self.random("scenario"))
        self.network = FaultyNetwork(self.random("network"), clock, self.rates, self.fired)
        self.processes: list[Process[Any]] = []
        # Once the storm is over nothing new is submitted and no pod finishes, so that the cluster can settle.
        self.calm = False
        # Verdicts of the oracles that hold at every step.
        self.failures: list[Verdict] = []
        # It may add constraints to a workload's pod, just before that is created.
        self.dress: Callable[[Json], Json] = lambda pod: pod

    def random(self, purpose: str) -> Random:
        """Return a generator of its own, so that a new use of chance disturbs no other."""
        return Random(f"{self.seed}/{purpose}")

    def start(self, factory: Callable[[], C], slots: int) -> Process[C]:
        process = Process(factory, self.store, self.clock, self.network, slots)
        process.observers.append(self.trace)
        self.processes.append(process)
        return process

    def all(self, kind: str) -> list[Json]:
        return list(self.store.objects(kind).values())

    def later(self, seconds: float, obj: Json, action: Callable[[Json], object]) -> None:
        """Act on the object as it then is, unless it has gone."""
        self.clock.after(seconds, lambda: (found := self.store.latest(obj)) and action(found))


class Suite(Protocol):
    """A controller with its workload, faults and oracles. Making one puts them into the world."""

    @property
    def faults(self) -> Mapping[str, Fault]:
        """By the names that scenarios use."""

    def judge(self) -> Iterable[Verdict]:
        """Judge the settled cluster."""

    def clear(self) -> None:
        """Remove the whole workload."""
