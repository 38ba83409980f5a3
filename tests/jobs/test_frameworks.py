"""The kinds of job that other operators run. Tests write their statuses by hand."""

import pytest

from moorage.lab.sim.store import merge
from tests.jobs.scene import K, Scene, manifest, owner, template


def true(name):
    return {"conditions": [{"type": name, "status": "True"}]}


def jobset(**spec):
    job = {"name": "work", "replicas": 3, "template": {"spec": {"template": template(16)}}, "future": 1}
    return "JobSet", "jobset.x-k8s.io/v1alpha2", {"suspend": True, "replicatedJobs": [job], **spec}


def replicas(**counts):
    return {"replicatedJobsStatus": [{"name": "work", "active": 0, **counts}]}


def kubeflow(field, leader):
    specs = {leader: {"template": template()}, "Worker": {"replicas": 4, "template": template()}}
    return {"runPolicy": {"suspend": True, "backoffLimit": 2}, field: specs}


RAY = {
    "headGroupSpec": {"template": template()},
    "workerGroupSpecs": [{"groupName": "GPU", "replicas": 2, "numOfHosts": 2, "template": template()}],
}
KUBEFLOW_STATES = (
    true("Running") | {"replicaStatuses": {"Worker": {"active": 4}}},
    {"conditions": [], "replicaStatuses": None},
    true("Succeeded"),
)
# The kind, its pod sets, and its status when it runs, has stopped and has succeeded.
CASES = {
    "JobSet": (jobset(), {"work": 3}, (replicas(active=3, ready=3), replicas(), true("Completed"))),
    "RayJob": (
        ("RayJob", "ray.io/v1", {"suspend": True, "rayClusterSpec": RAY, "submitterPodTemplate": template()}),
        {"head": 1, "gpu": 4, "submitter": 1},
        (
            {"jobDeploymentStatus": "Running", "rayClusterStatus": {"state": "ready"}},
            {"jobDeploymentStatus": "Suspended"},
            {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"},
        ),
    ),
    "RayCluster": (
        ("RayCluster", "ray.io/v1", {"suspend": True, **RAY}),
        {"head": 1, "gpu": 4},
        ({"state": "ready"}, {"state": "suspended"}, None),
    ),
    "MPIJob": (
        ("MPIJob", "kubeflow.org/v2beta1", kubeflow("mpiReplicaSpecs", "Launcher")),
        {"launcher": 1, "worker": 4},
        KUBEFLOW_STATES,
    ),
    "PyTorchJob": (
        ("PyTorchJob", "kubeflow.org/v1", kubeflow("pytorchReplicaSpecs", "Master")),
        {"master": 1, "worker": 4},
        KUBEFLOW_STATES,
    ),
}


def submit(scene, kind, api_version, spec, name="a", **fields):
    return scene.add(manifest(kind, api_version, name, spec, **fields))


def bare(value):
    """Without the empty `metadata` that restoring leaves."""
    if isinstance(value, dict):
        return {key: bare(each) for key, each in value.items() if each != {}}
    return [bare(each) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("kind", CASES)
def test_each_kind_is_queued_started_evicted_and_finished(kind):
    definition, counts, (running, stopped, succeeded) = CASES[kind]
    scene = Scene()
    job = submit(scene, *definition)
    assert {each["name"]: each["count"] for each in scene.run().workload["spec"]["podSets"]} == counts

    scene.admit().run().edit(job, status=running).run()
    spec = scene.get(kind=kind)["spec"]
    assert spec.get("runPolicy", spec)["suspend"] is False
    assert str(spec).count("{'pool': 'spot'}") == len(counts)
    assert scene.condition("PodsReady") == ("True", "Started")

    assert scene.evict().run().holds_quota()
    assert not scene.edit(job, status=stopped).run().holds_quota()
    assert bare(scene.get(kind=kind)["spec"]) == job["spec"]

    if succeeded:
        scene.admit().run().edit(job, status=succeeded).run()
        assert scene.condition("Finished") == ("True", "Succeeded")


def test_the_containers_that_kuberay_adds_are_charged():
    scene = Scene()
    submit(
        scene,
        "RayJob",
        "ray.io/v1",
        {"suspend": True, "rayClusterSpec": RAY | {"enableInTreeAutoscaling": True}},
    )

    sets = scene.run().workload["spec"]["podSets"]

    containers = [[it["name"] for it in each["template"]["spec"]["containers"]] for each in sets]
    assert containers == [["main", "autoscaler"], ["main"], ["ray-job-submitter"]]
    spec = scene.admit().run().get(kind="RayJob")["spec"]
    assert spec["submitterPodTemplate"]["spec"]["nodeSelector"] == {"pool": "spot"}
    assert len(spec["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"]) == 1


def test_a_jobset_that_may_restart_gives_back_nothing_early():
    """Fault 32."""
    scene = Scene()
    job = submit(scene, *jobset(failurePolicy={"maxRestarts": 1}))

    scene.run().admit().run().edit(job, status=replicas(active=1, succeeded=2)).run()

    assert scene.reclaimable() == {}


def test_reclaimable_pods_are_taken_back_if_replicas_run_again():
    """Fault 32."""
    scene = Scene()
    job = submit(scene, *jobset())
    scene.run().admit().run().edit(job, status=replicas(active=1, succeeded=2)).run()
    assert scene.reclaimable() == {"work": 2}

    scene.edit(job, status=replicas(active=3, succeeded=2)).run()

    assert scene.reclaimable() == {}


def test_the_children_of_a_queued_parent_get_no_workload_even_if_they_are_seen_first():
    scene = Scene()
    scene.process.stream("RayJob").stall(5)
    parent = submit(scene, *CASES["RayJob"][0])
    cluster = submit(scene, "RayCluster", "ray.io/v1", RAY, ownerReferences=owner(parent))
    for name, above in (("submitter", parent), ("cleanup", cluster)):
        scene.job(name, suspend=False, metadata={"ownerReferences": owner(above)})

    assert scene.run(30).workload["metadata"]["name"].startswith("rayjob-a-")
    assert len(scene.requests()) == 1


def test_a_labelled_child_of_a_parent_that_is_not_queued_is_queued_itself():
    scene = Scene()
    scene.process.stream("JobSet").stall(5)
    parent = submit(scene, *jobset(), queue="")
    child = scene.job(metadata={"ownerReferences": owner(parent)})

    assert scene.run(30).workload["metadata"]["labels"][K + "job-uid"] == child["metadata"]["uid"]


@pytest.mark.parametrize(
    "damage", [{"replicatedJobs": None}, {"replicatedJobs": [7]}, {"replicatedJobs": []}]
)
def test_a_malformed_job_gets_a_warning_and_stops_no_other(damage):
    scene = Scene()
    kind, api_version, spec = jobset()
    submit(scene, kind, api_version, merge(spec, damage))
    scene.job()

    assert scene.run().workload["metadata"]["name"].startswith("job-a-")
    assert len(scene.notices("ErrWorkloadCompose")) == 1
