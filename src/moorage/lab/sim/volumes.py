"""Stand-ins for Kubernetes' volume controllers and for a provisioner.

They complete the bindings that a scheduler or a user began, and make the claims of ephemeral volumes. An
Immediate claim is always given a new volume, never matched with one that exists.
"""

from collections.abc import Callable
from functools import partial

from moorage.lab import storage_manifests as storage
from moorage.lab.sim.clock import Clock
from moorage.lab.sim.store import Key, Store, key_of, merge
from moorage.model.commands import Json

CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


class VolumeController:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        lag: Callable[[], float] = lambda: 0.01,
        topology: str = storage.HOSTNAME,
    ) -> None:
        """It must be made before any claim or volume."""
        self._store = store
        self._clock = clock
        self._lag = lag
        # A new volume reaches the nodes that share this label with the selected one, or all if that lacks it.
        self.topology = topology
        self.provision_seconds = 0.1
        # Asked with a claim and its selected node. If true, the provisioner withdraws the selection.
        self.refuses: Callable[[Json, str], bool] = lambda claim, node: False
        self._paused: list[Callable[[], None]] | None = None
        # The names of the volumes that refer to each claim.
        self._referring: dict[Key, dict[str, None]] = {}
        store.listeners.append(self._changed)

    def pause(self) -> None:
        self._paused = self._paused or []

    def resume(self) -> None:
        waiting, self._paused = self._paused or [], None
        for action in waiting:
            self._clock.after(self._lag(), action)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        obj = new or old
        assert obj is not None
        if kind == CLAIM:
            self._later(partial(self._sync_claim, key_of(obj)))
        elif kind == VOLUME:
            name = obj["metadata"]["name"]
            if old and (before := _claimant(old)):
                del self._referring[before][name]
                self._later(partial(self._sync_claim, before))
            if new and (after := _claimant(new)):
                self._referring.setdefault(after, {})[name] = None
            self._later(partial(self._sync_volume, name))
        elif kind == "StorageClass":
            for key in self._store.objects(CLAIM):
                self._later(partial(self._sync_claim, key))
        elif (
            kind == "Pod" and old is None and any("ephemeral" in it for it in obj["spec"].get("volumes", ()))
        ):
            self._later(partial(self._make_claims, obj))

    def _later(self, action: Callable[[], None], seconds: float = 0.0) -> None:
        def run() -> None:
            if self._paused is None:
                action()
            else:
                self._paused.append(action)

        self._clock.after(seconds + self._lag(), run)

    def _sync_claim(self, key: Key) -> None:
        for name in list(self._referring.get(key, ())):
            self._sync_volume(name)
        if (claim := self._store.objects(CLAIM).get(key)) is None:
            return
        if not (name := claim["spec"].get("volumeName")):
            self._later(partial(self._provision, claim), self.provision_seconds)
        elif volume := self._store.objects(VOLUME).get(("", name)):
            if _claimant(volume) is None:
                self._bind(volume, claim)
        elif storage.BIND_COMPLETED in _annotations(claim):
            self._set_phase(claim, "Lost")

    def _sync_volume(self, name: str) -> None:
        if (volume := self._store.objects(VOLUME).get(("", name))) is None:
            return
        key = _claimant(volume)
        claim = self._store.objects(CLAIM).get(key) if key else None
        uid = volume["spec"].get("claimRef", {}).get("uid")
        ours = claim is not None and uid in (None, claim["metadata"]["uid"])
        if claim and ours and claim["spec"].get("volumeName", name) == name:
            self._bind(volume, claim)
        elif not uid:
            self._set_phase(volume, "Available")
        elif _PROVISIONED_BY in _annotations(volume):
            self._store.delete(volume)
        elif ours and storage.BOUND_BY_CONTROLLER in _annotations(volume):
            freed = {
                "metadata": {"annotations": {storage.BOUND_BY_CONTROLLER: None}},
                "spec": {"claimRef": None},
            }
            self._store.patch(volume, freed)
        else:
            self._set_phase(volume, "Released")

    def _bind(self, volume: Json, claim: Json) -> None:
        self._store.patch(volume, {"spec": {"claimRef": _reference(claim)}})
        self._set_phase(volume, "Bound")
        done = {"annotations": {storage.BIND_COMPLETED: "yes"}}
        self._store.patch(claim, {"metadata": done, "spec": {"volumeName": volume["metadata"]["name"]}})
        self._set_phase(claim, "Bound")

    def _provision(self, claim: Json) -> None:
        spec, node = claim["spec"], _annotations(claim).get(storage.SELECTED_NODE, "")
        kind = self._store.objects("StorageClass").get(("", spec.get("storageClassName", "")))
        name = f"pvc-{claim['metadata']['uid']}"
        # A claim that has changed has a later turn.
        if self._store.latest(claim) is not claim or ("", name) in self._store.objects(VOLUME):
            return
        if kind is None or kind["provisioner"] == storage.NO_PROVISIONER:
            return
        if not node and kind["volumeBindingMode"] != "Immediate":
            return
        selected = self._store.objects("Node").get(("", node))
        if node and (selected is None or self.refuses(claim, node)):
            self._store.patch(claim, {"metadata": {"annotations": {storage.SELECTED_NODE: None}}})
            return
        domain = selected["metadata"].get("labels", {}).get(self.topology) if selected else None
        volume = storage.volume(
            name,
            spec["storageClassName"],
            size=spec["resources"]["requests"]["storage"],
            modes=spec["accessModes"],
            reach={self.topology: [domain]} if domain else {},
            source={"csi": {"driver": kind["provisioner"], "volumeHandle": name}},
            annotations={_PROVISIONED_BY: kind["provisioner"]},
            claimRef=_reference(claim),
        )
        self._store.create(volume)

    def _make_claims(self, pod: Json) -> None:
        meta = pod["metadata"]
        owner = {
            "apiVersion": "v1",
            "kind": "Pod",
            "name": meta["name"],
            "uid": meta["uid"],
            "controller": True,
        }
        for each in pod["spec"]["volumes"] if self._store.latest(pod) else ():
            name = f"{meta['name']}-{each['name']}"
            if "ephemeral" in each and (meta["namespace"], name) not in self._store.objects(CLAIM):
                head = {"name": name, "namespace": meta["namespace"], "ownerReferences": [owner]}
                claim = {"apiVersion": "v1", "kind": CLAIM, "metadata": head, "status": {"phase": "Pending"}}
                self._store.create(merge(each["ephemeral"]["volumeClaimTemplate"], claim))

    def _set_phase(self, obj: Json, phase: str) -> None:
        self._store.patch(obj, {"status": {"phase": phase}}, "status")


def _annotations(obj: Json) -> Json:
    annotations: Json = obj["metadata"].get("annotations", {})
    return annotations


def _claimant(volume: Json) -> Key | None:
    reference = volume["spec"].get("claimRef")
    return (reference["namespace"], reference["name"]) if reference else None


def _reference(claim: Json) -> Json:
    return {field: claim["metadata"][field] for field in ("namespace", "name", "uid")}
