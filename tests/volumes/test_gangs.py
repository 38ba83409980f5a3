from moorage.lab import manifests
from moorage.lab import storage_manifests as storage
from moorage.lab.storage_manifests import DRIVER, claim, local_volume
from tests.volumes.site import MANY, ONE_POD, WAITING, Site


def submit(site, *claims):
    """Submit a gang with a member for each claim."""
    annotations = manifests.gang(manifests.task_group("workers", len(claims)), member_of="workers")
    for number, name in enumerate(claims):
        site.user(f"job-{number}", name, app="job", annotations=annotations)
    return site.run()


def test_a_gang_binds_no_volume_until_there_is_one_for_each_member():
    site = Site()
    site.add(local_volume("pv-1", "local", "n1"), local_volume("pv-2", "local", "n1"))
    site.add(*(claim(name, "local") for name in "abc"))
    assert (submit(site, *"abc").storage_writes(), site.cores(), len(site.marked())) == ([], 0, 3)

    site.add(local_volume("pv-3", "local", "n3"))

    assert sorted(site.run().placed().values()) == ["n1", "n1", "n3"]
    assert (sorted(map(site.volume_of, "abc")), site.failures()) == (["pv-1", "pv-2", "pv-3"], [])


def test_a_gang_waits_whole_for_one_members_claim():
    site = Site()
    site.add(claim("a", "made"))
    assert (submit(site, "a", "b").cores(), site.reason("job-1")) == (0, WAITING)

    site.add(claim("b", "made"))

    assert site.run().running() == {"job": 2}


def test_members_that_share_an_unbound_claim_agree_on_its_volume():
    site = Site()
    site.add(*(local_volume(node, "local", node) for node in ("n1", "n2", "n3")), claim("data", "local"))

    assert list(submit(site, *["data"] * 3).placed().values()) == [site.volume_of("data")] * 3
    assert (len(site.storage_writes()), site.failures()) == (1, [])


def test_a_gang_too_large_for_one_node_can_share_a_new_claim_for_many():
    site = Site(cpu=1)
    site.controller.topology = "none"
    site.add(claim("data", "made", modes=MANY))

    assert sorted(submit(site, *["data"] * 3).placed().values()) == ["n1", "n2", "n3"]


def test_members_count_towards_each_others_attach_limit():
    site = Site(zones="aa")
    site.add(storage.csi_node("n1", {DRIVER: 1}), storage.csi_node("n2", {DRIVER: 1}))
    site.add(*(claim(name, "made") for name in "abc"))
    assert (submit(site, *"abc").storage_writes(), site.cores()) == ([], 0)

    site.patch("n2", {"spec": storage.csi_node("n2", {DRIVER: 2})["spec"]}, "CSINode")

    assert sorted(site.run().placed().values()) == ["n1", "n2", "n2"]


def test_a_gang_whose_members_share_a_claim_for_one_pod_never_starts():
    site = Site()
    site.bound("data", modes=ONE_POD)

    assert (submit(site, "data", "data").placed(), site.cores()) == ({}, 0)


def test_an_executor_keeps_its_hold_while_its_claim_comes_and_through_a_refusal():
    site = Site()
    site.driver("spark", 2)
    site.run()
    for number in range(2):
        member = manifests.gang(member_of="executors")
        site.user(f"spark-{number}", f"data-{number}", app="spark", annotations=member)
    assert (len(site.run().holds()), site.cores()) == (2, 3)

    site.controller.refuses = lambda claim, node: True
    site.add(*(claim(f"data-{number}", "made", modes=ONE_POD) for number in range(2)))
    assert (len(site.run(0.5).holds()), site.cores(), len(site.failures())) == (2, 3, 2)

    site.controller.refuses = lambda claim, node: False
    assert (site.run(3).running(), site.holds(), site.cores()) == ({"spark": 3}, [], 3)


def test_a_gang_that_is_restarted_while_its_volumes_are_made_goes_back_to_their_nodes():
    site = Site(cpu=1)
    site.controller.provision_seconds = 5
    site.add(*(claim(name, "made") for name in "abc"))
    submit(site, *"abc")
    chosen = {f"job-{number}": site.selected(name) for number, name in enumerate("abc")}

    assert (site.restart().run(6).placed(), len(site.storage_writes())) == (chosen, 3)


def test_a_member_leaves_the_node_of_its_hold_if_the_provisioner_turns_that_down():
    site = Site(cpu=1)
    site.controller.refuses = lambda claim, node: node == "n1"
    site.add(claim("a", "made"), claim("b", "made"))

    assert sorted(submit(site, "a", "b").run(3).placed().values()) == ["n2", "n3"]
    assert (len(site.failures()), site.holds(), site.cores()) == (1, [], 2)


def test_a_gang_with_nothing_bound_goes_back_to_waiting_whole_if_a_member_loses_its_only_volume():
    site = Site()
    site.add(local_volume("pv-1", "local", "n1"), local_volume("pv-2", "local", "n2"))
    site.add(claim("a", "local"), claim("b", "local"))
    site.controller.pause()
    submit(site, "a", "b")
    for name in ("pv-1", "pv-2"):
        site.delete(name, kind="PersistentVolume")
    site.controller.resume()
    site.run(20).add(local_volume("pv-3", "local", "n1"))
    assert (site.run(20).placed(), site.cores()) == ({}, 0)

    site.add(local_volume("pv-4", "local", "n2"))

    assert site.run(20).running() == {"job": 2}
