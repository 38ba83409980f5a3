"""Whose turn it is, and what a waiting Workload is told."""

import pytest

from moorage.lab import kueue_manifests as k
from moorage.lab import manifests
from tests.kueue.cluster import Cluster


def test_higher_priority_goes_first_and_then_the_older():
    cluster = (
        Cluster(k.cluster_queue("q", cpu=1))
        .submit("first", "q")
        .submit("old", "q")
        .submit("new", "q")
        .submit("high", "q", priority=1)
    )
    order = []
    for _ in range(4):
        order += cluster.admitted()
        cluster.finish(order[-1]).run()
    assert order == ["first", "high", "old", "new"]


@pytest.mark.parametrize(
    ("strategy", "admitted"), [("StrictFIFO", ["a"]), ("BestEffortFIFO", ["a", "small"])]
)
def test_only_strict_fifo_lets_a_head_that_does_not_fit_block_the_rest(strategy, admitted):
    cluster = Cluster(k.cluster_queue("q", cpu=2, queueingStrategy=strategy))
    assert cluster.submit("a", "q").submit("big", "q", cpu=2).submit("small", "q").admitted() == admitted
    assert cluster.delete("big").run().admitted() == ["a", "small"]


def test_a_namespace_must_match_the_selector_and_may_come_to():
    cluster = Cluster(
        k.cluster_queue("q", cpu=2, namespaceSelector={"matchLabels": {"team": "ml"}}),
        manifests.namespace("ml", labels={"team": "ml"}),
        k.local_queue("q", namespace="ml"),
    )
    assert cluster.submit("out", "q").submit("in", "q", namespace="ml").admitted() == ["in"]
    assert cluster.patch(
        "default", {"metadata": {"labels": {"team": "ml"}}}, "Namespace"
    ).run().admitted() == ["in", "out"]


def test_an_unset_namespace_selector_matches_nothing_and_says_so():
    assert "unset matches none" in Cluster(k.cluster_queue("q", cpu=1, namespaceSelector=None)).submit(
        "w", "q"
    ).message("w")


def test_a_workload_waits_for_its_queues_and_flavor_to_exist():
    cluster = Cluster().submit("w", "lq")
    for message, missing in (
        ("LocalQueue lq doesn't exist", k.local_queue("lq", "q")),
        ("ClusterQueue q doesn't exist", k.cluster_queue("q", k.group(spot={"cpu": 1}))),
        ("ClusterQueue q is inactive: it references missing ResourceFlavor: spot", k.flavor("spot")),
    ):
        assert (cluster.reason("w"), cluster.message("w")) == ("Misconfigured", message)
        cluster.add(missing).run()
    assert cluster.admitted() == ["w"]


def test_the_message_gives_what_is_needed_and_what_is_free_in_each_flavor():
    cluster = Cluster(k.flavor("spot"), k.cluster_queue("q", k.group(default={"cpu": 4}, spot={"cpu": 1})))
    cluster.submit("a", "q", cpu="2500m").submit("b", "q", cpu="500m").submit("w", "q", cpu=3)
    assert (cluster.reason("w"), cluster.message("w")) == (
        "WaitingForQuota",
        "couldn't assign flavors to pod set main: "
        "insufficient unused quota for cpu in flavor default (needs 3, 1 free); "
        "insufficient quota for cpu in flavor spot (needs 3, 1 at most)",
    )
    assert cluster.status("w")["resourceRequests"] == [{"name": "main", "resources": {"cpu": "3"}}]
    assert "(needs 3, 1500m free)" in cluster.finish("b").run(6).message("w")


def test_the_message_follows_a_change_to_the_request():
    cluster = Cluster(k.cluster_queue("q", cpu=1)).submit("a", "q", cpu=2).submit("b", "q", cpu=3)
    assert "needs 2," in cluster.patch("b", {"spec": {"podSets": [k.pod_set(count=2)]}}).run(6).message("b")


def test_a_resource_that_the_queue_does_not_cover_is_named():
    cluster = Cluster(k.cluster_queue("q", cpu=1)).submit("w", "q", k.pod_set(requests={"memory": 1}))
    assert cluster.reason("w") == "NoMatchingFlavor"
    assert "resource memory unavailable" in cluster.message("w")


def test_a_gated_workload_waits_until_the_gate_is_lifted():
    gate, gated = "kueue.x-k8s.io/admission-gated-by", k.workload("w", "q")
    gated["metadata"]["annotations"] = {gate: "example.com/budget"}
    cluster = Cluster(k.cluster_queue("q", cpu=1), gated).run()
    assert cluster.reason("w") == "AdmissionGated"
    assert cluster.patch("w", {"metadata": {"annotations": {gate: None}}}).run().admitted() == ["w"]


def test_a_workload_that_its_controller_put_on_hold_is_left_alone():
    cluster = Cluster(k.cluster_queue("q", cpu=1), k.workload("w", "q"))
    assert cluster.set_condition("w", "QuotaReserved", False, "OnHold").run().reason("w") == "OnHold"
