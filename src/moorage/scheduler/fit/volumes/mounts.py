"""What a pod's spec says about its volumes. It never changes."""

from msgspec import Struct

from moorage.model.objects import Pod
from moorage.scheduler.fit.volumes import disks
from moorage.scheduler.fit.volumes.facts import Claim, Handle, Key
from moorage.scheduler.refusals import Refusal


class AwaitingVolume(Refusal, frozen=True):
    """No new node would help, so none is asked for."""

    reason = "WaitingForVolume"
    claim: str
    problem: str

    def headline(self) -> str:
        return f"Volume claim {self.claim} {self.problem}"

    def detail(self) -> str:
        return "the pod can go to no node until that changes"


class Mount(Struct, frozen=True, gc=False):
    key: Key
    # For an ephemeral volume, the pod whose claim it must be.
    owner_uid: str = ""

    def has(self, claim: Claim) -> bool:
        return self.owner_uid in ("", claim.controller_uid)

    def problem(self, claim: Claim | None) -> str:
        """Say what rules the claim out, whether or not it is bound."""
        if claim is None:
            return "has yet to be made for the pod" if self.owner_uid else "does not exist"
        if claim.lost:
            return f"has lost its volume {claim.volume}"
        if claim.terminating:
            return "is being deleted"
        return "" if self.has(claim) else "was not made for this pod's ephemeral volume"


class Mounts(Struct, frozen=True, gc=False):
    claims: tuple[Mount, ...]
    # Of its inline disks.
    uses: tuple[disks.Use, ...]
    handles: tuple[Handle, ...]
    # A claim's key for each further volume that names it.
    repeats: tuple[Key, ...] = ()


def read_mounts(pod: Pod) -> Mounts:
    meta = pod.metadata
    claims: dict[Key, Mount] = {}
    repeats: list[Key] = []
    uses: dict[disks.Use, None] = {}
    handles: dict[Handle, None] = {}
    for volume in pod.spec.volumes:
        if volume.persistent_volume_claim is not None:
            key = meta.namespace, volume.persistent_volume_claim.claim_name
            repeats += [key] if key in claims else []
            claims.setdefault(key, Mount(key))
        elif volume.ephemeral is not None:
            key = meta.namespace, f"{meta.name}-{volume.name}"
            claims[key] = Mount(key, meta.uid)
        else:
            uses.update(dict.fromkeys(disks.uses(volume)))
            if found := disks.migrated(volume, {}):
                handles[Handle(disks.DRIVERS[found[0]], found[1])] = None
    return Mounts(tuple(claims.values()), tuple(uses), tuple(handles), tuple(repeats))
