"""The states of an application or a cluster, and the status that records them.

    waiting ──> running ──> stopping ──> final
       ^           │           │
       └───────────┴───────────┘   suspended or evicted; restarted

A state is written before it is acted on, except that a driver exists before the status says so.
"""

from datetime import UTC, datetime

from msgspec.structs import replace

from moorage.spark.api import AttemptInfo, AttemptSummary, History, Resource, State, Status, Summary

AWAITING_DRIVER = ("Submitted", "ScheduledToRestart")
WAITING = (*AWAITING_DRIVER, "Suspended")
STARTING = ("DriverRequested", "DriverStarted", "DriverReady", "InitializedBelowThresholdExecutors")
RUNNING = (*STARTING, "RunningHealthy", "RunningWithPartialCapacity", "RunningWithBelowThresholdExecutors")
TIMEOUTS = ("DriverStartTimedOut", "DriverReadyTimedOut", "ExecutorsStartTimedOut")
INFRASTRUCTURE_FAILURES = ("SchedulingFailure", "DriverStartTimedOut", "ExecutorsStartTimedOut")
FAILURES = (*INFRASTRUCTURE_FAILURES, "DriverReadyTimedOut", "DriverEvicted", "Failed")
STOPPING = ("Succeeded", *FAILURES)
RETAINED: Summary = "TerminatedWithoutReleaseResources"
RELEASED: Summary = "ResourceReleased"

MAX_MESSAGE = 2000
# A long history keeps its start, which dates the attempt, and its end.
_FIRST_KEPT, _LAST_KEPT = 16, 48


def state(summary: Summary, message: str, now: float) -> State:
    time = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return State(summary, time, message[:MAX_MESSAGE])


def status_of(resource: Resource) -> Status:
    """A resource with no status yet is `Submitted`."""
    status = resource.status
    if status.current_state is not None and status.current_state.current_state_summary is not None:
        return status
    created = resource.metadata.creation_timestamp
    first = state("Submitted", "It has been submitted", created.timestamp() if created else 0)
    return Status(first, {"0": first}, AttemptSummary(AttemptInfo()))


def current(status: Status) -> State:
    assert status.current_state is not None
    return status.current_state


def attempt_of(status: Status) -> AttemptInfo:
    summary = status.current_attempt_summary
    return (summary and summary.attempt_info) or AttemptInfo()


def entered(at: State) -> float:
    """A time that cannot be read is long ago, so that nothing waits on it for ever."""
    try:
        return datetime.fromisoformat(at.last_transition_time).timestamp()
    except (ValueError, OverflowError):
        return 0.0


def in_order(history: History) -> list[State]:
    return [history[key] for key in sorted(history, key=_number)]


def this_attempt(status: Status) -> list[State]:
    """Return the states since its driver was asked for. An untrimmed history has earlier attempts too."""
    states = in_order(status.state_transition_history)
    starts = (n for n, it in enumerate(states, 1) if it.current_state_summary in AWAITING_DRIVER)
    return [it for it in states[max(starts, default=0) :] if it.current_state_summary not in WAITING]


def awaited_since(status: Status) -> float:
    """Return when the wait for this attempt's driver began."""
    history = status.state_transition_history.values()
    return max((entered(it) for it in history if it.current_state_summary in AWAITING_DRIVER), default=0.0)


def with_states(status: Status, *states: State) -> Status:
    history = status.state_transition_history | _numbered(status, states)
    keys = sorted(history, key=_number)
    del keys[_FIRST_KEPT:-_LAST_KEPT]
    kept = {key: history[key] for key in keys}
    return replace(status, current_state=states[-1], state_transition_history=kept)


def next_attempt(status: Status, first: State, counters: AttemptInfo | None = None) -> Status:
    """Without new counters, it is not counted as a restart."""
    before = attempt_of(status)
    return Status(
        first,
        _numbered(status, (first,)),
        AttemptSummary(replace(counters or before, id=before.id + 1)),
        AttemptSummary(before, status.state_transition_history),
    )


def _numbered(status: Status, states: tuple[State, ...]) -> History:
    last = max(map(_number, status.state_transition_history), default=-1)
    return {str(number): each for number, each in enumerate(states, last + 1)}


def _number(key: str) -> int:
    return int(key) if key.isdecimal() and len(key) < 20 else -1
