"""Under a steady stream of small pods, a large pod or gang starts in bounded time."""

import pytest

from moorage.scheduler.reservations.reserver import Reserver
from tests.preemption.scene import on
from tests.reservations.stream import Busy
from tests.scheduler.cluster import queue, user

A, B = queue("a"), queue("b")
SUE = {"annotations": user("sue", "dev")}
each_kind = pytest.mark.parametrize("kind", ["pod", "gang"])


def limited(**limit):
    return queue("a", limits=[limit])


BLOCKERS = {
    "nodes": ([A], [4], "a", 20),
    "nodes that another queue fills": ([A, B], [4], "b", 20),
    "its queue's quota": ([queue("a", cpu=4)], None, "a", 90),
    "its parent's quota": ([queue("p", A, B, cpu=4)], None, "b", 90),
    "a user limit": ([limited(users=["sue"], maxresources={"vcore": 4})], None, "a", 90),
    "a group limit": ([limited(groups=["dev"], maxresources={"vcore": 4})], None, "a", 90),
    "quota and nodes": ([queue("a", cpu=4)], [4], "a", 90),
}


@pytest.mark.parametrize("kind", ["pod", "gang", "driver"])
@pytest.mark.parametrize(("queues", "nodes", "stream", "bound"), BLOCKERS.values(), ids=BLOCKERS)
def test_it_starts_when_blocked_by(kind, queues, nodes, stream, bound):
    cluster = Busy(*queues, nodes=nodes).stream(4, stream, **SUE).large(kind, 4, **SUE)

    assert cluster.starts_within(bound)
    assert (cluster.reservations(), cluster.evicted()) == ([], [])


@pytest.mark.parametrize(("queues", "nodes"), [([A], [4]), ([queue("a", cpu=4)], None)])
def test_without_reservations_this_stream_would_starve_it(queues, nodes, monkeypatch):
    monkeypatch.setattr(Reserver, "_reserve", lambda *args, **options: False)

    assert not Busy(*queues, nodes=nodes).stream(4).large("pod", 4).starts_within(120)


@each_kind
def test_it_starts_when_another_queue_takes_each_of_their_parents_application_slots(kind):
    cluster = Busy(
        queue("p", queue("a", maxapplications=3), queue("b", maxapplications=3), maxapplications=3)
    )
    cluster.start("service", 1, "a", cpu=50).stream(2, "b").large(kind, 3)

    assert cluster.starts_within(90)


@each_kind
def test_it_starts_when_it_needs_both_a_slot_and_a_node(kind):
    cluster = Busy(queue("a", maxapplications=4), nodes=[4]).stream(4).large(kind, 4)

    assert cluster.starts_within(90)


@each_kind
def test_it_starts_when_its_queue_is_always_behind_in_line(kind):
    cluster = Busy(A, B, nodes=[4, 50]).start("service", 1, "a", cpu=50)

    assert cluster.stream(4, "b").large(kind, 4).starts_within(180)


@each_kind
def test_it_starts_when_an_older_application_is_always_ahead_in_line(kind):
    cluster = Busy(A, nodes=[4]).stream(4, labels={"applicationId": "older"})

    assert cluster.large(kind, 4).starts_within(90)


@each_kind
@pytest.mark.parametrize("stream", ["a", "b"])
def test_it_starts_when_the_small_pods_are_old_enough_to_preempt(kind, stream):
    queues = queue("a", guaranteed=4), queue("b", guaranteed=4)
    cluster = Busy(*queues, nodes=[4]).stream(4, stream, seconds=20, backlog=10).run(40)

    assert cluster.large(kind, 4, preemptionPolicy="Never").starts_within(200)


def test_a_gang_starts_across_several_nodes():
    assert Busy(A, nodes=[2, 2, 2]).stream(6).large("gang", 6).starts_within(20)


@each_kind
def test_it_moves_on_when_the_first_node_chosen_has_a_pod_that_never_ends(kind):
    cluster = Busy(A, nodes=[4, 4]).start("brief", 1, "a", cpu=4, node="n1")
    cluster.stream(4, seconds=20, **on("n2"))
    if kind == "pod":
        cluster.large("pod", 4)
    else:
        cluster.gang("large", 1, cpu=4)
    # A young pod on a node that is otherwise free looks like the shortest wait.
    cluster.pod("service", app="service", queue="a", priority=1, **on("n1"))
    cluster.run(0.1).delete("brief-0")

    assert cluster.run(15).reserved() == ["n1"]
    assert cluster.starts_within(120)


