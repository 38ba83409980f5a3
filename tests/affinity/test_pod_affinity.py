import pytest

from moorage.lab.manifests import affinity, namespace, term
from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind
from tests.affinity.zones import DB, HOST, WEB, ZONE, Zones, apart, near

ALL = "a1 a2 b1 x1"


@pytest.mark.parametrize(
    ("wish", "nodes"),
    [
        (near(ZONE, DB), "a1 a2"),
        (near(HOST, DB), "a1"),
        (near(ZONE, {}), "a1 a2"),
        (near(ZONE, None), ""),
        (near(ZONE, WEB), ""),
        (apart(ZONE, DB), "b1 x1"),
        (apart(HOST, DB), "a2 b1 x1"),
        (apart(ZONE, None), ALL),
        (affinity([term(ZONE, DB)], [term(HOST, DB)]), "a2"),
    ],
)
def test_a_required_term_goes_by_the_pods_in_each_domain(wish, nodes):
    assert Zones(ALL).resident("db", "a1").options(affinity=wish) == nodes


def test_one_pod_must_meet_all_the_affinity_terms():
    both = affinity([term(ZONE, DB), term(HOST, {"tier": "gold"})])
    cluster = Zones(ALL).resident("db", "a1").resident("gold", "a1", {"tier": "gold"})
    assert cluster.options(affinity=both) == ""

    assert cluster.resident("both", "b1", DB | {"tier": "gold"}).options(affinity=both) == "b1"


def test_the_first_of_a_group_may_go_to_any_domain_and_the_rest_follow_it_while_it_is_in_flight():
    cluster = Zones(ALL)
    assert cluster.options(labels=DB, affinity=near(ZONE, DB)) == "a1 a2 b1"

    cluster.app("db", 9, labels=DB, affinity=near(ZONE, DB))
    assert cluster.run().zones() == {"a": 8}
    assert "2 outside the pod's affinity to other pods" in cluster.condition("db-8")["message"]


def test_a_running_pods_anti_affinity_keeps_out_the_pods_that_it_selects():
    cluster = Zones(ALL).resident("db", "a1", affinity=apart(ZONE, WEB))

    assert [cluster.options(labels=each) for each in (WEB, DB)] == ["b1 x1", ALL]


@pytest.mark.parametrize(
    ("scope", "nodes"),
    [
        ({}, "a2 b1"),
        ({"namespaces": ["gold"]}, "a1 b1"),
        ({"namespaceSelector": {}}, ""),
        ({"namespaceSelector": {"matchLabels": {"tier": "tin"}}}, "a1 a2"),
        ({"namespaces": ["gold"], "namespaceSelector": {"matchLabels": {"tier": "tin"}}}, "a1"),
    ],
)
def test_a_term_reaches_its_own_namespace_or_those_that_it_names_or_selects(scope, nodes):
    cluster = Zones("a1 a2 b1").resident("db", "a1")
    for name, node in (("gold", "a2"), ("tin", "b1")):
        cluster.apply(namespace(name, labels={"tier": name}))
        cluster.resident(f"db-{name}", node, namespace=name)

    assert cluster.options(affinity=apart(HOST, DB, **scope)) == nodes


CHANGES = {
    "the pod ends": lambda cluster: cluster.finish("db"),
    "the pod is relabelled": lambda cluster: cluster.patch("db", {"metadata": {"labels": WEB}}),
    "its node is relabelled": lambda it: it.patch("a1", {"metadata": {"labels": {ZONE: "b"}}}, "Node"),
    "its node goes": lambda cluster: cluster.delete("a1", kind="Node"),
    "its namespace is relabelled": lambda it: it.patch(
        "default", {"metadata": {"labels": {"a": None}}}, "Namespace"
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("whose", ["its own", "the other's"])
def test_a_repelled_pod_wakes_when_what_repels_it_changes(change, whose):
    cluster, wish = Zones("a1 a2", cpu=1), apart(ZONE, DB, namespaceSelector={"matchLabels": {"a": "b"}})
    cluster.apply(namespace("default", labels={"a": "b"}))
    own = whose == "its own"
    cluster.resident("db", "a1", **({} if own else {"affinity": wish}))
    cluster.pod("late", "a", labels=DB, **({"affinity": wish} if own else {}))
    assert cluster.run().reason("late") == "Unschedulable"

    CHANGES[change](cluster)

    assert ("late" in cluster.run().placed()) == (own or change != "the pod is relabelled")


def test_a_pod_wakes_when_the_one_that_it_needs_arrives():
    cluster = Zones()
    cluster.pod("web", "a", affinity=near(HOST, DB))
    assert cluster.run().placed() == {}

    assert cluster.resident("db", "b2").run().placed()["web"] == "b2"


def test_a_terminating_pod_still_repels():
    cluster = Zones("a1 b1").resident("db", "a1")
    cluster.delete("db", grace=30)

    assert cluster.options(affinity=apart(ZONE, DB)) == "b1"


def test_a_bind_with_no_answer_repels_and_a_refused_one_does_not():
    for fate, others in ((Fate(arrives=None, answered=20, status=0), 0), (Fate(arrives=None, status=403), 1)):
        cluster = Zones("a1")
        cluster.next_requests(Bind, fate)
        cluster.app("db", 2, labels=DB, affinity=apart(HOST, DB))

        assert len(cluster.run().placed()) == others


@pytest.mark.parametrize(
    ("resident", "pod", "node"),
    [
        ({}, {"affinity": near(HOST, DB, weight=1)}, "b2"),
        ({"affinity": near(HOST, WEB, weight=1)}, {}, "b2"),
        ({"affinity": near(HOST, WEB)}, {}, "b2"),
        ({}, {"affinity": affinity([term(ZONE, DB, weight=10)], [term(HOST, DB, weight=5)])}, "b1"),
        ({}, {"affinity": affinity([term(ZONE, DB, weight=5)], [term(HOST, DB, weight=10)])}, "b1"),
        ({}, {}, "a1"),
    ],
)
def test_preferences_rank_nodes_in_both_directions(resident, pod, node):
    cluster = Zones().resident("db", "b2", **resident)
    cluster.pod("web", "a", labels=WEB, **pod)

    assert cluster.run().placed()["web"] == node


def test_a_setting_turns_preferences_off():
    cluster = Zones(settings={"moorage.rankNodesByPreferences": "false"}).resident("db", "b2")
    cluster.pod("web", "a", affinity=near(HOST, DB, weight=100))

    assert cluster.run().placed()["web"] == "a1"


def test_pods_that_no_selector_selects_bear_no_marks_and_nothing_is_left_at_the_end():
    cluster = Zones().resident("db", "a1", affinity=apart(HOST, DB))
    cluster.app("plain", 3)
    shapes = {task.pod.shape for task in cluster.run().books.tasks.values() if task.pod.name != "db"}
    assert [(each.marks, each.ties) for each in shapes] == [((), None)]

    cluster.delete(*cluster.pods())
    assert (cluster.run().is_empty(), cluster.books.ledger.marks.families) == (True, {})
