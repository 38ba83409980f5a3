"""SparkApplications and SparkClusters, read only as far as their state."""

from datetime import datetime
from typing import NamedTuple

from msgspec import field
from msgspec.structs import replace

from moorage.model.kueue import QUEUE_LABEL
from moorage.model.objects import Object, Wire
from moorage.spark import api, states


class State(Wire, frozen=True):
    current_state_summary: str = ""
    last_transition_time: str = ""
    message: str = ""
    suspend_reason: str = ""


class _Attempt(Wire, frozen=True):
    attempt_info: api.AttemptInfo | None = None


class _Status(Wire, frozen=True):
    current_state: State | None = None
    state_transition_history: dict[str, State] = field(default_factory=dict)
    current_attempt_summary: _Attempt | None = None


class _Spec(Wire, frozen=True):
    suspend: bool | None = None


class _Resource(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = field(default_factory=_Status)


APPLICATION, CLUSTER = KINDS = tuple(replace(kind, struct=_Resource) for kind in api.KINDS)
UNSEEN = "No Spark operator has looked at it yet"


class SparkFacts(NamedTuple):
    kind: str
    namespace: str
    name: str
    uid: str
    created: datetime | None
    queue: str
    suspend: bool
    attempt: int
    state: State
    # How the attempt ended, once its state only says that it is over.
    outcome: State | None

    @property
    def message(self) -> str:
        if self.outcome is not None:
            return f"{self.outcome.current_state_summary}: {self.outcome.message}".rstrip(": ")
        return self.state.message


def read_facts(kind: str, resource: Object) -> SparkFacts:
    assert isinstance(resource, _Resource)
    meta, status = resource.metadata, resource.status
    state = status.current_state
    if state is None or not state.current_state_summary:
        state = State("Submitted", message=UNSEEN)
    history = sorted(status.state_transition_history.items(), key=lambda each: (len(each[0]), each[0]))
    endings = [each for _, each in history if each.current_state_summary in states.STOPPING]
    over = state.current_state_summary in (states.RELEASED, states.RETAINED)
    attempt = status.current_attempt_summary and status.current_attempt_summary.attempt_info
    return SparkFacts(
        kind,
        meta.namespace,
        meta.name,
        meta.uid,
        meta.creation_timestamp,
        meta.labels.get(QUEUE_LABEL, ""),
        bool(resource.spec.suspend),
        attempt.id if attempt else 0,
        state,
        endings[-1] if endings and over else None,
    )
