"""Judges every status that is stored: by the state table, and by what has really become of the driver."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from moorage.lab.oracles.admission import name_of
from moorage.lab.oracles.spark import objects as o
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.sim.clock import Clock
from moorage.lab.sim.store import Store
from moorage.model.commands import Json

STATES = "states"
OUTCOMES = "true-outcomes"
CLAIMS = {
    STATES: "a status is bounded, and follows the state table and the restart policy",
    OUTCOMES: "an attempt ends only as its driver did, on a timeout or on a refused create",
}

_MOST_STATES = 64
_TIMEOUTS = {
    "DriverStartTimedOut": "driverStartTimeout",
    "DriverReadyTimedOut": "driverReadyTimeout",
    "ExecutorsStartTimedOut": "executorStartTimeout",
}
_INFRASTRUCTURE = ("SchedulingFailure", "DriverStartTimedOut", "ExecutorsStartTimedOut")
_FAILURES = (*_INFRASTRUCTURE, "DriverReadyTimedOut", "DriverEvicted", "Failed")
_STOPPING = ("Succeeded", *_FAILURES)
_RESTARTS = {
    "Never": (),
    "Always": _STOPPING,
    "OnFailure": _FAILURES,
    "OnInfrastructureFailure": _INFRASTRUCTURE,
}
# Where the CRD lacks `Suspended`, an interrupted attempt is followed by `Submitted` at once.
_INTERRUPTED = ("Suspended", "Submitted")
_ENDS = ("Succeeded", "Failed", "DriverEvicted", "SchedulingFailure", *_INTERRUPTED)
_NEXT: dict[str, dict[str, tuple[str, ...]]] = {
    "SparkApplication": {
        **dict.fromkeys(o.WAITING[:2], ("DriverRequested", "SchedulingFailure", "Failed", "Suspended")),
        "Suspended": ("Submitted",),
        "DriverRequested": ("DriverStarted", "DriverStartTimedOut", *_ENDS),
        "DriverStarted": ("DriverReady", "DriverReadyTimedOut", *_ENDS),
        "DriverReady": ("InitializedBelowThresholdExecutors", "ExecutorsStartTimedOut", *o.AT_WORK, *_ENDS),
        "InitializedBelowThresholdExecutors": ("ExecutorsStartTimedOut", *o.AT_WORK, *_ENDS),
        **dict.fromkeys(o.AT_WORK, (*o.AT_WORK, *_ENDS)),
        **dict.fromkeys(_STOPPING, ("ScheduledToRestart", o.RETAINED, o.RELEASED)),
        o.RETAINED: (o.RELEASED,),
    },
    "SparkCluster": {
        "Submitted": ("RunningHealthy", "SchedulingFailure", "Suspended"),
        "RunningHealthy": _INTERRUPTED,
        "Suspended": ("Submitted",),
        "SchedulingFailure": ("Failed",),
    },
}


class Lifecycle:
    def __init__(self, store: Store, clock: Clock, fail: Callable[[Verdict], None]) -> None:
        self._clock = clock
        self._fail = fail
        # The states that each attempt has been given a reason to end in.
        self._earned: defaultdict[o.Attempt, set[str]] = defaultdict(set)
        self._resources: dict[str, Json] = {}
        self._subjects: dict[str, None] = {}
        store.listeners.append(self._changed)

    def refused(self, name: str) -> None:
        """The API server has refused to create an object of this name."""
        for resource in self._resources.values():
            if resource["metadata"]["name"] in name:
                attempt = o.Attempt(resource["metadata"]["uid"], o.attempt_of(resource))
                self._earned[attempt].add("SchedulingFailure")

    def relatives(self, name: str) -> list[str]:
        """Return the resource that an object is named after, with its Workload, drivers and StatefulSets."""
        stems = [it["metadata"]["name"] for it in self._resources.values() if it["metadata"]["name"] in name]
        return [each for each in self._subjects if any(stem in each for stem in stems)]

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        obj = new or old
        assert obj is not None
        if old is None and (kind in (*o.KINDS, "Workload") or o.attempt_behind(obj)):
            self._subjects[name_of(obj)] = None
        if kind == "Pod" and (attempt := o.attempt_behind(obj)):
            self._earned[attempt].update(_outcome(new))
        elif kind in o.KINDS and new is not None:
            self._resources[new["metadata"]["uid"]] = new
            for oracle, wrong in (
                self._judge(old, new) if old and old.get("status") != new.get("status") else ()
            ):
                subjects = (name_of(new), *self.relatives(new["metadata"]["name"]))
                self._fail(Verdict.of(oracle, [Violation(f"{name_of(new)} {wrong}", subjects)]))

    def _judge(self, old: Json, new: Json) -> Iterator[tuple[str, str]]:
        before, history = o.state_of(old), _history(new)
        if len(history) > 2 * _MOST_STATES or len(new["status"]["stateTransitionHistory"]) > _MOST_STATES:
            yield STATES, f"has a history of {len(history)} states"
        if history[max(history)] != o.state_of(new):
            yield STATES, f"is {o.state_of(new)}, which is not the last state of its history"
        last, begun = max(_history(old), default=0), False
        for number in sorted(history):
            state = history[number]
            if number > last:
                if state not in _NEXT[new["kind"]].get(before, ()):
                    yield STATES, f"went from {before} to {state}"
                yield from self._judge_step(old, before, state)
                before = state
        own = {
            int(key): it["currentStateSummary"] for key, it in new["status"]["stateTransitionHistory"].items()
        }
        for number in sorted(own):
            if begun and own[number] in o.WAITING[:2]:
                yield STATES, f"is {own[number]} again within one attempt"
            begun = begun or own[number] in o.RUNNING
        if o.attempt_of(new) - o.attempt_of(old) != (min(own) > last):
            yield STATES, f"went from attempt {o.attempt_of(old)} to {o.attempt_of(new)}"
        restarts = o.counters(new).get("restartCounter", 0) - o.counters(old).get("restartCounter", 0)
        if restarts != (o.state_of(old) != o.state_of(new) == "ScheduledToRestart"):
            yield STATES, f"counted {restarts} restarts on its way to {o.state_of(new)}"

    def _judge_step(self, old: Json, before: str, state: str) -> Iterator[tuple[str, str]]:
        if before in _STOPPING:
            config = o.tolerations(old).get("restartConfig", {})
            wanted = before in _RESTARTS[config.get("restartPolicy", "Never")]
            allowed = o.counters(old).get("restartCounter", 0) < config.get("maxRestartAttempts", 3)
            if (state == "ScheduledToRestart") != (wanted and allowed):
                yield STATES, f"went from {before} to {state} against its restart policy"
        elif state in _TIMEOUTS:
            if self._clock.now < o.entered(old) + o.timeout(old, _TIMEOUTS[state]):
                yield OUTCOMES, f"is {state} before its time"
        elif (
            state in _STOPPING
            and state not in self._earned[o.Attempt(old["metadata"]["uid"], o.attempt_of(old))]
        ):
            yield OUTCOMES, f"is {state}, though nothing of the kind has happened to it"


def _outcome(driver: Json | None) -> list[str]:
    status = driver["status"] if driver else {"phase": "Failed"}
    reasons = {"Evicted": "DriverEvicted"} | dict.fromkeys(
        ("OutOfcpu", "ResourceReservationTimeout"), "SchedulingFailure"
    )
    return [reasons.get(status.get("reason", ""), status["phase"])]


def _history(resource: Json) -> dict[int, str]:
    status = resource.get("status", {})
    parts = (
        it.get("stateTransitionHistory", {}) for it in (status.get("previousAttemptSummary", {}), status)
    )
    return {int(key): state["currentStateSummary"] for part in parts for key, state in part.items()}
