"""The switch on a real API server, from the state that a running YuniKorn 1.9 was recorded in."""

import json
import signal

import pytest
from playwright.sync_api import expect

from moorage.lab import kueue_manifests, manifests, spark_manifests
from moorage.model.kinds import CONFIG_MAP, EVENT, LEASE, POD
from moorage.scheduler.stamps import Stamp
from tests.chart import accounts
from tests.e2e.harness import becomes
from tests.e2e.rbac import NAMESPACE
from tests.e2e.test_serving import fetch
from tests.fixtures import eventually, kueue_crds, spark_crds
from tests.gangs.builders import placeholders
from tests.scheduler.cluster import queue
from tests.web.described import check
from tests.web.recordings import comparable, healthy_cluster, recorded, samples, without

STAMPS = set(Stamp("root", "", "", "", "").annotations())


@pytest.fixture(autouse=True)
def no_lease_is_left(kube):
    yield
    kube.delete_many(LEASE, kube.list(LEASE, NAMESPACE))


@pytest.fixture
def healthy(cluster, data):
    """The recorded cluster, and the queues that YuniKorn reported for it."""
    text, objects = healthy_cluster(data)
    cluster.configure(text=text)
    for obj in objects:
        cluster.kube.create(obj)
        if obj["kind"] == "Pod":
            cluster.kube.patch(POD, obj["metadata"]["name"], {"status": obj["status"]}, subresource="status")
    (queues,) = json.loads((data / "yunikorn-1.9/healthy/statedump.json").read_text())["queues"]
    return queues


def assert_reads_as_yunikorn(process, queues, data):
    assert comparable(process.get("queues")) == comparable(queues)
    totals = ("nodeID", "capacity", "allocated", "occupied", "available", "utilized")
    ours, theirs = (
        sorted(([node.get(each) for each in totals] for node in nodes), key=lambda row: row[0])
        for nodes in (process.get("nodes"), recorded(data, "partition/default/nodes"))
    )
    assert ours == theirs
    for route in ("usage/users", "usage/groups"):
        assert comparable(process.get(route)) == comparable(recorded(data, f"partition/default/{route}"))


def writes(proxy):
    return [each for each in proxy.requests if each.method != "GET"]


def test_a_dry_run_follows_yunikorn_lists_the_gaps_and_sends_only_reads(
    healthy, cluster, kube, plane, proxy, run, visit, data, tmp_path
):
    components = ("scheduler", "kueue", "spark")
    with kueue_crds(kube), spark_crds(kube):
        steps = {"spark.kubernetes.driver.pod.featureSteps": "com.example.Step"}
        for each in (
            kueue_manifests.flavor(),
            kueue_manifests.flavor("racks", topologyName="racks", nodeLabels={"rack": "a"}),
            kueue_manifests.cluster_queue("main", cpu=4),
            kueue_manifests.local_queue("main"),
            kueue_manifests.workload("fits", "main"),
            spark_manifests.application("plain"),
            spark_manifests.application("steps", steps),
        ):
            kube.create(each)
        reader = accounts.kubeconfig(proxy, kube, tmp_path, *components, dryRun=True)
        dry = run(reader, *components, "--dry-run")
        assert_reads_as_yunikorn(dry, healthy, data)

        cluster.driver("gang", manifests.task_group("executors", 2), queue="root.adhoc")
        placeholders(cluster, "gang", "executors", ["", ""])
        kube.bind("tg-gang-executors-0", "n1")
        becomes(lambda: (dry.cores("root.adhoc"), dry.cores("root.adhoc", "pendingResource")), (1.5, 2))
        assert dry.audit(plane)[0] == []

        def listed():
            items = json.loads(dry.text("/moorage/v1/unsupported"))["items"]
            return [(each["component"], each["reason"], each["examples"]) for each in items]

        proxy.corrupt("garbled")
        cluster.pod("garbled")
        gaps = [
            ("kueue", "NotServed", ["racks"]),
            ("scheduler", "Unreadable", ["default/garbled"]),
            ("spark", "SpecRefused", ["default/steps"]),
        ]
        becomes(listed, gaps)
        becomes(lambda: dry.log.count("unsupported: "), len(gaps))
        assert "unsupported: SparkApplication default/steps: Its next attempt would fail" in dry.log
        reply = fetch(dry, "/moorage/v1/unsupported?q=RACKS")
        check("/moorage/v1/unsupported", reply)
        assert json.loads(reply.text)["total"] == 1
        metrics = samples(dry.text("/metrics"))
        assert metrics["kueue_pending_workloads", "main", "active"] == 1
        assert metrics["moorage_rival_binds_total",] == 0
        assert not [name for name in metrics if name[0] == "moorage_leader"]

        page = visit(dry.url)
        expect(page.get_by_text("This is a dry run.")).to_be_visible()
        page.get_by_role("link", name="See what it does not support").click()
        expect(page.locator("tbody tr")).to_have_count(len(gaps))
        expect(page.locator("tbody tr").last).to_contain_text("featureSteps")
        page.close()
        dry.signal(signal.SIGTERM)
        dry.wait_for_clean_exit()

    assert len(proxy.requests) > 50
    assert (writes(proxy), [each.path for each in proxy.requests if each.status == 403]) == ([], [])
    # The client refuses any write, so it could be hiding a controller that tries.
    assert "not sent" not in dry.log


