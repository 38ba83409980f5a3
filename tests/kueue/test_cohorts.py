"""Borrowing and lending."""

import pytest

from moorage.lab import kueue_manifests as k
from moorage.lab.sim.network import Fate
from moorage.model.commands import Patch
from tests.kueue.cluster import Cluster


def pair(a, b):
    return Cluster(k.cluster_queue("a", cpu=a, cohort="all"), k.cluster_queue("b", cpu=b, cohort="all"))


@pytest.mark.parametrize(
    ("a", "b", "most"),
    [
        (1, 3, 4),
        ((1, 1, None), 3, 2),
        ((1, 0, None), 3, 1),
        (1, (3, None, 2), 3),
        ((1, None, 0), (3, None, 0), 1),
    ],
)
def test_a_queue_borrows_what_both_limits_allow_in_a_cohort_that_has_no_object(a, b, most):
    assert len(pair(a, b).fill("a", 5).admitted()) == most


def test_what_a_queue_does_not_lend_is_there_for_it():
    assert pair(1, (3, None, 1)).fill("a", 3).fill("b", 3).admitted() == ["a0", "a1", "b0", "b1"]


def test_queues_outside_a_cohort_share_nothing():
    assert Cluster(k.cluster_queue("a", cpu=1), k.cluster_queue("b", cpu=9)).fill("a", 2).admitted() == ["a0"]


@pytest.mark.parametrize(("left", "right", "most"), [(1, 2, 5), ((1, 1, None), 2, 3), (1, (2, None, 1), 4)])
def test_quota_and_limits_apply_at_every_level_of_a_tree(left, right, most):
    cluster = Cluster(
        k.cohort("root", cpu=1),
        k.cohort("left", cpu=left, parent="root"),
        k.cohort("right", cpu=right, parent="root"),
        k.cluster_queue("a", cpu=1, cohort="left"),
        k.cluster_queue("b", cpu=0, cohort="right"),
    )
    assert len(cluster.fill("a", 6).admitted()) == most


def test_a_cohort_with_no_queue_under_it_lends_its_quota():
    cluster = Cluster(k.cohort("spare", cpu=2, parent="root"), k.cluster_queue("a", cpu=0, cohort="root"))
    assert cluster.fill("a", 3).admitted() == ["a0", "a1"]


def test_a_cycle_stops_its_own_queues_until_it_is_broken():
    cluster = Cluster(
        k.cohort("x", parent="y"),
        k.cohort("y", parent="x"),
        k.cluster_queue("a", cpu=1, cohort="x"),
        k.cluster_queue("b", cpu=1),
    )
    assert cluster.fill("a", 1).fill("b", 1).admitted() == ["b0"]
    assert "cycle" in cluster.message("a", "Active", "ClusterQueue")
    assert cluster.delete("y", "Cohort").run().admitted() == ["a0", "b0"]


def test_what_a_queue_with_a_faulty_spec_runs_still_counts_and_is_not_preempted():
    cluster = (
        pair(1, 2)
        .fill("a", 2)
        .patch("b", {"spec": {"preemption": {"reclaimWithinCohort": "Any"}}}, "ClusterQueue")
    )
    cluster.patch("a", {"spec": k.cluster_queue("a", cpu=-1)["spec"]}, "ClusterQueue").run().submit(
        "b0", "b", cpu=2
    )
    assert (cluster.admitted(), cluster.evicted()) == (["a0", "a1"], [])
    assert "'-1' is negative" in cluster.message("a", "Active", "ClusterQueue")


def test_freed_quota_goes_to_its_owner_before_an_older_and_higher_borrower():
    cluster = pair(0, 1).submit("a0", "a").submit("a1", "a", priority=9).submit("b0", "b")
    assert cluster.finish("a0").run().admitted() == ["b0"]


def test_a_lowered_quota_evicts_nothing_and_a_raised_one_admits():
    cluster = pair(2, 0).fill("a", 3)
    for cpu, admitted in ((1, 2), (3, 3)):
        cluster.patch("a", {"spec": k.cluster_queue("a", cpu=cpu)["spec"]}, "ClusterQueue").run()
        assert (len(cluster.admitted()), cluster.evicted()) == (admitted, [])


def an_owner_waiting_for_borrowers():
    cluster = pair(0, 2).patch("b", {"spec": {"queueingStrategy": "StrictFIFO"}}, "ClusterQueue")
    return cluster.fill("a", 3).submit("owner", "b", cpu=2).finish("a0").run(10)


def test_borrowers_do_not_starve_the_head_of_a_strict_queue_of_its_own_quota():
    cluster = an_owner_waiting_for_borrowers()
    assert cluster.admitted() == ["a1"]
    assert "StrictFIFO ClusterQueue b" in cluster.message("a2")
    assert cluster.finish("a1").run().admitted() == ["owner"]


def test_borrowing_goes_on_once_that_head_has_gone():
    assert an_owner_waiting_for_borrowers().delete("owner").run().admitted() == ["a1", "a2"]


def test_a_victim_is_spared_if_its_queue_stops_borrowing_before_the_eviction_is_written():
    cluster = pair(1, 2).patch("b", {"spec": {"preemption": {"reclaimWithinCohort": "Any"}}}, "ClusterQueue")
    cluster.submit("own", "b").submit("borrower", "a", k.pod_set(count=2))
    cluster.next_requests(Patch, *[Fate(arrives=None, status=403)] * 2)
    cluster.submit("owner", "b").patch(
        "borrower", {"status": {"reclaimablePods": [{"name": "main", "count": 1}]}}
    )

    assert (cluster.run(60).evicted(), cluster.admitted()) == ([], ["borrower", "own", "owner"])
