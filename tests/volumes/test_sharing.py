"""What other pods' volumes forbid."""

import pytest

from moorage.lab import storage_manifests as storage
from moorage.lab.storage_manifests import DRIVER, claim
from tests.volumes.site import ONE_POD, Site


def test_a_claim_for_one_pod_takes_the_next_only_when_the_first_has_ended():
    site = Site()
    site.add(claim("data", "made", modes=ONE_POD))
    site.user("first", "data")
    site.user("second", "data")
    assert list(site.run().placed()) == ["first"]
    assert "another pod uses the ReadWriteOncePod claim data" in site.restart().message("second")

    site.finish("first")

    assert list(site.run().placed()) == ["second"]


def test_another_schedulers_pod_keeps_a_claim_for_one_pod_until_it_is_gone():
    site = Site()
    site.bound("data", modes=ONE_POD)
    site.resident("theirs", "n1", "data")
    site.run().delete("theirs", grace=30)
    assert site.willing("data") == []

    site.delete("theirs")

    assert site.willing("data") == ["n1", "n2", "n3"]


def rbd(*monitors, **fields):
    return {"rbd": {"monitors": list(monitors), "image": "i", **fields}}


def gce(name, read_only=False):
    return {"gcePersistentDisk": {"pdName": name, "readOnly": read_only}}


def ebs(name, read_only=False):
    return {"awsElasticBlockStore": {"volumeID": name, "readOnly": read_only}}


@pytest.mark.parametrize(
    ("theirs", "ours", "clash"),
    [
        (gce("d"), gce("d", True), True),
        (gce("d", True), gce("d"), True),
        (gce("d", True), gce("d", True), False),
        (gce("d"), gce("e"), False),
        (ebs("d", True), ebs("d", True), True),
        ({"iscsi": {"iqn": "q", "lun": 0}}, {"iscsi": {"iqn": "q", "lun": 1}}, True),
        (rbd("m1", "m2"), rbd("m2", "m3"), True),
        (rbd("m1"), rbd("m2"), False),
        (rbd("m1"), rbd("m1", pool="other"), False),
        ({"cinder": {"volumeID": "d"}}, {"cinder": {"volumeID": "d"}}, False),
    ],
)
def test_two_pods_on_a_node_share_an_inline_disk_only_where_that_is_safe(theirs, ours, clash):
    site = Site(zones="aa")
    site.resident("theirs", "n1", volumes=[{"name": "v", **theirs}])

    assert site.willing(volumes=[{"name": "v", **ours}]) == (["n2"] if clash else ["n1", "n2"])


def limited(count, driver=DRIVER):
    site = Site(zones="a")
    site.add(storage.csi_node("n1", {driver: count}))
    return site


def test_an_attach_limit_counts_claims_that_are_not_bound_yet_and_holds_after_a_restart():
    site = limited(3)
    site.controller.provision_seconds = 5
    for number in range(3):
        site.add(claim(f"a-{number}", "made"), claim(f"b-{number}", "made"))
        site.user(f"pod-{number}", f"a-{number}", f"b-{number}")
    assert (site.run().cores(), len(site.storage_writes())) == (1, 2)
    assert list(site.run(6).restart().placed()) == ["pod-0"]
    assert f"1 at the limit of attached volumes for {DRIVER}" in site.message("pod-1")

    site.delete("pod-0")
    assert list(site.run(6).placed()) == ["pod-1"]

    site.patch("n1", {"spec": storage.csi_node("n1", {DRIVER: 4})["spec"]}, "CSINode")
    assert list(site.run(6).placed()) == ["pod-1", "pod-2"]


def test_a_volume_counts_once_however_many_use_it_even_on_a_node_that_is_over_its_limit():
    site = limited(1)
    for name in "abc":
        site.bound(name)
    site.bound("twin", source={"csi": {"driver": DRIVER, "volumeHandle": "pv-a"}})
    site.bound("other", source={"csi": {"driver": "other.example.com", "volumeHandle": "x"}})
    site.resident("theirs", "n1", "a", "b")

    assert [name for name in ("a", "twin", "other", "c") if site.willing(name)] == ["a", "twin", "other"]


def test_an_unbound_claim_counts_once_for_all_its_pods():
    site = limited(1)
    site.add(claim("data", "made"))
    site.user("first", "data")
    site.user("second", "data")

    assert (len(site.run().placed()), site.failures()) == (2, [])


def test_a_driver_without_a_count_has_no_limit_and_one_with_zero_takes_nothing():
    site = Site()
    site.add(storage.csi_node("n1", {DRIVER: None}), storage.csi_node("n2", {DRIVER: 0}))
    site.bound("data")

    assert site.willing("data") == ["n1", "n3"]


def test_a_volume_that_is_still_attached_counts_until_it_is_detached():
    site = limited(2)
    for name in ("used", "left", "new"):
        site.bound(name)
    site.add(storage.attachment("used", "pv-used", "n1"), storage.attachment("left", "pv-left", "n1"))
    site.resident("theirs", "n1", "used")
    site.user("pod", "new")
    assert site.run().marked() == ["pod"]

    site.delete("left", kind="VolumeAttachment")

    assert "pod" in site.run().placed()


def test_in_tree_volumes_count_towards_the_driver_that_serves_them():
    site = limited(1, "ebs.csi.aws.com")
    site.add(storage.storage_class("gp2", provisioner="kubernetes.io/aws-ebs"), claim("unbound", "gp2"))
    site.bound("same", source=ebs("aws://zone-a/vol-1"))
    site.bound("different", source=ebs("vol-2"))
    site.resident("theirs", "n1", volumes=[{"name": "v", **ebs("vol-1")}])

    assert [name for name in ("same", "different", "unbound") if site.willing(name)] == ["same"]
    assert site.willing(volumes=[{"name": "v", **ebs("vol-3")}]) == []


@pytest.mark.parametrize("inline", [False, True])
def test_a_pod_goes_on_when_another_schedulers_pod_brings_its_volume_to_a_full_node(inline):
    site = limited(1, "pd.csi.storage.gke.io")
    site.bound("data", source=gce("shared", True))
    volumes = [{"name": "v", **gce("shared", True)}] if inline else storage.mounts("data")
    site.resident("filler", "n1", volumes=[{"name": "v", **gce("other")}])
    site.user("pod", volumes=volumes)
    assert site.run().marked() == ["pod"]

    site.resident("theirs", "n1", volumes=volumes)

    assert "pod" in site.run(5).placed()
