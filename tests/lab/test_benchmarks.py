import json
import sys

import pytest

from benchmarks import __main__ as program
from benchmarks import workloads
from benchmarks.checks import violations
from benchmarks.drain import Result
from benchmarks.workloads import HOSTNAME, REQUIRED, ZONE, Workload
from moorage.lab import manifests
from moorage.lab.trace_manifests import GPU, GPU_MODEL
from moorage.lab.traces import TraceError

NODES = [
    manifests.node("small", cpu=2),
    manifests.node("gpu", cpu=8, extended={GPU: 1}, labels={GPU_MODEL: "T4"}),
]
QUEUES = Workload([], [], [{"name": "a", "resources": {"max": {"vcore": 4}}, "queues": [{"name": "b"}]}])
FITS = "pod little still waits, though it fits on small"


def a_pod(name, node="", model="", **options):
    if model:
        term = {"matchExpressions": [{"key": GPU_MODEL, "operator": "In", "values": [model]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        options["affinity"] = {"nodeAffinity": required}
    return manifests.pod(name, node=node, queue="root.a.b", **options)


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        ([a_pod("p", "small", cpu=2), a_pod("q", "gpu", "T4", cpu=2), a_pod("over-quota")], []),
        ([a_pod("too-large", extended={GPU: 2}), a_pod("no-such-model", model="A10")], []),
        (
            [a_pod("p", "small", cpu=2), a_pod("q", "small")],
            ["node small holds 3 of cpu, over its limit of 2"],
        ),
        ([a_pod("p", "small", extended={GPU: 1})], [f"node small holds 1 of {GPU}, over its limit of 0"]),
        ([a_pod("p", "gpu", cpu=5)], ["queue root.a holds 5 of cpu, over its limit of 4"]),
        ([a_pod("p", "gpu", "A10")], ["pod p is on gpu, against its node affinity"]),
        ([a_pod("p", "absent")], ["pod p is bound to absent, which does not exist"]),
        ([a_pod("p", cpu=3)], ["pod p still waits, though it fits on gpu"]),
    ],
)
def test_the_checks_find_each_kind_of_fault_and_no_other(pods, expected):
    assert violations(NODES, pods, QUEUES.queues_yaml()) == expected


@pytest.mark.parametrize(
    ("cores", "key", "expected"),
    [
        (2, "large", []),
        (1, "large", ["pod large still waits, though it fits on small"]),
        (3, "large", ["pod large reserves a node that could never take it", FITS]),
        (2, "running", ["the reservation running is not one waiting pod's", FITS]),
    ],
)
def test_a_reservation_excuses_a_waiting_pod_only_if_it_is_sound(cores, key, expected):
    pods = [a_pod("running", "small"), a_pod("large", cpu=cores), a_pod("little")]
    for pod in pods:
        pod["metadata"]["uid"] = pod["metadata"]["name"]

    assert violations(NODES[:1], pods, None, [{"key": key, "nodes": {"small": {}}, "limits": []}]) == expected


def placed(workload, *nodes):
    """Judge the first application of a workload of 200 pods: four pods, on the nodes of these numbers."""
    made = workload(0.04)
    for pod, number in zip(made.pods[:4], nodes, strict=True):
        pod["spec"] |= {} if number is None else {"nodeName": f"node-{number:04}"}
    return violations(made.nodes[:4], made.pods[:4], None)


def against(constraint, *places):
    return [f"pod pod-{pod:04} is on node-{node:04}, {constraint}" for pod, node in places]


@pytest.mark.parametrize(
    ("workload", "nodes", "expected"),
    [
        (workloads.distinct, (0, 2, 0, 1), []),
        (workloads.distinct, (0, 0, 0, 1), against("whose taint it does not tolerate", (1, 0))),
        (workloads.distinct, (0, 1, 0, 1), against("against its node affinity", (1, 1))),
        (workloads.distinct, (0, None, 0, 1), ["pod pod-0001 still waits, though it fits on node-0002"]),
        (workloads.anti_affinity, (0, 1, 2, 3), []),
        (workloads.anti_affinity, (0, 1, 2, 0), against("against its anti-affinity", (0, 0), (3, 0))),
        (workloads.anti_affinity, (0, 1, 2, None), ["pod pod-0003 still waits, though it fits on node-0003"]),
        (workloads.spread, (0, 1, 2, 3), []),
        (
            workloads.spread,
            (0, 1, 3, 1),
            against("against its spread constraint", (0, 0), (1, 1), (2, 3), (3, 1)),
        ),
    ],
)
def test_the_checks_find_a_broken_constraint_of_each_workload(workload, nodes, expected):
    assert placed(workload, *nodes) == expected


def test_a_pod_that_waits_is_offered_only_the_zone_that_its_spread_allows():
    assert placed(workloads.spread, 0, 1, None, None) == [
        f"pod pod-000{number} still waits, though it fits on node-0002" for number in (2, 3)
    ]


def test_no_two_pods_of_the_distinct_workload_have_the_same_spec():
    workload = workloads.distinct(1)

    assert (len(workload.nodes), len({json.dumps(pod["spec"]) for pod in workload.pods})) == (5000, 5000)


def test_each_application_keeps_apart_by_hostname_or_spreads_by_zone():
    apart, spread = (workload(1).pods[-1]["spec"] for workload in (workloads.anti_affinity, workloads.spread))
    own = {"labelSelector": {"matchLabels": {"applicationId": "app-49"}}}

    assert apart["affinity"] == {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, **own}]}}
    assert spread["topologySpreadConstraints"] == [
        {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **own}
    ]


