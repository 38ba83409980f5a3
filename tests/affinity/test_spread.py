import pytest

from moorage.lab.manifests import namespace, spread
from tests.affinity.zones import DB, HOST, WEB, ZONE, Zones

TAINT = {"key": "busy", "effect": "NoSchedule"}


def options(cluster, *constraints, labels=DB, **fields):
    return cluster.options(labels=labels, topologySpreadConstraints=list(constraints), **fields)


@pytest.mark.parametrize(
    ("constraint", "labels", "nodes"),
    [
        (spread(ZONE, DB), DB, "c1"),
        (spread(ZONE, DB, 2), DB, "b1 c1"),
        (spread(ZONE, DB), WEB, "b1 c1"),
        (spread(ZONE, {}), DB, "a1 b1 c1"),
        (spread(ZONE, None), DB, "a1 b1 c1"),
    ],
)
def test_a_domain_may_not_get_further_ahead_than_the_skew(constraint, labels, nodes):
    cluster = Zones("a1 b1 c1 x1").resident("one", "a1").resident("two", "a1").resident("three", "b1")

    assert options(cluster, constraint, labels=labels) == nodes


def test_too_few_domains_count_as_an_empty_one():
    cluster = Zones("a1 b1").resident("one", "a1").resident("two", "b1")

    assert [options(cluster, spread(ZONE, DB, minDomains=n)) for n in (2, 3)] == ["a1 b1", ""]


@pytest.mark.parametrize(("policy", "nodes"), [({}, "a1"), ({"nodeAffinityPolicy": "Ignore"}, "")])
def test_nodes_outside_the_pods_selector_count_only_if_it_says_so(policy, nodes):
    cluster = Zones("b1").join("a1", {"disk": "ssd"}).resident("one", "a1")

    assert options(cluster, spread(ZONE, DB, **policy), nodeSelector={"disk": "ssd"}) == nodes


@pytest.mark.parametrize(("policy", "nodes"), [({}, ""), ({"nodeTaintsPolicy": "Honor"}, "a1")])
def test_tainted_nodes_count_unless_the_pod_says_otherwise(policy, nodes):
    cluster = Zones("a1").join("b1", taints=[TAINT]).resident("one", "a1")

    assert options(cluster, spread(ZONE, DB, **policy)) == nodes


def test_a_node_that_lacks_one_constraints_key_counts_for_neither():
    cluster = Zones("a1 x1").resident("one", "a1")

    assert options(cluster, spread(HOST, DB), spread(ZONE, DB)) == "a1"


def test_other_revisions_other_namespaces_and_terminating_pods_are_not_counted():
    cluster = Zones("a1 b1")
    cluster.apply(namespace("other"))
    new = DB | {"revision": "2"}
    cluster.resident("old", "a1", DB | {"revision": "1"}).resident("far", "a1", new, namespace="other")
    cluster.resident("leaving", "a1", new).delete("leaving", grace=30)

    assert options(cluster, spread(ZONE, DB, matchLabelKeys=["revision"]), labels=new) == "a1 b1"
    assert options(cluster, spread(ZONE, DB), labels=new) == "b1"


def test_a_burst_is_spread_while_in_flight_and_goes_on_when_the_lagging_zone_grows():
    cluster = Zones("a1 a2 a3").join("b1", cpu=2)
    cluster.app("db", 9, labels=DB, topologySpreadConstraints=[spread(ZONE, DB)])
    assert cluster.run().zones() == {"a": 3, "b": 2}
    assert "3 past the pod's maxSkew over zone" in cluster.condition("db-8")["message"]

    assert cluster.resident("other", "b1", cpu=None).run().zones("db") == {"a": 4, "b": 2}
    assert cluster.restart().join("b2").run().zones("db") == {"a": 5, "b": 4}


def test_schedule_anyway_prefers_the_emptier_zone_and_never_holds_a_pod_back():
    cluster = Zones("a1 a2 a3 a4 x1").join("b1", cpu=3)
    soft = [spread(ZONE, DB, whenUnsatisfiable="ScheduleAnyway")]
    cluster.app("db", 6, labels=DB, topologySpreadConstraints=soft)
    assert cluster.run().zones() == {"a": 3, "b": 3}

    cluster.app("db", 14, first=6, labels=DB, topologySpreadConstraints=soft)
    assert cluster.run().zones() == {"a": 16, "b": 3, "x": 1}
