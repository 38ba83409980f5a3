"""The record is a stored format: these texts must go on meaning the same."""

import json

import pytest

from moorage.scheduler.gangs.record import RECORD, Record, State, annotation, read_record, storable
from tests.gangs.builders import record
from tests.scheduler.cluster import Cluster, queue

V1 = (
    '{"v":1,"pod":"uid-7","gang":"uid-7","layout":"fd7cf871","state":"Started","since":1893456001,'
    '"open":"1a","nodes":[["n2",2],["",1]]}'
)
MEANING = Record("uid-7", "fd7cf871", State.STARTED, 1893456001, 0b11010, ("n2", "n2", ""))


def changed(**fields):
    return json.dumps(json.loads(V1) | fields)


def test_version_one_is_read_and_written_to_the_letter():
    assert read_record(V1, "uid-7") == MEANING
    assert annotation(MEANING, "uid-7") == {"moorage.io/gang": V1}


@pytest.mark.parametrize("name", ["Waiting", "Started", "Completed", "Soft", "Failed"])
def test_each_state_keeps_its_name_and_a_later_releases_fields_are_passed_over(name):
    found = read_record(changed(state=name, later={"a": 1}), "uid-7")

    assert annotation(found, "uid-7")[RECORD] == V1.replace("Started", name)


def test_a_driver_that_an_earlier_release_started_keeps_its_holds():
    cluster = Cluster(queue("a"), nodes=[1, 2])
    cluster.process.kill()
    cluster.driver("etl", 4, node="n1")
    stored = changed(pod=cluster.get("etl-driver")["metadata"]["uid"])
    cluster.patch("etl-driver", {"metadata": {"annotations": {RECORD: stored}}})

    assert cluster.restart().holds() == ["", "n2", "n2"]


def test_a_member_that_is_relabelled_brings_no_used_slot_to_its_new_application():
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.process.kill()
    cluster.driver("etl", 4)
    stored = changed(pod=cluster.get("etl-driver")["metadata"]["uid"], app="default/former")
    cluster.patch("etl-driver", {"metadata": {"annotations": {RECORD: stored}}})

    assert (cluster.restart().running(), cluster.holds()) == ({}, [])
    cluster.node("n2", cpu=1)
    assert (cluster.run(2).running(), len(cluster.holds())) == ({"etl": 1}, 4)
    assert record(cluster, "etl-driver")["app"] == "default/etl"


@pytest.mark.parametrize(
    "text",
    [
        changed(pod="the pod that it was copied from"),
        changed(v=2),
        changed(state="Running"),
        changed(since=-1),
        changed(since=2**63),
        changed(open="-1"),
        changed(open="f" * 6000),
        changed(nodes=[["n1", 0]]),
        changed(nodes=[["n1", 5000]] * 2),
        V1[:-1],
        '{"later":' + "[" * 100_000,
        "{}",
        "null",
        "Started",
    ],
    ids=range(14),
)
def test_a_copied_or_damaged_record_is_ignored(text):
    assert read_record(text, "uid-7") is None


@pytest.mark.parametrize(
    "fields",
    [
        {"open": "0"},
        {"open": "ffff"},
        {"state": "Started", "nodes": [["nowhere", 99]]},
        {"nodes": [["n1", 99]]},
    ],
    ids=str,
)
def test_a_record_that_makes_no_sense_overfills_no_node_and_stops_nobody(fields):
    cluster = Cluster(queue("a"), nodes=[2])
    cluster.app("large", 1, cpu=3)
    cluster.gang("job", 3)
    stored = json.dumps(record(cluster.run(), "job-0") | fields)
    cluster.patch("job-0", {"metadata": {"annotations": {RECORD: stored}}})

    assert cluster.run().restart().cores_on("n1") <= 2
    cluster.node("n2", cpu=6)
    assert cluster.run(2).running() == {"job": 3, "large": 1}


def test_the_largest_record_fits_among_a_pods_annotations():
    nodes = [f"{number:04}".ljust(253, "x") for number in range(5001)]
    largest = Record("uid-7", "0" * 8, State.STARTED, 1, 2**5001 - 1, storable(tuple(nodes)))
    text = annotation(largest, "uid-7")[RECORD]

    assert len(text) < 140_000
    assert read_record(text, "uid-7") == largest
    assert largest.nodes == tuple(nodes[:500])
