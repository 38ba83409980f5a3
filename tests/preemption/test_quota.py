"""A queue that stays above its maximum sheds the excess."""

import pytest

from moorage.lab.sim.network import Fate
from moorage.model.commands import Patch
from tests.preemption.scene import DISABLED, OPT_OUT, Scene
from tests.scheduler.cluster import queue

ON = {"quotapreemptionenabled": True}


def limited(cpu, *children, name="b", delay="60s", properties=None, **fields):
    properties = {"quota.preemption.delay": delay, **(properties or {})}
    return queue(name, *children, cpu=cpu, properties=properties, **fields)


def lower(scene, *queues, wait=62, preemption=ON):
    scene.configure(*queues, preemption=preemption)
    return scene.run(wait)


def running(pods=4, **fields):
    return Scene(limited(100), preemption=ON).start("old", pods, **fields)


def family(b, c):
    return Scene(queue("p", queue("b"), queue("c"))).start("b", b).start("c", c, "c")


def test_the_excess_is_evicted_after_the_delay_and_only_once():
    scene = lower(running().replace_victims(), limited(2), wait=59)
    assert scene.steps() == []

    assert scene.run(3).victims() == ["old-2", "old-3"]
    assert scene.run(100).let_go().run(200).victims() == ["old-2", "old-3"]
    assert scene.running() == {"old": 2}
    assert all("root.b is over its maximum" in message for message in scene.notices("Preempted"))
    assert len(scene.notices("Preempted")) == 2


@pytest.mark.parametrize(
    ("b", "preemption"),
    [
        (limited(2), {}),
        (queue("b", cpu=2), ON),
        (limited(2, delay="0s"), ON),
        (limited(2, properties=DISABLED), ON),
    ],
    ids=["switched off", "no delay", "zero delay", "disabled"],
)
def test_nothing_is_evicted_when_it_is(b, preemption):
    assert lower(running(), b, wait=600, preemption=preemption).steps() == []


@pytest.mark.parametrize("relief", ["raised", "ended"])
def test_dropping_under_the_maximum_cancels_it_and_the_next_excess_waits_afresh(relief):
    scene = lower(running(), limited(3), wait=40)
    if relief == "raised":
        scene.configure(limited(4), preemption=ON)
    else:
        scene.finish("old-0")

    assert lower(scene.run(5), limited(2), wait=58).steps() == []
    assert scene.run(4).let_go().running() == {"old": 2}


def test_a_further_change_of_the_maximum_keeps_the_deadline():
    scene = lower(lower(running(), limited(3), wait=40), limited(1), wait=22)

    assert scene.victims() == ["old-1", "old-2", "old-3"]


@pytest.mark.parametrize("delay", [45, 120])
def test_a_change_of_the_delay_shifts_the_deadline(delay):
    scene = lower(lower(running(), limited(3), wait=40), limited(3, delay=f"{delay}s"), wait=delay - 41)

    assert scene.steps() == []
    assert scene.run(3).victims() == ["old-3"]


def test_the_clock_starts_when_the_delay_is_first_set():
    scene = lower(lower(running(), queue("b", cpu=3), wait=600), limited(3), wait=58)

    assert scene.steps() == []
    assert scene.run(4).victims() == ["old-3"]


def test_a_restart_waits_the_delay_again_and_counts_earlier_victims_as_gone():
    scene = lower(running(terminationGracePeriodSeconds=600), limited(3), wait=40).restart()
    assert scene.run(57).steps() == []

    assert scene.run(4).restart().run(100).victims() == ["old-3"]


def test_a_victim_is_spared_if_the_maximum_is_raised_before_it_is_deleted():
    scene = lower(running(), limited(3), wait=59)
    scene.next_requests(Patch, Fate(2, 2.1))
    lower(scene.run_until(scene.steps), limited(4))

    assert (scene.victims(), scene.disrupted()) == ([], [])


def test_a_pod_larger_than_the_excess_is_skipped_so_a_queue_can_stay_over():
    scene = running(1).start("large", 2, cpu=3)

    assert lower(scene, limited(5), wait=600).victims() == ["old-0"]


def test_only_pods_with_the_resource_that_is_over_are_taken():
    scene = running(2, memory="1Gi").start("plain", 2)

    assert lower(scene, limited(None, resources={"max": {"memory": "1Gi"}})).victims() == ["old-1"]


def test_victims_go_by_protection_then_lower_priority_then_newest():
    scene = running(3, priority=1).start("high", 2, priority=2).start("opted", 1, annotations=OPT_OUT)
    for cpu in (5, 4, 3, 2, 1):
        lower(scene, limited(cpu)).let_go()

    assert scene.evicted() == ["old-2", "old-1", "high-1", "old-0", "high-0"]


def test_a_budget_is_spent_only_as_far_as_it_allows():
    scene = running(3).start("dear", 3)
    scene.budget("dear", 1)

    assert lower(scene, limited(4)).victims() == ["dear-2", "old-2"]


def test_daemon_set_pods_stay():
    scene = running(1).start("agent", 3, owner="DaemonSet")

    assert lower(scene, limited(1)).victims() == ["old-0"]


def test_young_pods_are_evicted_when_they_have_had_their_minimum_runtime():
    scene = lower(running(2), limited(1, properties={"preemption.min.runtime": "5m"}), wait=290)

    assert scene.steps() == []
    assert len(scene.run(12).victims()) == 1


def test_holds_are_no_reason_to_end_a_pod():
    scene = running(2)
    scene.driver("spark", 3, queue="b")

    assert lower(scene.run(), limited(3)).steps() == []


@pytest.mark.parametrize(
    ("cpu", "b", "c", "left"),
    [
        (6, {}, {}, {"b": 4, "c": 2}),
        (9, {"guaranteed": 6}, {}, {"b": 7, "c": 2}),
        (8, {"guaranteed": 2}, {"guaranteed": 2}, {"b": 5, "c": 3}),
        (9, {"guaranteed": 8}, {}, {"b": 8, "c": 1}),
        (6, {"properties": DISABLED}, {}, {"b": 8}),
    ],
)
def test_a_parent_splits_the_excess_by_what_its_children_run_above_their_guarantees(cpu, b, c, left):
    scene = lower(family(8, 4), limited(cpu, queue("b", **b), queue("c", **c), name="p"))

    assert scene.let_go().running() == left


def test_no_child_is_taken_below_its_guarantee():
    scene = Scene(queue("p", queue("b"), queue("c"))).start("b", 2, cpu=2).start("c", 2, "c")
    children = queue("b", guaranteed=3), queue("c", properties=DISABLED)

    assert lower(scene, limited(4, *children, name="p")).steps() == []


def test_a_childs_own_excess_counts_towards_its_parents():
    scene = lower(family(4, 4), limited(6, queue("b", cpu=2), queue("c"), name="p"))

    assert scene.let_go().running() == {"b": 2, "c": 4}


def test_a_victim_that_is_stuck_terminating_costs_no_second_one():
    assert lower(running(), limited(3), wait=600).victims() == ["old-3"]
