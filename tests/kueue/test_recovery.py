"""Writes that fail, and restarts."""

from random import Random

import pytest

from moorage.lab import kueue_manifests as k
from moorage.lab.sim.network import Fate
from moorage.model.commands import Patch
from tests.kueue.cluster import Cluster


def contested(*fates):
    """Two Workloads want one core, and these are the fates of the first writes."""
    cluster = Cluster(k.cluster_queue("q", cpu=1)).run(2)
    cluster.next_requests(Patch, *fates)
    usual = cluster.network.fate
    cluster.network.fate = lambda request: usual(request) if request.target.name == "a" else Fate()
    return cluster.add(k.workload("a", "q"), k.workload("b", "q"))


def busy():
    policy = {"withinClusterQueue": "LowerPriority"}
    queues = (k.cluster_queue(name, cpu=2, cohort="all", preemption=policy) for name in "ab")
    cluster = Cluster(*queues, pods_ready=None).fill("a", 3).fill("b", 3).submit("high", "b", priority=1)
    return cluster.submit("lost", "nowhere").submit("huge", "a", cpu=9).run(10)


def test_a_refused_reservation_frees_its_quota_and_is_tried_again_later():
    cluster = contested(Fate(arrives=None, status=403)).run(3)
    assert (cluster.admitted(), cluster.finish("b").run().admitted()) == (["b"], ["a"])


def test_a_write_that_keeps_failing_is_reported_once():
    cluster = contested(*[Fate(arrives=None, status=422)] * 5).delete("b").run(60)
    assert (len(cluster.notices("UpdateFailure")), cluster.admitted()) == (1, ["a"])


def test_a_conflict_does_not_cost_a_workload_its_place():
    cluster = contested(Fate(arrives=0.2, answered=0.3)).run(0.1)
    assert cluster.patch("a", {"metadata": {"labels": {"edited": "yes"}}}).run().admitted() == ["a"]


def test_a_reservation_that_met_a_conflict_is_not_repeated_once_the_quota_is_gone():
    cluster = contested(Fate(arrives=None, answered=0.5, status=409)).run(0.1)
    cluster.patch("q", {"spec": k.cluster_queue("q", cpu=0)["spec"]}, "ClusterQueue")
    assert cluster.run(10).admitted() == []


def test_a_reservation_that_is_not_written_yet_makes_no_queue_a_borrower():
    owner = k.cluster_queue("owner", cpu=1, cohort="all", preemption={"reclaimWithinCohort": "Any"})
    cluster = Cluster(owner, k.cluster_queue("q", cpu=1, cohort="all")).fill("q", 1).run(2)
    conflict = Fate(arrives=None, status=409)
    cluster.network.fate = lambda request: conflict if request.target.name == "extra" else Fate()
    cluster.submit("extra", "q").run(0.1).submit("w", "owner").run(30)
    assert (cluster.evicted(), cluster.admitted()) == ([], ["q0", "w"])


@pytest.mark.parametrize("arrives", [None, 0.001, 0.5, 5])
@pytest.mark.parametrize("status", [0, 500])
def test_a_reservation_with_no_answer_keeps_its_quota_whenever_it_lands(arrives, status):
    cluster = contested(Fate(arrives=arrives, status=status)).run(10)
    assert cluster.admitted() == ["a"]


def test_quota_stays_taken_while_the_watch_lags():
    cluster = contested().run(0.002)
    cluster.process.stream("Workload").stall(30)
    assert cluster.run(60).admitted() == ["a"]


def test_an_eviction_that_is_lost_is_repeated_on_the_same_victim():
    cluster = (
        Cluster(k.cluster_queue("q", cpu=2, preemption={"withinClusterQueue": "LowerPriority"}))
        .fill("q", 2)
        .run()
    )
    cluster.next_requests(Patch, *[Fate(arrives=None, status=0)] * 6)
    assert cluster.submit("w", "q", priority=1).run(30).evicted() == ["q1"]


def test_an_idle_controller_writes_nothing_and_sets_no_timer():
    cluster = busy()
    cluster.commands.clear()
    for stream in cluster.process.streams:
        stream.resync()
    assert (cluster.run(3600).commands, cluster.process.controller.next_wakeup()) == ([], None)


@pytest.mark.parametrize("seed", range(5))
def test_a_restart_in_any_list_order_changes_nothing(seed):
    cluster = busy()
    charges, before = cluster.process.controller.books.ledger.charges, len(cluster.requests())
    cluster.network.order = lambda objects: Random(seed).sample(objects, len(objects))
    cluster.restart().run(10)
    assert (cluster.requests()[before:], cluster.process.controller.books.ledger.charges) == ([], charges)
    assert cluster.release().run().admitted() == ["a0", "a1", "a2", "high"]


def test_fault_7_finished_workloads_cost_nothing_after_a_restart():
    cluster = Cluster(k.cluster_queue("q", cpu=2)).fill("q", 2).submit("never-ran", "q").finish("never-ran")
    cluster.finish("q0").set_condition("q1", "Finished", reason="Failed").run().restart()
    assert cluster.status("q", "ClusterQueue")["reservingWorkloads"] == 0
    assert cluster.submit("w", "q", cpu=2).admitted() == ["w"]
    assert "admission" not in cluster.status("never-ran")
