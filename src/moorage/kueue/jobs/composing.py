"""Making a Workload, and keeping its spec in step with its job's labels as far as the CRD allows."""

from msgspec import to_builtins

from moorage.kueue.jobs import names
from moorage.kueue.jobs.plans import CANNOT_COMPOSE, BlockedError, Plan, Step, do
from moorage.kueue.jobs.surroundings import Surroundings
from moorage.kueue.jobs.templates import positive
from moorage.model.commands import Create, Json, Notify, Patch, Ref
from moorage.model.kinds import Kind
from moorage.model.kueue import FOR_CHECKS, GATED_BY, IN_USE, WORKLOAD, PodSet, Workload
from moorage.model.objects import Metadata
from moorage.model.paths import dig
from moorage.model.syntax import is_dns_label, is_dns_name
from moorage.model.workloads import ADMITTED, QUOTA_RESERVED, has

_MAX_POD_SETS = 18


def create(
    kind: Kind, job: Metadata, name: str, metadata: Json, pod_sets: list[PodSet], world: Surroundings
) -> Plan:
    """`metadata` has the owners, and whatever else differs between a job and a pod group."""
    classes = (dig(each.template, "spec", "priorityClassName") for each in pod_sets)
    priority, ref = world.priority(job, next(filter(None, classes), ""))
    spec = {
        "podSets": rendered(pod_sets),
        "queueName": _checked("queue", world.queue_of(job) or "") or None,
        "priority": priority,
        "priorityClassRef": to_builtins(ref),
        "maximumExecutionTimeSeconds": _max_seconds(job),
    }
    annotations = {key: it for key, it in job.annotations.items() if key.startswith(FOR_CHECKS)}
    body = {
        "metadata": {"finalizers": [IN_USE], **({"annotations": annotations} if annotations else {})},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }
    for key, value in metadata.items():
        body["metadata"][key] = annotations | value if key == "annotations" else value
    target = Ref(WORKLOAD, job.namespace, _checked("Workload", name))
    notice = Notify(Ref.to(kind, job), "CreatedWorkload", f"Created Workload: {job.namespace}/{name}")
    return Plan((Step(Create(target, body), notice),))


def owned_by(kind: Kind, job: Metadata) -> Json:
    owner = {**reference(kind, job), "controller": True, "blockOwnerDeletion": True}
    return {"labels": {names.JOB_UID: job.uid}, "ownerReferences": [owner]}


def reference(kind: Kind, job: Metadata) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, "name": job.name, "uid": job.uid}


def rendered(pod_sets: list[PodSet]) -> list[Json]:
    if not 0 < len(pod_sets) <= _MAX_POD_SETS:
        message = f"it has {len(pod_sets)} pod sets, and a Workload takes 1 to {_MAX_POD_SETS}"
        raise BlockedError(CANNOT_COMPOSE, message)
    seen = set()
    for each in pod_sets:
        if each.name in seen or not is_dns_label(each.name):
            raise BlockedError(CANNOT_COMPOSE, f"pod set name {each.name!r} is repeated or is no DNS label")
        if not 0 <= each.count < 2**31:
            raise BlockedError(CANNOT_COMPOSE, f"pod set {each.name} cannot have {each.count} pods")
        seen.add(each.name)
    return [{"name": each.name, "count": each.count, **to_builtins(each)} for each in pod_sets]


def follow_labels(kind: Kind, job: Metadata, workload: Workload, world: Surroundings) -> Plan | None:
    spec, reserved = workload.spec, has(workload, QUOTA_RESERVED)
    # Kueue copies a job's gates to its Workload, where nobody else would lift them.
    gates, copied = job.annotations.get(GATED_BY), workload.metadata.annotations.get(GATED_BY)
    if copied and copied != gates:
        body = {"metadata": {"annotations": {GATED_BY: gates or None}}}
        return do(Patch(Ref.to(WORKLOAD, workload.metadata), body))
    changes: Json = {}
    queue = world.queue_of(job)
    if not reserved and queue is not None and queue != spec.queue_name:
        changes["queueName"] = _checked("queue", queue) or None
    if not has(workload, ADMITTED) and (seconds := _max_seconds(job)) != spec.maximum_execution_time_seconds:
        changes["maximumExecutionTimeSeconds"] = seconds
    # The value is left alone while the class is the same: users edit it to reorder a queue.
    old, wanted = spec.priority_class_ref, job.labels.get(names.PRIORITY_CLASS)
    current = old.name if old and old.kind == "WorkloadPriorityClass" else None
    if wanted and wanted != current and (current or not reserved):
        changes["priority"], ref = world.priority(job, "")
        changes["priorityClassRef"] = to_builtins(ref)
    return update(kind, job, workload, changes) if changes else None


def update(kind: Kind, job: Metadata, workload: Workload, spec: Json) -> Plan | None:
    meta = workload.metadata
    message = f"Updated {', '.join(spec)} of Workload {meta.namespace}/{meta.name}"
    return do(
        Patch(Ref.to(WORKLOAD, meta), {"spec": spec}), Notify(Ref.to(kind, job), "UpdatedWorkload", message)
    )


def _max_seconds(job: Metadata) -> int | None:
    text = job.labels.get(names.MAX_SECONDS)
    if text is not None and positive(text) is None:
        raise BlockedError(CANNOT_COMPOSE, f"label {names.MAX_SECONDS} is {text!r}, not a positive number")
    return positive(text or "")


def _checked(what: str, name: str) -> str:
    if name and not is_dns_name(name):
        raise BlockedError(CANNOT_COMPOSE, f"{name!r} cannot name a {what}: use a-z, 0-9, '-' and '.'")
    return name
