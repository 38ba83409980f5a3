"""The fault `failover`: a standby watches a leader at work for a while, and then takes its place."""

from functools import partial
from typing import Any

from moorage.lab.chaos.world import STORM_SECONDS, World
from moorage.lab.sim.process import Observer, Process
from moorage.model.commands import Command


class _Handover(Observer):
    """Ends the leader at a chosen decision, with that one's requests under way, or else at a chosen time."""

    def __init__(self, world: World, process: Process[Any], gap_seconds: float) -> None:
        self._world = world
        self._process = process
        self._gap_seconds = gap_seconds
        self.decisions_left = -1
        self._over = False

    def decided(self, commands: list[Command]) -> None:
        self.decisions_left -= 1
        if self.decisions_left == 0:
            self._world.clock.after(0, self.end_leader)

    def end_leader(self) -> None:
        if not self._over:
            self._over = True
            self._process.observers.remove(self)
            self._process.kill()
            self._world.fired["failover"] += 1
            self._world.trace.note("", "the leader is killed, and its standby will take over")
            self._world.clock.after(self._gap_seconds, self._process.fail_over)


class Failovers:
    def __init__(self, world: World) -> None:
        self._world = world
        self._random = world.random("failovers")
        self._calm_at = world.clock.now + STORM_SECONDS

    def begin(self) -> bool:
        world, random = self._world, self._random
        process = random.choice(world.processes)
        if process.standby is None:
            process.start_standby()
            assert process.standby is not None
            handover = _Handover(world, process, random.choice((0.001, 0.1, 13)))
            process.observers.append(handover)
            seconds = min(random.choice((0.05, 3, 10, 30)), self._calm_at - world.clock.now)
            if random.random() < 0.3:
                stream = random.choice(process.standby.streams)
                # It is behind when its turn comes.
                world.clock.after(seconds / 2, partial(stream.stall, seconds))
            world.clock.after(seconds, partial(setattr, handover, "decisions_left", random.randint(1, 8)))
            world.clock.after(min(seconds + 5, self._calm_at - world.clock.now), handover.end_leader)
        # It counts when it happens.
        return False
