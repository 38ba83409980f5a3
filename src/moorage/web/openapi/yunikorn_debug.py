"""YuniKorn's routes for health and debugging."""

from moorage.model.commands import Json
from moorage.web.openapi.terms import (
    BOOLEAN,
    INTEGER,
    NANOSECONDS,
    STRING,
    TEXT,
    get,
    list_of,
    map_of,
    operation,
    record,
    ref,
    said,
)
from moorage.web.openapi.yunikorn_books import RESOURCES, TAG


def _moved(path: str) -> Json:
    moved = {"description": f"It is at {path}", "headers": {"Location": {"schema": STRING}}}
    return {"get": operation(TAG, f"The former path of {path}", {301: moved}) | {"deprecated": True}}


_CHECK = record({"Succeeded": BOOLEAN}, Name=STRING, Description=STRING, DiagnosisMessage=STRING)
PATHS = {
    "/ws/v1/scheduler/healthcheck": get(
        TAG,
        "Nine checks of the books. The status is 200 even if one fails",
        record({"Healthy": BOOLEAN}, HealthChecks=list_of(_CHECK)),
        errors={404: "No health check has run yet"},
    ),
    "/debug/fullstatedump": get(TAG, "The whole state, each part as of its own instant", ref("StateDump")),
    "/debug/stack": get(TAG, "Where each thread and task is", STRING, errors={}, media=TEXT),
    "/ws/v1/fullstatedump": _moved("/debug/fullstatedump"),
    "/ws/v1/stack": _moved("/debug/stack"),
}

_BY_NAME = map_of({"type": "object"})
_RESERVATION = record(
    {
        "key": STRING,
        "namespace": STRING,
        "applicationId": STRING,
        "resource": RESOURCES,
        "nodes": map_of(RESOURCES),
        "limits": list_of(record({"kind": STRING, "name": STRING, "queue": STRING})),
    }
)
_OURS = record(
    {
        "users": list_of(ref("UserUsage")),
        "groups": list_of(ref("GroupUsage")),
        "schedulerNames": said(list_of(STRING), "The values of schedulerName that it serves"),
        "dryRun": BOOLEAN,
        "queueFile": STRING,
        "reservations": list_of(_RESERVATION),
    }
)
SCHEMAS = {
    "StateDump": record(
        timestamp=NANOSECONDS,
        partitions=list_of(ref("Partition")),
        applications=list_of(ref("Application")),
        appHistory=list_of(ref("ApplicationsSample")),
        nodes=list_of(record({"partitionName": STRING}, nodesInfo=list_of(ref("Node")))),
        clusterInfo=list_of(ref("Cluster")),
        containerHistory=list_of(ref("ContainersSample")),
        queues=list_of(ref("Queue")),
        moorage=said(_OURS, "Not in YuniKorn"),
        rmDiagnostics=record(
            cache=record(
                {"statistics": map_of(INTEGER)},
                nodes=_BY_NAME,
                pods=_BY_NAME,
                priorityClasses=_BY_NAME,
                schedulingState=_BY_NAME,
            )
        ),
        logLevel=STRING,
        config=ref("Config"),
        placementRules=list_of(record({"partition": STRING}, rules=list_of(ref("PlacementRule")))),
        eventStreams=list_of(record(Name=STRING, CreatedAt=STRING)),
    ),
}
