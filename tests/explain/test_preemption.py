import pytest

from tests.explain.asking import finding, why
from tests.preemption.scene import FENCE, Scene
from tests.scheduler.cluster import queue


def full(asker, victim=None, **options):
    return Scene(asker, victim or queue("b"), nodes=[4], **options).start("filler", 4)


def outlook(scene):
    return finding(why(scene, "asker"), "preemption")


def test_the_forecast_names_the_victims_and_the_time_and_comes_true():
    scene = full(queue("a", guaranteed=2)).ask(cpu=2, wait=10)

    answer, told = why(scene, "asker"), outlook(scene)

    assert told.text == "Preemption will make room in 20 s, by evicting 2 pods"
    assert answer.remedies[0] == "Wait: preemption makes room in 20 s"
    assert scene.run(19).evicted() == []
    assert told.lines == tuple(
        f"Pod default/{name} on n1 would be evicted" for name in scene.run(3).evicted()
    )


def test_while_victims_leave_it_says_who_they_are_and_when_their_grace_ends():
    scene = full(queue("a", guaranteed=2)).ask(wait=40)

    told = outlook(scene)

    assert told.text.endswith("the last grace period ends in 20 s")
    assert told.lines == ("Pod default/filler-3 on n1 is leaving",)
    assert why(scene, "filler-3").reason == "Preempted"


def test_victims_that_are_too_young_put_the_time_back():
    scene = full(queue("a", guaranteed=2), queue("b", properties={"preemption.min.runtime": "10m"})).ask()

    at = outlook(scene).figures["at"]

    assert scene.run(at - scene.clock.now - 1).evicted() == []
    assert scene.run(3).evicted() == ["filler-0"]


@pytest.mark.parametrize(
    ("queues", "asks", "because"),
    [
        ([queue("a")], {}, "queue root.a is guaranteed nothing that it asks for"),
        ([queue("a", guaranteed=1)], {"cpu": 2}, "queue root.a is guaranteed 1 vcore, and would use 2 vcore"),
        ([queue("a", guaranteed=2)], {"preemptionPolicy": "Never"}, "its preemptionPolicy is Never"),
        ([queue("a", guaranteed=2, properties=FENCE)], {}, "queue root.a is a preemption fence"),
        ([queue("a", guaranteed=2, cpu=2)], {"cpu": 3}, "queue root.a is full"),
        ([queue("a", guaranteed=2), queue("b", guaranteed=4)], {}, "no set of pods that it may evict"),
        ([queue("a", guaranteed=2)], {"priority": -1}, "no set of pods that it may evict"),
    ],
)
def test_when_preemption_will_not_help_it_says_why_and_nobody_is_evicted(queues, asks, because):
    scene = full(*queues).ask(wait=5, **asks)

    told = outlook(scene)

    assert told.text.startswith(f"Preemption will not help: {because}")
    assert told.figures == {"helps": False}
    assert scene.run(120).evicted() == []


def test_preemption_that_is_turned_off_is_named():
    scene = full(queue("a", guaranteed=2), preemption={"enabled": False}).ask()

    assert outlook(scene).text == "Preemption will not help: it is turned off in the queue file"
