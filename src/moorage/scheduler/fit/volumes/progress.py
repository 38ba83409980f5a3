"""Takes the claims of a pod that has its room from chosen to bound."""

from moorage.model.effort import Effort
from moorage.scheduler.fit.volumes.catalog import Catalog
from moorage.scheduler.fit.volumes.facts import Claim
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
        """Nothing is written until every claim has been looked at, because no write is undone."""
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
                continue
            found = pledge or self._pledge(uid, claim, choice[position], node)
            if isinstance(found, str):
                return found
            if why := self._pledges.failure(found, claim) or self._too_far(found, claim, node):
                return why
            waiting.append((found, claim))
        for pledge, claim in waiting:
            if self._pledges.is_due(pledge):
                if effort.budget > 0:
                    self._pledges.send(pledge, claim, effort)
                else:
                    self._pledges.touched.add(claim.key)
        return ready and not waiting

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
        selected = node.name if claim.selected_node is None else claim.selected_node
        pledge = self._pledges.hold(uid, claim, volume, selected)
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
