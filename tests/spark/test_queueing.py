"""The rules of the Kueue protocol. Those that turn on the CRD's own rules are in `tests/spark_e2e`."""

import pytest

from moorage.lab import kueue_manifests
from moorage.lab.sim.store import timestamp
from tests.spark.scene import (
    LOST,
    NOWHERE,
    ON_SPOT,
    PRIORITY,
    QUEUE,
    REPLY_LOST,
    Scene,
    placement,
    refused,
    restarting,
)

DYNAMIC = {"spark.dynamicAllocation.enabled": "true", "spark.dynamicAllocation.maxExecutors": "5"}


def counts(scene):
    return {each["name"]: each["count"] for each in scene.workload["spec"]["podSets"]}


def running(scene=None, **spec):
    scene = (scene or Scene()).app(queue="main", **spec).admit().report()
    scene.executors(2)
    return scene


def retaining():
    return Scene().app(queue="main", tolerations={"resourceRetainPolicy": "Always"}).admit().report()


def test_it_waits_with_a_status_that_says_why_and_starts_only_when_admitted():
    scene = Scene().app(queue="main", labels={"team": "a"})
    meta = scene.workload["metadata"]
    assert (meta["name"], counts(scene)) == ("sparkapplication-pi", {"driver": 1, "executor": 2})
    assert meta["labels"] == {QUEUE: "main", "team": "a", "spark.operator/spark-app-name": "pi"}

    check = {"name": "budget", "state": "Pending", "message": "", "lastTransitionTime": timestamp(0)}
    messages = [
        scene.run(3).message,
        scene.set_conditions(QuotaReserved=("WaitingForQuota", "it needs 3 cpu")).run(2).message,
        scene.reserve(status={"admissionChecks": [check]}).run(2).message,
    ]
    assert [
        each.removeprefix("Workload sparkapplication-pi waits in LocalQueue main: ") for each in messages
    ] == [
        "no admission controller has looked at it yet",
        "it needs 3 cpu",
        "it has quota, and waits for admission checks: budget is Pending",
    ]
    assert (scene.history(), scene.all("Pod")) == (["Submitted"], [])

    assert placement(scene.admit().driver) == placement(scene.executor_template) == ON_SPOT
    assert [len(scene.notices(each)) for each in ("KueueAdmissionPending", "KueueAdmitted")] == [1, 1]


def test_a_checks_updates_are_added_but_lose_to_sparks_own_labels():
    update = {"name": "driver", "labels": {"spark-role": "x", "paid": "yes"}, "nodeSelector": {"zone": "a"}}
    check = {
        "name": "c",
        "state": "Ready",
        "message": "",
        "lastTransitionTime": timestamp(0),
        "podSetUpdates": [update],
    }
    driver = Scene().app(queue="main").admit(admissionChecks=[check]).driver

    assert (driver["metadata"]["labels"]["paid"], placement(driver)[0]) == (
        "yes",
        {"pool": "spot", "zone": "a"},
    )


@pytest.mark.parametrize("admitted", [False, True])
def test_an_edit_of_its_size_gets_a_new_workload_even_if_it_races_the_admission(admitted):
    scene = Scene().app(queue="main")
    scene.process.kill()
    if admitted:
        scene.admit()
    scene.edit(spec={"sparkConf": {"spark.executor.instances": "7"}}).restart()

    assert (counts(scene)["executor"], scene.condition("Admitted"), scene.all("Pod")) == (7, None, [])


def test_an_edit_that_changes_no_pod_keeps_its_place():
    scene = Scene().app(queue="main")
    before = scene.workload

    assert scene.edit(spec={"sparkConf": {"spark.sql.ansi.enabled": "true"}}).workload == before


def test_a_missing_priority_class_holds_it_until_the_class_exists():
    scene = Scene().app(queue="main", labels={PRIORITY: "later"})
    assert (scene.all("Workload"), scene.message) == (
        [],
        "It cannot be queued: WorkloadPriorityClass later does not exist",
    )

    scene.add(kueue_manifests.priority_class("later", 4))
    assert scene.run().workload["spec"]["priority"] == 4


