"""What a Workload is charged for."""

import pytest

from moorage.lab import kueue_manifests as k
from tests.kueue.cluster import Cluster

ROOMY = k.cluster_queue("q", k.group(default={"cpu": 100, "memory": "100Gi"}))


def container(**resources):
    return {"name": "c", "resources": resources}


def limit_range(**item):
    spec = {"limits": [{"type": "Container", **item}]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "range"}, "spec": spec}


def usage(*objects, count=1, queue=ROOMY, settings=(), **spec):
    cluster = Cluster(queue, *objects, **dict(settings)).submit("w", "q", k.pod_set(count=count, **spec))
    return cluster.assignments("w")[0]["resourceUsage"]


def test_demand_is_the_request_times_the_count():
    assert usage(count=3, requests={"cpu": "500m", "memory": "1Gi"}) == {"cpu": "1500m", "memory": "3Gi"}


def test_a_limit_stands_in_for_a_missing_request_only():
    asked = container(requests={"cpu": "1"}, limits={"cpu": "2", "memory": "1Gi"})
    assert usage(containers=[asked]) == {"cpu": "1", "memory": "1Gi"}


def test_a_limit_range_fills_in_what_each_container_leaves_out():
    defaults = limit_range(defaultRequest={"cpu": "2"}, default={"cpu": "4", "memory": "1Gi"})
    assert usage(defaults, containers=[container(), container(limits={"cpu": "3"})]) == {
        "cpu": "5",
        "memory": "2Gi",
    }


def test_a_waiting_workload_follows_a_change_to_the_limit_range():
    cluster = Cluster(ROOMY, limit_range(defaultRequest={"cpu": "200"}))
    assert cluster.submit("w", "q", k.pod_set(requests={})).admitted() == []
    assert cluster.delete("range", "LimitRange").run().admitted() == ["w"]


def test_the_overhead_of_a_runtime_class_is_added_to_each_pod():
    kata = {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "kata"},
        "overhead": {"podFixed": {"cpu": "250m"}},
    }
    assert usage(kata, count=2, runtimeClassName="kata") == {"cpu": "2500m"}


def test_an_init_container_counts_alone_and_a_sidecar_on_top():
    sidecar = {**container(requests={"cpu": "2"}), "restartPolicy": "Always"}
    assert usage(initContainers=[container(requests={"cpu": "5"})]) == {"cpu": "5"}
    assert usage(initContainers=[sidecar, container(requests={"cpu": "5"})]) == {"cpu": "7"}


def test_pods_are_counted_where_the_queue_covers_them():
    queue = k.cluster_queue("q", k.group(default={"cpu": 9, "pods": 3}))
    assert usage(queue=queue, count=3) == {"cpu": "3", "pods": "3"}
    assert Cluster(queue).submit("w", "q", k.pod_set(count=4)).reason("w") == "ExceedsMaxQuota"


def test_numbers_are_quantities_too():
    assert usage(containers=[container(requests={"cpu": 0.5, "memory": 1024})]) == {
        "cpu": "500m",
        "memory": "1Ki",
    }


def test_an_excluded_resource_needs_no_quota():
    settings = {"excluded_resource_prefixes": ("example.com/",)}
    assert usage(requests={"cpu": 1, "example.com/nic": 1}, settings=settings) == {"cpu": "1"}


def test_a_set_of_no_pods_needs_no_quota_for_what_it_names():
    assert usage(count=0, requests={"cpu": 1, "example.com/gpu": 1}) == {"cpu": "0"}


def test_reclaimable_pods_give_their_quota_back_and_are_not_asked_for_again():
    cluster = (
        Cluster(k.cluster_queue("q", cpu=4))
        .submit("a", "q", k.pod_set(count=4))
        .submit("b", "q", k.pod_set(count=4))
    )
    done = {"status": {"reclaimablePods": [{"name": "main", "count": 2}]}}
    assert cluster.patch("a", done).run().admitted() == ["a"]
    assert cluster.patch("b", done).run().admitted() == ["a", "b"]
    assert cluster.assignments("b")[0]["count"] == 2
    assert cluster.submit("c", "q").admitted() == ["a", "b"]


@pytest.mark.parametrize(
    ("count", "requests", "why"),
    [
        (1, {"cpu": -4}, "negative"),
        (-1, {"cpu": 4}, "negative"),
        (2**30, {"memory": "1Ei"}, "64 bits"),
        (1, {"cpu": "1e30"}, "64 bits"),
        (1, {"cpu": "lots"}, "not a quantity"),
    ],
)
def test_fault_34_a_negative_or_overflowing_request_is_refused_and_stops_no_other(count, requests, why):
    cluster = Cluster(k.cluster_queue("q", cpu=1, queueingStrategy="StrictFIFO"))
    cluster.submit("bad", "q", k.pod_set(count=count, requests=requests)).fill("q", 2)
    assert (cluster.admitted(), cluster.reason("bad")) == (["q0"], "Misconfigured")
    assert why in cluster.message("bad")


def test_fault_34_a_negative_usage_in_a_status_lowers_nothing():
    cluster = Cluster(k.cluster_queue("q", cpu=1)).submit("odd", "q")
    assignment = {**cluster.assignments("odd")[0], "resourceUsage": {"cpu": "-5"}}
    cluster.patch("odd", {"status": {"admission": {"podSetAssignments": [assignment]}}})
    assert cluster.fill("q", 2).admitted() == ["odd", "q0"]
