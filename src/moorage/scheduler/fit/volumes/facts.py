"""Storage objects, read into what placement asks about them."""

from msgspec import Struct

from moorage.model import storage
from moorage.model.commands import Ref
from moorage.model.objects import NodeSelector, Requirement
from moorage.model.quantity import INT64_MAX, QuantityError, QuantityOverflowError, parse_quantity
from moorage.model.selectors import matches, requirements_of
from moorage.scheduler.fit.volumes import disks
from moorage.scheduler.fit.volumes.reach import ANYWHERE, NOWHERE, Reach

# A namespace and a name.
Key = tuple[str, str]
# A size that could not be read. Nothing fits in it, and a claim for it waits.
UNREADABLE = -1


class Handle(Struct, frozen=True, gc=False):
    """One volume, as its CSI driver knows it."""

    driver: str
    name: str


class Placing(Struct, frozen=True, gc=False):
    """Where a volume may be used once it is bound."""

    reach: Reach
    # On the nodes that have migrated this in-tree plugin, the second reach counts instead.
    plugin: str = ""
    migrated_reach: Reach = NOWHERE


class Volume(Struct, frozen=True, gc=False):
    ref: Ref
    name: str
    class_name: str
    size: int
    access_modes: tuple[str, ...]
    # Its volume mode and attributes class, which a claim must share.
    form: tuple[str, str]
    labels: dict[str, str]
    placing: Placing
    handle: Handle | None
    in_tree: bool
    claim: Key | None
    claim_uid: str
    # A scheduler or controller chose it for that claim, not a user.
    chosen: bool
    available: bool
    terminating: bool

    @property
    def reach(self) -> Reach:
        return self.placing.reach

    @property
    def free(self) -> bool:
        return self.claim is None and self.available and not self.terminating


class Wish(Struct, frozen=True, gc=False, cache_hash=True):
    """What a claim asks of its volume."""

    class_name: str
    size: int
    access_modes: tuple[str, ...]
    form: tuple[str, str]
    selector: tuple[Requirement, ...]

    def fits(self, volume: Volume) -> bool:
        """This much holds even for a volume that is set aside for the claim."""
        alike = (volume.class_name, volume.form) == (self.class_name, self.form)
        return alike and volume.size >= self.size and not volume.terminating

    def accepts(self, offer: Volume) -> bool:
        modes = all(mode in offer.access_modes for mode in self.access_modes)
        return modes and self.fits(offer) and matches(offer.labels, self.selector)

    @property
    def spans_nodes(self) -> bool:
        return "ReadWriteMany" in self.access_modes or "ReadOnlyMany" in self.access_modes


class Claim(Struct, frozen=True, gc=False):
    ref: Ref
    wish: Wish
    volume: str
    bound: bool
    selected_node: str | None
    controller_uid: str
    lost: bool
    terminating: bool

    @property
    def key(self) -> Key:
        return self.ref.namespace, self.ref.name

    def owns(self, volume: Volume) -> bool:
        return volume.claim == self.key and volume.claim_uid in ("", self.ref.uid)


class StorageClass(Struct, frozen=True, gc=False):
    provisioner: str
    waits: bool
    # Where it can make a volume.
    reach: Reach


class Capacity(Struct, frozen=True, gc=False):
    """The largest volume that a driver says it can make in one place."""

    name: str
    class_name: str
    size: int
    reach: Reach


class AtLeast(Struct, frozen=True, gc=False):
    size: int

    def accepts(self, offer: Capacity) -> bool:
        return offer.size >= self.size


def read_claim(claim: storage.PersistentVolumeClaim) -> Claim:
    meta, spec = claim.metadata, claim.spec
    wish = Wish(
        meta.annotations.get(storage.BETA_CLASS, spec.storage_class_name),
        _size(spec.resources.requests.get("storage", "0")),
        spec.access_modes,
        (spec.volume_mode, spec.volume_attributes_class_name),
        requirements_of(spec.selector) if spec.selector else (),
    )
    return Claim(
        Ref.to(storage.CLAIM, meta),
        wish,
        volume=spec.volume_name,
        bound=bool(spec.volume_name) and storage.BIND_COMPLETED in meta.annotations,
        selected_node=meta.annotations.get(storage.SELECTED_NODE),
        controller_uid=next((each.uid for each in meta.owner_references if each.controller), ""),
        lost=claim.status.phase == "Lost",
        terminating=meta.deletion_timestamp is not None,
    )


def read_volume(volume: storage.PersistentVolume) -> Volume:
    meta, spec, owner = volume.metadata, volume.spec, volume.spec.claim_ref
    placing = Placing(_affinity(spec.node_affinity.required))
    handle = Handle(spec.csi.driver, spec.csi.volume_handle) if spec.csi else None
    if in_tree := disks.migrated(spec, meta.labels):
        plugin, name = in_tree
        handle = Handle(disks.DRIVERS[plugin], name)
        if (other := disks.driver_reach(plugin, placing.reach, meta.labels)) != placing.reach:
            placing = Placing(placing.reach, plugin, other)
    return Volume(
        Ref.to(storage.VOLUME, meta),
        meta.name,
        meta.annotations.get(storage.BETA_CLASS, spec.storage_class_name),
        _size(spec.capacity.get("storage", "0")),
        spec.access_modes,
        (spec.volume_mode, spec.volume_attributes_class_name),
        meta.labels,
        placing,
        handle,
        in_tree=in_tree is not None,
        claim=(owner.namespace, owner.name) if owner else None,
        claim_uid=owner.uid if owner else "",
        chosen=storage.BOUND_BY_CONTROLLER in meta.annotations,
        available=volume.status.phase == "Available",
        terminating=meta.deletion_timestamp is not None,
    )


def read_class(obj: storage.StorageClass) -> StorageClass:
    terms = (term.match_label_expressions for term in obj.allowed_topologies)
    reach = Reach(tuple(tuple(Requirement(it.key, "In", it.values) for it in term) for term in terms if term))
    if obj.provisioner in ("", storage.NO_PROVISIONER):
        reach = NOWHERE
    elif not obj.allowed_topologies:
        reach = ANYWHERE
    return StorageClass(obj.provisioner, obj.volume_binding_mode == "WaitForFirstConsumer", reach)


def read_capacity(obj: storage.StorageCapacity) -> Capacity:
    return Capacity(
        f"{obj.metadata.namespace}/{obj.metadata.name}",
        obj.storage_class_name,
        _size(obj.maximum_volume_size or obj.capacity or ""),
        Reach((requirements_of(obj.node_topology),)) if obj.node_topology else NOWHERE,
    )


def _affinity(selector: NodeSelector | None) -> Reach:
    if selector is None:
        return ANYWHERE
    # Kubernetes tests a volume against a node's labels alone, so `matchFields` holds on every node.
    terms = selector.node_selector_terms
    return Reach(
        tuple(term.match_expressions for term in terms if term.match_expressions or term.match_fields)
    )


def _size(text: str) -> int:
    try:
        return parse_quantity(text)
    except QuantityOverflowError:
        return INT64_MAX
    except QuantityError:
        return UNREADABLE