def test_a_missing_class_does_not_stop_a_move_made_with_it():
    scene = Scene().app(queue="main", labels={PRIORITY: "low"}).relabel(queue="other", priority="absent")

    assert (scene.workload["spec"]["queueName"], scene.workload["spec"]["priority"]) == ("other", 1)
    assert len(scene.notices("KueueLabelIgnored")) == 1


def test_a_removed_priority_label_falls_back_only_before_the_reservation():
    waiting, reserved = (Scene().app(queue="main", labels={PRIORITY: "high"}) for _ in range(2))

    assert waiting.relabel(priority=None).workload["spec"]["priority"] == 0
    assert reserved.reserve().relabel(priority=None).workload["spec"]["priority"] == 9


def test_a_label_that_can_name_no_queue_holds_it_and_says_so():
    assert "can name no LocalQueue" in Scene().app(queue="Not_Valid").message


def test_without_kueue_it_starts_unqueued_with_a_warning():
    for scene in (Scene(kueue=False), Scene().fail("Create", "Workload", refused(404))):
        scene.app(queue="main").report()

        assert (scene.state, len(scene.notices("KueueDisabled"))) == ("RunningHealthy", 1)
        assert scene.notices("KueueQueueChangeIgnored") == []


def test_a_required_queue_is_not_dodged_by_a_missing_crd():
    scene = Scene(require_queue=True).fail("Create", "Workload", refused(404)).app(queue="main")

    assert (scene.state, scene.all("Pod")) == ("Submitted", [])


def test_a_workload_that_the_watch_has_not_shown_is_still_released_before_an_unqueued_start():
    scene = Scene().run().fail("Create", "Workload", REPLY_LOST)
    scene.process.stream("Workload").stall(30)

    assert scene.app(queue="main").relabel(queue=None).run(20).all("Pod") == []
    assert (scene.run(10).all("Workload"), placement(scene.driver)) == ([], NOWHERE)


def test_a_label_added_to_a_running_application_is_said_to_wait():
    scene = Scene().app().report().relabel(queue="main")

    assert (scene.all("Workload"), len(scene.notices("KueueQueueChangeIgnored"))) == ([], 1)


def test_an_edited_flavor_reaches_no_object_of_an_attempt_that_has_begun():
    scene = Scene().fail("Create", "Service", *[LOST] * 9).app(queue="main").admit()
    scene.process.kill()
    scene.edit(scene.store.get("ResourceFlavor", "", "spot"), spec={"nodeLabels": {"pool": "new"}})

    assert placement(scene.fail("Create", "Service").restart().executor_template) == ON_SPOT


def test_a_missing_flavor_holds_an_admitted_application():
    scene = Scene().app(queue="main").admit("late")
    assert (scene.all("Pod"), len(scene.notices("KueueResourceFlavorReadFailed"))) == ([], 1)

    scene.add(kueue_manifests.flavor("late", nodeLabels={"a": "b"}))
    assert placement(scene.run().driver)[0] == {"a": "b"}


def test_pods_ready_needs_every_pod_and_is_never_taken_back():
    scene = Scene().app(queue="main").admit().report()
    first = scene.executors(1)
    assert scene.condition("PodsReady") is None

    scene.executors(1)
    assert scene.delete(*first).condition("PodsReady") == ("True", "Started")


def test_dynamic_allocation_reserves_its_maximum_and_is_ready_with_its_minimum():
    scene = (
        Scene().app(DYNAMIC | {"spark.dynamicAllocation.minExecutors": "1"}, queue="main").admit().report()
    )
    assert (counts(scene)["executor"], scene.condition("PodsReady")) == (5, None)

    scene.executors(1)
    assert scene.condition("PodsReady") == ("True", "Started")


def test_unbounded_dynamic_allocation_is_refused_before_any_workload():
    scene = Scene().app({"spark.dynamicAllocation.enabled": "true"}, queue="main")

    assert "maxExecutors" in scene.notices("SchedulingFailure")[0]
    assert scene.requests("Create", "Workload") == []