def test_the_uniform_workload_has_the_stated_shape():
    workload = workloads.uniform(1)
    labels = [pod["metadata"]["labels"] for pod in workload.pods]

    assert (len(workload.nodes), len(workload.pods)) == (5000, 5000)
    assert len({(each["applicationId"], each["queue"]) for each in labels}) == 50
    assert [queue["resources"]["max"]["vcore"] for queue in workload.queues] == [500] * 10


def test_the_gangs_workload_is_the_uniform_one_as_50_gangs_of_100():
    plain, workload = workloads.uniform(1), workloads.gangs(1)
    declared = [pod["metadata"].pop("annotations") for pod in workload.pods]

    assert (workload.nodes, workload.pods, workload.queues) == (plain.nodes, plain.pods, plain.queues)
    group = manifests.task_group("workers", 100, cpu=1, memory="2Gi")
    assert declared == [manifests.gang(group, member_of="workers")] * 5000


def test_gangs_are_set_against_plain_pods_that_take_turns_with_them(monkeypatch, capsys):
    order = []

    def drain(workload, scheduler, quiet_seconds):
        order.append((scheduler.name, bool(workload.baseline)))
        return Result(1, 1, 900 if workload.baseline else 1000, 1, 1, 1, 1, [])

    monkeypatch.setattr(sys, "argv", ["benchmarks", "--workload=gangs", "--scale=0.01", "--runs=2"])
    monkeypatch.setattr(program, "drain", drain)

    assert program.main() == 0
    assert order == [("Moorage", gangs) for gangs in (True, False, False, True)]
    assert "90% of the plain-pod rate" in capsys.readouterr().out


def test_missing_data_is_named_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("MOORAGE_TEST_DATA", str(tmp_path))

    with pytest.raises(TraceError, match=r"does not exist\. Set MOORAGE_TEST_DATA"):
        workloads.trace(1)


def test_a_failed_check_is_printed_and_fails_the_run(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["benchmarks", "--workload", "uniform", "--scale", "0.01"])
    monkeypatch.setattr(program, "drain", lambda *_: Result(1, 1, 1, 1, 1, 1, 1, ["node n is over"]))

    assert program.main() == 1
    assert "Moorage: node n is over" in capsys.readouterr().out
