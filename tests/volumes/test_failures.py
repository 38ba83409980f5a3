"""Between the choice of a node and the bind: races, lost writes, lagging watches and restarts."""

import pytest

from moorage.lab import storage_manifests as storage
from moorage.lab.sim.network import Fate
from moorage.lab.sim.volumes import CLAIM, VOLUME
from moorage.lab.storage_manifests import DRIVER, SELECTED_NODE, claim, local_volume
from tests.volumes.site import LOST, WAITING, Site

BOTH = pytest.mark.parametrize("kind", ["made", "local"])
SLOW = Fate(arrives=2, answered=2.1)


def site_with_a_pod(kind, **config):
    site = Site(zones="ab", **config)
    site.add(local_volume("pv-1", "local", "n1"), local_volume("pv-2", "local", "n2"), claim("data", kind))
    site.run().user("pod", "data")
    return site


@BOTH
def test_a_pod_holds_its_room_and_is_bound_only_after_its_claim(kind):
    site = site_with_a_pod(kind)
    site.controller.pause()
    assert (site.run(60).bind_order(), site.cores_on("n1"), site.process.idle) == ([], 1, True)

    site.controller.resume()

    assert (site.run().placed(), len(site.storage_writes())) == ({"pod": "n1"}, 1)


@BOTH
@pytest.mark.parametrize("lagging", [CLAIM, VOLUME])
def test_a_pod_waits_for_both_watches_without_losing_its_room(kind, lagging):
    site = site_with_a_pod(kind)
    site.process.stream(lagging).stall(20)
    assert (site.run(19).placed(), site.cores()) == ({}, 1)

    assert (site.run(2).placed(), len(site.storage_writes()), site.failures()) == ({"pod": "n1"}, 1, [])


@BOTH
@pytest.mark.parametrize(
    ("fate", "writes"),
    [(LOST, 2), (Fate(status=500), 1), (Fate(arrives=None, status=429), 2), (Fate(arrives=5, status=0), 2)],
)
def test_a_write_with_an_unknown_result_or_a_busy_server_costs_the_pod_nothing(kind, fate, writes):
    site = site_with_a_pod(kind)
    site.fates = [fate]

    assert (site.run(10).placed(), len(site.storage_writes()), site.failures()) == ({"pod": "n1"}, writes, [])
    assert all(each.target.uid and each.target.resource_version for each in site.storage_writes())


@BOTH
def test_a_refused_write_frees_the_room_and_is_tried_again(kind):
    site = site_with_a_pod(kind)
    site.fates = [Fate(arrives=None, status=403)] * 2
    assert (site.run(0.5).cores(), site.reason("pod")) == (0, "SchedulerError")
    assert "was refused" in site.message("pod")

    assert list(site.run(15).placed()) == ["pod"]


@pytest.mark.parametrize(("kind", "target"), [("made", ("data", CLAIM)), ("local", ("pv-1", VOLUME))])
def test_a_harmless_change_only_has_the_write_repeated(kind, target):
    site = site_with_a_pod(kind)
    site.fates = [SLOW]
    site.run().patch(target[0], {"metadata": {"labels": {"seen": "yes"}}}, target[1])

    assert (site.run(2).placed(), site.failures()) == ({"pod": "n1"}, [])


@pytest.mark.parametrize("hidden", [False, True])
def test_a_provisioner_that_turns_the_node_down_frees_the_room_for_another_try(hidden):
    site = site_with_a_pod("made")
    site.controller.refuses = lambda claim, node: node == "n1"
    if hidden:
        site.process.stream(CLAIM).relist(after=0.3)
    assert (site.run(0.5).cores(), site.selected("data")) == (0, None)
    assert "the provisioner of volume claim data turned the node down" in site.message("pod")

    assert (site.run(3).placed(), site.cores_on("n1")) == ({"pod": "n2"}, 0)


def test_a_pod_gets_out_of_a_large_zone_that_turns_it_down_without_trying_each_node():
    site = Site(zones="")
    for number in range(128):
        site.node(f"{'ab'[number // 64]}-{number}")
    site.controller.refuses = lambda claim, node: node.startswith("a")
    site.add(claim("data", "made"))
    site.user("pod", "data")

    assert site.run(60).placed()["pod"].startswith("b")


def test_a_pod_goes_back_to_a_node_that_turned_it_down_if_there_is_no_other():
    site = Site(zones="a")
    site.controller.refuses = lambda claim, node: not site.failures()
    site.add(claim("data", "made"))
    site.user("pod", "data")

    assert (site.run(3).placed(), len(site.failures())) == ({"pod": "n1"}, 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda site: site.delete("pv-1", kind=VOLUME),
        lambda site: site.patch("pv-1", {"spec": {"claimRef": {"namespace": "x", "name": "y"}}}, VOLUME),
        lambda site: site.patch("pv-1", {"spec": {"capacity": {"storage": "1Mi"}}}, VOLUME),
        lambda site: site.patch("data", {"spec": {"volumeName": "pv-2"}}, CLAIM),
    ],
    ids=["deleted", "taken", "shrunk", "claim bound elsewhere"],
)
def test_a_volume_that_changes_between_fit_and_bind_leaves_no_charge_and_another_is_found(change):
    site = site_with_a_pod("local")
    site.fates = [SLOW]
    assert site.run().cores_on("n1") == 1

    change(site)
    assert (site.run(0.5).cores(), len(site.failures())) == (0, 1)

    assert (site.run(5).placed(), site.volume_of("data"), site.cores()) == ({"pod": "n2"}, "pv-2", 1)


