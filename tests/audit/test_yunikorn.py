"""Audits of what a real YuniKorn 1.9 reported."""

import json
import re

import pytest

from tests.audit.samples import blamed, cores, named, without


@pytest.fixture
def recorded(data):
    def read(state):
        folder = data / "yunikorn-1.9" / state
        return [json.loads((folder / name).read_text()) for name in ("statedump.json", "cluster.json")]

    return read


def test_healthy_books_pass_and_what_the_dump_cannot_show_does_not(audit, recorded):
    report = audit.report(*audit.files(*recorded("healthy")))

    assert (report["scheduler"], report["pods"], report["nodes"], report["findings"]) == (
        "YuniKorn",
        6,
        2,
        [],
    )
    assert cores(report)["root.etl"] == (3, 3)
    unseen = {name for name, status in report["oracles"].items() if status != "passed"}
    assert unseen == {"O3", "O4", "user-totals", "group-totals"}
    assert len(report["not_observable"]) == 4


def test_the_four_pods_that_a_node_flap_left_uncharged_are_found(audit, recorded):
    report = audit.report(*audit.files(*recorded("after-node-flap")))

    assert blamed(report) == {
        "missing": {f"Pod default/old{number}" for number in range(4)},
        "total": {"Queue root", "Queue root.a", "Node n1"},
    }
    assert cores(report) == {"root": (8, 4), "root.a": (8, 4)}


def test_the_text_puts_true_usage_beside_reported_usage_and_ends_with_the_verdict(audit, recorded):
    drifted = audit(*audit.files(*recorded("after-node-flap")))
    healthy = audit(*audit.files(*recorded("healthy")))

    assert (drifted.status, healthy.status) == (1, 0)
    assert re.search(r"root\.a .* 8 vcore .* 4 vcore +DRIFT; over its max of 4 vcore\n", drifted.out)
    assert "missing   Pod default/old0 runs on n1 in root.a with no allocation" in drifted.out
    assert drifted.out.splitlines()[-1].startswith("Drift in YuniKorn's books: 4 missing, 3 total.")
    assert healthy.out.splitlines()[-1].startswith("No drift in YuniKorn's books.")


def test_an_allocation_for_a_pod_that_never_bound_is_leaked(audit, recorded):
    dump, objects = recorded("healthy")
    del named(objects, "query")["spec"]["nodeName"]

    report = audit.report(*audit.files(dump, objects))

    assert blamed(report)["leaked"] == {"Pod default/query"}
    assert cores(report)["root.adhoc"] == (0, 0.5)


def test_uncharged_pods_of_a_node_that_is_gone_are_orphans_and_not_drift(audit, recorded):
    dump, objects = recorded("after-node-flap")
    nodes = dump["nodes"][0]
    nodes["nodesInfo"] = [node for node in nodes["nodesInfo"] if node["nodeID"] != "n1"]

    report = audit.report(*audit.files(dump, without(objects, "n1")))

    assert report["findings"] == []
    assert [(each["pod"], each["charged"]) for each in report["orphans"]] == [
        (f"default/old{number}", False) for number in range(4)
    ]
