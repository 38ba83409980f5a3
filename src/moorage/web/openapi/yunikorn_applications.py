"""YuniKorn's routes for applications."""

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
from moorage.web.openapi.yunikorn_books import HELD, NAMES, PARTITION, QUEUE, RESOURCES, TAG, P
from moorage.web.views import ACTIVE_STATES

_ONE, _MANY = ref("Application"), list_of(ref("Application"))
_ID = in_path("id", "The application's id")
_NAMESPACE = in_query("namespace", "Only this namespace's. Not in YuniKorn")
_FILTERS = (in_query("status", "Only active ones in this state", one_of(*ACTIVE_STATES)), _NAMESPACE)
_OF_MANY = NOT_READY | {
    400: "The queue's name, state or status is malformed",
    404: "There is no such partition or queue",
}
_OF_ONE = NOT_READY | {
    400: "The queue's name is malformed",
    404: "There is no such partition, queue or active application",
    409: "Several namespaces have an application with this id",
}
_IN_QUEUE = "The active applications of a queue, not of its children"

PATHS = {
    f"{P}/applications/{{state}}": get(
        TAG,
        "The applications in a state",
        _MANY,
        PARTITION,
        in_path("state", "Failed ones are under completed", one_of("active", "rejected", "completed")),
        *_FILTERS,
        errors=_OF_MANY,
    ),
    f"{P}/queue/{{queue}}/applications": get(
        TAG, _IN_QUEUE, _MANY, PARTITION, QUEUE, *_FILTERS, errors=_OF_MANY
    ),
    f"{P}/queue/{{queue}}/applications/{{state}}": get(
        TAG,
        _IN_QUEUE,
        _MANY,
        PARTITION,
        QUEUE,
        in_path("state", "Only active", one_of("active")),
        *_FILTERS,
        errors=_OF_MANY,
    ),
    f"{P}/application/{{id}}": get(
        TAG, "One active application", _ONE, PARTITION, _ID, _NAMESPACE, errors=_OF_ONE
    ),
    f"{P}/queue/{{queue}}/application/{{id}}": get(
        TAG, "One active application of a queue", _ONE, PARTITION, QUEUE, _ID, _NAMESPACE, errors=_OF_ONE
    ),
}

_STATE = one_of(*map(str.title, ACTIVE_STATES), "Completed", "Failed", "Rejected")
_SPENT = said(map_of(map_of(INTEGER)), "By instance type, what ended pods took, times their seconds")
_KEY = {"allocationKey": said(STRING, "The pod's UID")}
_POD = {
    "allocationTags": map_of(STRING),
    "resource": RESOURCES,
    "priority": said(STRING, "A number, as text"),
}
_OWN_POD = _POD | {
    "requestTime": NANOSECONDS,
    "applicationId": STRING,
    "taskGroupName": STRING,
    "originator": said(BOOLEAN, "It is the application's oldest pod"),
}
SCHEMAS = {
    "Application": record(
        {
            "applicationID": STRING,
            "partition": STRING,
            "queueName": STRING,
            "resourceHistory": record(resourceUsage=_SPENT, preemptedResource=_SPENT),
        },
        namespace=said(STRING, "Not in YuniKorn"),
        applicationState=_STATE,
        usedResource=RESOURCES,
        heldResource=HELD,
        maxUsedResource=RESOURCES,
        pendingResource=RESOURCES,
        submissionTime=NANOSECONDS,
        startTime=said(INTEGER, "Unix time in milliseconds, and negative until it runs"),
        finishedTime=NANOSECONDS,
        requests=list_of(ref("Ask")),
        allocations=list_of(ref("Allocation")),
        holds=list_of(ref("Hold")),
        gang=ref("Gang"),
        placeholderData=list_of(
            record(
                taskGroupName=STRING, count=INTEGER, minResource=RESOURCES, replaced=INTEGER, timedout=INTEGER
            )
        ),
        user=STRING,
        groups=NAMES,
        rejectedMessage=STRING,
        stateLog=list_of(record({"time": NANOSECONDS, "applicationState": _STATE})),
        hasReserved=BOOLEAN,
        reservations=NAMES,
        maxRequestPriority=INTEGER,
    ),
    "Ask": record(
        _KEY,
        **_OWN_POD,
        requiredNodeId=STRING,
        allocationLog=said(
            list_of(record(message=STRING, lastOccurrence=NANOSECONDS, count=INTEGER)), "Why it waits now"
        ),
        schedulingAttempted=said(BOOLEAN, "It waits for a queue's quota or for nodes"),
        triggeredScaleUp=said(BOOLEAN, "It is within quota and waits for a node"),
        triggeredPreemption=said(BOOLEAN, "It has been promised a node"),
    ),
    "Allocation": record(
        _KEY,
        **_OWN_POD,
        allocationTime=NANOSECONDS,
        allocationDelay=said(INTEGER, "How long it waited, in nanoseconds"),
        nodeId=STRING,
        preempted=BOOLEAN,
        inFlight=said(BOOLEAN, "It has not yet been seen bound. Not in YuniKorn"),
        orphan=said(BOOLEAN, "Its Node object is gone. Not in YuniKorn"),
    ),
    "ForeignAllocation": record(_KEY, **_POD, allocationTime=NANOSECONDS, nodeId=STRING, preemptable=BOOLEAN),
    "Hold": said(
        record(
            {
                "allocationKey": STRING,
                "kind": one_of("hold", "promise"),
                "namespace": STRING,
                "applicationId": STRING,
                "resource": RESOURCES,
                "nodeId": said(STRING, "Empty while it has no node"),
                "taskGroupName": STRING,
                "podUID": said(STRING, "A single preemptor's"),
            }
        ),
        "Room that is set aside for a gang's member or a preemptor. Not in YuniKorn",
    ),
    "Gang": record(
        {
            "state": STRING,
            "style": one_of("Hard", "Soft"),
            "timeoutSeconds": NUMBER,
            "reservedTime": said(INTEGER, "When the timeout's clock started, in Unix nanoseconds, or 0"),
            "openSlots": INTEGER,
        }
    ),
}
