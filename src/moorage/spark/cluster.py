"""The lifecycle of a SparkCluster."""

from moorage.spark import launching, names, queueing, states, stopping, tickets, waiting, workloads
from moorage.spark.blueprint import SpecError
from moorage.spark.case import Next
from moorage.spark.forms import built
from moorage.spark.members import STATEFUL_SET, Member
from moorage.spark.turn import POLL_SECONDS, Errand, HeldError, Turn

_ROLES = (names.MASTER, names.WORKER)


def attend(turn: Turn) -> Errand[Next]:
    match turn.summary:
        case "Submitted":
            return (yield from waiting.start(turn))
        case "Suspended":
            return (yield from waiting.suspended(turn))
        case "RunningHealthy":
            return (yield from _running(turn))
        case "SchedulingFailure":
            step = (yield from stopping.stop(turn)) or queueing.let_go(turn)
            return step or turn.enter("Failed", turn.state.message)
    yield from stopping.remove(turn, list(turn.case.made.values()))
    return queueing.let_go(turn) or Next()


def _running(turn: Turn) -> Errand[Next]:
    turn.notes.launch = None
    yield from stopping.stop_strays(turn)
    sets = {each.role: each for each in turn.case.made.values() if stopping.is_current(turn, each)}
    head = sets.get(names.MASTER) or sets.get(names.WORKER)
    if step := waiting.interruption(turn, head):
        return step
    if head is None or not sets.keys() >= set(_ROLES):
        if not turn.notes.head_seen and turn.now < turn.since + POLL_SECONDS:
            return Next(at=turn.since + POLL_SECONDS)
        return (yield from _mend(turn, head))
    turn.notes.head_seen = True
    ready = {role: turn.case.ready.get((role, ""), 0) for role in _ROLES}
    return queueing.upkeep(turn, head, ready, {}) or Next()


def _mend(turn: Turn, survivor: Member | None) -> Errand[Next]:
    """Make a deleted StatefulSet again, if the admission on the other one covers it. Else start over."""
    later = Next(at=turn.now + POLL_SECONDS)
    missing = names.WORKER if survivor and survivor.role == names.MASTER else names.MASTER
    if (yield from turn.read(STATEFUL_SET, f"{turn.meta.name}-{missing}")):
        return later
    try:
        if survivor is None or not _is_covered(turn, survivor):
            state = turn.new_state("Submitted", "It starts again, because a StatefulSet of it was deleted")
            return turn.record(states.next_attempt(turn.status, state))
        yield from launching.restore(turn, launching.prepare(turn, tickets.read_ticket(survivor.admission)))
    except (SpecError, HeldError) as error:
        turn.tell("StatefulSetMissing", f"A deleted StatefulSet cannot be made again: {error}")
    return later


def _is_covered(turn: Turn, survivor: Member) -> bool:
    workload = queueing.own_workload(turn)
    if workload is None:
        return True
    same = workload.metadata.annotations.get(names.POD_SETS_HASH) == workloads.digest(
        built(turn.form.pod_sets, turn.resource)
    )
    return same and tickets.read_ticket(survivor.admission) is not None
