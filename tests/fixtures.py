"""A real control plane for tests, and a way to wait for it."""

import shutil
import time
from contextlib import contextmanager

import pytest

from moorage.kueue.crds import definitions
from moorage.lab import crds
from moorage.lab.controlplane import ControlPlane
from moorage.lab.kube import KubeError
from moorage.lab.proxy import FaultProxy
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.spark import crds as spark


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """etcd and an API server, shared by the tests of one worker. A test that stops one starts it again."""
    folder = tmp_path_factory.mktemp("plane")
    with ControlPlane(folder) as running:
        yield running
    shutil.rmtree(folder / "etcd")


@pytest.fixture
def kube(plane):
    """A client that removes the pods, nodes and ConfigMaps a test leaves. Namespaces stay: use `ensure`."""
    with plane.client() as client:
        yield client
        plane.check()
        for kind in (POD, NODE):
            client.delete_many(kind, client.list(kind))
        client.delete_many(CONFIG_MAP, client.list(CONFIG_MAP, fields="metadata.namespace!=kube-system"))


@pytest.fixture
def proxy(plane):
    with FaultProxy(plane) as running:
        yield running


@contextmanager
def kueue_crds(kube, data=None):
    """Serve Kueue's API inside the block: by upstream's CRDs if given the `data` folder, else by ours."""
    chosen = crds.read((data / "crds").glob("kueue.x-k8s.io_*.yaml")) if data else definitions()
    try:
        crds.install(kube, chosen)
        yield chosen
    finally:
        crds.uninstall(kube, chosen)


@contextmanager
def spark_crds(kube, data=None):
    """The same for Spark's API."""
    chosen = crds.read((data / "crds").glob("*.spark.apache.org-v1.yaml")) if data else spark.definitions()
    try:
        crds.install(kube, chosen)
        yield chosen
    finally:
        crds.uninstall(kube, chosen)


def eventually(probe, timeout=30, interval=0.05):
    """Return the first true result of `probe()`. A failed assertion, look-up or request means "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        cause = None
        try:
            if result := probe():
                return result
        except (AssertionError, LookupError, KubeError, OSError) as error:
            result = cause = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still {result!r} after {timeout} s") from cause
        time.sleep(interval)
