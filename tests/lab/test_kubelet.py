"""The rules of the simulated nodes, in virtual time."""

from datetime import UTC, datetime

import msgspec
import pytest

from moorage.lab import manifests
from moorage.lab.kubelet import EXIT_CODE, NODES, PODS, RUN_SECONDS, SIMULATED, STOP_SECONDS, Kubelet
from moorage.model.commands import Create, Delete, Patch
from moorage.model.events import Deleted, Outcome, Result, Synced, Upserted
from moorage.model.kinds import LEASE, POD

GPU = "nvidia.com/gpu"


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def upserted(watch, manifest, version="1", **metadata):
    name = manifest["metadata"]["name"]
    manifest["metadata"].update(uid=name, resourceVersion=version, **metadata)
    return Upserted(watch, msgspec.convert(manifest, watch.kind.struct))


def a_node(simulated="true", **options):
    return upserted(NODES, manifests.node("n", labels={SIMULATED: simulated}, **options))


def a_pod(name, *, since=None, phase=None, ready="True", metadata=(), version="1", **options):
    manifest = manifests.pod(name, node="n", **options)
    if since is not None:
        conditions = [{"type": "Ready", "status": ready}]
        manifest["status"] = {"phase": phase or "Running", "startTime": at(since), "conditions": conditions}
    return upserted(PODS, manifest, version, **dict(metadata))


def deleted_at(seconds, grace):
    return {"deletionTimestamp": at(seconds + grace), "deletionGracePeriodSeconds": grace}


def a_kubelet(*events):
    kubelet = Kubelet()
    for event in (*events, Synced(NODES), Synced(PODS)):
        kubelet.observe(event, 0)
    return kubelet


def writes(kubelet, now, kind=POD, budget=100):
    return [command for command in kubelet.decide(now, budget) if command.target.kind == kind]


def verdicts(kubelet, now):
    """Map each pod that is written to its new reason or phase."""
    return {
        command.target.name: "deleted"
        if isinstance(command, Delete)
        else command.body["status"].get("reason", command.body["status"]["phase"])
        for command in writes(kubelet, now)
    }


def test_a_node_that_is_not_marked_is_left_alone():
    assert a_kubelet(a_node(simulated="false"), a_pod("p")).decide(0, 100) == []


def test_nothing_is_admitted_before_all_pods_are_known():
    kubelet = Kubelet()
    for event in (a_node(), Synced(NODES), a_pod("p")):
        kubelet.observe(event, 0)

    assert kubelet.decide(0, 100) == []


@pytest.mark.parametrize(
    ("room", "wanted", "reason"),
    [
        ({"cpu": 3}, {"cpu": 2}, "OutOfcpu"),
        ({"memory": "3Gi"}, {"memory": "2Gi"}, "OutOfmemory"),
        ({"pods": 1}, {}, "OutOfpods"),
        ({"extended": {GPU: 1}}, {"extended": {GPU: 1}}, f"OutOf{GPU}"),
    ],
)
def test_the_pod_that_does_not_fit_is_rejected(room, wanted, reason):
    kubelet = a_kubelet(a_node(**room), a_pod("b", **wanted), a_pod("a", **wanted))

    assert verdicts(kubelet, 0) == {"a": "Running", "b": reason}


def test_running_pods_keep_their_room_across_a_restart_and_ended_ones_do_not():
    kubelet = a_kubelet(
        a_node(cpu=2),
        a_pod("a"),
        a_pod("b"),
        a_pod("running", since=0),
        a_pod("ended", since=0, phase="Succeeded"),
    )

    assert verdicts(kubelet, 0) == {"a": "Running", "b": "OutOfcpu"}


def test_a_start_with_an_unknown_result_holds_its_room_and_is_tried_again():
    kubelet = a_kubelet(a_node(cpu=1), a_pod("b"))
    (start,) = writes(kubelet, 0)

    kubelet.observe(Outcome(start, Result.UNKNOWN), 0)
    kubelet.observe(a_pod("a"), 0)

    assert verdicts(kubelet, 0) == {"a": "OutOfcpu"}
    assert kubelet.next_wakeup() == 1
    assert verdicts(kubelet, 1) == {"b": "Running"}


