"""Holds keep the room of members that do not exist yet. Each is used once, and none outlives its gang."""

import pytest

from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind
from tests.scheduler.cluster import Cluster, queue, user

REFUSED = Fate(arrives=None, status=403)
LOST = Fate(arrives=None, answered=0.5, status=0)
LANDS_UNHEARD = Fate(answered=0.5, status=0)
LANDS_TOO_LATE = Fate(arrives=0.7, answered=0.5, status=504)
UPSETS = {
    "deleted": lambda cluster, node: cluster.delete(node, kind="Node"),
    "cordoned": lambda cluster, node: cluster.patch(node, {"spec": {"unschedulable": True}}, "Node"),
    "tainted": lambda cluster, node: cluster.patch(
        node, {"spec": {"taints": [{"key": "broken", "effect": "NoSchedule"}]}}, "Node"
    ),
    "shrunk": lambda cluster, node: cluster.patch(node, {"status": {"allocatable": {"cpu": "1"}}}, "Node"),
    "taken": lambda cluster, node: cluster.pod("alien-0", node=node, scheduler="default-scheduler"),
}


def one_hold_on_n2(**fields):
    cluster = Cluster(queue("a", **fields), queue("b"), nodes=[1, 2])
    cluster.driver("etl", 1, executor_cpu=2)
    assert cluster.run().holds() == ["n2"]
    return cluster


def test_holds_count_against_the_queue_the_user_and_the_node():
    cluster = Cluster(queue("a", cpu=4), queue("b"), nodes=[5])
    cluster.driver("etl", 3, annotations=user("ann"))
    cluster.run().app("same", 1, priority=100)
    cluster.app("other", 2, "root.b", priority=100)

    assert cluster.run().running() == {"etl": 1, "other": 1}
    assert (cluster.reason("same-0"), cluster.reason("other-1")) == ("QuotaExceeded", "Unschedulable")
    assert cluster.cores("root.a") == cluster.cores("root.a", "user", "ann") == 4
    cluster.executors("etl", 3)
    assert (cluster.run().running(), cluster.holds(), cluster.cores()) == ({"etl": 4, "other": 1}, [], 5)


def test_a_member_takes_its_hold_even_under_a_lowered_maximum():
    cluster = one_hold_on_n2(cpu=3)
    cluster.configure(queue("a", cpu=1))
    cluster.run().executors("etl", 2, cpu=2)

    assert cluster.run().placed() == {"etl-driver": "n1", "etl-0": "n2"}


def test_a_member_waits_with_its_hold_while_its_queue_is_gone():
    cluster = one_hold_on_n2()
    cluster.configure(queue("b"))
    cluster.run().executors("etl", 1, cpu=2)

    assert (cluster.run().reason("etl-0"), cluster.cores("root.a")) == ("QueueDraining", 3)
    cluster.configure(queue("a"))
    assert (cluster.run().running(), cluster.holds()) == ({"etl": 2}, [])


@pytest.mark.parametrize("upset", UPSETS)
def test_a_hold_moves_when_its_node_is_lost_or_taken(upset):
    cluster = one_hold_on_n2()
    cluster.node("n3", cpu=2)
    UPSETS[upset](cluster.run(), "n2")

    assert (cluster.run().holds(), cluster.cores("root.a")) == (["n3"], 3)


@pytest.mark.parametrize("upset", UPSETS)
def test_a_hold_with_nowhere_to_go_keeps_its_quota_and_gets_the_next_room(upset):
    cluster = one_hold_on_n2()
    UPSETS[upset](cluster, "n2")
    cluster.run().app("rival", 1, "root.b", cpu=2, priority=100)

    assert (cluster.run().holds(), cluster.cores("root.a")) == ([""], 3)
    cluster.node("n3", cpu=2)
    assert cluster.run().holds() == ["n3"]


def test_only_as_many_holds_move_as_a_foreign_pod_displaces():
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.driver("etl", 3)
    UPSETS["taken"](cluster.run(), "n1")

    assert cluster.run().holds() == ["", "n1", "n1"]
    cluster.delete("alien-0")
    assert cluster.run().holds() == ["n1"] * 3


def test_a_hold_without_a_node_is_not_starved_by_small_pods():
    cluster = one_hold_on_n2()
    cluster.node("n3", cpu=2)
    cluster.run().app("small", 6, "root.b")
    cluster.run().delete("n2", kind="Node")
    cluster.run().finish("small-0")
    cluster.run().finish("small-1")

    assert cluster.run().holds() == ["n3"]


@pytest.mark.parametrize("fate", [Fate(0.3, 0.4), REFUSED, LOST], ids=["lands", "refused", "lost"])
def test_a_member_whose_node_goes_during_its_bind_is_placed_once_and_charged_once(fate):
    cluster = one_hold_on_n2()
    cluster.next_requests(Bind, fate)
    cluster.executors("etl", 1, cpu=2)
    cluster.run(0.1).delete("n2", kind="Node")
    cluster.node("n3", cpu=2)

    node = "n2" if fate.arrives else "n3"
    assert cluster.run(5).placed() == {"etl-driver": "n1", "etl-0": node}
    assert (cluster.holds(), cluster.cores(), cluster.cores_on(node)) == ([], 3, 2)


