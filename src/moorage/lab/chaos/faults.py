"""Faults of watches, processes and nodes, which any controller may meet."""

from moorage.lab.chaos.failovers import Failovers
from moorage.lab.chaos.world import Fault, World
from moorage.lab.sim.process import Observer
from moorage.lab.sim.streams import Stream
from moorage.model.commands import Command, Json

_BUSY_KINDS = ("Pod", "Node", "Workload", "Job")


class _Countdown(Observer):
    """Lets a number of decisions pass, and then pulls the plug with the last one's requests under way."""

    def __init__(self, faults: "CommonFaults", number: int) -> None:
        self._faults = faults
        self._number = number
        self.left = -1

    def decided(self, commands: list[Command]) -> None:
        self.left -= 1
        if self.left == 0:
            self._faults.kill(self._number)


class CommonFaults:
    def __init__(self, world: World) -> None:
        self._world = world
        self._random = world.random("common faults")
        self._countdowns = [_Countdown(self, number) for number in range(len(world.processes))]
        for process, countdown in zip(world.processes, self._countdowns, strict=True):
            process.observers.append(countdown)
        self.faults: dict[str, Fault] = {
            "watch-lagging": self._lag,
            "watch-dropped": self._drop,
            "watch-relisted": self._relist,
            "resync": self._resync,
            "crash": self._crash,
            "failover": Failovers(world).begin,
            "node-flapped": lambda: self._delete_node(back_after=self._random.choice((0, 0.02, 1, 10))),
            "node-removed": lambda: self._delete_node(back_after=None),
            "node-shrunk": self._shrink,
            "node-cordoned": self._cordon,
        }

    def kill(self, number: int) -> None:
        world = self._world
        if not world.calm:
            world.fired["crash"] += 1
            world.trace.note("", "the controller is killed")
            world.clock.after(0, world.processes[number].kill)
            world.clock.after(self._random.choice((0.001, 1, 8)), world.processes[number].start)

    def _crash(self) -> bool:
        self._random.choice(self._countdowns).left = self._random.randint(1, 8)
        # It counts when it happens.
        return False

    def _stream(self, what: str) -> Stream | None:
        process = self._random.choice(self._world.processes)
        if not process.running:
            return None
        weights = [4 if stream.watch.kind.name in _BUSY_KINDS else 1 for stream in process.streams]
        stream = self._random.choices(process.streams, weights)[0]
        self._world.trace.note("", f"a watch of {stream.watch.kind.plural} {what}")
        return stream

    def _lag(self) -> bool:
        if stream := self._stream("changes its lag"):
            self._world.network.lags[stream.watch.kind.name] = self._random.choice((0.02, 0.5, 3, 8))
        return bool(stream)

    def _drop(self) -> bool:
        if stream := self._stream("drops, and will resume"):
            stream.stall(self._random.choice((1, 5, 40)))
        return bool(stream)

    def _relist(self) -> bool:
        if stream := self._stream("expires, and will be listed again"):
            stream.relist(after=self._random.choice((0, 1, 10)))
        return bool(stream)

    def _resync(self) -> bool:
        if stream := self._stream("repeats every object"):
            stream.resync()
        return bool(stream)

    def _node(self) -> Json | None:
        nodes = self._world.all("Node")
        return self._random.choice(nodes) if nodes else None

    def _delete_node(self, back_after: float | None) -> bool:
        world, node = self._world, self._node()
        if node is not None:
            world.store.delete(node)
            if back_after is not None:
                meta = {key: node["metadata"][key] for key in ("name", "labels")}
                world.clock.after(back_after, lambda: world.store.create({**node, "metadata": meta}))
        return node is not None

    def _shrink(self) -> bool:
        if node := self._node():
            cores = self._random.randint(1, int(node["status"]["capacity"]["cpu"]))
            self._world.store.patch(node, {"status": {"allocatable": {"cpu": str(cores)}}}, "status")
        return node is not None

    def _cordon(self) -> bool:
        world = self._world
        if node := self._node():
            world.store.patch(node, {"spec": {"unschedulable": True}})
            uncordon = {"spec": {"unschedulable": None}}
            if self._random.random() < 0.8:
                world.later(self._random.uniform(0, 15), node, lambda now: world.store.patch(now, uncordon))
        return node is not None
