"""From the choice of victims until the preemptor runs."""

import pytest

from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind, Notify
from tests.explain.asking import finding, why
from tests.preemption.scene import DELAY, DISABLED, Scene, full, on, step_of
from tests.scheduler.cluster import queue

STEPS = ["nominate", "mark", "delete"]
FATES = {
    "refused": Fate(None, status=403),
    "throttled": Fate(None, status=429),
    "lost": Fate(None, 5, 0),
    "landed unanswered": Fate(0.001, 5, 0),
    "landed with an error": Fate(0.001, 0.002, 500),
    "landed late": Fate(8, 5, 0),
}


def meddle(scene, step, *fates):
    """Give the next writes of one step these fates."""
    fates = list(fates)
    scene.network.fate = lambda request: fates.pop(0) if fates and step_of(request) == step else Fate()
    return scene


def until_sent(scene, step):
    return scene.run_until(lambda: any(each == step for each, _ in scene.steps()))


def test_the_claim_is_stored_before_a_victim_is_marked_and_then_deleted_with_its_own_grace():
    scene = Scene(queue("a", guaranteed=1), queue("b"), nodes=[1])
    scene.start("old", 1, terminationGracePeriodSeconds=77).ask()

    assert scene.steps() == [("nominate", "asker"), ("mark", "old-0"), ("delete", "old-0")]
    assert scene.get("old-0")["metadata"]["deletionGracePeriodSeconds"] == 77
    assert (scene.nominated(), scene.reason("asker")) == ("n1", "WaitingForPodsToLeave")


@pytest.mark.parametrize("grace", [0, 30])
def test_each_victim_gets_one_event_that_names_who_took_its_place_and_why(grace):
    scene = Scene(queue("a", guaranteed=2), queue("b"), nodes=[2])
    scene.start("old", 2, terminationGracePeriodSeconds=grace).ask(cpu=2).let_go()

    events = [each for each in scene.commands if isinstance(each, Notify) and each.reason == "Preempted"]
    assert sorted(each.target.name for each in events) == ["old-0", "old-1"]
    assert {each.message for each in events} == {
        "Preempted by Moorage to make room for pod default/asker, whose queue root.a is under its guarantee"
    }


def test_nothing_is_left_in_the_books_afterwards():
    scene = full().ask(cpu=2).let_go()
    scene.delete(*scene.pods())

    assert scene.run().is_empty()


def test_a_search_that_finds_nothing_is_not_repeated_in_an_idle_cluster():
    scene = full(b={"guaranteed": 4}, settings={"health.checkInterval": "0s"}).ask()

    assert scene.process.controller.next_wakeup() is None


class TestTerminatingPods:
    def test_a_victim_occupies_its_node_until_it_is_gone_and_causes_no_further_eviction(self):
        scene = full().ask()
        for number in range(10):
            scene.ask(f"noise-{number}", "b", wait=10)

        assert ("asker" in scene.placed(), scene.victims()) == (False, ["old-3"])
        assert "asker" in scene.let_go().placed()

    def test_a_victim_is_promised_once(self):
        scene = full().ask().ask("second")

        assert [name for step, name in scene.steps() if step == "delete"] == ["old-3", "old-2"]
        assert scene.let_go().placed().keys() == {"old-0", "old-1", "asker", "second"}

    def test_what_a_large_victim_leaves_over_serves_the_next_preemptor(self):
        scene = Scene(queue("a", guaranteed=2), queue("b"), nodes=[4]).start("old", 2, cpu=2)

        assert scene.ask().ask("second").victims() == ["old-1"]
        assert scene.let_go().placed().keys() == {"old-0", "asker", "second"}

    def test_a_pod_that_is_leaving_anyway_saves_a_victim(self):
        scene = full()
        scene.delete("old-0", grace=100)

        assert scene.ask(cpu=2).victims() == ["old-3"]
        assert "asker" in scene.let_go().placed()

    def test_a_pod_that_is_leaving_is_no_part_of_its_queues_surplus(self):
        scene = full(b={"guaranteed": 3})
        scene.delete("old-0", grace=100)

        assert scene.ask(cpu=2).steps() == []

    @pytest.mark.parametrize("restart", [False, True])
    def test_a_victim_that_never_leaves_is_given_up_for_another(self, restart):
        scene = full([1, 1]).ask().run(100)
        assert scene.victims() == ["old-1"]

        (scene.restart() if restart else scene).run(60)
        assert scene.victims() == ["old-0", "old-1"]
        scene.delete("old-0")
        assert "asker" in scene.run().placed()

    def test_with_no_other_victim_the_pod_asks_for_a_node_again(self):
        scene = full([1]).ask().run(160)

        assert (scene.nominated(), scene.marked()) == (None, ["asker"])

    def test_a_stuck_victim_does_not_count_towards_its_queues_guarantee(self):
        scene = full(b={"guaranteed": 3}).ask()

        assert scene.run(600).victims() == ["old-3"]


