"""Classic preemption: who may be a victim, who is, and who gets the quota."""

import pytest

from moorage.lab import kueue_manifests as k
from moorage.lab.sim.network import Fate
from moorage.model.commands import Patch
from tests.kueue.cluster import Cluster

WITHIN = {"withinClusterQueue": "LowerPriority"}
RECLAIM = {"reclaimWithinCohort": "Any"}


def alone(cpu, policy="LowerPriority"):
    return Cluster(k.cluster_queue("q", cpu=cpu, preemption={"withinClusterQueue": policy}))


def cohort(preemption, **quotas):
    return Cluster(
        *(
            k.cluster_queue(name, cpu=cpu, cohort="all", preemption=preemption if name == "a" else {})
            for name, cpu in quotas.items()
        )
    )


@pytest.mark.parametrize(
    ("policy", "priority", "evicted"),
    [
        ("Never", 1, []),
        ("LowerPriority", 1, ["q0"]),
        ("LowerPriority", 0, []),
        ("LowerOrNewerEqualPriority", 0, []),
    ],
)
def test_within_a_queue_a_newcomer_needs_a_policy_and_a_higher_priority(policy, priority, evicted):
    assert alone(1, policy).fill("q", 1).submit("w", "q", priority=priority).evicted() == evicted


def test_an_older_workload_may_preempt_an_equal_that_overtook_it():
    cluster = (
        alone(2, "LowerOrNewerEqualPriority")
        .submit("first", "q")
        .submit("old", "q", cpu=2)
        .submit("new", "q")
    )
    assert cluster.evicted() == []
    assert cluster.finish("first").run().churn(3) == ["new"]
    assert cluster.admitted() == ["old"]


def test_eviction_has_two_steps_and_the_quota_moves_in_the_second():
    cluster = alone(1).submit("low", "q").submit("high", "q", priority=1).run(60)
    assert (cluster.admitted(), cluster.preempted()) == (["low"], {"low": "InClusterQueue"})
    assert (cluster.reason("low", "Evicted"), cluster.reason("high")) == (
        "Preempted",
        "WaitingForPreemptedWorkloads",
    )
    assert [len(cluster.notices(reason)) for reason in ("Preempted", "EvictedDueToPreempted")] == [1, 1]
    assert cluster.release().run().admitted() == ["high"]
    assert cluster.finish("high").run().admitted() == ["low"]
    assert cluster.having("Evicted") == cluster.having("Preempted") == []
    assert cluster.status("low")["schedulingStats"]["evictions"] == [
        {"reason": "Preempted", "underlyingCause": "", "count": 1}
    ]


def test_the_lowest_priority_goes_first_and_then_the_latest():
    cluster = alone(4).submit("lowest", "q", priority=-1).fill("q", 2).submit("mid", "q", priority=1)
    assert cluster.submit("w", "q", cpu=2, priority=2).evicted() == ["lowest", "q1"]


def test_other_queues_go_before_our_own():
    cluster = (
        cohort(WITHIN | RECLAIM, a=2, b=0).submit("ours", "a", priority=-1).submit("theirs", "b", priority=9)
    )
    assert cluster.submit("w", "a").preempted() == {"theirs": "InCohortReclamation"}


def test_a_victim_that_a_later_one_makes_needless_is_spared():
    cluster = alone(4).submit("small", "q").submit("large", "q", cpu=3, priority=1)
    assert cluster.submit("w", "q", cpu=3, priority=2).evicted() == ["large"]


def test_nobody_is_evicted_unless_that_makes_enough_room():
    assert (
        alone(2)
        .submit("low", "q")
        .submit("top", "q", priority=9)
        .submit("w", "q", cpu=2, priority=1)
        .evicted()
        == []
    )


def test_a_workload_that_is_leaving_already_saves_another():
    cluster = alone(2).fill("q", 2).patch("q0", {"spec": {"active": False}}).run()
    assert cluster.submit("w", "q", priority=1).churn(2) == ["q0"]
    assert cluster.admitted() == ["q1", "w"]


def test_two_preemptors_do_not_count_on_one_victim():
    assert alone(3).fill("q", 3).submit("v", "q", priority=1).submit("w", "q", priority=1).evicted() == [
        "q1",
        "q2",
    ]


def test_a_queue_that_borrows_evicts_no_more_of_its_own_than_it_needs():
    assert cohort(WITHIN, a=1, b=3).fill("a", 4).submit("w", "a", priority=1).evicted() == ["a3"]


def test_a_queue_at_its_nominal_quota_makes_room_among_its_own():
    cluster = cohort(WITHIN | RECLAIM, a=1, b=0, c=3).fill("a", 3).fill("b", 1)
    assert cluster.submit("w", "a", priority=1).evicted() == ["a2"]


@pytest.mark.parametrize(
    ("policy", "priority", "evicted"),
    [("Never", 1, []), ("LowerPriority", 0, []), ("LowerPriority", 1, ["b1"]), ("Any", -1, ["b1"])],
)
def test_lent_quota_is_reclaimed_as_the_policy_allows(policy, priority, evicted):
    assert (
        cohort({"reclaimWithinCohort": policy}, a=1, b=1)
        .fill("b", 2)
        .submit("w", "a", priority=priority)
        .evicted()
        == evicted
    )


