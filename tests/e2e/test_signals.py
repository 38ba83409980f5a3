"""What an autoscaler sees of a gang, and what admission makes of signal pods."""

import pytest

from moorage.lab import manifests
from moorage.lab.autoscaler import nodes_to_buy
from moorage.lab.kube import KubeError
from moorage.lab.manifests import task_group
from moorage.model.kinds import NAMESPACE, NODE, POD, Kind
from tests.e2e.harness import becomes, scheduled
from tests.scheduler.cluster import queue

LIMIT_RANGE = Kind("LimitRange", "v1", "limitranges")
RESOURCE_QUOTA = Kind("ResourceQuota", "v1", "resourcequotas")
GPU = "nvidia.com/gpu"


def reasons(cluster):
    return [scheduled(pod).get("reason") for pod in cluster.signals()]


def test_an_autoscaler_buys_just_what_a_gang_lacks_from_zero_and_nothing_for_quota(cluster, kube, start):
    def buy():
        bought = nodes_to_buy(kube.list(POD), kube.list(NODE), templates)
        return sorted(node["metadata"]["name"] for node in kube.create_many(bought))

    gpus = {"labels": {"pool": "gpu"}, "taints": [{"key": GPU, "effect": "NoSchedule"}]}
    templates = [manifests.node("cpu", cpu=4), manifests.node("gpu", cpu=8, extended={GPU: 2}, **gpus)]
    trainers = task_group("executors", 3, nodeSelector={"pool": "gpu"})
    trainers |= {"minResource": {"cpu": 1, GPU: 1}, "tolerations": [{"key": GPU, "operator": "Exists"}]}
    cluster.configure(queue("a", cpu=6))
    cluster.driver("first", trainers)
    cluster.driver("over-quota", trainers)
    scheduler = start()
    becomes(cluster.states, {"first": "Unschedulable", "over-quota": "QuotaExceeded"})
    becomes(lambda: reasons(cluster), ["Unschedulable"] * 3)
    assert (scheduler.cores(), scheduler.cores(field="pendingResource")) == (0, 2)
    owners = {pod["metadata"]["ownerReferences"][0]["name"] for pod in cluster.signals()}
    assert owners == {"first"}

    assert buy() == ["cpu-1", "gpu-1", "gpu-2"]

    becomes(cluster.states, {"first": "cpu-1", "over-quota": "QuotaExceeded"})
    becomes(cluster.signals, [])
    assert (len(scheduler.holds("first")), buy()) == (3, [])


def test_signal_pods_pass_strict_admission_and_one_that_a_quota_refuses_stops_nothing(cluster, kube, start):
    kube.ensure(manifests.namespace("strict"))
    cluster.configure(queue("a"))
    cluster.node("n1", cpu=2)
    executors = task_group("executors", 3, cpu=2, memory="1Gi")
    driver = cluster.driver("etl", executors, namespace="strict")
    label = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch(NAMESPACE, "strict", {"metadata": {"labels": label}})
    defaults = {"type": "Container", "default": {"cpu": "100m", "memory": "64Mi"}}
    cluster.add(LIMIT_RANGE, "low", "strict", spec={"limits": [defaults]})
    cluster.add(RESOURCE_QUOTA, "few", "strict", spec={"hard": {"pods": "3"}})
    # This is the controller manager's part.
    status = {"status": {"hard": {"pods": "3"}, "used": {"pods": "1"}}}
    kube.patch(RESOURCE_QUOTA, "few", status, "strict", subresource="status")
    scheduler = start()

    kind, note = cluster.event(driver, "SignalPodRefused")
    assert (kind, "exceeded quota: few" in note) == ("Warning", True)
    becomes(lambda: reasons(cluster), ["Unschedulable"] * 2)
    with pytest.raises(KubeError, match="violates PodSecurity"):
        cluster.pod("lax", namespace="strict", cpu="100m")

    cluster.pod("other", cpu=None)
    becomes(lambda: cluster.state("other"), "n1")
    cluster.node("n2", cpu=6)
    becomes(lambda: (cluster.tally().keys() <= {"n1", "n2"}, len(scheduler.holds("etl"))), (True, 3))
    becomes(cluster.signals, [])
