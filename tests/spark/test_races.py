"""What happens in the middle of a launch, or behind a watch that lags."""

import pytest

from moorage.lab import kueue_manifests, spark_manifests
from moorage.lab.sim.collector import GarbageCollector
from moorage.lab.sim.network import Fate
from tests.spark.scene import LOST, Scene, refused, restarting

MAPS = {"configMapSpecs": [{"name": "extra", "data": {"a": "1"}}]}
SLOW = Fate(answered=5)
LATE = Fate(arrives=20, status=0)
LARGER = {"sparkConf": {"spark.executor.cores": "3"}}


def evict(scene):
    return scene.set_conditions(Evicted="Preempted")


def properties(scene):
    (only,) = (each["data"] for each in scene.all("ConfigMap") if "spark.properties" in each["data"])
    return only["spark.properties"]


@pytest.mark.parametrize(
    "news",
    [evict, lambda it: it.delete(it.workload), lambda it: it.edit(spec={"suspend": True})],
    ids=["evicted", "deleted", "suspended"],
)
def test_no_driver_is_made_on_an_admission_that_ended_while_a_request_was_under_way(news):
    scene = Scene().fail("Create", "ConfigMap", SLOW).app(queue="main", **MAPS).admit()

    assert news(scene).run(10).requests("Create", "Pod") == []


def test_a_master_whose_workload_was_evicted_meanwhile_gets_no_workers():
    scene = Scene().fail("Create", "StatefulSet", SLOW).cluster(queue="main").admit()
    evict(scene).run(10)

    assert [each.target.name for each in scene.requests("Create", "StatefulSet")] == ["pi-master"]
    assert scene.history(previous=True) == ["Submitted", "RunningHealthy", "Suspended"]


def test_a_driver_that_came_and_went_during_one_turn_is_not_made_again():
    scene = Scene().fail("Create", "Pod", Fate(answered=5, status=0)).app()
    scene.delete(scene.driver).run(30)

    assert (len(scene.requests("Create", "Pod")), scene.history()[-2]) == (1, "Failed")


def test_a_driver_is_not_given_the_settings_of_a_spec_that_was_edited_after_it_was_made():
    scene = Scene().fail("Create", "ConfigMap", LOST).app()
    scene.process.kill()
    scene.edit(spec=LARGER).restart().run(3)

    assert (scene.names("Pod"), scene.attempt) == (["pi-1-driver"], (1, 0, 0, 0))
    assert "spark.executor.cores=3" in properties(scene)


def test_an_edit_does_not_restart_a_driver_that_runs_though_no_status_says_so():
    scene = Scene().fail("Patch", "SparkApplication", *[refused(403)] * 9).app().report()
    scene.edit(spec=LARGER).fail("Patch", "SparkApplication").restart()

    assert (scene.names("Pod"), scene.state) == (["pi-0-driver"], "RunningHealthy")


def test_a_driver_of_an_earlier_spec_that_lands_just_before_the_retry_is_not_completed():
    scene = Scene().fail("Create", "Pod", Fate(arrives=3, status=0), Fate(arrives=4, answered=4.1)).app()
    scene.edit(spec=LARGER).run(10)

    assert scene.names("Pod") == ["pi-1-driver"]


def test_a_driver_that_lands_under_an_admission_to_another_flavor_is_replaced():
    scene = Scene().fail("Create", "Pod", LATE, *[LOST] * 9).app(queue="main").admit()
    scene.add(kueue_manifests.flavor("fixed", nodeLabels={"pool": "fixed"}))
    scene.admit("fixed").run(19).fail("Create", "Pod").run(30)

    assert scene.driver["spec"]["nodeSelector"] == {"pool": "fixed"}


def test_a_resource_that_resumes_takes_a_new_attempt_if_a_driver_was_ever_asked_for():
    scene = Scene().fail("Create", "Pod", LATE, LOST).app().edit(spec={"suspend": True}).run(3)
    scene.edit(spec={"suspend": False}).run(30)

    assert (scene.names("Pod"), scene.state) == (["pi-1-driver"], "DriverRequested")


