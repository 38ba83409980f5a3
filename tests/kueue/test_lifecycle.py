"""Stop policies, deactivation and the timeouts."""

import pytest

from moorage.kueue.settings import PodsReady
from moorage.lab import kueue_manifests as k
from tests.kueue.cluster import Cluster

KINDS = pytest.mark.parametrize("kind", ["ClusterQueue", "LocalQueue"])


def running(cpu=1, fields=(), **readiness):
    return Cluster(
        k.cluster_queue("q", cpu=cpu), pods_ready=PodsReady(**readiness) if readiness else None
    ).submit("w", "q", **dict(fields))


def stop(cluster, kind, policy):
    return cluster.patch("q", {"spec": {"stopPolicy": policy}}, kind).run()


def activate(cluster, active):
    return cluster.patch("w", {"spec": {"active": active}}).run()


def seconds_until(cluster, happened):
    return next(seconds for seconds in range(1, 200) if cluster.run() and happened())


@KINDS
def test_hold_admits_nothing_and_evicts_nothing(kind):
    cluster = stop(running(2), kind, "Hold").submit("new", "q")
    assert (cluster.admitted(), cluster.evicted(), cluster.reason("new")) == (["w"], [], "Suspended")
    assert cluster.reason("q", "Active", kind) == "Stopped"
    assert stop(cluster, kind, "None").admitted() == ["new", "w"]


@KINDS
def test_hold_and_drain_evicts_until_the_queue_is_restarted(kind):
    cluster = stop(running(), kind, "HoldAndDrain")
    assert (cluster.reason("w", "Evicted"), cluster.release().run().admitted()) == (f"{kind}Stopped", [])
    assert (stop(cluster, kind, "None").admitted(), cluster.reason("w", "Requeued")) == (
        ["w"],
        f"{kind}Restarted",
    )


def test_deactivation_evicts_and_reactivation_requeues():
    cluster = activate(running(), False)
    assert (cluster.reason("w", "Evicted"), cluster.release().run(60).admitted()) == ("Deactivated", [])
    assert (activate(cluster, True).admitted(), cluster.reason("w", "Requeued")) == (["w"], "Reactivated")


def test_a_workload_that_is_made_inactive_waits_to_be_activated():
    cluster = running(fields={"active": False})
    assert (cluster.admitted(), activate(cluster, True).admitted()) == ([], ["w"])


def test_deactivating_a_workload_that_is_being_evicted_is_not_a_second_eviction():
    cluster = activate(stop(running(), "LocalQueue", "HoldAndDrain"), False)
    assert [each["reason"] for each in cluster.status("w")["schedulingStats"]["evictions"]] == [
        "LocalQueueStopped"
    ]


def test_pods_that_are_not_ready_in_time_are_evicted_and_back_off_longer_each_time():
    cluster, waits = running(timeout_seconds=10, backoff_base_seconds=20, backoff_max_seconds=50), []
    for _ in range(3):
        assert seconds_until(cluster, cluster.evicted) == 10
        assert cluster.reason("w", "Evicted") == "PodsReadyTimeout"
        waits.append(seconds_until(cluster.release(), cluster.admitted))
    assert (waits, cluster.status("w")["requeueState"]) == ([20, 40, 50], {"count": 3})
    assert cluster.reason("w", "Requeued") == "BackoffFinished"


@pytest.mark.parametrize(("recovery", "evicted"), [(5, ["w"]), (0, [])])
def test_pods_that_were_ready_have_the_recovery_timeout(recovery, evicted):
    cluster = (
        running(timeout_seconds=10, recovery_seconds=recovery)
        .set_condition("w", "PodsReady", reason="Started")
        .run(60)
    )
    assert cluster.set_condition("w", "PodsReady", False, "WaitForRecovery").run(4).evicted() == []
    assert cluster.run(2).evicted() == evicted


def test_the_backoff_limit_deactivates():
    cluster = running(timeout_seconds=10, backoff_base_seconds=1, backoff_limit=1).run(10).release().run(15)
    assert (cluster.get("w")["spec"]["active"], cluster.reason("w", "Evicted")) == (
        False,
        "DeactivatedDueToRequeuingLimitExceeded",
    )
    assert "requeueState" not in cluster.status("w")


@pytest.mark.parametrize(("by_eviction", "next_in"), [(True, "q1"), (False, "w")])
def test_a_timed_out_workload_is_in_line_by_its_eviction_or_its_creation(by_eviction, next_in):
    cluster = running(timeout_seconds=10, backoff_base_seconds=2, requeue_by_eviction_time=by_eviction).fill(
        "q", 2
    )
    assert cluster.run(8).release().run(4).finish("q0").run().admitted() == [next_in]


def test_block_admission_starts_one_workload_at_a_time():
    cluster = running(9, block_admission=True).fill("q", 2)
    assert (cluster.admitted(), cluster.reason("q0"), cluster.reason("q1")) == (
        ["w"],
        "WaitingForPodsReady",
        "WaitingForPodsReady",
    )
    assert cluster.set_condition("w", "PodsReady").run().admitted() == ["q0", "w"]


def test_the_maximum_execution_time_adds_up_over_evictions_and_starts_again_on_reactivation():
    cluster = (
        stop(running(fields={"maximumExecutionTimeSeconds": 30}).run(18), "LocalQueue", "HoldAndDrain")
        .release()
        .run(99)
    )
    assert cluster.status("w")["accumulatedPastExecutionTimeSeconds"] == 20
    assert seconds_until(stop(cluster, "LocalQueue", "None"), cluster.evicted) == 10
    assert cluster.reason("w", "Evicted") == "DeactivatedDueToMaximumExecutionTimeExceeded"
    assert seconds_until(activate(cluster.release().run(), True), cluster.evicted) == 30
