"""A batch/v1 Job from its creation to its end."""

import re

import pytest

from moorage.lab import kueue_manifests
from tests.jobs.scene import SPOT, K, Scene, template


def pod_class(name, value, **fields):
    head = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}}
    return {**head, "value": value, **fields}


def test_a_labelled_job_gets_a_workload_that_it_owns():
    scene = Scene()
    pod = template(2, futureField={"x": 1})
    job = scene.job(parallelism=5, completions=3, pod=pod, labels={K + "max-exec-time-seconds": "60"})
    scene.job("other", queue="")

    meta, spec = scene.run().workload["metadata"], scene.workload["spec"]

    assert re.fullmatch("job-a-[0-9a-f]{5}", meta["name"])
    assert meta["labels"] == {K + "job-uid": job["metadata"]["uid"]}
    assert meta["finalizers"] == [K + "resource-in-use"]
    assert [(it["uid"], it["controller"]) for it in meta["ownerReferences"]] == [
        (job["metadata"]["uid"], True)
    ]
    assert spec == {
        "podSets": [{"name": "main", "count": 3, "template": pod | {"metadata": {}}}],
        "queueName": "main",
        "priority": 0,
        "maximumExecutionTimeSeconds": 60,
    }
    assert len(scene.requests()) == len(scene.notices("CreatedWorkload")) == 1


@pytest.mark.parametrize(
    ("label", "named", "expected"),
    [("gold", "high", (7, "gold")), ("", "high", (100, "high")), ("", "", (3, "usual"))],
)
def test_priority_comes_from_the_label_then_the_pod_then_the_global_default(label, named, expected):
    scene = Scene()
    scene.add(kueue_manifests.priority_class("gold", 7))
    scene.add(pod_class("high", 100))
    scene.add(pod_class("usual", 3, globalDefault=True))
    scene.run().job(labels={K + "priority-class": label}, pod=template(priorityClassName=named))

    spec = scene.run().workload["spec"]

    assert (spec["priority"], spec["priorityClassRef"]["name"]) == expected


def test_a_job_waits_for_its_priority_class_and_says_so_once():
    scene = Scene()
    scene.job(labels={K + "priority-class": "gold"})
    assert scene.run(30).all() == []
    assert len(scene.notices("WorkloadPriorityClassNotFound")) == 1

    scene.add(kueue_manifests.priority_class("gold", 7))

    assert scene.run().workload["spec"]["priority"] == 7


def test_admission_injects_the_flavor_and_the_checks_updates():
    scene = Scene()
    scene.job(pod=template(nodeSelector={"disk": "ssd"}))
    scene.run().admit(admitted=None).run()
    assert scene.suspended()
    update = {"name": "main", "nodeSelector": {"zone": "b"}, "annotations": {"ticket": "7"}}
    check = {"name": "c", "state": "Ready", "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"}

    scene.admit(admissionChecks=[check | {"podSetUpdates": [update]}]).run()

    pod = scene.get()["spec"]["template"]
    assert not scene.suspended()
    assert pod["spec"]["nodeSelector"] == {"disk": "ssd", "pool": "spot", "zone": "b"}
    assert pod["spec"]["tolerations"] == [SPOT]
    assert pod["metadata"]["annotations"]["ticket"] == "7"
    assert scene.notices("Started") == ["Admitted by clusterQueue team"]


def test_a_conflicting_admission_is_named_and_gives_its_quota_back():
    scene = Scene()
    scene.running_job(pod=template(nodeSelector={"pool": "mine"}))

    assert scene.suspended()
    assert scene.condition("Finished") == ("True", "FailedToStart")
    assert (
        "pool is 'mine' in the pod template but 'spot' in ResourceFlavor spot"
        in scene.notices("FailedToStart")[0]
    )


def test_an_evicted_job_is_restored_and_keeps_its_quota_until_its_pods_are_gone():
    scene = Scene()
    scene.jobs.stop_seconds = 30
    submitted = scene.running_job(pod=template(nodeSelector={"disk": "ssd"}))

    scene.evict().run(20)
    assert scene.suspended()
    assert scene.holds_quota()

    scene.run(20)
    assert scene.get()["spec"] == submitted["spec"]
    assert not scene.holds_quota()
    assert scene.condition("Requeued") == ("True", "Preempted")
    assert scene.condition("PodsReady") == ("False", "WaitForStart")

    scene.admit("fixed").run()
    assert scene.get()["spec"]["template"]["spec"]["nodeSelector"] == {"disk": "ssd", "pool": "fixed"}
    assert scene.notices("UpdatedWorkload") == []


def test_pods_ready_follows_a_start_a_failure_and_a_recovery():
    scene = Scene()
    scene.jobs.unready.add("a")
    job = scene.running_job()
    seen = [scene.condition("PodsReady")]
    for _ in range(3):
        scene.jobs.unready ^= {"a"}
        scene.jobs.sync(job)
        seen.append(scene.run().condition("PodsReady"))

    assert seen == [
        ("False", "WaitForStart"),
        ("True", "Started"),
        ("False", "WaitForRecovery"),
        ("True", "Recovered"),
    ]


