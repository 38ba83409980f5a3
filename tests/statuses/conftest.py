import sys
from types import SimpleNamespace

import pytest

from moorage.cli.main import main
from moorage.lab import kueue_manifests as make
from moorage.model.kinds import CONFIG_MAP, NODE, POD, Kind
from moorage.spark.blueprint import NETWORK_POLICY, SERVICE
from tests.chart import accounts
from tests.chart.helm import NAMESPACE
from tests.e2e.harness import Cluster, SchedulerProcess
from tests.fixtures import kueue_crds, spark_crds
from tests.kueue_e2e.harness import KueueProcess
from tests.scheduler.cluster import queue
from tests.spark_e2e.harness import SparkProcess
from tests.statuses.apart import JOB, Apart

ROLE_BINDING = Kind("ClusterRoleBinding", "rbac.authorization.k8s.io/v1", "clusterrolebindings")


@pytest.fixture(scope="module")
def apart(plane, tmp_path_factory):
    """The three components as three processes, each under its own account. Tests use names of their own."""
    folder = tmp_path_factory.mktemp
    with plane.client() as kube, kueue_crds(kube), spark_crds(kube):
        # The Spark operator has only its own permissions, to show what is said without these.
        binding = {
            "metadata": {"name": "moorage-viewing"},
            "subjects": [{"kind": "ServiceAccount", "name": "moorage-kueue", "namespace": NAMESPACE}],
            "roleRef": {"kind": "ClusterRole", "name": "moorage-explain"},
        }
        kube.create({"apiVersion": ROLE_BINDING.api_version, "kind": ROLE_BINDING.name, **binding})
        cluster, home = Cluster(kube), folder("scheduler")
        kubeconfig = accounts.kubeconfig(plane, kube, home, "scheduler")
        cluster.configure(queue("a"), queue("small", cpu=3), queue("tiny", cpu=1))
        cluster.node("n1", cpu=64, memory="256Gi")
        kube.create(make.flavor())
        scheduler = SchedulerProcess(kubeconfig, home / "log")
        try:
            with (
                KueueProcess(plane, kube, folder("kueue")) as kueue,
                SparkProcess(plane, kube, folder("spark")) as spark,
            ):
                kueue.start()
                spark.start()
                scheduler.wait_until_serving()
                scheduler.wait_until_ready()
                yield Apart(kube, scheduler, kueue, spark)
                kueue.assert_nothing_was_rejected()
                spark.assert_nothing_was_rejected()
        finally:
            scheduler.kill()
            kube.delete(ROLE_BINDING, "moorage-viewing")
            for pod in kube.list(POD):
                kube.patch(POD, pod["metadata"]["name"], {"metadata": {"finalizers": None}})
            for kind in (JOB, POD, NODE, SERVICE, NETWORK_POLICY):
                kube.delete_many(kind, kube.list(kind, fields="metadata.name!=kubernetes"))
            kube.delete_many(CONFIG_MAP, kube.list(CONFIG_MAP, fields="metadata.namespace!=kube-system"))
        assert "Traceback" not in scheduler.log


@pytest.fixture
def moorage(monkeypatch, capsys):
    """The command, run in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["moorage", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run
