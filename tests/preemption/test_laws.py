"""Who may preempt whom."""

import pytest

from tests.preemption.scene import DELAY, DISABLED, FENCE, Scene, full, on, priority
from tests.scheduler.cluster import queue, user


def guarantee(name, **amounts):
    return queue(name, resources={"guaranteed": amounts})


def preempts(*queues, nodes=(4,), asker=None, victims=None):
    """Whether a pod of `a` gets the place of one of the four that `b` runs."""
    scene = Scene(*queues, nodes=nodes).start("old", 4, **victims or {}).ask(**asker or {})
    assert scene.victims() in ([], ["old-3"])
    assert ("asker" in scene.let_go().placed()) == bool(scene.victims())
    return bool(scene.victims())


@pytest.mark.parametrize(("properties", "delay"), [({}, 30), ({"preemption.delay": "5s"}, 5)])
def test_a_pod_preempts_once_it_is_older_than_its_queues_delay(properties, delay):
    scene = full(a={"properties": properties}, b={"properties": {"preemption.delay": "1h"}})

    assert scene.ask(wait=delay - 0.5).steps() == []
    assert scene.run(2).victims() == ["old-3"]


def test_the_delay_runs_from_the_pods_creation_across_a_restart():
    scene = full().ask(wait=25).restart()

    assert scene.run(6).victims() == ["old-3"]


def test_a_young_pod_of_an_old_application_waits_out_its_own_delay():
    scene = full().ask(wait=20)
    scene.pod("second", app="asker", queue="a")

    assert scene.run(12).victims() == ["old-3"]
    assert scene.run(20).victims() == ["old-2", "old-3"]


A = queue("a", guaranteed=2)
B = queue("b")
TREES = {
    "a queue under its guarantee": (True, [A, B]),
    "no guarantee": (False, [queue("a"), B]),
    "a guarantee too small for the pod": (False, [queue("a", guaranteed="500m"), B]),
    "a guarantee of something else": (False, [guarantee("a", memory="1Gi"), B]),
    "victims above their guarantee": (True, [A, queue("b", guaranteed=3)]),
    "victims at their guarantee": (False, [A, queue("b", guaranteed=4)]),
    "a victim that would cross the line": (False, [A, queue("b", guaranteed="3500m")]),
    "the guarantee of the asker's parent": (True, [queue("p", queue("a"), guaranteed=2), B]),
    "a guarantee that both share": (False, [queue("p", queue("a"), B, guaranteed=8)]),
    "the guarantee of the victims' parent": (False, [A, queue("p", B, guaranteed=4)]),
    "siblings in a parent under its guarantee": (True, [queue("p", A, B, guaranteed=8)]),
    "siblings in a parent above its guarantee": (True, [queue("p", A, B, guaranteed=2)]),
    "victims under their guarantee, in a parent with none": (
        False,
        [A, queue("p", queue("b", guaranteed=4))],
    ),
    "a fence on the asker's leaf": (False, [queue("a", guaranteed=2, properties=FENCE), B]),
    "a fence between them": (False, [queue("p", A, properties=FENCE), B]),
    "a fence round both": (True, [queue("p", A, B, properties=FENCE)]),
    "a fence round the victims": (True, [A, queue("p", B, properties=FENCE)]),
    "disabled victims": (False, [A, queue("b", properties=DISABLED)]),
    "victims in a disabled parent": (False, [A, queue("p", B, properties=DISABLED)]),
    "a disabled asker": (True, [queue("a", guaranteed=2, properties=DISABLED), B]),
}


@pytest.mark.parametrize(("expected", "queues"), TREES.values(), ids=TREES)
def test_guarantees_and_policies_decide_whether_a_pod_preempts(expected, queues):
    assert preempts(*queues) == expected


def a_at(*args):
    return queue("a", guaranteed=2, properties=priority(*args))


def b_at(*args):
    return queue("b", properties=priority(*args))


PRIORITIES = {
    "equal": (True, 5, 5, [A, B]),
    "lower": (False, 4, 5, [A, B]),
    "negative": (True, -1, -2, [A, B]),
    "raised to equal": (True, 0, 5, [a_at(5), B]),
    "raised too little": (False, 0, 5, [a_at(4), B]),
    "victims raised above": (False, 5, 0, [A, b_at(6)]),
    "victims lowered": (True, 0, 5, [A, b_at(-5)]),
    "offsets add up": (True, 0, 5, [queue("p", a_at(2), properties=priority(3)), B]),
    "the victims' offsets add up": (False, 4, 0, [A, queue("p", b_at(2), properties=priority(3))]),
    "a shared offset is none": (False, 0, 5, [queue("p", A, B, properties=priority(9))]),
    "a fence hides a high asker": (False, 100, 5, [a_at(4, True), B]),
    "a fence hides a low asker": (True, -100, 5, [a_at(5, True), B]),
    "a fence hides high victims": (True, 5, 100, [A, b_at(5, True)]),
    "a fence hides low victims": (False, 5, -100, [A, b_at(6, True)]),
    "a fence hides the offsets in it": (True, 0, 0, [A, queue("p", b_at(9), properties=priority(0, True))]),
    "a shared fence is none": (False, 0, 5, [queue("p", A, B, properties=priority(9, True))]),
}