def test_a_stray_that_shows_just_before_the_next_driver_is_made_goes_first():
    scene = Scene().fail("Create", "Pod", Fate(arrives=12, status=0)).app(tolerations=restarting("Always"))
    scene.run(2).exit(0).fail("Read", "ConfigMap", Fate(answered=8)).run(30)

    verbs = [type(each).__name__ for each in scene.commands if each.target.kind.name == "Pod"]
    assert [each for each in verbs if each != "Read"] == ["Create", "Create", "Delete", "Delete", "Create"]


def test_without_the_state_suspended_an_evicted_driver_that_no_watch_has_shown_keeps_the_quota():
    scene = Scene(suspendable=False).run()
    scene.process.stream("Pod").stall(1000)
    scene.app(queue="main").admit().report()
    held = scene.workload["metadata"]["uid"]

    evict(scene).run(30)
    assert "deletionTimestamp" in scene.driver["metadata"]
    assert scene.workload["metadata"]["uid"] == held

    assert scene.drain().run(15).workload["metadata"]["uid"] != held


def test_a_driver_cannot_mount_the_settings_of_its_deleted_namesake(monkeypatch):
    monkeypatch.setattr(GarbageCollector, "_collect", lambda *_: None)
    scene, mountable = Scene().app(), []
    scene.delete(scene.resource).delete(scene.driver)
    scene.store.listeners.append(
        lambda kind, *_: kind == "Pod" and mountable.extend(scene.names("ConfigMap"))
    )

    scene.submit(spark_manifests.application("pi", LARGER["sparkConf"]))

    assert (mountable, scene.state) == ([], "DriverRequested")
    assert "spark.executor.cores=3" in properties(scene)


def test_the_pods_of_a_driver_that_was_never_recorded_keep_the_quota():
    scene = Scene().fail("Patch", "SparkApplication", *[refused(403)] * 9).app(queue="main").admit().report()
    scene.executors(1)
    scene.process.kill()
    held = evict(scene).delete(scene.driver).workload["metadata"]["uid"]

    assert scene.restart().run(10).workload["metadata"]["uid"] == held
    assert scene.drain().workload["metadata"]["uid"] != held


def test_a_retained_attempt_finishes_its_workload_only_when_its_executors_have_ended():
    scene = Scene().app(queue="main", tolerations={"resourceRetainPolicy": "Always"}).admit().report()
    (running,), _ = scene.executors(1), scene.executors(1, ready=False)

    assert scene.exit(0).run(10).condition("Finished") is None
    assert scene.report(running, "Succeeded", False, 0).condition("Finished") == ("True", "Succeeded")


@pytest.mark.parametrize("restart", [False, True])
def test_a_driver_that_lands_after_its_launch_failed_is_not_retained(restart):
    scene = Scene().fail("Create", "Pod", LATE, *[refused(403)] * 3)
    scene.app(queue="main", tolerations={"resourceRetainPolicy": "OnFailure"}).admit().run(15)
    assert (scene.state, scene.all("Workload")) == ("TerminatedWithoutReleaseResources", [])
    if restart:
        scene.restart()

    assert scene.run(30).all("Pod") == []


def test_a_second_driver_that_lands_after_the_first_was_deleted_is_not_retained():
    scene = Scene().fail("Create", "Pod", LATE).app(tolerations={"resourceRetainPolicy": "OnFailure"}).run(2)

    assert scene.delete(scene.driver).run(60).all("Pod") == []


def test_the_config_maps_of_a_driver_that_ended_before_it_owned_them_are_released():
    scene = Scene().fail("Patch", "ConfigMap", LOST).app(**MAPS)
    scene.delete(scene.driver).run(30)

    assert (scene.state, scene.names("ConfigMap")) == ("ResourceReleased", [])


@pytest.mark.parametrize("executors", [0, 2])
def test_executors_time_out_only_once_the_watch_has_caught_up_with_their_driver(executors):
    scene = Scene().run()
    scene.process.stream("Pod").stall(1000)
    scene.app(tolerations={"instanceConfig": {"initExecutors": 2}}).report().executors(executors)
    assert scene.run(900).state == "DriverReady"
    assert len(scene.requests("Read", "Pod")) < 100

    assert scene.run(200).state == ("RunningHealthy" if executors else "ExecutorsStartTimedOut")
