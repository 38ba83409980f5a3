"""What a field may hold beyond its type. These stay out of the model, which reads whatever is stored."""

from moorage.kueue.crds import outlines
from moorage.model import kueue
from moorage.model.commands import Json
from moorage.model.objects import Requirement
from moorage.model.syntax import DNS_LABEL, DNS_NAME


def _text(most: int, least: int = 0, pattern: str = "") -> Json:
    limits = {"maxLength": most, "minLength": least, "pattern": pattern and f"^{pattern}$"}
    return {key: value for key, value in limits.items() if value}


def _keyed(keys: str) -> Json:
    """Server-side apply merges the items of such a list. Any other has one owner."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys.split()}


def _list(most: int, least: int = 0, *, by: str = "") -> Json:
    return {"maxItems": most, **({"minItems": least} if least else {}), **(_keyed(by) if by else {})}


_LABEL = _text(63, pattern=DNS_LABEL)
_NAME = _text(253, pattern=DNS_NAME)
_CHECK_NAME = _text(316, 1)
_MESSAGE = _text(32768)
_COUNT: Json = {"minimum": 0}
_POSITIVE: Json = {"minimum": 1}
_LONG: Json = {"format": "int64"}
_ATOMIC: Json = {"x-kubernetes-map-type": "atomic"}
# So that the defaults inside it apply.
_PRESENT: Json = {"default": {}}
_FIXED: Json = {"x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "field is immutable"}]}
_CONDITIONS = _list(16, by="type")
_BY_POD_SET = _list(18, by="name")

REQUIRED: dict[type, tuple[str, ...]] = {Requirement: ("key", "operator")}

LIMITS: dict[type, dict[str, Json]] = {
    kueue.Condition: {
        "type": _text(316, pattern=f"({DNS_NAME}/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"),
        "reason": _text(1024, 1, "[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?"),
        "message": _MESSAGE,
        "observedGeneration": _LONG | _COUNT,
    },
    kueue.FlavorSpec: {
        "nodeLabels": {"maxProperties": 8} | _ATOMIC,
        "nodeTaints": _list(8),
        "tolerations": _list(8),
        "topologyName": _NAME,
    },
    kueue.FlavorQuotas: {"name": _NAME, "resources": _list(64, 1, by="name")},
    kueue.ResourceGroup: {"coveredResources": _list(64, 1), "flavors": _list(64, 1, by="name")},
    kueue.Preemption: {"borrowWithinCohort": _PRESENT},
    kueue.CheckRule: {
        "name": _CHECK_NAME,
        "onFlavors": _list(64) | {"x-kubernetes-list-type": "set", "items": _NAME},
    },
    kueue.ChecksStrategy: {"admissionChecks": _list(64, 1, by="name")},
    kueue.ClusterQueueSpec: {
        "resourceGroups": _list(16),
        "cohortName": _NAME,
        "namespaceSelector": _ATOMIC,
        "flavorFungibility": _PRESENT,
        "preemption": _PRESENT,
    },
    kueue.FlavorUsage: {"name": _NAME, "resources": _list(64, by="name")},
    kueue.ShareStatus: {"weightedShare": _LONG},
    kueue.QueueStatus: {
        "conditions": _CONDITIONS,
        "flavorsReservation": _list(64, by="name"),
        "flavorsUsage": _list(64, by="name"),
    },
    kueue.LocalQueueSpec: {"clusterQueue": _NAME | _FIXED},
    kueue.CohortSpec: {"parentName": _NAME, "resourceGroups": _list(16)},
    kueue.CheckParameters: {
        "apiGroup": _NAME,
        "kind": _text(63, pattern="[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?"),
        "name": _LABEL,
    },
    kueue.CheckSpec: {"controllerName": _text(253, 1) | _FIXED},
    kueue.CheckStatus: {"conditions": _CONDITIONS},
    kueue.WorkloadPriorityClass: {"description": _text(2048)},
    kueue.PodSet: {"name": _LABEL, "count": _COUNT, "minCount": _POSITIVE},
    kueue.PriorityClassRef: {"name": _NAME},
    kueue.Gate: {"name": _text(63, 1)},
    kueue.WorkloadSpec: {
        "podSets": _list(18, 1, by="name"),
        "queueName": _NAME,
        "maximumExecutionTimeSeconds": _POSITIVE,
        "preemptionGates": _list(8, by="name"),
    },
    kueue.PodSetAssignment: {
        "name": _LABEL | {"default": "main"},
        "flavors": {"additionalProperties": _NAME},
        "count": _COUNT,
        "delayedTopologyRequest": _text(7),
    },
    kueue.Admission: {"clusterQueue": _NAME, "podSetAssignments": _BY_POD_SET},
    kueue.PodSetUpdate: {"name": _LABEL, "tolerations": _list(8)},
    kueue.CheckState: {
        "name": _CHECK_NAME,
        "message": _MESSAGE,
        "podSetUpdates": _list(18),
        "requeueAfterSeconds": _COUNT,
        "retryCount": _COUNT,
    },
    kueue.RequeueState: {"count": _COUNT},
    kueue.ReclaimablePods: {"name": _LABEL, "count": _COUNT},
    kueue.PodSetRequest: {"name": _LABEL},
    kueue.EvictionCount: {"reason": _text(316), "underlyingCause": _text(316), "count": _COUNT},
    kueue.SchedulingStats: {"evictions": _list(256, by="reason underlyingCause")},
    kueue.GateState: {"name": _text(63, 1)},
    kueue.WorkloadStatus: {
        "conditions": _CONDITIONS,
        "admissionChecks": _list(8, by="name"),
        "reclaimablePods": _BY_POD_SET,
        "resourceRequests": _BY_POD_SET,
        "preemptionGates": _list(8, by="name"),
        "clusterName": _text(256),
        "nominatedClusterNames": _list(20) | {"items": _text(256)},
        "unhealthyNodes": _list(8, by="name"),
    },
    outlines.Toleration: {"tolerationSeconds": _LONG},
    outlines.Migration: {"mode": _text(253)},
    outlines.PodSpec: {
        "containers": _keyed("name"),
        "initContainers": _keyed("name"),
        "nodeSelector": _ATOMIC,
    },
    outlines.Slice: {"topology": _text(63, 1), "size": _POSITIVE},
    outlines.TopologyRequest: {
        "required": _text(63),
        "preferred": _text(63),
        "subGroupCount": _COUNT,
        "podSetSliceSize": _POSITIVE,
        "podsetSliceRequiredTopologyConstraints": _list(3),
    },
    outlines.AssignedSlice: {"valuesPerLevel": _list(16, 1)},
    outlines.TopologyAssignment: {"levels": _list(16, 1) | {"items": _text(317)}, "slices": _list(1000)},
}
