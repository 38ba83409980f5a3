"""Workloads on upstream's CRDs. The tests stand in for the controllers of their jobs and checks."""

import pytest

from moorage.lab import kueue_manifests as make
from moorage.model.kueue import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    IN_USE,
    LOCAL_QUEUE,
    RESOURCE_FLAVOR,
    WORKLOAD,
)
from tests.e2e.harness import becomes
from tests.fixtures import eventually, kueue_crds
from tests.kueue_e2e.harness import LONG_AGO, KueueProcess, conditions, flavors, message, true

ADMITTED = {"QuotaReserved": "True/QuotaReserved", "Admitted": "True/Admitted"}
WAITING = {"QuotaReserved": "False/WaitingForQuota"}


@pytest.fixture(scope="module")
def admin(plane, data):
    with plane.client() as kube, kueue_crds(kube, data):
        yield kube


@pytest.fixture(scope="module")
def process(plane, admin, tmp_path_factory):
    with KueueProcess(plane, admin, tmp_path_factory.mktemp("kueue")) as process:
        process.start()
        yield process


def checked_queue(queues, name, *groups, on_flavors=(), **spec):
    queues.add(make.admission_check(name))
    queues.set_status(ADMISSION_CHECK, name, conditions=[true("Active", "Active")])
    strategy = {"admissionChecks": [{"name": name, "onFlavors": list(on_flavors)}]}
    queues.queue(name, *groups, admissionChecksStrategy=strategy, **spec)


def answer(queues, workload, check, state, **fields):
    verdict = {"name": check, "state": state, "message": "", "lastTransitionTime": LONG_AGO, **fields}
    queues.set_status(WORKLOAD, workload, admissionChecks=[verdict])


def test_a_workload_borrows_a_flavor_passes_its_check_and_hands_its_quota_on(queues, process):
    taint = {"key": "gpu", "effect": "NoSchedule"}
    queues.add(make.flavor("tainted", nodeTaints=[taint]), make.flavor("spot", nodeLabels={"pool": "spot"}))
    queues.queue("lender", make.group(spot={"cpu": (4, None, 2)}), cohort="life")
    quota = make.group(tainted={"cpu": 9}, spot={"cpu": 1})
    checked_queue(queues, "life", quota, on_flavors=["spot"], cohort="life")

    (first,) = queues.add(make.workload("first", "life", make.pod_set("a"), make.pod_set("b", count=2)))
    reserved = queues.wait("first", Admitted="False/UnsatisfiedAdmissionChecks")
    assert flavors(reserved) == [{"cpu": "spot"}] * 2
    assert [each["state"] for each in reserved["status"]["admissionChecks"]] == ["Pending"]
    queues.add(make.workload("second", "life", cpu=2))
    assert "spot" in message(queues.wait("second", **WAITING), "QuotaReserved")
    becomes(lambda: queues.counts("life"), (1, 1, 0))
    assert queues.usage("life", "flavorsReservation") == {"tainted": ("0", "0"), "spot": ("3", "2")}

    updates = [
        {"name": "b", "nodeSelector": {"zone": "z"}, "tolerations": [{"key": "k", "operator": "Exists"}]}
    ]
    answer(queues, "first", "life", "Ready", podSetUpdates=updates)
    admitted = queues.wait("first", **ADMITTED)
    assert admitted["status"]["admissionChecks"][0]["podSetUpdates"] == updates
    becomes(lambda: queues.usage("life")["spot"], ("3", "2"))
    becomes(lambda: queues.events(first) >= {"QuotaReserved", "Admitted"}, True)
    assert queues.reporters(first, "Admitted") == {"kueue-admission"}
    assert process.metric("kueue_admitted_workloads_total", cluster_queue="life") == 1

    queues.set_status(
        WORKLOAD, "first", conditions=[*admitted["status"]["conditions"], true("Finished", "Succeeded")]
    )
    queues.wait("second", QuotaReserved="True/QuotaReserved")


def test_a_check_that_says_retry_requeues_and_one_that_rejects_deactivates(queues):
    checked_queue(queues, "picky", cpu=1)
    queues.add(make.workload("tried", "picky"))
    queues.wait("tried", QuotaReserved="True/QuotaReserved")

    answer(queues, "tried", "picky", "Retry", requeueAfterSeconds=1)
    queues.wait("tried", Evicted="True/AdmissionCheck")
    queues.release("tried")
    again = queues.wait("tried", Evicted="False/QuotaReserved", Requeued="True/BackoffFinished")
    assert [(it["state"], it["retryCount"]) for it in again["status"]["admissionChecks"]] == [("Pending", 1)]

    answer(queues, "tried", "picky", "Rejected")
    assert queues.wait("tried", Evicted="True/DeactivatedDueToAdmissionCheck")["spec"]["active"] is False