@pytest.mark.parametrize("suspendable", [True, False])
def test_preemption_stops_the_pods_and_only_then_queues_anew(suspendable):
    scene = running(Scene(suspendable))
    old = scene.set_conditions(Evicted="Preempted").workload
    assert scene.state == ("Suspended" if suspendable else "Submitted")

    assert scene.delete(scene.driver).run(60).workload == old
    assert scene.drain().workload["metadata"]["uid"] != old["metadata"]["uid"]
    assert (scene.admit().names("Pod"), scene.attempt) == (["pi-1-driver"], (1, 0, 0, 0))


@pytest.mark.parametrize("suspendable", [True, False])
def test_a_backoff_holds_no_quota_and_keeps_its_count(suspendable):
    scene = running(Scene(suspendable))
    backoff = {"count": 1, "requeueAt": timestamp(scene.clock.now + 60)}
    scene.set_conditions({"requeueState": backoff}, Evicted="PodsReadyTimeout").drain()

    status = scene.workload["status"]
    assert ("admission" in status, status["requeueState"]) == (False, backoff)
    assert [scene.condition(each)[0] for each in ("QuotaReserved", "PodsReady", "Requeued")] == ["False"] * 3
    assert scene.run(60).state == "Submitted"
    assert scene.admit().names("Pod") == ["pi-1-driver"]


def test_a_deactivated_workload_is_kept_without_quota_until_it_is_active_again():
    scene = running()
    scene.edit(scene.workload, spec={"active": False}).set_conditions(Evicted="Deactivated").drain().run(900)
    assert (scene.state, "admission" in scene.workload["status"]) == ("Suspended", False)

    assert scene.edit(scene.workload, spec={"active": True}).admit().state == "DriverRequested"


def test_a_deleted_workload_stops_the_attempt_unless_the_label_is_gone_too():
    labelled, unlabelled = running(), running().relabel(queue=None)

    assert labelled.delete(labelled.workload).state == "Suspended"
    assert unlabelled.delete(unlabelled.workload).state == "RunningHealthy"


def test_a_driver_that_has_completed_is_not_run_again_for_an_eviction():
    scene = running()
    scene.process.kill()
    scene.set_conditions(Evicted="Preempted").exit(0).restart().drain()

    assert (scene.history()[-2:], scene.all("Workload")) == (["Succeeded", "ResourceReleased"], [])


def test_suspend_gives_up_the_workload():
    assert Scene().app(queue="main").edit(spec={"suspend": True}).all("Workload") == []
    assert running().edit(spec={"suspend": True}).drain().all("Workload") == []


def test_a_restart_holds_no_quota_during_its_backoff_and_queues_again():
    scene = running(tolerations=restarting("OnFailure")).exit(1)
    assert len(scene.all("Workload")) == 1

    assert (scene.drain().state, scene.all("Workload")) == ("ScheduledToRestart", [])
    assert (scene.run(5).condition("Admitted"), scene.all("Pod")) == (None, [])


def test_stuck_executors_hold_the_quota_only_for_the_grace_period():
    scene = running().exit(0)

    assert [len(scene.run(seconds).all("Workload")) for seconds in (295, 5)] == [1, 0]


@pytest.mark.parametrize(("code", "reason"), [(0, "Succeeded"), (1, "Failed")])
def test_a_retained_attempt_finishes_its_workload(code, reason):
    scene = retaining().exit(code)

    assert (scene.state, scene.condition("Finished")) == (
        "TerminatedWithoutReleaseResources",
        ("True", reason),
    )


def test_a_workload_that_cannot_be_finished_is_deleted():
    scene = retaining().fail("Patch", "Workload", *[refused(403)] * 9)
    scene.exit(0).run(10)

    assert (scene.state, scene.all("Workload")) == ("TerminatedWithoutReleaseResources", [])


def test_a_retained_driver_that_timed_out_keeps_its_quota_until_it_ends():
    config = {"resourceRetainPolicy": "Always", "instanceConfig": {"initExecutors": 9}}
    scene = Scene().app(queue="main", tolerations=config).admit().report().run(9000)
    assert (scene.history()[-2], scene.condition("Finished")) == ("ExecutorsStartTimedOut", None)

    assert scene.exit(1).condition("Finished") == ("True", "Failed")


