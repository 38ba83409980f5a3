import sys

import pytest

from moorage.cli.main import main
from moorage.lab import manifests
from moorage.model.kinds import CONFIG_MAP, POD
from tests.access.harness import QUICK
from tests.chart.helm import NAMESPACE, render
from tests.dashboard.conftest import browser, visit
from tests.failover.harness import WITH_AUTH, Stage
from tests.fixtures import eventually
from tests.scheduler.cluster import queue, queue_file

__all__ = ["browser", "visit"]


@pytest.fixture
def moorage(monkeypatch, capsys):
    """Run the command in this process, and return its status, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["moorage", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def stage(plane, tmp_path_factory):
    """A queue with one pod that runs and one that waits, and `stage.viewer`, who may read about them."""
    with Stage(plane, tmp_path_factory.mktemp("access")) as stage:
        stage.callback(lambda: stage.kube.delete_many(CONFIG_MAP, stage.kube.list(CONFIG_MAP, NAMESPACE)))
        data = {"queues.yaml": queue_file(queue("a", cpu=2))}
        stage.kube.create(manifests.config_map("yunikorn-configs", data, namespace=NAMESPACE))
        stage.add(manifests.node("n1", cpu=8), "nodes")
        for name in ("runs", "waits"):
            stage.add(manifests.pod(name, app="etl", queue="root.a", cpu=2), "pods")
        stage.kube.ensure(manifests.namespace("moorage-access"))
        stage.viewer = stage.account("moorage-viewer", "moorage-access")
        stage.grant(stage.viewer, render(**WITH_AUTH)["ClusterRole", "moorage-viewer"]["rules"])
        yield stage


@pytest.fixture(scope="module")
def guarded(stage):
    """A scheduler that asks for tokens, and remembers no verdict for long."""
    replica = stage.start("scheduler", "--auth", "kubernetes", values=WITH_AUTH, limits=QUICK)
    replica.wait_until_ready()
    eventually(lambda: stage.kube.get(POD, "runs")["spec"].get("nodeName"))
    eventually(lambda: stage.kube.get(POD, "waits")["status"].get("conditions"))
    return replica
