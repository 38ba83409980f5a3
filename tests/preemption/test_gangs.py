"""A gang preempts for all its members or for none."""

import pytest

from moorage.lab import manifests
from moorage.lab.sim.network import Fate
from tests.preemption.scene import DELAY, Scene, full, on
from tests.scheduler.cluster import queue


def test_a_gang_preempts_on_several_nodes_and_starts_when_the_last_victim_has_gone():
    scene = full([2, 2], guaranteed=3).replace_victims()
    scene.gang("gang", 3)
    assert len(scene.run(DELAY).victims()) == 3

    scene.delete(*scene.terminating()[:2])
    assert scene.run(5).running() == {"old": 2}
    assert scene.let_go().running() == {"old": 1, "gang": 3}
    assert all("application default/gang" in message for message in scene.notices("Preempted"))


@pytest.mark.parametrize(
    ("guaranteed", "b", "size", "fields"),
    [
        (8, 2, 3, {}),
        (2, None, 3, {}),
        (8, None, 5, {}),
        (8, None, 2, {"cpu": "1500m", **on("n1")}),
        (8, None, 2, {"preemptionPolicy": "Never"}),
    ],
    ids=["victims free a part", "guarantee covers a part", "too large", "one node", "never"],
)
def test_nothing_is_evicted_unless_the_whole_gang_would_start(guaranteed, b, size, fields):
    scene = full([2, 2], guaranteed, b={"guaranteed": b})
    scene.gang("gang", size, **fields)

    assert scene.run(2 * DELAY).steps() == []


def test_nothing_is_evicted_when_one_group_has_no_node_it_may_use():
    groups = manifests.task_group("cpu", 1), manifests.task_group("gpu", 1, nodeSelector={"gpu": "yes"})
    scene = full().ask(annotations=manifests.gang(*groups, member_of="cpu"))

    assert scene.victims() == []


def test_a_gang_uses_the_free_room_and_preempts_only_for_the_rest():
    scene = full([2, 2], guaranteed=4)
    scene.finish("old-0", "old-1")
    scene.gang("gang", 3)

    assert scene.run(DELAY).victims() == ["old-3"]
    assert scene.let_go().running() == {"old": 1, "gang": 3}


def test_one_large_victim_seats_several_members():
    scene = Scene(queue("a", guaranteed=4), queue("b"), nodes=[4, 4, 4]).start("old", 3, cpu=4)
    scene.gang("gang", 4)

    assert scene.run(DELAY).victims() == ["old-2"]


def test_a_gang_frees_its_parents_quota_for_all_members():
    scene = Scene(queue("p", queue("a", guaranteed=3), queue("b"), cpu=4)).start("old", 4).replace_victims()
    scene.gang("gang", 3, queue="a")

    assert scene.run(DELAY).let_go().running() == {"old": 1, "gang": 3}


def test_a_driver_preempts_for_executors_that_do_not_exist_and_then_holds_their_room():
    scene = full([2, 2], guaranteed=3).replace_victims()
    scene.driver("spark", 2)
    assert len(scene.run(DELAY).victims()) == 3
    assert scene.signals() == []

    assert (scene.let_go().running(), len(scene.holds())) == ({"old": 1, "spark": 1}, 2)
    scene.executors("spark", 2)
    assert scene.run().running() == {"old": 1, "spark": 3}


@pytest.mark.parametrize("submit", ["gang", "driver"])
@pytest.mark.parametrize("writes", range(1, 11))
def test_a_gangs_freed_room_is_held_across_a_crash_at_any_write(submit, writes):
    scene = full([2, 1], guaranteed=2).replace_victims().kubelets()
    getattr(scene, submit)("gang", 2 if submit == "gang" else 1)
    before = len(scene.run(29).requests())
    scene.run_until(lambda: len(scene.requests()) >= before + writes).restart().run(60)

    assert (scene.cores("root.a"), scene.running()["old"], len(scene.victims())) == (2, 1, 2)
    assert scene.disrupted() == []


def test_nobody_is_evicted_until_the_gangs_claim_is_stored():
    scene = full()
    scene.gang("gang", 2)
    scene.run(29).network.fate = lambda request: (
        Fate(None, status=403) if request.target.name == "gang-0" else Fate()
    )

    assert (scene.run(60).victims(), scene.disrupted()) == ([], [])


def test_a_gang_that_loses_one_node_midway_takes_victims_only_for_that_seat():
    scene = full([1, 1, 1])
    scene.gang("gang", 2)
    scene.delete(scene.run(DELAY).nominated("gang-1"), kind="Node")

    assert len(scene.run(2).victims()) == 3
    assert scene.let_go().running() == {"gang": 2}


def test_the_room_of_a_gang_that_is_deleted_midway_is_open_to_others():
    scene = full().replace_victims()
    scene.gang("gang", 2)
    scene.run(DELAY).delete("gang-0", "gang-1")

    assert scene.let_go().running() == {"old": 4}


def test_of_two_gangs_that_the_surplus_covers_once_one_starts_whole():
    scene = Scene(queue("a", guaranteed=3), queue("c", guaranteed=3), queue("b", guaranteed=2), nodes=[3, 3])
    scene.start("old", 6).kubelets().gang("one", 3)
    scene.gang("two", 3, queue="c")

    assert sorted(scene.run(200).running().values()) == [3, 3]
    assert len(scene.victims()) == 3


@pytest.mark.parametrize("style", ["Hard", "Soft"])
def test_a_gang_does_not_time_out_while_its_victims_use_their_grace_period(style):
    scene = full().replace_victims().kubelets(25)
    scene.gang("gang", 2, style=style, timeout=20)

    assert scene.run(58).running() == {"old": 2, "gang": 2}
    assert len(scene.victims()) == 2


def test_holds_are_not_victims_of_a_guarantee():
    scene = Scene(queue("a", guaranteed=2), queue("b"), nodes=[4])
    scene.driver("spark", 3, queue="b")

    assert (scene.run().ask(cpu=2).steps(), scene.holds()) == ([], ["n1"] * 3)