def test_a_pod_is_not_written_again_until_the_watch_shows_the_last_write():
    kubelet = a_kubelet(a_node(), a_pod("p"))
    (start,) = writes(kubelet, 0)

    kubelet.observe(Outcome(start, Result.SUCCEEDED), 0)

    assert writes(kubelet, 100) == []


def test_a_pod_that_is_gone_frees_its_room():
    kubelet = a_kubelet(
        a_node(cpu=1), a_pod("old", since=0), Deleted(PODS, "default", "old", "old"), a_pod("new")
    )

    assert verdicts(kubelet, 0) == {"new": "Running"}


@pytest.mark.parametrize(("annotations", "phase"), [({}, "Succeeded"), ({EXIT_CODE: "3"}, "Failed")])
def test_a_pod_ends_its_annotated_time_after_its_stored_start(annotations, phase):
    kubelet = a_kubelet(a_node(), a_pod("p", since=100, annotations={RUN_SECONDS: "30", **annotations}))

    assert verdicts(kubelet, 129) == {}
    assert kubelet.next_wakeup() == 130
    assert verdicts(kubelet, 130) == {"p": phase}


@pytest.mark.parametrize("text", ["soon", "-1", "nan", "inf", ""])
def test_a_bad_annotation_fails_only_its_own_pod(text):
    kubelet = a_kubelet(a_node(), a_pod("bad", annotations={RUN_SECONDS: text}), a_pod("good"))

    assert verdicts(kubelet, 0) == {"bad": "InvalidAnnotation", "good": "Running"}


@pytest.mark.parametrize(
    ("annotations", "end"), [({}, 51), ({STOP_SECONDS: "5"}, 55), ({STOP_SECONDS: "99"}, 80)]
)
def test_a_deleted_pod_stops_within_its_grace_and_is_then_removed(annotations, end):
    pod = {"since": 0, "annotations": annotations, "metadata": deleted_at(50, grace=30)}
    kubelet = a_kubelet(a_node(), a_pod("p", **pod))
    assert writes(kubelet, end - 0.5) == []

    (stop,) = writes(kubelet, end)
    kubelet.observe(a_pod("p", phase="Failed", version="2", **pod), end)
    kubelet.observe(Outcome(stop, Result.SUCCEEDED), end)

    assert stop.body["status"]["phase"] == "Failed"
    assert verdicts(kubelet, end) == {"p": "deleted"}


def test_a_pod_that_only_a_finalizer_keeps_is_not_deleted_again():
    kubelet = a_kubelet(a_node(), a_pod("p", since=0, phase="Failed", metadata=deleted_at(5, grace=0)))

    assert writes(kubelet, 10) == []


def test_a_pod_marked_unready_gets_ready_again_and_keeps_its_start():
    (repair,) = writes(a_kubelet(a_node(), a_pod("p", since=60, ready="False")), 600)

    assert repair.body["status"]["startTime"] == "1970-01-01T00:01:00Z"
    assert {each["status"] for each in repair.body["status"]["conditions"]} == {"True"}


def test_a_lease_is_renewed_every_ten_seconds_and_made_again_if_it_goes():
    kubelet = a_kubelet(a_node())
    answers = iter(
        [(Result.REFUSED, 409), (Result.SUCCEEDED, 200), (Result.REFUSED, 404), (Result.SUCCEEDED, 201)]
    )
    sent = []
    for now in range(20):
        for command in writes(kubelet, now, LEASE):
            sent.append((now, type(command)))
            kubelet.observe(Outcome(command, *next(answers)), now)

    assert sent == [(0, Create), (1, Patch), (11, Patch), (12, Create)]


def test_work_beyond_the_budget_waits_for_the_next_call():
    kubelet = a_kubelet(a_node(), *(a_pod(name) for name in "abc"))

    assert [len(kubelet.decide(0, budget)) for budget in (0, 2, 2, 2, 2)] == [0, 2, 2, 1, 0]
