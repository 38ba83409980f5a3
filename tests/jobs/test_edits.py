"""Changes between a job's submission and its start, or between two of its runs."""

import pytest

from moorage.lab import kueue_manifests
from tests.jobs.scene import SPOT, K, Scene, manifest, owner, template
from tests.jobs.test_frameworks import jobset, submit

GATED_BY = K + "admission-gated-by"
PARTIAL = {"annotations": {K + "job-min-parallelism": "1"}}


def evicted_with_two_pods_to_go(**fields):
    scene = Scene()
    job = scene.running_job(parallelism=4, completions=6, **fields)
    scene.jobs.succeed(job, 4)
    assert scene.run().evict().run().reclaimable() == {"main": 2}
    scene.commands.clear()
    return scene


def gated_pod(scene):
    spec = template(schedulingGates=[{"name": K + "admission"}])["spec"]
    return scene.add(manifest("Pod", "v1", "a", spec))


def test_a_job_with_a_least_parallelism_runs_on_the_quota_of_the_pods_it_has_left():
    scene = evicted_with_two_pods_to_go(metadata=PARTIAL)

    scene.admit(count=2).run(3)

    assert (len(scene.notices("Started")), scene.notices("Stopped")) == (1, [])


def test_a_job_that_kueue_admitted_in_part_but_never_started_is_queued_again_whole():
    scene = Scene()
    scene.job(parallelism=4, metadata=PARTIAL)

    scene.run().admit(count=2).run(3)

    assert (scene.notices("Started"), scene.holds_quota()) == ([], False)
    assert not scene.admit().run().suspended()


def test_a_job_does_not_start_on_an_admission_that_counted_too_many_pods_as_done():
    scene = evicted_with_two_pods_to_go()

    def admit_once_resized(kind, old, new):
        if kind == "Workload" and old and new and old["spec"]["podSets"] != new["spec"]["podSets"]:
            scene.clock.after(0, lambda: scene.admit(count=1))

    scene.store.listeners.append(admit_once_resized)
    scene.edit(scene.get(), spec={"parallelism": 3}).run(5)

    assert (scene.notices("Started"), scene.holds_quota()) == ([], False)
    assert not scene.admit(count=2).run().suspended()


@pytest.mark.parametrize("kind", ["Job", "Pod"])
def test_a_workload_that_kueue_gated_follows_its_job_as_the_gates_go(kind):
    scene = Scene()
    scene.job() if kind == "Job" else gated_pod(scene)
    scene.run().process.kill()
    for each in (scene.get(kind=kind), scene.workload):
        scene.edit(each, metadata={"annotations": {GATED_BY: "example.com/a,example.com/b"}})
    scene.restart()

    for left in ("example.com/b", None):
        scene.edit(scene.get(kind=kind), metadata={"annotations": {GATED_BY: left}}).run()
        assert scene.workload["metadata"].get("annotations", {}).get(GATED_BY) == left


@pytest.mark.parametrize("change", [{"tolerations": [SPOT]}, {"nodeSelector": {"pool": "fixed"}}])
def test_a_gated_pod_is_queued_with_the_constraints_that_it_has_now(change):
    scene = Scene()
    pod = gated_pod(scene)

    scene.run().edit(pod, spec=change).run(5)

    queued = scene.workload["spec"]["podSets"][0]["template"]["spec"]
    assert {key: queued.get(key) for key in change} == change


def test_a_labelled_child_is_queued_once_its_parent_has_left_the_queue():
    scene = Scene()
    parent = submit(scene, *jobset())
    child = scene.job(metadata={"ownerReferences": owner(parent)})

    scene.run().edit(parent, metadata={"labels": {K + "queue-name": None}}).run(5)

    assert scene.workload["metadata"]["labels"][K + "job-uid"] == child["metadata"]["uid"]


def test_a_job_is_queued_once_the_name_of_its_workload_is_free():
    scene = Scene()
    scene.job()
    name = scene.run().workload["metadata"]["name"]
    scene.process.kill()
    scene.edit(scene.workload, metadata={"finalizers": None}).store.delete(scene.workload)
    stranger = scene.add(kueue_manifests.workload(name, "main"))
    assert scene.restart().notices("WorkloadNameConflict")

    scene.store.delete(stranger)

    assert scene.run(5).workload["metadata"]["ownerReferences"][0]["name"] == "a"