class TestFreedRoom:
    @pytest.mark.parametrize("short_of", ["nodes", "quota"])
    def test_is_held_against_replacements_while_victims_leave_one_by_one(self, short_of):
        parent = queue("p", queue("a", guaranteed=2), queue("b"), cpu=4 if short_of == "quota" else None)
        scene = Scene(parent, nodes=[4 if short_of == "nodes" else 100]).start("old", 4)
        scene.replace_victims().ask(cpu=2).delete("old-3")
        scene.ask("urgent", "b", priority=1000, wait=5)
        assert scene.placed().keys() == {"old-0", "old-1", "old-2"}

        assert scene.restart().placed().keys() == {"old-0", "old-1", "old-2"}
        assert scene.let_go().placed().keys() == {"old-0", "old-1", "asker"}

    @pytest.mark.parametrize("order", [list, reversed])
    @pytest.mark.parametrize("lands", [None, 0.001, 0.5], ids=["lost", "landed", "late"])
    @pytest.mark.parametrize("step", STEPS)
    def test_is_held_across_a_crash_at_any_write(self, step, lands, order):
        scene = meddle(full().replace_victims().kubelets(), step, Fate(lands, 1)).ask(cpu=2, wait=0)
        scene.network.order = order
        until_sent(scene, step).restart().run(100)

        assert scene.placed().keys() == {"old-0", "old-1", "asker"}
        assert (scene.victims(), scene.disrupted()) == (["old-2", "old-3"], [])

    def test_goes_to_the_preemptor_when_the_victim_left_while_no_scheduler_ran(self):
        scene = full().replace_victims().ask()
        scene.ask("urgent", "b", priority=1000, wait=1).process.kill()

        assert scene.let_go().restart().placed().keys() == {"old-0", "old-1", "old-2", "asker"}

    def test_is_in_the_same_books_after_a_restart(self):
        scene = full().replace_victims().ask(cpu=2)
        entries, writes = scene.entries(), len(scene.requests())

        assert (scene.restart().run(5).entries(), len(scene.requests())) == (entries, writes)

    @pytest.mark.parametrize("fate", FATES.values(), ids=FATES)
    def test_is_held_while_the_preemptors_bind_fails(self, fate):
        scene = full().replace_victims().ask()
        scene.next_requests(Bind, fate)

        assert scene.let_go().run(60).placed().keys() == {"old-0", "old-1", "old-2", "asker"}
        assert scene.victims() == ["old-3"]


