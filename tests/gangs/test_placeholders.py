"""Placeholders that YuniKorn left behind are deleted, and their gang keeps the room."""

import pytest

from moorage.lab.sim.network import Fate
from moorage.model.commands import Delete, Patch
from tests.gangs.builders import ORDERS, placeholders
from tests.scheduler.cluster import Cluster, queue

in_any_order = pytest.mark.parametrize("order", ORDERS)


def left_by_yunikorn(order="as created", nodes=(2, 2)):
    """The scheduler has yet to start."""
    cluster = Cluster(queue("a", cpu=4), queue("b"), nodes=nodes)
    cluster.process.kill()
    cluster.network.order = ORDERS[order]
    return cluster


def with_a_rival(cluster):
    cluster.run(5).app("rival", 2, "root.b")
    return cluster


def leftovers(cluster):
    return [name for name in cluster.pods() if name.startswith("tg-")]


@in_any_order
def test_a_complete_set_becomes_holds_and_the_driver_starts(order):
    cluster = left_by_yunikorn(order)
    cluster.app("older", 2, "root.b", priority=100)
    cluster.run(5).driver("etl", 3)
    placeholders(cluster, "etl", "driver", ["n2"])
    placeholders(cluster, "etl", "executors", ["n1", "n1", "n2"])

    assert (cluster.restart().placed(), leftovers(cluster)) == ({"etl-driver": "n2"}, [])
    assert cluster.holds() == cluster.restart().holds() == ["n1", "n1", "n2"]


@in_any_order
def test_a_partial_set_becomes_a_reservation(order):
    cluster = left_by_yunikorn(order)
    cluster.app("old", 1, "root.b", node="n2")
    cluster.driver("etl", 3)
    placeholders(cluster, "etl", "driver", ["n2"])
    placeholders(cluster, "etl", "executors", ["n1", "n1", ""])

    assert (with_a_rival(cluster).restart().running(), leftovers(cluster)) == ({"old": 1}, [])
    cluster.restart().finish("old-0")
    assert (cluster.run().running(), len(cluster.holds())) == ({"etl": 1}, 3)


@in_any_order
def test_a_running_drivers_unused_ones_become_holds_and_used_ones_do_not(order):
    cluster = left_by_yunikorn(order, nodes=[2, 1])
    cluster.driver("etl", 3, node="n1")
    cluster.executors("etl", 1, node="n1")
    placeholders(cluster, "etl", "executors", ["n2"])

    assert (with_a_rival(cluster).restart().running(), leftovers(cluster)) == ({"etl": 2}, [])
    assert cluster.holds() == cluster.restart().holds() == ["n2"]
    cluster.executors("etl", 1, first=1)
    assert cluster.run().running() == {"etl": 3}


def test_a_running_driver_with_none_left_gets_no_holds():
    cluster = left_by_yunikorn()
    cluster.driver("etl", 3, node="n1")

    assert (cluster.restart().holds(), cluster.cores()) == ([], 1)


def test_they_keep_the_timeout_that_they_had():
    cluster = left_by_yunikorn()
    cluster.driver("etl", 1, node="n1", timeout=60)
    placeholders(cluster, "etl", "executors", ["n2"])

    assert cluster.run(50).restart().holds() == ["n2"]
    assert cluster.run(11).holds() == []


def test_orphans_are_deleted_and_their_room_is_used():
    cluster = left_by_yunikorn(nodes=[2])
    placeholders(cluster, "gone", "executors", ["n1", "n1", ""])

    assert (with_a_rival(cluster).restart().running(), leftovers(cluster)) == ({"rival": 2}, [])


@pytest.mark.parametrize("kind", [Patch, Delete])
def test_a_crash_amid_the_clean_up_loses_no_room(kind):
    cluster = left_by_yunikorn(nodes=[1, 2])
    cluster.driver("etl", 2, node="n1")
    placeholders(cluster, "etl", "executors", ["n2", "n2"])
    cluster.next_requests(kind, Fate(None, 30, 0))
    assert leftovers(with_a_rival(cluster).restart())

    assert (cluster.restart().holds(), cluster.running(), leftovers(cluster)) == (["n2"] * 2, {"etl": 1}, [])


def test_a_member_does_not_bind_on_top_of_a_placeholder_that_is_slow_to_go():
    cluster = left_by_yunikorn(nodes=[1, 1])
    cluster.driver("etl", 1, node="n1")
    cluster.executors("etl", 1)
    placeholders(cluster, "etl", "executors", ["n2"])
    cluster.next_requests(Delete, Fate(5, 5.1))

    assert with_a_rival(cluster).restart().reason("etl-0") == "WaitingForPodsToLeave"
    assert cluster.run(5).placed() == {"etl-driver": "n1", "etl-0": "n2"}
