"""Which of the lawful victims are taken."""

import pytest

from tests.preemption.scene import DELAY, OPT_OUT, Scene, full, on
from tests.scheduler.cluster import Y, queue

OPT_IN = {Y + "allow-preemption": "true"}


def empty(*nodes, b=None):
    return Scene(queue("a", guaranteed=100), queue("b", guaranteed=b), nodes=nodes)


def test_an_ask_takes_as_many_victims_as_it_needs_newest_first():
    scene = full([8], guaranteed=8).ask(cpu=5)

    assert scene.victims() == [f"old-{n}" for n in range(3, 8)]
    assert scene.let_go().placed()["asker"] == "n1"


def test_free_room_counts_towards_the_ask():
    assert empty(4).start("old", 3).ask(cpu=2).victims() == ["old-2"]


def test_small_victims_are_spared_when_a_large_one_must_go_anyway():
    scene = empty(6).start("large", 1, cpu=4).start("small", 2)

    assert scene.ask(cpu=4).victims() == ["large-0"]


def test_a_queues_surplus_is_not_wasted_on_pods_too_small_to_help():
    scene = empty(6, b=3).start("large", 1, cpu=3).start("medium", 1, cpu=2).start("small", 1)

    assert scene.ask(cpu=3).victims() in (["large-0"], ["medium-0", "small-0"])


def test_the_node_that_needs_the_fewest_victims_is_chosen():
    scene = empty(4, 4).start("large", 2, cpu=2, **on("n1")).start("small", 4, **on("n2"))

    assert scene.ask(cpu=2).victims() == ["large-1"]


def test_victims_that_free_enough_only_across_nodes_are_left_alone():
    scene = empty(2, 2)
    for node in ("n1", "n2"):
        scene.start(f"high-{node}", 1, priority=9, **on(node)).start(f"low-{node}", 1, **on(node))

    assert scene.ask(cpu=2).steps() == []


def protect_by_annotation(scene, **where):
    scene.start("dear", 2, annotations=OPT_OUT, **where)


def protect_by_class(scene, **where):
    scene.priority_class("precious", OPT_OUT)
    scene.start("dear", 2, priorityClassName="precious", **where)


def protect_by_gang(scene, **where):
    scene.gang("dear", 2, queue="b", **where)
    scene.run(1)


def protect_by_budget(scene, **where):
    scene.budget("dear", 0)
    scene.start("dear", 2, **where)


PROTECTIONS = [protect_by_annotation, protect_by_class, protect_by_gang, protect_by_budget]


@pytest.mark.parametrize("protect", PROTECTIONS)
class TestAProtectedPod:
    def test_goes_after_older_pods_and_originators(self, protect):
        scene = empty(4).start("cheap", 2)
        protect(scene)

        assert scene.ask(cpu=2).victims() == ["cheap-0", "cheap-1"]

    def test_is_passed_over_for_more_victims_on_another_node(self, protect):
        scene = empty(2, 2).start("cheap", 4, cpu="500m", node="n1")
        protect(scene)

        assert scene.ask().victims() == ["cheap-2", "cheap-3"]

    def test_goes_when_nothing_else_will_do(self, protect):
        scene = empty(2)
        protect(scene)

        assert scene.ask().victims() == ["dear-1"]


def test_victims_go_in_the_order_plain_originator_opted_out_gang_budget():
    scene = empty(5).start("plain", 2).start("opted", 1, annotations=OPT_OUT)
    scene.gang("gang", 1, queue="b")
    scene.budget("budget", 0)
    scene.run(1).start("budget", 1)
    for number in range(5):
        scene.ask(f"asker-{number}").let_go()

    assert scene.evicted() == ["plain-1", "plain-0", "opted-0", "gang-0", "budget-0"]


@pytest.mark.parametrize(
    ("on_pod", "on_class", "victim"),
    [
        (OPT_IN, OPT_OUT, "new-1"),
        (OPT_OUT, OPT_IN, "old-1"),
        ({Y + "allow-preemption": "False"}, {}, "new-1"),
    ],
)
def test_a_pods_own_annotation_in_lower_case_overrides_its_class(on_pod, on_class, victim):
    scene = empty(4).start("old", 2)
    scene.priority_class("class", on_class)
    scene.start("new", 2, priorityClassName="class", annotations=on_pod)

    assert scene.ask().victims() == [victim]