def test_the_takeover_only_stamps_running_pods_and_reads_as_yunikorn_did(
    healthy, cluster, kube, plane, proxy, token, run, data, tmp_path
):
    before = cluster.pods()
    scheduler = run(accounts.kubeconfig_with(proxy, token, tmp_path / "kubeconfig"), "scheduler")
    running = ("etl-0", "etl-1", "etl-2", "query", "loose")
    becomes(
        lambda: [cluster.stamp(each) for each in running],
        ["root.etl.daily"] * 3 + ["root.adhoc", "root.default"],
    )
    becomes(lambda: cluster.state("etl-3"), "QuotaExceeded")

    assert_reads_as_yunikorn(scheduler, healthy, data)
    assert scheduler.audit(plane)[0] == []
    after = cluster.pods()
    assert after["foreign"] == before["foreign"]
    for name in running:
        now, then = (
            without(pods[name], "resourceVersion", "managedFields", *STAMPS) for pods in (after, before)
        )
        then["metadata"].setdefault("annotations", {})
        assert now == then
    to_pods = sorted(
        (each.method, each.path.partition("/pods/")[2]) for each in writes(proxy) if "/pods" in each.path
    )
    assert to_pods == sorted(("PATCH", each) for each in (*running, "etl-3/status"))
    assert "BoundByAnother" not in scheduler.log

    cluster.finish("etl-0")
    eventually(lambda: cluster.state("etl-3") in ("n1", "n2"))


def test_gangs_are_taken_over_a_rival_is_reported_and_the_way_back_is_clear(
    cluster, kube, plane, token, run, visit, tmp_path
):
    cluster.configure(queue("a"), queue("full", cpu=1))
    cluster.node("n1", cpu=4)
    cluster.driver("begun", manifests.task_group("executors", 2), node="n1")
    cluster.pod("begun-0", app="begun", node="n1", annotations=manifests.gang(member_of="executors"))
    placeholders(cluster, "begun", "executors", ["n1"])
    cluster.driver("half", manifests.task_group("executors", 1))
    placeholders(cluster, "half", "driver", ["n1"])
    placeholders(cluster, "half", "executors", [""])
    scheduler = run(accounts.kubeconfig_with(plane, token, tmp_path / "kubeconfig"), "scheduler")

    becomes(cluster.states, {"begun": "n1", "begun-0": "n1", "half": "Unschedulable"})
    becomes(lambda: (scheduler.holds("begun"), scheduler.cores(), len(cluster.signals())), (["n1"], 3, 1))
    cluster.pod("begun-1", app="begun", annotations=manifests.gang(member_of="executors"))
    cluster.pod("pinned", node="n1", cpu="1m")
    becomes(lambda: (cluster.state("begun-1"), cluster.stamp("pinned")), ("n1", "root.a"))
    assert "BoundByAnother" not in scheduler.log

    stolen = cluster.pod("stolen", queue="root.full", cpu=2)
    becomes(lambda: cluster.state("stolen"), "QuotaExceeded")
    kube.bind("stolen", "n1")
    assert cluster.event(stolen, "BoundByAnother")[0] == "Warning"
    assert "Something else has bound this pod to node n1" in scheduler.log
    assert samples(scheduler.text("/metrics"))["moorage_rival_binds_total",] == 1
    expect(visit(scheduler.url).locator(".banner")).to_contain_text("default/stolen to node n1")

    scheduler.signal(signal.SIGTERM)
    scheduler.wait_for_clean_exit()
    assert not kube.get(LEASE, "moorage-scheduler", NAMESPACE)["spec"].get("holderIdentity")
    # YuniKorn would schedule no signal pod, and finds every real pod where it was.
    assert {each["spec"]["schedulerName"] for each in cluster.signals()} == {"moorage"}
    running = dict.fromkeys(("begun", "begun-0", "begun-1", "pinned", "stolen"), "n1")
    assert (cluster.states(), cluster.terminating()) == (running | {"half": "Unschedulable"}, set())


def test_a_canary_leads_beside_the_main_scheduler_under_the_charts_roles(
    cluster, kube, plane, token, run, tmp_path
):
    cluster.configure(queue("a", cpu=1))
    cluster.node("n1")
    main = run(accounts.kubeconfig_with(plane, token, tmp_path / "kubeconfig"), "scheduler")
    account = accounts.kubeconfig(plane, kube, tmp_path, "scheduler", scheduler={"names": ["trial"]})
    canary = run(account, "scheduler", "--scheduler-name", "trial")
    ours, _ = cluster.app("trial", 2, scheduler="trial")
    cluster.app("main", 1)

    becomes(cluster.states, {"main-0": "n1", "trial-0": "n1", "trial-1": "QuotaExceeded"})
    assert (main.cores(), canary.cores()) == (1, 1)
    assert names(kube, LEASE) == {"moorage-scheduler", "moorage-scheduler-trial"}
    saved = {"moorage-last-good-config", "moorage-last-good-config-trial"}
    becomes(lambda: names(kube, CONFIG_MAP), {"yunikorn-configs", *saved})
    (event,) = eventually(lambda: kube.list(EVENT, fields=f"regarding.uid={ours['metadata']['uid']}"))
    assert event["reportingController"] == "trial"
    assert canary.audit(plane)[0] == []
    assert "HTTP 4" not in canary.log


def names(kube, kind):
    return {each["metadata"]["name"] for each in kube.list(kind, NAMESPACE)}
