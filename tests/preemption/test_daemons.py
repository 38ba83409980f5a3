"""A DaemonSet's pod clears the one node that it can use."""

from functools import partial

import pytest

from moorage.scheduler.controller import Scheduler
from tests.preemption.scene import DISABLED, FENCE, OPT_OUT, Scene, full, on
from tests.scheduler.cluster import queue, user


def plain(*nodes):
    return Scene(queue("a"), queue("b"), nodes=nodes)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"b": {"guaranteed": 4}},
        {"a": {"properties": FENCE}},
        {"b": {"properties": DISABLED}},
        {"b": {"properties": {"preemption.min.runtime": "1h"}}},
        {"preemption": {"enabled": False}},
    ],
    ids=str,
)
def test_it_preempts_at_once_whatever_the_queues_say(config):
    scene = full(guaranteed=None, **config).replace_victims().daemon("agent", "n1").run(2)

    assert scene.victims() == ["old-3"]
    assert scene.let_go().placed().keys() == {"old-0", "old-1", "old-2", "agent"}
    assert "default/agent, which belongs to a DaemonSet" in scene.notices("Preempted")[0]


def test_it_preempts_in_its_own_queue_and_only_on_its_node():
    scene = plain(2, 2).start("here", 2, "a", **on("n1")).start("there", 2, **on("n2"))

    assert scene.daemon("agent", "n1").run(2).victims() == ["here-1"]


def test_its_victims_go_by_protection_then_lower_priority_then_newest():
    scene = plain(6).start("low", 3, priority=1).start("high", 2, priority=2)
    scene.start("opted", 1, annotations=OPT_OUT)
    for number in range(6):
        scene.daemon(f"agent-{number}", "n1", priority=2).run(2).let_go()

    assert scene.evicted() == ["low-2", "low-1", "high-1", "low-0", "high-0", "opted-0"]


@pytest.mark.parametrize("fields", [{"priority": 1}, {"owner": "DaemonSet"}, {"scheduler": "other"}], ids=str)
def test_nothing_is_evicted_unless_lawful_victims_and_free_room_suffice(fields):
    scene = plain(4).start("safe", 2, node="n1", **fields).start("old", 1)

    assert scene.daemon("large", "n1", cpu=3).run(60).steps() == []
    assert scene.daemon("agent", "n1", cpu=2).run(2).victims() == ["old-0"]


@pytest.mark.parametrize("a", [{"cpu": 1}, {"limits": [{"users": ["sue"], "maxresources": {"vcore": 1}}]}])
def test_it_needs_headroom_in_its_queue_and_for_its_user(a):
    scene = full(guaranteed=None, a=a).daemon("agent", "n1", cpu=2, annotations=user("sue"))

    assert scene.run(60).steps() == []


@pytest.mark.parametrize(("node", "fields"), [("absent", {}), ("n1", {"preemptionPolicy": "Never"})])
def test_it_evicts_nothing_if_its_node_is_missing_or_its_policy_is_never(node, fields):
    assert full().daemon("agent", node, **fields).run(60).steps() == []


def test_it_takes_a_host_port_from_an_ordinary_pod():
    scene = plain(8).start("web", 1, port=80).start("other", 1).daemon("agent", "n1", port=80)

    assert scene.run(2).let_go().placed().keys() == {"other-0", "agent"}


def test_a_pinned_pod_of_no_daemon_set_has_no_such_right():
    assert full(guaranteed=None).ask(**on("n1")).steps() == []


@pytest.mark.parametrize("spare_node", [True, False])
def test_a_hold_gives_way_before_any_pod_and_moves_if_it_can(spare_node):
    scene = plain(4).start("old", 1)
    scene.driver("spark", 2, queue="b")
    scene.run()
    if spare_node:
        scene.node("n2")
    scene.daemon("agent", "n1").run(3)

    assert (scene.placed()["agent"], scene.victims()) == ("n1", [])
    assert scene.holds() == (["n1", "n2"] if spare_node else ["", "n1"])
    assert (scene.cores("root.b"), scene.cores_on("n1")) == (4, 4)


def test_a_hold_does_not_come_back_while_the_daemon_waits_for_a_victim_even_after_a_restart():
    scene = plain(3).start("old", 1)
    scene.driver("spark", 1, queue="b")
    assert scene.run().daemon("agent", "n1", cpu=2).run(3).victims() == ["old-0"]

    assert scene.restart().run(3).let_go().placed().keys() == {"spark-driver", "agent"}
    assert (scene.holds(), scene.victims()) == ([""], ["old-0"])


def test_it_gets_a_node_whose_room_is_promised_to_another_preemptor():
    scene = full([2]).ask(cpu=2).daemon("agent", "n1").run(3).kubelets()

    assert scene.let_go().run(60).placed().get("agent") == "n1"
    assert "asker" not in scene.victims()


def test_it_does_not_cancel_a_claim_whose_victims_it_counts_on(monkeypatch):
    monkeypatch.setattr("tests.scheduler.cluster.Scheduler", partial(Scheduler, steps=20))
    scene = Scene(queue("a", cpu=4), queue("c", guaranteed=4), nodes=[4, 1]).kubelets()
    scene.start("far", 1, "a", **on("n2")).start("old", 2, "a").start("mine", 2, "c")
    scene.daemon("agent", "n1", "a", cpu=2)
    scene.pod("asker", app="asker", queue="c", **on("n1"))
    scene.run(120).commands.clear()

    assert (scene.run(20).requests(), "agent" in scene.placed()) == ([], True)
