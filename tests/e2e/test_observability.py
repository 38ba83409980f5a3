import json
import signal
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead

import pytest

from moorage.model.kinds import POD
from tests.e2e.harness import becomes
from tests.fixtures import eventually
from tests.scheduler.cluster import queue
from tests.web.recordings import code, samples


def metric(scheduler, *key):
    return samples(scheduler.text("/metrics"))[key]


def test_a_pods_life_shows_in_the_stream_the_history_and_the_metrics(cluster, start):
    cluster.configure(queue("a"))
    cluster.node("n1", cpu=4)
    scheduler = start()
    with closing(HTTPConnection(scheduler.url.removeprefix("http://"), timeout=20)) as connection:
        connection.request("GET", "/ws/v1/events/stream")
        stream = connection.getresponse()
        instance = json.loads(stream.readline())

        def wait_for(*wanted):
            return next(event for event in map(json.loads, stream) if code(event) == wanted)

        uid = cluster.pod("etl")["metadata"]["uid"]
        allocated = wait_for(2, 2, 200)
        assert (allocated["objectID"], allocated["referenceID"]) == ("etl", uid)
        batch = json.loads(scheduler.text("/ws/v1/events/batch"))
        assert (batch["InstanceUUID"], allocated in batch["EventRecords"]) == (instance["InstanceUUID"], True)
        assert json.loads(scheduler.text("/moorage/v1/history"))[-1]["used"]["vcore"] == 1000
        becomes(lambda: metric(scheduler, "moorage_pod_wait_seconds_count", "root.a"), 1)
        assert metric(scheduler, "yunikorn_scheduler_trynode_latency_milliseconds_sum") > 0
        classes = json.loads(scheduler.text("/debug/fullstatedump"))["rmDiagnostics"]["cache"][
            "priorityClasses"
        ]
        assert classes["system-node-critical"]["preemptionPolicy"] == "PreemptLowerPriority"

        cluster.kube.delete(POD, "etl", "default")
        assert wait_for(2, 3, 500)["referenceID"] == uid

        scheduler.signal(signal.SIGTERM)
        scheduler.wait_for_clean_exit()
        with pytest.raises(IncompleteRead):
            stream.read()


def test_watch_lag_grows_while_the_watch_lacks_our_bind_and_ends_when_it_has_caught_up(cluster, start, proxy):
    def lag(kind):
        return metric(scheduler, "moorage_watch_lag_seconds", kind)

    cluster.configure(queue("a"))
    scheduler = start()
    cluster.pod("etl")
    becomes(lambda: cluster.state("etl"), "Unschedulable")
    becomes(lambda: lag("Pod"), 0)

    proxy.silence_watches("pods")
    cluster.node("n1", cpu=4)
    eventually(lambda: lag("Pod") > 0.5)
    assert lag("Node") == 0

    proxy.cut_watches("pods")
    becomes(lambda: lag("Pod"), 0)
