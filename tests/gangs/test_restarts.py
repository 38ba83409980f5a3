"""A restart at any moment, with the objects listed in any order, leaves a gang as it was."""

import pytest

from moorage.lab import manifests
from moorage.lab.manifests import task_group
from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind
from tests.gangs.builders import ORDERS, record
from tests.scheduler.cluster import Cluster, queue

in_any_order = pytest.mark.parametrize("order", ORDERS)


@in_any_order
@pytest.mark.parametrize("arrived", [0, 2, 4])
def test_holds_survive_on_the_same_nodes_and_nothing_is_written(order, arrived):
    cluster = Cluster(queue("a"), queue("b"), nodes=[2, 2, 1])
    cluster.driver("etl", 4)
    cluster.run().app("rival", 1, "root.b", priority=100)
    cluster.executors("etl", arrived)
    entries, requests = cluster.run(5).entries(), cluster.requests()
    cluster.network.order = ORDERS[order]

    assert len(cluster.restart().run(5).holds()) == 4 - arrived
    assert (cluster.entries(), cluster.requests()) == (entries, requests)


@pytest.mark.parametrize("binds", range(16), ids="{:04b}".format)
def test_whichever_binds_landed_before_a_crash_the_gang_ends_up_whole(binds):
    cluster = Cluster(queue("a"), queue("b"), nodes=[3, 3])
    cluster.next_requests(Bind, *(Fate(0.001 if binds >> n & 1 else None, 30, 0) for n in range(4)))
    cluster.gang("job", 6, pods=4)
    cluster.run(0.1).app("rival", bool(binds), "root.b", priority=100)

    assert (cluster.restart().running(), len(cluster.holds()), cluster.cores()) == ({"job": 4}, 2, 6)


@pytest.mark.parametrize("milliseconds", range(1, 9))
def test_a_crash_while_executors_arrive_leaves_the_right_number_of_holds(milliseconds):
    cluster = Cluster(queue("a"))
    cluster.driver("etl", 5)
    cluster.run().executors("etl", 3)

    assert (cluster.run(milliseconds / 1000).restart().running(), len(cluster.holds())) == ({"etl": 4}, 2)


@in_any_order
def test_a_half_reserved_gang_keeps_its_room_and_completes(order):
    cluster = Cluster(queue("a"), queue("b"), nodes=[4])
    cluster.app("old", 2, "root.b")
    cluster.run().driver("etl", 3)
    cluster.run().app("small", 2, "root.b")
    cluster.network.order = ORDERS[order]

    assert cluster.run().restart().running() == {"old": 2}
    cluster.node("n2", cpu=2)
    assert (cluster.run().running(), len(cluster.holds())) == ({"old": 2, "etl": 1}, 3)


@pytest.mark.parametrize("leave", [Cluster.finish, Cluster.delete])
@pytest.mark.parametrize("arrived", [2, 3])
def test_executors_that_exit_while_we_are_down_bring_no_hold_back(leave, arrived):
    cluster = Cluster(queue("a"))
    cluster.driver("etl", 3)
    cluster.run().executors("etl", arrived)
    cluster.run(2).process.kill()
    leave(cluster, *(f"etl-{number}" for number in range(arrived)))

    assert len(cluster.restart().holds()) == 3 - arrived


@in_any_order
@pytest.mark.parametrize("killed", [False, True])
def test_a_jobs_holds_outlive_its_first_pod(order, killed):
    cluster = Cluster(queue("a"))
    cluster.gang("job", 5, pods=3)
    cluster.network.order = ORDERS[order]
    cluster.run(2)
    if killed:
        cluster.process.kill()
    cluster.delete("job-0", "job-2")

    assert (cluster.run(2).restart().holds(), cluster.cores()) == (["n1"] * 2, 3)


def test_a_hold_whose_room_went_while_we_were_down_moves():
    cluster = Cluster(queue("a"), nodes=[1, 2, 2, 2])
    cluster.driver("etl", 3, executor_cpu=2)
    cluster.run().process.kill()
    cluster.delete("n2", kind="Node")
    cluster.patch("n3", {"spec": {"unschedulable": True}}, "Node")
    cluster.pod("alien", node="n4", scheduler="default-scheduler")
    cluster.node("n5", cpu=4)

    assert cluster.restart().holds() == cluster.run(2).restart().holds() == ["", "n5", "n5"]


def test_a_pod_made_from_a_copy_of_a_running_driver_gets_no_head_start():
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.driver("etl", 2)
    annotations = cluster.run().get("etl-driver")["metadata"]["annotations"]
    cluster.pod("copy-driver", app="copy", queue="root.a", annotations=annotations)

    assert record(cluster, "copy-driver")["state"] == "Started"
    assert (cluster.run().restart().running(), len(cluster.holds())) == ({"etl": 1}, 2)


def test_a_gang_declared_anew_while_it_waits_is_judged_as_it_now_stands():
    cluster = Cluster(queue("a"), nodes=[3])
    cluster.driver("etl", 5)
    smaller = manifests.gang(task_group("driver", 1), task_group("executors", 2))
    cluster.run(2).patch("etl-driver", {"metadata": {"annotations": smaller}})

    assert (cluster.run().running(), len(cluster.holds()), cluster.signals()) == ({"etl": 1}, 2, [])
    assert len(cluster.restart().holds()) == 2
