"""The storage objects as the watches last showed them, and the indexes that lead from one to another."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from moorage.model import storage
from moorage.model.containers import Backlog
from moorage.model.events import Deleted, Upserted
from moorage.model.kinds import Kind
from moorage.model.objects import Object
from moorage.scheduler.fit.volumes import facts
from moorage.scheduler.fit.volumes.facts import Capacity, Claim, Key, StorageClass, Volume
from moorage.scheduler.fit.volumes.index import Index
from moorage.scheduler.fit.volumes.stock import Stock
from moorage.scheduler.nodes import Mask, NodeTable

K = TypeVar("K")
V = TypeVar("V")
Offered = TypeVar("Offered", Volume, Capacity)

KINDS: tuple[Kind, ...] = (
    storage.CLAIM,
    storage.VOLUME,
    storage.STORAGE_CLASS,
    storage.CSI_NODE,
    storage.CSI_DRIVER,
    storage.STORAGE_CAPACITY,
    storage.ATTACHMENT,
)


class Catalog:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.claims: dict[Key, Claim] = {}
        self.volumes: dict[str, Volume] = {}
        self.classes: dict[str, StorageClass] = {}
        # By class.
        self.free: dict[str, Stock[Volume]] = {}
        self.capacities: dict[str, Stock[Capacity]] = {}
        # The drivers that publish their capacity.
        self.metered: set[str] = set()
        # By node and driver.
        self.limits: dict[str, dict[str, int]] = {}
        # The claims that may now come to something else. The caller drains it.
        self.touched: Backlog[Key] = Backlog()
        # It moves when a node that was refused may now do, or one that is reserved may no longer.
        self.version = 0
        self._claims_of_class: Index[str, Key] = Index()
        self._claims_of_volume: Index[str, Key] = Index()
        self._set_aside: Index[Key, str] = Index()
        self._capacities: dict[Key, Capacity] = {}
        self._attachments: dict[str, storage.AttachmentSpec] = {}
        self._attached_to: Index[str, str] = Index()
        self._attachments_of: Index[str, str] = Index()
        self._plugins: dict[str, tuple[str, ...]] = {}
        self._migrated: dict[str, tuple[int, Mask]] = {}

    def observe(self, event: Upserted | Deleted) -> None:
        obj: Object | None = None
        if isinstance(event, Upserted):
            obj = event.obj
            key = obj.metadata.namespace, obj.metadata.name
        else:
            key = event.namespace, event.name
        match event.watch.kind, obj:
            case storage.CLAIM, storage.PersistentVolumeClaim() | None as claim:
                self._set_claim(key, facts.read_claim(claim) if claim else None)
            case storage.VOLUME, storage.PersistentVolume() | None as volume:
                self._set_volume(key[1], facts.read_volume(volume) if volume else None)
            case storage.STORAGE_CLASS, storage.StorageClass() | None as kind:
                self._set_class(key[1], facts.read_class(kind) if kind else None)
            case storage.STORAGE_CAPACITY, storage.StorageCapacity() | None as capacity:
                self._set_capacity(key, facts.read_capacity(capacity) if capacity else None)
            case storage.CSI_NODE, storage.CsiNode() | None as node:
                self._set_node(key[1], node)
            case storage.CSI_DRIVER, storage.CsiDriver() | None as driver:
                self._set_driver(key[1], metered=driver is not None and driver.spec.storage_capacity)
            case storage.ATTACHMENT, storage.VolumeAttachment() | None as attachment:
                self._set_attachment(key[1], attachment.spec if attachment else None)

    def set_aside_for(self, claim: Claim) -> Volume | None:
        """Return a volume whose `claimRef` names the claim, and which would do."""
        volumes = (self.volumes[name] for name in sorted(self._set_aside.get(claim.key, ())))
        return next((each for each in volumes if claim.owns(each) and claim.wish.fits(each)), None)

    def attached(self, node: str, driver: str) -> Iterator[str]:
        """Yield the handles that the node's VolumeAttachments name."""
        for name in self._attached_to.get(node, ()):
            spec = self._attachments[name]
            volume = self.volumes.get(spec.source.persistent_volume_name)
            if spec.attacher == driver and volume and volume.handle and not volume.in_tree:
                yield volume.handle.name

    def has_migrated(self, node: str, plugin: str) -> bool:
        return plugin in self._plugins.get(node, ())

    def migrated(self, plugin: str) -> Mask:
        """Return the nodes that leave an in-tree plugin's volumes to its CSI driver."""
        nodes, known = self._nodes, self._migrated.get(plugin)
        if known is None or known[0] != nodes.facts_version:
            flags = [node is not None and self.has_migrated(node.name, plugin) for node in nodes.by_row]
            known = self._migrated[plugin] = nodes.facts_version, np.array(flags, np.bool_)
        return known[1]

    def _set_claim(self, key: Key, claim: Claim | None) -> None:
        if (old := _swap(self.claims, key, claim)) == claim:
            return
        if old is not None:
            self._claims_of_class.remove(old.wish.class_name, key)
            self._claims_of_volume.remove(old.volume, key)
        if claim is not None:
            self._claims_of_class.add(claim.wish.class_name, key)
            self._claims_of_volume.add(claim.volume, key)
        self.touched.add(key)

    def _set_volume(self, name: str, volume: Volume | None) -> None:
        if (old := _swap(self.volumes, name, volume)) == volume:
            return
        if old is not None and old.claim:
            self._set_aside.remove(old.claim, name)
            self.touched.add(old.claim)
        if volume is not None and volume.claim:
            self._set_aside.add(volume.claim, name)
            self.touched.add(volume.claim)
        self.touched.extend(self._claims_of_volume.get(name, ()))
        self._restock(
            self.free, old if old and old.free else None, volume if volume and volume.free else None
        )
        # An attachment counts only while its volume exists.
        if (volume is None and name in self._attachments_of) or any(it and it.free for it in (old, volume)):
            self.version += 1

    def _set_class(self, name: str, kind: StorageClass | None) -> None:
        if _swap(self.classes, name, kind) != kind:
            self.touched.extend(self._claims_of_class.get(name, ()))

    def _set_capacity(self, key: Key, capacity: Capacity | None) -> None:
        if (old := _swap(self._capacities, key, capacity)) == capacity:
            return
        self._restock(self.capacities, old, capacity)
        self.version += 1

    def _set_node(self, name: str, node: storage.CsiNode | None) -> None:
        drivers: Iterable[storage.NodeDriver] = (node.spec.drivers or ()) if node else ()
        limits = {it.name: it.allocatable.count for it in drivers if it.allocatable.count is not None} or None
        listed = node.metadata.annotations.get(storage.MIGRATED_PLUGINS) if node else None
        plugins = tuple(listed.split(",")) if listed else None
        if _swap(self.limits, name, limits) != limits:
            self.version += 1
        if _swap(self._plugins, name, plugins) != plugins:
            self._migrated.clear()
            self.version += 1

    def _set_driver(self, name: str, *, metered: bool) -> None:
        if metered != (name in self.metered):
            self.metered ^= {name}
            self.version += 1

    def _set_attachment(self, name: str, spec: storage.AttachmentSpec | None) -> None:
        if (old := _swap(self._attachments, name, spec)) == spec:
            return
        if old is not None:
            self._attached_to.remove(old.node_name, name)
            self._attachments_of.remove(old.source.persistent_volume_name, name)
            self.version += old.attacher in self.limits.get(old.node_name, ())
        if spec is not None:
            self._attached_to.add(spec.node_name, name)
            self._attachments_of.add(spec.source.persistent_volume_name, name)

    def _restock(self, stocks: dict[str, Stock[Offered]], old: Offered | None, new: Offered | None) -> None:
        if old is not None:
            stocks[old.class_name].remove(old)
            if not stocks[old.class_name]:
                del stocks[old.class_name]
        if new is not None:
            if new.class_name not in stocks:
                stocks[new.class_name] = Stock(self._nodes)
            stocks[new.class_name].add(new)


def _swap(table: dict[K, V], key: K, value: V | None) -> V | None:
    """Set or, with None, remove an entry. Return the old one."""
    old = table.pop(key, None)
    if value is not None:
        table[key] = value
    return old
