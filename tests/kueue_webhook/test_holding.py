"""New jobs and pods, and edits of them."""

import pytest

from moorage.kueue.jobs import names
from moorage.kueue.jobs.templates import restored
from moorage.lab import manifests
from moorage.lab.sim.store import merge
from moorage.model.admission import Verdict
from moorage.model.identity import USER_INFO
from tests.jobs.scene import K, Scene, manifest, template
from tests.jobs.test_frameworks import CASES, RAY
from tests.kueue_webhook.reviews import edit, fields, review

GROUP = {"labels": {names.POD_GROUP: "team"}, "annotations": {names.TOTAL_COUNT: "2"}}


def job(queue="main", spec=None, **metadata):
    return manifest("Job", "batch/v1", "a", {"template": template(), **(spec or {})}, queue, **metadata)


def pod(queue="main", spec=None, name="a", cpu=1, **metadata):
    return manifest("Pod", "v1", name, template(cpu, **(spec or {}))["spec"], queue, **metadata)


def under(kind, api_version):
    return [{"apiVersion": api_version, "kind": kind, "name": "parent", "uid": "1", "controller": True}]


def label(key):
    return f"metadata.labels[{K}{key}]"


def annotation(key):
    return f"metadata.annotations[{K}{key}]"


def test_a_labelled_job_is_suspended_and_nothing_else_changes():
    assert review(job()) == Verdict(changed=job(spec={"suspend": True}))


@pytest.mark.parametrize("kind", CASES)
def test_each_kind_is_suspended_where_the_controller_looks(kind):
    _, api_version, spec = CASES[kind][0]
    running = {"runPolicy": None} if "runPolicy" in spec else {"suspend": False}
    given = manifest(kind, api_version, "a", merge(spec, running | {"shutdownAfterJobFinishes": True}))
    scene = Scene()

    scene.add(review(given).changed)

    assert scene.run().workload["spec"]["queueName"] == "main"
    assert scene.notices("Stopped") == []


@pytest.mark.parametrize("make", [job, pod])
def test_what_names_no_queue_is_held_only_by_a_default_queue_or_by_the_configuration(make):
    assert review(make("")) == Verdict()
    assert review(make(""), default_queue=True) == review(make("default"))
    assert review(make("main"), default_queue=True) == review(make("main"))
    held = review(make(""), manage_jobs_without_queue_name=True).changed
    assert names.QUEUE not in held["metadata"]["labels"]
    scene = Scene(manage_jobs_without_queue_name=True)
    scene.add(held)
    assert "queueName" not in scene.run().workload["spec"]
    assert scene.notices("Stopped") == []


def test_the_children_of_a_served_kind_are_left_to_their_parent():
    everything = {"default_queue": True, "manage_jobs_without_queue_name": True}
    of_a_set, of_a_job = under("JobSet", "jobset.x-k8s.io/v1alpha2"), under("Job", "batch/v1")

    assert review(job(ownerReferences=of_a_set), **everything) == Verdict()
    assert review(pod("", ownerReferences=of_a_job), **everything) == Verdict()
    assert review(pod(ownerReferences=of_a_job, labels={names.POD_SET: "main"})) == Verdict()


def test_the_children_of_anything_else_are_held():
    assert review(job(ownerReferences=under("CronJob", "batch/v1"))).changed
    assert review(
        job(ownerReferences=under("JobSet", "jobset.x-k8s.io/v1")), frameworks=("batch/job",)
    ).changed
    assert review(pod("", ownerReferences=under("ReplicaSet", "apps/v1")), default_queue=True).changed
    assert review(pod(ownerReferences=under("Job", "batch/v1"))).changed, "only its template has the label"
    assert review(pod(labels={names.POD_SET: "main"})).changed, "a copy of a pod that ran"


