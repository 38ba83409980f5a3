"""A dry run's books follow the scheduler that is at work, and its survey lists what would not be served."""

import pytest

from moorage.kueue.controller import Admission
from moorage.kueue.jobs.controller import Jobs
from moorage.kueue.settings import Settings
from moorage.kueue.survey import KueueSurvey
from moorage.lab import device_manifests as devices
from moorage.lab import kueue_manifests as kueue
from moorage.lab import manifests, spark_manifests
from moorage.model import survey
from moorage.model.kueue import GROUP, QUEUE_LABEL
from moorage.scheduler.ledger import Stage
from moorage.spark.controller import Operator
from moorage.spark.settings import Settings as SparkSettings
from moorage.spark.survey import SparkSurvey
from tests.gangs.builders import placeholders
from tests.scheduler.cluster import Y, queue, queue_file, user
from tests.switching.beside import DryRun, Watched, dry_scheduler


def stages(cluster):
    return {charge.stage for charge in cluster.entries().values()}


def test_a_pod_that_would_fit_stays_pending_until_the_other_scheduler_binds_it():
    cluster = Watched(queue("a", cpu=4), nodes=[4, 4])
    cluster.app("etl", 2)
    assert (cluster.run(60).cores(), stages(cluster)) == (0, {Stage.WAITING})

    cluster.bind("etl-1", "n2")
    assert (cluster.run().cores("root.a"), cluster.cores_on("n1"), cluster.cores_on("n2")) == (1, 0, 1)
    cluster.finish("etl-0", "etl-1")
    assert cluster.run().is_empty()
    assert (cluster.commands, cluster.found()) == ([], [])


def test_placeholders_are_charged_once_to_their_application_until_members_replace_them():
    cluster = Watched(queue("a", cpu=4), nodes=[4])
    cluster.driver("etl", 2, annotations=user("sue"))
    placeholders(cluster.run(2), "etl", "driver", ["n1"])
    placeholders(cluster, "etl", "executors", ["n1", ""])
    assert (cluster.run().cores("root.a"), cluster.cores("root.a", "user", "sue")) == (2, 2)

    cluster.bind("tg-etl-executors-1")
    for _ in ("as it happened", "from a list"):
        assert (cluster.run().cores("root.a"), cluster.cores_on("n1"), cluster.holds()) == (3, 3, [])
        cluster.restart()
    cluster.delete("tg-etl-driver-0")
    cluster.bind("etl-driver")
    assert (cluster.run().cores("root.a"), cluster.cores_on("n1")) == (3, 3)
    cluster.delete("tg-etl-executors-0", "tg-etl-executors-1")
    assert (cluster.run().cores("root.a"), cluster.holds(), cluster.requests()) == (1, [], [])


def test_a_nomination_promises_nothing_and_no_bind_is_a_rivals():
    cluster = Watched(queue("a"))
    cluster.run().app("etl", 2)
    cluster.patch("etl-0", {"status": {"nominatedNodeName": "n1"}})
    cluster.run(60).bind("etl-1")

    assert (cluster.run().cores(), stages(cluster)) == (1, {Stage.WAITING, Stage.BOUND})
    assert cluster.process.controller.controllers[0].rivals.count == 0


def test_it_says_what_would_hold_a_pod_back():
    cluster = Watched(queue("a", cpu=1), queue("b"), nodes=[2])
    cluster.app("runs", 1, node="n1")
    cluster.app("over", 1)
    cluster.app("large", 1, "root.b", cpu=2)
    cluster.app("fits", 1, "root.b")

    reasons = cluster.run().process.controller.controllers[0].cycle.reasons
    waiting = (task for task in cluster.books.tasks.values() if not task.pod.node)
    assert {task.pod.name: reasons.refusal(task).reason for task in waiting} == {
        "over-0": "QuotaExceeded",
        "large-0": "Unschedulable",
        "fits-0": "DryRun",
    }


