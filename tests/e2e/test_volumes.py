"""Kubernetes' own controllers bind the claims here. The tests play only the provisioner."""

import pytest

from moorage.lab import manifests
from moorage.lab import storage_manifests as storage
from moorage.lab.storage_manifests import DRIVER, SELECTED_NODE, ZONE, claim, mounts
from moorage.model.kinds import NODE
from moorage.model.storage import CLAIM, VOLUME
from tests.e2e import managed
from tests.e2e.harness import becomes
from tests.scheduler.cluster import queue

plane, token = managed.plane, managed.token


@pytest.fixture
def site(cluster, kube):
    cluster.configure(queue("a"))
    for node, zone in (("n1", "a"), ("n2", "b")):
        cluster.node(node, labels={ZONE: zone})
        kube.patch(NODE, node, {"spec": {"taints": None}})
    return cluster


def test_claims_are_matched_with_local_volumes_and_bound_before_their_pods(site, kube, start):
    kube.create(storage.storage_class("local", provisioner=storage.NO_PROVISIONER))
    for name, node, size in (("large", "n1", "9Gi"), ("small", "n2", "2Gi"), ("medium", "n2", "5Gi")):
        kube.create(storage.local_volume(name, "local", node, size=size, modes=["ReadWriteOncePod"]))
    becomes(lambda: {each["status"]["phase"] for each in kube.list(VOLUME)}, {"Available"})
    kube.create(claim("data", "local", size="6Gi", modes=["ReadWriteOncePod"]))
    site.pod("first", volumes=mounts("data"))
    site.pod("second", volumes=mounts("data"))
    site.pod("scratch", volumes=[storage.ephemeral("tmp", "local", modes=["ReadWriteOncePod"])])
    scheduler = start()

    becomes(site.states, {"first": "n1", "second": "Unschedulable", "scratch": "n2"})
    bound = {name: kube.get(CLAIM, name)["spec"]["volumeName"] for name in ("data", "scratch-tmp")}
    assert (bound, scheduler.cores()) == ({"data": "large", "scratch-tmp": "small"}, 2)

    site.finish("first")
    becomes(lambda: site.state("second"), "n1")


def test_a_provisioned_volume_outlasts_a_refusal_and_a_restart_and_then_fills_the_attach_limit(
    site, kube, start
):
    def selected():
        return kube.get(CLAIM, "new")["metadata"].get("annotations", {}).get(SELECTED_NODE)

    kube.create(storage.storage_class("made"))
    kube.create(storage.csi_driver())
    kube.create(storage.csi_node("n1") | {"spec": {}})
    kube.create(storage.csi_node("n2", {DRIVER: 1}))
    kube.create(storage.capacity("b", "made", "1Ti", reach={ZONE: ["b"]}))
    scheduler = start()
    pod = site.pod("executor", volumes=mounts("new"))
    becomes(site.states, {"executor": "WaitingForVolume"})
    uid = kube.create(claim("new", "made"))["metadata"]["uid"]
    becomes(selected, "n2")

    kube.patch(CLAIM, "new", {"metadata": {"annotations": {SELECTED_NODE: None}}})
    assert "turned the node down" in site.event(pod, "PodVolumesBindFailure")[1]
    becomes(selected, "n2")
    scheduler.kill()
    scheduler = start()
    becomes(scheduler.cores, 1)
    assert "nodeName" not in site.pods()["executor"]["spec"]

    reference = {"namespace": "default", "name": "new", "uid": uid}
    kube.create(storage.volume("made", "made", reach={ZONE: ["b"]}, claimRef=reference))
    becomes(site.states, {"executor": "n2"})

    kube.create(storage.attachment("made", "made", "n2"))
    site.pod("next", volumes=[storage.ephemeral("tmp", "made")])
    becomes(lambda: "1 at the limit of attached volumes" in site.message("next"), True)


def test_a_gang_waits_whole_for_its_volumes_and_a_member_is_evicted_for_its_claim(site, kube, start):
    site.configure(queue("a"), queue("b", guaranteed=2, properties={"preemption.delay": "1ms"}))
    kube.create(storage.storage_class("crew", provisioner=storage.NO_PROVISIONER))
    sole, workers = {"modes": ["ReadWriteOncePod"]}, manifests.task_group("workers", 2)
    kube.create(storage.local_volume("crew-1", "crew", "n1", **sole))
    for name in ("crew-a", "crew-b"):
        kube.create(claim(name, "crew", **sole))
        site.pod(
            name, app="crew", volumes=mounts(name), annotations=manifests.gang(workers, member_of="workers")
        )
    start()
    becomes(site.tally, {"Unschedulable": 2})
    assert "claimRef" not in kube.get(VOLUME, "crew-1")["spec"]

    kube.create(storage.local_volume("crew-2", "crew", "n2", **sole))
    becomes(site.tally, {"n1": 1, "n2": 1})

    node = site.state("crew-a")
    site.pod("asker", queue="root.b", volumes=mounts("crew-a"))
    becomes(lambda: list(site.terminating()), ["crew-a"])
    site.finish("crew-a")
    becomes(lambda: site.state("asker"), node)
