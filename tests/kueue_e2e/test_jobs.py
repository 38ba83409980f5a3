"""Jobs and pods from end to end: upstream's CRDs, the real controller manager, and simulated kubelets."""

import shutil

import pytest

from moorage.kueue.jobs import names
from moorage.kueue.jobs.frameworks import JOB
from moorage.lab import crds, manifests
from moorage.lab import kueue_manifests as make
from moorage.lab.controlplane import ControlPlane
from moorage.lab.controlplane.components import scheduler_command, start_kubelet
from moorage.lab.kubelet import RUN_SECONDS, SIMULATED
from moorage.model.crds import CRD
from moorage.model.kinds import POD, Kind
from moorage.model.kueue import ADMISSION_CHECK, CLUSTER_QUEUE, IN_USE, WORKLOAD
from tests.e2e.harness import becomes
from tests.kueue_e2e.harness import LONG_AGO, KueueProcess, Queues, true

JOB_SET = Kind("JobSet", "jobset.x-k8s.io/v1alpha2", "jobsets")
JOB_SET_CRD = {
    "apiVersion": CRD.api_version,
    "kind": CRD.name,
    "metadata": {"name": "jobsets.jobset.x-k8s.io"},
    "spec": {
        "group": "jobset.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "JobSet", "plural": "jobsets"},
        "versions": [
            {
                "name": "v1alpha2",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
}
TOLERATION = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}
SPOT = {"pool": "spot"}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    with ControlPlane(folder, controller_manager=True) as running:
        yield running
    shutil.rmtree(folder / "etcd")


@pytest.fixture(scope="module")
def admin(data, plane):
    with plane.client() as kube:
        start_kubelet(plane)
        plane.spawn("scheduler", scheduler_command(plane, "default", "127.0.0.1:0"))
        crds.install(kube, crds.read((data / "crds").glob("kueue.x-k8s.io_*.yaml")))
        kube.create(manifests.node("plain", cpu=64, labels={SIMULATED: "true"}))
        taint = {"key": "spot", "effect": "NoSchedule"}
        kube.create(manifests.node("spot", cpu=64, labels={SIMULATED: "true", **SPOT}, taints=[taint]))
        kube.create(make.flavor("spot", nodeLabels=SPOT, tolerations=[TOLERATION]))
        yield kube


@pytest.fixture(scope="module")
def inherited(admin):
    """A Job and its pod, running as Kueue leaves them before we first start."""
    Queues(admin).add(make.cluster_queue("old", on_spot(1)), make.local_queue("old"))
    manifest = job("old", "old", suspend=False)
    original = {"spec": dict(manifest["spec"]["template"]["spec"])}
    manifest["spec"]["template"]["spec"] |= {"nodeSelector": SPOT, "tolerations": [TOLERATION]}
    meta = admin.create(manifest)["metadata"]
    workload = make.workload("job-old-0a1b2", "old", {"name": "main", "count": 1, "template": original})
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "old", "uid": meta["uid"], "controller": True}
    workload["metadata"] |= {
        "ownerReferences": [owner],
        "labels": {names.JOB_UID: meta["uid"]},
        "finalizers": [IN_USE],
    }
    admin.create(workload)
    assignment = {"name": "main", "count": 1, "flavors": {"cpu": "spot"}, "resourceUsage": {"cpu": "1"}}
    Queues(admin).set_status(
        WORKLOAD,
        "job-old-0a1b2",
        admission={"clusterQueue": "old", "podSetAssignments": [assignment]},
        conditions=[
            true("QuotaReserved", "QuotaReserved"),
            true("Admitted", "Admitted"),
            true("PodsReady", "Started"),
        ],
    )
    becomes(lambda: running(admin, "old"), ["spot"])
    return admin.get(JOB, "old"), pods(admin, "old")


@pytest.fixture(scope="module")
def process(plane, admin, inherited, tmp_path_factory):
    with KueueProcess(plane, admin, tmp_path_factory.mktemp("kueue")) as process:
        process.start()
        # Now, so that the other tests run while the process has yet to look for it again.
        crds.install(admin, [JOB_SET_CRD])
        yield process


def on_spot(cores):
    return make.group(spot={"cpu": cores})


def template(app, **spec):
    pod = manifests.pod("", namespace="", app=app, terminationGracePeriodSeconds=1, **spec)
    return {"metadata": pod["metadata"], "spec": pod["spec"]}


def job(name, queue, *, suspend=True, width=1, **spec):
    return {
        "apiVersion": JOB.api_version,
        "kind": JOB.name,
        "metadata": {"name": name, "labels": {names.QUEUE: queue}},
        "spec": {
            "suspend": suspend,
            "parallelism": width,
            "completions": width,
            "template": template(name, **spec),
        },
    }


def gated(name, queue, group="", size=0):
    return manifests.pod(
        name,
        app=group or name,
        labels={names.QUEUE: queue, **({names.POD_GROUP: group} if group else {})},
        annotations={names.TOTAL_COUNT: str(size)} if group else {},
        schedulingGates=[{"name": names.GATE}],
    )


def pods(kube, app):
    return kube.list(POD, labels=f"applicationId={app}")


def running(kube, app):
    return [each["spec"]["nodeName"] for each in pods(kube, app) if each["status"]["phase"] == "Running"]


def succeed(kube, app):
    for each in pods(kube, app):
        kube.patch(POD, each["metadata"]["name"], {"metadata": {"annotations": {RUN_SECONDS: "0"}}})


def test_taking_over_from_kueue_stops_nothing_and_counts_what_runs(queues, admin, inherited):
    before, (pod,) = inherited

    (behind,) = queues.add(job("behind", "old"))
    queues.wait(queues.workload_of(behind), QuotaReserved="False/WaitingForQuota")

    assert queues.workload_of(before) == "job-old-0a1b2"
    assert admin.get(JOB, "old")["metadata"]["generation"] == before["metadata"]["generation"]
    assert pods(admin, "old") == [pod]
    succeed(admin, "old")
    queues.wait("job-old-0a1b2", Finished="True/Succeeded")


def test_a_job_gets_its_flavor_runs_and_finishes_and_then_the_next_starts(queues, admin):
    queues.queue("turns", on_spot(2))
    (first,) = queues.add(job("first", "turns", width=2))
    workload = queues.workload_of(first)
    queues.wait(workload, Admitted="True/Admitted", PodsReady="True/Started")
    assert running(admin, "first") == ["spot", "spot"]
    (second,) = queues.add(job("second", "turns", width=2))
    queues.wait(queues.workload_of(second), QuotaReserved="False/WaitingForQuota")
    assert pods(admin, "second") == []

    succeed(admin, "first")

    queues.wait(workload, Finished="True/Succeeded")
    becomes(lambda: running(admin, "second"), ["spot", "spot"])
    becomes(lambda: queues.workload(workload)["metadata"].get("finalizers"), None)
    becomes(lambda: queues.events(first) >= {"CreatedWorkload", "Started", "FinishedWorkload"}, True)
    assert queues.reporters(first, "Started") == {"kueue-job-controller"}


def test_an_evicted_job_is_suspended_gets_its_template_back_and_runs_again(queues, admin):
    queues.add(make.admission_check("vet"))
    queues.set_status(ADMISSION_CHECK, "vet", conditions=[true("Active", "Active")])
    queues.queue("drained", on_spot(1), admissionChecksStrategy={"admissionChecks": [{"name": "vet"}]})
    (submitted,) = queues.add(job("evicted", "drained", nodeSelector={"kubernetes.io/hostname": "spot"}))
    workload = queues.workload_of(submitted)

    def approve(note):
        queues.wait(workload, QuotaReserved="True/QuotaReserved")
        updates = [{"name": "main", "annotations": {note: "yes"}}]
        verdict = {"name": "vet", "state": "Ready", "message": "", "lastTransitionTime": LONG_AGO}
        queues.set_status(WORKLOAD, workload, admissionChecks=[verdict | {"podSetUpdates": updates}])
        becomes(lambda: running(admin, "evicted"), ["spot"])
        return {"first", "second"} & pods(admin, "evicted")[0]["metadata"]["annotations"].keys()

    assert approve("first") == {"first"}
    admin.patch(CLUSTER_QUEUE, "drained", {"spec": {"stopPolicy": "HoldAndDrain"}})

    queues.wait(workload, Evicted="True/ClusterQueueStopped", Admitted="False/NoReservation")
    assert running(admin, "evicted") == []
    assert admin.get(JOB, "evicted")["spec"] == submitted["spec"]

    admin.patch(CLUSTER_QUEUE, "drained", {"spec": {"stopPolicy": "None"}})
    assert approve("second") == {"second"}


def test_a_job_created_unsuspended_is_suspended_until_it_is_admitted(queues, admin):
    queues.queue("closed", on_spot(0))

    (eager,) = queues.add(job("eager", "closed", suspend=False))

    queues.wait(queues.workload_of(eager), QuotaReserved="False/ExceedsMaxQuota")
    assert admin.get(JOB, "eager")["spec"]["suspend"]
    becomes(lambda: pods(admin, "eager"), [])
    admin.patch(CLUSTER_QUEUE, "closed", {"spec": {"resourceGroups": [on_spot(1)]}})
    becomes(lambda: running(admin, "eager"), ["spot"])


def test_deleting_a_running_job_removes_its_workload_and_frees_its_quota(queues, admin):
    queues.queue("deleted", on_spot(1))
    (doomed,) = queues.add(job("doomed", "deleted"))
    becomes(lambda: running(admin, "doomed"), ["spot"])
    queues.add(job("heir", "deleted"))

    admin.delete(JOB, "doomed")

    becomes(lambda: running(admin, "heir"), ["spot"])
    # The garbage collector may not know of Workloads yet: it looks for new kinds every 30 s.
    becomes(lambda: [it for it in queues.workloads_of(doomed) if it["metadata"].get("finalizers")], [])


def test_a_pod_group_starts_together_once_a_gated_pod_has_made_room(queues, admin):
    queues.queue("pods", on_spot(2))
    (single,) = queues.add(gated("single", "pods"))
    becomes(lambda: running(admin, "single"), ["spot"])
    queues.add(gated("pair-0", "pods", "pair", 2), gated("pair-1", "pods", "pair", 2))
    queues.wait("pair", QuotaReserved="False/WaitingForQuota")
    assert all(each["spec"]["schedulingGates"] for each in pods(admin, "pair"))

    succeed(admin, "single")

    queues.wait(queues.workload_of(single), Finished="True/Succeeded")
    becomes(lambda: running(admin, "pair"), ["spot", "spot"])
    succeed(admin, "pair")
    queues.wait("pair", Finished="True/Succeeded")


def test_a_preempted_pod_is_deleted(queues, admin):
    queues.add(make.priority_class("urgent", 10))
    queues.queue("ranked", on_spot(1), preemption={"withinClusterQueue": "LowerPriority"})
    queues.add(gated("humble", "ranked"))
    becomes(lambda: running(admin, "humble"), ["spot"])
    urgent = job("urgent", "ranked")
    urgent["metadata"]["labels"][names.PRIORITY_CLASS] = "urgent"

    queues.add(urgent)

    becomes(lambda: running(admin, "urgent"), ["spot"])
    assert pods(admin, "humble") == []


def test_a_kind_whose_crd_is_installed_after_the_start_is_served(queues, admin):
    queues.queue("sets", on_spot(6))
    workers = {
        "name": "workers",
        "replicas": 2,
        "template": {"spec": {"parallelism": 3, "template": template("set")}},
    }
    manifest = job("set", "sets") | {"apiVersion": JOB_SET.api_version, "kind": JOB_SET.name}
    (job_set,) = queues.add(manifest | {"spec": {"suspend": True, "replicatedJobs": [workers]}})

    workload = queues.workload_of(job_set)
    becomes(lambda: admin.get(JOB_SET, "set")["spec"]["suspend"], False)
    (started,) = admin.get(JOB_SET, "set")["spec"]["replicatedJobs"]
    assert started["template"]["spec"]["template"]["spec"]["nodeSelector"] == SPOT
    becomes(lambda: queues.usage("sets"), {"spot": ("6", "0")})

    queues.set_status(JOB_SET, "set", conditions=[true("Completed", "AllJobsCompleted")])
    queues.wait(workload, Finished="True/Succeeded")
