"""Takes the claims of a pod that has its room from chosen to bound.

No write is undone, and claims that are tied to different nodes would strand their pod. So they are written
one after another, each only once those before it are sure to suit the node.
"""

from moorage.model.effort import Effort
from moorage.scheduler.fit.volumes import bound
from moorage.scheduler.fit.volumes.catalog import Catalog
from moorage.scheduler.fit.volumes.facts import Claim
from moorage.scheduler.fit.volumes.matching import cannot_provision
from moorage.scheduler.fit.volumes.mounts import Mount
from moorage.scheduler.fit.volumes.pledges import Pledge, Pledges
from moorage.scheduler.nodes import NodeFacts


class Progress:
    def __init__(self, catalog: Catalog, pledges: Pledges) -> None:
        self._catalog = catalog
        self._pledges = pledges

    def advance(
        self, uid: str, mounts: tuple[Mount, ...], choice: dict[int, str], node: NodeFacts, effort: Effort
    ) -> bool | str:
        held = {each.key: each for each in self._pledges.held_by(uid)}
        waiting: list[tuple[Pledge, Claim]] = []
        ready = True
        for position, mount in enumerate(mounts):
            claim, pledge = self._catalog.claims.get(mount.key), held.get(mount.key)
            if (problem := mount.problem(claim)) or claim is None:
                return f"volume claim {mount.key[1]} {problem}"
            if pledge.claim_uid != claim.ref.uid if pledge else not claim.bound and position not in choice:
                return f"volume claim {mount.key[1]} was replaced"
            if claim.volume:
                ready = ready and self._is_bound(claim, pledge)
                volume = self._catalog.volumes.get(claim.volume)
                if volume and not bound.suits(volume, mount, node, self._catalog):
                    return f"it is outside the node affinity or zone of volume {volume.name}"
                continue
            found = pledge or self._pledge(uid, claim, choice[position], node)
            if isinstance(found, str):
                return found
            if why := self._pledges.failure(found, claim) or self._too_far(found, claim, node):
                return why
            waiting.append((found, claim))
        if ready and not any(self._pledges.is_behind(pledge) for pledge, _ in waiting):
            return self._write_next(waiting, node, effort) or not waiting
        return False

    def _write_next(self, waiting: list[tuple[Pledge, Claim]], node: NodeFacts, effort: Effort) -> str:
        """Return why the rest of the writes can no longer be made, if so."""
        first = next((each for each in waiting if each[0].contested or not each[0].landed), None)
        if first is None or not self._pledges.is_due(first[0]):
            return ""
        for pledge, claim in waiting:
            if not (pledge.volume or pledge.landed):
                kind = self._catalog.classes.get(claim.wish.class_name)
                if kind is None or cannot_provision(claim.wish, kind, node, self._catalog):
                    return f"no volume can be made there any more for claim {claim.ref.name}"
        self._pledges.send(*first, node.name, effort)
        return ""

    def _is_bound(self, claim: Claim, pledge: Pledge | None) -> bool:
        volume = self._catalog.volumes.get(claim.volume)
        # Until the watch shows our volume taken, only the pod's grant keeps other claims from it.
        return (
            claim.bound
            and volume is not None
            and not (pledge and volume.free and pledge.volume == volume.name)
        )

    def _pledge(self, uid: str, claim: Claim, name: str, node: NodeFacts) -> Pledge | str:
        volume = self._catalog.volumes.get(name)
        if name and volume is None:
            return f"volume {name} was deleted"
        if volume and claim.selected_node is not None:
            return f"volume claim {claim.ref.name} was given to node {claim.selected_node}"
        pledge = self._pledges.hold(uid, claim, volume, node.name)
        return pledge or f"volume {name} is being bound to another claim"

    def _too_far(self, pledge: Pledge, claim: Claim, node: NodeFacts) -> str:
        """The pledge may be another pod's."""
        if volume := self._catalog.volumes.get(pledge.volume):
            return (
                ""
                if volume.reach.covers(node)
                else f"it is outside the node affinity of volume {volume.name}"
            )
        if pledge.node == node.name or claim.wish.spans_nodes:
            return ""
        return f"volume claim {claim.ref.name} was given to node {pledge.node}"