class TestFailedWrites:
    @pytest.mark.parametrize("fate", FATES.values(), ids=FATES)
    @pytest.mark.parametrize("step", STEPS)
    def test_are_repeated_and_cost_no_other_victim(self, step, fate):
        scene = meddle(full().replace_victims().kubelets(), step, fate, fate).ask(wait=90)

        assert scene.placed().keys() == {"old-0", "old-1", "old-2", "asker"}
        assert (scene.victims(), len(scene.notices("Preempted"))) == (["old-3"], 1)

    def test_nobody_is_evicted_for_a_claim_that_cannot_be_stored(self):
        scene = meddle(full(), "nominate", *[FATES["refused"]] * 100).ask(wait=100)

        assert {step for step, _ in scene.steps()} == {"nominate"}

    def test_a_delete_that_is_always_refused_backs_off_and_is_reported(self):
        scene = meddle(full(), "delete", *[FATES["refused"]] * 100).ask(wait=90)

        assert scene.steps().count(("delete", "old-3")) < 12
        assert (len(scene.notices("PodUpdateFailure")), scene.notices("Preempted")) == (1, [])

    def test_a_victim_whose_delete_is_always_refused_is_given_up_for_another(self):
        scene = full().kubelets()
        scene.network.fate = lambda request: (
            FATES["refused"] if (step_of(request), request.target.name) == ("delete", "old-3") else Fate()
        )

        assert "asker" in scene.ask(wait=900).placed()
        assert scene.disrupted() == []

    def test_a_pod_that_took_the_victims_name_is_not_deleted(self):
        scene = until_sent(meddle(full(), "delete", Fate(2, 3)).ask(wait=0), "delete")
        scene.delete("old-3")
        scene.app("old", 1, "b", first=3)

        assert "asker" in scene.run(10).placed()
        assert ("old-3" in scene.pods(), scene.terminating()) == (True, [])


CHANGES = {
    "the preemptor is deleted": lambda scene: scene.delete("asker"),
    "another pod ends": lambda scene: scene.finish("old-0"),
    "another pod starts to leave": lambda scene: scene.delete("old-0", grace=30),
    "a node joins": lambda scene: scene.node("n2"),
    "the node is lost": lambda scene: scene.delete("n1", kind="Node"),
    "the node is cordoned": lambda scene: scene.patch("n1", {"spec": {"unschedulable": True}}, "Node"),
    "the guarantee goes": lambda scene: scene.configure(queue("a"), queue("b")),
    "the victim gets a guarantee": lambda scene: scene.configure(
        queue("a", guaranteed=2), queue("b", guaranteed=4)
    ),
    "the victim's queue is disabled": lambda scene: scene.configure(
        queue("a", guaranteed=2), queue("b", properties=DISABLED)
    ),
    "the preemptor's user gets a limit": lambda scene: scene.configure(
        queue("a", guaranteed=2, limits=[{"users": ["*"], "maxresources": {"vcore": "500m"}}]), queue("b")
    ),
}


class TestMidway:
    @pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
    @pytest.mark.parametrize(("step", "seconds"), [("nominate", 2), ("mark", 0.1)])
    def test_a_victim_is_spared_and_unmarked_when(self, step, seconds, change):
        scene = until_sent(meddle(full(), step, Fate(seconds, seconds + 0.1)).ask(wait=0), step)
        change(scene)

        assert (scene.run(20).victims(), scene.disrupted(), scene.notices("Preempted")) == ([], [], [])
        assert "asker" not in scene.let_go().pods().keys() - scene.placed() or scene.nominated() is None

    def test_a_mark_that_a_crash_left_behind_is_taken_off(self):
        scene = full().ask(wait=0)
        scene.run_until(scene.disrupted).process.kill()
        scene.delete("asker")

        assert (scene.restart().disrupted(), scene.victims()) == ([], [])

    def test_the_room_of_a_deleted_preemptor_is_open_to_others(self):
        scene = full().replace_victims().ask()
        scene.delete("asker")

        assert scene.let_go().running() == {"old": 4}

    def test_a_preemptor_takes_room_that_comes_up_elsewhere_and_gives_up_its_claim(self):
        scene = full([2]).replace_victims().ask(**on("n1"), wait=0).ask("free")
        scene.delete("old-0r", "old-1r")
        scene.node("n2", cpu=1)

        assert scene.run(3).placed()["free"] == "n2"
        assert scene.let_go().cores_on("n1") == 1

    def test_a_preemptor_whose_node_is_lost_preempts_on_another(self):
        scene = full([1, 1]).ask()
        lost, other = scene.nominated(), scene.placed()["old-0"]
        scene.delete(lost, kind="Node")

        assert (scene.run(2).nominated(), scene.victims()) == (other, ["old-0", "old-1"])
        assert scene.let_go().placed() == {"asker": other}

    def test_a_preemptor_whose_room_a_foreign_pod_takes_preempts_again(self):
        scene = full().ask()
        scene.pod("foreign", scheduler="other", node="n1")

        assert scene.run(2).victims() == ["old-2", "old-3"]
        assert scene.let_go().placed().keys() == {"old-0", "old-1", "foreign", "asker"}


