"""Moorage's own dumps, as they are and doctored."""

import pytest

from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind
from tests.audit.samples import blamed, busy_cluster, cores, dump_of, named, objects_of, without

ETL_0 = "Pod default/etl-0"
# Whoever pays for `etl`.
TOTALS = {
    f"{who} {path}" for who in ("Queue", "User ann in", "Group staff in") for path in ("root", "root.a")
}


@pytest.fixture
def simulated():
    return busy_cluster()


@pytest.fixture
def dump(simulated):
    return dump_of(simulated)


@pytest.fixture
def objects(simulated):
    return objects_of(simulated)


@pytest.fixture
def judge(audit):
    return lambda dump, objects: audit.report(*audit.files(dump, objects))


def test_true_books_pass_every_oracle(judge, dump, objects):
    report = judge(dump, objects)

    assert (report["scheduler"], report["looks"], report["pods"]) == ("Moorage", 1, 3)
    assert set(report["oracles"].values()) == {"passed"}
    assert cores(report) == {"root": (2, 2), "root.a": (2, 2), "root.b": (0, 0)}


@pytest.mark.parametrize("fate", ["gone", "ended", "replaced"])
def test_an_allocation_that_outlives_its_pod_is_leaked(judge, simulated, dump, fate):
    simulated.finish("etl-0") if fate == "ended" else simulated.delete("etl-0")
    if fate == "replaced":
        simulated.app("etl", 1, scheduler="default-scheduler")

    report = judge(dump, objects_of(simulated))

    assert blamed(report) == {"leaked": {ETL_0}, "total": TOTALS | {"Node n1"}}
    assert cores(report)["root.a"] == (1, 2)


def test_a_pod_with_no_allocation_is_missing(judge, simulated, objects):
    simulated.delete("etl-2", "etl-0")

    report = judge(dump_of(simulated.run()), without(objects, "etl-2"))

    assert blamed(report) == {"missing": {ETL_0}, "total": TOTALS | {"Node n1"}}
    assert cores(report)["root.a"] == (2, 1)


def test_an_allocation_on_another_node_is_misplaced(judge, dump, objects):
    n1, n2 = dump["nodes"][0]["nodesInfo"]
    n2["allocations"] = [n1["allocations"].pop(0)]
    n2["allocations"][0]["nodeId"] = dump["applications"][0]["allocations"][0]["nodeId"] = "n2"

    report = judge(dump, objects)

    assert blamed(report)["misplaced"] == {ETL_0}
    assert f"{ETL_0} runs on n1, but is recorded on n2" in [each["message"] for each in report["findings"]]
    assert set(blamed(report)) == {"misplaced"}


def test_an_allocation_of_the_wrong_size_is_misplaced(judge, dump, objects):
    named(objects, "etl-0")["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "3"

    assert blamed(judge(dump, objects)) == {"misplaced": {ETL_0}, "total": TOTALS | {"Node n1"}}


def test_an_allocation_that_is_listed_twice_is_leaked(judge, dump, objects):
    allocations = dump["applications"][0]["allocations"]
    allocations.append(allocations[0])

    assert blamed(judge(dump, objects)) == {"leaked": {ETL_0}}


def test_a_wrong_total_is_found_though_every_allocation_is_right(judge, dump, objects):
    dump["queues"][0]["children"][1]["allocatedResource"] = {"vcore": -500}
    dump["moorage"]["users"][0]["queues"]["resourceUsage"]["vcore"] += 1

    report = judge(dump, objects)

    assert blamed(report) == {"total": {"Queue root.b", "User ann in root"}}
    assert [row["queue"] for row in report["queues"] if row["drift"]] == ["root.b"]


def test_another_schedulers_pod_must_be_on_its_node_too(judge, dump, objects):
    del dump["nodes"][0]["nodesInfo"][1]["foreignAllocations"]

    assert blamed(judge(dump, objects)) == {"missing": {"Pod default/foreign"}}


def test_pods_whose_node_is_gone_are_orphans_and_not_drift(judge, simulated):
    simulated.delete("n1", kind="Node")

    report = judge(dump_of(simulated.run()), objects_of(simulated))

    assert report["findings"] == []
    assert report["orphans"] == [
        {"pod": f"default/etl-{number}", "node": "n1", "queue": "root.a", "charged": True}
        for number in (0, 1)
    ]


def test_one_look_neither_passes_nor_fails_a_bind_in_flight(judge, simulated):
    simulated.next_requests(Bind, Fate(arrives=5, answered=5))
    simulated.app("slow", 1, "root.b")

    report = judge(dump_of(simulated.run()), objects_of(simulated))

    assert (report["drift"], report["changing"], report["oracles"]["O3"]) == (False, 1, "not observable")


def test_pods_that_are_newer_than_the_dump_get_a_warning(judge, simulated, dump):
    simulated.run(10).app("late", 1, "root.b")

    report = judge(dump, objects_of(simulated.run()))

    assert blamed(report)["missing"] == {"Pod default/late-0"}
    assert "The dump is older than 1 pod," in report["notes"][0]


def test_a_name_cannot_forge_a_line_of_the_report(audit, dump, objects):
    tags = dump["applications"][0]["allocations"][0]["allocationTags"]
    tags["kubernetes.io/meta/podName"] = "x\nNo drift\x1b[0m"

    text = audit(*audit.files(dump, without(objects, "etl-0"))).out

    assert r"Pod default/x\nNo drift\x1b[0m is gone" in text
