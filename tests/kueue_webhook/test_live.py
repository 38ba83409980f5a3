"""Through a real API server with Kueue's own CRDs, with `kueue` and `spark` running beside the webhook."""

import pytest

from moorage.kueue.jobs import names
from moorage.kueue.jobs.frameworks import JOB
from moorage.lab import kueue_manifests as make
from moorage.lab import manifests
from moorage.model.kinds import POD
from moorage.model.kueue import CLUSTER_QUEUE, IN_USE, LOCAL_QUEUE, WORKLOAD
from tests.chart.helm import NAMESPACE as OWN
from tests.e2e.harness import becomes
from tests.fixtures import kueue_crds, spark_crds
from tests.kueue_e2e.harness import KueueProcess, Queues
from tests.kueue_e2e.test_jobs import job as any_job
from tests.spark_e2e.harness import operating
from tests.webhook.harness import WebhookProcess, installed, refusal

TEAM = "kueue-hook-team"
ADMITTED = {"Admitted": "True/Admitted"}


@pytest.fixture(scope="module")
def admin(plane, data):
    with plane.client() as kube, kueue_crds(kube, data), spark_crds(kube):
        for each in (TEAM, OWN):
            kube.ensure(manifests.namespace(each))
        yield kube
        for kind in (JOB, POD):
            kube.delete_many(kind, kube.list(kind))


