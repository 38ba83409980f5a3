"""What one queued pod says of itself: its group, its gate, how it ended, and its role."""

from hashlib import sha256

from msgspec import json

from moorage.kueue.jobs import names, templates
from moorage.kueue.jobs.documents import Document
from moorage.model.commands import Json
from moorage.model.kueue import PodSet, PodTemplate


def group_of(pod: Document) -> str:
    return pod.metadata.labels.get(names.POD_GROUP) or pod.metadata.annotations.get(names.POD_GROUP, "")


def is_gated(pod: Document) -> bool:
    return any(each["name"] == names.GATE for each in pod.spec.get("schedulingGates") or ())


def has_ended(pod: Document) -> bool:
    return pod.status.get("phase") in ("Succeeded", "Failed")


def has_succeeded(pod: Document) -> bool:
    """A pod that exits cleanly because it is being deleted has not done its work.

    Under the webhook's finalizer we cannot tell which came first, and count it as Kueue does.
    """
    stopped = pod.metadata.deletion_timestamp and names.MANAGED not in pod.metadata.finalizers
    return pod.status.get("phase") == "Succeeded" and not stopped


def template_of(pod: Document) -> PodTemplate:
    """The pod without our gate."""
    spec: Json = dict(pod.spec)
    if gates := [each for each in spec.pop("schedulingGates", ()) if each["name"] != names.GATE]:
        spec["schedulingGates"] = gates
    return {"spec": spec}


def pod_set_of(pod: Document, name: str, count: int) -> PodSet:
    topology = templates.topology_request(pod.metadata.annotations)
    return PodSet(templates.for_workload(template_of(pod)), name, count, None, topology)


def role_hash(pod: Document) -> str:
    return shape_of(template_of(pod))


def shape_of(template: PodTemplate) -> str:
    """Equal for pods that admission cannot tell apart. Containers' names do not matter."""
    sizes = sorted((resource, amount) for (_, resource), amount in templates.size(template).items())
    spec = template.get("spec") or {}
    classes = [spec.get(each) or "" for each in ("runtimeClassName", "priorityClassName")]
    facts = (sizes, len(spec.get("initContainers") or ()), classes, templates.constraints(template))
    return sha256(json.encode(facts, order="sorted")).hexdigest()[:8]
