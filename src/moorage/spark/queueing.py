"""A resource's dealings with Kueue: getting admitted, staying admitted, and giving the quota back."""

from math import inf

from moorage.model.commands import Create, Delete, Read, Ref
from moorage.model.events import Result
from moorage.model.kueue import API_VERSION, QUEUE_LABEL, RESOURCE_FLAVOR, WORKLOAD, ResourceFlavor, Workload
from moorage.model.priority import MissingClassError
from moorage.model.workloads import EVICTED, FINISHED, PODS_READY, QUOTA_RESERVED, has, holds_quota, may_run
from moorage.spark import names, tickets, workloads
from moorage.spark.blueprint import SpecError
from moorage.spark.case import Next
from moorage.spark.forms import built
from moorage.spark.members import Member
from moorage.spark.tickets import Ticket
from moorage.spark.turn import POLL_SECONDS, Errand, HeldError, RetryError, Turn

LABEL_IGNORED = "KueueLabelIgnored"
_OFF = "KueueDisabled"
REQUEST_FAILED = "KueueAdmissionRequestFailed"
# Kueue usually speaks sooner, which spares a write of the status.
_SILENCE_SECONDS = 3.0
_TRIES_TO_FINISH = 3


def own_workload(turn: Turn) -> Workload | None:
    workload = turn.workload
    owners = workload.metadata.owner_references if workload else ()
    return workload if any(each.uid == turn.meta.uid for each in owners) else None


def unfinished_workload(turn: Turn) -> Workload | None:
    workload = own_workload(turn)
    return workload if workload and not has(workload, FINISHED) else None


def is_wanted(turn: Turn) -> bool:
    return bool(turn.meta.labels.get(QUEUE_LABEL)) or turn.world.settings.require_queue


def admission(turn: Turn) -> Errand[Next | Ticket | None]:
    """Return a ticket if it is admitted, or None if it is to start unqueued. No pod of it may exist."""
    settings, queue = turn.world.settings, turn.meta.labels.get(QUEUE_LABEL)
    if waiting := (yield from await_workload(turn)):
        return waiting
    if workload := own_workload(turn):
        return (yield from _pursue(turn, workload))
    if not queue:
        if settings.require_queue:
            raise HeldError("KueueQueueRequired", f"It waits for the label {QUEUE_LABEL}", poll=False)
        return None
    if not settings.kueue:
        turn.tell(_OFF, "It starts unqueued, because the operator runs with --no-spark-kueue")
        return None
    if other := turn.workload:
        owners = other.metadata.owner_references
        if any((each.kind, each.name) == (turn.form.kind.name, turn.meta.name) for each in owners):
            return discard(turn, other, "it belongs to an earlier resource of this name")
        raise HeldError(
            REQUEST_FAILED, f"Another owner's Workload is named {other.metadata.name}", poll=False
        )
    return (yield from _create(turn))


def await_workload(turn: Turn) -> Errand[Next | None]:
    """Wait if a Workload that we asked for exists, though the watch has not shown it."""
    if turn.workload is not None or turn.case.workload_asked == -inf:
        return None
    if turn.now < turn.case.workload_asked:
        return Next(at=turn.case.workload_asked)
    if (yield from turn.read(WORKLOAD, workloads.name_of(turn.form.kind, turn.meta.name))):
        return Next(at=turn.now + POLL_SECONDS)
    turn.case.workload_asked = -inf
    return None


def discard(turn: Turn, workload: Workload, why: str) -> Next:
    meta = workload.metadata
    if meta.deletion_timestamp:
        return Next()
    notice = turn.notice("KueueWorkloadDeleted", f"Deleted Workload {meta.name}: {why}") if why else None
    return Next(Delete(Ref.to(WORKLOAD, meta)), notice)


def let_go(turn: Turn) -> Next | None:
    """Delete the Workload, if there is one. It must have no pods left."""
    workload = own_workload(turn)
    return discard(turn, workload, "") if workload and not workload.metadata.deletion_timestamp else None


