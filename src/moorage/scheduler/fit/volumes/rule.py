"""The volume rule as a supply. It knows which pods use which claims, and so whom a change concerns."""

from collections.abc import Collection, Iterator

from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.model.events import Deleted, Outcome, Upserted, Watch
from moorage.model.objects import Pod
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.fit.supply import Grant, Resolution
from moorage.scheduler.fit.volumes import bound, sharing
from moorage.scheduler.fit.volumes.catalog import KINDS, Catalog
from moorage.scheduler.fit.volumes.facts import Key
from moorage.scheduler.fit.volumes.index import Index
from moorage.scheduler.fit.volumes.matching import Matcher
from moorage.scheduler.fit.volumes.mounts import Mounts, read_mounts
from moorage.scheduler.fit.volumes.needs import ATTACHED, Need, Resolver
from moorage.scheduler.fit.volumes.pledges import Pledges
from moorage.scheduler.fit.volumes.progress import Progress
from moorage.scheduler.nodes import Mask, NodeFacts, NodeTable


class Volumes:
    watches = tuple(Watch(kind) for kind in KINDS)

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._mounts: dict[str, Mounts] = {}
        self._placed: set[str] = set()
        self._users: Index[Key, str] = Index()
        self._catalog = Catalog(nodes)
        self._pledges = Pledges(self._catalog)
        self._resolver = Resolver(self._catalog, self._pledges, self._users)
        self._matcher = Matcher(self._catalog, nodes)
        self._progress = Progress(self._catalog, self._pledges)
        self.pods: Collection[str] = self._mounts
        self.stale: Backlog[str] = Backlog()
        self.version = 0

    def observe(self, event: Upserted | Deleted | Outcome, now: float) -> None:
        if isinstance(event, Outcome):
            self._pledges.answered(event, now)
        else:
            before = self._catalog.version
            self._catalog.observe(event)
            self._pledges.observe(event)
            self.version += self._catalog.version - before
        self._spread_news()

    def follow(self, uid: str, pod: Pod | None) -> None:
        if pod is None:
            if uid in self._mounts:
                self._forget(uid)
            return
        if uid not in self._mounts:
            for volume in pod.spec.volumes:
                if volume.limits_placement:
                    self._learn(uid, read_mounts(pod))
                    break
            else:
                return
        if pod.spec.node_name and uid not in self._placed:
            self._placed.add(uid)
            self.stale.add(uid)
            self.abandon(uid)
            self.version += self._eases_a_limit(uid, pod.spec.node_name)

    def resolve(self, uid: str) -> Resolution:
        return self._resolver.resolve(self._mounts[uid], placed=uid in self._placed)

    def masks(self, need: Need) -> Iterator[tuple[str, Mask]]:
        yield from bound.masks(need, self._catalog, self._nodes)
        yield from self._matcher.masks(need)

    def assign(self, need: Need, node: NodeFacts, scene: Scene) -> Grant | str:
        return sharing.conflict(need, node.name, scene, self._catalog) or self._matcher.assign(
            need, node, scene
        )

    def advance(self, uid: str, grant: Grant, node: NodeFacts, effort: Effort) -> bool | str:
        progress = self._progress.advance(uid, self._mounts[uid].claims, dict(grant.choice), node, effort)
        self._spread_news()
        return progress

    def abandon(self, uid: str) -> None:
        self._pledges.release(uid)
        self._spread_news()

    def tend(self, effort: Effort) -> None:
        self._pledges.tend(effort)
        self._spread_news()

    def stand_by(self) -> bool:
        return False

    def next_wakeup(self) -> float | None:
        return self._pledges.next_wakeup()

    def _learn(self, uid: str, mounts: Mounts) -> None:
        self._mounts[uid] = mounts
        self.stale.add(uid)
        for mount in mounts.claims:
            self._tell_sole_user(mount.key)
            self._users.add(mount.key, uid)

    def _forget(self, uid: str) -> None:
        for mount in self._mounts.pop(uid).claims:
            self._users.remove(mount.key, uid)
            self._tell_sole_user(mount.key)
        self._placed.discard(uid)
        self.stale.discard(uid)
        self.abandon(uid)

    def _eases_a_limit(self, uid: str, node: str) -> bool:
        """A volume that one pod has brought to a node costs the next pod nothing there."""
        mounts, limits = self._mounts[uid], self._catalog.limits.get(node)
        if not limits or not (mounts.handles or any(len(self._users[it.key]) > 1 for it in mounts.claims)):
            return False
        families = [family for family, _ in self.resolve(uid).marks]
        return any((ATTACHED, driver) in families for driver in limits)

    def _tell_sole_user(self, key: Key) -> None:
        """Its resolution depends on whether the claim is shared."""
        if len(users := self._users.get(key, ())) == 1:
            self.stale.extend(users)

    def _spread_news(self) -> None:
        for touched in (self._catalog.touched, self._pledges.touched):
            while touched:
                self.stale.extend(self._users.get(touched.take(), ()))
