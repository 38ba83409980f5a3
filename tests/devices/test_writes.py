"""The cluster itself checks that no device is allocated twice, and no pod bound too early."""

from random import Random

import pytest

from moorage.lab import device_manifests as make
from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind
from tests.devices.cluster import CLAIM, ONE, SLICE, DeviceCluster, attribute

LOST = Fate(arrives=None, answered=0.1, status=0)


def two_claims_and_one_device(*fates):
    cluster = DeviceCluster([1])
    cluster.add(make.claim("a"), make.claim("b"))
    cluster.claim_fates += fates
    cluster.user("a", "a")
    return cluster


@pytest.mark.parametrize("fate", [LOST, Fate(status=500), Fate(arrives=None, status=429)])
def test_an_allocation_that_goes_wrong_is_settled_and_the_pod_bound(fate):
    cluster = two_claims_and_one_device(fate)

    assert cluster.run(5).placed() == {"a": "n1"}


@pytest.mark.parametrize("arrives", [0.8, 30])
def test_a_device_in_an_unanswered_write_stays_taken_after_its_pod_has_gone(arrives):
    cluster = two_claims_and_one_device(Fate(arrives=arrives, answered=0.1, status=0))
    cluster.run(0.3).process.stream(CLAIM).stall(10)
    cluster.delete("a")
    cluster.user("b", "b")
    assert cluster.run(9).marked() == ["b"]

    assert cluster.run(60).placed() == {"b": "n1"}


def test_an_allocation_that_an_earlier_process_sent_cannot_land_on_a_device_given_out_since():
    cluster = two_claims_and_one_device(Fate(arrives=5, answered=6))
    cluster.run().process.kill()
    cluster.delete("a")
    cluster.user("b", "b")

    assert cluster.restart().placed() == {"b": "n1"}
    assert cluster.run(10).devices("a") == []


def test_a_refused_write_frees_the_device_and_is_reported():
    cluster = two_claims_and_one_device(Fate(arrives=None, status=403))
    cluster.run(0.5).user("b", "b")

    assert cluster.run(0.3).placed() == {"b": "n1"}
    assert "claim a cannot be written" in cluster.message("a")


def test_a_device_that_is_withdrawn_before_the_write_is_not_allocated():
    cluster = two_claims_and_one_device(LOST)
    cluster.run(0.5).delete("n1", kind=SLICE)

    assert cluster.run(20).devices("a") == []
    assert cluster.marked() == ["a"]


def test_a_restart_between_the_allocation_and_the_bind_keeps_the_allocation():
    cluster = two_claims_and_one_device()
    cluster.next_requests(Bind, Fate(arrives=None, answered=60, status=0))
    before = cluster.run().status("a")
    cluster.user("b", "b", priority=10)

    assert cluster.restart().placed() == {"a": "n1"}
    assert cluster.status("a") == before


def test_a_refused_bind_keeps_the_devices_for_the_next_try_and_gives_up_any_reservation_but_the_last():
    cluster = two_claims_and_one_device()
    cluster.next_requests(Bind, Fate(arrives=None, status=403))
    assert (cluster.run(0.5).consumers("a"), cluster.devices("a")) == (["a"], ["n1/d0"])

    cluster.user("sharer", "a")

    assert cluster.run(0.3).consumers("a") == ["sharer"]
    assert cluster.run(2).placed() == {"a": "n1", "sharer": "n1"}


@pytest.mark.parametrize("restart", [False, True])
def test_an_unused_allocation_on_a_node_that_no_longer_does_is_made_again_elsewhere(restart):
    cluster = DeviceCluster([1, 1])
    cluster.add(make.claim("c"))
    cluster.next_requests(Bind, Fate(arrives=None, answered=1, status=403))
    cluster.user("p", "c")
    assert cluster.run().devices("c") == ["n1/d0"]

    cluster.patch("n1", {"spec": {"unschedulable": True}}, "Node")
    if restart:
        cluster.restart()

    assert cluster.run(30).placed() == {"p": "n2"}


def test_an_idle_cluster_with_waiting_pods_writes_nothing_and_forgets_them_when_they_go():
    cluster = DeviceCluster([1])
    cluster.app("job", 3, **ONE)
    before = len(cluster.run(5).requests())
    assert len(cluster.run(600).requests()) == before

    cluster.delete("job-0", "job-1", "job-2")

    assert cluster.run(60).is_empty()
    assert not cluster.store.objects(CLAIM)