def requeue(turn: Turn, workload: Workload) -> Next | None:
    """Give back the quota of an evicted Workload whose pods are gone."""
    if not (has(workload, EVICTED) and holds_quota(workload)):
        return None
    if workloads.has_a_past(workload):
        return Next(workloads.give_back(workload, turn.now))
    return discard(turn, workload, "it was evicted, and a new one takes its place")


def eviction(turn: Turn, head: Member) -> str | None:
    """Return why the running attempt has lost its right to run, if it has."""
    why = _lost_right(turn, head)
    if why and turn.is_overtaken:
        # The right may be back already.
        raise RetryError("")
    return why


def _lost_right(turn: Turn, head: Member) -> str | None:
    if not turn.world.settings.kueue or not is_queued(turn, head):
        return None
    workload, ticket = own_workload(turn), tickets.read_ticket(head.admission)
    if workload is None or (ticket is not None and ticket.workload != workload.metadata.uid):
        # Whoever removes both the label and the Workload means it to run unqueued.
        return "Its Workload was deleted" if is_wanted(turn) else None
    if not may_run(workload):
        return f"Its Workload {workloads.why_stopped(workload)}"
    return "Its Workload has other flavors now" if ticket and tickets.is_outdated(ticket, workload) else None


def is_queued(turn: Turn, head: Member) -> bool:
    """What another operator started has no ticket, and is queued if it has a Workload."""
    return bool(head.admission) or (head.attempt is None and own_workload(turn) is not None)


def upkeep(turn: Turn, head: Member, ready: dict[str, int], enough: dict[str, int]) -> Next | None:
    """Keep the Workload of a running attempt current. `enough` overrides a pod set's count."""
    workload = own_workload(turn)
    if not is_queued(turn, head) or workload is None or not may_run(workload):
        if QUEUE_LABEL in turn.meta.labels and turn.world.settings.kueue and not turn.notes.told.get(_OFF):
            turn.tell(
                "KueueQueueChangeIgnored", "It runs unqueued; its queue label applies to its next attempt"
            )
        return let_go(turn)
    _check_flavors(turn, workload)
    if all(ready.get(it.name, 0) >= enough.get(it.name, it.count) for it in workload.spec.pod_sets) and (
        patch := workloads.declare(workload, PODS_READY, "Started", "All pods are ready", turn.now)
    ):
        return Next(patch)
    return follow_labels(turn, workload)


def finish(turn: Turn, workload: Workload, outcome: str | None, message: str) -> Next | None:
    reason = "Succeeded" if outcome == "Succeeded" else "Failed"
    patch = workloads.declare(workload, FINISHED, reason, message, turn.now)
    if patch is not None and turn.case.failures >= _TRIES_TO_FINISH:
        # Deleting it frees the quota just as well.
        return let_go(turn)
    return Next(patch) if patch else None


def _create(turn: Turn) -> Errand[Next | None]:
    form, meta, case = turn.form, turn.meta, turn.case
    name, required = workloads.name_of(form.kind, meta.name), turn.world.settings.require_queue
    target = Ref(WORKLOAD, meta.namespace, name)
    try:
        pod_sets = built(form.pod_sets, turn.resource)
        body = workloads.body(meta, form.label, turn.owner(), pod_sets, turn.world.priorities)
    except (MissingClassError, workloads.LabelError) as error:
        raise HeldError(REQUEST_FAILED, f"It cannot be queued: {error}", poll=False) from None
    if keys := workloads.unserved(meta, turn.resource.spec.spark_conf, pod_sets):
        turn.tell("NotServed", f"These have no effect on a Spark resource: {', '.join(keys)}")
    outcome = yield Create(target, body)
    if outcome.result is not Result.REFUSED or outcome.status == 409:
        # Until then the watch is trusted to show it, and after that it is read.
        case.workload_asked = turn.now + (POLL_SECONDS if outcome.result is Result.SUCCEEDED else 0)
    if outcome.result is Result.SUCCEEDED:
        return Next(at=case.workload_asked)
    if outcome.status == 404 and not required:
        turn.tell(
            _OFF, f"It starts unqueued, because the cluster has no Workload CRD that serves {API_VERSION}"
        )
        return None
    if outcome.status in (400, 413, 422):
        raise SpecError(f"Its Workload cannot be created: {outcome.message}")
    if outcome.status in (403, 404):
        raise HeldError(REQUEST_FAILED, f"Its Workload cannot be created: {outcome.message}", poll=True)
    raise RetryError(outcome.message)