def test_its_books_are_checked_in_slices_and_then_it_is_idle():
    cluster = Watched(queue("a"), factory=lambda: dry_scheduler(steps=3))
    cluster.app("etl", 20, node="n1")

    health = cluster.run(3).process.controller.controllers[0].health
    assert (health.checks, health.last.differences, cluster.process.controller.next_wakeup()) == (1, 0, None)


def test_a_doubtful_or_refused_config_is_listed_until_it_is_mended():
    cluster = Watched(text=queue_file(queue("a", resources={"max": {"cpu": 1}})))
    assert cluster.found() == [("ConfigMap", "ConfigWarning", ["yunikorn-configs"])]
    assert "vcore" in cluster.said()

    cluster.configure(text="partitions: 7")
    assert ("ConfigMap", "ConfigRefused", ["yunikorn-configs"]) in cluster.found()
    cluster.configure(queue("a"))
    assert cluster.found() == [("ConfigMap", "ConfigRefused", []), ("ConfigMap", "ConfigWarning", [])]


def test_applications_that_would_fare_otherwise_are_listed_and_none_is_failed():
    cluster = Watched(queue("a"))
    cluster.namespace("other", {Y + "namespace.quota": "lots"})
    cluster.app("lost", 1, queue="root.gone", node="n1")
    cluster.app("new", 1, queue="root.gone")
    cluster.app("twin", 1)
    cluster.app("twin", 1, first=1, namespace="other")
    cluster.pod("gang", app="gang", queue="root.a", annotations={Y + "task-groups": "[{"})
    cluster.pod("not-ours", scheduler="other", annotations={Y + "task-groups": "[{"})
    cluster.pod(
        "nameless", app="nameless", queue="root.a", annotations={Y + "user.info": '{"groups": ["a"]}'}
    )
    cluster.pod("huge", app="huge", queue="root.a", cpu="lots")

    assert cluster.found() == [
        ("Namespace", "InvalidAnnotation", ["other"]),
        ("Pod", "ApplicationRejected", ["new-0"]),
        ("Pod", "InvalidAnnotation", ["nameless"]),
        ("Pod", "NoQueue", ["lost-0"]),
        ("Pod", "SharedApplicationId", ["twin-1"]),
        ("Pod", "TaskGroupsError", ["gang"]),
        ("Pod", "Unreadable", ["huge"]),
    ]
    cluster.configure(queue("a"), queue("gone"))
    assert {("Pod", "ApplicationRejected", ()), ("Pod", "NoQueue", ())} < {
        (kind, reason, tuple(names)) for kind, reason, names in cluster.found()
    }
    assert cluster.requests() == []


def test_device_features_are_listed_though_no_pod_waits_for_them():
    cluster = Watched(queue("a"))
    cluster.apply(devices.device_class("gpu", "device.driver == 'gpu.example.com'"))
    cluster.apply(devices.claim("plain"))
    cluster.apply(devices.claim("tolerant", devices.request(tolerations=[{"operator": "Exists"}])))
    cluster.apply(devices.resource_slice("plain", devices.device("gpu-0"), node="n1"))
    cluster.apply(devices.resource_slice("bound", devices.device("gpu-1", bindsToNode=True), node="n1"))

    assert cluster.found() == [
        ("ResourceClaim", "UnsupportedConstraint", ["tolerant"]),
        ("ResourceSlice", "NotServed", ["bound"]),
    ]


def test_a_gap_is_told_once_and_stays_listed_when_its_objects_have_gone():
    cluster = Watched(queue("a"))
    for name in ("one", "two"):
        cluster.run().pod(name, queue="root.a", annotations={Y + "task-groups": "[{"})
        cluster.run(0.01).delete(name)

    assert cluster.found() == [("Pod", "TaskGroupsError", [])]
    assert len(cluster.notices("TaskGroupsError")) == 1


def test_a_full_list_says_so_and_drops_the_past_first(monkeypatch):
    monkeypatch.setattr(survey, "MAX_ENTRIES", 2)
    cluster = Watched(queue("a"))
    for name in "abc":
        cluster.app(f"{name}-app", 1, queue=f"root.no-{name}")
    assert [names for *_, names in cluster.found()] == [["a-app-0"], ["b-app-0"]]
    assert cluster.process.controller.survey.truncated

    cluster.delete("a-app-0")
    cluster.run(3).app("fine", 1)
    assert [names for *_, names in cluster.found()] == [["b-app-0"], ["c-app-0"]]


