"""The books match the cluster, whatever happens to pods, nodes and binds."""

import random

import pytest

from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind, Patch
from tests.scheduler.cluster import Cluster, Y, queue, user

REFUSED = Fate(arrives=None, status=403)
LOST = Fate(arrives=None, answered=30, status=0)


def test_pods_stay_charged_while_their_node_is_deleted_and_created_again():
    cluster = Cluster(queue("a", cpu=4), nodes=[8])
    cluster.app("old", 4)
    cluster.run().delete("n1", kind="Node")
    assert cluster.run().cores("root.a") == 4

    cluster.node("n1", cpu=8)
    cluster.app("new", 4)

    assert cluster.run().running() == {"old": 4}
    assert (cluster.cores("root.a"), cluster.cores_on("n1")) == (4, 4)


def test_a_deleted_application_leaves_nothing_behind():
    cluster = Cluster(queue("a", cpu=4))
    cluster.app("spark", 6, annotations=user("sue", "dev"))
    cluster.run().delete(*cluster.pods())

    assert cluster.run().is_empty()


@pytest.mark.parametrize("delay", [0, 0.0012, 0.0017, 0.0027, 0.0037, 0.005])
@pytest.mark.parametrize("end", ["delete", "finish"])
def test_a_pod_that_ends_while_its_bind_is_in_flight_leaves_no_charge(delay, end):
    cluster = Cluster(queue("a")).run()
    for number in range(20):
        cluster.app("job", 1, first=number)
        getattr(cluster.run(delay), end)(f"job-{number}")

    assert cluster.run(15).is_empty()
    assert cluster.process.idle


def test_a_node_flap_under_a_bind_that_fails_leaves_the_pod_waiting():
    cluster = Cluster(queue("a"), nodes=[4]).run()
    cluster.next_requests(Bind, Fate(arrives=None, answered=2, status=403))
    cluster.app("job", 1)
    cluster.run().delete("n1", kind="Node")
    cluster.run().node("n1", cpu=4)

    assert (cluster.run().cores(), cluster.cores_on("n1"), cluster.placed()) == (0, 0, {})
    assert cluster.run().placed() == {"job-0": "n1"}


def test_a_bind_that_landed_without_a_reply_keeps_its_room_while_the_watch_lags():
    cluster = Cluster(queue("a"), nodes=[1]).run()
    cluster.next_requests(Bind, Fate(arrives=0.5, answered=30, status=0))
    cluster.app("first", 1)
    cluster.app("second", 1)
    cluster.run(0.1).process.stream("Pod").stall(600)

    assert cluster.run(500).bind_order() == ["first-0"]
    assert cluster.cores_on("n1") == 1
    assert cluster.run(200).placed() == {"first-0": "n1"}


def test_no_timer_frees_the_room_of_a_lost_bind_but_a_fence_does():
    cluster = Cluster(queue("a"), nodes=[1]).run()
    cluster.next_requests(Bind, LOST)
    cluster.next_requests(Patch, *[Fate(arrives=None, status=503)] * 50)
    cluster.app("job", 1)

    assert (cluster.run(300).cores_on("n1"), cluster.bind_order()) == (1, ["job-0"])
    assert cluster.run(300).placed() == {"job-0": "n1"}


def test_a_fenced_bind_that_arrives_late_is_refused():
    cluster = Cluster(queue("a"), nodes=[1]).run()
    cluster.next_requests(Bind, Fate(arrives=40, answered=30, status=504))
    cluster.app("first", 1)
    cluster.run(2).app("second", 1)

    assert cluster.run(120).placed() == {"second-0": "n1"}
    assert cluster.cores_on("n1") == 1


