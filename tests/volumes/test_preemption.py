from moorage.lab import storage_manifests as storage
from moorage.lab.storage_manifests import DRIVER, HOSTNAME, claim, local_volume
from tests.preemption.scene import DELAY
from tests.scheduler.cluster import queue
from tests.volumes.site import ONE_POD, Site


def contested(**fields):
    """Only root.a has a guarantee."""
    return Site(queue("a", guaranteed=8), queue("b"), **fields)


def settle(site):
    """Return the victims, and the asker's node once they have gone."""
    victims = site.run(DELAY).evicted()
    site.delete(*site.terminating())
    return victims, site.run().placed().get("asker")


def test_the_pod_that_has_a_claim_for_one_pod_is_the_victim():
    site = contested()
    site.bound("data", modes=ONE_POD)
    site.user("holder", "data", queue="root.b", on="n2")
    site.user("bystander", queue="root.b", on="n2")
    site.run().user("asker", "data")

    assert settle(site) == (["holder"], "n2")


def test_the_pod_that_has_an_inline_disk_is_the_victim():
    site, disk = contested(zones="a"), [{"name": "v", "gcePersistentDisk": {"pdName": "d"}}]
    site.user("holder", queue="root.b", volumes=disk)
    site.user("bystander", queue="root.b")
    site.run().user("asker", volumes=disk)

    assert settle(site) == (["holder"], "n1")


def test_an_attach_limit_is_cured_by_evicting_a_pod_with_a_volume():
    site = contested(zones="a")
    site.add(storage.csi_node("n1", {DRIVER: 1}), claim("old", "made"), claim("new", "made"))
    site.user("holder", "old", queue="root.b")
    site.run(1).user("bystander", queue="root.b")
    site.run().user("asker", "new")

    assert settle(site) == (["holder"], "n1")


def test_victims_are_taken_only_where_the_askers_volume_is():
    site = contested(cpu=1)
    site.bound("data", reach={HOSTNAME: ["n2"]})
    for node in ("n1", "n2", "n3"):
        site.user(f"on-{node}", queue="root.b", on=node)
    site.run().user("asker", "data")

    assert settle(site) == (["on-n2"], "n2")


def test_nobody_is_evicted_for_a_volume_that_their_going_would_not_free():
    site = contested(zones="a", cpu=1)
    site.add(local_volume("only", "local", "n1"), claim("old", "local"), claim("new", "local"))
    site.user("holder", "old", queue="root.b")
    site.run().user("asker", "new")

    assert settle(site) == ([], None)
