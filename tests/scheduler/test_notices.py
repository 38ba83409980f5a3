"""The reasons and actions of Kubernetes Events that users' filters match on."""

from moorage.lab import manifests
from moorage.model.commands import Notify
from tests.scheduler.cluster import Cluster, Y, queue


def actions(cluster):
    notices = [each for each in cluster.commands if isinstance(each, Notify)]
    return [(each.action, each.warning) for each in notices if each.reason == "GangScheduling"]


def test_a_node_is_announced_when_it_joins_or_leaves_but_not_at_start_up_or_on_a_change():
    cluster = Cluster(queue("a"), nodes=[4]).run()
    cluster.node("n2")
    cluster.run().apply(manifests.node("n2", cpu=8))
    cluster.run().delete("n1", kind="Node")
    cluster.run().restart()

    assert cluster.notices("NodeAccepted") == ["Node n2 has joined the scheduler"]
    assert cluster.notices("NodeDeleted") == ["Node n1 has left the scheduler"]


def test_a_gang_that_starts_and_one_that_times_out_bear_yunikorns_actions():
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.gang("whole", 2)
    cluster.run()
    assert actions(cluster) == [("GangReservationComplete", False)]

    cluster.gang("late", 4, timeout=5)

    assert actions(cluster.run(10))[1:] == [("PlaceHolderTimeOut", True)]


def test_faulty_task_groups_bear_yunikorns_action():
    cluster = Cluster(queue("a")).run()
    cluster.pod("p", queue="root.a", annotations={Y + "task-groups": "["})

    assert actions(cluster.run()) == [("TaskGroupsError", True)]
