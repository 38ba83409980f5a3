import pytest

from moorage.lab.proxy import FaultProxy
from tests.e2e.harness import Cluster
from tests.failover.harness import Stage
from tests.scheduler.cluster import queue


@pytest.fixture
def proxies(plane):
    """One for the first leader, and one for its standby."""
    with FaultProxy(plane) as first, FaultProxy(plane) as second:
        yield first, second


@pytest.fixture
def stage(plane, kube, proxies, tmp_path):
    with Stage(plane, tmp_path) as stage:
        yield stage


@pytest.fixture
def cluster(stage, kube):
    """A large node, a queue `a` of two cores, and a queue `b` with no limit."""
    cluster = Cluster(kube)
    cluster.configure(queue("a", cpu=2), queue("b"))
    cluster.node("n1", cpu=64)
    return cluster
