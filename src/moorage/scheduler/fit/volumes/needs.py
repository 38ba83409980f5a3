"""What a pod's volumes ask of a node, and the marks that they put on it.

An unbound claim that only one pod uses goes unnamed in both. So pods with a fresh claim each, as Spark's
executors are, still share one shape.
"""

from collections.abc import Hashable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from moorage.scheduler.fit.supply import Resolution
from moorage.scheduler.fit.volumes import disks
from moorage.scheduler.fit.volumes.catalog import Catalog
from moorage.scheduler.fit.volumes.facts import UNREADABLE, Claim, Key, Placing, StorageClass, Volume, Wish
from moorage.scheduler.fit.volumes.index import Index
from moorage.scheduler.fit.volumes.mounts import AwaitingVolume, Mount, Mounts
from moorage.scheduler.fit.volumes.pledges import Pledges
from moorage.scheduler.fit.volumes.reach import ANYWHERE, Reach
from moorage.scheduler.marks import Mark

# The first part of each family of marks. The second, and the item, are:
# a driver, and a volume's handle or, if it has no name, its place among the pod's claims;
ATTACHED = "attached volume"
# an inline disk, and whether the use is shared;
DISK = "disk in use"
# a ReadWriteOncePod claim, and None;
SOLE = "claim in use"
# a class, and the name of a volume that is about to be bound;
TAKEN = "volume taken"
# a claim of several pods, and the name of the volume chosen for it, empty if one is to be made.
CHOSEN = "volume chosen"


class Unbound(Struct, frozen=True, gc=False):
    """A claim that waits for its first consumer."""

    # Among the pod's claims.
    position: int
    wish: Wish
    kind: StorageClass
    # Its key, if other pods use it too.
    shared: Key | None = None
    # The node for which a volume is being made.
    node: str | None = None
    # A volume that is set aside for it, and whether its binding has begun, so that no other will do.
    volume: str = ""
    reach: Reach = ANYWHERE
    begun: bool = False
    # kube-scheduler wants a volume for each mention of a claim. We want that too, but bind only one.
    repeat: bool = False


class Need(Struct, frozen=True, gc=False, cache_hash=True):
    placings: tuple[Placing, ...]
    # The zone and region labels of bound volumes, each with its values.
    zones: tuple[tuple[str, tuple[str, ...]], ...]
    # Smallest first, so that a small claim does not take the only volume that a large one fits.
    unbound: tuple[Unbound, ...]
    sole: tuple[Key, ...]
    uses: tuple[disks.Use, ...]
    # By driver, the items of its marks.
    attached: tuple[tuple[str, tuple[str | int, ...]], ...]


_NO_NEED = Need((), (), (), (), (), ())


