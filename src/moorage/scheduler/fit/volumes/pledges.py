"""The choice that is being carried out for an unbound claim, and the one write that does it.

A claim has at most one pledge, which all its pods in flight hold, and a volume is in at most one. The write
sets a volume's `claimRef` or a claim's selected node. It names the version that was judged, so it can be
repeated after an unknown result, and of two rival writes only one lands. Nothing is undone when a pledge
ends, and its write may still land. A later pledge of that claim with another target is then contested.
"""

from dataclasses import dataclass, field

from moorage.model import storage
from moorage.model.commands import Json, Notify, Patch, Ref
from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.model.events import Deleted, Outcome, Result, Upserted
from moorage.model.pacing import Pacing
from moorage.scheduler.fit.volumes.catalog import Catalog
from moorage.scheduler.fit.volumes.facts import Claim, Key, Volume
from moorage.scheduler.fit.volumes.index import Index

# A stale version, a busy server and a request that was never sent say nothing against the choice.
_PASSING = (0, 409, 429)
# The target of a write that an earlier process may have sent.
_UNKNOWN = ""


@dataclass(eq=False, slots=True)
class Pledge:
    key: Key
    claim_uid: str
    # Empty if a volume is to be made for the node.
    volume: str
    node: str
    # Of the object to write to.
    target_uid: str
    # An earlier write to another object may yet decide the claim, even after this one has landed.
    contested: bool
    # Each with its node.
    holders: dict[str, str] = field(default_factory=dict)
    write: Patch | None = None
    # The choice has been on the object, so if it is not there now it was withdrawn.
    landed: bool = False
    refusal: str = ""