def test_a_pod_keeps_its_own_gates_and_finalizers_and_a_second_review_adds_nothing():
    held = review(pod(spec={"schedulingGates": [{"name": "mine"}]}, finalizers=["a.b/mine"])).changed

    assert held["spec"]["schedulingGates"] == [{"name": "mine"}, {"name": names.GATE}]
    assert held["metadata"]["finalizers"] == ["a.b/mine", names.MANAGED]
    assert held["metadata"]["labels"][names.MANAGED] == "true"
    assert review(held).changed == held


def test_a_group_that_the_webhook_held_runs_by_its_role_hashes_and_can_be_deleted():
    scene = Scene()
    group = GROUP | {"annotations": {names.TOTAL_COUNT: "3"}}
    held = [
        scene.add(review(pod(name=name, cpu=cpu, **group)).changed)
        for name, cpu in zip("abc", (1, 1, 2), strict=True)
    ]
    small, _, large = (each["metadata"]["annotations"][names.ROLE] for each in held)

    sets = scene.run().workload["spec"]["podSets"]
    assert {each["name"]: each["count"] for each in sets} == {small: 2, large: 1}
    assert not any(each["spec"].get("schedulingGates") for each in scene.admit().run().all("Pod"))

    for each in held:
        scene.store.delete(each)
    assert scene.run().all("Pod") == []


def test_a_replacement_joins_a_group_whose_roles_kueue_named():
    scene = Scene()
    theirs = GROUP | {"annotations": {names.TOTAL_COUNT: "2", names.ROLE: "0a1b2c3d"}}
    first, _ = (scene.add(review(pod(name=name, **theirs)).changed) for name in "ab")
    scene.run().admit().run().edit(first, status={"phase": "Failed"}).run()

    scene.add(review(pod(name="c", **GROUP)).changed)

    replacement = scene.run().get("c", "Pod")
    assert not replacement["spec"].get("schedulingGates")
    assert replacement["metadata"]["annotations"][names.ROLE] == "0a1b2c3d"


def test_a_pod_that_is_born_on_a_node_is_never_gated_by_default():
    static = manifests.pod("a", nodeName="n1")

    assert review(static, default_queue=True, manage_jobs_without_queue_name=True) == Verdict()


def ray(kind, **spec):
    return manifest(kind, "ray.io/v1", "a", spec)


@pytest.mark.parametrize(
    ("obj", "field"),
    [
        (job("Not_A_Name"), label("queue-name")),
        (job("", labels={names.QUEUE: ""}), label("queue-name")),
        (job(labels={names.MAX_SECONDS: "0"}), label("max-exec-time-seconds")),
        (
            job(spec={"parallelism": 2}, annotations={names.MIN_PARALLELISM: "2"}),
            annotation("job-min-parallelism"),
        ),
        (job(annotations={names.MIN_PARALLELISM: "few"}), annotation("job-min-parallelism")),
        (ray("RayJob", rayClusterSpec=RAY), "spec.shutdownAfterJobFinishes"),
        (ray("RayCluster", **RAY, enableInTreeAutoscaling=True), "spec.enableInTreeAutoscaling"),
        (
            ray(
                "RayCluster",
                **merge(RAY, {"workerGroupSpecs": [{"groupName": "head", "template": template()}]}),
            ),
            "spec",
        ),
        (ray("RayCluster"), "spec"),
        (ray("RayCluster") | {"spec": ["a list"]}, "spec"),
        (pod(spec={"nodeName": "n1"}), "spec.nodeName"),
        (pod(labels={names.MANAGED: "false"}), label("managed")),
        (pod(labels=GROUP["labels"]), annotation("pod-group-total-count")),
        (pod(annotations=GROUP["annotations"]), label("pod-group-name")),
        (pod(**GROUP | {"annotations": {names.TOTAL_COUNT: "-1"}}), annotation("pod-group-total-count")),
        (pod(**GROUP | {"labels": {names.POD_GROUP: "A_B"}}), label("pod-group-name")),
    ],
)
def test_what_could_never_be_queued_is_refused_by_its_field(obj, field):
    assert fields(review(obj)) == [field]


