"""The rules for Workloads that their CRD does not hold."""

from itertools import chain

from moorage.kueue.admitting import faults
from moorage.kueue.admitting.faults import Faults, amount, items
from moorage.kueue.jobs import names
from moorage.model.admission import Request, Verdict
from moorage.model.commands import Json
from moorage.model.paths import dig
from moorage.model.workloads import QUOTA_RESERVED

_RESERVED = "while the Workload has quota reserved"
# They are filled in after the reservation.
_LATE = ("topologyAssignment", "delayedTopologyRequest")


def review(request: Request) -> Verdict:
    old, new = request.old_object or {}, request.object or {}
    # Each half is judged when it is written. A waiting Workload's spec may move on before its status does.
    if request.sub_resource == "status":
        return faults.verdict(chain(faults.introduced(_status, request), _status_changes(old, new)))
    return faults.verdict(chain(faults.introduced(_spec, request), _spec_changes(old, new)))


def _spec(workload: Json) -> Faults:
    spec = workload.get("spec") or {}
    for path, pod_set in items(spec, "podSets", "spec"):
        metadata, pod = (dig(pod_set, "template", field, default={}) for field in ("metadata", "spec"))
        yield from faults.labels_and_annotations(metadata, f"{path}.template.metadata")
        at = f"{path}.template.spec"
        for place, part in ((at, pod), *items(pod, "initContainers", at), *items(pod, "containers", at)):
            yield from _resources(part.get("resources") or {}, f"{place}.resources")
    partial = sum(each.get("minCount") is not None for each in spec.get("podSets") or ())
    if partial > 1:
        yield f"spec.podSets: {partial} of them have a minCount, and only one may"
    if partial and _is_elastic(workload):
        yield "spec.podSets: an elastic Workload cannot have a minCount"


def _resources(resources: Json, path: str) -> Faults:
    for field in ("requests", "limits"):
        for name, value in dig(resources, field, default={}).items():
            at = f"{path}.{field}[{name:.80}]"
            yield from faults.quantity(value, at)
            if name == "pods":
                yield f"{at}: this name is kept for the quota on the number of pods"


def _spec_changes(old: Json, new: Json) -> Faults:
    if not _is_reserved(old):
        return
    before, after = (dig(each, "spec", "podSets", default=[]) for each in (old, new))
    if _is_elastic(old) and len(before) == len(after):
        after = [
            now | {"count": max(was.get("count", 1), now.get("count", 1))}
            for was, now in zip(before, after, strict=True)
        ]
    for path in faults.changes(before, after, "spec.podSets"):
        yield f"{path}: cannot change {_RESERVED}"


def _status(workload: Json) -> Faults:
    """Lists are indexed by name here, so that an old fault is known again when its item has moved."""
    counts = {each["name"]: each.get("count", 1) for each in dig(workload, "spec", "podSets", default=())}
    status = workload.get("status") or {}
    named = []
    if _is_reserved(workload):
        if not status.get("admission"):
            yield f"status.admission: must be set while {QUOTA_RESERVED} is true"
        for each in dig(status, "admission", "podSetAssignments", default=()):
            at = f"status.admission.podSetAssignments[{each['name']}]"
            named.append((at, each["name"]))
            yield from _usage(each, at)
    for each in status.get("reclaimablePods") or ():
        at = f"status.reclaimablePods[{each['name']}]"
        named.append((at, each["name"]))
        if each["count"] > (most := counts.get(each["name"], each["count"])):
            yield f"{at}.count: {each['count']} is more than the pod set's {most}"
    for check in status.get("admissionChecks") or ():
        for at, each in items(check, "podSetUpdates", f"status.admissionChecks[{check['name']}]"):
            named.append((at, each["name"]))
            yield from faults.labels_and_annotations(each, at)
            yield from faults.labels(each, "nodeSelector", at)
            yield from faults.tolerations(each, at)
    yield from (f"{at}.name: there is no pod set {name}" for at, name in named if name not in counts)


def _usage(assignment: Json, at: str) -> Faults:
    count = assignment.get("count") or 1
    for name, value in dig(assignment, "resourceUsage", default={}).items():
        if (amount(value, 1000 if name == "cpu" else 1) or 0) % count:
            yield f"{at}.resourceUsage[{name:.80}]: {value} cannot be shared equally by {count} pods"


def _status_changes(old: Json, new: Json) -> Faults:
    """Unlike in Kueue, `reclaimablePods` may fall: pods that run again must be charged again."""
    before, after = _admission(old), _admission(new)
    if before and after and _is_reserved(old):
        for path in faults.changes(before, after, "status.admission"):
            yield f"{path}: cannot change: an admission can only be set or cleared"
    ready = _updates_of_ready_checks(new)
    for name, updates in _updates_of_ready_checks(old).items():
        at = f"status.admissionChecks[{name}].podSetUpdates"
        for path in faults.changes(updates, ready.get(name, updates), at):
            yield f"{path}: cannot change while the check is Ready"


def _admission(workload: Json) -> Json | None:
    admission: Json | None = dig(workload, "status", "admission")
    if not admission:
        return None
    assignments = admission.get("podSetAssignments") or ()
    return admission | {"podSetAssignments": [each | dict.fromkeys(_LATE) for each in assignments]}


def _updates_of_ready_checks(workload: Json) -> Json:
    checks = dig(workload, "status", "admissionChecks", default=())
    return {each["name"]: each.get("podSetUpdates") for each in checks if each["state"] == "Ready"}


def _is_reserved(workload: Json) -> bool:
    conditions = dig(workload, "status", "conditions", default=())
    return any(each["type"] == QUOTA_RESERVED and each["status"] == "True" for each in conditions)


def _is_elastic(workload: Json) -> bool:
    return bool(dig(workload, "metadata", "annotations", names.ELASTIC) == "true")