@pytest.mark.parametrize(("expected", "asker", "victims", "queues"), PRIORITIES.values(), ids=PRIORITIES)
def test_a_victims_priority_is_at_most_the_askers_as_their_common_ancestor_sees_them(
    expected, asker, victims, queues
):
    assert preempts(*queues, asker={"priority": asker}, victims={"priority": victims}) == expected


def test_a_pod_whose_policy_is_never_does_not_preempt_or_hold_up_one_that_may():
    scene = full().ask("meek", preemptionPolicy="Never", priority=9)
    assert scene.steps() == []

    assert scene.ask().let_go().placed().keys() == {"old-0", "old-1", "old-2", "asker"}


def test_the_partition_switch_stops_preemption_until_it_is_turned_on():
    scene = full(preemption={"enabled": False}).ask()
    assert scene.steps() == []

    scene.configure(A, B)
    assert scene.run(2).victims() == ["old-3"]


def test_a_guarantee_that_is_added_later_is_acted_on():
    scene = full(guaranteed=None).ask()
    scene.configure(A, B)

    assert scene.run(2).victims() == ["old-3"]


def test_nothing_is_preempted_within_one_leaf_whatever_the_priorities():
    scene = Scene(queue("a", guaranteed=8), nodes=[4]).start("old", 4, "a")

    assert scene.ask(priority=1000).steps() == []


def test_a_queue_preempts_up_to_its_guarantee_and_no_further():
    scene = full().kubelets()
    scene.app("new", 4, "a")

    assert scene.run(300).running() == {"old": 2, "new": 2}
    assert scene.victims() == ["old-2", "old-3"]


def test_two_askers_together_take_no_queue_below_its_guarantee():
    scene = Scene(A, queue("c", guaranteed=2), queue("b", guaranteed=3), nodes=[4]).start("old", 4)

    assert scene.ask(wait=0).ask("other", "c").victims() == ["old-3"]
    assert scene.let_go().run(100).victims() == ["old-3"]


def test_a_parents_guarantee_limits_what_its_children_lose_together():
    scene = Scene(A, queue("p", B, queue("c"), guaranteed=3), nodes=[4])

    assert scene.start("one", 2).start("two", 2, "c").ask(cpu=2).steps() == []


def test_a_leaf_under_its_guarantee_does_not_reach_out_of_a_parent_that_has_its_own():
    scene = Scene(queue("p", A, queue("c"), guaranteed=2), B, nodes=[4])
    scene.start("sibling", 2, "c").start("stranger", 2)

    assert scene.ask().victims() == ["sibling-1"]


def test_a_victim_may_be_larger_than_what_is_left_of_the_askers_guarantee():
    scene = Scene(queue("a", guaranteed=1), B, nodes=[4]).start("old", 1, cpu=4)

    assert scene.ask().victims() == ["old-0"]


class TestAFullQueueIsAFence:
    def test_quota_is_freed_inside_it_though_nodes_have_room(self):
        scene = Scene(queue("p", A, queue("c"), cpu=2), B).start("sibling", 2, "c").start("stranger", 2)

        assert scene.ask().victims() == ["sibling-1"]
        assert "asker" not in scene.run(10).placed()
        assert "asker" in scene.let_go().placed()

    def test_nobody_outside_it_is_evicted(self):
        scene = Scene(queue("p", A, queue("c", properties=DISABLED), cpu=2), B, nodes=[4])

        assert scene.start("sibling", 2, "c").start("stranger", 2).ask().steps() == []

    def test_a_full_leaf_preempts_nobody(self):
        scene = Scene(queue("a", resources={"guaranteed": {"vcore": 2}, "max": {"pods": 1}}), B, nodes=[4])

        assert scene.start("own", 1, "a").start("old", 3).ask().steps() == []

    def test_one_victim_serves_for_both_quota_and_node(self):
        scene = Scene(queue("p", A, B, cpu=4), nodes=[2, 2])
        scene.start("here", 2, **on("n1")).start("there", 2, **on("n2"))

        assert scene.ask(**on("n1")).victims() == ["here-1"]