def test_a_retained_driver_that_fits_no_node_does_not_keep_its_quota():
    scene = Scene().app(queue="main", tolerations={"resourceRetainPolicy": "Always"}).admit().run(400)
    assert (scene.state, len(scene.all("Workload"))) == ("TerminatedWithoutReleaseResources", 1)

    assert (scene.run(201).state, scene.all("Workload"), scene.all("Pod")) == ("ResourceReleased", [], [])


def test_the_workload_of_a_deleted_namesake_is_replaced_and_a_strangers_is_not():
    stale = {"kind": "SparkApplication", "name": "pi", "uid": "uid-1"}
    for owners, replaced in (([stale], True), ([], False)):
        scene, theirs = Scene(), kueue_manifests.workload("sparkapplication-pi", "main")
        theirs["metadata"]["ownerReferences"] = owners
        theirs = scene.add(theirs)

        assert (scene.app(queue="main").workload != theirs) == replaced


def test_a_condition_that_keeps_getting_no_answer_holds_nothing_else_up():
    scene = retaining().fail("Patch", "Workload", *[LOST] * 99)
    executors = scene.executors(2)
    scene.run(30).exit(0)
    for each in executors:
        scene.report(each, "Succeeded", False, 0)
    scene.run(60)

    assert (scene.state, scene.all("Workload")) == ("TerminatedWithoutReleaseResources", [])


@pytest.mark.parametrize("kind", ["Workload", "Pod"])
def test_a_create_that_keeps_getting_no_answer_shows_in_the_status(kind):
    scene = Scene().fail("Create", kind, *[LOST] * 99).app(queue="main" if kind == "Workload" else "").run(10)
    assert scene.message == "A request keeps failing and will be repeated: an injected fault"

    assert scene.fail("Create", kind).run(30).all(kind)


def test_a_deactivated_workload_follows_its_labels():
    scene = running()
    scene.edit(scene.workload, spec={"active": False}).set_conditions(Evicted="Deactivated").drain()

    spec = scene.relabel(queue="other", priority="high").workload["spec"]
    assert (scene.state, spec["queueName"], spec["priority"]) == ("Suspended", "other", 9)


def test_preemption_does_not_reset_the_time_that_counts_to_a_limit():
    scene = running(labels={"kueue.x-k8s.io/max-exec-time-seconds": "600"}).run(100)

    assert (
        scene.set_conditions(Evicted="Preempted")
        .drain()
        .workload["status"]["accumulatedPastExecutionTimeSeconds"]
        > 100
    )


def test_a_topology_request_in_spark_conf_is_said_not_to_be_served():
    key = "kueue.x-k8s.io/podset-required-topology"
    scene = Scene().app({f"spark.kubernetes.executor.annotation.{key}": "rack"}, queue="main")

    assert scene.notices("NotServed")[0].endswith(key)


def test_the_overheads_old_name_counts_toward_the_quota():
    scene = Scene().app({"spark.yarn.executor.memoryOverhead": "4096"}, queue="main")

    (container,) = scene.workload["spec"]["podSets"][1]["template"]["spec"]["containers"]
    assert container["resources"]["requests"]["memory"] == "5120Mi"


def test_references_that_grow_without_bound_are_refused():
    scene = Scene().app({"spark.executor.cores": "${spark.a}" * 19, "spark.a": "${q}" * 200_000})

    assert "more than 16384 characters" in scene.notices("SchedulingFailure")[0]


@pytest.mark.parametrize(
    ("change", "released"),
    [
        (lambda scene: scene.delete(scene.workload), True),
        (lambda scene: scene.edit(spec={"suspend": True}), True),
        (lambda scene: scene.executors(1, ready=False), False),
    ],
)
def test_a_retained_driver_that_timed_out_lives_only_as_long_as_its_right_to(change, released):
    config = {"resourceRetainPolicy": "Always", "instanceConfig": {"initExecutors": 9}}
    scene = Scene().app(queue="main", tolerations=config).admit().report().run(9000)
    change(scene)

    assert (scene.run(60).drain().state == "ResourceReleased") == released