def _pursue(turn: Turn, workload: Workload) -> Errand[Next | Ticket]:
    name, admitted = workload.metadata.name, may_run(workload)
    if workload.metadata.deletion_timestamp:
        return turn.wait(f"It waits for its old Workload {name} to go")
    if has(workload, FINISHED):
        return discard(turn, workload, "it has finished")
    if not admitted and not turn.meta.labels.get(QUEUE_LABEL):
        return discard(turn, workload, "the queue label was removed")
    if step := requeue(turn, workload):
        return step
    pod_sets = built(turn.form.pod_sets, turn.resource)
    if workload.spec.active and workload.metadata.annotations.get(names.POD_SETS_HASH) != workloads.digest(
        pod_sets
    ):
        return discard(turn, workload, "the pods that it stands for have changed")
    if admitted:
        ticket = tickets.issue(workload, pod_sets, (yield from _flavors(turn, workload)))
        queue = workload.status.admission.cluster_queue if workload.status.admission else ""
        turn.tell("KueueAdmitted", f"Workload {name} is admitted by ClusterQueue {queue}", warning=False)
        return ticket
    waiting = f"Workload {name} waits in LocalQueue {workload.spec.queue_name}"
    turn.tell("KueueAdmissionPending", waiting, warning=False)
    if step := follow_labels(turn, workload):
        return step
    why, patience = workloads.waits_for(workload), turn.case.workload_seen + _SILENCE_SECONDS
    if why is None and turn.now < patience:
        return Next(at=patience)
    return turn.wait(f"{waiting}: {why or 'no admission controller has looked at it yet'}")


def follow_labels(turn: Turn, workload: Workload) -> Next | None:
    patch, faults = workloads.follow_labels(turn.meta, workload, turn.world.priorities)
    if faults:
        turn.tell(LABEL_IGNORED, f"Workload {workload.metadata.name} stays as it is: {'; '.join(faults)}")
    queue, present = turn.meta.labels.get(QUEUE_LABEL), workload.spec.queue_name
    if queue and queue != present and has(workload, QUOTA_RESERVED):
        message = f"The move to LocalQueue {queue} is ignored, because quota is reserved through {present}"
        turn.tell("KueueQueueChangeIgnored", message)
    return Next(patch) if patch else None


def _flavors(turn: Turn, workload: Workload) -> Errand[dict[str, ResourceFlavor]]:
    found = {}
    for name in tickets.flavors_of(workload):
        flavor = turn.world.flavors.get(name)
        if flavor is None:
            outcome = yield Read(Ref(RESOURCE_FLAVOR, "", name))
            if not isinstance(outcome.reply, ResourceFlavor):
                message = f"It is admitted, but ResourceFlavor {name} cannot be read: {outcome.message}"
                raise HeldError("KueueResourceFlavorReadFailed", message, poll=True)
            flavor = outcome.reply
        found[name] = flavor
    return found


def _check_flavors(turn: Turn, workload: Workload) -> None:
    """Once pods exist, an edit of the spec or of a flavor that sets the two at odds changes nothing."""
    versions = (turn.meta.generation, turn.world.flavor_edits)
    if turn.notes.checked == versions or not turn.world.flavors.keys() >= set(tickets.flavors_of(workload)):
        return
    turn.notes.checked = versions
    try:
        admitted = {each.name for each in workload.spec.pod_sets}
        pod_sets = [each for each in built(turn.form.pod_sets, turn.resource) if each.name in admitted]
        tickets.issue(workload, pod_sets, turn.world.flavors)
    except SpecError as error:
        turn.tell("KueueFlavorConflict", f"Its pods stay as they are, but a next attempt would fail. {error}")
