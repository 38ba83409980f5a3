"""The simulated cluster with a claim controller, and a check of the devices on every change."""

from collections import Counter

from moorage.lab import device_manifests as make
from moorage.lab.sim.devices import ClaimController
from moorage.model.devices import FINALIZER, RESOURCE_CLAIM
from tests.scheduler.cluster import Cluster, queue
from tests.simulated import Script

CLAIM, SLICE = "ResourceClaim", "ResourceSlice"
ONE = make.using(templates=("one",))


def attribute(name):
    return f'device.attributes["{make.DRIVER}"].{name}'


class DeviceCluster(Cluster):
    def __init__(self, gpus=(), cpu=8, **config):
        """`gpus` gives the devices of each node, n1 onwards. The template `one` asks for one of them."""
        super().__init__(queue("a", guaranteed=8), queue("b"), nodes=[cpu] * len(gpus), **config)
        ClaimController(self.store, self.clock)
        self.store.listeners.append(self._check)
        self.claim_fates, self.fence_fates = [], []
        self.network.fate = self._fate
        self.add(make.device_class(), make.claim_template("one"))
        for number, count in enumerate(gpus, 1):
            if count:
                self.publish(f"n{number}", *(make.device(f"d{i}", {"index": i}) for i in range(count)))

    def add(self, *manifests):
        for each in manifests:
            self.store.create(each)

    def publish(self, node, *devices, name="", **fields):
        self.add(make.resource_slice(name or node, *devices, node=node, **fields))

    def user(self, name, *claims, on="", **fields):
        """With no claim named, it has one from the template."""
        pinned = {"nodeSelector": {"kubernetes.io/hostname": on}} if on else {}
        uses = make.using(*claims) if claims else ONE
        self.pod(name, **{"app": name, "queue": "root.a"} | uses | pinned | fields)

    def status(self, claim):
        return self.get(claim, CLAIM).get("status", {})

    def devices(self, claim):
        results = self.status(claim).get("allocation", {}).get("devices", {}).get("results", ())
        return [f"{each['pool']}/{each['device']}" for each in results]

    def consumers(self, claim):
        return sorted(each["name"] for each in self.status(claim).get("reservedFor", ()))

    def message(self, pod):
        return self.condition(pod)["message"]

    def _fate(self, request):
        """`claim_fates` are for the next writes to a claim's status, `fence_fates` for the next fences."""
        if request.target.kind == RESOURCE_CLAIM:
            if self.claim_fates and request.subresource:
                return self.claim_fates.pop(0)
            if self.fence_fates and "annotations" in request.body.get("metadata", ()):
                return self.fence_fates.pop(0)
        return Script.fate(self.network, request)

    def _check(self, kind, old, new):
        if new is None:
            return
        if kind == CLAIM:
            claims = self.store.objects(CLAIM).values()
            uses = Counter(
                (each["pool"], each["device"])
                for claim in claims
                for each in claim.get("status", {})
                .get("allocation", {})
                .get("devices", {})
                .get("results", ())
                if not each.get("adminAccess")
            )
            assert max(uses.values(), default=0) <= 1, f"allocated twice: {uses}"
            assert len(new.get("status", {}).get("reservedFor", ())) <= 256
        elif kind == "Pod" and old and new["spec"].get("nodeName") and not old["spec"].get("nodeName"):
            made = {
                it["name"]: it.get("resourceClaimName")
                for it in new["status"].get("resourceClaimStatuses", ())
            }
            for entry in new["spec"].get("resourceClaims", ()):
                if name := entry.get("resourceClaimName") or made[entry["name"]]:
                    self._check_bind(new, name)

    def _check_bind(self, pod, claim):
        assert pod["metadata"]["name"] in self.consumers(claim)
        assert FINALIZER in self.get(claim, CLAIM)["metadata"]["finalizers"]
        for term in self.status(claim)["allocation"].get("nodeSelector", {}).get("nodeSelectorTerms", ()):
            assert all(pod["spec"]["nodeName"] in each["values"] for each in term.get("matchFields", ()))
