"""What a Workload's status says, and the change to it that is a job's controller's to make."""

from msgspec.structs import replace

from moorage.model.conditions import if_true, put
from moorage.model.kueue import Workload, WorkloadStatus

QUOTA_RESERVED = "QuotaReserved"
ADMITTED = "Admitted"
EVICTED = "Evicted"
PREEMPTED = "Preempted"
REQUEUED = "Requeued"
PODS_READY = "PodsReady"
FINISHED = "Finished"
DEACTIVATION_TARGET = "DeactivationTarget"
# Ours. It is False on an object that asks for something that we do not serve.
FULLY_SERVED = "FullyServed"

# After any other eviction, something has to pass or change before the Workload is queued again.
_REQUEUED_AT_ONCE = ("Preempted", "NodeFailures")


def has(workload: Workload, condition: str) -> bool:
    return if_true(workload.status.conditions, condition) is not None


def holds_quota(workload: Workload) -> bool:
    reserved = workload.status.admission is not None and has(workload, QUOTA_RESERVED)
    return reserved and not has(workload, FINISHED)


def may_run(workload: Workload) -> bool:
    """Whether its job's pods should exist."""
    wanted = workload.spec.active and not workload.metadata.deletion_timestamp and not has(workload, EVICTED)
    return wanted and holds_quota(workload) and has(workload, ADMITTED)


def unreserved(workload: Workload, reason: str, message: str, now: float) -> WorkloadStatus:
    """Return the status with the reservation given up, and the time that it ran added to its total."""
    status, generation = workload.status, workload.metadata.generation
    conditions = put(status.conditions, QUOTA_RESERVED, False, reason, message, now, generation)
    spent = status.accumulated_past_execution_time_seconds
    if admitted := if_true(conditions, ADMITTED):
        spent = (spent or 0) + max(0, int(now - admitted.last_transition_time.timestamp()))
        conditions = put(
            conditions, ADMITTED, False, "NoReservation", "The workload has no reservation", now, generation
        )
    return replace(
        status, conditions=conditions, admission=None, accumulated_past_execution_time_seconds=spent
    )


def released(workload: Workload, now: float) -> WorkloadStatus:
    """The second step of an eviction, for when the job's pods have stopped."""
    evicted = if_true(workload.status.conditions, EVICTED)
    assert evicted is not None
    status, at_once = (
        unreserved(workload, "PendingEvaluation", evicted.message, now),
        evicted.reason in _REQUEUED_AT_ONCE,
    )
    generation = workload.metadata.generation
    conditions = put(status.conditions, REQUEUED, at_once, evicted.reason, evicted.message, now, generation)
    return replace(status, conditions=conditions)