@pytest.mark.parametrize("fate", [REFUSED, LOST, LANDS_UNHEARD, LANDS_TOO_LATE])
@pytest.mark.parametrize("failing", [1, 3])
def test_a_member_whose_bind_fails_keeps_its_room(fate, failing):
    cluster = Cluster(queue("a"), queue("b"), nodes=[3])
    cluster.next_requests(Bind, *[fate] * failing)
    cluster.gang("job", 3)
    cluster.run(0.1).app("rival", 1, "root.b", priority=100)

    for _ in range(30):
        assert cluster.run(0.1).cores("root.a") == cluster.cores_on("n1") == 3
    assert (cluster.running(), cluster.holds()) == ({"job": 3}, [])


def test_a_member_deleted_before_its_bind_lands_leaves_its_hold_to_the_next():
    cluster = one_hold_on_n2()
    cluster.next_requests(Bind, Fate(0.3, 0.4))
    cluster.executors("etl", 1, cpu=2)
    cluster.run(0.1).delete("etl-0")

    assert cluster.run().holds() == ["n2"]


def test_a_driver_whose_bind_was_refused_waits_again_if_its_executors_room_is_lost():
    cluster = Cluster(queue("a"), nodes=[1, 2])
    cluster.next_requests(Bind, REFUSED)
    cluster.driver("etl", 1, executor_cpu=2)
    cluster.run(0.1).delete("n2", kind="Node")

    assert (cluster.run(5).placed(), cluster.holds()) == ({}, [])
    cluster.node("n3", cpu=2)
    assert (cluster.run().running(), cluster.holds()) == ({"etl": 1}, ["n3"])
    assert cluster.restart().holds() == ["n3"]


def test_a_member_larger_than_its_hold_is_charged_its_true_size_and_told():
    cluster = Cluster(queue("a"), nodes=[3])
    cluster.driver("etl", 2, style="Hard")
    cluster.run().node("n2", cpu=2)
    cluster.executors("etl", 2, cpu=2, memory="1Gi")

    assert (cluster.run().running(), cluster.holds(), cluster.cores()) == ({"etl": 3}, [], 5)
    assert (cluster.cores_on("n1"), cluster.cores_on("n2")) == (3, 2)
    assert sum("more than its task group declares" in each for each in cluster.notices("GangScheduling")) == 2


@pytest.mark.parametrize(("most", "node", "reason"), [(3, 9, "QuotaExceeded"), (9, 3, "Unschedulable")])
def test_larger_members_break_no_limit_and_do_not_block_each_other(most, node, reason):
    cluster = Cluster(queue("a", cpu=most), nodes=[node])
    cluster.driver("etl", 2)
    cluster.run().executors("etl", 2, cpu=2)

    assert (cluster.run().running(), cluster.cores()) == ({"etl": 2}, 3)
    assert [cluster.reason(name) for name in cluster.pods() if name not in cluster.placed()] == [reason]


def test_a_member_with_a_selector_that_its_group_lacks_goes_where_it_may():
    cluster = one_hold_on_n2()
    cluster.node("ssd", cpu=2, labels={"disk": "ssd"})
    cluster.executors("etl", 1, cpu=2, nodeSelector={"disk": "ssd"})

    assert (cluster.run().placed()["etl-0"], cluster.holds()) == ("ssd", [])


def test_a_smaller_member_frees_the_rest_of_its_hold():
    cluster = one_hold_on_n2()
    cluster.app("other", 1, "root.b")
    cluster.run().executors("etl", 1)

    assert cluster.run().running() == {"etl": 2, "other": 1}


@pytest.mark.parametrize("leave", [Cluster.finish, Cluster.delete])
@pytest.mark.parametrize("lifetime", [0.0035, 0.01, 5])
def test_a_hold_does_not_come_back_when_its_executor_exits(leave, lifetime):
    cluster = Cluster(queue("a"))
    cluster.driver("etl", 3)
    cluster.run().executors("etl", 1)
    assert "etl-0" in cluster.run(lifetime).placed()

    leave(cluster, "etl-0")

    assert (len(cluster.run().holds()), cluster.cores()) == (2, 3)
    assert len(cluster.restart().holds()) == 2


@pytest.mark.parametrize(
    "end",
    [Cluster.finish, Cluster.delete, lambda cluster, name: cluster.delete(name, grace=30)],
    ids=["finished", "deleted", "terminating"],
)
def test_holds_go_as_soon_as_the_driver_does(end):
    cluster = one_hold_on_n2()
    cluster.app("next", 1, "root.b", cpu=2)
    end(cluster.run(), "etl-driver")

    assert (cluster.run(0.1).holds(), cluster.placed()["next-0"]) == ([], "n2")
    cluster.delete(*cluster.pods())
    assert cluster.run().is_empty()


def test_a_waiting_gangs_reservation_goes_with_its_first_pod():
    cluster = Cluster(queue("a"), nodes=[2])
    cluster.app("old", 1)
    cluster.run().driver("etl", 1)
    assert cluster.run(2).reserved() == ["n1"]

    cluster.delete("etl-driver", "old-0")

    assert (cluster.run(0.1).reserved(), cluster.pods(), cluster.is_empty()) == ([], {}, True)


def test_a_hold_that_comes_back_to_a_node_cordoned_meanwhile_moves():
    cluster = Cluster(queue("a"), nodes=[1, 1])
    cluster.driver("etl", 1)
    cluster.run().next_requests(Bind, Fate(arrives=None, answered=2, status=403))
    (node,) = cluster.holds()
    cluster.node("n3", cpu=1)
    cluster.executors("etl", 1)
    cluster.run().patch(node, {"spec": {"unschedulable": True}}, kind="Node")

    assert cluster.run(1.5).holds() == ["n3"]
