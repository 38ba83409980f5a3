"""Gangs, reservations and preemption under the rules that look at other pods."""

import pytest

from moorage.lab.manifests import gang, spread, task_group
from moorage.scheduler.fit.judge import Judge
from moorage.scheduler.tailor import Tailor
from tests.affinity.zones import DB, HOST, WEB, ZONE, Zones, apart, near
from tests.gangs.builders import declare
from tests.preemption.scene import DELAY
from tests.scheduler.cluster import Y, queue


def shared(nodes, **options):
    return Zones(nodes, queue("a", guaranteed=8), queue("b"), **options)


def test_members_that_repel_each_other_start_only_with_a_node_each():
    cluster = Zones("a1 a2")
    cluster.gang("db", 3, labels=DB, affinity=apart(HOST, DB))
    assert cluster.run().placed() == {}
    assert "room for 2 of 3 members" in cluster.condition("db-0")["message"]

    assert sorted(cluster.join("b1").run().placed().values()) == ["a1", "a2", "b1"]


@pytest.mark.parametrize("policy", ["fair", "binpacking"])
def test_a_gang_that_must_share_a_zone_finds_the_one_with_room(policy):
    nodes = " ".join(f"{zone}1" for zone in "abcdefghijklm") + " z1 z2"
    cluster = Zones(nodes, cpu=2, nodesortpolicy={"type": policy})
    cluster.gang("db", 4, labels=DB, affinity=near(ZONE, DB))

    assert cluster.run().zones() == {"z": 4}


def test_a_gang_is_spread_and_gives_up_no_hold():
    cluster = Zones("a1 a2 a3 b1")
    cluster.gang("db", 6, labels=DB, topologySpreadConstraints=[spread(ZONE, DB)])

    assert cluster.run().zones() == {"a": 3, "b": 3}
    assert len(cluster.notices("GangScheduling")) == 1


def test_workers_that_need_their_leader_wait_for_it_even_if_they_are_older():
    cluster = Zones("a1 b1 b2", cpu=2)
    groups = (task_group("workers", 3), task_group("leader", 1))
    cluster.app("job", 3, annotations=gang(*groups, member_of="workers"), affinity=near(ZONE, DB))
    cluster.pod("job-9", "a", app="job", labels=DB, annotations=gang(*groups, member_of="leader"))

    assert cluster.run().zones() == {"b": 4}
    assert len(cluster.notices("GangScheduling")) == 1


def test_holds_bear_their_groups_labels_and_terms_across_a_restart():
    cluster = Zones("a1 a2 b1")
    executors = task_group("executors", 2, labels=DB, affinity=apart(HOST, DB))
    declare(cluster, "etl", task_group("driver", 1), executors)
    held = cluster.run().holds()
    (free,) = {"a1", "a2", "b1"}.difference(held)

    assert cluster.restart().options(labels=DB) == cluster.options(affinity=apart(HOST, DB)) == free
    cluster.executors("etl", 2, labels=DB, affinity=apart(HOST, DB))
    assert sorted(cluster.run().placed()[f"etl-{n}"] for n in range(2)) == held


def test_a_groups_label_keys_are_merged_as_the_api_server_would():
    cluster = Zones("a1 b1").resident("old", "a1", DB | {"run": "1"})
    group = task_group(
        "executors", 2, labels=DB | {"run": "2"}, affinity=apart(HOST, DB, matchLabelKeys=["run"])
    )
    declare(cluster, "etl", task_group("driver", 1), group)

    assert cluster.run().holds() == ["a1", "b1"]


def test_a_member_whose_hold_has_come_to_repel_it_goes_elsewhere():
    cluster = Zones("a1 b1")
    cluster.driver("etl", 1)
    (held,) = cluster.run().holds()
    cluster.resident("rival", held, WEB, affinity=apart(HOST, DB))
    cluster.executors("etl", 1, labels=DB)

    assert (cluster.run().placed()["etl-0"] != held, cluster.holds()) == (True, [])


def test_a_large_pod_reserves_only_where_it_may_go_and_moves_when_that_changes():
    cluster = Zones("a1 b1").resident("db", "a1", cpu=None)
    cluster.app("small", 8)
    cluster.run().pod("large", "a", app="large", cpu=4, affinity=apart(ZONE, DB))
    cluster.app("small", 9, first=8)
    for _ in range(3):
        cluster.finish(next(name for name, node in cluster.run(40).placed().items() if node == "b1"))
    assert cluster.run().reserved() == ["b1"]

    cluster.delete("db")
    assert cluster.resident("moved", "b1", cpu=None).run(2).reserved() == ["a1"]


def test_a_pod_that_repels_is_preempted_though_the_node_has_room():
    cluster = shared("a1").start("plain", 1).start("db", 1, labels=DB).start("newer", 1)
    cluster.ask(affinity=apart(HOST, DB))
    assert (cluster.evicted(), cluster.reason("asker")) == (["db-0"], "WaitingForPodsToLeave")

    assert cluster.let_go().placed()["asker"] == "a1"


def test_fault_22_nothing_is_evicted_for_a_pod_that_a_neighbour_in_the_zone_repels():
    cluster = shared("a1 a2", cpu=1).resident("db", "a2").start("plain", 1)

    assert cluster.ask(affinity=apart(ZONE, DB)).evicted() == []


def test_the_pod_that_a_preemptor_must_be_near_is_not_its_victim():
    cluster = shared("a1", cpu=2).start("plain", 1).start("db", 1, labels=DB)

    assert cluster.ask(affinity=near(HOST, DB)).evicted() == ["plain-0"]


