"""Which jobs are queued, taking over from Kueue, and what is said about the rest."""

import pytest

from moorage.lab import kueue_manifests, manifests
from moorage.model.objects import LabelSelector
from tests.jobs.scene import K, Scene, manifest, owner, template


def left_by_kueue(scene, parallelism=1, **pod_set):
    """A running Job, with a Workload that has another name, other spellings and a LimitRange's default."""
    scene.process.kill()
    job = scene.job(
        suspend=False, parallelism=parallelism, pod=template("0.5", nodeSelector={"pool": "spot"})
    )
    pod_set = (
        kueue_manifests.pod_set(requests={"cpu": "500m", "memory": "1Gi"}, dnsPolicy="Default") | pod_set
    )
    workload = kueue_manifests.workload("any-name", "main", pod_set, priority=9)
    workload["metadata"] |= {"ownerReferences": owner(job), "finalizers": [K + "resource-in-use"]}
    scene.add(workload)
    return scene.admit(count=parallelism).set_conditions(scene.workload, PodsReady="Started")


def test_taking_over_from_kueue_writes_nothing():
    scene = left_by_kueue(Scene())

    assert scene.restart().run(60).commands == []


def test_a_job_that_kueue_started_is_restored_on_eviction():
    scene = left_by_kueue(Scene()).restart()

    scene.evict().run()

    assert "nodeSelector" not in scene.get()["spec"]["template"]["spec"]
    assert not scene.holds_quota()


def test_a_job_that_kueue_admitted_in_part_runs_on_and_is_queued_again_whole():
    scene = left_by_kueue(Scene(), parallelism=2, count=5, minCount=2)
    assert scene.restart().commands == []

    scene.evict().run()

    assert scene.get()["spec"]["parallelism"] == scene.workload["spec"]["podSets"][0]["count"] == 5


def test_a_new_job_that_is_not_suspended_is_until_it_is_admitted():
    scene = Scene()
    scene.job(suspend=False)

    assert scene.run().suspended()
    assert not scene.admit().run().suspended()


def test_an_older_job_that_runs_without_a_workload_gets_only_a_warning():
    scene = Scene()
    scene.process.kill()
    scene.job(suspend=False)

    assert scene.restart().run(30).requests() == []
    assert len(scene.notices("NotQueued")) == 1


def test_new_jobs_without_a_label_go_to_the_queue_named_default():
    scene = Scene()
    scene.job("earlier", queue="", suspend=False)
    scene.run(2).add(kueue_manifests.local_queue("default"))
    scene.job("later", queue="", suspend=False)

    assert scene.run().workload["spec"]["queueName"] == "default"
    assert scene.get("later")["metadata"]["labels"] == {K + "queue-name": "default"}
    assert (scene.suspended("earlier"), scene.suspended("later")) == (False, True)


def test_jobs_without_a_label_are_held_if_the_settings_say_so_but_never_in_kube_system():
    scene = Scene(manage_jobs_without_queue_name=True)
    scene.add(manifests.namespace("kube-system"))
    scene.job(queue="", suspend=False)
    scene.job("system", queue="", suspend=False, metadata={"namespace": "kube-system"})

    assert "queueName" not in scene.run().workload["spec"]
    assert [each["spec"]["suspend"] for each in scene.all("Job")] == [True, False]


def test_a_namespace_is_managed_once_the_selector_matches_it():
    scene = Scene(managed_namespaces=LabelSelector({"batch": "yes"}))
    scene.job()
    assert (scene.run().all(), len(scene.notices("NotServed"))) == ([], 1)

    scene.edit(scene.store.get("Namespace", "", "default"), metadata={"labels": {"batch": "yes"}})

    assert len(scene.run().all()) == 1


def test_only_the_frameworks_that_are_listed_are_watched():
    watched = {each.kind.name for each in Scene(frameworks=("batch/job",)).process.controller.watches}

    assert "Job" in watched
    assert not watched & {"Pod", "JobSet", "Deployment"}


def test_partial_admission_and_topology_are_carried_into_the_workload():
    scene = Scene()
    pod = template() | {"metadata": {"annotations": {K + "podset-required-topology": "rack"}}}
    scene.job(parallelism=4, pod=pod, metadata={"annotations": {K + "job-min-parallelism": "2"}})

    (pod_set,) = scene.run().workload["spec"]["podSets"]

    assert (pod_set["minCount"], pod_set["topologyRequest"]) == (2, {"required": "rack"})


@pytest.mark.parametrize(
    ("fields", "reason", "words", "workloads"),
    [
        ({"managedBy": K + "multikueue"}, "NotServed", "MultiKueue", 0),
        ({"labels": {K + "prebuilt-workload-name": "w"}}, "NotServed", "Prebuilt", 0),
        ({"metadata": {"annotations": {K + "elastic-job": "true"}}}, "NotServed", "Elastic", 1),
        ({"metadata": {"annotations": {K + "job-min-parallelism": "9"}}}, "NotServed", "not 1 to 1", 1),
        ({"labels": {K + "max-exec-time-seconds": "-1"}}, "ErrWorkloadCompose", "not a positive", 0),
        ({"queue": "Not_A_Name"}, "ErrWorkloadCompose", "cannot name a queue", 0),
        ({"pod": template("lots")}, "ErrWorkloadCompose", "not a quantity", 0),
    ],
)
def test_what_cannot_be_served_is_said_once(fields, reason, words, workloads):
    scene = Scene()
    scene.job(**fields)

    (message,) = scene.run(30).notices(reason)

    assert words in message
    assert len(scene.all()) == workloads


def test_a_labelled_object_of_another_kind_gets_a_warning():
    scene = Scene()
    scene.add(manifest("TFJob", "kubeflow.org/v1", "labelled", {}))
    scene.add(manifest("TFJob", "kubeflow.org/v1", "plain", {}, queue=""))

    (message,) = scene.run().notices("NotServed")

    assert message.startswith("TFJob is not served")


def test_the_workloads_of_other_controllers_are_left_to_them():
    scene = Scene()
    scene.add(kueue_manifests.workload("theirs", "main"))

    assert scene.admit().evict().run(30).commands == []