@each_kind
@pytest.mark.parametrize(
    ("queues", "nodes"), [([A], [4, 4]), ([queue("a", cpu=8)], None)], ids=["nodes", "quota"]
)
def test_it_starts_when_small_pods_run_for_twenty_minutes(kind, queues, nodes):
    cluster = Busy(*queues, nodes=nodes, settings={"health.checkInterval": "0s"}).stream(8, seconds=1200)

    assert cluster.large(kind, 4, **{"timeout": 10**5} if kind == "gang" else {}).starts_within(2400)


@pytest.mark.parametrize("services", [1, 8])
def test_it_does_not_wait_in_turn_on_each_node_that_a_service_fills(services):
    cluster = Busy(A, nodes=[4] * services).start("service", services, "a", cpu=4)
    cluster.node("z", cpu=4)

    assert cluster.stream(4, seconds=20).large("pod", 4).starts_within(180)


def test_it_starts_when_pods_end_further_apart_than_a_reservation_first_lasts():
    cluster = Busy(A, nodes=[3], settings={"health.checkInterval": "0s"}).stream(3, seconds=3600)

    assert cluster.large("pod", 3).starts_within(4 * 3600)


@each_kind
def test_it_starts_across_a_restart(kind):
    cluster = Busy(A, nodes=[4]).stream(4).large(kind, 4).run(7).restart()

    assert cluster.starts_within(20)


@each_kind
@pytest.mark.parametrize("loss", ["deleted", "cordoned", "taken by a foreign pod"])
def test_it_starts_on_another_node_when_the_reserved_one_is(kind, loss):
    cluster = Busy(A, nodes=[4, 4]).stream(8, seconds=20).large(kind, 4).run(12)
    node = cluster.reserved()[0]
    if loss == "deleted":
        cluster.delete(node, kind="Node")
    elif loss == "cordoned":
        cluster.patch(node, {"spec": {"unschedulable": True}}, "Node")
    else:
        cluster.pod("foreign", scheduler="other", node=node, cpu=4)

    assert cluster.starts_within(90)


@each_kind
def test_several_that_need_the_same_room_start_one_after_the_other(kind):
    cluster = Busy(A, B, nodes=[4]).stream(4)
    for name, home in (("one", "a"), ("two", "b"), ("three", "a")):
        cluster.large(kind, 3, home, name).run(1)

    for _ in range(3):
        cluster.run(90)
        started = [name for name in cluster.placed() if not name.startswith("small")]
        assert len(started) == (1 if kind == "pod" else 3)
        cluster.delete(*started)


class TestRoomThatItCannotUseStaysOpen:
    def test_on_other_nodes(self):
        cluster = Busy(A, nodes=[4, 2]).start("service", 1, "a", node="n1").stream(5).large("pod", 4).run(30)

        assert (cluster.reserved(), cluster.cores_on("n1"), cluster.cores_on("n2")) == (["n1"], 1, 2)

    def test_in_other_resources_of_its_node(self):
        cluster = Busy(A, nodes=[4]).start("service", 1, "a").stream(3).large("pod", 4).run(30)

        assert cluster.reserved() == ["n1"]
        assert "asker" in cluster.ask(cpu=None, memory="1Gi", wait=1).placed()

    def test_beyond_its_need_on_its_node(self):
        cluster = Busy(A, nodes=[])
        cluster.node("n1", cpu=8, extended={"nvidia.com/gpu": 1})
        cluster.start("service", 1, "a", extended={"nvidia.com/gpu": 1}).stream(7)
        cluster.large("pod", 4, extended={"nvidia.com/gpu": 1}).run(30)

        assert (cluster.reserved(), cluster.running()["small"]) == (["n1"], 3)

    @each_kind
    def test_to_other_queues_while_it_waits_for_quota(self, kind):
        cluster = Busy(queue("a", cpu=4), B, nodes=[4]).start("service", 1, "a").stream(3)
        cluster.large(kind, 4).run(90).app("other", 3, "b")

        assert (cluster.reservations(), cluster.reserved()) == (["large"], [])
        assert cluster.run().running() == {"service": 1, "other": 3}

    def test_to_other_users_while_it_waits_for_its_own_limit(self):
        cluster = Busy(limited(users=["sue"], maxresources={"vcore": 4}), nodes=[4])
        cluster.start("service", 1, "a", **SUE).stream(3, **SUE).large("pod", 4, **SUE).run(90)
        cluster.app("other", 3, "a", annotations=user("bob"))

        assert cluster.run().running() == {"service": 1, "other": 3}
