import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.scheduler.timeline import Series
from tests.scheduler.cluster import Cluster, queue

APPS, CONTAINERS, USAGE = "/ws/v1/history/apps", "/ws/v1/history/containers", "/moorage/v1/history"


@pytest.fixture
def cluster():
    return Cluster(queue("a"), nodes=[4], settings={"health.checkInterval": "0s"}).run()


@given(st.lists(st.integers(0, 40), min_size=1, max_size=30), st.integers(0, 100))
def test_samples_derived_from_changes_are_those_that_a_timer_would_take(gaps, idle):
    series, changes, now = Series(10, kept=5), [], 1000
    for value, gap in enumerate(gaps):
        now += gap
        series.change(now, value)
        changes.append((now, value))

    ticks = range(changes[0][0], now + idle + 1, 10)
    taken = [(tick, max(value for time, value in changes if time <= tick)) for tick in ticks]
    assert series.samples(now + idle) == taken[-5:]


def test_counts_are_sampled_once_a_minute_as_text(serve, cluster):
    site = serve(cluster.run(70))
    cluster.app("etl", 3)
    cluster.run(60).finish("etl-0")
    cluster.run(60)

    apps, containers = site.get(APPS), site.get(CONTAINERS)

    assert [each["totalApplications"] for each in apps] == ["0", "1", "1"]
    assert [each["totalContainers"] for each in containers] == ["0", "3", "2"]
    assert apps[1]["timestamp"] - apps[0]["timestamp"] == pytest.approx(60e9)
    dump = site.get("/debug/fullstatedump")
    assert (dump["appHistory"], dump["containerHistory"]) == (apps, containers)


def test_an_idle_scheduler_has_a_day_of_history_without_waking(serve, cluster):
    assert cluster.process.controller.next_wakeup() is None
    site = serve(cluster.run(3 * 86400))

    times = [each["timestamp"] for each in site.get(USAGE)]

    assert len(site.get(APPS)) == 1440
    assert times == sorted(set(times))
    assert 1440 < len(times) <= 1741


def test_usage_has_a_line_at_once_and_ends_with_the_present(serve, cluster):
    cluster.app("etl", 5, memory="1Gi")

    first, *_, last = serve(cluster.run()).get(USAGE)

    assert (first["used"], first["applications"]) == ({}, 0)
    assert last == {
        "timestamp": int(cluster.clock.now * 10**9),
        "capacity": {"vcore": 4000, "memory": 2**40, "pods": 1000},
        "used": {"vcore": 4000, "memory": 4 * 2**30, "pods": 4},
        "pending": {"vcore": 1000, "memory": 2**30, "pods": 1},
        "applications": 1,
        "containers": 4,
    }


@pytest.mark.parametrize("path", [APPS, CONTAINERS, USAGE, "/ws/v1/events/batch", "/ws/v1/events/stream"])
def test_nothing_is_served_until_the_cluster_is_read(serve, path):
    assert serve(Cluster(queue("a"))).request(path).status == 503


@pytest.mark.parametrize(
    ("label", "settings", "shown"),
    [
        ("node.kubernetes.io/instance-type", {}, "large"),
        ("size", {"service.nodeInstanceTypeNodeLabelKey": "size"}, "large"),
        ("size", {}, "UNKNOWN"),
    ],
)
def test_a_finished_pod_adds_its_resource_seconds_under_its_nodes_type(serve, label, settings, shown):
    cluster = Cluster(queue("a"), nodes=[], settings=settings)
    cluster.node("n1", labels={label: "large"})
    cluster.app("etl", 2, memory="1Gi")
    cluster.run(100.5).finish("etl-0")

    history = serve(cluster.run()).get("application/etl")["resourceHistory"]

    assert history == {"resourceUsage": {shown: {"vcore": 100_000, "memory": 100 * 2**30, "pods": 100}}}
