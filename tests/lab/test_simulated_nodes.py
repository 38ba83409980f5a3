"""The simulated nodes on a real API server."""

from ipaddress import ip_address

import pytest

from moorage.lab import manifests
from moorage.lab.controlplane.components import start_kubelet
from moorage.lab.kubelet import EXIT_CODE, RUN_SECONDS, SIMULATED
from moorage.model.kinds import LEASE, NODE, POD
from tests.fixtures import eventually


@pytest.fixture(scope="module", autouse=True)
def kubelet(plane):
    process = start_kubelet(plane)
    yield
    process.stop()


@pytest.fixture(autouse=True)
def node(kube):
    return kube.create(manifests.node("sim", cpu=2, labels={SIMULATED: "true"}))


def status_when(kube, name, phase):
    return eventually(lambda: (status := kube.get(POD, name)["status"])["phase"] == phase and status)


def true_conditions(status):
    return {each["type"] for each in status["conditions"] if each["status"] == "True"}


def test_a_bound_pod_gets_ready_on_loopback_and_one_too_many_is_rejected(kube):
    init = [{"name": "init", "image": "pause"}, {"name": "side", "image": "pause", "restartPolicy": "Always"}]
    kube.create(manifests.pod("first", cpu=2, initContainers=init))
    kube.bind("first", "sim")
    status = status_when(kube, "first", "Running")
    kube.create(manifests.pod("second", node="sim"))

    assert true_conditions(status) == {"PodScheduled", "Initialized", "ContainersReady", "Ready"}
    assert ip_address(status["podIP"]).is_loopback
    assert ip_address(status["hostIP"]).is_loopback
    assert status_when(kube, "second", "Failed")["reason"] == "OutOfcpu"


@pytest.mark.parametrize(("code", "phase"), [(0, "Succeeded"), (7, "Failed")])
def test_a_pod_finishes_with_its_exit_code(kube, code, phase):
    kube.create(manifests.pod("p", node="sim", annotations={RUN_SECONDS: "0.5", EXIT_CODE: str(code)}))

    (container,) = status_when(kube, "p", phase)["containerStatuses"]

    assert container["state"]["terminated"]["exitCode"] == code


@pytest.mark.parametrize("policy", ["Never", "Always"])
def test_a_graceful_deletion_is_completed(kube, policy):
    kube.create(manifests.pod("p", node="sim", restartPolicy=policy, terminationGracePeriodSeconds=600))
    status_when(kube, "p", "Running")

    kube.delete(POD, "p", grace_seconds=None)

    eventually(lambda: kube.list(POD) == [])


def test_a_node_keeps_a_lease_and_recovers_from_being_marked_unknown(kube):
    unknown = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    kube.patch(NODE, "sim", unknown, subresource="status")

    eventually(lambda: true_conditions(kube.get(NODE, "sim")["status"]) == {"Ready"})
    eventually(lambda: kube.get(LEASE, "sim", "kube-node-lease")["spec"]["renewTime"])


def test_pods_of_other_nodes_are_left_alone(kube):
    kube.create(manifests.node("real"))
    kube.create(manifests.pod("theirs", node="real"))
    kube.create(manifests.pod("ours", node="sim"))

    status_when(kube, "ours", "Running")

    assert kube.get(POD, "theirs")["status"]["phase"] == "Pending"
