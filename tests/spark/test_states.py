import pytest

from tests.spark.scene import STARTUP, Scene

SIDECAR = {"name": "sidecar", "ready": True, "state": {"running": {}}}


def ended(name, code):
    return {"name": name, "ready": False, "state": {"terminated": {"exitCode": code}}}


def test_an_application_goes_through_every_state_to_success_and_leaves_nothing():
    scene = Scene().app()
    owners = {
        each["metadata"]["ownerReferences"][0]["name"]
        for each in scene.all("ConfigMap") + scene.all("Service")
    }
    assert (scene.names("Pod"), owners) == (["pi-0-driver"], {"pi-0-driver"})
    assert scene.driver["metadata"]["ownerReferences"][0]["uid"] == scene.resource["metadata"]["uid"]

    scene.report().exit(0)

    assert scene.history() == [*STARTUP, "RunningHealthy", "Succeeded", "ResourceReleased"]
    assert scene.history(field="lastObservedDriverStatus")[-2]["phase"] == "Succeeded"
    assert [scene.names(kind) for kind in ("Pod", "Service", "ConfigMap", "NetworkPolicy")] == [[]] * 4


def test_a_plain_start_takes_one_read_and_five_writes():
    scene = Scene().app().run(60)

    assert [type(each).__name__ for each in scene.commands] == ["Read", *["Create"] * 4, "Patch"]


def test_a_driver_first_seen_complete_has_only_succeeded():
    assert Scene().app().exit(0).history() == [
        "Submitted",
        "DriverRequested",
        "Succeeded",
        "ResourceReleased",
    ]


def test_client_mode_fails_at_once():
    scene = Scene().app(deploymentMode="ClientMode")

    assert scene.history() == ["Submitted", "Failed", "ResourceReleased"]
    assert "ClientMode" in scene.notices("Failed")[0]


@pytest.mark.parametrize(
    ("status", "outcome", "says"),
    [
        ({"phase": "Failed", "exit_code": 137}, "Failed", "exited with code 137"),
        (
            {"phase": "Failed", "reason": "Evicted", "message": "Low on memory"},
            "DriverEvicted",
            "Low on memory",
        ),
        ({"phase": "Failed", "reason": "OutOfcpu"}, "SchedulingFailure", "OutOfcpu"),
        ({"phase": "Failed", "reason": "OutOfnvidia.com/gpu"}, "SchedulingFailure", "gpu"),
        (
            {"phase": "Failed", "reason": "Evicted", "message": "Pod was rejected: full"},
            "SchedulingFailure",
            "full",
        ),
        ({"phase": "Failed", "reason": "ResourceReservationTimeout"}, "SchedulingFailure", "Reservation"),
        ({"phase": "Failed", "reason": "DeadlineExceeded"}, "Failed", "DeadlineExceeded"),
        ({"containerStatuses": [], "initContainerStatuses": [ended("fetch", 3)]}, "Failed", "fetch"),
        ({"containerStatuses": [SIDECAR | {"restartCount": 1}]}, "Failed", "restarted"),
    ],
)
def test_how_the_driver_ends_decides_the_outcome(status, outcome, says):
    scene = Scene().app().report(ready=False, **status)

    assert scene.history()[2] == outcome
    assert says in scene.history(field="message")[2]


@pytest.mark.parametrize(("code", "outcome"), [(0, "Succeeded"), (1, "Failed")])
def test_the_main_containers_exit_decides_while_a_sidecar_runs(code, outcome):
    pod = {"podTemplateSpec": {"spec": {"containers": [{"name": "sidecar"}, {"name": "main"}]}}}
    scene = Scene().app({"spark.kubernetes.driver.podTemplateContainerName": "main"}, driverSpec=pod).report()

    assert scene.report(containerStatuses=[ended("main", code), SIDECAR]).state == outcome


def test_without_a_named_container_all_must_complete():
    scene = Scene().app().report(containerStatuses=[ended("main", 0), SIDECAR])

    assert scene.state == "RunningHealthy"


def test_a_native_sidecar_killed_after_the_driver_completed_is_no_failure():
    scene = Scene().app().report(exit_code=0, ready=False, initContainerStatuses=[ended("proxy", 143)])

    assert scene.state == "Succeeded"


def test_thresholds_follow_the_number_of_ready_executors():
    scene = Scene().app(
        tolerations={"instanceConfig": {"initExecutors": 2, "minExecutors": 2, "maxExecutors": 3}}
    )
    scene.report().executors(2, ready=False)
    executors = scene.executors(3)
    scene.delete(executors[0]).report(executors[1], phase="Failed", ready=False)

    assert scene.history() == [
        *STARTUP,
        "InitializedBelowThresholdExecutors",
        "RunningWithPartialCapacity",
        "RunningHealthy",
        "RunningWithPartialCapacity",
        "RunningWithBelowThresholdExecutors",
    ]


