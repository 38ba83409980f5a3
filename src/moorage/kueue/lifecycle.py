"""A Workload's next status, as a pure function of the Workload, its queues and the time.

    waiting -> QuotaReserved -> Admitted (once every check is Ready) -> Finished
       ^                            |
       +-- Requeued <-- released <- Evicted

Setting `Evicted` is ours. The quota stays reserved until the job's controller has stopped the pods and
released it.
"""

from math import inf
from typing import Any, NamedTuple
from zlib import crc32

from msgspec.structs import replace

from moorage.kueue.catalog import Problem, Queue
from moorage.kueue.entries import Doom, Grant
from moorage.kueue.flavors import Refusal
from moorage.kueue.settings import PodsReady
from moorage.kueue.unserved import unserved
from moorage.model import conditions
from moorage.model.conditions import find, if_true, moment
from moorage.model.kueue import (
    CheckState,
    Condition,
    EvictionCount,
    LocalQueue,
    PodSetRequest,
    RequeueState,
    SchedulingStats,
    Workload,
)
from moorage.model.words import plural
from moorage.model.workloads import (
    ADMITTED,
    DEACTIVATION_TARGET,
    EVICTED,
    FINISHED,
    FULLY_SERVED,
    PODS_READY,
    PREEMPTED,
    QUOTA_RESERVED,
    REQUEUED,
    holds_quota,
    unreserved,
)

_MAX_CHECKS = 8
_JITTER = 0.0001
# The end of the year 9999. A check's own time and delay can add up to more, which no timestamp holds.
_LAST_SECOND = 253402300799


class Happening(NamedTuple):
    """Something to tell in an Event and to count, once its write has succeeded."""

    reason: str
    message: str
    # The condition that it set, and what the metrics say of it.
    condition: str = ""
    labels: tuple[str, ...] = ()
    waited: float = 0.0