def test_a_preemptor_gets_its_victims_quota_only_once_it_is_released_even_across_a_crash(queues, process):
    queues.queue("owner", cpu=2, cohort="crash", preemption={"reclaimWithinCohort": "Any"})
    queues.queue("guest", cpu=1, cohort="crash")
    for name, cpu, priority in (("spared", 1, 5), ("victim", 2, 0)):
        queues.add(make.workload(name, "guest", cpu=cpu, priority=priority))
        queues.wait(name, **ADMITTED)

    queues.add(make.workload("preemptor", "owner", cpu=2))
    queues.wait("victim", Evicted="True/Preempted", Preempted="True/InCohortReclamation", **ADMITTED)
    queues.wait("preemptor", QuotaReserved="False/WaitingForPreemptedWorkloads")
    process.kill()
    queues.add(make.workload("latecomer", "guest", priority=9))
    process.start()
    queues.wait("latecomer", **WAITING)
    assert "admission" not in queues.workload("preemptor")["status"]

    queues.release("victim")
    queues.wait("preemptor", **ADMITTED)
    victim = queues.wait("victim", Requeued="True/Preempted", **WAITING)
    assert [(it["reason"], it["count"]) for it in victim["status"]["schedulingStats"]["evictions"]] == [
        ("Preempted", 1)
    ]
    assert conditions(queues.workload("spared")) == ADMITTED
    becomes(lambda: (queues.counts("owner"), queues.counts("guest")), ((0, 1, 1), (2, 1, 1)))


def test_kubectl_prints_the_queues_and_workloads_as_users_know_them(queues):
    queues.queue("shown", make.group(late={"cpu": "1500m"}), cohort="print")
    queues.wait("shown", CLUSTER_QUEUE, Active="False/FlavorNotFound")
    queues.wait("shown", LOCAL_QUEUE, Active="False/ClusterQueueIsInactive")
    queues.add(make.flavor("late"), make.workload("runs", "shown", cpu="1500m"))
    queues.wait("runs", **ADMITTED)
    queues.add(make.workload("waits", "shown"), make.workload("too-large", "shown", cpu=2))
    queues.wait("too-large", QuotaReserved="False/ExceedsMaxQuota")

    counts = {"Pending Workloads": 2, "Admitted Workloads": 1}
    becomes(
        lambda: queues.row(CLUSTER_QUEUE, "shown"),
        {"Cohort": "print", "Strategy": "BestEffortFIFO", **counts},
    )
    becomes(lambda: queues.row(LOCAL_QUEUE, "shown", "default"), {"ClusterQueue": "shown", **counts})
    assert queues.row(WORKLOAD, "runs", "default") == {
        "Queue": "shown",
        "Reserved in": "shown",
        "Admitted": "True",
        "Finished": None,
    }
    assert queues.usage("shown") == {"late": ("1500m", "0")}
    queues.wait("shown", CLUSTER_QUEUE, Active="True/Ready")


def test_a_queue_its_flavor_and_its_check_outlast_their_deletion_while_they_are_in_use(queues):
    queues.add(make.flavor("guarded"))
    checked_queue(queues, "guarded", make.group(guarded={"cpu": 1}))
    queues.add(make.workload("user", "guarded"))
    queues.wait("user", QuotaReserved="True/QuotaReserved")
    answer(queues, "user", "guarded", "Ready")
    queues.wait("user", **ADMITTED)
    kinds = (RESOURCE_FLAVOR, ADMISSION_CHECK, CLUSTER_QUEUE)

    for kind in kinds:
        eventually(lambda kind=kind: IN_USE in queues.kube.get(kind, "guarded")["metadata"]["finalizers"])
        queues.kube.delete(kind, "guarded")
    queues.wait("guarded", CLUSTER_QUEUE, Active="False/Terminating")
    assert all("guarded" in queues.names(kind) for kind in kinds)

    queues.kube.delete(WORKLOAD, "user")
    becomes(lambda: [kind.name for kind in kinds if "guarded" in queues.names(kind)], [])


def test_a_deactivated_workload_is_evicted_and_queues_again_when_reactivated(queues):
    queues.queue("switch", cpu=1)
    queues.add(make.workload("paused", "switch"))
    queues.wait("paused", **ADMITTED)

    queues.kube.patch(WORKLOAD, "paused", {"spec": {"active": False}})
    queues.wait("paused", Evicted="True/Deactivated")
    queues.release("paused")
    becomes(lambda: queues.counts("switch"), (0, 0, 0))

    queues.kube.patch(WORKLOAD, "paused", {"spec": {"active": True}})
    queues.wait("paused", Requeued="True/Reactivated", Evicted="False/QuotaReserved", **ADMITTED)


def test_a_workload_that_runs_out_of_time_is_deactivated(queues):
    queues.queue("timed", cpu=1)
    queues.add(make.workload("slow", "timed", maximumExecutionTimeSeconds=1))

    stopped = queues.wait("slow", Evicted="True/DeactivatedDueToMaximumExecutionTimeExceeded")

    assert stopped["spec"]["active"] is False
