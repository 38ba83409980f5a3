"""Claims that hold a pod back, and bound ones that tie it to nodes."""

import pytest

from moorage.lab import storage_manifests as storage
from moorage.lab.sim.volumes import CLAIM, VOLUME
from moorage.lab.storage_manifests import HOSTNAME, ZONE
from tests.volumes.site import WAITING, Site

BETA_ZONE, REGION = "failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/region"
EBS_ZONE = "topology.ebs.csi.aws.com/zone"


@pytest.mark.parametrize(
    ("claim", "problem"),
    [
        (storage.claim("other", "made"), "does not exist"),
        (storage.claim("data"), "is not bound, and has no class"),
        (storage.claim("data", "absent"), "is not bound, and its class absent does not exist"),
        (storage.claim("data", "eager"), "is not bound yet, and its class eager binds without waiting"),
        (storage.claim("data", "made", volumeName="pv"), "has yet to be bound to volume pv"),
        (storage.claim("data", bound_to="pv"), "is bound to volume pv, which does not exist"),
        (storage.claim("data", bound_to="pv") | {"status": {"phase": "Lost"}}, "has lost its volume pv"),
        (storage.claim("data", "made", size="a lot"), "asks for a size that cannot be read"),
    ],
)
def test_a_claim_that_cannot_be_used_holds_back_its_pod_alone_and_asks_for_no_node(claim, problem):
    site = Site()
    site.controller.pause()
    site.add(storage.storage_class("eager", immediate=True), claim)
    site.user("pod", "data")
    site.user("plain")

    assert (list(site.run().placed()), site.reason("pod"), site.cores()) == (["plain"], WAITING, 1)
    assert site.message("pod").startswith(f"Volume claim data {problem}")


def test_a_claim_that_is_being_deleted_takes_no_new_pod():
    site = Site()
    site.bound("data")
    site.patch("data", {"metadata": {"finalizers": ["kubernetes.io/pvc-protection"]}}, CLAIM)
    site.delete("data", kind=CLAIM)
    site.user("pod", "data")

    assert "data is being deleted" in site.run().message("pod")


def test_a_pod_goes_on_once_its_class_and_its_immediate_claim_are_there():
    site = Site()
    site.user("pod", "data")
    site.run().add(storage.claim("data", "eager"))
    assert site.run().reason("pod") == WAITING

    site.add(storage.storage_class("eager", immediate=True))

    assert (list(site.run().placed()), site.storage_writes()) == (["pod"], [])


def test_a_claim_of_the_same_name_in_another_namespace_is_not_the_pods():
    site = Site()
    site.add(storage.claim("data", "made", namespace="yunikorn"))
    site.user("pod", "data")

    assert site.run().reason("pod") == WAITING


def test_an_ephemeral_volume_is_provisioned_once_its_claim_is_made():
    site = Site()
    site.user("pod", on="n2", volumes=[storage.ephemeral("scratch", "made")])

    assert (site.run().placed(), site.selected("pod-scratch")) == ({"pod": "n2"}, "n2")


def test_an_ephemeral_volume_never_uses_a_claim_that_its_pod_does_not_own():
    site = Site()
    site.bound("pod-scratch")
    site.user("pod", volumes=[storage.ephemeral("scratch", "made")])

    assert "pod-scratch was not made for this pod" in site.run().message("pod")


def affinity(*terms):
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": list(terms)}}}


def term(key, operator, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("volume", "nodes"),
    [
        ({}, ["n1", "n2", "n3", "bare"]),
        ({"reach": {ZONE: ["a"]}}, ["n1", "n2"]),
        ({"reach": {ZONE: ["a"], HOSTNAME: ["n2", "n3"]}}, ["n2"]),
        (affinity(term(ZONE, "NotIn", "a"), term(HOSTNAME, "In", "n1")), ["n1", "n3", "bare"]),
        (affinity({}), []),
        (affinity(term("metadata.name", "In", "n1", part="matchFields")), ["n1", "n2", "n3", "bare"]),
        ({"labels": {ZONE: "b"}}, ["n3", "bare"]),
        ({"labels": {ZONE: "a__b"}}, ["n1", "n2", "n3", "bare"]),
        ({"labels": {BETA_ZONE: "a"}}, ["n1", "n2", "bare"]),
        ({"labels": {ZONE: "a", REGION: "r"}}, ["bare"]),
        ({"labels": {ZONE: "a____c"}}, ["n1", "n2", "n3", "bare"]),
    ],
)
def test_a_bound_volume_keeps_its_pod_to_its_affinity_and_its_zones(volume, nodes):
    site = Site()
    site.node("bare")
    site.bound("data", **volume)

    assert site.willing("data") == nodes


def test_a_pod_follows_its_volumes_zone_label_when_that_changes():
    site = Site()
    site.bound("data", labels={ZONE: "c"})
    site.user("pod", "data")
    assert "3 outside a volume's zone or region" in site.run().message("pod")

    site.patch("pv-data", {"metadata": {"labels": {ZONE: "b"}}}, VOLUME)

    assert site.run().placed() == {"pod": "n3"}


def test_on_a_migrated_node_an_in_tree_volume_goes_by_its_drivers_zone_label():
    site = Site(zones="aabb")
    for node, zone in (("n2", "b"), ("n3", "a")):
        site.patch(node, {"metadata": {"labels": {EBS_ZONE: zone}}}, "Node")
        site.add(storage.csi_node(node, migrated=["kubernetes.io/aws-ebs"]))
    site.bound("data", reach={ZONE: ["a"]}, source={"awsElasticBlockStore": {"volumeID": "vol-1"}})

    assert site.willing("data") == ["n1", "n3"]
