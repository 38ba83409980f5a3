import json

from moorage.lab import manifests
from moorage.lab.manifests import task_group
from moorage.model.kinds import NODE
from tests.e2e.harness import becomes
from tests.scheduler.cluster import Y, queue

EXECUTOR = manifests.gang(member_of="executors")


def record(pod):
    return json.loads(pod["metadata"]["annotations"]["moorage.io/gang"])


def test_room_for_three_of_four_binds_nothing_and_two_gangs_of_six_run_in_turn(cluster, start):
    cluster.configure(queue("a"))
    cluster.node("n1", cpu=3)
    cluster.gang("four", 4)
    scheduler = start()
    becomes(cluster.tally, {"Unschedulable": 4})
    assert "room for 3 of 4 members" in cluster.message("four-0")
    assert scheduler.cores() == 0

    cluster.finish(*cluster.pods())
    cluster.node("n2", cpu=5)
    first = cluster.gang("first", 6)
    cluster.gang("second", 6)
    becomes(lambda: cluster.tally("second"), {"Unschedulable": 6})
    becomes(lambda: cluster.tally("first"), {"n1": 3, "n2": 3})
    assert cluster.event(first[0], "GangScheduling") == (
        "Normal",
        "Room is held for all 6 members of the gang, on 2 nodes",
    )

    cluster.finish("first-0", "first-1", "first-2")
    becomes(scheduler.cores, 3)
    assert cluster.tally("second") == {"Unschedulable": 6}
    cluster.finish("first-3")
    becomes(lambda: cluster.tally().keys(), {"n1", "n2"})
    assert scheduler.cores() == 8


def test_a_drivers_holds_show_survive_a_kill_move_with_their_node_and_are_used_once(
    cluster, kube, plane, start
):
    cluster.configure(queue("a", cpu=7))
    cluster.node("drivers", cpu=1, labels={"pool": "drivers"})
    cluster.node("n1", cpu=6, labels={"pool": "executors"})
    pool = {"nodeSelector": {"pool": "executors"}}
    cluster.driver("etl", task_group("executors", 3, cpu=2, **pool))
    first = start()
    becomes(lambda: (cluster.state("etl"), first.holds("etl")), ("drivers", ["n1"] * 3))
    cluster.pod("etl-1", app="etl", cpu=2, annotations=EXECUTOR, **pool)
    cluster.pod("other")
    becomes(cluster.states, {"etl": "drivers", "etl-1": "n1", "other": "QuotaExceeded"})
    assert (first.cores(), first.cores(field="heldResource")) == (7, 4)
    assert first.get("node/n1")["held"] == {"vcore": 4000, "pods": 2}
    becomes(lambda: record(cluster.pods()["etl"])["nodes"], [["n1", 2]])
    cluster.finish("etl-1")
    becomes(lambda: cluster.state("other"), "n1")

    first.kill()
    cluster.node("n2", cpu=4, labels={"pool": "executors"})
    second = start()

    assert second.holds("etl") == ["n1"] * 2
    assert second.get("application/etl")["gang"]["openSlots"] == 2
    assert second.audit(plane) == ([], {"passed"})

    kube.delete(NODE, "n1")
    becomes(lambda: second.holds("etl"), ["n2"] * 2)
    cluster.pod("etl-2", app="etl", cpu=2, annotations=EXECUTOR, **pool)
    becomes(lambda: (cluster.state("etl-2"), second.holds("etl")), ("n2", ["n2"]))
    cluster.finish("etl", "etl-2")
    becomes(second.cores, 1)


def test_at_the_timeout_a_hard_gang_fails_and_a_soft_one_runs_what_fits(cluster, start):
    cluster.configure(queue("a"))
    cluster.node("n1", cpu=2)
    hard = cluster.gang("hard", 3, style="Hard", timeout=1)
    cluster.gang("soft", 3, timeout=1)
    scheduler = start()

    becomes(cluster.tally, {"Failed": 3, "n1": 2, "Unschedulable": 1})

    assert cluster.tally("hard") == {"Failed": 3}
    assert cluster.pods()["hard-0"]["status"]["reason"] == "ResourceReservationTimeout"
    assert "its style is Hard and its timeout 1 s" in cluster.event(hard[1], "ApplicationFailed")[1]
    assert scheduler.get("application/soft")["gang"]["state"] == "Soft"
    becomes(lambda: [app["applicationState"] for app in scheduler.get("applications/completed")], ["Failed"])


def test_yunikorns_placeholders_go_and_their_gang_keeps_the_room(cluster, start):
    def placeholder(app, number, node):
        marks = {f"internal.{Y}placeholder": "true", **EXECUTOR}
        name = f"tg-{app}-executors-{number:010}"
        cluster.pod(name, app=app, cpu=2, node=node, annotations=marks, terminationGracePeriodSeconds=0)

    cluster.configure(queue("a"))
    cluster.node("n1", cpu=3)
    cluster.node("n2", cpu=2)
    cluster.pod("eager", cpu=2)
    cluster.driver("etl", task_group("executors", 2, cpu=2), node="n1")
    placeholder("etl", 1, "n1")
    placeholder("etl", 2, "n2")
    placeholder("gone", 3, "")
    scheduler = start()

    becomes(cluster.states, {"eager": "Unschedulable", "etl": "n1"})
    becomes(lambda: (scheduler.holds("etl"), scheduler.cores()), (["n1", "n2"], 5))
    cluster.app("etl", 2, cpu=2, annotations=EXECUTOR)
    becomes(cluster.tally, {"Unschedulable": 1, "n1": 2, "n2": 1})
    assert cluster.state("eager") == "Unschedulable"
