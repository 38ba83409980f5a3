"""Usage over time."""

from moorage.web.openapi.terms import INTEGER, NANOSECONDS, get, list_of, map_of, record, ref, said

PATHS = {
    "/moorage/v1/history": get(
        "Dashboard", "The cluster's totals over the last day, oldest first", list_of(ref("UsageSample"))
    )
}
SCHEMAS = {
    "UsageSample": record(
        {
            "timestamp": NANOSECONDS,
            "capacity": said(map_of(INTEGER), "What all nodes have"),
            "used": said(map_of(INTEGER), "What the root queue is charged"),
            "pending": said(map_of(INTEGER), "What waiting pods ask for"),
            "applications": said(INTEGER, "Those with a live pod"),
            "containers": said(INTEGER, "The pods in `used`"),
        }
    )
}
