"""Audits of `moorage run scheduler` on a real API server."""

import signal
from types import SimpleNamespace

import pytest

from moorage.lab.proxy import FaultProxy, Hold, Refuse
from moorage.model.kinds import POD
from tests.audit.samples import blamed, cores
from tests.e2e.harness import becomes
from tests.fixtures import eventually
from tests.scheduler.cluster import queue


@pytest.fixture
def scheduler(cluster, proxy, start):
    cluster.configure(queue("a", cpu=4))
    cluster.node("n1", cpu=8)
    cluster.app("etl", 2)
    scheduler = start()
    becomes(lambda: charged(scheduler), {"etl-0": False, "etl-1": False})
    return scheduler


@pytest.fixture
def live(scheduler, plane):
    """The scheduler is behind the proxy, and the audit is not."""
    return "--url", scheduler.url, "--kubeconfig", plane.kubeconfig, "--gap", "0.1"


def charged(scheduler):
    """Return whether each allocation is in flight."""
    return {
        each["allocationTags"]["kubernetes.io/meta/podName"]: each.get("inFlight", False)
        for each in scheduler.get("node/n1").get("allocations", ())
    }


def test_a_settled_scheduler_passes_every_oracle_and_the_audit_only_lists(audit, scheduler, plane):
    with FaultProxy(plane) as own:
        report = audit.report("--url", scheduler.url, "--kubeconfig", own.kubeconfig, "--gap", "0.1")

    assert (report["looks"], set(report["oracles"].values())) == (2, {"passed"})
    assert cores(report) == {"root": (2, 2), "root.a": (2, 2)}
    asked = [f"{each.method} {each.path.partition('?')[0]}" for each in own.requests]
    assert asked == ["GET /api/v1/pods", "GET /api/v1/nodes"] * 2


def test_work_in_flight_at_either_look_is_not_drift(audit, live, scheduler, cluster, proxy, monkeypatch):
    proxy.inject(Hold(), "POST", "/binding$")
    cluster.pod("first")
    eventually(lambda: proxy.seen("POST", "/first/binding$"))
    between = []

    def sleep(seconds):
        if not between:
            between.append(proxy.release())
            cluster.pod("second")
            cluster.kube.delete(POD, "etl-0", grace_seconds=0)
            becomes(lambda: charged(scheduler), {"etl-1": False, "first": False, "second": True})

    monkeypatch.setattr("moorage.lab.audit.run.time", SimpleNamespace(sleep=sleep))
    report = audit.report(*live)

    assert (between, report["findings"], report["changing"]) == ([[201]], [], 3)


def test_what_stays_wrong_between_the_looks_is_drift(audit, live, cluster, proxy):
    proxy.inject(Hold(), "POST", "/binding$")
    cluster.pod("stuck")
    eventually(lambda: proxy.seen("POST", "/stuck/binding$"))
    proxy.silence_watches("pods")
    cluster.kube.delete(POD, "etl-0", grace_seconds=0)
    cluster.pod("unseen", app="etl", node="n1")

    found = blamed(audit.report(*live))

    assert found["leaked"] == {"Pod default/etl-0", "Pod default/stuck"}
    assert found["missing"] == {"Pod default/unseen"}


def test_a_cluster_or_a_scheduler_that_cannot_be_read_is_one_line(audit, scheduler, proxy):
    arguments = "--url", scheduler.url, "--kubeconfig", proxy.kubeconfig

    proxy.inject(Refuse(403, "nodes is forbidden"), "GET", "/nodes")
    assert "cannot list nodes" in audit.error(*arguments)

    scheduler.signal(signal.SIGTERM)
    scheduler.wait_for_clean_exit()
    assert "Connection refused" in audit.error(*arguments)
