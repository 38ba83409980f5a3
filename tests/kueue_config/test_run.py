"""`moorage run kueue` as a process."""

import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

from moorage.kueue.crds import definitions
from moorage.lab import crds, kueue_manifests
from moorage.lab.controlplane.components import http_get
from moorage.lab.proxy import FaultProxy, Refuse
from tests.fixtures import eventually, kueue_crds

HEAD = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n"


def command(server, *arguments):
    options = ["--kubeconfig", server.kubeconfig, "--listen", "127.0.0.1:0", "--no-leader-elect"]
    return ["-m", "moorage", "run", *arguments, *options]


def refusal(plane, *arguments):
    done = subprocess.run(
        [sys.executable, *command(plane, *arguments)], capture_output=True, text=True, timeout=30
    )
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    return done.stderr.splitlines()[-1]


@contextmanager
def running(server, log, *arguments):
    """Give the URL. The log also lists every import."""
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, "-X", "importtime", *command(server, *arguments)], stderr=file
        )
    try:
        yield eventually(lambda: re.search(r"serving on (http://[0-9.:]+)", log.read_text()))[1]
        process.terminate()
        assert process.wait(15) == 0
    finally:
        process.kill()
        process.wait()


def test_alone_it_serves_probes_and_metrics_and_loads_nothing_of_the_scheduler(plane, kube, tmp_path):
    config, log = tmp_path / "kueue.yaml", tmp_path / "log"
    config.write_text(
        HEAD + "multiKueue: {origin: here}\nresources: {excludeResourcePrefixes: [example.com/]}"
    )
    pods = kueue_manifests.pod_set(requests={"cpu": 1, "example.com/free": 1})
    with kueue_crds(kube), running(plane, log, "kueue", "--kueue-config", config) as url:
        eventually(lambda: http_get(f"{url}/readyz"))
        kube.create_many([kueue_manifests.flavor(), kueue_manifests.cluster_queue("q", cpu=1)])
        kube.create_many([kueue_manifests.local_queue("q"), kueue_manifests.workload("w", "q", pods)])

        eventually(
            lambda: b'kueue_admitted_active_workloads{cluster_queue="q"} 1.0' in http_get(f"{url}/metrics")
        )
        assert http_get(f"{url}/healthz") == b"ok\n"
        with pytest.raises(OSError, match="404"):
            http_get(f"{url}/ws/v1/partitions")

    assert "multiKueue is not served" in log.read_text()
    assert "moorage.kueue.settings" in log.read_text()
    assert re.findall(r"numpy|moorage\.scheduler|moorage\.lab", log.read_text()) == []


def test_with_the_scheduler_it_serves_both(plane, kube, tmp_path):
    with kueue_crds(kube), running(plane, tmp_path / "log", "kueue", "scheduler") as url:
        eventually(lambda: http_get(f"{url}/readyz"))

        assert b"default" in http_get(f"{url}/ws/v1/partitions")
        assert re.search(rb"(?s)yunikorn_scheduler_node.*kueue_pending_workloads", http_get(f"{url}/metrics"))


def test_missing_crds_are_named_with_the_way_to_install_them(plane, kube):
    assert refusal(plane, "kueue").count(".kueue.x-k8s.io") == 7

    present = definitions()
    old = next(each for each in present if each["spec"]["names"]["kind"] == "Cohort")
    old["spec"]["versions"][0]["name"] = "v1beta1"
    crds.install(kube, present)
    try:
        assert refusal(plane, "scheduler", "kueue") == (
            "moorage: these CRDs are missing or do not serve v1beta2: cohorts.kueue.x-k8s.io; "
            "install them with `moorage crds kueue | kubectl apply -f -`"
        )
    finally:
        crds.uninstall(kube, present)


def test_an_api_server_that_is_down_is_waited_for(plane, tmp_path):
    log = tmp_path / "log"
    with FaultProxy(plane) as proxy:
        proxy.inject(Refuse(503))
        with running(proxy, log, "kueue") as url:
            eventually(lambda: "cannot look for Kueue's CRDs, will retry" in log.read_text())

            assert http_get(f"{url}/healthz") == b"ok\n"
            with pytest.raises(OSError, match="503"):
                http_get(f"{url}/readyz")


def test_a_bad_configuration_is_one_line_and_exit_status_2(plane, tmp_path):
    config = tmp_path / "kueue.yaml"
    assert refusal(plane, "kueue", "--kueue-config", config).endswith("kueue.yaml: No such file or directory")

    config.write_text(HEAD + "waitForPodsReady: {timeout: soon}")
    assert "kueue.yaml: waitForPodsReady.timeout: 'soon'" in refusal(plane, "kueue", "--kueue-config", config)
    assert "needs the component kueue" in refusal(plane, "scheduler", "--kueue-config", config)
