"""Who goes first, and onto which node."""

import pytest

from tests.scheduler.cluster import Cluster, queue

FAIR = {"application.sort.policy": "fair"}
NO_PRIORITY = {"application.sort.priority": "disabled"}


def test_queues_share_a_full_cluster_equally():
    cluster = Cluster(queue("a"), queue("b"), nodes=[6])
    cluster.app("a", 10, "root.a")
    cluster.app("b", 10, "root.b", cpu="500m")

    assert cluster.run().running() == {"a": 3, "b": 6}


def test_shares_follow_guarantees_at_every_level():
    top = queue("top", queue("a", guaranteed=2), queue("b", guaranteed=4), guaranteed=6)
    cluster = Cluster(top, queue("c", guaranteed=3), nodes=[18])
    for name, path in (("a", "root.top.a"), ("b", "root.top.b"), ("c", "root.c")):
        cluster.app(name, 20, path)

    assert cluster.run().running() == {"a": 4, "b": 8, "c": 6}


def test_freed_room_goes_to_the_queue_with_the_lower_share():
    cluster = Cluster(queue("a"), queue("b"), nodes=[4])
    cluster.app("a", 10, "root.a")
    cluster.run().app("b", 10, "root.b")
    cluster.run().finish("a-0", "a-1", "a-2")

    assert cluster.run().running() == {"a": 2, "b": 2}


def test_with_equal_shares_the_queue_with_more_pending_goes_first():
    cluster = Cluster(queue("a"), queue("b"), nodes=[1])
    cluster.app("a", 1, "root.a")
    cluster.app("b", 2, "root.b")

    assert cluster.run().running() == {"b": 1}


@pytest.mark.parametrize(("properties", "expected"), [({}, {"old": 4}), (FAIR, {"old": 2, "new": 2})])
def test_fifo_serves_the_older_application_and_fair_the_smaller(properties, expected):
    cluster = Cluster(queue("a", properties=properties), nodes=[])
    cluster.app("old", 5)
    cluster.run(2).app("new", 5)
    cluster.run().node("n1", cpu=4)

    assert cluster.run().running() == expected


def test_a_sleeping_application_moves_up_as_its_usage_falls():
    cluster = Cluster(queue("a", cpu=4, properties=FAIR))
    cluster.app("one", 9)
    cluster.app("two", 9)
    cluster.run().finish("two-0", "two-1")

    assert cluster.run().running() == {"one": 2, "two": 2}


def test_a_pod_that_does_not_fit_blocks_nothing_behind_it():
    cluster = Cluster(queue("a"), nodes=[2])
    cluster.app("big", 1, cpu=3)
    cluster.run(2).app("small", 1)

    assert cluster.run().running() == {"small": 1}


@pytest.mark.parametrize(("properties", "first"), [({}, "urgent-0"), (NO_PRIORITY, "old-0")])
def test_priority_outranks_age_unless_disabled(properties, first):
    cluster = Cluster(queue("a", properties=properties), nodes=[])
    cluster.app("old", 1)
    cluster.run(2).app("urgent", 1, priority=5)
    cluster.run().node("n1", cpu=1)

    assert cluster.run().bind_order() == [first]


def test_within_an_application_priority_goes_first_and_then_age():
    cluster = Cluster(queue("a"))
    cluster.process.kill()
    for name, priority, cpu in (("c", 0, 1), ("b", 0, 2), ("a", 0, 1), ("urgent", 1, 1)):
        cluster.run(1).pod(name, queue="root.a", priority=priority, cpu=cpu)

    assert cluster.restart().bind_order() == ["urgent", "c", "b", "a"]


@pytest.mark.parametrize(
    ("a", "b", "order"),
    [
        ({}, {}, ["a-0", "b-0"]),
        ({}, {"priority.offset": "91"}, ["b-0", "a-0"]),
        ({"priority.policy": "fence"}, {}, ["b-0", "a-0"]),
        ({"priority.policy": "fence", "priority.offset": "11"}, {}, ["a-0", "b-0"]),
    ],
)
def test_offsets_add_to_a_queues_priority_and_a_fence_hides_what_is_inside(a, b, order):
    cluster = Cluster(queue("a", queue("leaf"), properties=a), queue("b", properties=b))
    cluster.app("a", 1, "root.a.leaf", priority=100)
    cluster.app("b", 1, "root.b", priority=10)

    assert cluster.run().bind_order() == order


def test_a_reloaded_offset_reorders_what_waits():
    cluster = Cluster(queue("a"), queue("b"), nodes=[])
    cluster.app("a", 1, "root.a", priority=5)
    cluster.app("b", 1, "root.b")
    cluster.run().configure(queue("a"), queue("b", properties={"priority.offset": "6"}))
    cluster.run().node("n1", cpu=1)

    assert cluster.run().running() == {"b": 1}


@pytest.mark.parametrize(
    ("policy", "nodes"), [("fair", ["n1", "n2", "n3", "n1"]), ("binpacking", ["n1", "n1", "n1", "n2"])]
)
def test_fair_spreads_and_binpacking_fills_with_ties_by_name(policy, nodes):
    cluster = Cluster(queue("a"), nodes=[], nodesortpolicy={"type": policy})
    for name in ("n3", "n0", "n2", "n1"):
        cluster.node(name, cpu=3)
    cluster.run().delete("n0", kind="Node")
    cluster.run().app("job", 4)

    assert list(cluster.run().placed().values()) == nodes


@pytest.mark.parametrize(("weights", "node"), [({"vcore": 4, "memory": 1}, "n2"), ({"memory": 1}, "n1")])
def test_weights_decide_which_node_counts_as_fuller(weights, node):
    cluster = Cluster(queue("a"), nodes=[4, 4], nodesortpolicy={"resourceweights": weights})
    cluster.pod("cpu-heavy", cpu=2, node="n1", scheduler="default-scheduler")
    cluster.pod("memory-heavy", cpu=None, memory="900Gi", node="n2", scheduler="default-scheduler")
    cluster.app("job", 1)

    assert cluster.run().placed()["job-0"] == node
