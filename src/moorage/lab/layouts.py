"""The fields of other programs' JSON that the oracles read. Decoding checks them and drops the rest."""

from typing import Required, TypedDict

_Amounts = dict[str, int] | None
_Tags = TypedDict(
    "_Tags", {"kubernetes.io/meta/namespace": str, "kubernetes.io/meta/podName": str}, total=False
)


class _Entry(TypedDict, total=False):
    allocationKey: Required[str]
    allocationTags: _Tags | None
    resource: _Amounts
    nodeId: str
    applicationId: str
    inFlight: bool
    orphan: bool


class _Hold(TypedDict):
    kind: str
    namespace: str
    applicationId: str
    resource: _Amounts
    nodeId: str
    taskGroupName: str
    podUID: str


class _Gang(TypedDict):
    state: str
    reservedTime: int
    openSlots: int


class _Reservation(TypedDict):
    key: str
    namespace: str
    applicationId: str
    resource: _Amounts
    nodes: dict[str, _Amounts]
    limits: list[dict[str, str]]


class _Application(TypedDict, total=False):
    applicationID: Required[str]
    namespace: str
    queueName: str
    user: str
    applicationState: str
    submissionTime: int
    allocations: list[_Entry] | None
    requests: list[_Entry] | None
    holds: list[_Hold]
    gang: _Gang


class _NodeInfo(TypedDict, total=False):
    nodeID: Required[str]
    allocated: _Amounts
    held: _Amounts
    occupied: _Amounts
    allocations: list[_Entry] | None
    foreignAllocations: list[_Entry] | None


class _PartitionNodes(TypedDict, total=False):
    nodesInfo: list[_NodeInfo] | None


class _Queue(TypedDict, total=False):
    queuename: Required[str]
    partition: str
    status: str
    isLeaf: bool
    allocatedResource: _Amounts
    heldResource: _Amounts
    pendingResource: _Amounts
    maxResource: _Amounts
    children: "list[_Queue] | None"


class _Usage(TypedDict, total=False):
    queuePath: Required[str]
    resourceUsage: _Amounts
    heldResource: _Amounts
    children: "list[_Usage] | None"


class UserUsage(TypedDict, total=False):
    userName: Required[str]
    groups: dict[str, str] | None
    queues: _Usage | None


class GroupUsage(TypedDict, total=False):
    groupName: Required[str]
    queues: _Usage | None


class _Extras(TypedDict, total=False):
    users: list[UserUsage]
    groups: list[GroupUsage]
    queueFile: str
    schedulerNames: list[str]
    dryRun: bool
    reservations: list[_Reservation]


class StateDump(TypedDict, total=False):
    timestamp: int
    applications: list[_Application] | None
    nodes: list[_PartitionNodes] | None
    queues: Required[list[_Queue]]
    moorage: _Extras


# In YAML, a quantity may be a number.
_Quantities = dict[str, str | int | float] | None


class _Owner(TypedDict, total=False):
    kind: str


class _Metadata(TypedDict, total=False):
    name: Required[str]
    namespace: str
    uid: Required[str]
    resourceVersion: str | int
    creationTimestamp: str
    deletionTimestamp: str | None
    labels: dict[str, str] | None
    annotations: dict[str, str] | None
    ownerReferences: list[_Owner] | None


class _Resources(TypedDict, total=False):
    requests: _Quantities


class _Container(TypedDict, total=False):
    """A container, or its status."""

    name: str
    restartPolicy: str
    resources: _Resources | None
    allocatedResources: _Quantities


class _PodSpec(TypedDict, total=False):
    schedulerName: str
    nodeName: str | None
    containers: Required[list[_Container]]
    initContainers: list[_Container] | None
    resources: _Resources | None
    overhead: _Quantities
    schedulingGates: list[object] | None


class _Condition(TypedDict, total=False):
    type: Required[str]
    reason: str


class _PodStatus(TypedDict, total=False):
    phase: str
    conditions: list[_Condition] | None
    containerStatuses: list[_Container] | None
    initContainerStatuses: list[_Container] | None


class PodObject(TypedDict, total=False):
    metadata: Required[_Metadata]
    spec: Required[_PodSpec]
    status: _PodStatus | None


class _NodeStatus(TypedDict, total=False):
    allocatable: _Quantities


class NodeObject(TypedDict, total=False):
    metadata: Required[_Metadata]
    status: _NodeStatus | None
