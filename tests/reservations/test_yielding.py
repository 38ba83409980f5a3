"""What reservations yield to, when they end, and how they show."""

import pytest

from tests.preemption.scene import DELAY, priority
from tests.reservations.stream import Busy
from tests.scheduler.cluster import queue, user
from tests.web.conftest import serve  # noqa: F401

A, B = queue("a"), queue("b")
QUIET = {"health.checkInterval": "0s"}
each_kind = pytest.mark.parametrize("kind", ["pod", "gang"])


def stuck(*queues, kind="pod", nodes=(4,), cores=4, **fields):
    """`large` of root.a has reserved room that `service` never gives up, and the rest stands empty."""
    cluster = Busy(*queues or (A, B), nodes=nodes, settings=QUIET).start("service", 1, "a")
    cluster.large(kind, cores, **fields).run(3)
    for name in ("early", "late"):
        cluster.ask(name, "a", wait=61, **fields).delete(name)
    assert cluster.run().reservations() == ["large"]
    return cluster


def at(name, *args):
    return queue(name, properties=priority(*args))


PRIORITIES = {
    "higher": (True, 1, "b", [A, B]),
    "equal": (False, 0, "b", [A, B]),
    "lower": (False, -1, "b", [A, B]),
    "raised by an offset": (True, 0, "b", [A, at("b", 1)]),
    "lowered by an offset": (False, 5, "b", [A, at("b", -5)]),
    "under the reserver's offset": (False, 5, "b", [at("a", 5), B]),
    "hidden by a fence": (False, 100, "b", [A, at("b", 0, True)]),
    "raised by a fence": (True, -100, "b", [A, at("b", 1, True)]),
    "higher inside the same fence": (True, 1, "a", [at("a", 0, True), B]),
    "higher inside another fence": (False, 1, "b", [at("a", 0, True), at("b", 0, True)]),
    "higher inside two fences": (True, 1, "a", [queue("p", at("a", 0, True), properties=priority(0, True))]),
    "hidden by an inner fence": (
        False,
        1,
        "b",
        [queue("p", A, at("b", 0, True), properties=priority(0, True))],
    ),
}


@pytest.mark.parametrize(("yields", "number", "home", "queues"), PRIORITIES.values(), ids=PRIORITIES)
def test_a_reservation_yields_only_to_a_priority_that_counts_as_higher(yields, number, home, queues):
    cluster = stuck(*queues).ask(queue=home, priority=number, wait=1)

    assert ("asker" in cluster.placed()) == yields


@each_kind
@pytest.mark.parametrize("short_of", ["nodes", "quota"])
def test_reserved_nodes_and_quota_yield_to_priority_and_to_a_daemon_sets_pod(kind, short_of):
    cluster = stuck(kind=kind) if short_of == "nodes" else stuck(queue("a", cpu=4), kind=kind, nodes=[100])
    cluster.ask("plain-0", wait=0).ask("urgent-0", priority=1, wait=1)
    assert cluster.running() == {"service": 1, "urgent": 1}

    assert "agent" in cluster.daemon("agent", "n1", priority=-5).run().placed()


def test_a_daemon_sets_pod_gets_a_new_node_that_a_gang_has_reserved():
    cluster = Busy(A, nodes=[2]).start("service", 1, "a", cpu=2)
    cluster.gang("large", 4)
    cluster.run(5).node("n2", cpu=3)
    assert "n2" in cluster.run(5).reserved()

    assert cluster.daemon("agent", "n2").run().placed()["agent"] == "n2"


def test_a_high_priority_pod_preempts_on_a_node_that_a_low_one_has_reserved():
    cluster = stuck(A, queue("b", guaranteed=4)).ask(queue="b", cpu=4, priority=9, wait=DELAY)

    assert cluster.victims() == ["service-0"]
    assert cluster.let_go().placed() == {"asker": "n1"}


def test_a_high_priority_pod_reserves_over_a_low_ones_reservation_and_starts_first():
    cluster = stuck().large("pod", 4, "b", "urgent", priority=9).run(5)
    cluster.finish("service-0")

    assert cluster.run().running() == {"urgent": 1}


def test_a_queue_under_its_guarantee_is_not_kept_out_for_long_by_the_reservation_of_one_without():
    cluster = stuck(A, queue("b", guaranteed=2)).ask(queue="b")

    assert ("asker" in cluster.placed(), cluster.victims()) == (True, [])


