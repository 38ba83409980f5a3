import pytest

from tests.chart.accounts import kubeconfig_with
from tests.e2e.harness import Cluster, SchedulerProcess
from tests.e2e.rbac import service_account_token


@pytest.fixture(scope="session")
def token(plane):
    with plane.client() as kube:
        return service_account_token(kube)


@pytest.fixture
def cluster(kube, token):
    cluster = Cluster(kube)
    yield cluster
    for extra in cluster.extras:
        kube.delete(*extra)


@pytest.fixture
def start(plane, kube, token, tmp_path, request):
    """Start a scheduler under its service account, behind the proxy if the test has one."""
    server = request.getfixturevalue("proxy") if "proxy" in request.fixturenames else plane
    kubeconfig = kubeconfig_with(server, token, tmp_path / "kubeconfig")
    started = []

    def start(ready=True, env=None):
        scheduler = SchedulerProcess(kubeconfig, tmp_path / f"scheduler-{len(started)}.log", env)
        started.append(scheduler)
        scheduler.wait_until_serving()
        if ready:
            scheduler.wait_until_ready()
        return scheduler

    yield start
    for scheduler in started:
        scheduler.kill()
    logs = "".join(scheduler.log for scheduler in started)
    print(logs)
    assert "Traceback" not in logs
