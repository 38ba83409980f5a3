"""Lagging watches, lost replies and restarts."""

import pytest

from moorage.lab.sim.network import Fate
from moorage.model.commands import Create, Patch, Read
from tests.jobs.scene import Scene


@pytest.mark.parametrize("fate", [Fate(), Fate(status=0), Fate(arrives=None, status=503)])
def test_a_create_that_landed_is_not_repeated_while_the_watch_lags(fate):
    scene = Scene()
    scene.process.stream("Workload").stall(30)
    scene.network.fates[Create] = [fate]
    scene.job()

    scene.run(60)

    assert len(scene.all()) == 1
    assert len(scene.requests(Create)) == (1 if fate.arrives else 2)


def test_a_workload_that_came_and_went_unseen_is_made_again():
    scene = Scene()
    scene.process.stream("Workload").relist(after=3)
    scene.job()
    scene.run().edit(scene.workload, metadata={"finalizers": None})
    scene.store.delete(scene.workload)

    assert len(scene.run(20).all()) == 1


def test_a_job_is_started_once_though_its_watch_lags():
    scene = Scene()
    scene.job()
    scene.run().process.stream("Job").stall(30)

    scene.admit().run(60)

    assert len([each for each in scene.requests(Patch) if each.target.kind.name == "Job"]) == 1


def test_the_workload_of_a_job_that_the_watch_has_not_shown_is_left_alone():
    scene = Scene()
    scene.process.stream("Job").stall(30)
    job = scene.job()
    other = Scene()
    other.job()
    made = other.run().workload
    assert made["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
    scene.add(made)

    assert scene.run(60).condition("Finished") is None
    assert scene.requests() == scene.requests(Read) != []


@pytest.mark.parametrize("restart", [False, True])
def test_a_start_that_is_still_under_way_cannot_land_after_the_quota_has_gone(restart):
    scene = Scene()
    scene.job()
    scene.network.fates[Patch] = [Fate(arrives=20, answered=0.5, status=0)]
    versions = []
    scene.store.listeners.append(
        lambda kind, _, new: kind == "Job" and versions.append(new["spec"]["suspend"])
    )
    scene.run().admit().run(0.1).evict()
    if restart:
        scene.process.start()

    scene.run(60)

    assert not scene.holds_quota()
    assert set(versions) == {True}


def test_a_running_job_is_not_stopped_on_an_old_view_of_its_workload():
    scene = Scene()
    job = scene.job()
    scene.run().process.stream("Workload").stall(30)

    scene.admit().edit(job, spec={"suspend": False}).run(60)

    assert scene.notices("Stopped") == []


def test_a_job_that_its_user_resumes_unadmitted_is_suspended():
    scene = Scene()
    job = scene.job()

    scene.run().edit(job, spec={"suspend": False}).run()

    assert scene.suspended()


def test_a_job_whose_workload_is_torn_away_is_stopped_and_keeps_no_flavor():
    scene = Scene()
    submitted = scene.running_job()

    scene.edit(scene.workload, metadata={"finalizers": None}).store.delete(scene.workload)

    assert scene.run(5).get()["spec"] == submitted["spec"]
    assert "nodeSelector" not in scene.workload["spec"]["podSets"][0]["template"]["spec"]


def test_a_flood_of_jobs_is_served_within_the_budget_with_one_request_each():
    scene = Scene()
    for number in range(500):
        scene.job(f"j{number}")

    assert len(scene.run().all()) == len(scene.requests()) == 500