def test_pods_that_will_not_run_again_are_reclaimable():
    scene = Scene()
    job = scene.running_job(parallelism=3, completions=5)
    scene.jobs.succeed(job, 2)
    assert scene.run().reclaimable() == {}

    scene.jobs.succeed(job, 2)

    assert scene.run().reclaimable() == {"main": 2}


def test_finished_jobs_cost_nothing_before_or_after_a_restart():
    """Fault 7."""
    scene = Scene()
    good, bad = scene.job("good"), scene.job("bad")
    for workload in scene.run().all():
        scene.admit(workload=workload)
    scene.run().jobs.succeed(good)
    scene.jobs.fail(bad)
    assert [scene.condition("Finished", it) for it in scene.run().all()] == [
        ("True", "Succeeded"),
        ("True", "Failed"),
    ]
    assert not any(each["metadata"].get("finalizers") for each in scene.all())
    scene.store.delete(scene.all()[0])
    scene.commands.clear()

    scene.restart().run(60)

    assert scene.commands == []


def test_the_queue_follows_the_label_only_while_nothing_is_reserved():
    scene = Scene()
    job = scene.job()
    scene.run().edit(job, metadata={"labels": {K + "queue-name": "second"}}).run()
    assert scene.workload["spec"]["queueName"] == "second"

    scene.admit().run().edit(job, metadata={"labels": {K + "queue-name": "third"}}).run()
    assert (scene.workload["spec"]["queueName"], scene.suspended()) == ("second", False)

    assert scene.evict().run().workload["spec"]["queueName"] == "third"


def test_a_waiting_job_that_loses_its_label_leaves_the_queue():
    scene = Scene()
    job = scene.job()

    scene.run().edit(job, metadata={"labels": None}, spec={"suspend": False}).run()

    assert (scene.all(), scene.suspended()) == ([], False)


def test_a_reserved_workload_changes_only_between_workload_priority_classes():
    scene = Scene()
    scene.add(kueue_manifests.priority_class("gold", 7))
    scene.add(kueue_manifests.priority_class("tin", 1))
    jobs = scene.job("plain"), scene.job("classed", labels={K + "priority-class": "tin"})
    for workload in scene.run().all():
        scene.admit(workload=workload)

    for job in jobs:
        scene.run().edit(job, metadata={"labels": {K + "priority-class": "gold"}})

    assert [each["spec"]["priority"] for each in scene.run().all()] == [0, 7]


def test_a_waiting_workload_follows_its_job_in_place():
    scene = Scene()
    job = scene.job()
    uid = scene.run().workload["metadata"]["uid"]

    scene.edit(job, spec={"parallelism": 4, "template": {"spec": {"nodeSelector": {"a": "b"}}}}).run()

    (pod_set,) = scene.workload["spec"]["podSets"]
    assert scene.workload["metadata"]["uid"] == uid
    assert (pod_set["count"], pod_set["template"]["spec"]["nodeSelector"]) == (4, {"a": "b"})


def test_a_running_job_that_grows_is_stopped_and_queued_again():
    scene = Scene()
    job = scene.running_job()

    scene.edit(job, spec={"parallelism": 4}).run()

    (pod_set,) = scene.workload["spec"]["podSets"]
    assert (scene.suspended(), scene.holds_quota(), pod_set["count"]) == (True, False, 4)
    assert "nodeSelector" not in pod_set["template"]["spec"]


def test_deleting_the_workload_stops_the_job_before_the_quota_goes():
    scene = Scene()
    scene.jobs.stop_seconds = 5
    submitted = scene.running_job()

    scene.store.delete(scene.workload)
    assert (scene.run().suspended(), scene.holds_quota()) == (True, True)

    assert not scene.run(9).holds_quota()
    assert scene.get()["spec"] == submitted["spec"]
    assert scene.notices("Stopped") == ["Workload is deleted"]


@pytest.mark.parametrize("orphan", [False, True])
def test_a_workload_whose_job_is_gone_is_finished(orphan):
    """Fault 33."""
    scene = Scene()
    job = scene.running_job()
    scene.process.kill()
    scene.store.delete(job)
    if orphan:
        scene.edit(scene.workload, metadata={"ownerReferences": None})

    assert scene.restart().condition("Finished") == ("True", "OwnerNotFound")
    assert "finalizers" not in scene.workload["metadata"]


def test_an_idle_controller_asks_for_nothing():
    scene = Scene()
    scene.running_job()
    scene.commands.clear()

    for stream in scene.process.streams:
        stream.resync()

    assert scene.run(60).commands == []
    assert scene.process.controller.next_wakeup() is None
    assert scene.process.controller.caught_up


def test_a_repeated_variable_reaches_the_workload_once_since_its_crd_refuses_repeats():
    scene = Scene()
    pod = template()
    pod["spec"]["containers"][0]["env"] = env = [{"name": "A", "value": each} for each in "12"]
    scene.running_job(pod=pod)

    assert scene.workload["spec"]["podSets"][0]["template"]["spec"]["containers"][0]["env"] == env[1:]
    assert scene.get()["spec"]["template"]["spec"]["containers"][0]["env"] == env
    assert not scene.suspended()
