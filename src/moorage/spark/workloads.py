"""The Workload that stands for a resource in Kueue, and the changes to it that are ours to make."""

import re
from hashlib import sha256

import msgspec
from msgspec import to_builtins
from msgspec.structs import replace

from moorage.model.commands import Json, Patch, Ref
from moorage.model.conditions import find, if_true, put
from moorage.model.kinds import Kind
from moorage.model.kueue import (
    FOR_CHECKS,
    GROUP,
    MAX_SECONDS_LABEL,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    WORKLOAD,
    PodSet,
    Workload,
)
from moorage.model.objects import Metadata
from moorage.model.patches import difference, status_patch
from moorage.model.priority import Priorities
from moorage.model.syntax import DNS_NAME
from moorage.model.workloads import ADMITTED, EVICTED, FINISHED, PODS_READY, QUOTA_RESERVED, has, released
from moorage.spark import names

_UNSERVED = tuple(
    f"{GROUP}/{each}" for each in ("podset-", "prebuilt-workload", "elastic-job", "job-min-parallelism")
)
_is_queue_name = re.compile(DNS_NAME).fullmatch


class LabelError(ValueError):
    """A label of the resource can be part of no Workload."""


def name_of(kind: Kind, name: str) -> str:
    return f"{kind.name.lower()}-{name}"


def digest(pod_sets: list[PodSet]) -> str:
    """Taken of the pod sets as built, so that the API server's defaults do not look like an edit."""
    return sha256(msgspec.json.encode(pod_sets, order="deterministic")).hexdigest()


def body(meta: Metadata, label: str, owner: Json, pod_sets: list[PodSet], priorities: Priorities) -> Json:
    """Raises LabelError or MissingClassError."""
    annotations = {key: value for key, value in meta.annotations.items() if key.startswith(FOR_CHECKS)}
    spec = {
        "podSets": [{"name": each.name, "count": each.count, **to_builtins(each)} for each in pod_sets],
        "queueName": _queue(meta),
        "maximumExecutionTimeSeconds": _max_seconds(meta),
        **_priority(meta, pod_sets[0], priorities),
    }
    metadata = {
        "labels": meta.labels | {label: meta.name},
        "annotations": annotations | {names.POD_SETS_HASH: digest(pod_sets)},
        "ownerReferences": [owner],
    }
    return {"metadata": metadata, "spec": {key: value for key, value in spec.items() if value is not None}}


def unserved(meta: Metadata, conf: dict[str, str], pod_sets: list[PodSet]) -> list[str]:
    """Return the keys with which the resource asks Kueue for something that its Workload will not say."""
    templates = ((each.template.get("metadata") or {}).get("annotations") or {} for each in pod_sets)
    keys = {*meta.labels, *meta.annotations, *(key for each in templates for key in each)}
    keys.update(key.partition(".annotation.")[2] for key in conf)
    return sorted(key for key in keys if key.startswith(_UNSERVED))


def follow_labels(
    meta: Metadata, workload: Workload, priorities: Priorities
) -> tuple[Patch | None, list[str]]:
    """Return the one update that the CRD's rules allow, and what is wrong with the labels that it leaves out.

    Those rules turn on `QuotaReserved`, which comes before `Admitted`.
    """
    spec: Json = {}
    labels: Json = {}
    faults, reserved = [], has(workload, QUOTA_RESERVED)
    try:
        if not reserved and (queue := _queue(meta)):
            spec |= {"queueName": queue} if queue != workload.spec.queue_name else {}
            labels |= {QUEUE_LABEL: queue} if queue != workload.metadata.labels.get(QUEUE_LABEL) else {}
        seconds = _max_seconds(meta)
        if not has(workload, ADMITTED) and seconds != workload.spec.maximum_execution_time_seconds:
            spec["maximumExecutionTimeSeconds"] = seconds
    except LabelError as error:
        faults.append(str(error))
    # The value is left alone while the class is the same: users edit it to reorder a queue.
    old, wanted = workload.spec.priority_class_ref, meta.labels.get(PRIORITY_LABEL) or None
    current = old.name if old and old.kind == "WorkloadPriorityClass" else None
    from_pods = old is not None and current is None
    changes_kind = wanted is None or current is None
    if wanted != current and (from_pods or (reserved and changes_kind)):
        faults.append(f"the change of label {PRIORITY_LABEL} applies only to the next Workload")
    elif wanted != current and workload.spec.pod_sets:
        try:
            spec |= _priority(meta, workload.spec.pod_sets[0], priorities)
            labels[PRIORITY_LABEL] = wanted
        except LookupError as error:
            faults.append(str(error))
    change = {"spec": spec, "metadata": {"labels": labels}}
    return (Patch(Ref.to(WORKLOAD, workload.metadata), change) if spec or labels else None), faults