def job(name, labels, annotations=None, **spec):
    metadata = {"name": name, "namespace": "default", "labels": labels, "annotations": annotations or {}}
    spec = {"suspend": True, "template": kueue.pod_set()["template"], **spec}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def dry_kueue():
    settings = Settings(warnings=("multiKueue is not served",))
    admission, jobs = Admission(settings), Jobs(settings)
    return DryRun(KueueSurvey(settings, admission.watches + jobs.watches), admission, jobs)


def test_what_kueue_would_not_serve_is_listed_and_nothing_is_admitted():
    cluster, queued = Watched(factory=dry_kueue), {QUEUE_LABEL: "main"}
    usage_based = {"admissionMode": "UsageBasedAdmissionFairSharing"}
    for each in (
        *(kueue.flavor(), kueue.cluster_queue("main", cpu=4), kueue.local_queue("main")),
        *(kueue.workload("plain", "main"), job("plain", queued), kueue.admission_check("plain")),
        kueue.flavor("racks", topologyName="racks"),
        kueue.cluster_queue("by-usage", cpu=4, admissionScope=usage_based),
        kueue.admission_check("buy", f"{GROUP}/provisioning-request"),
        kueue.workload("partial", "main", kueue.pod_set(count=3) | {"minCount": 1}),
        job("remote", queued, managedBy=f"{GROUP}/multikueue"),
        job("elastic", queued, {f"{GROUP}/elastic-job": "true"}),
        job("unqueued", {}, {f"{GROUP}/elastic-job": "true"}),
        job("web", queued) | {"apiVersion": "apps/v1", "kind": "Deployment"},
    ):
        cluster.apply(each)

    assert [(kind, *names) for kind, _, names in cluster.found()] == [
        ("AdmissionCheck", "buy"),
        ("ClusterQueue", "by-usage"),
        ("Configuration", "--kueue-config"),
        ("Deployment", "web"),
        ("Job", "elastic"),
        ("Job", "remote"),
        ("ResourceFlavor", "racks"),
        ("Workload", "partial"),
    ]
    account = cluster.books.ledger.account("main")
    assert (account.pending, account.reserving, cluster.requests()) == (2, 0, [])


def dry_spark():
    operator = Operator(SparkSettings())
    return DryRun(SparkSurvey(SparkSettings(), operator.watches), operator)


@pytest.mark.parametrize("state", [None, "RunningHealthy"])
def test_spark_resources_are_judged_by_their_next_attempt(state):
    cluster = Watched(factory=dry_spark)
    status = {"status": {"currentState": {"currentStateSummary": state}}} if state else {}
    for name, conf in {
        **{f"plain-{number}": {} for number in range(15)},
        "steps": {"spark.kubernetes.driver.pod.featureSteps": "com.example.Step"},
        "upload": {"spark.kubernetes.file.upload.path": "s3a://bucket"},
    }.items():
        cluster.apply(spark_manifests.application(name, conf) | status)
    cluster.apply(spark_manifests.cluster("standalone"))

    assert cluster.found() == [
        ("SparkApplication", "SpecIgnored", ["upload"]),
        ("SparkApplication", "SpecRefused", ["steps"]),
    ]
    cluster.delete("steps", kind="SparkApplication")
    assert (cluster.found()[1], cluster.requests()) == (("SparkApplication", "SpecRefused", []), [])


def test_a_canarys_dry_run_looks_only_at_its_own_pods():
    cluster = Watched(queue("a"), factory=lambda: dry_scheduler(names=["trial"]))
    cluster.apply(manifests.pod("theirs", queue="root.gone"))
    cluster.apply(manifests.pod("ours", queue="root.gone", scheduler="trial"))

    assert cluster.found() == [("Pod", "ApplicationRejected", ["ours"])]
