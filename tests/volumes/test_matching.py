"""Claims that wait for their first consumer: which volume they get, or where one is made."""

import pytest

from moorage.lab import storage_manifests as storage
from moorage.lab.sim.volumes import VOLUME
from moorage.lab.storage_manifests import HOSTNAME, ZONE, claim, local_volume
from tests.volumes.site import MANY, ONE_POD, Site

OTHER_CLAIM = {"namespace": "default", "name": "other"}


def test_a_claim_gets_the_smallest_volume_that_fits_on_the_node():
    site = Site()
    site.add(*(local_volume(size.lower(), "local", "n2", size=size) for size in ("9Gi", "1Gi", "3Gi", "5Gi")))
    site.add(claim("data", "local", size="2Gi"))
    site.user("pod", "data")

    assert (site.run().placed(), site.volume_of("data"), site.selected("data")) == (
        {"pod": "n2"},
        "3gi",
        None,
    )
    assert len(site.storage_writes()) == 1


def test_a_claim_that_is_named_twice_needs_two_volumes_as_in_kube_scheduler_and_binds_one():
    site = Site()
    site.add(local_volume("small", "local", "n2", size="1Gi"), claim("data", "local", size="1Gi"))
    site.user("pod", "data", "data")
    assert site.run().placed() == {}

    site.add(local_volume("large", "local", "n2", size="2Gi"))

    assert (site.run().placed(), site.volume_of("data")) == ({"pod": "n2"}, "small")
    assert len(site.storage_writes()) == 1


@pytest.mark.parametrize(
    "unfit",
    [
        {"size": "1023Mi"},
        {"size": "plenty"},
        {"modes": ["ReadOnlyMany"]},
        {"volumeMode": "Block"},
        {"volumeAttributesClassName": "gold"},
        {"labels": {"tier": "slow"}},
        {"claim": "another"},
        {"claimRef": {"namespace": "default", "name": "data", "uid": "an-earlier-one"}},
        {"annotations": {"volume.beta.kubernetes.io/storage-class": "made"}},
    ],
)
def test_a_volume_that_differs_from_what_is_claimed_is_passed_over(unfit):
    site = Site()
    fit = {"labels": {"tier": "fast"}}
    site.add(local_volume("bad", "local", "n1", **fit | unfit), local_volume("good", "local", "n2", **fit))
    site.add(claim("data", "local", selector={"matchLabels": {"tier": "fast"}}))

    assert site.willing("data") == ["n2"]


def test_only_a_volume_that_is_available_and_not_being_deleted_is_offered():
    site = Site()
    site.controller.pause()
    site.add(*(local_volume(node, "local", node) for node in ("n1", "n2", "n3")), claim("data", "local"))
    site.patch("n1", {"status": {"phase": "Pending"}}, VOLUME)
    site.patch("n2", {"metadata": {"finalizers": ["kubernetes.io/pv-protection"]}}, VOLUME)
    site.delete("n2", kind=VOLUME)

    assert site.willing("data") == ["n3"]


def test_a_volume_set_aside_for_the_claim_goes_before_all_others_whatever_its_labels():
    site = Site()
    site.controller.pause()
    site.add(local_volume("free", "local", "n1", labels={"tier": "fast"}))
    site.add(local_volume("mine", "local", "n3", size="9Gi", claim="data"))
    site.add(claim("data", "local", selector={"matchLabels": {"tier": "fast"}}))
    assert site.willing("data") == ["n3"]

    site.user("pod", "data")
    annotations = site.run().get("mine", VOLUME)["metadata"].get("annotations")
    site.controller.resume()

    assert (site.run().placed(), site.volume_of("data"), annotations) == ({"pod": "n3"}, "mine", None)


def test_the_claims_of_one_pod_get_a_volume_each_and_the_smallest_chooses_first():
    site = Site()
    site.add(local_volume("lone", "local", "n1", size="9Gi"))
    site.add(
        local_volume("small", "local", "n2", size="5Gi"), local_volume("large", "local", "n2", size="6Gi")
    )
    site.add(claim("more", "local", size="4Gi"), claim("less", "local", size="2Gi"))
    site.user("pod", "more", "less")

    assert site.run().placed() == {"pod": "n2"}
    assert (site.volume_of("less"), site.volume_of("more")) == ("small", "large")


def test_pods_decided_at_once_never_get_one_volume_and_the_last_waits_for_another():
    site = Site()
    site.add(*(local_volume(f"pv-{number}", "local", "n1") for number in range(3)))
    for number in range(4):
        site.add(claim(f"data-{number}", "local"))
        site.user(f"pod-{number}", f"data-{number}")
    assert (len(site.run().placed()), site.marked(), site.failures()) == (3, ["pod-3"], [])

    site.add(local_volume("late", "local", "n3"))

    assert (site.run().placed()["pod-3"], len(site.storage_writes())) == ("n3", 4)


def test_a_volume_that_exists_is_used_before_one_is_made():
    site = Site()
    site.add(local_volume("spare", "made", "n1"), claim("first", "made"), claim("second", "made"))
    site.user("one", "first", on="n1")
    site.user("two", "second", on="n1")

    assert (len(site.run().placed()), site.volume_of("first"), site.selected("second")) == (2, "spare", "n1")


def test_a_volume_is_made_only_within_the_topologies_of_its_class():
    site = Site(zones="abc")
    site.add(storage.storage_class("zonal", allowed={ZONE: ["b"]}), claim("data", "zonal"))
    assert site.willing("data") == ["n2"]

    site.add(local_volume("spare", "zonal", "n3"))

    assert site.willing("data") == ["n2", "n3"]


