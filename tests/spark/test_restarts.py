import pytest

from tests.spark.scene import Scene, restarting

ENDINGS = {
    "success": lambda scene: scene.exit(0),
    "failure": lambda scene: scene.exit(1),
    "rejection": lambda scene: scene.report(phase="Failed", ready=False, reason="OutOfmemory"),
}


def end(scene, *endings):
    for ending in endings:
        ENDINGS[ending](scene).run(6)
    return scene


@pytest.mark.parametrize(
    ("policy", "restarts_after"),
    [
        ("Never", []),
        ("Always", ["success", "failure", "rejection"]),
        ("OnFailure", ["failure", "rejection"]),
        ("OnInfrastructureFailure", ["rejection"]),
    ],
)
def test_a_policy_restarts_after_its_own_endings(policy, restarts_after):
    states = {each: end(Scene().app(tolerations=restarting(policy)), each).state for each in ENDINGS}

    assert states == {it: "DriverRequested" if it in restarts_after else "ResourceReleased" for it in ENDINGS}


def test_a_restart_waits_out_its_backoff_and_moves_the_history():
    scene = Scene().app(tolerations=restarting("OnFailure")).exit(1)
    assert (scene.restart().run(3).state, scene.names("Pod")) == ("ScheduledToRestart", [])

    assert scene.run(1).names("Pod") == ["pi-1-driver"]
    assert scene.history(previous=True) == ["Submitted", "DriverRequested", "Failed"]
    assert list(scene.resource["status"]["stateTransitionHistory"]) == ["3", "4"]


def test_the_counters_follow_the_endings():
    scene, seen = Scene().app(tolerations=restarting("Always", maxRestartAttempts=2**63 - 1)), []
    for ending in ("rejection", "rejection", "failure", "success"):
        seen.append(end(scene, ending).attempt)

    assert seen == [(1, 1, 1, 1), (2, 2, 2, 2), (3, 3, 3, 0), (4, 4, 0, 0)]


@pytest.mark.parametrize(
    ("limits", "endings", "limit"),
    [
        ({}, ["failure"] * 4, "maxRestartAttempts (3)"),
        (
            {"maxRestartOnFailure": 1},
            ["failure", "success", "rejection", "failure"],
            "maxRestartAttempts (3)",
        ),
        ({"maxRestartOnFailure": 1}, ["rejection", "failure"], "maxRestartOnFailure (1)"),
        (
            {"maxRestartOnFailure": 0, "maxRestartOnSchedulingFailure": 1},
            ["rejection"] * 2,
            "SchedulingFailure (1)",
        ),
    ],
)
def test_the_most_specific_limit_ends_the_restarts(limits, endings, limit):
    scene = end(Scene().app(tolerations=restarting("Always", **limits)), *endings)

    assert (scene.state, scene.attempt[0]) == ("ResourceReleased", len(endings) - 1)
    assert limit in scene.message


@pytest.mark.parametrize(("ending", "seconds"), [("success", 5), ("failure", 20), ("rejection", 40)])
def test_the_most_specific_backoff_applies(ending, seconds):
    backoffs = {"restartBackoffMillisForFailure": 20_000, "restartBackoffMillisForSchedulingFailure": 40_000}
    scene = ENDINGS[ending](Scene().app(tolerations=restarting("Always", **backoffs)))

    assert [scene.run(seconds - 1).state, scene.run(1).state] == ["ScheduledToRestart", "DriverRequested"]


def test_a_long_attempt_resets_the_counters():
    scene = Scene().app(tolerations=restarting("OnFailure", restartCounterResetMillis=60_000))
    end(scene, "failure", "failure").report().run(60)

    assert end(scene, "failure").attempt == (3, 1, 0, 0)


def test_a_fixed_application_id_gives_each_attempt_a_new_driver_and_new_settings():
    scene = Scene().app({"spark.app.id": "same"}, tolerations=restarting("OnFailure", restartBackoffMillis=0))
    first = scene.driver["metadata"]["uid"]
    scene.edit(spec={"sparkConf": {"spark.x": "new"}}).exit(1)

    assert scene.driver["metadata"]["name"] == "same-driver"
    assert scene.driver["metadata"]["uid"] != first
    assert "spark.x=new" in scene.get("ConfigMap", "same-spark-drv-conf-map")["data"]["spark.properties"]


@pytest.mark.parametrize(
    ("policy", "ending", "kept"),
    [("Always", "success", True), ("OnFailure", "success", False), ("OnFailure", "failure", True)],
)
def test_a_retain_policy_keeps_the_driver(policy, ending, kept):
    scene = end(Scene().app(tolerations={"resourceRetainPolicy": policy}), ending).run(10**5)

    assert (scene.state == "TerminatedWithoutReleaseResources", bool(scene.all("Pod"))) == (kept, kept)


def test_the_last_attempt_is_retained_under_a_restart_policy_too():
    config = restarting("OnFailure", maxRestartAttempts=1) | {"resourceRetainPolicy": "OnFailure"}
    scene = end(Scene().app(tolerations=config), "failure", "failure")

    assert (scene.state, scene.names("Pod")) == ("TerminatedWithoutReleaseResources", ["pi-1-driver"])


def test_retention_ends_first_and_the_time_to_live_then_deletes_the_application():
    config = {
        "resourceRetainPolicy": "Always",
        "resourceRetainDurationMillis": 10_000,
        "ttlAfterStopMillis": 30_000,
    }
    scene = Scene().app(tolerations=config).exit(0)

    assert scene.run(8).names("Pod") == ["pi-0-driver"]
    assert (scene.run(2).state, scene.names("Pod")) == ("ResourceReleased", [])
    assert [len(scene.run(seconds).all("SparkApplication")) for seconds in (18, 2)] == [1, 0]


def test_a_shorter_time_to_live_cuts_the_retention():
    config = {
        "resourceRetainPolicy": "Always",
        "resourceRetainDurationMillis": 10**6,
        "ttlAfterStopMillis": 10_000,
    }
    scene = Scene().app(tolerations=config).exit(0).run(10)

    assert scene.all("SparkApplication") == scene.all("Pod") == []


def test_a_driver_that_does_not_stop_is_forced_after_the_grace_period():
    config = {"applicationTimeoutConfig": {"forceTerminationGracePeriodMillis": 20_000}}
    scene = Scene().app(tolerations=config).report(ready=False, exit_code=1)

    assert (scene.run(18).state, len(scene.all("Pod"))) == ("Failed", 1)
    assert (scene.run(2).state, scene.all("Pod")) == ("ResourceReleased", [])
    assert [each.grace_seconds for each in scene.requests("Delete", "Pod")] == [None, 0]