@pytest.fixture(scope="module")
def webhook(plane, admin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("webhook")
    with installed(admin), WebhookProcess(plane, admin, folder, "--webhook-kueue") as running:
        running.start()
        running.wait_until_called()
        yield running


@pytest.fixture(scope="module")
def process(plane, admin, webhook, tmp_path_factory):
    with KueueProcess(plane, admin, tmp_path_factory.mktemp("kueue")) as running:
        running.start()
        yield running


@pytest.fixture
def queues(admin, process, webhook):
    yield Queues(admin)
    process.assert_nothing_was_rejected()
    webhook.assert_nothing_was_rejected()


def job(name, queue, namespace="default"):
    manifest = any_job(name, queue, suspend=False)
    manifest["metadata"] |= {"namespace": namespace} | ({} if queue else {"labels": {}})
    return manifest


def pod(name, queue, namespace="default", labels=None):
    return manifests.pod(
        name, namespace=namespace, labels=({names.QUEUE: queue} if queue else {}) | (labels or {})
    )


def is_held(obj):
    return bool(obj["spec"].get("suspend") or obj["spec"].get("schedulingGates"))


def relabel(kube, kind, name, queue):
    return kube.patch(kind, name, {"metadata": {"labels": {names.QUEUE: queue}}})


def test_an_unsuspended_job_is_held_moved_admitted_evicted_and_admitted_again(admin, queues):
    queues.queue("jobs", cpu=1)
    created = admin.create(job("train", "nowhere"))
    assert is_held(created)
    name = queues.workload_of(created)

    relabel(admin, JOB, "train", "jobs")
    queues.wait(name, **ADMITTED)
    becomes(lambda: is_held(admin.get(JOB, "train")), False)

    message = refusal(relabel, admin, JOB, "train", "other")
    assert f"metadata.labels[{names.QUEUE}]: cannot change once it has started" in message
    child = pod("train-0", "jobs", labels=admin.get(JOB, "train")["spec"]["template"]["metadata"]["labels"])
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": created["metadata"]["uid"]}
    child["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    assert not is_held(admin.create(child))

    admin.patch(WORKLOAD, name, {"spec": {"active": False}})
    queues.wait(name, Admitted="False/NoReservation")
    assert is_held(admin.get(JOB, "train"))
    admin.patch(WORKLOAD, name, {"spec": {"active": True}})
    becomes(lambda: is_held(admin.get(JOB, "train")), False)


def test_a_plain_pod_is_gated_until_there_is_quota_and_goes_when_it_is_deleted(admin, queues):
    queues.queue("pods", cpu=1)
    first = admin.create(pod("first", "pods"))
    becomes(lambda: is_held(admin.get(POD, "first")), False)
    second = admin.create(pod("second", "pods"))

    assert [is_held(each) for each in (first, second)] == [True, True]
    assert second["metadata"]["finalizers"] == [names.MANAGED]
    queues.wait(queues.workload_of(second), QuotaReserved="False/WaitingForQuota")
    assert is_held(admin.get(POD, "second"))
    assert "cannot change once it has started" in refusal(relabel, admin, POD, "first", None)

    admin.delete(POD, "first")
    becomes(lambda: is_held(admin.get(POD, "second")), False)
    becomes(lambda: "first" in queues.names(POD), False)


def test_a_default_queue_takes_what_names_none_but_never_moorages_own_pods(admin, queues):
    def would_hold(manifest):
        kind, namespace = JOB if manifest["kind"] == "Job" else POD, manifest["metadata"]["namespace"]
        return is_held(admin.request("POST", f"{kind.path(namespace)}?dryRun=All", manifest))

    assert not would_hold(pod("plain", "", TEAM))
    default = admin.create(make.local_queue("default", "none", namespace=TEAM))
    becomes(lambda: would_hold(pod("plain", "", TEAM)), True)

    created = admin.create(job("plain", "", TEAM))
    assert (is_held(created), created["metadata"]["labels"][names.QUEUE]) == (True, "default")
    for key in ("app.kubernetes.io/name", "spark.operator/spark-app-name", "moorage.io/signal"):
        assert not would_hold(pod("ours", "", TEAM, {key: "moorage"}))
    assert not would_hold(pod("elsewhere", ""))
    assert not would_hold(pod("system", "main", "kube-system"))
    assert would_hold(pod("beside-moorage", "main", OWN))

    admin.delete_many(LOCAL_QUEUE, [default])
    becomes(lambda: would_hold(pod("plain", "", TEAM)), False)


def test_queues_cohorts_and_flavors_are_checked_and_guarded(admin, queues):
    quota = "spec.resourceGroups[0].flavors[0].resources[0]"
    faulty = {"spec": {"resourceGroups": [make.group(default={"cpu": (1, None, 1)})]}}

    assert admin.create(make.cluster_queue("checked", cpu=1))["metadata"]["finalizers"] == [IN_USE]
    assert admin.create(make.flavor("checked"))["metadata"]["finalizers"] == [IN_USE]
    assert f"{quota}.lendingLimit: needs spec.cohortName" in refusal(
        admin.patch, CLUSTER_QUEUE, "checked", faulty
    )
    assert f"{quota}.nominalQuota: '-1' is negative" in refusal(admin.create, make.cohort("bad", cpu=-1))
    assert "spec.nodeLabels[pool]" in refusal(admin.create, make.flavor("bad", nodeLabels={"pool": "a b"}))
    assert "requests[cpu]: '-1' is negative" in refusal(admin.create, make.workload("bad", "checked", cpu=-1))


def test_a_workloads_pod_sets_and_admission_are_frozen_by_its_reservation(admin, queues):
    queues.queue("frozen", cpu=2)
    queues.add(make.workload("frozen", "frozen", cpu=3))
    admin.patch(WORKLOAD, "frozen", {"spec": {"podSets": [make.pod_set()]}})
    queues.wait("frozen", **ADMITTED)

    grown = refusal(admin.patch, WORKLOAD, "frozen", {"spec": {"podSets": [make.pod_set(count=9)]}})
    moved = refusal(queues.set_status, WORKLOAD, "frozen", admission={"clusterQueue": "other"})
    stray = refusal(queues.set_status, WORKLOAD, "frozen", reclaimablePods=[{"name": "x", "count": 1}])

    assert "spec.podSets[0].count: cannot change while the Workload has quota reserved" in grown
    assert "status.admission.clusterQueue: cannot change" in moved
    assert "status.reclaimablePods[x].name: there is no pod set x" in stray


def test_spark_follows_its_labels_while_it_waits_and_after_it_has_quota(plane, admin, queues, tmp_path):
    queues.queue("spark", make.group(default={"cpu": 64, "memory": "64Gi"}))
    queues.add(make.priority_class("low", 1), make.priority_class("high", 9))

    def place():
        spec = app.workload()["spec"]
        return spec["queueName"], spec["priority"]

    with operating(plane, admin, tmp_path) as lab:
        app = lab.app("hooked", queue="first")
        assert place() == ("first", 0)
        app.relabel(queue="second", priority="low")
        becomes(place, ("second", 1))
        app.relabel(queue="spark")
        app.reaches("DriverRequested")
        app.relabel(queue="third", priority="high")
        becomes(place, ("spark", 9))
        admin.patch(WORKLOAD, app.workload_name, {"spec": {"active": False}})
        queues.wait(app.workload_name, Admitted="False/NoReservation")

        assert lab.rejected() == []


def test_an_outage_refuses_only_what_would_escape_its_quota_and_admission_goes_on(admin, queues, webhook):
    queues.queue("outage", cpu=2, stopPolicy="Hold")
    created, _ = queues.add(job("held", "outage"), pod("held", "outage"))
    name = queues.workload_of(created)

    with webhook.down():
        for manifest in (job("late", "outage"), pod("late", "outage")):
            assert "failed calling webhook" in refusal(admin.create, manifest)
        for make_one in (job, pod):
            queues.add(
                make_one("free", ""), *(make_one("spared", "outage", each) for each in ("kube-system", OWN))
            )

        admin.patch(CLUSTER_QUEUE, "outage", {"spec": {"stopPolicy": "None"}})
        becomes(lambda: [is_held(admin.get(kind, "held")) for kind in (JOB, POD)], [False, False])
        grown = {"spec": {"podSets": [make.pod_set(count=9)]}}
        assert "failed calling webhook" in refusal(admin.patch, WORKLOAD, name, grown)
        admin.patch(WORKLOAD, name, {"spec": {"active": False}})
        queues.wait(name, Admitted="False/NoReservation")