def test_what_is_not_served_is_said_at_once():
    remote = review(job(spec={"managedBy": names.MULTIKUEUE}))
    lodger = review(ray("RayJob", clusterSelector={"ray.io/cluster": "shared"}))

    assert remote.changed["spec"]["suspend"]
    assert "MultiKueue is not served" in remote.warnings[0]
    assert (lodger.changed, len(lodger.warnings)) == (None, 1)


@pytest.mark.parametrize("make", [job, pod])
@pytest.mark.parametrize(
    ("key", "old", "new", "while_held", "once_started"),
    [
        ("queue-name", "main", "other", True, False),
        ("queue-name", "main", None, True, False),
        ("queue-name", "main", "Not_A_Name", False, False),
        ("priority-class", None, "high", True, False),
        ("priority-class", "low", "high", True, True),
        ("priority-class", "low", None, False, False),
        ("max-exec-time-seconds", "5", "9", True, False),
        ("prebuilt-workload-name", None, "mine", True, False),
        ("anything-else", "a", "b", True, True),
    ],
)
def test_a_label_may_change_only_when_kueue_allows_it(make, key, old, new, while_held, once_started):
    started = make(labels={K + key: old} if old else {})
    for obj, allowed in ((review(started).changed, while_held), (started, once_started)):
        named = set(fields(edit(obj, metadata={"labels": {K + key: new}})))
        assert named == (set() if allowed else {label(key)})


def test_a_job_cannot_leave_its_queue_as_it_starts_nor_where_there_is_a_default():
    held, unlabelled = review(job()).changed, {"labels": {names.QUEUE: None}}

    assert fields(edit(held, metadata=unlabelled, spec={"suspend": False})) == [label("queue-name")]
    assert fields(edit(held, metadata=unlabelled, default_queue=True)) == [label("queue-name")]


def test_a_job_that_may_be_admitted_in_part_keeps_its_parallelism_while_it_runs():
    started = job(spec={"parallelism": 4}, annotations={names.MIN_PARALLELISM: "2"})

    assert fields(edit(started, spec={"parallelism": 5})) == ["spec.parallelism"]
    assert fields(edit(review(started).changed, spec={"parallelism": 5})) == []


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"labels": {names.POD_GROUP: "other"}}, label("pod-group-name")),
        ({"labels": {names.MANAGED: None}}, label("managed")),
        ({"annotations": {names.RETRIABLE: None}}, annotation("retriable-in-group")),
        ({"annotations": {names.ELASTIC: "true"}}, annotation("elastic-job")),
    ],
)
def test_a_pod_keeps_what_its_group_relies_on(change, field):
    held = review(merge(pod(**GROUP), {"metadata": {"annotations": {names.RETRIABLE: "false"}}})).changed

    assert fields(edit(held, metadata=change)) == [field]


def test_a_faulty_job_that_slipped_past_can_still_be_stopped_labelled_and_let_go():
    faulty = job("", labels={names.MAX_SECONDS: "never"}, finalizers=["a.b/mine"])
    stop = {"metadata": {"labels": {names.QUEUE: "default"}}, "spec": {"suspend": True}}

    assert edit(faulty, **stop) == Verdict()
    assert edit(merge(faulty, stop), metadata={"finalizers": None}) == Verdict()


@pytest.mark.parametrize("user", [{}, {USER_INFO: '{"user": "sue"}'}])
def test_a_restored_template_keeps_its_own_user_whatever_its_workload_says(user):
    original = {"metadata": {"annotations": {"note": "kept", USER_INFO: '{"user": "bob"}'}}, "spec": {}}

    template = restored({"metadata": {"annotations": user | {"added": "x"}}, "spec": {}}, original)

    assert template["metadata"]["annotations"] == {"note": "kept"} | user
