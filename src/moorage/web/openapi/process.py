"""What every process serves: probes, metrics and this description."""

from moorage.model.commands import Json
from moorage.web.openapi.terms import INTEGER, STRING, TEXT, get, map_of, operation, record, reply, said

_TAG = "Process"


def _probe(summary: str) -> Json:
    replies = {200: reply("ok", STRING, TEXT), 503: reply("Why not", STRING, TEXT)}
    return {"get": operation(_TAG, summary, replies)}


PATHS = {
    "/healthz": _probe("Whether the loop is doing its work"),
    "/readyz": _probe("Whether the cluster has been read"),
    "/metrics": get(_TAG, "Prometheus metrics", STRING, errors={}, media=TEXT),
    "/ws/v1/metrics": get(_TAG, "The same metrics, at YuniKorn's path", STRING, errors={}, media=TEXT),
    "/openapi.json": get(_TAG, "The routes that this process serves", {"type": "object"}, errors={}),
}
SCHEMAS = {
    "Error": record({"status_code": INTEGER, "message": STRING, "description": STRING}),
    "Resources": said(map_of(INTEGER), "Amounts by resource: vcore in millicores, memory in bytes"),
}
