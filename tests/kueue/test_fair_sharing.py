"""Fair sharing: order, preemption and reported shares."""

import pytest

from moorage.lab import kueue_manifests as k
from tests.kueue.cluster import Cluster

FINAL, INITIAL = "LessThanOrEqualToFinalShare", "LessThanInitialShare"


def queue(name, weight=1, cohort="all", cpu=0):
    return k.cluster_queue(
        name,
        cpu=cpu,
        cohort=cohort,
        fairSharing={"weight": weight},
        preemption={"reclaimWithinCohort": "Any"},
    )


def sharing(cpu, *objects, strategies=(FINAL, INITIAL)):
    return Cluster(k.cohort("all", cpu=cpu), *objects, fair_strategies=strategies)


def split(cluster):
    return "".join(name[0] for name in cluster.admitted())


def share(cluster, name, kind="ClusterQueue"):
    return cluster.status(name, kind)["fairSharing"]["weightedShare"]


def test_free_quota_is_dealt_out_by_weight():
    cluster = sharing(
        4, queue("a"), queue("b", 3), *(k.workload(f"{q}{n}", q) for q in "ab" for n in range(4))
    ).run()
    assert (split(cluster), cluster.evicted()) == ("abbb", [])


@pytest.mark.parametrize("strategies", [(FINAL,), (INITIAL,), (FINAL, INITIAL)])
@pytest.mark.parametrize(("weight", "result"), [(1, "aabb"), (3, "abbb"), ("300m", "aaab")])
def test_preemption_evens_out_weighted_shares_and_then_stops(strategies, weight, result):
    cluster = sharing(4, queue("a"), queue("b", weight), strategies=strategies).fill("a", 4).fill("b", 4)
    if (weight, strategies) == ("300m", (FINAL,)):
        # Its one core would be a larger share than the three left to the other.
        result = "aaaa"
    assert set(cluster.preempted().values()) <= {"InCohortFairSharing"}
    assert (len(cluster.churn(4)), split(cluster)) == (result.count("b"), result)


@pytest.mark.parametrize(
    ("strategies", "evicted"), [((FINAL,), []), ((INITIAL,), ["a0"]), ((FINAL, INITIAL), ["a0"])]
)
def test_only_the_initial_share_lets_a_small_workload_displace_a_large_one(strategies, evicted):
    assert (
        sharing(4, queue("a"), queue("b"), strategies=strategies)
        .submit("a0", "a", cpu=4)
        .submit("b0", "b")
        .churn(3)
        == evicted
    )


def test_victims_come_from_the_highest_share():
    assert sharing(5, *map(queue, "abc")).fill("a", 3, priority=9).fill("b", 2).fill("c", 1).evicted() == [
        "a2"
    ]


def test_shares_are_compared_where_two_queues_paths_part():
    cluster = sharing(
        4, k.cohort("team", parent="all"), queue("a", cohort="team"), queue("b", cohort="team"), queue("c")
    )
    cluster.fill("c", 4).fill("a", 2).fill("b", 2).churn(4)
    assert split(cluster) == "abcc"
    assert (share(cluster, "team", "Cohort"), share(cluster, "a"), share(cluster, "all", "Cohort")) == (
        500,
        250,
        0,
    )


def test_nominal_quota_is_reclaimed_even_by_a_queue_that_borrows_something_else():
    owner = k.cluster_queue(
        "a", k.group(default={"cpu": 1, "memory": 0}), cohort="all", preemption={"reclaimWithinCohort": "Any"}
    )
    lender = k.cluster_queue("b", k.group(default={"cpu": 1, "memory": 1}), cohort="all")
    cluster = sharing(0, owner, lender).submit("memory", "a", k.pod_set(requests={"memory": 1})).fill("b", 2)
    assert cluster.submit("w", "a").preempted() == {"b1": "InCohortReclamation"}


@pytest.mark.parametrize(("weight", "cpu", "shown"), [(1, 0, 334), (2, 0, 167), (0, 0, 2**63 - 1), (0, 1, 0)])
def test_the_weighted_share_is_reported_rounded_up(weight, cpu, shown):
    assert share(sharing(3, queue("a", weight, cpu=cpu)).fill("a", 1), "a") == shown


@pytest.mark.parametrize(("weight", "evictions"), [(0, 0), ("1n", 2), (1, 2), ("9G", 2)])
def test_fault_21_queues_of_equal_weight_do_not_preempt_each_other_for_ever(weight, evictions):
    cluster = sharing(5, queue("a", weight), queue("b", weight)).fill("a", 5).fill("b", 5)
    assert len(cluster.churn(8)) == evictions
    assert len(cluster.admitted()) == 5


def test_a_workload_within_nominal_quota_goes_before_a_borrower_with_a_lower_share():
    owner = k.cluster_queue("a", k.group(default={"cpu": 1, "memory": 0}), cohort="all")
    lender = k.cluster_queue(
        "b", k.group(default={"cpu": 0, "memory": 1}), cohort="all", fairSharing={"weight": 9}
    )
    cluster = sharing(0, owner, lender).submit("memory", "a", k.pod_set(requests={"memory": 1})).fill("b", 2)
    assert cluster.submit("w", "a").finish("b0").run().admitted() == ["memory", "w"]


def test_priority_decides_between_queues_that_borrow_nothing_however_deep_they_are():
    queues = (k.cohort("team", parent="all"), queue("deep", cohort="team", cpu=1), queue("top", cpu=1))
    cluster = sharing(0, *queues, k.workload("low", "top"), k.workload("high", "deep", priority=1)).run()
    assert [each.target.name for each in cluster.requests() if each.target.kind.name == "Workload"] == [
        "high",
        "low",
    ]


def test_fault_21_no_victim_is_taken_that_could_reclaim_its_quota_at_once():
    cluster = sharing(2, queue("a"), queue("b", 0, cpu=1)).submit("large", "b", cpu=2).submit("own", "b")
    assert cluster.submit("w", "a", cpu=3).churn(4) == []


def test_fault_21_a_workload_that_uses_nothing_borrowed_is_no_victim():
    def both(name, cpu, memory, **spec):
        quota = k.group(default={"cpu": cpu, "memory": memory})
        return k.cluster_queue(name, quota, cohort="all", preemption={"reclaimWithinCohort": "Any"}, **spec)

    cluster = sharing(1, both("a", 0, 0), both("b", 0, 1, fairSharing={"weight": 0}))
    cluster.submit("borrowed", "b").submit("own", "b", k.pod_set(requests={"memory": 1}))
    assert cluster.submit("w", "a", k.pod_set(requests={"cpu": 1, "memory": 1})).churn(4) == []


def test_fault_21_priorities_within_queues_and_shares_between_them_do_not_chase_each_other_for_ever():
    def both(name, cpu, memory):
        policies = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
        quota = k.group(default={"cpu": cpu, "memory": memory})
        return k.cluster_queue(name, quota, cohort="all", preemption=policies)

    cluster = sharing(0, both("a", 2, 0), both("b", 2, 9))
    cluster.submit("memory", "a", k.pod_set(requests={"memory": 9}), priority=9)
    for name, cpu, priority in (("a1", 3, 1), ("a0", 2, 0), ("b2", 1, 2), ("b1", 3, 1)):
        cluster.submit(name, name[0], cpu=cpu, priority=priority)
    assert len(cluster.churn(30)) > 4
    assert cluster.churn(4) == []
