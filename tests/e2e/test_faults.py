import pytest

from moorage.lab.proxy import Hold, LoseReply, LoseRequest, Refuse
from moorage.model.kinds import NODE, POD
from tests.e2e.harness import becomes
from tests.fixtures import eventually
from tests.scheduler.cluster import queue

BINDS = "/binding$"


@pytest.fixture
def one_core(cluster):
    cluster.configure(queue("a"))
    cluster.node("n1", cpu=1)


def test_pods_stay_charged_while_their_node_is_deleted_and_made_again(cluster, kube, start):
    cluster.configure(queue("a", cpu=4))
    cluster.node("n1", cpu=8)
    cluster.app("old", 4)
    scheduler = start()
    becomes(lambda: set(cluster.states().values()), {"n1"})

    kube.delete(NODE, "n1")
    becomes(lambda: scheduler.get("nodes"), [])
    assert scheduler.cores("root.a") == 4
    cluster.node("n1", cpu=8)
    becomes(lambda: scheduler.get("node/n1")["available"]["vcore"], 4000)
    cluster.app("new", 4)

    becomes(lambda: list(cluster.states().values()), ["QuotaExceeded"] * 4 + ["n1"] * 4)
    assert scheduler.cores("root.a") == 4


def test_a_deleted_application_leaves_no_charge_even_if_the_watch_missed_it(cluster, kube, proxy, start):
    cluster.configure(queue("a"))
    cluster.node("n1", cpu=3)
    scheduler = start()
    empty = scheduler.books()
    pods = cluster.app("spark", 5)
    becomes(lambda: list(cluster.states().values()), ["n1"] * 3 + ["Unschedulable"] * 2)

    kube.delete(POD, "spark-0", grace_seconds=30)
    kube.delete_many(POD, pods[3:])
    becomes(lambda: (scheduler.cores(), scheduler.cores(field="pendingResource")), (3, 0))
    proxy.silence_watches("pods")
    kube.delete_many(POD, pods)
    proxy.expire_watches("pods")

    becomes(scheduler.books, empty)


def test_another_scheduler_can_overfill_a_node_while_our_bind_is_under_way(cluster, kube, proxy, start):
    cluster.configure(queue("a"))
    cluster.node("n1", cpu=2)
    held = proxy.inject(Hold(), "POST", BINDS, times=1)
    cluster.pod("ours")
    scheduler = start()
    eventually(lambda: held.hits)
    cluster.pod("theirs", cpu=2, scheduler="default-scheduler")
    kube.bind("theirs", "n1")
    assert proxy.release() == [201]
    cluster.pod("next")

    becomes(cluster.states, {"ours": "n1", "theirs": "n1", "next": "Unschedulable"})
    node = scheduler.get("node/n1")
    cores = [node[field]["vcore"] for field in ("allocated", "occupied", "available", "overcommitted")]
    assert (cores, scheduler.cores()) == ([1000, 2000, 0, 1000], 1)

    kube.delete(POD, "theirs")
    becomes(lambda: cluster.state("next"), "n1")


def test_a_refused_bind_keeps_no_place_and_is_tried_again(cluster, kube, proxy, start, one_core):
    proxy.inject(Refuse(403, "denied by policy"), "POST", f"/unlucky{BINDS}")
    unlucky = cluster.pod("unlucky")
    start()
    becomes(cluster.states, {"unlucky": "SchedulerError"})
    assert "denied by policy" in cluster.event(unlucky, "PodBindFailure")[1]

    cluster.pod("other")
    becomes(lambda: cluster.state("other"), "n1")
    proxy.heal()
    kube.delete(POD, "other")
    becomes(cluster.states, {"unlucky": "n1"})


@pytest.mark.parametrize("fault", [LoseRequest(), Refuse(500)], ids=repr)
def test_a_bind_that_came_to_nothing_is_fenced_and_made_again(cluster, proxy, start, one_core, fault):
    proxy.inject(fault, "POST", BINDS, times=1)
    cluster.pod("job")
    scheduler = start()

    becomes(cluster.states, {"job": "n1"})
    becomes(lambda: [each.status for each in proxy.seen(path="/pods/job/")], [0, 200, 201])
    assert scheduler.cores() == 1


def test_a_bind_whose_reply_is_lost_keeps_its_room_while_the_watch_is_behind(cluster, proxy, start):
    cluster.configure(queue("a"))
    cluster.app("job", 2)
    scheduler = start()
    becomes(cluster.states, {"job-0": "Unschedulable", "job-1": "Unschedulable"})
    becomes(lambda: [each.status for each in proxy.seen("PATCH", "/status$")], [200, 200])
    # Once a later pod shows in the books, so have the conditions.
    cluster.pod("marker", cpu=2)
    becomes(lambda: scheduler.cores(field="pendingResource"), 4)
    proxy.silence_watches("pods")
    proxy.inject(LoseReply(), "POST", BINDS, times=1)
    cluster.node("n1", cpu=1)

    # A second fence shows that the room outlasted a backoff.
    becomes(lambda: [each.status for each in proxy.seen(path="/job-0/")][:4], [200, 201, 409, 409])
    assert scheduler.get("application/job")["allocations"][0]["inFlight"]
    proxy.cut_watches("pods")

    eventually(lambda: "inFlight" not in scheduler.get("application/job")["allocations"][0])
    assert cluster.states() == {"job-0": "n1", "job-1": "Unschedulable", "marker": "Unschedulable"}
    assert len(proxy.seen("POST", BINDS)) == 1


def test_a_late_bind_keeps_its_room_until_the_fence_has_defeated_it(cluster, proxy, start, one_core):
    proxy.inject(Refuse(403), "PATCH", "/slow/status")
    late = proxy.inject(Hold(hang_up=True), "POST", BINDS, times=1)
    cluster.pod("slow")
    scheduler = start()
    eventually(lambda: late.hits)
    cluster.pod("next")
    becomes(cluster.states, {"slow": None, "next": "Unschedulable"})
    assert [each["applicationId"] for each in scheduler.get("node/n1")["allocations"]] == ["slow"]

    proxy.heal()
    proxy.inject(Refuse(403), "POST", f"/slow{BINDS}")
    becomes(lambda: cluster.state("next"), "n1")

    assert proxy.release() == [409]
    assert "nodeName" not in cluster.pods()["slow"]["spec"]
    assert scheduler.cores() == 1
