"""The components as separate processes on a real API server, and a user who asks each of them."""

import json
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

from moorage.model.kinds import Kind
from tests.e2e.harness import Cluster
from tests.kueue_e2e.harness import Queues
from tests.web.described import check

JOB = Kind("Job", "batch/v1", "jobs")


class Apart:
    def __init__(self, kube, scheduler, kueue, spark):
        self.kube, self.cluster, self.queues = kube, Cluster(kube), Queues(kube)
        self.scheduler, self.kueue, self.spark = scheduler, kueue, spark


def ask(process, path):
    """Return the status and the JSON of a route under `/moorage/v1`, which must be as OpenAPI describes."""
    connection = HTTPConnection(urlsplit(process.url).netloc, timeout=20)
    try:
        connection.request("GET", f"/moorage/v1/{path}")
        reply = connection.getresponse()
        text = reply.read().decode()
    finally:
        connection.close()
    route = "explain/{namespace}/{name}" if path.startswith("explain/") else path.partition("?")[0]
    check(f"/moorage/v1/{route}", SimpleNamespace(status=reply.status, headers=reply.headers, text=text))
    return reply.status, json.loads(text)


def get(process, path):
    status, body = ask(process, path)
    assert status == 200, body
    return body


def why(process, name, kind=""):
    return get(process, f"explain/default/{name}?kind={kind}")


def chain(answer):
    """Each object's kind, state and reason, following first parts."""
    link = (answer["kind"], answer["state"], answer["reason"])
    return [link, *(chain(answer["parts"][0]) if answer["parts"] else ())]


def texts(answer):
    return [each["text"] for each in answer["findings"]]
