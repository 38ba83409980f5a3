"""Gated pods, alone and in groups."""

from moorage.lab import manifests
from moorage.model.commands import Delete
from tests.jobs.scene import SPOT, K, Scene

GATE = {"name": K + "admission"}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def pod(scene, name="a", gates=(GATE,), labels=None, finalizers=(), **fields):
    labels = {K + "queue-name": "main", **(labels or {})}
    made = manifests.pod(name, labels=labels, schedulingGates=list(gates), **fields)
    return scene.add(made | {"metadata": made["metadata"] | {"finalizers": list(finalizers)}})


def member(scene, name, total=3, annotations=None, **fields):
    annotations = {K + "pod-group-total-count": str(total), **(annotations or {})}
    return pod(scene, name, labels={K + "pod-group-name": "g"}, annotations=annotations, **fields)


def started(scene):
    return [
        it["metadata"]["name"] for it in scene.all("Pod") if GATE not in it["spec"].get("schedulingGates", ())
    ]


def running_group(scene, **fields):
    pods = [member(scene, name, cpu=cpu, **fields) for name, cpu in (("lead", 2), ("w1", 1), ("w2", 1))]
    scene.run().admit().run()
    for each in pods:
        scene.store.bind(each, "n1")
        scene.edit(each, status=READY)
    scene.run()
    return pods


def test_admission_lifts_only_our_gate_and_injects_the_flavor():
    scene = Scene()
    made = pod(scene, gates=[{"name": "theirs"}, GATE])
    assert scene.run().workload["metadata"]["name"].startswith("pod-a-")
    assert started(scene) == []

    spec = scene.admit().run().get(kind="Pod")["spec"]

    assert spec["schedulingGates"] == [{"name": "theirs"}]
    assert (spec["nodeSelector"], spec["tolerations"]) == ({"pool": "spot"}, [SPOT])
    scene.edit(made, status={"phase": "Succeeded"})
    assert scene.run().condition("Finished") == ("True", "Succeeded")


def test_a_labelled_pod_without_the_gate_gets_a_warning_and_other_pods_are_not_even_seen():
    scene = Scene()
    pod(scene, gates=())
    scene.add(manifests.pod("unrelated"))

    assert scene.run(30).requests() == []
    assert len(scene.notices("NotQueued")) == 1
    assert [
        name for it in scene.process.streams if it.watch.kind.name == "Pod" for _, name in it.delivered
    ] == ["a"]


def test_pods_that_are_evicted_again_and_again_leave_no_quota_behind():
    """Fault 33: each replacement is a new pod with a Workload of its own."""
    scene = Scene()
    for number in range(3):
        made = pod(scene, f"web-{number}")
        workload = scene.run().all()[-1]
        scene.admit(workload=workload).run().store.bind(made, "n1")
        scene.set_conditions(scene.store.current(workload), Evicted="PodsReadyTimeout").run()
        assert "deletionTimestamp" in scene.store.current(made)["metadata"]
        assert scene.condition("Finished", scene.store.current(workload)) is None
        scene.store.delete(made)

    assert [scene.condition("Finished", it) for it in scene.run().all()] == [("True", "OwnerNotFound")] * 3
    assert not any(each["metadata"].get("finalizers") for each in scene.all())


def test_a_running_pod_that_loses_its_queue_label_keeps_its_quota():
    scene = Scene()
    made = pod(scene)

    scene.run().admit().run().edit(made, metadata={"labels": {K + "queue-name": None}}).run(30)

    assert scene.holds_quota()
    assert scene.edit(made, status={"phase": "Failed"}).run().condition("Finished") == ("True", "Failed")


def test_a_group_is_queued_once_it_is_whole_with_a_pod_set_for_each_role():
    scene = Scene()
    member(scene, "lead", cpu=2)
    member(scene, "w1")
    assert scene.run().all() == []

    member(scene, "w2")

    assert scene.run().workload["metadata"]["name"] == "g"
    assert sorted(each["count"] for each in scene.workload["spec"]["podSets"]) == [1, 2]
    assert len(started(scene.admit().run())) == 3