def test_victims_are_taken_in_the_zone_that_the_spread_allows():
    cluster = shared("a1 b1", cpu=1).start("plain", 2).resident("db", "b1", cpu=None)
    cluster.ask(labels=DB, topologySpreadConstraints=[spread(ZONE, DB)])

    assert cluster.let_go().placed()["asker"] == "a1"


def test_a_promise_repels_newcomers_but_draws_none():
    cluster = shared("a1", cpu=1).start("plain", 1).ask(labels=DB)
    assert cluster.nominated() == "a1"

    assert cluster.options(affinity=apart(HOST, DB)) == cluster.options(affinity=near(HOST, DB)) == ""


def test_a_preemptor_that_is_the_first_of_its_group_keeps_its_claim():
    cluster = shared("a1", cpu=1).start("plain", 1).ask(labels=DB, affinity=near(HOST, DB))

    assert (cluster.evicted(), cluster.nominated()) == (["plain-0"], "a1")
    assert len(cluster.run(5).notices("Preempting")) == 1
    assert cluster.let_go().placed()["asker"] == "a1"


def test_a_gang_that_repels_itself_preempts_on_a_node_each():
    cluster = shared("a1 a2 a3", cpu=2).start("plain", 6)
    cluster.gang("db", 3, labels=DB, affinity=apart(HOST, DB))
    assert len(cluster.run(DELAY).evicted()) == 3

    assert sorted(node for name, node in cluster.let_go().placed().items() if "db" in name) == [
        "a1",
        "a2",
        "a3",
    ]


def calls(monkeypatch, owner, name):
    made, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: made.append(1) or original(*args))
    return made


def test_members_that_can_go_nowhere_do_not_defer_to_each_other_again_and_again(monkeypatch):
    cluster = Zones("a1 a2", cpu=20)
    cluster.driver("etl", 30)
    cluster.run().executors("etl", 30, affinity=near(ZONE, WEB))
    verdicts = calls(monkeypatch, Judge, "verdict")

    assert cluster.run().holds() == []
    assert len(verdicts) < 30 * 20


def test_a_new_applications_selector_leaves_other_applications_pods_alone(monkeypatch):
    def fields(app):
        labels = {"app-id": app, "role": "executor"}
        return {"labels": labels, "affinity": apart(HOST, labels)}

    cluster = Zones("a1")
    for number in range(20):
        cluster.resident(f"old-{number}", "a1", cpu=None, **fields(f"old-{number}"))
    cluster.run().pod("new", "a", **fields("new"))
    refits = calls(monkeypatch, Tailor, "fit_pod")

    assert "new" in cluster.run().placed()
    assert len(refits) < 10


@pytest.mark.parametrize("policy", ["fair", "binpacking"])
def test_executors_find_the_zone_with_room_wherever_their_driver_sits(policy):
    cluster = Zones("a1 a2 z1 z2 z3 z4", cpu=2, nodesortpolicy={"type": policy})
    groups = task_group("driver", 1, cpu=2), task_group("executors", 6, labels=DB, affinity=near(ZONE, DB))
    cluster.pod("etl-driver", "a", app="etl", cpu=2, annotations=gang(*groups, member_of="driver"))

    assert [node[0] for node in cluster.run().holds()] == ["z"] * 6


def test_workers_that_need_their_leader_preempt_beside_it():
    cluster = shared("b1 b2", cpu=2).kubelets().start("old", 4)
    groups = task_group("leader", 1), task_group("workers", 2)
    cluster.pod("job-9", "a", app="job", labels=DB, annotations=gang(*groups, member_of="leader"))
    cluster.app("job", 2, annotations=gang(*groups, member_of="workers"), affinity=near(ZONE, DB))

    assert cluster.run(300).running()["job"] == 3


def test_members_wait_for_the_placeholders_that_repel_them_and_keep_their_room():
    cluster, shape = Zones("a1 a2 a3", cpu=2), {"cpu": 2, "affinity": apart(HOST, DB)}
    groups = task_group("driver", 1, cpu=2), task_group("executors", 2, labels=DB, **shape)
    cluster.pod("etl-driver", "a", app="etl", cpu=2, node="a1", annotations=gang(*groups, member_of="driver"))
    marks = {f"internal.{Y}placeholder": "true", Y + "task-group-name": "executors"}
    for node in ("a2", "a3"):
        labels, quick = {Y + "app-id": "etl", **DB}, {"terminationGracePeriodSeconds": 0}
        cluster.pod(f"tg-etl-{node}", node=node, labels=labels, annotations=marks, **shape, **quick)
    cluster.app("other", 2, cpu=2, priority=5)
    cluster.executors("etl", 2, labels=DB, **shape)

    assert sorted(cluster.run(30).placed()) == ["etl-0", "etl-1", "etl-driver"]


def test_a_hold_without_a_node_gets_one_when_a_term_stops_selecting_its_namespace():
    cluster = Zones("a1 b1")
    cluster.patch("default", {"metadata": {"labels": {"team": "x"}}}, "Namespace")
    cluster.resident(
        "rival", "b1", WEB, affinity=apart(HOST, DB, namespaceSelector={"matchLabels": {"team": "x"}})
    )
    declare(cluster, "etl", task_group("driver", 1), task_group("executors", 1, labels=DB))
    cluster.run().patch("a1", {"spec": {"unschedulable": True}}, "Node")
    assert cluster.run(5).holds() == [""]

    cluster.patch("default", {"metadata": {"labels": {"team": "y"}}}, "Namespace")

    assert cluster.run().holds() == ["b1"]
