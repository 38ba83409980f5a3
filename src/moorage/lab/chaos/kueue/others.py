"""Other controllers: the garbage collector, a check, and the owner of the Workloads without a Job."""

from msgspec import to_builtins

from moorage.lab.chaos.world import World
from moorage.lab.oracles.cohorts import holds_quota, is_true
from moorage.lab.sim.store import timestamp
from moorage.lab.sim.streams import decode
from moorage.model.commands import Json
from moorage.model.kueue import Workload
from moorage.model.patches import difference
from moorage.model.workloads import released


class Others:
    """They act on the store directly: their own faults are not what is under test."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._random = world.random("other controllers")
        world.store.listeners.append(self._changed)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        world, delay = self._world, self._random.choice((0.01, 0.5, 3))
        if kind == "Job" and new is None:
            for workload in world.all("Workload"):
                world.later(delay, workload, self._collect)
        elif kind == "Workload" and new is not None:
            if is_true(new, "Preempted") and not (old and is_true(old, "Preempted")):
                world.fired["eviction"] += 1
            world.later(delay, new, self._check)
            world.later(delay, new, self._collect if new["metadata"].get("ownerReferences") else self._own)

    def _collect(self, workload: Json) -> None:
        owners = {
            each["uid"] for each in workload["metadata"].get("ownerReferences", ()) if each["kind"] == "Job"
        }
        if owners and owners.isdisjoint(job["metadata"]["uid"] for job in self._world.all("Job")):
            self._world.store.delete(workload)

    def _check(self, workload: Json) -> None:
        world, checks = self._world, workload.get("status", {}).get("admissionChecks", ())
        if (
            holds_quota(workload)
            and not is_true(workload, "Evicted")
            and checks
            and checks[0]["state"] == "Pending"
        ):
            state = (
                "Ready"
                if world.calm
                else self._random.choice(("Ready",) * 6 + ("Retry", "Retry", "Rejected"))
            )
            verdict = {**checks[0], "state": state, "lastTransitionTime": timestamp(world.clock.now)}
            verdict |= {"requeueAfterSeconds": 3} if state == "Retry" else {}
            world.store.patch(workload, {"status": {"admissionChecks": [verdict]}}, "status")

    def _own(self, workload: Json) -> None:
        store, now = self._world.store, self._world.clock.now
        if not holds_quota(workload):
            return
        if is_true(workload, "Evicted"):
            read = decode(workload, Workload)
            assert isinstance(read, Workload)
            change = difference(to_builtins(read.status), to_builtins(released(read, now)))
            store.patch(workload, {"status": change}, "status")
        elif is_true(workload, "Admitted") and not is_true(workload, "PodsReady"):
            self.set_condition(workload, "PodsReady", "Started")

    def set_condition(self, workload: Json, name: str, reason: str) -> None:
        since = timestamp(self._world.clock.now)
        shown = {"type": name, "status": "True", "reason": reason, "message": "", "lastTransitionTime": since}
        self._world.store.patch(workload, {"status": {"conditions": [shown]}}, "status", strategic=True)