class Life:
    """Call one of `reserve`, `advance` and `explain`, or several, and then read the result."""

    def __init__(
        self,
        workload: Workload,
        queue: Queue | None,
        local: LocalQueue | None,
        readiness: PodsReady | None,
        now: float,
    ) -> None:
        """`queue` is the ClusterQueue that it has its reservation in, or else waits in."""
        self._workload = workload
        self._queue = queue
        self._local = local
        self._readiness = readiness
        self._now = now
        self.status = workload.status
        self.happenings: list[Happening] = []
        # Whether `spec.active` is to be turned off.
        self.deactivate = False
        # When time alone calls for another look.
        self.due = inf

    def reserve(self, grant: Grant) -> None:
        name = grant.admission.cluster_queue
        waited = self._waited()
        self._set(admission=grant.admission, resource_requests=(), admission_checks=self._reset_checks())
        self._put(QUOTA_RESERVED, True, "QuotaReserved", f"Quota reserved in ClusterQueue {name}")
        for spent in (EVICTED, PREEMPTED):
            if old := self._true(spent):
                self._put(spent, False, "QuotaReserved", f"Previously: {old.message}")
        message = f"Quota reserved in ClusterQueue {name}, wait time since queued was {waited:.0f}s"
        self.happenings.append(Happening("QuotaReserved", message, QUOTA_RESERVED, (name,), waited))
        self._note_unserved()
        self._follow_checks()

    def advance(self, doom: Doom | None) -> None:
        workload = self._workload
        if self._true(FINISHED):
            return
        reserved, target = holds_quota(workload), self._true(DEACTIVATION_TARGET)
        if not reserved and self._true(ADMITTED):
            self.status = unreserved(
                workload, "PendingEvaluation", "The workload has no reservation", self._now
            )
        elif not reserved and find(self.status.conditions, ADMITTED):
            self._put(ADMITTED, False, "NoReservation", "The workload has no reservation")
        if not workload.spec.active:
            self._deactivated(target)
        elif target is not None:
            self.deactivate = True
        elif rejected := [each for each in self.status.admission_checks if each.state == "Rejected"]:
            why = ", ".join(
                f"{each.name} ({each.message})" if each.message else each.name for each in rejected
            )
            checks = plural(len(rejected), "check")
            self._put(DEACTIVATION_TARGET, True, "AdmissionCheck", f"Admission {checks} rejected: {why}")
            message = f"Deactivating workload because of rejected admission {checks}: {why}"
            self.happenings.append(Happening("AdmissionCheckRejected", message))
        elif not reserved:
            self._requeue()
        elif not self._true(EVICTED):
            self._reserved(doom)

    def explain(self, refusal: Refusal, requests: tuple[PodSetRequest, ...]) -> None:
        shown = find(self.status.conditions, QUOTA_RESERVED)
        self._put(QUOTA_RESERVED, False, refusal.reason, refusal.message)
        self._set(resource_requests=requests)
        self._note_unserved()
        if shown is None or shown.reason != refusal.reason:
            self.happenings.append(Happening("Pending", refusal.message))

    def _reserved(self, doom: Doom | None) -> None:
        if retries := [each for each in self.status.admission_checks if each.state == "Retry"]:
            self._retry(retries)
            self._evict("AdmissionCheck", f"Evicted due to AdmissionCheck in Retry state: {retries[0].name}")
        elif stop := self._stop():
            if self._true(ADMITTED):
                self._evict(*stop)
            else:
                reason = "Suspended" if stop.reason else "Misconfigured"
                self.status = unreserved(self._workload, reason, stop.message, self._now)
                self._set(admission_checks=self._reset_checks())
        elif doom is not None:
            self._put(PREEMPTED, True, *doom.why)
            self.happenings.append(
                Happening("Preempted", doom.why.message, PREEMPTED, (doom.cluster_queue, doom.why.reason))
            )
            self._evict("Preempted", doom.why.message)
        else:
            self._follow_checks()
            if admitted := self._true(ADMITTED):
                self._limit_execution(admitted)
                self._await_pods(admitted)

    def _stop(self) -> Problem | None:
        """Say why a queue takes the reservation away. An admitted Workload only yields to a drain."""
        queue, local, admitted = self._queue, self._local, self._true(ADMITTED)
        policies = ("HoldAndDrain",) if admitted else ("Hold", "HoldAndDrain")
        if local is not None and local.spec.stop_policy in policies:
            return Problem("LocalQueueStopped", "The LocalQueue is stopped")
        if queue is not None and queue.spec.stop_policy in policies:
            return Problem("ClusterQueueStopped", "The ClusterQueue is stopped")
        if not admitted and local is None:
            return Problem("", "The LocalQueue is missing")
        if not admitted and (queue is None or (queue.problem and queue.problem.reason == "Terminating")):
            return Problem("", "The ClusterQueue is terminating or missing")
        return None

    def _follow_checks(self) -> None:
        """Give it the checks that its flavors call for, and admit it once all are Ready."""
        admission, queue = self.status.admission, self._queue
        if admission is None or queue is None:
            return
        flavors = {name for each in admission.pod_set_assignments for name in each.flavors.values()}
        names = sorted(
            {rule.name for rule in queue.checks if not rule.on_flavors or flavors & set(rule.on_flavors)}
        )
        kept = tuple(each for each in self.status.admission_checks if each.name in names)
        added = (name for name in names if all(each.name != name for each in kept))
        checks = (*kept, *(CheckState(name, "Pending", "", moment(self._now)) for name in added))
        self._set(admission_checks=checks[:_MAX_CHECKS])
        if self._true(ADMITTED):
            return
        if len(checks) > _MAX_CHECKS or any(each.state != "Ready" for each in checks):
            too_many = f"; it cannot have more than {_MAX_CHECKS}" if len(checks) > _MAX_CHECKS else ""
            self._put(
                ADMITTED,
                False,
                "UnsatisfiedAdmissionChecks",
                f"The workload has not all checks ready{too_many}",
            )
            return
        reserved = self._true(QUOTA_RESERVED)
        assert reserved is not None
        self._put(ADMITTED, True, "Admitted", "The workload is admitted")
        self._set(admission_checks=tuple(replace(each, retry_count=None) for each in checks))
        since = self._now - reserved.last_transition_time.timestamp()
        message = f"Admitted by ClusterQueue {queue.name}, wait time since reservation was {int(since)}s"
        self.happenings.append(Happening("Admitted", message, ADMITTED, (queue.name,), self._waited()))

    def _limit_execution(self, admitted: Condition) -> None:
        most = self._workload.spec.maximum_execution_time_seconds
        left = inf if most is None else most - (self.status.accumulated_past_execution_time_seconds or 0)
        if self._has_come(admitted.last_transition_time.timestamp() + left):
            self._put(
                DEACTIVATION_TARGET,
                True,
                "MaximumExecutionTimeExceeded",
                "exceeding the maximum execution time",
            )
            self.happenings.append(
                Happening("MaximumExecutionTimeExceeded", f"The maximum execution time ({most}s) exceeded")
            )

    def _await_pods(self, admitted: Condition) -> None:
        rules, ready = self._readiness, find(self.status.conditions, PODS_READY)
        if rules is None or self._true(DEACTIVATION_TARGET) or (ready is not None and ready.status == "True"):
            return
        cause, deadline = "WaitForStart", admitted.last_transition_time.timestamp() + rules.timeout_seconds
        if ready is not None and ready.reason == "WaitForRecovery":
            since = max(ready.last_transition_time, admitted.last_transition_time).timestamp()
            cause, deadline = ready.reason, since + (rules.recovery_seconds or inf)
        if not self._has_come(deadline):
            return
        count = 1 + ((self.status.requeue_state and self.status.requeue_state.count) or 0)
        if rules.backoff_limit is not None and count > rules.backoff_limit:
            self._put(
                DEACTIVATION_TARGET,
                True,
                "RequeuingLimitExceeded",
                "exceeding the maximum number of re-queuing retries",
            )
            return
        backoff = min(rules.backoff_base_seconds * 2 ** min(count - 1, 32), rules.backoff_max_seconds)
        # The jitter comes from the UID, so that a restart works out the same time.
        jitter = 1 + _JITTER * crc32(self._workload.metadata.uid.encode()) / 2**32
        self._set(requeue_state=RequeueState(count, moment(self._now + backoff * jitter)))
        meta = self._workload.metadata
        self._evict("PodsReadyTimeout", f"Exceeded the PodsReady timeout {meta.namespace}/{meta.name}", cause)

    def _deactivated(self, target: Condition | None) -> None:
        evicted = self._true(EVICTED)
        if evicted is None or not evicted.reason.startswith("Deactivated"):
            due_to = f" due to {target.message}" if target else ""
            self._evict(
                "Deactivated", f"The workload is deactivated{due_to}", target.reason if target else ""
            )
        elif target is not None:
            # A verdict left standing would deactivate it again as soon as it is reactivated.
            self._set(admission_checks=self._reset_checks())
        self._set(
            conditions=conditions.without(self.status.conditions, DEACTIVATION_TARGET), requeue_state=None
        )

    def _requeue(self) -> None:
        if retries := [each for each in self.status.admission_checks if each.state == "Retry"]:
            self._retry(retries)
            self._set(admission_checks=self._reset_checks())
        state, requeued = self.status.requeue_state, find(self.status.conditions, REQUEUED)
        if state is not None and state.requeue_at is not None:
            if not self._has_come(state.requeue_at.timestamp()):
                return
            self._set(requeue_state=RequeueState(state.count) if state.count else None)
        if requeued is None or requeued.status != "False":
            return
        queue, local = self._queue, self._local
        if requeued.reason.startswith("Deactivated"):
            self._put(REQUEUED, True, "Reactivated", "The workload was reactivated")
            if requeued.reason.endswith("MaximumExecutionTimeExceeded"):
                self._set(accumulated_past_execution_time_seconds=None)
        elif requeued.reason == "ClusterQueueStopped":
            if queue is not None and queue.spec.stop_policy == "None":
                self._put(
                    REQUEUED,
                    True,
                    "ClusterQueueRestarted",
                    "The ClusterQueue was restarted after being stopped",
                )
        elif requeued.reason == "LocalQueueStopped":
            if local is not None and local.spec.stop_policy == "None":
                self._put(
                    REQUEUED, True, "LocalQueueRestarted", "The LocalQueue was restarted after being stopped"
                )
        else:
            self._put(REQUEUED, True, "BackoffFinished", "The workload backoff was finished")

    def _retry(self, retries: list[CheckState]) -> None:
        state = self.status.requeue_state or RequeueState()
        times = [
            each.last_transition_time.timestamp() + each.requeue_after_seconds
            for each in retries
            if each.requeue_after_seconds
        ]
        if times:
            latest = max(*times, state.requeue_at.timestamp() if state.requeue_at else 0)
            self._set(requeue_state=RequeueState(state.count, moment(min(latest, _LAST_SECOND))))

    def _evict(self, reason: str, message: str, cause: str = "") -> None:
        shown = f"{reason}DueTo{cause}" if reason == "Deactivated" and cause else reason
        again = self._true(EVICTED)
        self._put(EVICTED, True, shown, message)
        self._set(admission_checks=self._reset_checks())
        if self.status.admission is None or again:
            return
        counts = {
            (each.reason, each.underlying_cause): each.count
            for each in (self.status.scheduling_stats or SchedulingStats()).evictions
        }
        counts[reason, cause] = counts.get((reason, cause), 0) + 1
        self._set(
            scheduling_stats=SchedulingStats(
                tuple(EvictionCount(*key, count) for key, count in counts.items())
            )
        )
        labels = (self.status.admission.cluster_queue, reason, cause)
        self.happenings.append(Happening(f"EvictedDueTo{shown}", message, EVICTED, labels))

    def _reset_checks(self) -> tuple[CheckState, ...]:
        def reset(check: CheckState) -> CheckState:
            message = f"Reset to Pending after eviction. Previously: {check.state}"
            retries = (check.retry_count or 0) + (check.state == "Retry")
            return CheckState(check.name, "Pending", message, moment(self._now), retry_count=retries or None)

        return tuple(
            each if each.state == "Pending" else reset(each) for each in self.status.admission_checks
        )

    def _note_unserved(self) -> None:
        if found := unserved(self._workload):
            self._put(FULLY_SERVED, False, "NotServed", f"Moorage does not serve {'; nor '.join(found)}")
        else:
            self._set(conditions=conditions.without(self.status.conditions, FULLY_SERVED))

    def _waited(self) -> float:
        requeued = self._true(REQUEUED)
        since = requeued.last_transition_time if requeued else self._workload.metadata.creation_timestamp
        return max(0.0, self._now - since.timestamp()) if since else 0.0

    def _has_come(self, time: float) -> bool:
        if time > self._now:
            self.due = min(self.due, time)
        return time <= self._now

    def _true(self, name: str) -> Condition | None:
        return if_true(self.status.conditions, name)

    def _put(self, name: str, holds: bool, reason: str, message: str) -> None:
        old, generation = find(self.status.conditions, name), self._workload.metadata.generation
        if old is None or (old.status == "True", old.reason, old.message) != (holds, reason, message):
            self._set(
                conditions=conditions.put(
                    self.status.conditions, name, holds, reason, message, self._now, generation
                )
            )

    def _set(self, **fields: Any) -> None:
        self.status = replace(self.status, **fields)
