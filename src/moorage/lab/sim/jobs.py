"""A stand-in for Kubernetes' Job controller. It keeps a Job's status as the real one would, with no pods."""

from functools import partial

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.store import Store, timestamp
from moorage.model.commands import Json

_LAG_SECONDS = 0.01


class JobController:
    """Pods turn ready after `start_seconds`, take `stop_seconds` to go, and run until `succeed` or `fail`."""

    def __init__(
        self, store: Store, clock: Clock, start_seconds: float = 0.1, stop_seconds: float = 0.1
    ) -> None:
        self._store = store
        self._clock = clock
        self.start_seconds = start_seconds
        self.stop_seconds = stop_seconds
        # The names of Jobs whose pods are not ready. Call `sync` after changing it for a running Job.
        self.unready: set[str] = set()
        self._ready_at: dict[str, float] = {}
        self._gone_at: dict[str, float] = {}
        store.listeners.append(self._changed)

    def succeed(self, job: Json, pods: int | None = None) -> None:
        """Let some running pods succeed, or all that the Job still needs. A stopped Job has none."""
        if (now := self._store.latest(job)) and (status := now.get("status", {})).get("active"):
            total = now["spec"].get("completions", now["spec"].get("parallelism", 1))
            done = total if pods is None else status.get("succeeded", 0) + min(pods, status["active"])
            active = min(status["active"], total - done)
            self._write(now, succeeded=done, active=active, ready=min(active, status.get("ready", 0)))

    def fail(self, job: Json) -> None:
        if (now := self._store.latest(job)) and now.get("status", {}).get("active"):
            conditions = self._with(now, "Failed", True, "Job has reached the specified backoff limit")
            self._write(now, failed=1, active=0, ready=0, terminating=0, conditions=conditions)

    def sync(self, seen: Json) -> None:
        job = self._store.latest(seen)
        if job is None or has_finished(job):
            return
        spec, status, uid, now = job["spec"], job.get("status", {}), job["metadata"]["uid"], self._clock.now
        parallelism, suspended = spec.get("parallelism", 1), spec.get("suspend", False)
        left = spec.get("completions", parallelism) - status.get("succeeded", 0)
        if left <= 0 < status.get("succeeded", 0):
            conditions = self._with(job, "Complete", True, "Reached expected number of succeeded pods")
            self._write(job, active=0, ready=0, terminating=0, conditions=conditions)
            return
        before, active = status.get("active", 0), 0 if suspended else min(parallelism, left)
        terminating = status.get("terminating", 0) if now < self._gone_at.get(uid, 0) else 0
        if active > before:
            self._ready_at[uid] = now + self.start_seconds
            self._clock.at(self._ready_at[uid], partial(self.sync, job))
        elif active < before:
            terminating += before - active
            self._gone_at[uid] = now + self.stop_seconds
            self._clock.at(self._gone_at[uid], partial(self.sync, job))
        ready = active if now >= self._ready_at.get(uid, 0) else min(active, status.get("ready", 0))
        fields: Json = {"ready": 0 if job["metadata"]["name"] in self.unready else ready}
        flipped = suspended != _holds(job, "Suspended")
        if flipped:
            message = "Job suspended" if suspended else "Job resumed"
            fields["conditions"] = self._with(job, "Suspended", suspended, message)
        if not suspended and (flipped or "startTime" not in status):
            fields["startTime"] = timestamp(now)
        self._write(job, active=active, terminating=terminating, **fields)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        if kind == "Job" and new is not None:
            self._clock.after(_LAG_SECONDS, partial(self.sync, new))

    def _write(self, job: Json, *, active: int, **status: object) -> None:
        self._store.patch(job, {"status": {"active": active or None, **status}}, "status")

    def _with(self, job: Json, name: str, holds: bool, message: str) -> list[Json]:
        others = [each for each in job.get("status", {}).get("conditions", ()) if each["type"] != name]
        since = timestamp(self._clock.now)
        return [
            *others,
            {"type": name, "status": str(holds), "message": message, "lastTransitionTime": since},
        ]


def has_finished(job: Json) -> bool:
    return _holds(job, "Complete") or _holds(job, "Failed")


def _holds(job: Json, name: str) -> bool:
    conditions = job.get("status", {}).get("conditions", ())
    return any(each["type"] == name and each["status"] == "True" for each in conditions)
