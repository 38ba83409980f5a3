"""The dashboard, and the routes that it reads."""

from moorage.model.commands import Json
from moorage.web.dashboard.nodes import FLAGS
from moorage.web.openapi.terms import (
    BOOLEAN,
    INTEGER,
    NOT_READY,
    NUMBER,
    STRING,
    get,
    in_path,
    in_query,
    list_of,
    map_of,
    nullable,
    one_of,
    page_of,
    paging,
    record,
    ref,
    said,
)

_TAG = "Dashboard"
_ERRORS = {400: "A parameter is missing or wrong"} | NOT_READY
_AMOUNTS = ref("Resources")
_TIME = said(NUMBER, "Unix time in seconds")
_RESOURCES = {"resources": said(list_of(STRING), "Those that nodes have or pods ask for")}
_SHOW_NODES = in_query("show", "Which nodes", one_of("all", *FLAGS))


def _all(schema: Json, *names: str) -> Json:
    return dict.fromkeys(names, schema)


def _list(summary: str, row: Json, sorts: str, by: str, *filters: Json, more: Json | None = None) -> Json:
    """`by` names the fields that sort by one resource, as in `used.memory`."""
    pattern = f"^-?({sorts}|({by})\\..+)$"
    sort = in_query("sort", "A field, after - to descend", STRING | {"pattern": pattern})
    parameters = [sort if each["name"] == "sort" else each for each in paging()]
    schema = record(page_of(record(row))["properties"] | (more or {}))
    return get(_TAG, summary, schema, *parameters, *filters, errors=_ERRORS)


def _one(summary: str, fields: Json, *names: str) -> Json:
    parameters = [in_query(name, f"Its {name}") | {"required": True} for name in names]
    return get(_TAG, summary, record(fields), *parameters, errors=_ERRORS | {404: "There is none"})


_QUEUE = {
    "name": STRING,
    **_all(INTEGER, "children", "applications", "maxApplications"),
    **_all(BOOLEAN, "configured", "draining"),
    **_all(_AMOUNTS, "used", "held", "pending", "guaranteed", "max"),
    "ceiling": said(_AMOUNTS, "The lowest of the maxima from here to the root, and of the nodes' capacity"),
}
_GANG = {"state": one_of("Waiting", "Started", "Completed", "Soft", "Failed"), "members": INTEGER}
_TASK_GROUP = {"name": STRING, "resources": _AMOUNTS} | _all(INTEGER, "members", "running", "waiting", "held")
_APPLICATION = {
    **_all(STRING, "namespace", "name", "queue", "user", "state", "reason", "message"),
    "active": said(BOOLEAN, "Whether it has pods"),
    "submitted": _TIME,
    **_all(INTEGER, "runningPods", "waitingPods"),
    **_all(_AMOUNTS, "used", "held", "pending"),
    "gang": nullable(record(_GANG)),
}
_POD = {
    **_all(STRING, "uid", "namespace", "name", "application", "node", "taskGroup", "message"),
    "foreign": said(BOOLEAN, "Whether another scheduler serves it"),
    "state": one_of("Waiting", "Binding", "Bound", "Leaving", "Preempted", "Stuck"),
    "resources": _AMOUNTS,
    "created": _TIME,
    "bound": nullable(_TIME),
}
_MARKED = {"name": STRING, "flags": list_of(one_of(*FLAGS))}
_NODE = _MARKED | _all(_AMOUNTS, "capacity", "used", "held", "foreign")
_ASIDE = {
    "kind": one_of("hold", "promise", "reservation"),
    **_all(STRING, "namespace", "application"),
    "resources": _AMOUNTS,
}
_LIMIT = {"queue": STRING} | _all(_AMOUNTS, "used", "max") | _all(INTEGER, "applications", "maxApplications")
_HOLDER = {
    "name": STRING,
    "applications": INTEGER,
    "used": _AMOUNTS,
    "limits": list_of(record(_LIMIT)),
    "moreLimits": said(INTEGER, "How many limits are left out"),
}
_BOOKS = {
    **_all(INTEGER, "entries", "checks", "rebuilds"),
    "checkSeconds": NUMBER,
    "lastCheck": nullable(record({"time": _TIME, "differences": INTEGER})),
    "configured": BOOLEAN,
    "configProblem": said(STRING, "Why the latest configuration was refused, if it was"),
}
_OVERVIEW = {
    **_all(_AMOUNTS, "capacity", "used", "held", "pending", "foreign"),
    "nodes": record(_all(INTEGER, "total", "cordoned", "overfull")),
    "applications": record(_all(INTEGER, "active", "waiting")),
    **_all(INTEGER, "queues", "waitingPods"),
    "books": record(_BOOKS),
    "rival": said(
        nullable(record({"binds": INTEGER, "time": _TIME} | _all(STRING, "pod", "node"))),
        "How many of our pods something else has bound, and the last of them",
    ),
}
_ABOUT = {
    "version": STRING,
    "time": _TIME,
    "ready": said(BOOLEAN, "Whether the cluster has been read"),
    "scheduler": said(BOOLEAN, "Whether this process runs the scheduler"),
    "dryRun": said(BOOLEAN, "Whether it only follows the cluster, and writes nothing"),
    "unwatched": said(list_of(STRING), "What cannot be read from the API server just now"),
}