def test_a_refused_bind_frees_its_room_and_backs_off_from_one_second_to_ten():
    cluster = Cluster(queue("a"), nodes=[1]).run()
    cluster.next_requests(Bind, *[REFUSED] * 6)
    cluster.app("job", 1)

    attempts = [len(cluster.run(seconds).bind_order()) for seconds in (0.5, 1, 2, 4, 8, 10)]

    assert attempts == [1, 2, 3, 4, 5, 6]
    assert (cluster.cores(), cluster.reason("job-0")) == (0, "SchedulerError")
    assert "an injected fault" in cluster.notices("PodBindFailure")[0]
    assert cluster.run(10).placed() == {"job-0": "n1"}


def test_a_bind_of_a_stale_pod_is_repeated_on_the_fresh_one_at_once():
    cluster = Cluster(queue("a")).run()
    cluster.next_requests(Bind, Fate(arrives=0.1, answered=0.101))
    cluster.app("job", 1)
    cluster.run(0.05).patch("job-0", {"metadata": {"labels": {"edited": "yes"}}})

    assert cluster.run(0.1).placed() == {"job-0": "n1"}
    assert cluster.notices("PodBindFailure") == []


def test_a_pod_keeps_its_turn_while_its_condition_is_being_written():
    cluster = Cluster(queue("a"), nodes=[]).run()
    cluster.next_requests(Patch, Fate(arrives=2, answered=3))
    cluster.app("first", 1)
    cluster.run(1).app("second", 1)
    cluster.run(0.1).node("n1", cpu=1)

    assert cluster.run(0.5).bind_order() == []
    assert cluster.run(5).placed() == {"first-0": "n1"}


@pytest.mark.parametrize("lowered_in", ["the queue file", "the namespace"])
def test_a_pod_that_only_keeps_its_turn_gives_its_application_no_slot_under_a_lowered_limit(lowered_in):
    by_namespace = [{"name": "tag", "value": "namespace", "create": True}]
    cluster = Cluster(rules=by_namespace, nodes=[1]).run()
    cluster.app("old", 1)
    cluster.run().next_requests(Patch, Fate(arrives=5, answered=6))
    cluster.app("new", 1)
    cluster.run(1).node("n2", cpu=2)
    assert cluster.run(0.5).cores_on("n2") == 1

    if lowered_in == "the namespace":
        cluster.namespace("default", {Y + "namespace.maxApps": "1"})
    else:
        cluster.configure(queue("default", maxapplications=1), rules=by_namespace)
    cluster.run(0.5).app("new", 1, first=1)

    assert cluster.run(20).bind_order() == ["old-0"]
    cluster.finish("old-0")
    assert cluster.run().running() == {"new": 2}


def test_another_schedulers_pod_takes_room_on_its_node_and_none_in_a_queue():
    cluster = Cluster(queue("a"), nodes=[4]).run()
    foreign = cluster.pod("foreign", cpu=3, scheduler="default-scheduler", queue="root.a")
    cluster.store.bind(foreign, "n1")
    cluster.run().app("job", 2)

    assert cluster.run().placed() == {"foreign": "n1", "job-0": "n1"}
    assert (cluster.cores(), cluster.cores_on("n1")) == (1, 4)


def test_another_schedulers_waiting_pod_is_left_alone():
    cluster = Cluster(queue("a")).run()
    before = cluster.pod("foreign", scheduler="default-scheduler")

    assert cluster.run(5).get("foreign") == before


def test_an_over_full_node_takes_nothing_until_it_has_room_again():
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.app("job", 4)
    cluster.run().pod("foreign", cpu=2, scheduler="default-scheduler", node="n1")
    cluster.app("late", 1)
    assert cluster.run().cores_on("n1") == 6

    cluster.finish("job-0", "job-1")
    assert "late-0" not in cluster.run().placed()
    cluster.finish("job-2")
    assert "late-0" in cluster.run().placed()


def test_pods_seen_before_their_node_count_against_it():
    cluster = Cluster(queue("a"), nodes=[]).run()
    cluster.pod("foreign", cpu=4, scheduler="default-scheduler", node="n1")
    cluster.app("job", 1)
    cluster.run().node("n1", cpu=4)

    assert cluster.run().marked() == ["job-0"]


