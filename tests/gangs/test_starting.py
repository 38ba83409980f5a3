"""A gang starts whole or not at all, judged on quota, user limits and nodes together."""

import pytest

from moorage.lab import manifests
from moorage.lab.manifests import task_group
from moorage.scheduler.gangs.record import Record, State, annotation
from tests.gangs.builders import GPU, GPU_TAINT, ON_GPU, declare, failed, limit
from tests.scheduler import operators
from tests.scheduler.cluster import Cluster, queue, user

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
FAIR = {"application.sort.policy": "fair"}


def in_zone(zone):
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}


def test_with_room_for_three_of_four_nothing_binds_and_each_pod_says_so():
    cluster = Cluster(queue("a"), nodes=[3])
    cluster.gang("job", 4)

    assert (cluster.run(5).placed(), cluster.cores(), len(cluster.marked())) == ({}, 0, 4)
    assert "room for 3 of 4 members" in cluster.condition("job-3")["message"]
    cluster.node("n2", cpu=1)
    assert cluster.run().running() == {"job": 4}


@pytest.mark.parametrize("properties", [None, FAIR], ids=["fifo", "fair"])
@pytest.mark.parametrize("room", [{"nodes": [4, 4]}, {"cpu": 8}], ids=["nodes", "quota"])
def test_two_gangs_of_six_on_eight_cores_run_one_after_the_other(room, properties):
    cluster = Cluster(queue("a", cpu=room.get("cpu"), properties=properties), nodes=room.get("nodes"))
    cluster.gang("first", 6)
    cluster.gang("second", 6)

    assert cluster.run(5).running() == {"first": 6}
    cluster.finish("first-0", "first-1", "first-2")
    assert cluster.run(5).running() == {"first": 3}
    cluster.finish("first-3")
    assert cluster.run().running() == {"first": 2, "second": 6}


def test_a_driver_starts_only_once_its_executors_have_room():
    cluster = Cluster(queue("a"), nodes=[3])
    cluster.driver("one", 1, executor_cpu=2)
    cluster.driver("two", 1, executor_cpu=2)

    assert cluster.run().running() == {"one": 1}
    cluster.executors("one", 1, cpu=2)
    assert cluster.run().running() == {"one": 2}
    cluster.finish("one-driver", "one-0")
    assert (cluster.run().running(), cluster.holds()) == ({"two": 1}, ["n1"])


