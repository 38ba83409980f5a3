"""The Kueue protocol, on upstream's CRDs for both APIs, whose rules refuse a wrong write."""

import pytest

from moorage.lab import kueue_manifests as make
from moorage.lab.proxy import Hold, Refuse
from moorage.model.kinds import POD
from moorage.model.kueue import QUEUE_LABEL, RESOURCE_FLAVOR
from tests.e2e.harness import becomes
from tests.fixtures import eventually, kueue_crds, spark_crds
from tests.kueue_e2e.harness import conditions
from tests.spark_e2e.harness import operating

SPOT = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}
ON_SPOT = [({"pool": "spot"}, True)] * 2
STARTED = {"app": "DriverRequested", "cluster": "RunningHealthy"}
ALONE = {"spark.kubernetes.driver.master": "local[1]"}


@pytest.fixture(scope="module")
def shared(plane, data, tmp_path_factory):
    with plane.client() as kube, kueue_crds(kube, data), spark_crds(kube, data):
        kube.create_many([make.priority_class("low", 1), make.priority_class("high", 9), flavor("spot")])
        with operating(plane, kube, tmp_path_factory.mktemp("spark")) as lab:
            yield lab


@pytest.fixture
def lab(shared):
    yield shared
    shared.proxy.heal()
    rejected, shared.proxy.requests[:] = shared.rejected(), []
    assert rejected == []


def flavor(name):
    return make.flavor(name, nodeLabels={"pool": "spot"}, tolerations=[SPOT])


def placements(subject):
    return [(each.get("nodeSelector"), SPOT in each.get("tolerations", ())) for each in subject.pod_specs()]


def queue_and_priority(subject):
    workload = subject.workload()
    spec = workload["spec"]
    return spec["queueName"], workload["metadata"]["labels"][QUEUE_LABEL], spec["priority"]


def lose_status_writes(lab, subject):
    return lab.proxy.inject(Refuse(503), "PATCH", f"{subject.kind.plural}/{subject.name}/status")


@pytest.mark.parametrize("kind", STARTED)
def test_a_move_before_the_reservation_rewrites_the_queue_and_the_workloads_own_label(lab, kind):
    subject = getattr(lab, kind)(f"moved-{kind}", queue="first")
    uid = subject.workload()["metadata"]["uid"]

    subject.relabel(queue="second", priority="high")

    becomes(lambda: queue_and_priority(subject), ("second", "second", 9))
    assert subject.workload()["metadata"]["uid"] == uid


@pytest.mark.parametrize("racing", [False, True])
def test_a_move_after_the_reservation_is_ignored_once_and_the_priority_still_changes(lab, racing):
    app = lab.app(f"late-{racing}".lower(), queue="first", priority="low")
    if racing:
        held = lab.proxy.inject(Hold(), "PATCH", f"workloads/{app.workload_name}", times=1)
        app.workload()
        app.relabel(queue="second", priority="high")
        eventually(lambda: held.hits)
        app.reserve()
        assert lab.proxy.release() == [409]
    else:
        app.reserve()
        app.relabel(queue="second", priority="high")

    becomes(lambda: queue_and_priority(app), ("first", "first", 9))
    becomes(lambda: app.status()["currentState"]["message"].endswith("waits for admission checks"), True)
    app.edit(metadata={"annotations": {"another": "look"}})
    app.admit()
    eventually(lambda: app.events("KueueAdmitted"))
    app.reaches("DriverRequested")
    assert [len(app.events(each)) for each in ("KueueQueueChangeIgnored", "KueueAdmissionPending")] == [1, 1]


@pytest.mark.parametrize("reserved", [False, True])
def test_a_removed_label_releases_the_workload_first_and_then_starts_unqueued(lab, reserved):
    app = lab.app(f"freed-{reserved}".lower(), queue="main")
    app.reserve() if reserved else app.workload()
    failing = lab.proxy.inject(Refuse(500), "DELETE", "/workloads/")

    app.relabel(queue=None)
    eventually(lambda: failing.hits >= 2)
    assert app.heads() == []
    lab.proxy.heal()

    app.reaches("DriverRequested")
    assert (app.has_workload(), placements(app)) == (False, [(None, False)])


def test_an_admission_that_overtakes_the_release_is_kept_with_its_flavors(lab):
    app = lab.app("overtaken", queue="main")
    app.workload()
    held = lab.proxy.inject(Hold(), "DELETE", "/workloads/", times=1)
    app.relabel(queue=None)
    eventually(lambda: held.hits)
    app.admit()

    assert lab.proxy.release() == [409]
    app.reaches("DriverRequested")
    assert (app.has_workload(), placements(app)) == (True, ON_SPOT)


