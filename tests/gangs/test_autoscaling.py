"""An autoscaler that sees only pods and nodes buys what a gang lacks, and no more."""

import pytest

from moorage.lab import manifests
from moorage.lab.autoscaler import nodes_to_buy
from moorage.lab.manifests import task_group
from tests.gangs.builders import GPU, GPU_TAINT, ON_GPU, declare, limit
from tests.scheduler.cluster import Cluster, queue, user

TEMPLATES = [manifests.node("gpu", cpu=4, labels=GPU, taints=[GPU_TAINT]), manifests.node("cpu", cpu=2)]


def autoscale(cluster, rounds=4):
    """Return the names of the nodes bought. Later rounds show any demand that lingers."""
    bought = []
    for _ in range(rounds):
        nodes = cluster.run(2).store.objects("Node").values()
        for node in nodes_to_buy(cluster.pods().values(), nodes, TEMPLATES):
            bought.append(cluster.store.create(node)["metadata"]["name"])
    return sorted(bought)


def pod(name, reason="Unschedulable", status=None, **fields):
    manifest = manifests.pod(name, **fields)
    manifest["metadata"]["uid"] = name
    conditions = [{"type": "PodScheduled", "status": "False", "reason": reason}]
    return manifest | {"status": {"conditions": conditions, **(status or {})}}


@pytest.mark.parametrize(
    ("pods", "bought"),
    [
        pytest.param([pod("a"), pod("b")], [], id="they fit the free room"),
        pytest.param([pod("a"), pod("b", cpu=2), pod("c")], ["cpu-2"], id="two share a node"),
        pytest.param([pod("a"), pod("b", cpu=2, node="cpu-1")], ["cpu-2"], id="the room is taken"),
        pytest.param([pod("a"), pod("b", cpu=2, node="cpu-1", status={"phase": "Failed"})], [], id="ended"),
        pytest.param([pod("a", cpu=2), pod("b", "Other", cpu=2)], [], id="another reason"),
        pytest.param(
            [pod("a"), pod("b", cpu=2, status={"nominatedNodeName": "cpu-1"})], ["cpu-2"], id="promised"
        ),
        pytest.param([pod("a", status={"nominatedNodeName": "gone"}, **ON_GPU)], [], id="nominated"),
        pytest.param([pod("a", **ON_GPU)], ["gpu-1"], id="another template"),
        pytest.param([pod("a", cpu=64)], [], id="no template suits"),
    ],
)
def test_the_autoscaler_buys_only_for_unschedulable_pods_that_find_no_free_room(pods, bought):
    nodes = nodes_to_buy(pods, [manifests.node("cpu-1", cpu=2)], TEMPLATES)

    assert [node["metadata"]["name"] for node in nodes] == bought


@pytest.mark.parametrize(("nodes", "lacking"), [([], 3), ([1], 3), ([2], 2), ([2, 2], 1), ([5], 1), ([6], 0)])
@pytest.mark.parametrize("existing", [1, 4, 6])
def test_it_buys_just_what_a_gang_lacks_however_many_members_exist(nodes, lacking, existing):
    cluster = Cluster(queue("a"), nodes=nodes)
    cluster.gang("job", 6, pods=existing)

    assert len(autoscale(cluster)) == lacking
    assert (cluster.running(), len(cluster.holds())) == ({"job": existing}, 6 - existing)
    assert cluster.signals() == cluster.marked() == []


def test_it_buys_each_group_its_own_kind_of_node():
    cluster = Cluster(queue("a"), nodes=[])
    declare(cluster, "ml", task_group("driver", 1), task_group("trainers", 3, cpu=2, **ON_GPU))

    assert autoscale(cluster) == ["cpu-1", "gpu-1", "gpu-2"]
    assert cluster.placed() == {"ml-driver": "cpu-1"}
    assert {*cluster.holds()} == {"gpu-1", "gpu-2"}


@pytest.mark.parametrize("arrived", [0, 1])
def test_it_replaces_the_node_that_a_started_gang_lost(arrived):
    cluster = Cluster(queue("a"), nodes=[1, 2, 2])
    cluster.driver("etl", 2, executor_cpu=2)
    cluster.run().delete("n3", kind="Node")
    cluster.run().executors("etl", arrived, cpu=2)

    assert autoscale(cluster) == ["cpu-1"]
    assert sorted([*cluster.placed().values(), *cluster.holds()]) == ["cpu-1", "n1", "n2"]
    assert cluster.signals() == []


@pytest.mark.parametrize(
    "blocked",
    [queue("a", cpu=5), queue("a", limits=[limit(5, users=["ann"])]), queue("a", maxapplications=1)],
    ids=["quota", "user limit", "applications"],
)
def test_it_buys_nothing_for_a_gang_until_its_limit_lets_it_through(blocked):
    cluster = Cluster(blocked, nodes=[2])
    cluster.app("old", 2, annotations=user("ann"))
    cluster.run().driver("etl", 3, annotations=user("ann"))

    assert autoscale(cluster) == cluster.signals() == []
    cluster.finish("old-0", "old-1")
    assert autoscale(cluster) == ["cpu-1"]
    assert cluster.running() == {"etl": 1}


def test_it_buys_for_only_as_many_gangs_as_the_quota_holds():
    cluster = Cluster(queue("a", cpu=10), nodes=[])
    for name in ("one", "two", "three"):
        cluster.driver(name, 3)

    assert len(autoscale(cluster)) == 4
    assert len(cluster.running()) == 2


def test_it_buys_for_a_pod_that_holds_kept_out_once_members_have_taken_them():
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.driver("etl", 3, timeout=30)
    cluster.run().app("other", 1)
    cluster.run().executors("etl", 3)

    assert autoscale(cluster) == ["cpu-1"]
    assert cluster.running() == {"etl": 4, "other": 1}
