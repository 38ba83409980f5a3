"""Which nodes a pod may use."""

import pytest

from tests.scheduler.cluster import Cluster

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def fits(node=None, **pod):
    cluster = Cluster(nodes=[])
    cluster.node("n1", **(node or {}))
    cluster.pod("pod", **pod)
    return "pod" in cluster.run().placed()


def needs(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def affinity(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def container(cpu, **fields):
    return {"name": f"c{cpu}", "resources": {"requests": {"cpu": str(cpu)}}, **fields}


@pytest.mark.parametrize(("cores", "expected"), [("7", True), ("6999m", False)])
def test_a_node_of_exactly_the_effective_request_takes_a_pod_with_a_sidecar(cores, expected):
    init = [container(2, restartPolicy="Always"), container(5)]

    assert fits({"cpu": cores}, cpu=1, initContainers=init) is expected


def test_a_resource_that_no_node_offers_fits_nowhere():
    assert not fits(extended={"example.com/fpga": 1})


def test_a_node_takes_no_more_pods_than_it_allows():
    cluster = Cluster(nodes=[])
    cluster.node("n1", pods=2)
    cluster.app("job", 3, cpu=None)

    assert cluster.run().running() == {"job": 2}


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        (needs("zone", "In", "a", "b"), True),
        (needs("zone", "In", "b"), False),
        (needs("zone", "NotIn", "a"), False),
        (needs("rack", "NotIn", "a"), True),
        (needs("zone", "Exists"), True),
        (needs("rack", "Exists"), False),
        (needs("rack", "DoesNotExist"), True),
        (needs("cores", "Gt", "7"), True),
        (needs("cores", "Gt", "8"), False),
        (needs("cores", "Lt", "10"), True),
        (needs("zone", "Lt", "10"), False),
        (needs("zone", "Near", "a"), False),
    ],
)
def test_required_node_affinity_operators(requirement, expected):
    node = {"labels": {"zone": "a", "cores": "8"}}

    assert fits(node, affinity=affinity({"matchExpressions": [requirement]})) is expected


def test_any_term_will_do_but_it_must_hold_whole_and_so_must_the_selector():
    node = {"labels": {"zone": "a"}}
    named = {"matchFields": [needs("metadata.name", "In", "n1")]}
    elsewhere = {"matchExpressions": [needs("zone", "In", "b")]}

    assert fits(node, affinity=affinity(elsewhere, named), nodeSelector={"zone": "a"})
    assert not fits(node, affinity=affinity(elsewhere | named))
    assert not fits(node, affinity=affinity(named), nodeSelector={"zone": "b"})
    assert not fits(node, affinity=affinity({}))


@pytest.mark.parametrize(
    ("effect", "toleration", "expected"),
    [
        ("NoSchedule", None, False),
        ("NoExecute", None, False),
        ("PreferNoSchedule", None, True),
        ("NoSchedule", {"key": "gpu", "value": "yes"}, True),
        ("NoSchedule", {"key": "gpu", "value": "no"}, False),
        ("NoSchedule", {"key": "gpu", "operator": "Exists", "effect": "NoExecute"}, False),
        ("NoExecute", {"operator": "Exists"}, True),
    ],
)
def test_taints_and_tolerations(effect, toleration, expected):
    node = {"taints": [{"key": "gpu", "value": "yes", "effect": effect}]}

    assert fits(node, tolerations=[toleration] if toleration else []) is expected


def test_a_cordoned_node_takes_only_pods_that_tolerate_the_cordon():
    tolerant = [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]

    assert not fits({"unschedulable": True})
    assert fits({"unschedulable": True}, tolerations=tolerant)


@pytest.mark.parametrize(
    "cure",
    [
        {"spec": {"unschedulable": False}},
        {"spec": {"taints": None}},
        {"metadata": {"labels": {"zone": "a"}}},
        {"status": {"allocatable": {"cpu": "4"}}},
    ],
)
def test_a_sleeping_pod_wakes_when_a_node_changes_to_fit_it(cure):
    cluster = Cluster(nodes=[])
    fault = {
        "unschedulable": {"unschedulable": True},
        "taints": {"taints": [{"key": "x", "effect": "NoSchedule"}]},
        "labels": {"labels": {}},
        "allocatable": {"cpu": 1},
    }[next(iter(next(iter(cure.values()))))]
    cluster.node("n1", **{"labels": {"zone": "a"}, **fault})
    cluster.pod("pod", cpu=2, nodeSelector={"zone": "a"})
    assert cluster.run().marked() == ["pod"]

    cluster.patch("n1", cure, kind="Node")
    assert cluster.run().placed() == {"pod": "n1"}


def test_a_pod_wakes_when_it_is_given_a_toleration():
    cluster = Cluster(nodes=[])
    cluster.node("n1", taints=[{"key": "x", "effect": "NoSchedule"}])
    cluster.pod("pod")
    cluster.run().patch("pod", {"spec": {"tolerations": [{"operator": "Exists"}]}})

    assert cluster.run().placed() == {"pod": "n1"}


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        ({}, {}, False),
        ({}, {"hostPort": 81}, True),
        ({}, {"protocol": "UDP"}, True),
        ({"hostIP": "127.0.0.2"}, {}, False),
        ({}, {"hostIP": "127.0.0.2"}, False),
        ({"hostIP": "127.0.0.2"}, {"hostIP": "127.0.0.3"}, True),
    ],
)
def test_host_ports_clash_even_while_in_flight_and_are_freed_with_their_pod(first, second, together):
    cluster = Cluster()
    for name, port in (("first", first), ("second", second)):
        cluster.pod(name, containers=[container(1, ports=[{"hostPort": 80, **port}])])
    assert ("second" in cluster.run().placed()) is together

    cluster.finish("first")
    assert list(cluster.run().placed()) == ["second"]


def test_a_gated_pod_is_left_alone_until_its_gates_are_gone():
    cluster = Cluster()
    gated = cluster.pod("pod", schedulingGates=[{"name": "example.com/wait"}])
    assert cluster.run().get("pod") == gated

    cluster.patch("pod", {"spec": {"schedulingGates": None}})
    assert cluster.run().placed() == {"pod": "n1"}


def test_the_condition_counts_each_node_under_the_rule_it_fails():
    cluster = Cluster(nodes=[1, 1])
    cluster.node("closed", unschedulable=True)
    cluster.node("tainted", taints=[{"key": "x", "effect": "NoSchedule"}])
    cluster.pod("pod", cpu="1500m")

    assert cluster.run().condition("pod")["message"] == (
        "The pod is within quota, but no node can take it: 0 of 4 fit "
        "(1 cordoned, 1 with a taint the pod does not tolerate, 2 without 1500m vcore free)"
    )


@pytest.mark.parametrize(("enabled", "node"), [("true", "n3"), ("false", "n1")])
def test_preferences_rank_nodes_ahead_of_the_node_policy_unless_turned_off(enabled, node):
    rules = [{"name": "tag", "value": "namespace", "create": True}]
    cluster = Cluster(nodes=[4], rules=rules, settings={"moorage.rankNodesByPreferences": enabled})
    cluster.node("n2", labels={"disk": "ssd"}, taints=[{"key": "x", "effect": "PreferNoSchedule"}])
    cluster.node("n3", labels={"disk": "ssd"})
    preferred = [{"weight": 1, "preference": {"matchExpressions": [needs("disk", "Exists")]}}]
    cluster.pod("pod", affinity={"nodeAffinity": {PREFERRED: preferred}})

    assert cluster.run().placed() == {"pod": node}