NEVER = {
    "larger than any node": ([A], "pod", {"cores": 5}),
    "larger than all nodes": ([A], "gang", {"cores": 9}),
    "no node matches": ([A], "pod", {"cores": 4, "nodeSelector": {"disk": "ssd"}}),
    "a resource that no node has": ([A], "pod", {"cores": 4, "extended": {"nvidia.com/gpu": 1}}),
    "above its queue's maximum": ([queue("a", cpu=3)], "pod", {"cores": 4}),
    "above its user's limit": (
        [queue("a", limits=[{"users": ["sue"], "maxresources": {"vcore": 3}}])],
        "gang",
        {"cores": 4, "annotations": user("sue")},
    ),
}


@pytest.mark.parametrize(("queues", "kind", "fields"), NEVER.values(), ids=NEVER)
def test_what_can_never_fit_reserves_nothing(queues, kind, fields):
    cluster = Busy(*queues, nodes=[4, 4]).stream(3, backlog=0).large(kind, **fields)

    assert not any(cluster.run(10).reservations() for _ in range(9))


def test_a_pod_that_never_fits_beside_a_daemon_sets_pod_reserves_nothing():
    cluster = Busy(A, nodes=[4]).daemon("agent", "n1").run().stream(3).large("pod", 4)

    assert not any(cluster.run(10).reservations() for _ in range(9))


@pytest.mark.parametrize(
    "change",
    [
        lambda cluster: cluster.delete("large-0"),
        lambda cluster: cluster.node("n2"),
        lambda cluster: cluster.configure(queue("a", cpu=3), B),
        lambda cluster: cluster.daemon("agent", "n1"),
    ],
    ids=["its pod is deleted", "its pod starts elsewhere", "its quota shrinks", "its node shrinks"],
)
def test_a_reservation_ends_and_lets_others_in_when(change):
    cluster = stuck().ask(wait=1)
    change(cluster)

    assert (cluster.run(2).reservations(), "asker" in cluster.placed()) == ([], True)


@pytest.mark.parametrize("short_of", ["nodes", "quota"])
def test_a_reservation_that_makes_no_headway_lapses_and_rests(short_of):
    cluster = stuck() if short_of == "nodes" else stuck(queue("a", cpu=4), nodes=[100])
    assert "asker" not in cluster.ask(wait=400).placed()

    assert "asker" in cluster.run(200).placed()
    assert "second" in cluster.run(100).ask("second", wait=1).placed()


@pytest.mark.parametrize(
    ("queues", "nodes"), [([A], [4]), ([queue("a", cpu=4)], None)], ids=["nodes", "quota"]
)
def test_equal_pods_in_a_backlog_reserve_nothing(queues, nodes):
    cluster = Busy(*queues, nodes=nodes).stream(4, backlog=20, seconds=20)

    assert not any(cluster.run(5).reservations() for _ in range(20))
    assert cluster.cores() == 4


def test_many_equal_large_pods_reserve_one_node_at_a_time():
    cluster = Busy(A, nodes=[2, 2, 2]).stream(6, seconds=20)
    cluster.app("large", 3, "a", cpu=2)

    assert max(len(cluster.run(4).reserved()) for _ in range(60)) == 1
    assert cluster.running() == {"large": 3}


@each_kind
def test_pods_kept_out_by_reserved_quota_ask_for_no_node(kind):
    cluster = stuck(queue("a", cpu=4), kind=kind, nodes=[100]).ask(wait=2)

    assert (cluster.marked(), cluster.reason("asker")) == ([], "QuotaExceeded")
    assert "4 reserved for pods that have waited longer" in cluster.condition("asker")["message"]


def test_a_pod_kept_out_by_a_reserved_node_is_told_so():
    cluster = stuck().ask(wait=2)

    assert "1 reserved for pods that have waited longer" in cluster.condition("asker")["message"]


@each_kind
@pytest.mark.parametrize(
    ("queues", "nodes"), [([A], [4]), ([queue("a", cpu=4)], [100])], ids=["nodes", "quota"]
)
def test_an_idle_blocked_cluster_makes_no_writes_and_hardly_wakes(kind, queues, nodes):
    cluster = stuck(*queues, kind=kind, nodes=nodes).ask(wait=5)
    writes, decisions = len(cluster.requests()), []
    cluster.decided = decisions.append

    assert cluster.run(400).reservations() == ["large"]
    assert (len(cluster.requests()), any(decisions)) == (writes, False)
    assert len(decisions) < 10


def test_rest_shows_a_reservation_on_its_node_and_application_while_it_lasts(serve):  # noqa: F811
    cluster = stuck(nodes=(4, 1))
    site = serve(cluster)

    def shown():
        nodes = [node["nodeID"] for node in site.get("nodes") if node["isReserved"]]
        return nodes, [
            app["applicationID"] for app in site.get("applications/active") if app.get("hasReserved")
        ]

    assert shown() == (["n1"], ["large"])
    cluster.finish("service-0")
    cluster.run()
    assert shown() == ([], [])