@pytest.mark.parametrize("seed", range(25))
def test_under_late_and_lost_writes_and_restarts_every_device_ends_up_with_one_running_pod(seed):
    random, cluster = Random(seed), DeviceCluster([2, 1, 0])
    cluster.add(make.resource_slice("network", make.device("d")), make.claim("shared"))
    fates = [Fate(), LOST, Fate(status=500), Fate(arrives=None, status=403), Fate(3, 0.1, 0), Fate(1, 1.5)]
    for step in range(40):
        cluster.claim_fates[:] = random.choices(fates, k=2)
        match random.randrange(7):
            case 0 | 1:
                cluster.user(f"p{step}", *random.choice([(), (), ("shared",)]))
            case 2:
                cluster.gang(f"g{step}", 2, **ONE)
            case 3 | 4 if cluster.pods():
                cluster.delete(random.choice(sorted(cluster.pods())))
            case 5:
                cluster.process.stream(random.choice([CLAIM, "Pod"])).stall(random.uniform(0, 4))
            case 6:
                cluster.process.start()
        cluster.run(random.choice([0.005, 0.02, 0.5, 2]))
    cluster.claim_fates.clear()
    cluster.run(10).delete(*cluster.pods())
    cluster.delete("shared", kind=CLAIM)
    cluster.app("last", 5, **ONE)

    assert cluster.run(60).running() == {"last": 4}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("sharers", [1, 2])
def test_a_device_comes_free_when_its_pods_are_deleted_after_refused_binds(restart, sharers):
    cluster = DeviceCluster([1])
    cluster.add(make.claim("a"), make.claim("b"))
    cluster.next_requests(Bind, *[Fate(arrives=None, status=403)] * sharers)
    cluster.app("a", sharers, **make.using("a"))
    assert cluster.run().devices("a") == ["n1/d0"]
    if restart:
        cluster.process.kill()

    cluster.delete(*cluster.pods())
    cluster.user("b", "b")
    if restart:
        cluster.restart()

    assert cluster.run(30).placed() == {"b": "n1"}


def test_a_claim_that_is_deleted_is_not_kept_by_a_pod_that_waits_for_its_replacement():
    cluster = two_claims_and_one_device()
    cluster.next_requests(Bind, Fate(arrives=None, answered=60, status=0))
    cluster.run().process.kill()
    cluster.delete("a", kind=CLAIM)
    cluster.user("b", "b")

    assert cluster.restart().run(30).placed() == {"b": "n1"}
    assert "claim a does not exist" in cluster.message("a")


def test_a_deallocation_that_an_earlier_process_sent_cannot_land_on_a_pod_bound_since():
    cluster = two_claims_and_one_device()
    cluster.next_requests(Bind, Fate(arrives=None, answered=60, status=0))
    cluster.run().patch("n1", {"spec": {"unschedulable": True}}, "Node")
    cluster.claim_fates.append(Fate(arrives=20, answered=21))
    cluster.restart().run(5).process.kill()
    assert not cluster.claim_fates
    cluster.patch("n1", {"spec": {"unschedulable": False}}, "Node")
    cluster.user("b", "b")

    assert cluster.restart().run(30).placed() == {"a": "n1"}
    assert cluster.devices("a") == ["n1/d0"]


@pytest.mark.parametrize("status", [0, 429])
def test_a_busy_server_does_not_use_up_the_tries_to_fence_an_earlier_process(status):
    cluster = two_claims_and_one_device(Fate(arrives=10, answered=11))
    cluster.run().process.kill()
    cluster.delete("a")
    cluster.user("b", "b")
    cluster.fence_fates += [Fate(arrives=None, status=status)] * 4

    assert cluster.restart().run(30).placed() == {"b": "n1"}
    assert cluster.devices("a") == []


def test_a_reservation_that_cannot_be_fenced_is_used_in_the_end():
    cluster = two_claims_and_one_device()
    cluster.next_requests(Bind, Fate(arrives=None, answered=60, status=0))
    cluster.run().fence_fates += [Fate(arrives=None, status=403)] * 9

    assert cluster.restart().run(10).placed() == {"a": "n1"}


def test_a_claim_that_cannot_be_fenced_holds_up_no_pod_for_long():
    cluster = two_claims_and_one_device(Fate(arrives=None, answered=60, status=0))
    cluster.run().process.kill()
    cluster.delete("a")
    cluster.user("b", "b")
    cluster.fence_fates += [Fate(arrives=None, status=403)] * 3

    assert cluster.restart().run(10).placed() == {"b": "n1"}


def test_a_device_that_changes_before_the_write_is_judged_again():
    cluster = DeviceCluster([1])
    cluster.add(make.claim("c", make.request("r", attribute("index == 0"))))
    cluster.claim_fates.append(LOST)
    cluster.user("p", "c")
    devices = [make.device("d0", {"index": 1}), make.device("d1", {"index": 0})]
    cluster.run(0.5).patch("n1", {"spec": {"devices": devices}}, SLICE)

    assert cluster.run(20).devices("c") == ["n1/d1"]
