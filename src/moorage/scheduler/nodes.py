"""The nodes as columns, so that a rule looks at all of them in one array operation.

A node keeps its row for as long as it exists. Free room is copied from the ledger and never adjusted here.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from moorage.model.objects import Node, Taint
from moorage.model.quantity import INT64_MAX, parse_resources
from moorage.scheduler.ledger import Ledger
from moorage.scheduler.resources import Amounts, adjust, in_queue_terms
from moorage.scheduler.shapes import Port

Mask = NDArray[np.bool_]
Column = NDArray[np.int64]
# By resource.
Room = dict[str, Column]
V = TypeVar("V", bound=Hashable)

# A node's place in the order is one integer: its usage above, its rank by name in the low bits.
_NAME_BITS = 21
_USAGE_STEPS = 2**40
# Pods can name any label. The columns that were used longest ago make way.
_MAX_ATTRIBUTES = 64


class NodeFacts(Struct, frozen=True, gc=False):
    name: str
    capacity: Amounts
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    cordoned: bool


def read_node(node: Node) -> NodeFacts:
    capacity = {name: amount for name, amount in parse_resources(node.status.allocatable).items() if amount}
    meta, spec = node.metadata, node.spec
    return NodeFacts(meta.name, in_queue_terms(capacity), meta.labels, spec.taints, spec.unschedulable)


class Attribute(Generic[V]):
    """One property of every node, coded so that a test runs once per distinct value, not once per node."""

    def __init__(self, read: Callable[[NodeFacts], V], nodes: list[NodeFacts | None]) -> None:
        self._read = read
        self._code_of: dict[V, int] = {}
        self._measured: dict[Hashable, list[int]] = {}
        self._codes = np.array([self._code(node) for node in nodes], np.int64)

    @property
    def bloated(self) -> bool:
        """Whether most of the values it knows are ones that no node has any more."""
        return len(self._code_of) > 2 * len(self._codes)

    @property
    def codes(self) -> Column:
        """Equal values have equal codes."""
        return self._codes

    def update(self, row: int, node: NodeFacts | None) -> None:
        self._codes[row] = self._code(node)

    def among(self, values: Iterable[V]) -> Mask:
        wanted = np.zeros(len(self._code_of) + 1, np.bool_)
        wanted[[self._code_of[value] for value in values if value in self._code_of]] = True
        return wanted[self._codes]

    def where(self, test: Callable[[V], bool]) -> Mask:
        return self.among(filter(test, self._code_of))

    def map(self, measure: Callable[[V], int], key: Hashable) -> Column:
        """Measure every node. Equal keys stand for equal measures, whose results are kept for a while."""
        if len(self._measured) > _MAX_ATTRIBUTES:
            self._measured.clear()
        table = self._measured.setdefault(key, [0])
        table.extend(map(measure, islice(self._code_of, len(table) - 1, None)))
        return np.array(table, np.int64)[self._codes]

    def _code(self, node: NodeFacts | None) -> int:
        return 0 if node is None else self._code_of.setdefault(self._read(node), len(self._code_of) + 1)


class NodeTable:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.facts: dict[str, NodeFacts] = {}
        self.capacity: Amounts = {}
        self.rows: dict[str, int] = {}
        self.by_row: list[NodeFacts | None] = []
        self.present: Mask = np.zeros(0, np.bool_)
        # Never below zero: an over-full node simply has no room.
        self.free: Room = {}
        # The room once the pods that are leaving have gone, and once all have that ever will.
        self.soon: Room = {}
        self.ceiling: Room = {}
        # The nodes that use each host port, by protocol and number, then by address.
        self.ports: dict[tuple[str, int], dict[str, Mask]] = {}
        # The node policy prefers the lowest.
        self.order: Column = np.zeros(0, np.int64)
        # For caches, they count changes: to the Node objects, to those or a ceiling, and of any kind.
        self.facts_version = 0
        self.ceiling_version = 0
        self.version = 0
        self._names: list[str] = []
        self._name_rank: Column = np.zeros(0, np.int64)
        self._spare_rows: list[int] = []
        self._attributes: dict[Hashable, Attribute[Any]] = {}
        self._ports_by_row: dict[int, tuple[Port, ...]] = {}
        # What each ceiling was worked out from.
        self._fixed_by_row: dict[int, Amounts] = {}
        self._weights: dict[str, float] = {}
        # Whether the node policy fills nodes before it starts on others.
        self.packs = False

    def attribute(self, key: Hashable, read: Callable[[NodeFacts], V]) -> Attribute[V]:
        """Return the column that `key` names, building it on first use."""
        attribute = self._attributes.pop(key, None)
        if attribute is None or attribute.bloated:
            attribute = Attribute(read, self.by_row)
        self._attributes[key] = attribute
        if len(self._attributes) > _MAX_ATTRIBUTES:
            del self._attributes[next(iter(self._attributes))]
        return attribute

    def label(self, key: str) -> Attribute[str | None]:
        return self.attribute(("label", key), lambda node: node.labels.get(key))

    def name_at(self, row: int) -> str:
        node = self.by_row[row]
        assert node is not None
        return node.name

    def set_policy(self, weights: dict[str, float], *, pack: bool) -> None:
        if (weights, pack) != (self._weights, self.packs):
            self._weights, self.packs = weights, pack
            for name in self.facts:
                self.refresh(name)

    def set(self, name: str, node: NodeFacts | None) -> bool:
        """Add, change or remove a node. Return whether anything we read of it changed."""
        old = self.facts.get(name)
        if node == old:
            return False
        row = self._admit(name) if old is None else self.rows[name]
        if old is not None:
            adjust(self.capacity, old.capacity.items(), -1)
            for resource in old.capacity:
                self.free[resource][row] = self.soon[resource][row] = self.ceiling[resource][row] = 0
        self.by_row[row] = node
        self._fixed_by_row.pop(row, None)
        for attribute in self._attributes.values():
            attribute.update(row, node)
        self.facts_version += 1
        self.ceiling_version += 1
        if node is None:
            self._retire(name)
            return True
        self.facts[name] = node
        adjust(self.capacity, node.capacity.items(), 1)
        for resource in node.capacity:
            if resource not in self.free:
                for room in (self.free, self.soon, self.ceiling):
                    room[resource] = np.zeros(len(self.by_row), np.int64)
        self.refresh(name)
        return True

    def refresh(self, name: str) -> None:
        """Copy a node's usage from the ledger."""
        row = self.rows.get(name)
        if row is None:
            return
        self.version += 1
        account = self._ledger.node(name)
        capacities = self.facts[name].capacity
        if account.fixed != self._fixed_by_row.get(row):
            self._set_ceiling(row, capacities, account.fixed)
        free, soon, used, weights = self.free, self.soon, account.used.get, self._weights
        filled = weight_sum = 0.0
        for resource, capacity in capacities.items():
            left = capacity - used(resource, 0)
            free[resource][row] = soon[resource][row] = left if left > 0 else 0
            if resource in weights:
                filled += weights[resource] * (capacity - left) / capacity
                weight_sum += weights[resource]
        for resource, amount in account.leaving.items() if account.leaving else ():
            if resource in capacities:
                soon[resource][row] = max(0, capacities[resource] - used(resource, 0) + amount)
        usage = filled / weight_sum if filled < weight_sum else float(weight_sum > 0)
        step = round((1.0 - usage if self.packs else usage) * _USAGE_STEPS)
        self.order[row] = step << _NAME_BITS | self._name_rank.item(row)
        if account.ports or row in self._ports_by_row:
            self._set_ports(row, tuple(account.ports))

    def agrees(self, name: str) -> bool:
        """Whether a node's columns hold what the ledger says, or are about to."""
        if name not in self.rows or self._ledger.has_news_of(name):
            return True
        used, row = self._ledger.node(name).used, self.rows[name]
        return all(
            self.free[resource].item(row) == max(0, capacity - used.get(resource, 0))
            for resource, capacity in self.facts[name].capacity.items()
        )

    def _set_ceiling(self, row: int, capacities: Amounts, fixed: Amounts) -> None:
        self._fixed_by_row[row] = dict(fixed)
        self.ceiling_version += 1
        for resource, capacity in capacities.items():
            self.ceiling[resource][row] = max(0, capacity - fixed.get(resource, 0))

    def _set_ports(self, row: int, ports: tuple[Port, ...]) -> None:
        before = self._ports_by_row.pop(row, ())
        if ports:
            self._ports_by_row[row] = ports
        for port in set(ports).difference(before):
            users = self.ports.setdefault((port.protocol, port.number), {})
            users.setdefault(port.address, np.zeros(len(self.by_row), np.bool_))[row] = True
        for port in set(before).difference(ports):
            users = self.ports[port.protocol, port.number]
            users[port.address][row] = False
            if not users[port.address].any():
                del users[port.address]
            if not users:
                del self.ports[port.protocol, port.number]

    def _admit(self, name: str) -> int:
        if not self._spare_rows:
            self._grow()
        rank = bisect_left(self._names, name)
        self._names.insert(rank, name)
        self._shift_ranks(rank, 1)
        row = self.rows[name] = self._spare_rows.pop()
        self._name_rank[row] = rank
        self.present[row] = True
        return row

    def _retire(self, name: str) -> None:
        row = self.rows.pop(name)
        rank = self._name_rank.item(row)
        del self.facts[name], self._names[rank]
        self.present[row] = False
        self.order[row] = INT64_MAX
        self._shift_ranks(rank, -1)
        self._set_ports(row, ())
        self._spare_rows.append(row)
        self.version += 1

    def _shift_ranks(self, start: int, step: int) -> None:
        shift = (self.present & (self._name_rank >= start)) * step
        self._name_rank += shift
        self.order += shift

    def _grow(self) -> None:
        size = len(self.by_row)
        more = max(16, size // 4)

        def longer(column: NDArray[Any], fill: int = 0) -> NDArray[Any]:
            return np.concatenate((column, np.full(more, fill, column.dtype)))

        self._spare_rows = list(reversed(range(size, size + more)))
        self.by_row += [None] * more
        self.present, self._name_rank = longer(self.present), longer(self._name_rank)
        self.order = longer(self.order, INT64_MAX)
        for room in (self.free, self.soon, self.ceiling):
            room.update({resource: longer(column) for resource, column in room.items()})
        for users in self.ports.values():
            users.update({address: longer(column) for address, column in users.items()})
        self._attributes.clear()