class TestConstantDemand:
    def test_the_victims_replacement_does_not_get_the_freed_room(self):
        queues = queue("a", guaranteed="150m"), queue("b", guaranteed="150m"), queue("c")
        scene = (
            Scene(*queues, nodes=["300m"]).start("own", 2, "b", cpu="125m").start("web", 1, "c", cpu="50m")
        )
        scene.replace_victims().kubelets()

        assert scene.ask("over", "b", cpu="50m", wait=300).victims() == []
        assert scene.ask(cpu="50m", wait=600).victims() == ["web-0"]
        assert "asker" in scene.placed()

    @pytest.mark.parametrize(
        ("a", "b", "sizes"), [(2, 2, (1, 1)), (4, 4, (1, 1)), (3, 1, (3, 1)), (3, 2, (1, 2)), (1, 1, (1, 4))]
    )
    def test_evictions_stop_between_two_queues_that_want_everything(self, a, b, sizes):
        scene = Scene(queue("a", guaranteed=a), queue("b", guaranteed=b), nodes=[4])
        scene.replace_victims().kubelets().app("two", 6, "b", cpu=sizes[1])
        scene.run().app("one", 6, "a", cpu=sizes[0])
        early = scene.run(120).victims()

        assert scene.run(1200).victims() == early
        assert scene.cores("root.b") >= b
        assert scene.cores("root.a") == min(a, (4 - b) // sizes[1] * sizes[1]) // sizes[0] * sizes[0]

    def test_evictions_stop_between_guarantees_of_different_resources(self):
        memory = queue("b", resources={"guaranteed": {"memory": "2Gi"}})
        scene = Scene(queue("a", guaranteed=4), memory, nodes=[4]).start("two", 4, memory="1Gi")
        scene.replace_victims().kubelets().app("one", 4, "a", memory="1Gi")

        assert scene.run(1200).running() == {"one": 2, "two": 2}
        assert len(scene.victims()) == 2


def test_a_preemptor_with_a_claim_asks_for_no_node():
    scene = full().ask(wait=DELAY - 5)
    assert scene.marked() == ["asker"]

    assert scene.run(5).marked() == []


def test_a_second_asker_does_not_end_the_right_to_the_victim_whose_room_it_counts_on():
    team = queue("team", queue("x", guaranteed=2), queue("y", properties=DISABLED), guaranteed=2)
    scene = Scene(team, queue("b"), nodes=[4, 1]).start("old", 1, cpu=4).start("mate", 1, "y").kubelets()
    scene.app("askers", 2, "x")

    scene.run(DELAY + 10)

    assert scene.steps()[:3] == [("nominate", "askers-0"), ("mark", "old-0"), ("delete", "old-0")]
    assert scene.running() == {"askers": 2, "mate": 1}


def behind_a_stuck_eviction(**second):
    """`first` has a right to `old-0` only while root.team is within its guarantee, and cannot delete it."""
    team = queue("team", queue("x", guaranteed=2), queue("z", guaranteed=1), queue("y"), guaranteed=3)
    scene = Scene(team, queue("b"), nodes=[3, 1]).kubelets()
    scene.start("old", 1, cpu=3).start("mate", 1, "y")
    scene.network.fate = lambda it: Fate(None, status=429) if it.target.name == "old-0" else Fate()
    return scene.ask("first", "x", wait=2, cpu=2).ask("second", "z", wait=DELAY + 10, **second)


def test_an_asker_whose_victims_are_inside_the_guarantee_waits_for_no_earlier_eviction():
    assert set(behind_a_stuck_eviction(**on("n2")).placed()) == {"old-0", "second"}


def test_an_asker_that_would_outgrow_the_guarantee_is_told_so_and_follows_the_earlier_eviction():
    scene = behind_a_stuck_eviction(**on("n1"))

    assert scene.nominated("second") is None
    assert "under the guarantee of queue root.team have" in finding(why(scene, "second"), "preemption").text
    scene.network.fate = lambda request: Fate()
    assert set(scene.run(DELAY).placed()) == {"mate-0", "first", "second"}