def waits_for(workload: Workload) -> str | None:
    """Return what keeps it from being admitted, or None if Kueue has not said yet."""
    status = workload.status
    if not workload.spec.active:
        return "it is deactivated; set its spec.active to true to queue it again"
    if has(workload, QUOTA_RESERVED):
        checks = [each for each in status.admission_checks if each.state != "Ready"]
        named = (f"{it.name} is {it.state}" + (f" ({it.message})" if it.message else "") for it in checks)
        return ": ".join(filter(None, ("it has quota, and waits for admission checks", ", ".join(named))))
    if status.requeue_state and (time := status.requeue_state.requeue_at):
        return f"it was evicted, and is queued again at {time:%Y-%m-%dT%H:%M:%SZ}"
    refusal = find(status.conditions, QUOTA_RESERVED)
    return (refusal.message or refusal.reason) if refusal else None


def why_stopped(workload: Workload) -> str:
    cause = if_true(workload.status.conditions, EVICTED) or if_true(workload.status.conditions, FINISHED)
    if cause is not None:
        return f"was evicted ({cause.reason}): {cause.message}".rstrip(": ")
    if workload.metadata.deletion_timestamp:
        return "is being deleted"
    return "is no longer admitted" if workload.spec.active else "was deactivated"


def resumes_at(workload: Workload) -> float:
    state = workload.status.requeue_state
    return state.requeue_at.timestamp() if state and state.requeue_at else 0.0


def has_a_past(workload: Workload) -> bool:
    """Whether a new Workload would forget a deactivation, a backoff, or time that counts to a limit."""
    timed = workload.spec.maximum_execution_time_seconds is not None
    return timed or not workload.spec.active or workload.status.requeue_state is not None


def give_back(workload: Workload, now: float) -> Patch:
    """The second step of an eviction."""
    status = released(workload, now)
    if has(workload, PODS_READY):
        generation = workload.metadata.generation
        conditions = put(status.conditions, PODS_READY, False, "WaitForStart", "", now, generation)
        status = replace(status, conditions=conditions)
    change = difference(to_builtins(workload.status), to_builtins(status))
    return Patch(Ref.to(WORKLOAD, workload.metadata), {"status": change}, "status")


def declare(workload: Workload, condition: str, reason: str, message: str, now: float) -> Patch | None:
    """Make a condition true, once."""
    if has(workload, condition):
        return None
    meta, status = workload.metadata, workload.status
    conditions = put(status.conditions, condition, True, reason, message, now, meta.generation)
    return status_patch(WORKLOAD, meta, status, replace(status, conditions=conditions))


def _queue(meta: Metadata) -> str:
    queue = meta.labels.get(QUEUE_LABEL, "")
    if queue and not _is_queue_name(queue):
        raise LabelError(f"label {QUEUE_LABEL} is {queue!r}, which can name no LocalQueue")
    return queue


def _max_seconds(meta: Metadata) -> int | None:
    text = meta.labels.get(MAX_SECONDS_LABEL)
    if text is not None and not (text.isdecimal() and 0 < int(text) < 2**31):
        raise LabelError(f"label {MAX_SECONDS_LABEL} is {text!r}, not a positive number")
    return None if text is None else int(text)


def _priority(meta: Metadata, first: PodSet, priorities: Priorities) -> Json:
    pod_class = (first.template.get("spec") or {}).get("priorityClassName") or ""
    value, ref = priorities.of(meta.labels.get(PRIORITY_LABEL), str(pod_class))
    return {"priority": value, "priorityClassRef": to_builtins(ref)}
