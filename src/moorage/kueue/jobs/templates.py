"""Pod templates: what goes into a Workload, what counts as an edit, and starting and restoring them."""

from collections.abc import Mapping
from typing import Any

from moorage.kueue.jobs import names
from moorage.model.commands import Json
from moorage.model.identity import USER_INFO
from moorage.model.kueue import GROUP, PodTemplate, ResourceFlavor, Workload
from moorage.model.paths import dig
from moorage.model.placement import additions, placed, toleration_key
from moorage.model.quantity import parse_thousandths

# The keys added to a node selector, and the number of tolerations added.
Added = tuple[list[str], int]

# The API server puts these on a Job's template, and refuses a write that removes them.
_GENERATED = tuple(
    prefix + name for prefix in ("", "batch.kubernetes.io/") for name in ("controller-uid", "job-name")
)
_NOT_THE_USERS = (*_GENERATED, names.POD_SET, names.LOCAL_QUEUE, names.CLUSTER_QUEUE, names.WORKLOAD)
_PLACEMENT = ("nodeSelector", "tolerations", "schedulingGates")
# A pod may repeat a key in these lists, but Kueue's CRD refuses that. Each key comes with its default.
_KEYED_LISTS = {
    "env": (("name", ""),),
    "ports": (("containerPort", 0), ("protocol", "TCP")),
    "hostAliases": (("ip", ""),),
    "imagePullSecrets": (("name", ""),),
}
_MAX_LABEL = 63
_TOPOLOGY = {
    f"{GROUP}/podset-required-topology": "required",
    f"{GROUP}/podset-preferred-topology": "preferred",
    f"{GROUP}/podset-slice-required-topology": "podSetSliceRequiredTopology",
    f"{GROUP}/podset-group-name": "podSetGroupName",
}


def for_workload(template: PodTemplate, sidecars: tuple[Json, ...] = ()) -> PodTemplate:
    spec = _without_repeats(template["spec"]) | {"containers": [*template["spec"]["containers"], *sidecars]}
    for field in ("containers", "initContainers"):
        if spec.get(field):
            spec[field] = [_without_repeats(each) for each in spec[field]]
    return _assemble(template, users_metadata(template), spec)


def _without_repeats(part: Json) -> Json:
    unique = {
        field: list({tuple(it.get(*key) for key in keys): it for it in part[field]}.values())
        for field, keys in _KEYED_LISTS.items()
        if part.get(field)
    }
    return part | unique


def users_metadata(template: PodTemplate) -> dict[str, Json]:
    return {
        field: {key: value for key, value in _map(template, field).items() if key not in _NOT_THE_USERS}
        for field in ("labels", "annotations")
    }


def topology_request(annotations: Mapping[str, str]) -> Json | None:
    request: Json = {field: annotations[key] for key, field in _TOPOLOGY.items() if key in annotations}
    if annotations.get(f"{GROUP}/podset-unconstrained-topology") == "true":
        request["unconstrained"] = True
    if size := positive(annotations.get(f"{GROUP}/podset-slice-size", "")):
        request["podSetSliceSize"] = size
    if ("podSetSliceSize" in request) != ("podSetSliceRequiredTopology" in request):
        raise ValueError("podset-slice-required-topology and a positive podset-slice-size go together")
    return request or None


def positive(text: str) -> int | None:
    """Read a number that fits the API's 32 bits."""
    fits = text.isascii() and text.isdigit() and len(text) <= 10 and 0 < int(text) < 2**31
    return int(text) if fits else None


def size(template: PodTemplate) -> dict[tuple[str, str], int]:
    """The requests by container and resource, however they are spelled and defaulted."""
    spec = template.get("spec") or {}
    parts = [spec, *(spec.get("containers") or ()), *(spec.get("initContainers") or ())]
    amounts = {}
    for part in parts:
        given = dig(part, "resources", "limits", default={}) | dig(part, "resources", "requests", default={})
        for resource, amount in parse_thousandths({key: str(it) for key, it in given.items()}).items():
            amounts[part.get("name", ""), resource] = amount
    return amounts