def test_flavors_outlast_a_lost_status_a_removed_label_an_edited_flavor_and_a_crash(lab):
    lab.kube.create(flavor("edited"))
    app, cluster = lab.app("kept", queue="main"), lab.cluster("kept", queue="main")
    half_made = lab.cluster("half", queue="main")
    lab.proxy.inject(Refuse(503), "POST", "/configmaps")
    for subject in (app, cluster, half_made):
        lose_status_writes(lab, subject)
        subject.admit("edited")
    eventually(lambda: [len(each.heads()) for each in (app, cluster, half_made)] == [1, 2, 2])
    lab.crash()
    lab.kube.request("DELETE", "/apis/apps/v1/namespaces/default/statefulsets/half-worker")
    before = [app.heads(), cluster.heads()]
    for subject in (app, cluster, half_made):
        subject.relabel(queue=None)
    lab.kube.patch(
        RESOURCE_FLAVOR, "edited", {"spec": {"nodeLabels": {"pool": "other"}, "tolerations": None}}
    )

    lab.process.start()

    for subject, state in (
        (app, "DriverRequested"),
        (cluster, "RunningHealthy"),
        (half_made, "RunningHealthy"),
    ):
        subject.reaches(state)
        assert (subject.has_workload(), placements(subject)) == (True, ON_SPOT)
    assert [app.heads(), cluster.heads()] == before


@pytest.mark.parametrize("kind", STARTED)
def test_a_selector_that_conflicts_with_a_flavor_is_a_scheduling_failure_before_pods_exist(lab, kind):
    pod = {"spec": {"nodeSelector": {"pool": "fixed"}}}
    spec = (
        {"executorSpec": {"podTemplateSpec": pod}}
        if kind == "app"
        else {"workerSpec": {"statefulSetSpec": {"template": pod}}}
    )
    subject = getattr(lab, kind)(f"clash-{kind}", queue="main", **spec)
    subject.admit()

    message = subject.reaches("SchedulingFailure")["message"]
    assert "nodeSelector pool is 'fixed' in the pod template but 'spot' in ResourceFlavor spot" in message
    eventually(lambda: not subject.has_workload())
    assert subject.heads() == []


def test_a_conflict_after_pods_exist_is_only_an_event(lab):
    app = lab.app("clash-later", queue="main")
    app.admit()
    becomes(app.states, ["Submitted", "DriverRequested"])
    driver = app.heads()
    lab.crash()
    app.edit(spec={"sparkConf": {"spark.kubernetes.node.selector.pool": "fixed"}})

    lab.process.start()

    assert "ResourceFlavor spot" in eventually(lambda: app.events("KueueFlavorConflict"))[0]
    assert (app.states(), app.heads(), placements(app)) == (["Submitted", "DriverRequested"], driver, ON_SPOT)


def test_eviction_stops_the_pods_then_releases_the_quota_and_requeues(lab):
    app = lab.app("evicted", ALONE, queue="main")
    app.admit()
    app.report()
    becomes(lambda: conditions(app.workload()).get("PodsReady"), "True/Started")

    old = app.declare(Evicted="Preempted")
    eventually(lambda: app.heads()[0]["metadata"]["deletionTimestamp"])
    assert "Preempted" in eventually(lambda: app.events("Suspended"))[0]
    assert app.workload() == old
    lab.kube.delete(POD, "evicted-0-driver")

    eventually(lambda: app.workload()["metadata"]["uid"] != old["metadata"]["uid"])
    app.admit()
    becomes(lambda: [each["metadata"]["name"] for each in app.heads()], ["evicted-1-driver"])
    assert app.status()["currentAttemptSummary"]["attemptInfo"]["restartCounter"] == 0


def test_an_eviction_with_a_backoff_gives_the_quota_back_at_once(lab):
    cluster = lab.cluster("backing-off", queue="main")
    cluster.admit()
    cluster.reaches("RunningHealthy")

    backoff = {"count": 1, "requeueAt": "2100-01-01T00:00:00Z"}
    cluster.declare({"requeueState": backoff}, Evicted="PodsReadyTimeout")

    becomes(lambda: "admission" in cluster.workload()["status"], False)
    assert (cluster.heads(), cluster.workload()["status"]["requeueState"]) == ([], backoff)
    eventually(lambda: "queued again at 2100" in cluster.status()["currentState"]["message"])


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_retained_application_finishes_its_workload(lab, phase):
    app = lab.app(phase.lower(), queue="main", applicationTolerations={"resourceRetainPolicy": "Always"})
    app.admit()
    app.report(phase)

    app.reaches("TerminatedWithoutReleaseResources")
    assert conditions(app.workload())["Finished"] == f"True/{phase}"
    assert app.reaches(phase)["lastObservedDriverStatus"]["phase"] == phase


def test_a_required_label_makes_its_removal_no_way_round_the_quota(lab):
    lab.crash()
    lab.process.command.append("--spark-require-queue")
    lab.process.start()
    try:
        app = lab.app("required", queue="main")
        app.workload()
        app.relabel(queue=None)

        becomes(lambda: app.status()["currentState"]["message"], f"It waits for the label {QUEUE_LABEL}")
        assert (app.has_workload(), app.heads()) == (False, [])
        app.relabel(queue="main")
        app.admit()
        app.reaches("DriverRequested")
    finally:
        lab.crash()
        lab.process.command.pop()
        lab.process.start()