class Resolver:
    def __init__(self, catalog: Catalog, pledges: Pledges, users: Index[Key, str]) -> None:
        self._catalog = catalog
        self._pledges = pledges
        self._users = users

    def resolve(self, mounts: Mounts, *, placed: bool) -> Resolution:
        claims = [
            (position, mount, claim)
            for position, mount in enumerate(mounts.claims)
            if (claim := self._catalog.claims.get(mount.key)) and mount.has(claim)
        ]
        attached: Index[str, str | int] = Index()
        for handle in mounts.handles:
            attached.add(handle.driver, handle.name)
        for position, _, claim in claims:
            if found := self._attachment(position, claim):
                attached.add(*found)
        sole = tuple(
            claim.key
            for _, mount, claim in claims
            if "ReadWriteOncePod" in claim.wish.access_modes
            and self._is_shared(claim)
            and not mount.owner_uid
        )
        marks: tuple[Mark, ...] = (
            *(((ATTACHED, driver), item) for driver, items in attached.items() for item in items),
            *(((DISK, use.disk), use.shared) for use in mounts.uses),
            *(((SOLE, key), None) for key in sole),
        )
        if placed:
            return Resolution(marks)
        for mount in mounts.claims:
            if problem := self._problem(mount):
                return Resolution(marks, hindrance=AwaitingVolume(mount.key[1], problem))
        bound = [(mount, self._catalog.volumes[claim.volume]) for _, mount, claim in claims if claim.bound]
        unbound = [self._unbound(position, claim) for position, _, claim in claims if not claim.bound]
        for key in mounts.repeats:
            first = next((each for each in unbound if mounts.claims[each.position].key == key), None)
            unbound += [replace(first, repeat=True)] if first and not first.begun else []
        need = Need(
            tuple(dict.fromkeys(it.placing for _, it in bound if it.placing != Placing(ANYWHERE))),
            tuple(dict.fromkeys(zone for mount, it in bound for zone in zones_of(it, mount))),
            tuple(sorted(unbound, key=lambda each: each.wish.size)),
            sole,
            mounts.uses,
            tuple((driver, tuple(items)) for driver, items in attached.items()),
        )
        eased_by: list[Hashable] = [family for family, _ in marks]
        eased_by += [(TAKEN, each.wish.class_name) for each in unbound]
        eased_by += [(CHOSEN, each.shared) for each in unbound if each.shared]
        return Resolution(marks, None if need == _NO_NEED else need, tuple(dict.fromkeys(eased_by)))

    def _is_shared(self, claim: Claim) -> bool:
        return len(self._users[claim.key]) > 1

    def _attachment(self, position: int, claim: Claim) -> tuple[str, str | int] | None:
        """Until its volume is known, a claim counts towards the driver of its class."""
        if volume := self._catalog.volumes.get(claim.volume):
            handle = volume.handle
            return (handle.driver, handle.name) if handle else None
        if (kind := self._catalog.classes.get(claim.wish.class_name)) is None:
            return None
        item = "claim {}/{}".format(*claim.key) if self._is_shared(claim) else position
        return disks.DRIVERS.get(kind.provisioner, kind.provisioner), item

    def _problem(self, mount: Mount) -> str:
        claim = self._catalog.claims.get(mount.key)
        if (problem := mount.problem(claim)) or claim is None:
            return problem
        if claim.bound:
            exists = claim.volume in self._catalog.volumes
            return "" if exists else f"is bound to volume {claim.volume}, which does not exist"
        if claim.volume:
            return f"has yet to be bound to volume {claim.volume}"
        name = claim.wish.class_name
        if (kind := self._catalog.classes.get(name)) is None:
            return (
                f"is not bound, and its class {name} does not exist"
                if name
                else "is not bound, and has no class"
            )
        if not kind.waits:
            return f"is not bound yet, and its class {name} binds without waiting for a pod"
        return "asks for a size that cannot be read" if claim.wish.size == UNREADABLE else ""

    def _unbound(self, position: int, claim: Claim) -> Unbound:
        catalog, wish = self._catalog, claim.wish
        kind, shared = catalog.classes[wish.class_name], claim.key if self._is_shared(claim) else None
        if claim.selected_node is not None:
            return Unbound(position, wish, kind, shared, node=claim.selected_node)
        # Another pod's choice, whose write the watch has yet to show.
        pledge = self._pledges.get(claim) if shared else None
        if pledge and not pledge.volume and not wish.spans_nodes:
            return Unbound(position, wish, kind, shared, node=pledge.node)
        if volume := catalog.set_aside_for(claim) or (pledge and catalog.volumes.get(pledge.volume)):
            begun = volume.chosen or volume.claim is None
            return Unbound(position, wish, kind, shared, volume=volume.name, reach=volume.reach, begun=begun)
        return Unbound(position, wish, kind, shared)


def zones_of(volume: Volume, mount: Mount) -> Iterator[tuple[str, tuple[str, ...]]]:
    # kube-scheduler does not read the labels of an ephemeral volume.
    if mount.owner_uid:
        return
    for key in (disks.ZONE, disks.REGION, disks.BETA_ZONE, disks.BETA_REGION):
        # A label with an empty part is ignored, as is a missing one.
        if all(values := tuple(volume.labels.get(key, "").split(disks.ZONE_SEPARATOR))):
            yield key, values