def test_dynamic_allocation_below_the_maximum_is_healthy():
    config = {"instanceConfig": {"initExecutors": 1, "minExecutors": 1, "maxExecutors": 3}}
    scene = Scene().app({"spark.dynamicAllocation.enabled": "true"}, tolerations=config).report()
    scene.executors(1)

    assert scene.state == "RunningHealthy"


@pytest.mark.parametrize(
    ("field", "reach", "outcome"),
    [
        ("driverStartTimeoutMillis", lambda scene: None, "DriverStartTimedOut"),
        (
            "driverReadyTimeoutMillis",
            lambda it: it.report(ready=False, containerStatuses=[SIDECAR]),
            "DriverReadyTimedOut",
        ),
        ("executorStartTimeoutMillis", lambda scene: scene.report(), "ExecutorsStartTimedOut"),
    ],
)
@pytest.mark.parametrize("millis", [20_000, 0])
def test_each_timeout_counts_from_its_state_across_a_restart_and_can_be_off(field, reach, outcome, millis):
    config = {"applicationTimeoutConfig": {field: millis}, "instanceConfig": {"initExecutors": 1}}
    scene = Scene().app(tolerations=config)
    reach(scene)

    assert outcome not in scene.run(10).restart().run(7).history()
    assert (outcome in scene.run(2 if millis else 1000).history()) == bool(millis)


def test_a_start_timeout_passes_on_why_the_pod_waited():
    scene = Scene().app()
    waiting = {"type": "PodScheduled", "status": "False", "message": "Queue root.a has 0 of 2 vcore free"}
    scene.edit(scene.driver, status={"conditions": [waiting]}).run(300)

    assert scene.notices("DriverStartTimedOut") == [
        "The driver did not start within 300 s. Queue root.a has 0 of 2 vcore free"
    ]


@pytest.mark.parametrize(
    ("reason", "tail"), [("ImagePullBackOff", ": it says"), ("CreateContainerError", "")]
)
def test_a_start_timeout_quotes_no_message_that_may_hold_the_environment(reason, tail):
    scene = Scene().app()
    stuck = {"name": "main", "state": {"waiting": {"reason": reason, "message": "it says"}}}
    scene.edit(scene.driver, status={"containerStatuses": [stuck]}).run(300)

    assert scene.notices("DriverStartTimedOut") == [f"The driver did not start within 300 s. {reason}{tail}"]


def test_fault_39_the_history_is_bounded_and_keeps_its_start_and_its_end():
    scene = Scene().app(tolerations={"instanceConfig": {"initExecutors": 1, "minExecutors": 1}}).report()
    for _ in range(60):
        scene.delete(*scene.executors(1))

    history = scene.history()
    assert (len(history), history[:4], history[-1]) == (64, STARTUP, "RunningWithBelowThresholdExecutors")
    assert max(map(int, scene.resource["status"]["stateTransitionHistory"])) == 123


def test_suspending_stops_the_pods_and_resuming_is_no_restart():
    scene = Scene().app().report()
    scene.executors(1)
    scene.edit(spec={"suspend": True})
    assert scene.resource["status"]["currentState"]["suspendReason"] == "SpecSuspend"

    assert scene.edit(spec={"suspend": False}).state == "Suspended"
    assert scene.drain().names("Pod") == ["pi-1-driver"]
    assert (scene.history(), scene.attempt) == (["Submitted", "DriverRequested"], (1, 0, 0, 0))


def test_an_application_created_suspended_starts_as_its_first_attempt():
    scene = Scene().app(suspend=True)
    assert (scene.state, scene.names("Pod")) == ("Suspended", [])

    assert scene.edit(spec={"suspend": False}).names("Pod") == ["pi-0-driver"]


def test_an_edit_under_a_running_driver_is_said_to_wait_unless_it_applies_at_once():
    scene = Scene().app().report()

    assert scene.edit(spec={"applicationTolerations": {"ttlAfterStopMillis": 1}}).notices("SpecChanged") == []
    assert len(scene.edit(spec={"driverArgs": ["9"]}).notices("SpecChanged")) == 1


def test_only_the_named_namespaces_are_served():
    assert Scene(namespaces=("other",)).app().state is None
    assert Scene(namespaces=("other", "default")).app().state == "DriverRequested"


def test_an_edit_does_not_change_which_container_decides_the_running_attempt():
    key = "spark.kubernetes.driver.podTemplateContainerName"
    pod = {"podTemplateSpec": {"spec": {"containers": [{"name": "sidecar"}, {"name": "main"}]}}}
    scene = Scene().app({key: "main"}, driverSpec=pod).report().edit(spec={"sparkConf": {key: "sidecar"}})

    assert scene.report(containerStatuses=[ended("main", 0), SIDECAR]).state == "Succeeded"
