"""The states before an attempt has pods, and the way back to them. Applications and clusters share them."""

from math import inf

from msgspec.structs import replace

from moorage.model.objects import Metadata
from moorage.model.patches import finalizer_patch
from moorage.spark import launching, queueing, states, stopping, tickets, workloads
from moorage.spark.api import GROUP, SuspendReason
from moorage.spark.blueprint import InvalidSpecError, SpecError
from moorage.spark.case import Next
from moorage.spark.members import Member
from moorage.spark.turn import POLL_SECONDS, Errand, HeldError, Turn

_BY_SPEC = "spec.suspend is true"


def start(turn: Turn, not_before: float = 0.0) -> Errand[Next]:
    """For `Submitted` and `ScheduledToRestart`."""
    try:
        return (yield from _start(turn, not_before))
    except HeldError as error:
        turn.tell(error.reason, str(error))
        return turn.wait(str(error), turn.now + POLL_SECONDS if error.poll else inf)
    except SpecError as error:
        return turn.enter(
            "Failed" if isinstance(error, InvalidSpecError) else "SchedulingFailure", str(error)
        )


def interruption(turn: Turn, head: Member | None) -> Next | None:
    """Suspend a running attempt, if its user or Kueue asks for that."""
    if turn.resource.spec.suspend:
        return suspend(turn, "SpecSuspend", _BY_SPEC)
    why = head and queueing.eviction(turn, head)
    return suspend(turn, "KueueEviction", why) if why else None


def suspend(turn: Turn, reason: SuspendReason, why: str) -> Next:
    notice = turn.notice("Suspended", why, warning=reason == "KueueEviction")
    if turn.resource.spec.suspend is None:
        # This CRD would refuse the state, so the next attempt does the waiting.
        return turn.record(states.next_attempt(turn.status, turn.new_state("Submitted", why)), notice)
    state = replace(turn.new_state("Suspended", why), suspend_reason=reason)
    return turn.record(states.with_states(turn.status, state), notice)


def suspended(turn: Turn) -> Errand[Next]:
    if step := (yield from stopping.stop(turn)) or (yield from queueing.await_workload(turn)):
        return step
    workload = queueing.own_workload(turn)
    if turn.resource.spec.suspend or turn.state.suspend_reason != "KueueEviction":
        if step := queueing.let_go(turn):
            return step
    elif workload is not None and queueing.is_wanted(turn):
        if step := queueing.requeue(turn, workload):
            return step
        resumes = workloads.resumes_at(workload) if workload.spec.active else inf
        if turn.now < resumes:
            return Next(at=resumes)
    if turn.resource.spec.suspend:
        return Next()
    state = turn.new_state("Submitted", "It is no longer suspended")
    if not states.this_attempt(turn.status):
        turn.notes.head_seen = False
        return turn.record(states.with_states(turn.status, state))
    return turn.record(states.next_attempt(turn.status, state))


def deleted(turn: Turn) -> Errand[Next]:
    """We add no finalizer, since all that we make has an owner. Upstream's is ours to take off."""
    meta, kind = turn.meta, turn.form.kind
    if "orphan" not in meta.finalizers and turn.summary != states.RELEASED:
        since = meta.deletion_timestamp.timestamp() if meta.deletion_timestamp else None
        step = (yield from stopping.stop(turn, since)) or queueing.let_go(turn)
        return step or turn.enter(states.RELEASED, "It is being deleted")
    return Next(finalizer_patch(kind, meta, f"{kind.plural}.{GROUP}/finalizer", wanted=False))


def _start(turn: Turn, not_before: float) -> Errand[Next]:
    case, notes = turn.case, turn.notes
    head = stopping.known_head(turn)
    begun = notes.head_seen or (notes.launch is not None and notes.launch.head is not None)
    if head is None and not begun and notes.head_name:
        found = yield from stopping.read_head(turn)
        head = found if found and stopping.is_current(turn, found) else None
    if head is not None or begun:
        yield from _adopt(turn, head)
        return turn.enter(*turn.form.launched)
    notes.launch = None
    if turn.resource.spec.suspend:
        return suspend(turn, "SpecSuspend", _BY_SPEC)
    if (case.made or (turn.attempt and case.children)) and (step := (yield from stopping.stop(turn))):
        return step
    if turn.now < not_before:
        return queueing.let_go(turn) or Next(at=not_before)
    ticket = yield from queueing.admission(turn)
    if isinstance(ticket, Next):
        return ticket
    launch = launching.prepare(turn, ticket)
    yield from launching.begin(turn, launch)
    yield from launching.complete(turn, launch)
    return turn.enter(*turn.form.launched)


def _adopt(turn: Turn, head: Member | None) -> Errand[None]:
    """The head was created, but the status does not say so. Its ticket stands in for the admission."""
    launch = turn.notes.launch
    if head is not None and (head.ended or head.terminating):
        return
    if launch is None and head is not None:
        try:
            launch = turn.notes.launch = launching.prepare(turn, tickets.read_ticket(head.admission))
        except SpecError as error:
            turn.tell("SpecChanged", f"Its pods stay as they are, but a next attempt would fail. {error}")
    if launch is not None and head is not None:
        launch.head = Metadata(head.ref.name, head.ref.namespace, head.ref.uid)
    if launch is not None and launch.head is not None:
        yield from launching.complete(turn, launch)