class Pledges:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._notices: list[Notify] = []
        self._pacing = Pacing(self._notices)
        # By UID.
        self._of_claim: dict[str, Pledge] = {}
        self._of_target: dict[str, Pledge] = {}
        self._held: dict[str, list[Pledge]] = {}
        # By UID, the targets of the writes for each claim that has no volume yet.
        self._written: Index[str, str] = Index()
        self._started = False
        # The claims whose pledge has news. The caller drains it.
        self.touched: Backlog[Key] = Backlog()

    def get(self, claim: Claim) -> Pledge | None:
        return self._of_claim.get(claim.ref.uid)

    def held_by(self, uid: str) -> list[Pledge]:
        return self._held.get(uid, [])

    def hold(self, uid: str, claim: Claim, volume: Volume | None, node: str) -> Pledge | None:
        """Join the claim's pledge, or make one. Return None if the volume is pledged to another claim."""
        pledge = self.get(claim)
        if pledge is None:
            target = (volume or claim).ref.uid
            if target in self._of_target:
                return None
            name, contested = volume.name if volume else "", self._has_rival(claim, target)
            selected = node if claim.selected_node is None else claim.selected_node
            pledge = Pledge(claim.key, claim.ref.uid, name, selected, target, contested)
            self._of_claim[claim.ref.uid] = self._of_target[target] = pledge
            pledge.landed = self._shows(pledge)
            self.touched.add(claim.key)
        pledge.holders[uid] = node
        self._held.setdefault(uid, []).append(pledge)
        return pledge

    def release(self, uid: str) -> None:
        for pledge in self._held.pop(uid, ()):
            del pledge.holders[uid]
            if not pledge.holders:
                del self._of_claim[pledge.claim_uid], self._of_target[pledge.target_uid]
                self.touched.add(pledge.key)

    def failure(self, pledge: Pledge, claim: Claim) -> str:
        """Say why the pledge of a claim that is still unbound cannot be kept."""
        if self._shows(pledge):
            return ""
        name, volume = claim.ref.name, self._catalog.volumes.get(pledge.volume)
        if not pledge.volume:
            ref, undone = claim.ref, f"the provisioner of volume claim {name} turned the node down"
            if claim.selected_node is not None:
                return f"volume claim {name} was given to node {claim.selected_node}"
        elif volume is None or volume.ref.uid != pledge.target_uid:
            return f"volume {pledge.volume} was deleted"
        elif not (
            claim.wish.fits(volume) if claim.owns(volume) else volume.free and claim.wish.accepts(volume)
        ):
            return f"volume {volume.name} is no longer to be had for claim {name}"
        else:
            ref, undone = volume.ref, f"the binding of volume {volume.name} to claim {name} was undone"
        # The watch may still show the version that our write replaced.
        behind = pledge.write is not None and pledge.write.target == ref
        return undone if pledge.landed and not behind else pledge.refusal

    def is_due(self, pledge: Pledge) -> bool:
        return not (pledge.landed or self._pacing.busy(pledge.target_uid))

    def is_behind(self, pledge: Pledge) -> bool:
        """Whether an earlier pledge's write may have changed the target since the version that we see."""
        return pledge.write is None and not pledge.landed and self._pacing.busy(pledge.target_uid)

    def send(self, pledge: Pledge, claim: Claim, node: str, effort: Effort) -> None:
        self._written.add(pledge.claim_uid, pledge.target_uid)
        # A volume made for a pod that has gone might reach none of those that remain.
        if pledge.node not in pledge.holders.values():
            pledge.node = node
        if pledge.volume:
            volume = self._catalog.volumes[pledge.volume]
            pledge.write = Patch(volume.ref, _binding(volume, claim.ref))
        else:
            pledge.write = Patch(
                claim.ref, {"metadata": {"annotations": {storage.SELECTED_NODE: pledge.node}}}
            )
        self._pacing.send(pledge.write, effort)

    def observe(self, event: Upserted | Deleted) -> None:
        """Take an event that the catalog already has."""
        meta = event.obj.metadata if isinstance(event, Upserted) else None
        uid = event.obj.metadata.uid if isinstance(event, Upserted) else event.uid
        self._pacing.seen(uid, meta)
        if event.watch.kind is storage.CLAIM:
            claim = self._catalog.claims.get((meta.namespace, meta.name)) if meta else None
            if claim is None or claim.volume:
                self._written.pop(uid, None)
            elif not self._started:
                self._written.add(uid, _UNKNOWN)
        if pledge := self._of_target.get(uid):
            pledge.landed = pledge.landed or self._shows(pledge)
            self.touched.add(pledge.key)

    def answered(self, outcome: Outcome, now: float) -> None:
        target = outcome.command.target
        self._pacing.answered(outcome, now)
        self._take_freed()
        pledge = self._of_target.get(target.uid)
        if pledge is None or pledge.write is not outcome.command:
            return
        if outcome.result is Result.SUCCEEDED:
            if outcome.reply and outcome.reply.metadata.resource_version == target.resource_version:
                pledge.refusal = f"a write to {target} changed nothing"
            else:
                pledge.landed = True
        elif outcome.result is Result.REFUSED and outcome.status not in _PASSING:
            pledge.refusal = f"a write to {target} was refused: {outcome.message}"
        self.touched.add(pledge.key)

    def tend(self, effort: Effort) -> None:
        self._started = True
        self._pacing.expire(effort.now)
        self._take_freed()
        while self._notices:
            effort.send(self._notices.pop(0))

    def next_wakeup(self) -> float | None:
        return self._pacing.next_wakeup()

    def _has_rival(self, claim: Claim, target: str) -> bool:
        # Without free volumes, an earlier process can have written only to the claim itself.
        return any(
            claim.wish.class_name in self._catalog.free if each == _UNKNOWN else each != target
            for each in self._written.get(claim.ref.uid, ())
        )

    def _take_freed(self) -> None:
        while self._pacing.freed:
            if pledge := self._of_target.get(self._pacing.freed.take()):
                self.touched.add(pledge.key)

    def _shows(self, pledge: Pledge) -> bool:
        if pledge.volume:
            volume = self._catalog.volumes.get(pledge.volume)
            return volume is not None and volume.claim_uid == pledge.claim_uid
        claim = self._catalog.claims.get(pledge.key)
        return claim is not None and claim.selected_node == pledge.node


def _binding(volume: Volume, claim: Ref) -> Json:
    reference = {
        "apiVersion": "v1",
        "kind": claim.kind.name,
        "namespace": claim.namespace,
        "name": claim.name,
    }
    body: Json = {"spec": {"claimRef": {**reference, "uid": claim.uid}}}
    # This lets the volume controller free the volume again, should the claim be bound to another.
    if volume.claim is None:
        body["metadata"] = {"annotations": {storage.BOUND_BY_CONTROLLER: "yes"}}
    return body