def test_a_claim_that_another_scheduler_gives_a_node_first_takes_the_pod_there():
    site = site_with_a_pod("made")
    site.controller.provision_seconds = 2
    site.fates = [SLOW]
    site.run().patch("data", {"metadata": {"annotations": {SELECTED_NODE: "n2"}}}, CLAIM)

    assert site.run(5).placed() == {"pod": "n2"}
    assert ["was given to node n2" in each for each in site.failures()] == [True]


@BOTH
def test_a_claim_that_is_deleted_meanwhile_frees_the_room_and_its_successor_starts_afresh(kind):
    site = site_with_a_pod(kind)
    site.controller.pause()
    site.run().delete("data", kind=CLAIM)
    assert (site.run().cores(), site.reason("pod")) == (0, WAITING)

    site.add(claim("data", kind))
    site.controller.resume()

    assert list(site.run(3).placed()) == ["pod"]


def test_a_claim_that_is_replaced_in_one_step_is_not_taken_for_the_old_one():
    site = site_with_a_pod("local")
    site.controller.pause()
    site.run().delete("data", kind=CLAIM)
    site.add(claim("data", "local"))
    site.controller.resume()

    assert (site.run(3).placed(), site.volume_of("data")) == ({"pod": "n2"}, "pv-2")


def test_a_binding_that_is_undone_is_a_failure():
    site = site_with_a_pod("local")
    site.controller.pause()
    site.run().patch("pv-1", {"spec": {"claimRef": None}}, VOLUME)

    assert (site.run(0.5).cores(), ["was undone" in each for each in site.failures()]) == (0, [True])


def test_a_volume_that_is_made_out_of_the_nodes_reach_takes_the_pod_to_it():
    site = site_with_a_pod("made")
    site.controller.pause()
    site.run().add(local_volume("astray", "made", "n2", claim="data"))
    site.controller.resume()

    assert (site.run(3).placed(), site.bind_order()) == ({"pod": "n2"}, ["pod"])


def test_an_attach_limit_that_appears_meanwhile_holds():
    site = site_with_a_pod("made")
    site.controller.pause()
    site.run().add(storage.csi_node("n1", {DRIVER: 0}))
    site.controller.resume()

    assert (site.run(3).placed(), site.cores(), site.marked()) == ({}, 0, ["pod"])


def test_a_volume_that_takes_too_long_frees_the_room_and_is_waited_for_again():
    site = site_with_a_pod("made", settings={"service.volumeBindTimeout": "30s"})
    site.controller.provision_seconds = 40
    assert (site.run(30.5).cores(), len(site.failures())) == (0, 1)

    assert (site.run(10).placed(), len(site.storage_writes())) == ({"pod": "n1"}, 1)


@BOTH
def test_after_a_restart_the_objects_lead_back_to_the_same_choice(kind):
    site = site_with_a_pod(kind)
    site.controller.pause()
    site.run().resident("makes-n1-the-worse-node", "n1", cpu=4)
    assert site.restart().cores() == 1

    site.controller.resume()

    assert (site.run().placed()["pod"], len(site.storage_writes()), site.claim_of("pv-2")) == ("n1", 1, None)


def test_a_write_from_before_a_restart_cannot_give_a_volume_to_two_claims():
    site = Site(zones="a")
    site.add(local_volume("only", "local", "n1"), claim("old", "local"), claim("new", "local"))
    site.fates = [SLOW]
    site.user("first", "old")
    site.run().delete("first")
    site.user("second", "new")

    assert (site.restart().run(3).placed(), site.claim_of("only")) == ({"second": "n1"}, "new")


def test_a_volume_whose_pod_goes_before_the_write_lands_is_offered_to_one_that_waits():
    site = Site(zones="a")
    site.add(local_volume("only", "local", "n1"), claim("old", "local"), claim("new", "local"))
    site.fates = [LOST]
    site.user("first", "old")
    site.user("second", "new")
    assert site.run(0.5).marked() == ["second"]

    site.delete("first")

    assert (site.run(2).placed(), site.claim_of("only")) == ({"second": "n1"}, "new")


def test_more_writes_than_the_budget_all_go_out_in_the_end():
    site = Site()
    for number in range(40):
        names = [f"data-{number}-{part}" for part in range(5)]
        site.add(*(claim(name, "made") for name in names))
        site.user(f"pod-{number}", *names, cpu="100m")

    assert (len(site.run().placed()), len(site.storage_writes())) == (40, 200)
