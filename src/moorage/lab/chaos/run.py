"""One run: a storm of faults, then calm, then judgement, and again once the cluster is emptied."""

import traceback
from collections.abc import Mapping
from functools import partial

from moorage.lab.chaos import scheduling, stream
from moorage.lab.chaos.bystanders import Bystanders
from moorage.lab.chaos.faults import CommonFaults
from moorage.lab.chaos.kueue import suite as kueue
from moorage.lab.chaos.results import RunResult
from moorage.lab.chaos.scenarios import CONSTRAINTS, KUEUE, SPARK
from moorage.lab.chaos.spark import neighbours
from moorage.lab.chaos.spark import suite as spark
from moorage.lab.chaos.world import STORM_SECONDS, Fault, Suite, World
from moorage.lab.oracles import constraints
from moorage.lab.oracles.verdicts import Verdict, Violation

_COMMON_ORACLES = {
    "settles": "once the faults stop, the writes stop",
    "no-crash": "no controller raises an error",
}

# Longer than the longest backoff.
_QUIET_SECONDS = 12.0
_SETTLE_SECONDS = 900.0
_MAX_ACTIONS = 500_000


class _FailedError(Exception):
    """The world has a failure on record, and going on would only bury it."""


def suites_of(world: World) -> list[Suite]:
    if world.scenario == SPARK:
        return [spark.SparkSuite(world), neighbours.Scheduling(world), neighbours.Queueing(world)]
    Bystanders(world)
    return [kueue.KueueSuite(world) if world.scenario == KUEUE else scheduling.SchedulerSuite(world)]


def oracles_of(scenario: str) -> dict[str, str]:
    """Return each one's claim by its name."""
    if scenario == SPARK:
        # Its workload has no stream of small pods.
        scheduler = {name: claim for name, claim in scheduling.ORACLES.items() if name not in stream.CLAIMS}
        return scheduler | kueue.ORACLES | spark.ORACLES | _COMMON_ORACLES
    if scenario == CONSTRAINTS:
        return scheduling.ORACLES | constraints.CLAIMS | _COMMON_ORACLES
    return (kueue.ORACLES if scenario == KUEUE else scheduling.ORACLES) | _COMMON_ORACLES


def run(seed: int, scenario: str) -> RunResult:
    world = World(seed, scenario)
    try:
        _Run(world).play()
    except _FailedError:
        pass
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{type(error).__name__}: {error} (in {where.name}, line {where.lineno})"
        world.failures.append(Verdict.of("no-crash", [Violation(message)]))
    violations = [each for verdict in world.failures for each in verdict.violations]
    trace = world.trace.about(violations[0].objects) if violations else []
    # A failure ends the run, so the other oracles have not had their full say.
    passed = [] if world.failures else list(oracles_of(scenario))
    return RunResult(seed, world.trace.digest(), dict(world.fired), world.failures, trace, passed)


class _Run:
    def __init__(self, world: World) -> None:
        self._world = world
        self._actions = 0
        self._busy_at = 0.0
        self._suites = suites_of(world)
        for faults in (CommonFaults(world).faults, *(suite.faults for suite in self._suites)):
            self._plan(faults)

    def play(self) -> None:
        world = self._world
        self._advance(STORM_SECONDS)
        world.calm = True
        world.network.rates, world.network.lags = {}, {}
        world.trace.note("", "the faults stop")
        self._judge()
        world.trace.note("", "the workload is removed")
        for suite in self._suites:
            suite.clear()
        self._judge()

    def _plan(self, faults: Mapping[str, Fault]) -> None:
        world = self._world
        for name, fault in faults.items():
            random = world.random(name)
            for _ in range(round(world.rates.get(name, 0) * random.uniform(0.4, 1.6))):
                world.clock.after(random.uniform(0, STORM_SECONDS), partial(self._fire, name, fault))

    def _fire(self, name: str, fault: Fault) -> None:
        if fault():
            self._world.fired[name] += 1

    def _judge(self) -> None:
        world = self._world
        deadline = world.clock.now + _SETTLE_SECONDS
        while not self._settled():
            if world.clock.now > deadline:
                self._give_up(f"it is still busy {_SETTLE_SECONDS:.0f} s after the last fault")
            self._advance(1.3)
        world.failures += [
            each for suite in self._suites for each in suite.judge() if each.status != "passed"
        ]
        if world.failures:
            raise _FailedError

    def _settled(self) -> bool:
        world = self._world
        if not all(process.idle for process in world.processes):
            self._busy_at = world.clock.now
        last = max(world.trace.last_activity, world.network.busy_until, self._busy_at)
        return world.clock.now - last > _QUIET_SECONDS

    def _advance(self, seconds: float) -> None:
        world = self._world
        until = world.clock.now + seconds
        while world.clock.step(until):
            self._actions += 1
            if self._actions > _MAX_ACTIONS:
                self._give_up("it is caught in a loop")
            if world.failures:
                raise _FailedError
        world.clock.now = until

    def _give_up(self, why: str) -> None:
        violation = Violation(f"The cluster does not settle: {why}", (self._world.trace.last_subject(),))
        self._world.failures.append(Verdict.of("settles", [violation]))
        raise _FailedError
