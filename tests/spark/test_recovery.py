"""Lost writes, lagging watches, crashes, and what another operator left."""

import pytest

from moorage.lab import manifests, spark_manifests
from moorage.lab.sim.network import Fate
from tests.spark.scene import LOST, REPLY_LOST, Scene, refused, restarting

APP = "SparkApplication"
MAPS = {"configMapSpecs": [{"name": "extra", "data": {"a": "1"}}]}
UPSTREAMS_FINALIZER = "sparkapplications.spark.apache.org/finalizer"


def owners(scene):
    kinds = ("ConfigMap", "Service", "NetworkPolicy")
    return [each["metadata"]["ownerReferences"][0]["uid"] for kind in kinds for each in scene.all(kind)]


@pytest.mark.parametrize("requests", range(1, 8))
def test_fault_36_a_crash_after_any_request_leaves_one_driver_with_all_its_objects(requests):
    scene, drivers = Scene(), set()
    scene.store.listeners.append(lambda kind, old, new: kind == "Pod" and drivers.add(new["metadata"]["uid"]))
    scene.add(spark_manifests.application("pi", **MAPS))
    while len(scene.commands) < requests:
        scene.run(0.0002)
    scene.restart().run(2)

    assert scene.history() == ["Submitted", "DriverRequested"]
    assert owners(scene) == list(drivers) * 4


@pytest.mark.parametrize("fate", [LOST, REPLY_LOST, Fate(arrives=5, status=0), refused(429), refused(403)])
@pytest.mark.parametrize("kind", ["Pod", "Service", "ConfigMap"])
def test_a_create_that_goes_wrong_once_is_no_failure(kind, fate):
    scene = Scene().fail("Create", kind, fate).app(**MAPS).run(10)

    assert scene.history() == ["Submitted", "DriverRequested"]
    assert owners(scene) == [scene.driver["metadata"]["uid"]] * 4


def test_fault_37_a_lagging_watch_fails_no_application():
    scene = Scene().run()
    scene.process.stream("Pod").stall(1000)
    scene.app().report().run(600)

    assert scene.state == "RunningHealthy"


@pytest.mark.parametrize("stall", [0, 1000])
def test_fault_37_a_driver_deleted_before_it_is_seen_fails_the_attempt(stall):
    scene = Scene().run()
    scene.process.stream("Pod").stall(stall)
    scene.app(tolerations=restarting("OnFailure")).delete(scene.driver).run(16)

    assert scene.history(previous=True) == ["Submitted", "DriverRequested", "Failed"]
    assert scene.names("Pod") == ["pi-1-driver"]


def test_a_driver_deleted_while_its_status_write_fails_is_not_made_again():
    scene = Scene().fail("Patch", APP, LOST, refused(403)).app()
    scene.delete(scene.driver).run(20)

    assert (len(scene.requests("Create", "Pod")), scene.history()[-2]) == (1, "Failed")


def test_fault_38_edits_that_conflict_with_the_status_write_fail_nothing():
    scene = Scene().fail("Patch", APP, *[Fate(arrives=1, answered=1.1)] * 3).app()
    for number in range(3):
        scene.edit(metadata={"labels": {"edit": str(number)}})
    scene.run(3)

    versions = [each.target.resource_version for each in scene.requests("Patch", APP)]
    assert (scene.history(), len(scene.requests("Create", "Pod"))) == (["Submitted", "DriverRequested"], 1)
    assert len(set(versions)) == len(versions) > 1


def test_a_status_write_that_keeps_failing_is_reported_and_backs_off():
    scene = Scene().fail("Patch", APP, *[refused(403)] * 5).app().run(14)
    assert (len(scene.requests("Patch", APP)), len(scene.notices("UpdateFailure"))) == (4, 1)

    assert scene.run(20).state == "DriverRequested"


def test_nothing_is_started_while_a_write_of_failure_may_have_landed():
    scene = Scene().run().fail("Create", "Pod", refused(422)).fail("Patch", APP, REPLY_LOST)
    scene.add(spark_manifests.application("pi"))
    scene.run(0.002).process.stream(APP).stall(60)

    assert (scene.run(90).state, len(scene.requests("Create", "Pod"))) == ("ResourceReleased", 1)


def test_a_driver_that_lands_after_its_attempt_ended_is_removed():
    scene = Scene().fail("Create", "Pod", Fate(arrives=20, status=0)).app().run(2).exit(0).run(30)

    assert (scene.state, scene.all("Pod")) == ("ResourceReleased", [])


def test_a_refused_object_is_a_scheduling_failure_that_leaves_nothing_behind():
    for kind in ("Pod", "Service"):
        scene = Scene().fail("Create", kind, *[refused(403)] * 3).app(**MAPS).run(5)

        assert scene.history() == ["Submitted", "SchedulingFailure", "ResourceReleased"]
        assert f"{kind} pi-0-driver" in scene.notices("SchedulingFailure")[0]
        assert scene.all("Pod") == scene.all("ConfigMap") == []


@pytest.mark.parametrize("theirs", [manifests.pod("pi-0-driver"), manifests.config_map("extra", {"k": "v"})])
def test_an_object_of_the_same_name_that_is_not_ours_is_left_alone(theirs):
    scene = Scene()
    created = scene.add(theirs)
    scene.app(**MAPS)

    assert "does not belong to this SparkApplication" in scene.notices("SchedulingFailure")[0]
    assert scene.store.current(created) == created


def test_a_new_application_waits_for_the_driver_of_its_deleted_namesake():
    scene = Scene().app().report()
    scene.delete(scene.resource).app()
    assert scene.state is None

    assert scene.drain().state == "DriverRequested"
    assert set(owners(scene)) == {scene.driver["metadata"]["uid"]}


def test_a_template_of_any_shape_fails_only_its_own_application():
    scene = Scene().app(driverSpec={"podTemplateSpec": {"spec": {"containers": 7}}})
    scene.add(spark_manifests.application("other"))

    assert (scene.run().history()[1], scene.names("Pod")) == ("SchedulingFailure", ["other-0-driver"])


def test_a_driver_of_upstreams_operator_is_taken_over_and_its_finalizer_comes_off():
    scene = Scene().app().report()
    scene.process.kill()
    scene.edit(scene.driver, metadata={"annotations": None}).edit(
        metadata={"finalizers": [UPSTREAMS_FINALIZER]}
    )
    assert (scene.restart().run(600).state, scene.names("Pod")) == ("RunningHealthy", ["pi-0-driver"])

    assert scene.delete(scene.resource).state == "RunningHealthy"
    assert scene.drain().all(APP) == []


def test_a_deletion_that_orphans_leaves_the_driver_running():
    scene = Scene().app().report().edit(metadata={"finalizers": ["orphan"]})

    assert "deletionTimestamp" not in scene.delete(scene.resource).driver["metadata"]


def test_nothing_is_remembered_of_an_application_that_has_gone():
    scene = Scene().app(queue="main").admit().report()
    scene.executors(2)
    scene.delete(scene.resource).drain().run(600)

    operator = scene.process.controller
    assert (operator._cases, operator._homes, operator.next_wakeup()) == ({}, {}, None)


def test_a_driver_of_upstreams_that_will_not_go_is_not_taken_for_the_next_attempts():
    scene = Scene().app(tolerations=restarting("OnFailure")).report()
    scene.edit(scene.driver, metadata={"annotations": None, "finalizers": ["example.com/keep"]})
    scene.run(2).exit(1).run(700)

    assert (scene.attempt[0], scene.state) == (1, "DriverRequested")
    assert scene.names("Pod") == ["pi-0-driver", "pi-1-driver"]