PATHS = {
    "/": get(_TAG, "The dashboard", STRING, errors={}, media="text/html"),
    "/static/{name}": get(
        _TAG,
        "One of its files",
        STRING,
        in_path("name", "Its path"),
        errors={404: "No such file"},
        media="*/*",
    ),
    "/moorage/v1/about": get(_TAG, "This process", record(_ABOUT), errors={}),
    "/moorage/v1/overview": get(_TAG, "Capacity, counts and the state of the books", record(_OVERVIEW)),
    "/moorage/v1/queues": _list(
        "Queues, which by name are in the tree's order",
        _QUEUE,
        "name|applications",
        "used|pending",
        in_query("show", "Which queues", one_of("all", "leaves")),
        in_query("folded", "Queues whose descendants are left out, with commas between"),
        more=_RESOURCES,
    ),
    "/moorage/v1/queue": _one(
        "A queue",
        _QUEUE | _all(STRING, "sortPolicy", "preemptionPolicy") | {"properties": map_of(STRING)},
        "name",
    ),
    "/moorage/v1/applications": _list(
        "Applications, with why each waits",
        _APPLICATION,
        "name|queue|user|state|submitted|waitingPods",
        "used",
        in_query("show", "Which applications", one_of("active", "waiting", "ended", "all")),
        in_query("queue", "Only those in this queue or below it"),
        in_query("user", "Only this user's"),
        in_query("group", "Only those of this group's members"),
    ),
    "/moorage/v1/application": _one(
        "An application, with its timeline and its gang",
        _APPLICATION
        | {
            "groups": list_of(STRING),
            "mostUsed": _AMOUNTS,
            "timeline": list_of(record({"time": _TIME, "state": STRING})),
            "gang": nullable(
                record(
                    _GANG
                    | {
                        "style": one_of("Hard", "Soft"),
                        "deadline": nullable(_TIME),
                        "groups": list_of(record(_TASK_GROUP)),
                    }
                )
            ),
        },
        "namespace",
        "name",
    ),
    "/moorage/v1/pods": _list(
        "Pods that wait or take room",
        _POD,
        "name|state|node|created",
        "resources",
        in_query("show", "Which pods", one_of("all", "waiting", "foreign")),
        in_query("application", "Only this application's, as NAMESPACE/ID"),
        in_query("node", "Only those on this node"),
    ),
    "/moorage/v1/nodes": _list("Nodes", _NODE, "name", "used", _SHOW_NODES, more=_RESOURCES),
    "/moorage/v1/node": _one(
        "A node, with the room that is set aside on it",
        _NODE | {"labels": map_of(STRING), "taints": list_of(STRING), "asides": list_of(record(_ASIDE))},
        "name",
    ),
    "/moorage/v1/heatmap": get(
        _TAG,
        "How full each node is of one resource",
        record({"resource": STRING, "cells": list_of(record(_MARKED | _all(INTEGER, "used", "capacity")))}),
        in_query("resource", "The resource", STRING | {"default": "vcore"}),
        paging()[0],
        _SHOW_NODES,
        errors=_ERRORS,
    ),
    "/moorage/v1/users": _list("Users, with their limits", _HOLDER, "name|applications", "used"),
    "/moorage/v1/groups": _list("Groups that a limit names", _HOLDER, "name|applications", "used"),
}
