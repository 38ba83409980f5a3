"""YuniKorn's routes for partitions, queues, nodes and usage."""

from moorage.model.commands import Json
from moorage.web.openapi.terms import (
    BOOLEAN,
    INTEGER,
    NANOSECONDS,
    NOT_READY,
    NUMBER,
    STRING,
    get,
    in_path,
    in_query,
    list_of,
    map_of,
    one_of,
    record,
    ref,
    said,
)

TAG = "YuniKorn"
P = "/ws/v1/partition/{partition}"
PARTITION = in_path("partition", "There is only default", STRING | {"examples": ["default"]})
QUEUE = in_path("queue", "The full path, in any case", STRING | {"examples": ["root"]})
RESOURCES = ref("Resources")
HELD = said(RESOURCES, "The sum of its holds and promises. Not in YuniKorn")
NAMES = list_of(STRING)
NO_PARTITION = NOT_READY | {404: "There is no such partition"}
_PERCENTS = said(map_of(INTEGER), "Whole percents by resource")
_DURATION = said(STRING, "A Go duration, such as 1m0s")


def _usage(kind: str) -> Json:
    partition = in_path("partition", "Not checked")
    errors = NOT_READY | {400: "The name is malformed", 404: f"The {kind} takes no room"}
    schema = ref(f"{kind.title()}Usage")
    return {
        f"{P}/usage/{kind}s": get(TAG, f"The {kind}s that take room", list_of(schema), partition),
        f"{P}/usage/{kind}/{{id}}": get(
            TAG, f"One {kind}'s usage", schema, partition, in_path("id", f"The {kind}'s name"), errors=errors
        ),
    }


PATHS = {
    "/ws/v1/clusters": get(TAG, "The one cluster", list_of(ref("Cluster"))),
    "/ws/v1/partitions": get(TAG, "The one partition", list_of(ref("Partition"))),
    f"{P}/queues": get(TAG, "The whole queue tree", ref("Queue"), PARTITION, errors=NO_PARTITION),
    f"{P}/queue/{{queue}}": get(
        TAG,
        "One queue",
        ref("Queue"),
        PARTITION,
        QUEUE,
        in_query("subtree", "With any value or none, adds children"),
        errors=NOT_READY | {400: "The queue's name is malformed", 404: "There is no such partition or queue"},
    ),
    f"{P}/nodes": get(TAG, "Every node", list_of(ref("Node")), PARTITION, errors=NO_PARTITION),
    f"{P}/node/{{node}}": get(
        TAG,
        "One node",
        ref("Node"),
        PARTITION,
        in_path("node", "The node's name"),
        errors=NOT_READY | {404: "There is no such partition or node"},
    ),
    "/ws/v1/scheduler/node-utilizations": get(
        TAG, "Nodes by how full they are", list_of(ref("Utilizations"))
    ),
    **_usage("user"),
    **_usage("group"),
}
_BUCKET = record({"bucketName": said(STRING, "From 0-10% to 90-100%")}, numOfNodes=INTEGER, nodeNames=NAMES)
SCHEMAS = {
    "Cluster": record(
        {"partition": STRING, "clusterName": STRING},
        startTime=NANOSECONDS,
        rmBuildInformation=list_of(map_of(STRING)),
    ),
    "Partition": record(
        {
            "clusterId": STRING,
            "name": STRING,
            "capacity": record(capacity=RESOURCES, usedCapacity=RESOURCES, utilization=_PERCENTS),
            "nodeSortingPolicy": record(type=STRING, resourceWeights=map_of(NUMBER)),
            "preemptionEnabled": BOOLEAN,
            "quotaPreemptionEnabled": BOOLEAN,
        },
        totalNodes=INTEGER,
        applications=said(map_of(INTEGER), "Active applications by state, and their total"),
        totalContainers=INTEGER,
        state=STRING,
        lastStateTransitionTime=NANOSECONDS,
    ),
    "Queue": record(
        {
            "queuename": said(STRING, "The full path"),
            "partition": said(STRING, "Empty except on the root of the whole tree"),
            "isLeaf": BOOLEAN,
            "isManaged": said(BOOLEAN, "False for a queue that a placement rule made"),
            "currentPriority": INTEGER,
            "prioritySorting": BOOLEAN,
            "preemptionEnabled": BOOLEAN,
            "isPreemptionFence": BOOLEAN,
            "isPriorityFence": BOOLEAN,
        },
        status=one_of("Active", "Draining"),
        pendingResource=RESOURCES,
        maxResource=RESOURCES,
        guaranteedResource=RESOURCES,
        allocatedResource=RESOURCES,
        heldResource=HELD,
        preemptingResource=said(RESOURCES, "What its victims still take"),
        headroom=RESOURCES,
        properties=map_of(STRING),
        parent=STRING,
        template=record(
            maxApplications=INTEGER,
            maxResource=RESOURCES,
            guaranteedResource=RESOURCES,
            properties=map_of(STRING),
        ),
        children=list_of(ref("Queue")),
        childNames=NAMES,
        absUsedCapacity=_PERCENTS,
        maxRunningApps=INTEGER,
        runningApps=INTEGER,
        sortingPolicy=STRING,
        preemptionDelay=_DURATION,
        quotaPreemptionDelay=_DURATION,
        priorityOffset=INTEGER,
    ),
    "Node": record(
        {"nodeID": STRING, "schedulable": BOOLEAN, "isReserved": BOOLEAN},
        attributes=map_of(STRING),
        capacity=RESOURCES,
        allocated=RESOURCES,
        held=HELD,
        occupied=said(RESOURCES, "What other schedulers' pods take"),
        available=RESOURCES,
        overcommitted=said(RESOURCES, "By how much its pods exceed its capacity. Not in YuniKorn"),
        utilized=_PERCENTS,
        allocations=list_of(ref("Allocation")),
        foreignAllocations=list_of(ref("ForeignAllocation")),
        holds=list_of(ref("Hold")),
        reservations=NAMES,
    ),
    "Utilizations": record(
        {"clusterId": STRING, "partition": STRING},
        utilizations=list_of(record({"type": said(STRING, "The resource"), "utilization": list_of(_BUCKET)})),
    ),
    "Usage": record(
        {"queuePath": STRING},
        resourceUsage=RESOURCES,
        heldResource=HELD,
        runningApplications=NAMES,
        maxResources=RESOURCES,
        maxApplications=INTEGER,
        children=list_of(ref("Usage")),
    ),
    "UserUsage": record(
        {"userName": STRING},
        groups=said(map_of(STRING), "The charged group, by application"),
        queues=ref("Usage"),
    ),
    "GroupUsage": record({"groupName": STRING}, applications=NAMES, queues=ref("Usage")),
}