@pytest.mark.parametrize("by", ["class", "budget", "annotation"])
def test_protection_that_comes_after_an_earlier_search_is_heeded_among_many_nodes(by):
    scene = empty(*[2] * 12).start("cheap", 2, node="n1")
    scene.app("dear", 22, "b", priorityClassName="precious")
    assert len(scene.run(1).ask("first").let_go().victims()) == 1

    if by == "class":
        scene.priority_class("precious", OPT_OUT)
    elif by == "budget":
        scene.budget("dear", 0)
    else:
        for name in [name for name in scene.pods() if name.startswith("dear")]:
            scene.patch(name, {"metadata": {"annotations": OPT_OUT}})
    assert scene.ask().evicted()[1:] == ["cheap-1"]


@pytest.mark.parametrize("asks", [[2], [1, 1]], ids=["one ask", "two asks"])
def test_a_budget_is_spent_only_as_far_as_it_allows(asks):
    scene = empty(6).start("cheap", 3).start("dear", 3)
    scene.budget("dear", 1)
    for number, cpu in enumerate(asks):
        scene.ask(f"asker-{number}", cpu=cpu)

    assert scene.victims() == ["cheap-2", "dear-2"]


def test_a_budget_of_another_namespace_protects_nothing():
    scene = empty(4).start("old", 2)
    scene.namespace("other")
    scene.budget("new", 0)

    assert scene.start("new", 2, namespace="other").ask().victims() == ["new-1"]


@pytest.mark.parametrize("asks", [[2], [1, 1]], ids=["one ask", "two asks"])
def test_a_gang_loses_only_the_members_beyond_its_minimum(asks):
    scene = empty(6).start("cheap", 3)
    scene.gang("gang", 2, pods=3, queue="b")
    scene.run(1)
    for number, cpu in enumerate(asks):
        scene.ask(f"asker-{number}", cpu=cpu)

    assert [name.partition("-")[0] for name in scene.victims()] == ["cheap", "gang"]


def test_one_gang_is_broken_twice_rather_than_two_once():
    scene = empty(6)
    for name in ("one", "two"):
        scene.gang(name, 3, queue="b")
    scene.run(1)

    assert len({name.partition("-")[0] for name in scene.ask(cpu=2).victims()}) == 1


@pytest.mark.parametrize(
    "fields",
    [{"nodeSelector": {"disk": "ssd"}}, {"cpu": 5}, {"extended": {"nvidia.com/gpu": 1}}],
    ids=["selector", "size", "resource"],
)
def test_nothing_is_evicted_for_a_pod_that_no_node_would_take_anyway(fields):
    assert full(guaranteed=8).ask(**fields).steps() == []


@pytest.mark.parametrize(
    "spec", [{"unschedulable": True}, {"taints": [{"key": "k", "effect": "NoSchedule"}]}]
)
def test_victims_are_not_taken_on_a_node_that_is_closed_to_the_asker(spec):
    scene = empty(2, 2).start("old", 2, **on("n1")).start("new", 2, **on("n2"))
    scene.patch("n2", {"spec": spec}, "Node")

    assert scene.ask().victims() == ["old-1"]


def test_nothing_is_evicted_for_a_pod_that_a_running_pod_repels():
    term = {
        "labelSelector": {"matchLabels": {"applicationId": "asker"}},
        "topologyKey": "kubernetes.io/hostname",
    }
    repels = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    scene = empty(3).start("old", 2)
    scene.pod("foreign", scheduler="other", node="n1", affinity=repels)

    assert scene.ask().steps() == []


class TestHostPorts:
    def test_the_pod_on_the_port_is_the_victim_and_must_be_gone_first(self):
        scene = empty(8).start("web", 1, port=80).start("other", 2).ask(port=80)

        assert scene.victims() == ["web-0"]
        assert "asker" not in scene.run(10).placed()
        assert "asker" in scene.let_go().placed()

    def test_it_makes_room_too(self):
        assert empty(3).start("web", 1, port=80).start("other", 2).ask(port=80).victims() == ["web-0"]

    def test_nothing_is_evicted_if_the_port_cannot_be_had(self):
        assert empty(3).start("web", 1, port=80, priority=9).start("other", 2).ask(port=80).steps() == []

    def test_the_port_is_held_against_the_victims_replacement(self):
        scene = empty(8).start("web", 1, port=80).replace_victims().ask(port=80)

        assert scene.let_go().placed() == {"asker": "n1"}

    def test_a_port_is_promised_once(self):
        scene = empty(3).start("web", 1, port=80).start("other", 2).ask(port=80, wait=0).ask("twin", port=80)

        assert scene.let_go().run(DELAY).victims() == ["web-0"]