def test_a_claim_whose_node_is_selected_goes_nowhere_else():
    site = Site()
    site.controller.pause()
    site.add(
        local_volume("spare", "made", "n1"), claim("data", "made", annotations={storage.SELECTED_NODE: "n2"})
    )

    assert (site.willing("data"), site.storage_writes()) == (["n2"], [])


def test_capacity_counts_only_if_the_driver_publishes_it_and_the_largest_volume_goes_before_the_total():
    site = Site(zones="abcde")
    site.add(
        claim("data", "made", size="5Gi"),
        storage.capacity("a", "made", "5Gi", reach={ZONE: ["a"]}),
        storage.capacity("b", "made", "4Gi", reach={ZONE: ["b"]}),
        storage.capacity("c", "made", "99Gi", reach={ZONE: ["c"]}, maximumVolumeSize="1Gi"),
        storage.capacity("d", "made", "1Gi", reach={ZONE: ["d"]}, maximumVolumeSize="5Gi"),
        storage.capacity("other-class", "local", "99Gi"),
        storage.capacity("nowhere", "made", "99Gi", nodeTopology=None),
        storage.capacity("unreadable", "made", "much"),
    )
    assert len(site.willing("data")) == 5

    site.add(storage.csi_driver())

    assert site.willing("data") == ["n1", "n4"]


@pytest.mark.parametrize("cure", ["capacity", "driver"])
def test_a_pod_that_is_short_of_capacity_goes_on_when_that_ends(cure):
    site = Site(zones="a")
    site.add(storage.csi_driver(), storage.capacity("pool", "made", "1Mi", reach={HOSTNAME: ["n1"]}))
    site.add(claim("data", "made"))
    site.user("pod", "data")
    assert "1 short of storage capacity" in site.run().message("pod")

    if cure == "capacity":
        site.patch("pool", {"capacity": "1Ti"}, "CSIStorageCapacity")
    else:
        site.delete(storage.DRIVER, kind="CSIDriver")

    assert site.run().placed() == {"pod": "n1"}


@pytest.mark.parametrize("kind", ["made", "local"])
def test_pods_that_share_an_unbound_claim_make_one_choice(kind):
    site = Site()
    site.add(*(local_volume(node, "local", node) for node in ("n1", "n2", "n3")), claim("data", kind))
    for number in range(3):
        site.user(f"pod-{number}", "data")

    assert list(site.run().placed().values()) == ["n1"] * 3
    assert (len(site.storage_writes()), site.failures()) == (1, [])


def test_a_pod_that_comes_while_its_claim_is_being_bound_for_another_follows_that_choice():
    site = Site()
    site.add(*(local_volume(node, "local", node) for node in ("n1", "n2", "n3")), claim("data", "local"))
    site.run().process.stream(VOLUME).stall(3)
    site.user("first", "data")
    site.run().user("second", "data")

    assert (site.run(3).placed(), site.failures()) == ({"first": "n1", "second": "n1"}, [])


def test_pods_that_share_a_new_claim_for_many_nodes_need_not_share_a_node():
    site = Site(cpu=1)
    site.controller.topology = "none"
    site.add(claim("data", "made", modes=MANY))
    for number in range(3):
        site.user(f"pod-{number}", "data")

    assert (sorted(site.run().placed().values()), len(site.storage_writes())) == (["n1", "n2", "n3"], 1)


def test_executors_whose_claims_come_just_after_them_take_one_write_each():
    site = Site()
    site.controller.pause()
    for number in range(20):
        site.user(f"exec-{number}", f"data-{number}", app="spark", cpu="100m")
        site.run(0.01).add(claim(f"data-{number}", "made", modes=ONE_POD))
    assert (site.run().placed(), site.cores()) == ({}, 2)

    site.controller.resume()

    assert site.run().placed() == {f"exec-{number}": site.selected(f"data-{number}") for number in range(20)}
    assert len(site.storage_writes()) == 20


def test_waiting_pods_with_a_new_claim_each_share_one_shape():
    site = Site(zones="")
    for number in range(20):
        site.add(claim(f"data-{number}", "made", modes=ONE_POD))
        site.user(f"exec-{number}", f"data-{number}", app="spark")

    assert len({task.pod.shape for task in site.run().books.tasks.values()}) == 1


@pytest.mark.parametrize(
    ("kind", "loss"),
    [
        ("local", lambda site: site.delete("only", kind=VOLUME)),
        ("local", lambda site: site.patch("only", {"spec": {"claimRef": OTHER_CLAIM}}, VOLUME)),
        ("made", lambda site: site.delete("pool", kind="CSIStorageCapacity")),
        ("made", lambda site: site.patch("pool", {"capacity": "1Mi"}, "CSIStorageCapacity")),
        ("unmetered", lambda site: site.add(storage.csi_driver("other.example.com"))),
    ],
    ids=["volume deleted", "volume taken", "capacity deleted", "capacity used up", "capacity now counts"],
)
def test_a_pod_that_loses_its_only_storage_gives_up_the_node_that_it_reserved(kind, loss):
    site = Site(zones="a", cpu=4)
    site.add(
        local_volume("only", "local", "n1"), storage.capacity("pool", "made", "1Ti"), storage.csi_driver()
    )
    site.add(storage.storage_class("unmetered", provisioner="other.example.com"), claim("data", kind))
    site.user("long", cpu=2)
    site.run().user("large", "data", cpu=4)
    site.run(3).user("overtaker")
    site.run(3).user("next")
    assert "reserved for pods that have waited longer" in site.run(3).message("next")

    loss(site)

    assert "next" in site.run(2).placed()
