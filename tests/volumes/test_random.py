"""Seeded runs with lost writes, lagging watches, refusals and restarts."""

import random
from collections import Counter

import pytest

from moorage.lab import storage_manifests as storage
from moorage.lab.sim.network import Fate
from moorage.lab.sim.volumes import CLAIM, VOLUME
from tests.volumes.site import LOST, MANY, ONE_POD, Site

LIMIT = 4
FATES = [Fate(), LOST, Fate(status=500), Fate(arrives=2, status=0), Fate(arrives=None, status=403)]


def claims_of(pod):
    return [each["persistentVolumeClaim"]["claimName"] for each in pod["spec"]["volumes"]]


def breach(site, name, node):
    """Say what forbids the pod on the node, by the objects alone."""
    own = claims_of(site.get(name))
    others = [(claims_of(site.get(it)), where) for it, where in site.placed().items() if it != name]
    for claim in own:
        if not site.volume_of(claim):
            return "unbound"
        [term] = site.get(site.volume_of(claim), VOLUME)["spec"]["nodeAffinity"]["required"][
            "nodeSelectorTerms"
        ]
        if node not in term["matchExpressions"][0]["values"]:
            return "out of reach"
        if site.get(claim, CLAIM)["spec"]["accessModes"] == ONE_POD and any(claim in it for it, _ in others):
            return "in use"
    attached = {claim for claims, where in others if where == node for claim in claims}.union(own)
    return "over the limit" if sum(claim.startswith("made") for claim in attached) > LIMIT else None


@pytest.mark.parametrize("seed", range(20))
def test_nothing_forbidden_is_bound_and_nothing_that_fits_is_left(seed):
    rng, site, nodes = random.Random(seed), Site(cpu=100), ["n1", "n2", "n3"]
    breaches = []

    def changed(kind, old, new):
        if kind == "Pod" and old and new and "nodeName" in new["spec"].keys() - old["spec"].keys():
            breaches.append(breach(site, new["metadata"]["name"], new["spec"]["nodeName"]))

    site.store.listeners.append(changed)
    site.add(*(storage.csi_node(node, {storage.DRIVER: LIMIT}) for node in nodes))
    site.add(
        *(storage.local_volume(f"pv-{n}", "local", nodes[n % 3], modes=ONE_POD + MANY) for n in range(9))
    )
    names = [f"{kind}-{number}" for kind in ("made", "local") for number in range(12)]
    site.add(*(storage.claim(it, it.partition("-")[0], modes=rng.choice([ONE_POD, MANY])) for it in names))
    site.run().fates = rng.choices(FATES, k=40)
    site.controller.refuses = lambda claim, node: rng.random() < 0.3
    for number in range(40):
        site.user(f"pod-{number}", *rng.sample(names, rng.choice([1, 1, 2])))
        if rng.random() < 0.2:
            site.process.stream(rng.choice([CLAIM, VOLUME, "Pod"])).stall(rng.uniform(0, 3))
        if rng.random() < 0.2:
            site.delete(rng.choice(list(site.pods())))
        if rng.random() < 0.05:
            site.process.start()
        site.run(rng.choice([0, 0.002, 0.05, 1]))
    site.fates, site.controller.refuses = [], lambda claim, node: False
    placed = site.run(60).placed()

    assert set(breaches) == {None}
    assert max(Counter(filter(None, map(site.volume_of, names))).values()) == 1
    assert (site.cores(), len(site.marked())) == (len(placed), len(site.pods()) - len(placed))
    assert all(breach(site, name, node) for name in site.marked() for node in nodes)
    assert site.restart().run(20).placed() == placed
