"""Gives a workload affinities, spread constraints, volumes and devices, and has their faults."""

import json
from contextlib import suppress
from functools import partial
from random import Random

from moorage.lab import device_manifests as devices
from moorage.lab import manifests
from moorage.lab import storage_manifests as storage
from moorage.lab.chaos.generate import NAMESPACES
from moorage.lab.chaos.world import Fault, World
from moorage.lab.oracles.constraints import CONSTRAINTS
from moorage.lab.oracles.devices import given_twice
from moorage.lab.oracles.objects import PodTruth, Y
from moorage.lab.oracles.verdicts import Verdict
from moorage.lab.sim.devices import ClaimController
from moorage.lab.sim.store import StoreError, merge
from moorage.lab.sim.volumes import CLAIM, VolumeController
from moorage.model.commands import Json

_TIERS = ("red", "blue")
_KEYS = (storage.HOSTNAME, "zone")
_CLASSES = (
    storage.storage_class("anywhere"),
    storage.storage_class("zonal", allowed={"zone": ["a"]}),
    storage.storage_class("local", provisioner=storage.NO_PROVISIONER),
)
_GROUPS = Y + "task-groups"


class Constraints:
    def __init__(self, world: World) -> None:
        """It must be made before any node or pod."""
        self._world = world
        self._random = random = world.random("constraints")
        self._volumes = VolumeController(world.store, world.clock, partial(random.uniform, 0.01, 0.5), "zone")
        self._volumes.refuses = self._refuses
        ClaimController(world.store, world.clock, partial(random.uniform, 0.01, 0.5))
        for each in (*_CLASSES, devices.device_class()):
            world.store.create(each)
        for namespace in NAMESPACES:
            volume = f"{namespace}-sole"
            shared: Json = {"namespace": namespace, "modes": ["ReadWriteOncePod"]}
            reach = {"zone": [random.choice("ab")]}
            world.store.create(storage.volume(volume, "anywhere", reach=reach, claim="sole", **shared))
            world.store.create(storage.claim("sole", "anywhere", bound_to=volume, **shared))
            world.store.create(devices.claim("shared", namespace=namespace))
            for count in (1, 2):
                world.store.create(
                    devices.claim_template(f"gpus{count}", devices.request(count=count), namespace=namespace)
                )
        world.store.listeners.append(self._changed)
        world.dress = self._dress
        self.faults: dict[str, Fault] = {
            "volumes-stalled": self._stall,
            "claim-deleted": self._delete_claim,
            "pod-relabelled": self._relabel,
        }

    def _dress(self, manifest: Json) -> Json:
        pod = PodTruth(merge(manifest, {"metadata": {"uid": ""}}))
        if pod.stand_in:
            return manifest
        app, group = pod.name.partition("-")[0], pod.annotations.get(Y + "task-group-name")
        random = self._world.random(f"dress/{app}/{group or ''}")
        changes = _as_pod(_ties(random))
        if _GROUPS in pod.annotations:
            groups = [
                each | _ties(self._world.random(f"dress/{app}/{each['name']}"))
                for each in json.loads(pod.annotations[_GROUPS])
            ]
            changes["metadata"]["annotations"] = {_GROUPS: json.dumps(groups)}
        in_gang = group is not None or _GROUPS in pod.annotations
        if random.random() < 0.35:
            changes["spec"]["volumes"] = self._mounts(pod, random, in_gang)
        if random.random() < 0.2:
            shared = not in_gang and random.random() < 0.3
            changes["spec"] |= (
                devices.using("shared")
                if shared
                else devices.using(templates=(f"gpus{random.choice((1, 1, 2))}",))
            )
        dressed: Json = merge(manifest, changes)
        return dressed

    def _mounts(self, pod: PodTruth, random: Random, in_gang: bool) -> list[Json]:
        kind = random.choice(("anywhere", "anywhere", "zonal", "local"))
        if in_gang or random.random() < 0.3:
            return [storage.ephemeral("scratch", "anywhere" if in_gang else kind)]
        if random.random() < 0.25:
            return storage.mounts("sole")
        names = [
            f"{pod.name}-disk{number}" for number in range(1 if kind == "local" else random.randint(1, 2))
        ]
        for name in names:
            # As Spark does it, the claim follows its pod.
            claim = storage.claim(name, kind, namespace=pod.namespace)
            self._world.clock.after(self._random.choice((0, 0.05, 3)), partial(self._create, claim))
        return storage.mounts(*names)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        if kind == "ResourceClaim":
            verdict = Verdict.of(CONSTRAINTS, given_twice(self._world.all(kind)))
            self._world.failures += [verdict] * bool(verdict.violations)
        if kind == "Node" and old is None and new is not None:
            name, random = new["metadata"]["name"], self._random
            disks = [
                storage.local_volume(f"{name}-{it}", "local", name) for it in range(random.randint(0, 3))
            ]
            gpus = (devices.device(f"gpu{it}") for it in range(random.choice((1, 2, 4))))
            limits = storage.csi_node(name, {storage.DRIVER: random.choice((2, 3, 20))})
            for each in [limits, devices.resource_slice(name, *gpus, node=name), *disks]:
                self._world.clock.after(0, partial(self._create, each))

    def _create(self, manifest: Json) -> None:
        with suppress(StoreError):
            self._world.store.create(manifest)

    def _refuses(self, claim: Json, node: str) -> bool:
        world = self._world
        refused = not world.calm and self._random.random() < world.rates.get("provision-refused", 0)
        world.fired.update(["provision-refused"] * refused)
        return refused

    def _stall(self) -> bool:
        self._volumes.pause()
        self._world.clock.after(self._random.choice((1, 5, 10)), self._volumes.resume)
        return True

    def _delete_claim(self) -> bool:
        """Kubernetes keeps the claims of bound pods."""
        world = self._world
        waiting = {f"{pod.name}-disk0" for pod in map(PodTruth, world.all("Pod")) if not pod.node}
        if claims := [each for each in world.all(CLAIM) if each["metadata"]["name"] in waiting]:
            world.store.delete(self._random.choice(claims))
        return bool(claims)

    def _relabel(self) -> bool:
        pods = [pod for pod in self._world.all("Pod") if not PodTruth(pod).stand_in]
        if pods:
            labels = {"tier": self._random.choice((*_TIERS, None))}
            self._world.store.patch(self._random.choice(pods), {"metadata": {"labels": labels}})
        return bool(pods)


def _ties(random: Random) -> Json:
    """Return fields of a task group."""
    own = random.choice(_TIERS)

    def selects() -> dict[str, str]:
        return {"tier": random.choice((own, own, *_TIERS))}

    def term(**more: object) -> Json:
        return manifests.term(random.choice(_KEYS), selects(), namespaces=list(NAMESPACES), **more)

    near = [term()] if random.random() < 0.15 else [term(weight=10)] * (random.random() < 0.1)
    apart = [manifests.term(random.choice(_KEYS), selects())] if random.random() < 0.15 else []
    apart += [term()] * (random.random() < 0.08)
    fields: Json = {"labels": {"tier": own}} if random.random() < 0.7 else {}
    if near or apart:
        fields["affinity"] = manifests.affinity(near, apart)
    if random.random() < 0.25:
        domains = {"minDomains": 3} if random.random() < 0.1 else {}
        fields["topologySpreadConstraints"] = [manifests.spread(random.choice(_KEYS), selects(), **domains)]
    return fields


def _as_pod(fields: Json) -> Json:
    spec = {key: value for key, value in fields.items() if key != "labels"}
    return {"metadata": {"labels": fields.get("labels", {})}, "spec": spec}