def test_a_terminating_pod_is_charged_until_it_is_gone():
    cluster = Cluster(queue("a", cpu=1))
    cluster.app("job", 2)
    cluster.run().delete("job-0", grace=30)
    assert list(cluster.run().placed()) == ["job-0"]

    cluster.delete("job-0")
    assert list(cluster.run().placed()) == ["job-1"]


def test_finished_pods_cost_nothing_before_or_after_a_restart():
    cluster = Cluster(queue("a", cpu=2))
    cluster.app("job", 2)
    cluster.run().finish("job-0")
    cluster.finish("job-1", phase="Failed")

    assert cluster.run().is_empty()
    assert cluster.restart().is_empty()


def test_a_name_reused_while_the_watch_was_down_swaps_the_charge_in_one_step():
    cluster = Cluster(queue("a"), nodes=[3])
    cluster.pod("web", cpu=2, scheduler="default-scheduler", node="n1")
    cluster.app("job", 1, cpu=2)
    cluster.run().process.stream("Pod").relist(after=5)
    cluster.delete("web")
    cluster.pod("web", cpu=3, scheduler="default-scheduler", node="n1")

    assert (cluster.run(10).cores_on("n1"), cluster.bind_order()) == (3, [])


def test_what_a_relist_lacks_is_deleted():
    cluster = Cluster(queue("a"))
    cluster.app("job", 3)
    cluster.run().process.stream("Pod").relist(after=5)
    cluster.delete(*cluster.pods())

    assert cluster.run(10).is_empty()


@pytest.mark.parametrize("seed", range(8))
def test_a_restart_gives_the_same_books_in_any_list_order(seed):
    cluster = Cluster(queue("a", cpu=4), queue("b"))
    cluster.process.kill()
    cluster.pod("z-driver", app="pi", queue="root.a", node="n1", annotations=user("sue"))
    cluster.run(2).app("pi", 5, queue="root.b")
    cluster.pod("a-executor", app="pi", node="n1")
    cluster.network.order = lambda objects: random.Random(seed).sample(objects, len(objects))

    before = cluster.restart().entries()

    assert (cluster.cores("root.a", "user", "sue"), cluster.cores("root.b")) == (4, 0)
    assert cluster.restart().entries() == before


def test_nothing_is_bound_before_every_watch_has_synced():
    cluster = Cluster(queue("a"), nodes=[1])
    cluster.app("job", 1)
    cluster.process.stream("Namespace").stall(10)

    assert cluster.run(9).requests() == []
    assert cluster.run(2).placed() == {"job-0": "n1"}


def test_a_resize_changes_the_charge():
    cluster = Cluster(queue("a", cpu=4))
    cluster.app("job", 1)
    container = {"name": "main", "resources": {"requests": {"cpu": "6"}}}
    cluster.run().patch("job-0", {"spec": {"containers": [container]}})

    assert (cluster.run().cores("root.a"), cluster.cores_on("n1")) == (6, 6)


def test_a_pod_that_cannot_be_read_is_reported_and_stops_nothing():
    cluster = Cluster(queue("a"))
    cluster.app("bad", 1, cpu="lots")
    cluster.app("huge", 1, cpu="1e30")
    cluster.app("good", 1)

    assert cluster.run().running() == {"good": 1}
    assert "'lots' is not a quantity" in cluster.notices("Unreadable")[0]
    assert cluster.marked() == ["huge-0"]


def test_an_idle_scheduler_asks_for_no_wakeup_and_a_restart_writes_nothing():
    cluster = Cluster(queue("a", cpu=6), nodes=[4], settings={"health.checkInterval": "0s"})
    cluster.app("job", 10)
    written = len(cluster.run(5).requests())

    assert cluster.process.controller.next_wakeup() is None
    assert len(cluster.restart().run(60).requests()) == written
