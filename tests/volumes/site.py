"""A simulated cluster with storage."""

from moorage.lab import storage_manifests as storage
from moorage.lab.sim.network import Fate
from moorage.lab.sim.volumes import CLAIM, VOLUME, VolumeController
from tests.scheduler.cluster import Cluster, queue

WAITING = "WaitingForVolume"
ONE_POD, MANY = ["ReadWriteOncePod"], ["ReadWriteMany"]
LOST = Fate(arrives=None, status=0)


class Site(Cluster):
    """Nodes n1 onwards, one for each of `zones`. The class `made` provisions, and `local` does not."""

    def __init__(self, *queues, zones="aab", cpu=8, **config):
        super().__init__(*(queues or [queue("a")]), nodes=[], **config)
        self.controller = VolumeController(self.store, self.clock)
        # The fates of the next writes to claims and volumes.
        self.fates = []
        ordinary = self.network.fate
        self.network.fate = lambda request: (
            self.fates.pop(0)
            if self.fates and request.target.kind.name in (CLAIM, VOLUME)
            else ordinary(request)
        )
        for number, zone in enumerate(zones, 1):
            self.node(f"n{number}", cpu=cpu, labels={storage.ZONE: zone})
        self.add(
            storage.storage_class("made"), storage.storage_class("local", provisioner=storage.NO_PROVISIONER)
        )

    def add(self, *manifests):
        for manifest in manifests:
            self.store.create(manifest)

    def bound(self, name, modes=("ReadWriteOnce",), **volume):
        """Add the claim NAME, bound to the volume pv-NAME."""
        self.add(
            storage.volume(f"pv-{name}", claim=name, modes=modes, **volume),
            storage.claim(name, bound_to=f"pv-{name}", modes=modes),
        )

    def user(self, name, *claims, on="", **fields):
        """Submit a pod that mounts claims, and that may go only to the node `on` if that is given."""
        pinned = {"nodeSelector": {storage.HOSTNAME: on}} if on else {}
        self.pod(
            name, **{"app": name, "queue": "root.a", "volumes": storage.mounts(*claims), **pinned, **fields}
        )

    def resident(self, name, node, *claims, **fields):
        """Add a pod that another scheduler has placed."""
        self.pod(
            name, scheduler="default-scheduler", node=node, **{"volumes": storage.mounts(*claims), **fields}
        )

    def willing(self, *claims, **fields):
        """Return the nodes on which a pod would be given room. It changes no claim or volume."""
        found = []
        for _, node in list(self.store.objects("Node")):
            self.run().fates = [LOST] * 10
            self.user("probe", *claims, on=node, **fields)
            if self.run().books.ledger.charges[self.get("probe")["metadata"]["uid"]].node:
                found.append(node)
            self.delete("probe")
        self.run(11).fates = []
        return found

    def volume_of(self, claim):
        return self.get(claim, CLAIM)["spec"].get("volumeName")

    def claim_of(self, volume):
        return self.get(volume, VOLUME)["spec"].get("claimRef", {}).get("name")

    def selected(self, claim):
        return self.get(claim, CLAIM)["metadata"].get("annotations", {}).get(storage.SELECTED_NODE)

    def message(self, name):
        return self.condition(name).get("message", "")

    def storage_writes(self):
        return [each for each in self.requests() if each.target.kind.name in (CLAIM, VOLUME)]

    def failures(self):
        return self.notices("PodVolumesBindFailure")