@pytest.mark.parametrize(
    "fields",
    [
        {"limits": [{"users": ["sue"], "maxresources": {"vcore": 1}}]},
        {"limits": [{"groups": ["dev"], "maxresources": {"vcore": 1}}]},
        {"limits": [{"users": ["sue"], "maxapplications": 1}]},
        {"maxapplications": 1},
    ],
    ids=["user", "group", "user's applications", "maxapplications"],
)
def test_a_pod_that_a_limit_would_stop_anyway_preempts_only_once_that_has_eased(fields):
    scene, sue = Scene(queue("a", guaranteed=4, **fields), B, nodes=[4]), user("sue", "dev")
    scene.start("own", 1, "a", annotations=sue, cpu="500m").start("old", 3)
    assert scene.ask(annotations=sue).steps() == []

    scene.finish("own-0")
    scene.pod("foreign", scheduler="other", node="n1")
    assert scene.run(2).victims() == ["old-2"]


@pytest.mark.parametrize(
    "fields", [{"scheduler": "other"}, {"owner": "DaemonSet"}, {"owner": "Node"}], ids=str
)
def test_foreign_daemon_set_and_static_pods_are_never_victims(fields):
    scene = Scene(A, B, nodes=[2]).start("old", 1).start("fixed", 1, node="n1", **fields)

    assert scene.ask("large", cpu=2).steps() == []
    assert scene.ask().victims() == ["old-0"]


class TestSeveralResources:
    def scene(self, a, b):
        scene = Scene(guarantee("a", **a), guarantee("b", **b), nodes=[])
        scene.node("n1", cpu=4, memory="8Gi", extended={"nvidia.com/gpu": 1})
        return scene

    def test_the_ask_must_fit_every_guarantee_that_its_queue_has(self):
        scene = self.scene({"vcore": 2, "memory": "1Gi"}, {}).start("old", 4)

        assert scene.ask("large", memory="2Gi").steps() == []
        assert scene.ask(memory="1Gi").victims() == ["old-3"]

    def test_only_pods_with_what_is_short_are_taken(self):
        scene = self.scene({"nvidia.com/gpu": 1}, {})
        scene.start("gpu", 1, extended={"nvidia.com/gpu": 1}).start("plain", 2)

        assert scene.ask(extended={"nvidia.com/gpu": 1}).victims() == ["gpu-0"]

    def test_each_shortage_gets_its_victim(self):
        scene = self.scene({"vcore": 4}, {})
        scene.start("cores", 1, cpu=3).start("bytes", 1, cpu=None, memory="7Gi").start("idle", 1, cpu=None)

        assert scene.ask(cpu=2, memory="2Gi").victims() == ["bytes-0", "cores-0"]

    @pytest.mark.parametrize(
        ("memory", "victims"),
        [("3Gi", ["old-3"]), ("4Gi", []), ("8Gi", ["old-3"])],
        ids=["above", "at", "under"],
    )
    def test_a_surplus_of_cores_is_taken_unless_memory_would_cross_its_guarantee(self, memory, victims):
        scene = self.scene({"vcore": 2}, {"vcore": 2, "memory": memory}).start("old", 4, memory="1Gi")

        assert scene.ask().victims() == victims

    def test_a_surplus_of_something_else_does_not_expose_a_queue(self):
        scene = self.scene({"vcore": 2}, {"vcore": 4, "memory": "1Gi"}).start("old", 4, memory="1Gi")

        assert scene.ask(memory="1Gi").steps() == []

    def test_a_node_at_its_pod_limit_gives_up_one_pod(self):
        scene = Scene(A, B, nodes=[])
        scene.node("n1", cpu=100, pods=3)

        assert scene.start("old", 3).ask().victims() == ["old-2"]


class TestMinimumRuntime:
    B = queue("b", properties={"preemption.min.runtime": "5m"})

    def test_a_pod_is_spared_until_it_has_run_that_long_also_across_a_restart(self):
        scene = Scene(A, self.B, nodes=[1]).start("old", 1).ask(wait=200).restart()

        assert scene.run(97).steps() == []
        assert scene.run(3).victims() == ["old-0"]

    def test_an_older_pod_goes_in_its_place(self):
        scene = Scene(A, self.B, nodes=[2]).start("old", 1).run(300).start("young", 1)

        assert scene.ask().victims() == ["old-0"]

    def test_time_spent_waiting_does_not_count(self):
        scene = Scene(A, self.B, nodes=[])
        scene.app("old", 1, "b")
        scene.run(600).node("n1", cpu=1)

        assert scene.run().ask(wait=2 * DELAY).steps() == []
