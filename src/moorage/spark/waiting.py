"""The states before an attempt has pods, and the way back to them. Applications and clusters share them."""

from math import inf

from msgspec.structs import replace

from moorage.model.objects import Metadata
from moorage.model.patches import finalizer_patch
from moorage.spark import launching, names, queueing, states, stopping, tickets, workloads
from moorage.spark.api import GROUP, SuspendReason
from moorage.spark.blueprint import InvalidSpecError, SpecError
from moorage.spark.case import Next
from moorage.spark.members import Member
from moorage.spark.turn import POLL_SECONDS, Errand, HeldError, RetryError, Turn

_BY_SPEC = "spec.suspend is true"
_FAILURES_TO_SHOW = 3


def start(turn: Turn, not_before: float = 0.0) -> Errand[Next]:
    """For `Submitted` and `ScheduledToRestart`."""
    try:
        return (yield from _start(turn, not_before))
    except HeldError as error:
        turn.tell(error.reason, str(error))
        return turn.wait(str(error), turn.now + POLL_SECONDS if error.poll else inf)
    except RetryError as error:
        if turn.case.failures < _FAILURES_TO_SHOW or not str(error):
            raise
        message = f"A request keeps failing and will be repeated: {error}"
        turn.tell("UpdateFailure", message)
        return turn.wait(message, turn.now + POLL_SECONDS)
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
        if step := queueing.requeue(turn, workload) or queueing.follow_labels(turn, workload):
            return step
        resumes = workloads.resumes_at(workload) if workload.spec.active else inf
        if turn.now < resumes:
            return Next(at=resumes)
    if turn.resource.spec.suspend:
        return Next()
    state = turn.new_state("Submitted", "It is no longer suspended")
    stopping.known_head(turn)
    # A head that was only asked for may yet show, and must not pass for that of the next start.
    if not (states.this_attempt(turn.status) or turn.notes.head_name or turn.notes.head_seen):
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
    if head is None and notes.head_name:
        found = yield from stopping.read_head(turn)
        head = found if found and stopping.is_current(turn, found) else None
        notes.head_read |= head is not None
    if notes.head_seen or notes.head_read:
        return (yield from _adopt(turn, head))
    notes.launch = None
    if turn.resource.spec.suspend:
        return suspend(turn, "SpecSuspend", _BY_SPEC)
    remains = case.made or notes.earlier_head or case.children
    if remains and (step := (yield from stopping.stop(turn))):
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


def _adopt(turn: Turn, head: Member | None) -> Errand[Next]:
    """The head was created, but the status does not say so. Its ticket stands in for the admission."""
    if head is None or head.ended or head.terminating:
        return turn.enter(*turn.form.launched)
    if turn.resource.spec.suspend or queueing.eviction(turn, head):
        turn.pass_through(*turn.form.launched)
        return interruption(turn, head) or Next()
    launch = turn.notes.launch
    if launch is None or not launching.is_plan_of(launch, head.admission, head.generation):
        if head.generation not in ("", str(turn.meta.generation)) and not _is_whole(turn, head):
            # The rest would come from another spec than the head, its gang and its quota did.
            turn.pass_through(*turn.form.launched)
            state = turn.new_state("Submitted", "It starts again, because its spec was edited as it started")
            return turn.record(states.next_attempt(turn.status, state))
        try:
            launch = launching.prepare(turn, tickets.read_ticket(head.admission))
        except SpecError as error:
            turn.tell("SpecChanged", f"Its pods stay as they are, but a next attempt would fail. {error}")
            return turn.enter(*turn.form.launched)
    turn.notes.launch, launch.head = launch, Metadata(head.ref.name, head.ref.namespace, head.ref.uid)
    yield from launching.complete(turn, launch)
    return turn.enter(*turn.form.launched)


def _is_whole(turn: Turn, head: Member) -> bool:
    """Whether all exists that gives its pods their size. A driver starts only once its ConfigMaps do."""
    if head.role == names.DRIVER:
        return (head.status or {}).get("phase") == "Running"
    return any(it.role == names.WORKER and stopping.is_current(turn, it) for it in turn.case.made.values())
