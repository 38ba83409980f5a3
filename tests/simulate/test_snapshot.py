import json

import pytest

from moorage.lab import manifests
from moorage.lab.manifests import node, pod
from moorage.model.kinds import NODE, POD
from moorage.scheduler.stamps import QUEUE
from tests.simulate.conftest import a_queue, outcomes

THEN = "2026-03-01T10:00:00Z"


def a_pod(name, queue="root.a", *, on="", owned=False, meta={}, **fields):  # noqa: B006
    made = pod(name, queue=queue, app=name, node=on, annotations={QUEUE: queue} if on else {}, **fields)
    owners = [{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": "job", "controller": True}]
    made["metadata"] |= {"creationTimestamp": THEN, "ownerReferences": owners * owned, **meta}
    return made


def test_a_raised_maximum_starts_the_pods_that_it_has_room_for(simulate):
    snapshot = simulate.snapshot(node("n"), a_pod("runs", on="n"), a_pod("next"), a_pod("then", cpu=2))
    configs = (*simulate.config(a_queue("a", most=1)), *simulate.config(a_queue("a", most=2)))

    before, after = simulate.report(*snapshot, *configs)["runs"]

    waits = ("waits", "QuotaExceeded")
    assert outcomes(before["waiting_now"]) == {"next": waits, "then": waits}
    assert outcomes(after["waiting_now"]) == {"next": ("starts", ""), "then": waits}
    cpu = after["total"]["resources"]["cpu"]
    assert (cpu["start"], cpu["end"], cpu["utilisation"]) == (1000, 2000, 0.5)


def test_a_new_guarantee_preempts_and_only_an_owned_pod_comes_back(simulate):
    victims = (a_pod("bare", on="n", cpu=2), a_pod("owned", on="n", cpu=2, owned=True))
    snapshot = simulate.snapshot(node("n"), *victims, a_pod("asker", "root.b", cpu=4))

    run = simulate.run(*snapshot, *simulate.config(a_queue("a"), a_queue("b", guaranteed=4)))

    assert outcomes(run.running_now) == {
        "bare": ("preempted", ""),
        "owned": ("preempted, then waits", "Unschedulable"),
    }
    # The delay and the grace period.
    assert run.queues["root.b"]["wait"]["max"] == 60


def test_running_pods_are_told_of_a_removed_queue_and_a_lowered_maximum(simulate):
    snapshot = simulate.snapshot(node("n"), a_pod("over", on="n", cpu=2), a_pod("left", "root.b", on="n"))

    run = simulate.run(*snapshot, *simulate.config(a_queue("a", most=1)))

    over, left = (group["message"] for group in run.running_now)
    assert over == "Queue root.a is above its maximum"
    assert left.startswith("Its queue has left the configuration, and drains.")


def test_a_terminating_pod_keeps_its_room_until_its_deadline(simulate):
    leaving = a_pod("leaving", on="n", cpu=4, meta={"deletionTimestamp": "2026-03-01T10:00:25Z"})

    assert simulate.run(*simulate.snapshot(node("n"), leaving, a_pod("next"))).total["wait"]["max"] == 25


def test_another_schedulers_pods_take_room_and_can_be_taken_over(simulate):
    others = (a_pod("runs", on="n", cpu=3, scheduler="other"), a_pod("theirs", scheduler="other"))
    snapshot = simulate.snapshot(node("n"), *others, a_pod("ours", cpu=2))

    assert outcomes(simulate.run(*snapshot).waiting_now) == {"ours": ("waits", "Unschedulable")}
    taken = simulate.run(*snapshot, "--scheduler-name", "other")
    assert outcomes(taken.waiting_now)["theirs"] == ("starts", "")


@pytest.mark.parametrize(
    "bad",
    [
        a_pod("bad", cpu="lots"),
        a_pod("bad", priority="high"),
        a_pod("bad", meta={"creationTimestamp": "9999-12-31T23:59:59Z"}),
        a_pod("bad", on="n", meta={"deletionTimestamp": "9999-12-31T23:59:59Z"}),
        a_pod("good"),
        node("bad", cpu="lots"),
        7,
    ],
)
def test_one_bad_object_is_named_and_costs_only_itself(simulate, bad):
    report = simulate.report(*simulate.snapshot(node("n"), a_pod("good"), bad))

    assert outcomes(report["runs"][0]["waiting_now"]) == {"good": ("starts", "")}
    assert "Objects that cannot be read (1) are left out: item 3" in report["notes"][-1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('{"items": [', "is not a list of pods and nodes"),
        (json.dumps({"items": [node("n"), a_pod("bad", cpu="lots")]}), "can be read, such as item 2 (bad)"),
        ('{"items": []}', "there are no nodes"),
        ('{"items": [], "metadata": {"continue": "x"}}', "one page of a longer list"),
        ("NAME  READY\nweb   1/1\n", "is not a list of pods and nodes"),
    ],
)
def test_a_bad_snapshot_is_refused_with_its_cause(simulate, content, message):
    assert message in simulate.error("--snapshot", simulate.file(content))


def test_a_cluster_with_no_pods_has_a_report(simulate, tmp_path):
    done = simulate(*simulate.snapshot(node("n")), "--html", tmp_path / "page.html")

    assert (done.status, done.out.splitlines()[0]) == (0, "A snapshot of 0 pods on 1 node")


def test_yunikorns_recorded_cluster_comes_out_as_it_was_recorded(simulate, data):
    folder = data / "yunikorn-1.9/healthy"

    run = simulate.run("--snapshot", folder / "cluster.json", "--config", folder / "queues.yaml")

    assert outcomes(run.waiting_now) == {"etl-3": ("waits", "QuotaExceeded")}
    used = {path: it["resources"]["cpu"]["end"] for path, it in run.queues.items()}
    assert used == {"root.adhoc": 500, "root.default": 1000, "root.etl": 3000, "root.etl.daily": 3000}


def test_the_lists_of_a_real_api_server_serve_as_nodes_and_pods(simulate, kube):
    kube.ensure(manifests.namespace("default"))
    kube.create(node("n"))
    # Admission taints a new node until a controller has seen it ready.
    kube.patch(NODE, "n", {"spec": {"taints": None}})
    kube.create_many([pod("runs", cpu=2, node="n"), pod("fits", cpu=2), pod("wide", cpu=3)])
    nodes, pods = (
        simulate.file(json.dumps(kube.request("GET", f"/api/v1/{it.plural}"))) for it in (NODE, POD)
    )

    run = simulate.run("--nodes", nodes, "--pods", pods)

    assert outcomes(run.running_now + run.waiting_now) == {
        "runs": ("keeps running", ""),
        "fits": ("starts", ""),
        "wide": ("waits", "Unschedulable"),
    }
