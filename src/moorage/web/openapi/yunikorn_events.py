"""YuniKorn's routes for events and history."""

from moorage.model.commands import Json
from moorage.web.openapi.terms import (
    INTEGER,
    NANOSECONDS,
    NOT_READY,
    STRING,
    get,
    in_query,
    list_of,
    map_of,
    record,
    ref,
    said,
)
from moorage.web.openapi.yunikorn_books import TAG

_COUNT = INTEGER | {"minimum": 0}
_INSTANCE = said(STRING, "Changes with each restart, when ids start again")
_ERRORS = NOT_READY | {400: "A parameter is malformed", 500: "event.trackingEnabled is false"}


def _sample(field: str) -> Json:
    return record(timestamp=NANOSECONDS, **{field: said(STRING, "A number, as text")})


PATHS = {
    "/ws/v1/history/apps": get(TAG, "Applications, a minute apart", list_of(ref("ApplicationsSample"))),
    "/ws/v1/history/containers": get(TAG, "Allocations, a minute apart", list_of(ref("ContainersSample"))),
    "/ws/v1/events/batch": get(
        TAG,
        "Past events",
        record(
            {
                "InstanceUUID": _INSTANCE,
                "LowestID": INTEGER,
                "HighestID": INTEGER,
                "EventRecords": list_of(ref("EventRecord")),
            }
        ),
        in_query("start", "The first event's id", _COUNT),
        in_query("count", "How many to give, up to event.RESTResponseSize", _COUNT | {"minimum": 1}),
        errors=_ERRORS,
    ),
    "/ws/v1/events/stream": get(
        TAG,
        "One JSON value a line, without end: the instance, past events, then live ones",
        {"oneOf": [record({"InstanceUUID": _INSTANCE}), ref("EventRecord")]},
        in_query("count", "How many past events to start with", _COUNT),
        errors=_ERRORS | {503: "There are too many streams, or the cluster is still being read"},
    ),
}
SCHEMAS = {
    "ApplicationsSample": _sample("totalApplications"),
    "ContainersSample": _sample("totalContainers"),
    "EventRecord": record(
        {"type": said(INTEGER, "1 request, 2 application, 3 node, 4 queue, 5 user or group")},
        objectID=STRING,
        message=STRING,
        timestampNano=NANOSECONDS,
        eventChangeType=said(INTEGER, "1 set, 2 add, 3 remove"),
        eventChangeDetail=said(INTEGER, "YuniKorn's number for what happened"),
        referenceID=STRING,
        namespace=said(STRING, "The application's or pod's. Not in YuniKorn"),
        podName=said(STRING, "Not in YuniKorn"),
        resource=record(resources=map_of(record(value=INTEGER))),
    ),
}
