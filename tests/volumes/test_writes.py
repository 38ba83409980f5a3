"""No write is undone, so none may go out for a node that the pod can no longer have."""

import pytest

from moorage.lab import storage_manifests as storage
from moorage.lab.sim.network import Fate
from moorage.lab.sim.volumes import CLAIM, VOLUME
from moorage.lab.storage_manifests import HOSTNAME, ZONE, claim, local_volume
from tests.volumes.site import LOST, MANY, Site

BOTH = pytest.mark.parametrize("kind", ["made", "local"])
REFUSED = Fate(arrives=None, status=403)


def site_with_two_claims(kind):
    site = Site(zones="ab")
    site.add(*(local_volume(f"{node}-{it}", "local", node) for node in ("n1", "n2") for it in "xy"))
    site.add(claim("a", kind), claim("b", kind))
    return site.run()


@pytest.mark.parametrize(("kind", "lagging"), [("made", CLAIM), ("local", VOLUME)])
def test_a_write_that_the_watch_has_yet_to_show_does_not_leave_a_pods_claims_on_two_nodes(kind, lagging):
    site = site_with_two_claims(kind)
    site.controller.pause()
    site.process.stream(lagging).stall(5)
    site.fates = [Fate(), REFUSED]
    site.user("pod", "a", "b")
    site.run(4).controller.resume()

    assert list(site.run(30).placed()) == ["pod"]


@BOTH
@pytest.mark.parametrize("late", [0, 1])
def test_an_earlier_process_does_not_leave_a_pods_claims_on_two_nodes(kind, late):
    site = site_with_two_claims(kind)
    site.controller.pause()
    site.fates = [LOST, LOST]
    site.fates[late] = Fate(arrives=3, status=0)
    site.user("pod", "a", "b")
    site.run().process.kill()
    site.resident("makes-n1-the-worse-node", "n1", cpu=4)
    site.fates = [Fate(), Fate()]
    site.fates[late] = Fate(arrives=4, answered=4.1)
    site.restart().run(6).controller.resume()

    assert "pod" in site.run(30).placed()


def test_nothing_is_bound_beside_a_volume_that_was_just_given_to_another_claim():
    site = site_with_two_claims("local")
    site.add(claim("old", "local", size="2Gi"), claim("large", "local", size="2Gi"))
    site.add(*(local_volume(f"{node}-large", "local", node, size="2Gi") for node in ("n1", "n2")))
    site.run().controller.pause()
    site.process.stream(VOLUME).stall(5)
    site.user("first", "old")
    site.run().delete("first")
    site.run().user("second", "a", "large")
    site.run(6).controller.resume()

    assert site.run(30).placed() == {"second": "n2"}


@BOTH
@pytest.mark.parametrize("place", [{"reach": {HOSTNAME: ["n2"]}}, {"labels": {ZONE: "b"}}])
def test_nothing_more_is_written_for_a_node_once_a_claim_is_bound_out_of_its_reach(kind, place):
    site = site_with_two_claims(kind)
    site.fates = [LOST, LOST]
    site.user("pod", "a", "b")
    site.run().add(storage.volume("astray", kind, claim="a", **place))
    site.fates = []

    assert site.run(30).placed() == {"pod": "n2"}


@pytest.mark.parametrize("change", ["class", "capacity"])
def test_a_node_is_not_selected_once_the_class_can_make_no_volume_there(change):
    site = Site(zones="ab")
    site.add(storage.csi_driver(), claim("data", "made"))
    site.add(*(storage.capacity(zone, "made", "1Ti", reach={ZONE: [zone]}) for zone in "ab"))
    site.fates = [LOST]
    site.user("pod", "data")
    assert site.run().cores_on("n1") == 1

    if change == "class":
        site.delete("made", kind="StorageClass")
        site.add(storage.storage_class("made", allowed={ZONE: ["b"]}))
    else:
        site.delete("a", kind="CSIStorageCapacity")

    assert site.run(10).placed() == {"pod": "n2"}


def test_a_shared_claim_is_not_made_for_the_node_of_a_pod_that_has_gone():
    site = Site(zones="ab")
    site.add(claim("data", "made", modes=MANY))
    site.fates = [LOST]
    site.user("first", "data", on="n1")
    site.user("second", "data", on="n2")
    site.run().delete("first")

    assert site.run(10).placed() == {"second": "n2"}


@BOTH
def test_a_write_is_not_repeated_for_a_node_that_has_been_cordoned(kind):
    site = site_with_two_claims(kind)
    site.fates = [Fate(arrives=None, status=429)]
    site.user("pod", "a")
    site.run(0.2).patch("n1", {"spec": {"unschedulable": True}}, "Node")

    assert site.run(30).placed() == {"pod": "n2"}