def test_reclaiming_takes_no_queue_below_its_nominal_quota():
    cluster = cohort(RECLAIM, a=2, b=1, c=1).fill("b", 2, priority=1).fill("c", 2)
    assert cluster.submit("w", "a", cpu=2).evicted() == ["b1", "c1"]


@pytest.mark.parametrize(
    ("rule", "priority", "allowed"),
    [
        ({}, 9, False),
        ({"policy": "LowerPriority"}, 9, True),
        ({"policy": "LowerPriority"}, 5, False),
        ({"policy": "LowerPriority", "maxPriorityThreshold": 5}, 9, True),
        ({"policy": "LowerPriority", "maxPriorityThreshold": 4}, 9, False),
    ],
)
def test_a_borrower_preempts_only_as_borrow_within_cohort_allows(rule, priority, allowed):
    cluster = cohort(RECLAIM | {"borrowWithinCohort": rule}, a=1, b=0, c=1).submit(
        "b0", "b", cpu=2, priority=5
    )
    assert cluster.submit("w", "a", cpu=2, priority=priority).preempted() == (
        {"b0": "InCohortReclaimWhileBorrowing"} if allowed else {}
    )


def test_a_queue_reclaims_its_cohorts_quota_from_outside_that_cohort():
    cluster = Cluster(
        k.cohort("left", cpu=2, parent="root"),
        k.cluster_queue("a", cpu=0, cohort="left", preemption=RECLAIM),
        k.cluster_queue("near", cpu=0, cohort="left"),
        k.cluster_queue("far", cpu=0, cohort="root"),
    )
    assert cluster.fill("far", 1).fill("near", 1).submit("w", "a").preempted() == {
        "far0": "InCohortReclamation"
    }


def test_a_closed_gate_keeps_a_workload_from_preempting():
    cluster = alone(1).fill("q", 1).submit("w", "q", priority=1, preemptionGates=[{"name": "g"}])
    assert cluster.evicted() == []
    opened = {"name": "g", "position": "Open", "lastTransitionTime": "2030-01-01T00:00:00Z"}
    assert cluster.patch("w", {"status": {"preemptionGates": [opened]}}).run().evicted() == ["q0"]


def test_a_victim_returns_if_its_preemptor_is_deleted():
    assert alone(1).fill("q", 1).submit("w", "q", priority=1).delete("w").release().run().admitted() == ["q0"]


def test_quota_that_victims_free_one_by_one_is_kept_for_the_preemptor():
    cluster = cohort(RECLAIM, a=2, b=0).fill("b", 3, priority=9).submit("w", "a", cpu=2)
    assert cluster.release("b0").run().admitted() == ["b1"]
    assert cluster.restart().admitted() == ["b1"]
    assert cluster.release("b1").run().admitted() == ["w"]


@pytest.mark.parametrize("restart", ["never", "before the release", "after the release"])
def test_fault_20_a_victim_that_is_made_again_does_not_get_the_freed_quota(restart):
    policy = RECLAIM | {"borrowWithinCohort": {"policy": "LowerPriority"}}
    cluster = (
        cohort(policy, a="150m", b="150m", c=0).submit("a0", "a", cpu="250m").submit("c0", "c", cpu="50m")
    )
    # By order alone, the replacement would win.
    cluster.submit("a1", "a", cpu="50m", priority=1).submit("c1", "c", cpu="50m", priority=2)
    assert cluster.evicted() == ["c0"]
    if restart == "before the release":
        cluster.restart()
    if restart == "after the release":
        cluster.process.kill()
    cluster.release()
    if restart == "after the release":
        cluster.restart()
    assert (cluster.run().churn(5), cluster.admitted()) == ([], ["a0", "a1"])


def test_reclaiming_and_preempting_while_borrowing_do_not_take_turns_for_ever():
    borrower = RECLAIM | {"borrowWithinCohort": {"policy": "LowerPriority"}}
    owner = RECLAIM | {"withinClusterQueue": "LowerOrNewerEqualPriority"}
    cluster = cohort(borrower, a=1).add(k.cluster_queue("b", cpu=2, cohort="all", preemption=owner))
    cluster.submit("top", "b", priority=9).submit("old", "b", cpu=2).submit("new", "b")
    assert "w" in cluster.submit("w", "a", cpu=2, priority=2).churn(30)
    assert cluster.churn(4) == []


@pytest.mark.parametrize(("edited", "priority"), [("high", -1), ("low", 2)])
def test_a_victim_not_yet_evicted_is_spared_when_its_preemptor_loses_its_lead(edited, priority):
    cluster = alone(1).submit("low", "q")
    cluster.next_requests(Patch, *[Fate(arrives=None, answered=3, status=429)] * 2)
    cluster.submit("high", "q", priority=1).patch(edited, {"spec": {"priority": priority}})

    assert (cluster.run(60).evicted(), cluster.admitted()) == ([], ["low"])
