"""Explanations, and the lists that are made from the statuses of Kueue's and Spark's objects."""

from moorage.model.commands import Json
from moorage.model.explanations import Progress, Subject, Topic
from moorage.web.openapi.terms import (
    BOOLEAN,
    INTEGER,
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
from moorage.web.statuses.kueue import STATES

_AMOUNT = said(nullable(INTEGER), "cpu in millicores, the rest in whole units; null if unset or malformed")
_AGE = said(INTEGER, "Seconds since it was created")


def _list(tag: str, summary: str, item: str, filters: tuple[str, ...], *sorts: str) -> Json:
    served = said(BOOLEAN, "False if the CRD is absent or cannot be read")
    problem = said(STRING, "Why nothing is served, or why it may be out of date")
    schema = record(page_of(ref(item))["properties"] | {"served": served}, problem=problem)
    chosen = (in_query(name, f"Only those with this {name}, in any case") for name in filters)
    return get(tag, summary, schema, *paging(*filters, *sorts), *chosen, errors={400: "A bad parameter"})


def _texts(*names: str) -> Json:
    return dict.fromkeys(names, STRING)


PATHS = {
    "/moorage/v1/explain/{namespace}/{name}": get(
        "Explain",
        "Why something is not running",
        ref("Explanation"),
        in_path("namespace", "Its namespace"),
        in_path("name", "Its name, or an application's id"),
        in_query("kind", "What it is; without this, the name is looked up as each", one_of(*Subject)),
        errors={
            400: "A bad name or kind",
            404: "There is no such object",
            429: "Too many questions at once",
            503: "Objects of the kind cannot be read",
        },
    ),
    "/moorage/v1/clusterqueues": _list(
        "Kueue",
        "ClusterQueues",
        "ClusterQueueRow",
        ("name", "cohort", "status"),
        *("pending", "reserving", "admitted"),
    ),
    "/moorage/v1/workloads": _list(
        "Kueue",
        "Workloads",
        "WorkloadRow",
        ("name", "namespace", "queue", "clusterQueue", "state", "owner", "reason"),
        *("priority", "age"),
    ),
    "/moorage/v1/spark": _list(
        "Spark",
        "SparkApplications and SparkClusters",
        "SparkRow",
        ("name", "namespace", "kind", "state", "queue"),
        *("attempt", "age"),
    ),
}
SCHEMAS = {
    "Explanation": record(
        {
            "kind": one_of("Pod", "Application", "Workload", "Job", "SparkApplication", "SparkCluster"),
            **_texts("namespace", "name"),
            "state": one_of(*Progress),
            "reason": said(STRING, "The cause in one word"),
            "summary": said(STRING, "The cause in one line"),
            "findings": list_of(ref("Finding")),
            "remedies": said(list_of(STRING), "Changes that would let it run, the most direct first"),
            "parts": said(list_of(ref("Explanation")), "What it waits for in turn"),
        }
    ),
    "Finding": record(
        {
            "topic": one_of(*Topic),
            "text": STRING,
            "lines": list_of(STRING),
            "figures": said({"type": "object"}, "The numbers of the text, for programs"),
        }
    ),
    "ClusterQueueRow": record(
        {
            **_texts("name", "cohort", "reason", "message", "strategy"),
            "status": one_of("Active", "Inactive", "Unknown"),
            **dict.fromkeys(("pending", "reserving", "admitted"), INTEGER),
            "quotas": list_of(
                record(
                    _texts("flavor", "resource")
                    | dict.fromkeys(
                        ("nominal", "used", "borrowed", "borrowingLimit", "lendingLimit"), _AMOUNT
                    )
                )
            ),
        }
    ),
    "WorkloadRow": record(
        {
            **_texts("name", "namespace", "queue", "clusterQueue", "reason", "message"),
            "owner": said(STRING, "Kind/name"),
            "state": one_of(*STATES),
            "priority": INTEGER,
            "age": _AGE,
            "pods": INTEGER,
            "requests": said(map_of(INTEGER), "Of all its pods: cpu in millicores, the rest in whole units"),
        }
    ),
    "SparkRow": record(
        {
            **_texts("name", "namespace", "kind", "state", "queue", "message"),
            "outcome": said(STRING, "How it ended, once its resources are released or retained"),
            "attempt": INTEGER,
            "age": _AGE,
        }
    ),
}
