"""The devices that drivers publish, indexed by node."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from moorage.model.devices import Device, Pool, ResourceSlice, SliceSpec
from moorage.model.objects import NodeSelector, NodeSelectorTerm
from moorage.model.selectors import matches
from moorage.scheduler.fit.node_affinity import matching
from moorage.scheduler.nodes import Mask, NodeFacts, NodeTable

# A type and a value of it. Without the type, `true` would equal 1.
Value = tuple[str, bool | int | str]
K = TypeVar("K")


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str


class Unit(Struct, frozen=True, gc=False):
    """One device."""

    id: DeviceId
    # By section, domain and name.
    values: dict[tuple[str, str, str], Value]
    # Whether it can be handed out with no feature that we lack.
    plain: bool
    # A node's name, a selector, or None if every node reaches it.
    reach: str | NodeSelector | None

    def __hash__(self) -> int:
        return hash(self.id)


class Shelf(Struct, frozen=True, gc=False):
    """One slice."""

    name: str
    driver: str
    pool: Pool
    reach: str | NodeSelector | None
    units: tuple[Unit, ...]


class View(Struct, frozen=True):
    """What one node can draw on."""

    shelves: list[Shelf]
    # Whether no pool lacks a slice or names a device twice. Without that, nobody can say what "all" is.
    whole: bool


def read_slice(obj: ResourceSlice) -> Shelf | None:
    """Return None for one that picks its nodes in a way that we do not know."""
    spec = obj.spec
    reach = spec.node_name or spec.node_selector
    if reach is None and not spec.all_nodes:
        return None
    units = tuple(_read_device(each, spec, reach) for each in spec.devices)
    return Shelf(obj.metadata.name, spec.driver, spec.pool, reach, units)


def _read_device(device: Device, spec: SliceSpec, reach: str | NodeSelector | None) -> Unit:
    def path(section: str, name: str) -> tuple[str, str, str]:
        domain, _, short = name.rpartition("/")
        return section, domain or spec.driver, short

    values: dict[tuple[str, str, str], Value] = {}
    for name, it in device.attributes.items():
        for kind, value in ("int", it.number), ("bool", it.flag), ("str", it.string), ("version", it.version):
            if value is not None and ("/" in name or path("attributes", name) not in values):
                values[path("attributes", name)] = kind, value
    for name, capacity in device.capacity.items():
        values[path("capacity", name)] = "quantity", capacity.value
    return Unit(DeviceId(spec.driver, spec.pool.name, device.name), values, is_plain(device), reach)


def is_plain(device: Device) -> bool:
    return not (
        device.consumes_counters
        or device.binding_conditions
        or device.binds_to_node
        or device.allow_multiple_allocations
        or any(taint.effect != "None" for taint in device.taints)
    )


def reaches(selector: NodeSelector | None, node: NodeFacts) -> bool:
    return selector is None or any(_meets(node, term) for term in selector.node_selector_terms)


def _meets(node: NodeFacts, term: NodeSelectorTerm) -> bool:
    return (
        bool(term.match_expressions or term.match_fields)
        and matches(node.labels, term.match_expressions)
        and matches({"metadata.name": node.name}, term.match_fields)
    )


class Inventory:
    def __init__(self, nodes: NodeTable) -> None:
        self.nodes = nodes
        self.shelves: dict[str, Shelf] = {}
        self._by_node: dict[str, dict[str, Shelf]] = {}
        self._shared: dict[NodeSelector | None, dict[str, Shelf]] = {}
        self._by_pool: dict[tuple[str, str], dict[str, Shelf]] = {}
        self._masks: dict[NodeSelector | None, Mask] = {}
        self._masks_version = -1

    def set(self, name: str, shelf: Shelf | None) -> bool:
        """Return whether anything that we read of the slice has changed."""
        old = self.shelves.get(name)
        if old == shelf:
            return False
        if old is not None:
            del self.shelves[name]
            _unfile(self._by_pool, (old.driver, old.pool.name), name)
            if isinstance(old.reach, str):
                _unfile(self._by_node, old.reach, name)
            else:
                _unfile(self._shared, old.reach, name)
        if shelf is not None:
            self.shelves[name] = shelf
            self._by_pool.setdefault((shelf.driver, shelf.pool.name), {})[name] = shelf
            if isinstance(shelf.reach, str):
                self._by_node.setdefault(shelf.reach, {})[name] = shelf
            else:
                self._shared.setdefault(shelf.reach, {})[name] = shelf
        return True

    def holding(self, device: DeviceId) -> Iterator[str]:
        """Yield the names of the slices that list a device."""
        for shelf in self._by_pool.get((device.driver, device.pool), {}).values():
            if any(unit.id == device for unit in shelf.units):
                yield shelf.name

    def mask(self, selector: NodeSelector | None) -> Mask:
        if selector is None:
            return self.nodes.present
        if self._masks_version != self.nodes.facts_version or len(self._masks) > len(self._shared) + 64:
            self._masks, self._masks_version = {}, self.nodes.facts_version
        if selector not in self._masks:
            mask = np.zeros_like(self.nodes.present)
            for term in selector.node_selector_terms:
                mask |= matching(self.nodes, term)
            self._masks[selector] = mask
        return self._masks[selector]

    def view(self, node: NodeFacts) -> View:
        """As in kube-scheduler, a pool is judged by the slices that the node reaches."""
        found, row = list(self._by_node.get(node.name, {}).values()), self.nodes.rows[node.name]
        for selector, shelves in self._shared.items():
            if self.mask(selector)[row]:
                found += shelves.values()
        pools: dict[tuple[str, str], list[Shelf]] = {}
        # A node's own devices go first, as others may have a use for the rest.
        for shelf in sorted(found, key=lambda each: (each.reach != node.name, each.name)):
            pools.setdefault((shelf.driver, shelf.pool.name), []).append(shelf)
        usable, whole = [], True
        for members in pools.values():
            generation = max(each.pool.generation for each in members)
            current = [each for each in members if each.pool.generation == generation]
            ids = [unit.id for each in current for unit in each.units]
            valid = len(set(ids)) == len(ids)
            usable += current if valid else []
            whole = whole and valid and len(current) == current[0].pool.resource_slice_count
        return View(usable, whole)


def _unfile(index: dict[K, dict[str, Shelf]], key: K, name: str) -> None:
    del index[key][name]
    if not index[key]:
        del index[key]
