"""The Spark operator's part in a run, and the controllers of Kubernetes and Spark that it relies on."""

from collections.abc import Iterator
from functools import partial

from moorage.lab.chaos.bystanders import Bystanders
from moorage.lab.chaos.spark import guard
from moorage.lab.chaos.spark.users import Users
from moorage.lab.chaos.world import World
from moorage.lab.oracles.spark import lifecycle, pods, settled
from moorage.lab.oracles.spark.objects import KINDS, state_of
from moorage.lab.oracles.verdicts import Verdict
from moorage.lab.sim.collector import GarbageCollector
from moorage.lab.sim.kubelet import Kubelet
from moorage.lab.sim.process import Observer
from moorage.lab.sim.spark import SparkDrivers
from moorage.lab.sim.statefulsets import StatefulSetController
from moorage.lab.sim.store import StoreError
from moorage.model.commands import Command, Create, Json
from moorage.spark.controller import Operator
from moorage.spark.settings import Settings

ORACLES = guard.CLAIMS | lifecycle.CLAIMS | pods.CLAIMS | {each.name: each.claim for each in settled.ALL}


class SparkSuite(Observer):
    """It must be made before the other suites, since its garbage collector has to see every owner."""

    def __init__(self, world: World) -> None:
        self._world, store, clock = world, world.store, world.clock
        self._random = random = world.random("spark")
        GarbageCollector(store, clock, lambda: random.choice((0.02, 0.02, 0.5, 4)))
        kubelet = Kubelet(store, clock, lambda: random.uniform(0.05, 1.5))
        Bystanders(world, kubelet.start)
        StatefulSetController(store, clock)
        drivers = SparkDrivers(store, clock, kubelet)
        suspendable = random.random() < 0.5
        if not suspendable:
            store.validators.append(_refuse_suspended)
        self._users = Users(world, kubelet, drivers, suspendable=suspendable)
        self._pods = pods.Pods(store, drivers.initial_executors, world.failures.append)
        story = lifecycle.Lifecycle(store, clock, world.failures.append)
        self._process = world.start(partial(Operator, Settings()), random.choice((2, 8, 64)))
        self._process.observers += [guard.Guard(world, self._process, self._pods, story), self._users, self]
        self._doomed = False
        self.faults = self._users.faults | {"launch-crash": self._doom}

    def judge(self) -> Iterator[Verdict]:
        cluster = settled.Cluster(self._world.store, self._pods)
        return (oracle.judge(cluster) for oracle in settled.ALL)

    def clear(self) -> None:
        for resource in self._users.resources():
            self._world.store.delete(resource)

    def decided(self, commands: list[Command]) -> None:
        world = self._world
        makes_pods = (it for it in commands if isinstance(it, Create) and it.target.kind.name in guard.HEADS)
        if self._doomed and not world.calm and any(makes_pods):
            self._doomed, delay = False, self._random.uniform(0, 0.3)
            world.fired["launch-crash"] += 1
            world.clock.after(delay, self._kill)
            world.clock.after(delay + self._random.choice((0.001, 1, 8)), self._process.start)

    def _kill(self) -> None:
        self._world.trace.note("", "the operator is killed")
        self._process.kill()

    def _doom(self) -> bool:
        self._doomed = True
        # It counts when it happens.
        return False


def _refuse_suspended(obj: Json) -> None:
    if obj["kind"] in KINDS and state_of(obj) == "Suspended":
        raise StoreError(422, 'status.currentState.currentStateSummary: Unsupported value: "Suspended"')
