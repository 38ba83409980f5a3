"""Gangs and their holds show in REST and in the metrics."""

import pytest

from tests.scheduler.cluster import Cluster, queue
from tests.web.conftest import serve  # noqa: F401
from tests.web.recordings import samples

CORE, TWO_CORES = {"vcore": 1000, "pods": 1}, {"vcore": 2000, "pods": 2}


@pytest.fixture
def cluster():
    """`etl` runs a driver and one of three executors, and `job` waits."""
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.driver("etl", 3, style="Hard", timeout=60)
    cluster.run().executors("etl", 1)
    cluster.gang("job", 3, pods=1)
    return cluster.run(2)


@pytest.fixture
def site(serve, cluster):  # noqa: F811
    return serve(cluster)


def test_an_application_shows_its_gang_and_its_holds_apart_from_its_pods(site):
    app = site.get("application/etl")

    assert (app["usedResource"], app["heldResource"], len(app["allocations"])) == (TWO_CORES, TWO_CORES, 2)
    holds = [(each["kind"], each["taskGroupName"], each["nodeId"], each["resource"]) for each in app["holds"]]
    assert holds == [("hold", "executors", "n1", CORE)] * 2
    assert (
        app["gang"].items()
        >= {"state": "Started", "style": "Hard", "timeoutSeconds": 60, "openSlots": 2}.items()
    )
    assert app["placeholderData"] == [
        {"taskGroupName": "driver", "count": 1, "minResource": CORE, "replaced": 1},
        {"taskGroupName": "executors", "count": 3, "minResource": CORE, "replaced": 1},
    ]


def test_a_waiting_gang_shows_no_holds_and_its_signal_pods_show_nowhere(site, cluster):
    app = site.get("application/job")

    assert len(cluster.signals()) == 2
    assert (app["gang"]["state"], app["pendingResource"], "holds" in app) == ("Waiting", CORE, False)
    assert sorted(each["applicationID"] for each in site.get("applications/active")) == ["etl", "job"]


def test_the_queue_and_the_node_count_holds_as_allocated_and_say_how_much_that_is(site):
    leaf, node = site.get("queue/root.a"), site.get("node/n1")

    assert (leaf["allocatedResource"]["vcore"], leaf["heldResource"]) == (4000, TWO_CORES)
    assert (node["available"]["vcore"], node["held"], len(node["holds"])) == (0, TWO_CORES, 2)


def test_holds_that_timed_out_do_not_count_as_replaced(site, cluster):
    cluster.run(60)
    app = site.get("application/etl")

    assert (app["gang"]["state"], "holds" in app, "heldResource" in app) == ("Completed", False, False)
    assert [app["placeholderData"][1].get(key) for key in ("replaced", "timedout")] == [1, 2]


def test_the_metrics_count_gangs_and_held_room(site):
    found = samples(site.request("/metrics").text)

    assert [found["moorage_gangs", state] for state in ("waiting", "started", "completed")] == [1, 1, 0]
    assert found["yunikorn_queue_resource", "root.a", "vcore", "held"] == 2000


def test_a_gang_whose_first_pod_is_deleted_reaches_a_final_state(site, cluster):
    cluster.delete("job-0")
    cluster.run(60)

    assert [each["applicationID"] for each in site.get("applications/completed")] == ["job"]