def test_a_group_gives_back_what_succeeded_and_finishes_when_all_have():
    scene = Scene()
    lead, first, second = running_group(scene)
    assert scene.condition("PodsReady") == ("True", "Started")

    scene.edit(first, status={"phase": "Succeeded", "conditions": []}).run().store.delete(first)
    assert list(scene.restart().reclaimable().values()) == [1]
    assert scene.condition("PodsReady") == ("True", "Started")

    scene.edit(lead, status={"phase": "Succeeded"}).edit(second, status={"phase": "Succeeded"})
    assert scene.run().condition("Finished") == ("True", "Succeeded")


def test_a_failed_pod_is_replaced_in_its_role_and_no_more_pods_start_than_are_paid_for():
    scene = Scene()
    _, first, _ = running_group(scene)
    scene.edit(first, status={"phase": "Failed"}).run()
    assert scene.condition("WaitingForReplacementPods") == ("True", "PodsFailed")

    new = member(scene, "w3")
    member(scene, "w4")
    member(scene, "huge", cpu=9)

    assert started(scene.run()) == ["lead", "w1", "w2", "w3"]
    assert [each.target.name for each in scene.requests(Delete)] == ["w4"]
    assert new["metadata"]["uid"] in [each["uid"] for each in scene.workload["metadata"]["ownerReferences"]]
    assert scene.notices("ErrWorkloadCompose") == ["It matches no role of Workload g"]
    assert scene.condition("WaitingForReplacementPods") == ("False", "PodsReplaced")


def test_a_replacement_waits_for_the_pod_that_is_leaving():
    scene = Scene()
    _, first, _ = running_group(scene)
    scene.store.delete(first, 30)
    member(scene, "w3")
    assert "w3" not in started(scene.run())

    scene.store.delete(first)

    assert "w3" in started(scene.run())


def test_a_group_that_is_not_retriable_fails_once_all_its_pods_have_ended():
    scene = Scene()
    *others, last = running_group(scene, annotations={K + "retriable-in-group": "false"})
    for each in others:
        scene.edit(each, status={"phase": "Failed"})
    assert scene.run().holds_quota()

    assert scene.edit(last, status={"phase": "Succeeded"}).run().condition("Finished") == ("True", "Failed")


def test_an_evicted_group_is_deleted_and_its_replacements_queue_again():
    scene = Scene()
    pods = running_group(scene)
    scene.evict().run()
    for name, cpu in (("lead2", 2), ("w3", 1), ("w4", 1)):
        member(scene, name, cpu=cpu)
    assert scene.run().holds_quota()

    for each in pods:
        scene.store.delete(each)

    assert (scene.run().holds_quota(), started(scene)) == (False, [])
    assert started(scene.admit().run()) == ["lead2", "w3", "w4"]


def test_a_group_can_reuse_the_name_of_one_that_is_gone():
    scene = Scene()
    for each in running_group(scene):
        scene.store.delete(each)
    assert scene.run().condition("Finished") == ("True", "OwnerNotFound")

    member(scene, "again", total=1)

    assert [each["count"] for each in scene.run(5).workload["spec"]["podSets"]] == [1]


def test_the_finalizer_that_kueue_left_goes_when_its_pod_ends_or_is_deleted():
    scene = Scene()
    lead, first, second = running_group(scene, finalizers=[K + "managed"])

    scene.edit(first, status={"phase": "Succeeded"}).store.delete(second)

    held = {it["metadata"]["name"]: it["metadata"].get("finalizers") for it in scene.run().all("Pod")}
    assert held == {"lead": lead["metadata"]["finalizers"], "w1": None}


def test_a_waiting_pod_that_loses_its_queue_label_leaves_the_queue():
    scene = Scene()
    made = pod(scene)

    scene.run().edit(made, metadata={"labels": {K + "queue-name": None}}).run(5)

    assert (scene.all(), started(scene)) == ([], [])
    assert len(scene.notices("NotQueued")) == 1