def covers(charged: PodTemplate, wanted: PodTemplate) -> bool:
    """A Workload may ask for more than its job: LimitRange defaults, or an operator's own containers."""
    have = size(charged)
    return all(amount <= have.get(key, 0) for key, amount in size(wanted).items())


def constraints(template: PodTemplate) -> tuple[Any, ...]:
    """What the choice of a flavor rests on."""
    spec = template.get("spec") or {}
    tolerations = sorted(set(map(toleration_key, spec.get("tolerations") or ())))
    return spec.get("nodeSelector") or {}, tolerations, dig(spec, "affinity", "nodeAffinity", default={})


def was_started(template: PodTemplate) -> bool:
    return names.POD_SET in _map(template, "labels")


def started(
    template: PodTemplate, workload: Workload, pod_set: str, flavors: Mapping[str, ResourceFlavor]
) -> PodTemplate:
    """Raises PlacementError."""
    assert workload.status.admission is not None
    labels = {
        names.POD_SET: pod_set,
        names.LOCAL_QUEUE: workload.spec.queue_name,
        names.CLUSTER_QUEUE: workload.status.admission.cluster_queue,
    }
    ours = {
        "labels": {key: value for key, value in labels.items() if len(value) <= _MAX_LABEL},
        "annotations": {names.WORKLOAD: workload.metadata.name},
    }
    # Ours overwrite, since a manifest may be a copy of a job that ran.
    marked = _assemble(template, {it: _map(template, it) | ours[it] for it in ours}, template["spec"])
    return placed(marked, additions(workload, pod_set, flavors))


def restored(template: PodTemplate, original: PodTemplate) -> PodTemplate:
    """Take out what an admission added. An equal template is returned if there is nothing to take."""
    metadata = users_metadata(original)
    metadata["labels"] |= {key: it for key, it in _map(template, "labels").items() if key in _GENERATED}
    # The job's own word stands: the webhook would refuse a Workload's, and the quota would never come back.
    metadata["annotations"].pop(USER_INFO, None)
    if user := _map(template, "annotations").get(USER_INFO):
        metadata["annotations"][USER_INFO] = user
    spec = dict(template["spec"])
    for field in _PLACEMENT:
        if before := dig(original, "spec", field):
            spec[field] = before
        elif spec.get(field):
            del spec[field]
    return _assemble(template, metadata, spec)


def added(before: PodTemplate, after: PodTemplate) -> Added:
    """Tolerations are only ever appended, so their number says which they are."""
    old, new = (dig(each, "spec", "nodeSelector", default={}) for each in (before, after))
    kept, whole = (len(dig(each, "spec", "tolerations", default=())) for each in (before, after))
    return sorted(new.keys() - old.keys()), whole - kept


def without(template: PodTemplate, extra: Added) -> PodTemplate:
    """Work out the original of a started template from what `added` said."""
    (keys, count), spec = extra, template["spec"]
    selector = {key: it for key, it in (spec.get("nodeSelector") or {}).items() if key not in keys}
    tolerations = spec.get("tolerations") or []
    kept = tolerations[: max(0, len(tolerations) - count)]
    return template | {"spec": spec | {"nodeSelector": selector, "tolerations": kept}}


def _map(template: PodTemplate, field: str) -> Json:
    found: Json = dig(template, "metadata", field, default={})
    return found


def _assemble(template: PodTemplate, maps: dict[str, Json], spec: Json) -> PodTemplate:
    metadata = dict(template.get("metadata") or {})
    for field, entries in maps.items():
        if entries:
            metadata[field] = entries
        elif metadata.get(field):
            del metadata[field]
    return template | {"spec": spec} | ({"metadata": metadata} if metadata or "metadata" in template else {})