@pytest.mark.parametrize(
    ("short", "message"),
    [
        ({"parent": 5}, "Queue root.p is limited to 5 vcore, and its gang needs 4"),
        ({"leaf": 5}, "Queue root.p.a is limited to 5 vcore, and its gang needs 4"),
        ({"user": 5}, "User ann in queue root.p.a is limited to 5 vcore"),
        ({"group": 5}, "Group dev in queue root.p is limited to 5 vcore"),
        ({"apps": 1}, "Queue root.p.a is limited to 1 running application"),
        ({"node": 5}, "The pod's gang is within quota, but the nodes cannot take all of it"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_any_one_limit_that_is_short_keeps_the_whole_gang_waiting(short, message):
    room = {"parent": 6, "leaf": 6, "user": 6, "group": 6, "apps": 2, "node": 6} | short
    leaf = None if "parent" in short else room["leaf"]
    own = [limit(room["user"], users=["ann"])] if "user" in short else []
    shared = [limit(room["group"], groups=["dev"])] if "group" in short else []
    child = queue("a", cpu=leaf, maxapplications=room["apps"], limits=own)
    cluster = Cluster(queue("p", child, cpu=room["parent"], limits=shared), nodes=[room["node"]])
    cluster.app("old", 2, "root.p.a", annotations=user("ann", "dev"))
    cluster.run().driver("etl", 3, "root.p.a", annotations=user("ann", "dev"))

    assert (cluster.run().running(), cluster.holds()) == ({"old": 2}, [])
    assert cluster.condition("etl-driver")["message"].startswith(message)
    cluster.finish("old-0", "old-1")
    assert (cluster.run().running(), cluster.holds()) == ({"etl": 1}, ["n1"] * 3)


def test_gangs_that_arrive_together_do_not_share_the_last_application_slot():
    cluster = Cluster(queue("a", maxapplications=2))
    for name in ("a", "b", "c"):
        cluster.gang(name, 2)

    assert cluster.run().running() == {"a": 2, "b": 2}


def test_each_group_gets_the_nodes_that_its_own_constraints_allow():
    cluster = Cluster(queue("a"), nodes=[100])
    cluster.node("east", cpu=2, labels={"zone": "east"})
    cluster.node("tainted", cpu=100, labels=GPU | {"zone": "east"}, taints=[{**GPU_TAINT, "key": "other"}])
    groups = task_group("trainers", 2, **ON_GPU), task_group("readers", 2, **in_zone("east"))
    declare(cluster, "ml", task_group("driver", 1), *groups)

    assert cluster.run().placed() == {}
    assert "group trainers" in cluster.condition("ml-driver")["message"]
    cluster.node("gpu", cpu=2, labels=GPU, taints=[GPU_TAINT])
    assert (cluster.run().placed(), cluster.holds()) == ({"ml-driver": "n1"}, ["east"] * 2 + ["gpu"] * 2)
    cluster.app("ml", 1, annotations=manifests.gang(member_of="trainers"), **ON_GPU)
    cluster.app("ml", 1, first=1, annotations=manifests.gang(member_of="readers"), **in_zone("east"))
    assert cluster.run().placed() == {"ml-driver": "n1", "ml-0": "gpu", "ml-1": "east"}
    assert cluster.holds() == ["east", "gpu"]


def test_a_driver_leaves_the_only_node_that_suits_its_executor():
    cluster = Cluster(queue("a"), nodes=[4, 1])
    cluster.driver("etl", 1, executor_cpu=4)

    assert (cluster.run().placed(), cluster.holds()) == ({"etl-driver": "n2"}, ["n1"])


def test_members_with_one_host_port_need_a_node_each():
    cluster = Cluster(queue("a"), nodes=[4, 4])
    container = {"name": "main", "ports": [{"hostPort": 80}], "resources": {"requests": {"cpu": "1"}}}
    cluster.gang("job", 3, containers=[container])

    assert cluster.run().placed() == {}
    cluster.node("n3")
    assert sorted(cluster.run().placed().values()) == ["n1", "n2", "n3"]


@pytest.mark.parametrize("member_of", ["", "misspelt"])
def test_a_driver_that_names_no_declared_group_needs_room_beside_the_gang(member_of):
    cluster = Cluster(queue("a"), nodes=[2])
    declare(cluster, "etl", task_group("executors", 2), member_of=member_of)

    assert cluster.run().placed() == {}
    cluster.node("n2", cpu=1)
    assert (cluster.run().running(), len(cluster.holds())) == ({"etl": 1}, 2)
    assert any("'misspelt' is not declared" in each for each in cluster.notices("GangScheduling")) == bool(
        member_of
    )
    assert len(cluster.restart().holds()) == 2


def test_members_beyond_the_minimum_wait_for_the_gang_and_then_go_one_by_one():
    cluster = Cluster(queue("a"), nodes=[2])
    cluster.gang("job", 3, pods=6)

    assert cluster.run().marked() == ["job-0", "job-1", "job-2"]
    assert cluster.reason("job-3") == "WaitingForGang"
    cluster.node("n2", cpu=2)
    assert (cluster.run().running(), cluster.marked()) == ({"job": 4}, ["job-4", "job-5"])


def test_a_pod_of_no_group_waits_for_the_gang_and_takes_none_of_its_holds():
    cluster = Cluster(queue("a"), nodes=[2])
    cluster.driver("etl", 2)
    cluster.app("etl", 1)

    assert cluster.run().placed() == {}
    cluster.node("n2", cpu=1)
    assert (list(cluster.run().placed()), len(cluster.holds())) == (["etl-driver"], 2)


def test_members_that_exist_are_judged_at_their_true_size():
    cluster = Cluster(queue("a"), nodes=[5])
    cluster.app("job", 3, cpu=2, annotations=manifests.gang(task_group("w", 3), member_of="w"))

    assert cluster.run().placed() == {}
    cluster.node("n2", cpu=2)
    assert (cluster.run().running(), cluster.cores()) == ({"job": 3}, 6)


@pytest.mark.parametrize("operator", [operators.kubeflow_spark, operators.kuberay])
def test_an_operators_annotations_work_unchanged(operator):
    cluster = Cluster(queue("a"), nodes=[2])
    for pod in operator("root.a")[1]:
        cluster.apply(pod)

    assert cluster.run().placed() == {}
    cluster.node("n2", cpu=1)
    assert (len(cluster.run().placed()), cluster.holds()) == (3, [])


def test_a_gang_with_more_members_than_writes_in_flight_loses_no_room_meanwhile():
    cluster = Cluster(queue("a"), queue("b"), nodes=[100, 50])
    cluster.gang("job", 150)
    cluster.run(0.003).app("rival", 5, "root.b", priority=100)

    assert cluster.run().running() == {"job": 150}


@pytest.mark.parametrize("where", ["root.p.a", "root.p.b"], ids=["leaf", "parent"])
def test_a_gang_larger_than_a_maximum_on_its_path_is_rejected(where):
    cluster = Cluster(queue("p", queue("a", cpu=3), queue("b"), cpu=4))
    cluster.gang("job", 5, pods=2, queue=where)
    cluster.driver("etl", 4, where)
    cluster.executors("etl", 1, where)

    rejected = dict.fromkeys(["job-0", "job-1", "etl-driver", "etl-0"], "ApplicationRejected")
    assert (failed(cluster.run(10)), cluster.bind_order(), cluster.signals()) == (rejected, [], [])
    assert "its gang needs 5" in cluster.get("job-0")["status"]["message"]
    assert cluster.is_empty()


def test_a_gang_that_waits_already_outlasts_a_lowered_maximum():
    cluster = Cluster(queue("a", cpu=4), nodes=[])
    cluster.gang("job", 4)
    cluster.run().configure(queue("a", cpu=3))
    cluster.run().node("n1")

    assert (failed(cluster.run(10)), cluster.reason("job-3")) == ({}, "QuotaExceeded")
    cluster.configure(queue("a", cpu=4))
    assert cluster.run().running() == {"job": 4}


def test_with_gang_scheduling_disabled_members_go_one_by_one_and_old_holds_and_signals_go():
    cluster = Cluster(queue("a"), nodes=[3])
    cluster.driver("etl", 2)
    cluster.run().gang("job", 5, pods=4)
    assert (len(cluster.run(2).holds()), len(cluster.signals())) == (2, 1)

    cluster.configure(queue("a"), settings={"service.disableGangScheduling": "true"})

    assert (cluster.restart().running(), cluster.holds(), cluster.signals()) == ({"etl": 1, "job": 2}, [], [])


def test_a_replacement_for_one_member_of_a_running_gang_goes_alone():
    cluster = Cluster(queue("a"), nodes=[3])
    cluster.gang("job", 3)
    cluster.run().finish("job-0", phase="Failed")
    cluster.run().gang("job", 3, pods=1, first=3)

    assert (cluster.run().running(), cluster.holds()) == ({"job": 3}, [])


def test_a_replacement_driver_counts_the_members_that_still_run():
    cluster = Cluster(queue("a", cpu=3))
    cluster.driver("etl", 2)
    cluster.run().executors("etl", 2)
    cluster.run().delete("etl-driver")
    cluster.run().driver("etl", 2)

    assert (cluster.run().running(), cluster.holds()) == ({"etl": 3}, [])


def test_a_second_run_under_the_same_id_is_a_gang_again():
    cluster = Cluster(queue("a"), nodes=[3])
    cluster.gang("job", 3)
    cluster.run().finish("job-0", "job-1", "job-2")
    cluster.app("other", 1)
    cluster.run().gang("job", 3, first=3)

    assert cluster.run().running() == {"other": 1}


def test_a_hold_tolerates_the_taint_that_admission_would_have_its_member_tolerate():
    cluster = Cluster(queue("a"), nodes=[1])
    cluster.node(
        "gpu", extended={"example.com/tpu": 2}, taints=[{"key": "example.com/tpu", "effect": "NoSchedule"}]
    )
    group = {"name": "workers", "minMember": 2, "minResource": {"example.com/tpu": 1}}
    cluster.pod("driver", app="job", queue="root.a", annotations=manifests.gang(group))

    assert (cluster.run().placed(), cluster.holds()) == ({"driver": "n1"}, ["gpu", "gpu"])


def test_a_started_gang_that_is_declared_larger_gets_nothing_past_its_quota():
    cluster = Cluster(queue("a", cpu=4), nodes=[100])
    cluster.driver("job", 2)
    groups = task_group("driver", 1), task_group("executors", 2, cpu=15)
    cluster.run().patch("job-driver", {"metadata": {"annotations": manifests.gang(*groups)}})
    cluster.run().executors("job", 2, cpu=15)

    assert (cluster.run().running(), cluster.cores()) == ({"job": 1}, 1)


def test_a_record_written_onto_a_waiting_pod_holds_nothing_past_its_quota():
    cluster = Cluster(queue("a", cpu=4), nodes=[100])
    cluster.app("old", 4)
    cluster.run().driver("job", 2)
    gang = cluster.run().books.gangs.by_app["default/job"]
    forged = Record(gang.identity, gang.spec.layout, State.STARTED, int(cluster.clock.now), 0b110)
    cluster.patch("job-driver", {"metadata": {"annotations": annotation(forged, gang.first.uid)}})

    assert (cluster.restart().holds(), cluster.cores(), cluster.running()) == ([], 4, {"old": 4})


def test_a_gang_without_an_application_id_neither_holds_back_nor_fails_its_neighbours():
    cluster = Cluster(queue("a"), nodes=[3])
    annotations = manifests.gang(task_group("workers", 4), member_of="workers", style="Hard", timeout=5)
    cluster.pod("job-0", queue="root.a", annotations=annotations)
    cluster.pod("web-0", queue="root.a")
    cluster.pod("web-1", queue="root.a", cpu=8)

    assert (list(cluster.run().placed()), list(failed(cluster.run(10)))) == (["web-0"], ["job-0"])


@pytest.mark.parametrize(("group", "warning"), [("executor", "is not declared"), ("", "names no task group")])
def test_an_executor_that_misses_its_group_is_told_why_the_held_room_is_not_its_own(group, warning):
    cluster = Cluster(queue("a", cpu=3))
    cluster.driver("etl", 2)
    cluster.run().app("etl", 1, annotations=manifests.gang(member_of=group))

    assert warning in cluster.run().notices("GangScheduling")[-1]
    assert "3 in use (2 of it held for pods to come)" in cluster.condition("etl-0")["message"]
