import os

import pytest

from moorage.lab.controlplane.processes import Process
from tests.dashboard.conftest import browser, visit
from tests.e2e.conftest import cluster, token
from tests.e2e.harness import MOORAGE, SchedulerProcess
from tests.e2e.rbac import NAMESPACE

__all__ = ["browser", "cluster", "token", "visit"]


class Elected(SchedulerProcess):
    """It takes its Lease, as one in a cluster does."""

    def __init__(self, kubeconfig, log_file, *arguments):
        options = ("--kubeconfig", kubeconfig, "--namespace", NAMESPACE, "--listen", "127.0.0.1:0")
        self._process = Process("scheduler", [*MOORAGE, "run", *arguments, *options], log_file, os.environ)


@pytest.fixture
def run(tmp_path):
    """Start `moorage run` with a kubeconfig and arguments, and wait until it is ready."""
    started = []

    def start(kubeconfig, *arguments):
        started.append(Elected(kubeconfig, tmp_path / f"run-{len(started)}.log", *arguments))
        started[-1].wait_until_serving()
        started[-1].wait_until_ready()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        print(process.log)
    assert not any("Traceback" in process.log for process in started)
