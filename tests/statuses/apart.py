"""The components as separate processes on a real API server, and a user who asks each of them."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from moorage.model.kinds import Kind
from tests.e2e.harness import Cluster
from tests.kueue_e2e.harness import Queues

JOB = Kind("Job", "batch/v1", "jobs")


class Apart:
    def __init__(self, kube, scheduler, kueue, spark):
        self.kube, self.cluster, self.queues = kube, Cluster(kube), Queues(kube)
        self.scheduler, self.kueue, self.spark = scheduler, kueue, spark


def ask(process, path):
    """Return the status and the JSON of a route under `/moorage/v1`."""
    connection = HTTPConnection(urlsplit(process.url).netloc, timeout=20)
    try:
        connection.request("GET", f"/moorage/v1/{path}")
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())
    finally:
        connection.close()


def get(process, path):
    status, body = ask(process, path)
    assert status == 200, body
    return body
