"""One look at one resource.

The rules are errands: generators that yield a request, are sent its outcome, and in the end return what is
to happen next. So they read in order, and still do no I/O. A turn may read, create and delete on its way. A
write to the resource or its Workload is its last act, and is tied to the version that the turn began with.
"""

import re
from collections.abc import Generator
from math import inf
from typing import TypeVar

from msgspec.structs import replace

from moorage.model.commands import Delete, Json, Notify, Read, Ref, Request
from moorage.model.events import Outcome, Result
from moorage.model.kinds import Kind
from moorage.model.kueue import ResourceFlavor, Workload
from moorage.model.objects import Object
from moorage.model.patches import status_patch
from moorage.model.priority import Priorities
from moorage.model.workloads import may_run
from moorage.spark import states
from moorage.spark.api import Resource, State, Status, Summary
from moorage.spark.case import Case, Next, Notes
from moorage.spark.forms import FORMS
from moorage.spark.settings import Settings

T = TypeVar("T")
Errand = Generator[Request, Outcome, T]

# How soon to look again at something that no watch of ours may show.
POLL_SECONDS = 10.0
_MESSAGE_SECONDS = 2.0
_is_name = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}").fullmatch


class RetryError(Exception):
    """A request has failed, and the turn is taken again after a backoff."""


class HeldError(Exception):
    """The resource cannot start for now, and its user should know why."""

    def __init__(self, reason: str, message: str, *, poll: bool) -> None:
        super().__init__(message)
        self.reason = reason
        self.poll = poll


class Surroundings:
    """What all resources share."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.now = 0.0
        self.flavors: dict[str, ResourceFlavor] = {}
        self.flavor_edits = 0
        self.priorities = Priorities()
        self.notices: list[Notify] = []


class Turn:
    def __init__(self, case: Case, resource: Resource, world: Surroundings) -> None:
        self.case = case
        self.world = world
        self.form = FORMS[case.key[0]]
        self.resource = resource
        self.meta = meta = resource.metadata
        self.workload = case.workload
        self.status = states.status_of(resource)
        self.state = states.current(self.status)
        self.summary = self.state.current_state_summary
        self.since = states.entered(self.state)
        self.attempt = states.attempt_of(self.status).id
        if case.notes.attempt != (meta.uid, self.attempt):
            old, case.notes = case.notes, Notes((meta.uid, self.attempt))
            if old.attempt and old.attempt[0] == meta.uid and not old.stopped:
                case.notes.earlier_head = old.head_name or old.earlier_head
        self.notes = case.notes

    @property
    def now(self) -> float:
        return self.world.now

    @property
    def is_overtaken(self) -> bool:
        """Whether news that bears on starting or stopping pods has come in while it was under way."""
        return _grounds(self.case.resource, self.case.workload) != _grounds(self.resource, self.workload)

    def owner(self) -> Json:
        return owner_reference(self.form.kind, self.meta.name, self.meta.uid)

    def read(self, kind: Kind, name: str) -> Errand[Object | None]:
        """A name comes from the spec, and may be one that nothing can have."""
        if not _is_name(name):
            return None
        outcome = yield Read(Ref(kind, self.meta.namespace, name))
        if outcome.reply is None and outcome.status != 404:
            raise RetryError(outcome.message)
        return outcome.reply

    def delete(self, target: Ref, grace_seconds: int | None = None) -> Errand[None]:
        """It is also done if the object is gone or replaced, which a later turn sees for itself."""
        outcome = yield Delete(target, grace_seconds)
        if outcome.result is not Result.SUCCEEDED and outcome.status != 404:
            raise RetryError(outcome.message)

    def notice(self, reason: str, message: str, *, warning: bool = False) -> Notify:
        meta = self.meta
        return Notify(Ref(self.form.kind, meta.namespace, meta.name, meta.uid), reason, message, warning)

    def tell(self, reason: str, message: str, *, warning: bool = True) -> None:
        """Send an Event, unless it is the last one of its reason."""
        if self.notes.told.get(reason) != message:
            self.notes.told[reason] = message
            self.world.notices.append(self.notice(reason, message, warning=warning))

    def new_state(self, summary: Summary, message: str) -> State:
        return states.state(summary, message, self.now)

    def enter(self, summary: Summary, message: str, driver: Json | None = None) -> Next:
        state = replace(self.new_state(summary, message), last_observed_driver_status=driver or None)
        notice = self.notice(summary, state.message, warning=True) if summary in states.FAILURES else None
        return self.record(states.with_states(self.status, state), notice)

    def pass_through(self, summary: Summary, message: str) -> None:
        """Put a state into the history, to be written with the one that follows it."""
        self.status = states.with_states(self.status, self.new_state(summary, message))

    def record(self, status: Status, notice: Notify | None = None) -> Next:
        return Next(status_patch(self.form.kind, self.meta, self.resource.status, status), notice)

    def wait(self, message: str, at: float = inf) -> Next:
        """Stay in the state, and say why. A message that keeps changing is not followed step by step."""
        state = replace(self.state, message=message[: states.MAX_MESSAGE])
        if state == self.resource.status.current_state:
            return Next(at=at)
        if self.now < self.notes.quiet_until:
            return Next(at=min(at, self.notes.quiet_until))
        self.notes.quiet_until = self.now + _MESSAGE_SECONDS
        return self.record(replace(self.status, current_state=state))


def _grounds(resource: Resource | None, workload: Workload | None) -> object:
    meta = resource and resource.metadata
    return (
        meta and (meta.uid, meta.generation, meta.labels),
        workload and (workload.metadata.uid, may_run(workload), workload.status.admission),
    )


def owner_reference(kind: Kind, name: str, uid: str) -> Json:
    reference = {"apiVersion": kind.api_version, "kind": kind.name, "name": name, "uid": uid}
    return reference | {"controller": True, "blockOwnerDeletion": True}
