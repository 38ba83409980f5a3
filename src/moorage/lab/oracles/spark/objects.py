"""What a SparkApplication, a SparkCluster and the objects made for them say."""

import json
from datetime import datetime
from typing import NamedTuple

from moorage.lab.oracles.cohorts import holds_quota, is_true
from moorage.model.commands import Json

KINDS = ("SparkApplication", "SparkCluster")
WAITING = ("Submitted", "ScheduledToRestart", "Suspended")
AT_WORK = ("RunningHealthy", "RunningWithPartialCapacity", "RunningWithBelowThresholdExecutors")
RUNNING = ("DriverRequested", "DriverStarted", "DriverReady", "InitializedBelowThresholdExecutors", *AT_WORK)
RETAINED = "TerminatedWithoutReleaseResources"
RELEASED = "ResourceReleased"


class Attempt(NamedTuple):
    # The resource's UID.
    owner: str
    number: int


def state_of(resource: Json) -> str:
    return str(resource.get("status", {}).get("currentState", {}).get("currentStateSummary", "Submitted"))


def entered(resource: Json) -> float:
    state = resource.get("status", {}).get("currentState", {})
    return datetime.fromisoformat(
        state.get("lastTransitionTime") or resource["metadata"]["creationTimestamp"]
    ).timestamp()


def counters(resource: Json) -> Json:
    found: Json = resource.get("status", {}).get("currentAttemptSummary", {}).get("attemptInfo", {})
    return found


def attempt_of(resource: Json) -> int:
    return int(counters(resource).get("id", 0))


def tolerations(resource: Json) -> Json:
    found: Json = resource["spec"].get("applicationTolerations", {})
    return found


def timeout(resource: Json, name: str) -> float:
    return float(
        tolerations(resource).get("applicationTimeoutConfig", {}).get(f"{name}Millis", 300_000) / 1000
    )


def queue_of(resource: Json) -> str:
    return str(resource["metadata"].get("labels", {}).get("kueue.x-k8s.io/queue-name", ""))


def annotation(obj: Json, key: str) -> str:
    return str(obj["metadata"].get("annotations", {}).get(key, ""))


def role_of(obj: Json) -> str:
    return str(obj["metadata"].get("labels", {}).get("spark-role", ""))


def owner_of(obj: Json) -> str:
    return str((obj["metadata"].get("ownerReferences") or [{}])[0].get("uid", ""))


def attempt_behind(obj: Json) -> Attempt | None:
    """Return the attempt that a driver or a StatefulSet was made for, and None for any other object."""
    number = annotation(obj, "moorage.io/attempt")
    return Attempt(owner_of(obj), int(number)) if number else None


def ticket_of(head: Json) -> str:
    """Return the UID of the Workload that a driver or a StatefulSet says it was admitted by."""
    return str(json.loads(annotation(head, "moorage.io/admission") or "{}").get("workload", ""))


def may_run(workload: Json) -> bool:
    stopped = is_true(workload, "Evicted") or not workload["spec"].get("active", True)
    return holds_quota(workload) and is_true(workload, "Admitted") and not stopped
