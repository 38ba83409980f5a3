"""The findings of a dry run."""

from moorage.web.openapi.terms import (
    BOOLEAN,
    INTEGER,
    NOT_READY,
    NUMBER,
    STRING,
    get,
    list_of,
    one_of,
    page_of,
    paging,
    record,
    said,
)

_ENTRY = {
    "component": one_of("scheduler", "kueue", "spark"),
    "kind": said(STRING, "Of the objects"),
    "reason": STRING,
    "message": said(STRING, "What is used, and what Moorage would do"),
    "objects": said(INTEGER, "How many use it now; 0 if all have gone or changed"),
    "examples": said(list_of(STRING), "Some of them, else the first that did"),
    "since": said(NUMBER, "When it was first seen, in Unix seconds"),
}
_STATE = {
    "dryRun": said(BOOLEAN, "If false, nothing is looked for and the list is empty"),
    "truncated": said(BOOLEAN, "Whether entries were left out for lack of room"),
}

PATHS = {
    "/moorage/v1/unsupported": get(
        "Dry run",
        "What the cluster uses that Moorage does not support",
        record(page_of(record(_ENTRY))["properties"] | _STATE),
        *paging("component", "objects", "since"),
        errors={400: "A parameter is wrong"} | NOT_READY,
    )
}
