"""The writes to a Workload that say how its job is doing, and those that end it."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from moorage.kueue.jobs.frameworks import Ending
from moorage.kueue.jobs.plans import Plan, Premise, do
from moorage.kueue.jobs.surroundings import created
from moorage.model.commands import Delete, Notify, Ref
from moorage.model.conditions import Conditions, find, if_true, put
from moorage.model.kueue import IN_USE, WORKLOAD, ReclaimablePods, Workload, WorkloadStatus
from moorage.model.patches import finalizer_patch, status_patch
from moorage.model.workloads import (
    ADMITTED,
    EVICTED,
    FINISHED,
    PODS_READY,
    QUOTA_RESERVED,
    has,
    holds_quota,
    released,
)

OWNER_GONE = Ending("OwnerNotFound", "The workload's owner no longer exists")
_NOT_READY = "Not all pods are ready or succeeded"


def ranked(workloads: Iterable[Workload]) -> list[Workload]:
    """A job's Workloads, the one to keep first."""
    return sorted(
        workloads,
        key=lambda it: (not holds_quota(it), has(it, FINISHED), created(it.metadata), it.metadata.name),
    )


def is_current(workload: Workload) -> Premise:
    return Premise(Ref.to(WORKLOAD, workload.metadata))


def is_over(workload: Workload) -> bool:
    return has(workload, FINISHED) or workload.metadata.deletion_timestamp is not None


def why_stopped(workload: Workload) -> str:
    if workload.metadata.deletion_timestamp:
        return "Workload is deleted"
    cause = if_true(workload.status.conditions, FINISHED) or if_true(workload.status.conditions, EVICTED)
    if cause:
        return cause.message or cause.reason
    return "Not admitted by cluster queue" if workload.spec.active else "The workload is deactivated"


def reservation(workload: Workload) -> str | None:
    """Name the reservation under which a write that starts the job may be under way, if there is one.

    Writing this on the job moves its version, so that such a write can no longer land, even one sent
    before a restart. Seeing it there proves that the watch has caught up. Only then is quota given back.
    """
    reserved = if_true(workload.status.conditions, QUOTA_RESERVED)
    if reserved is None or not has(workload, ADMITTED) or has(workload, FINISHED):
        return None
    stats = workload.status.scheduling_stats
    evictions = sum(each.count for each in stats.evictions) if stats else 0
    return f"{workload.metadata.uid}/{int(reserved.last_transition_time.timestamp())}/{evictions}"


def progress(workload: Workload, ready: bool | None, done: Mapping[str, int], now: float) -> WorkloadStatus:
    """`ready` is None if nobody waits for pods to be ready. `done` counts by pod set."""
    status = workload.status
    counts = {
        it.name: min(it.count, done[it.name]) for it in workload.spec.pod_sets if done.get(it.name, 0) > 0
    }
    if counts != {each.name: each.count for each in status.reclaimable_pods}:
        status = replace(status, reclaimable_pods=tuple(ReclaimablePods(*each) for each in counts.items()))
    if ready is None:
        return status
    conditions = _readiness(status.conditions, ready, workload.metadata.generation, now)
    return replace(status, conditions=conditions)


def write(workload: Workload, status: WorkloadStatus) -> Plan | None:
    return do(status_patch(WORKLOAD, workload.metadata, workload.status, status))


def release(workload: Workload, now: float) -> Plan | None:
    """The second step of an eviction, if one is owed."""
    if not (has(workload, EVICTED) and holds_quota(workload)):
        return None
    status = released(workload, now)
    conditions = _readiness(status.conditions, False, workload.metadata.generation, now)
    return write(workload, replace(status, conditions=conditions))


def finish(
    workload: Workload, ending: Ending, job: Ref | None, now: float, *premises: Premise
) -> Plan | None:
    """Declare it finished, and then let go of it."""
    meta, status = workload.metadata, workload.status
    if is_over(workload):
        return let_go(workload, *premises)
    conditions = put(status.conditions, FINISHED, True, ending.reason, ending.message, now, meta.generation)
    message = f"Workload '{meta.namespace}/{meta.name}' is declared finished"
    patch = status_patch(WORKLOAD, meta, status, replace(status, conditions=conditions))
    return do(patch, Notify(job, "FinishedWorkload", message) if job else None, *premises)


def let_go(workload: Workload, *premises: Premise) -> Plan | None:
    return do(finalizer_patch(WORKLOAD, workload.metadata, IN_USE, wanted=False), None, *premises)


def discard(workload: Workload, job: Ref, why: str, *premises: Premise) -> Plan | None:
    meta = workload.metadata
    if meta.deletion_timestamp:
        return let_go(workload)
    notice = Notify(job, "DeletedWorkload", f"Deleted Workload {meta.namespace}/{meta.name}: {why}")
    return do(Delete(Ref.to(WORKLOAD, meta)), notice, *premises)


def _readiness(conditions: Conditions, ready: bool, generation: int, now: float) -> Conditions:
    old, admitted = find(conditions, PODS_READY), if_true(conditions, ADMITTED) is not None
    if old is None and not admitted:
        return conditions
    ready = ready and admitted
    was_ready = old is not None and old.status == "True"
    has_failed = old is not None and old.reason in ("WaitForRecovery", "Recovered")
    if ready:
        reason = "Recovered" if has_failed else "Started"
        message = "All pods reached readiness and the workload is running"
    elif admitted and (was_ready or has_failed):
        reason, message = "WaitForRecovery", "At least one pod has failed, waiting for recovery"
    else:
        reason, message = "WaitForStart", _NOT_READY
    if old and was_ready == ready and (ready or old.reason == reason):
        return conditions
    return put(conditions, PODS_READY, ready, reason, message, now, generation)
