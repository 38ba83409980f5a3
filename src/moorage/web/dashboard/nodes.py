"""Nodes: the table, the heat map, and what is on one."""

from functools import partial

from moorage.model.commands import Json
from moorage.scheduler.cycle import Cycle
from moorage.scheduler.nodes import NodeFacts
from moorage.scheduler.resources import Amounts, adjust
from moorage.web import asides
from moorage.web.dashboard.lists import Query, choice, required, resources_of, those
from moorage.web.paging import matches, page, words_of
from moorage.web.replies import ReplyError

FLAGS = ("cordoned", "overfull", "held", "reserved", "foreign")


class Nodes:
    def __init__(self, cycle: Cycle) -> None:
        self._books = cycle.books
        self._reservations = cycle.reservations

    async def page(self, query: Query) -> Json:
        resources = resources_of(self._books)
        found = await page(
            query,
            await self._shown(query),
            text=_text,
            sorts={
                "name": _by_name,
                **{f"used.{resource}": partial(self._share, resource) for resource in resources},
            },
            view=self._row,
        )
        return found | {"resources": resources}

    async def heat_map(self, query: Query) -> Json:
        """Every matching node that has the resource, by name. The cells are read as they are sent."""
        resource, words = choice(query, "resource", resources_of(self._books)), words_of(query)
        nodes = await those(
            await self._shown(query),
            lambda node: resource in node.capacity and (not words or matches(words, _text(node))),
        )
        cells = (
            {
                "name": node.name,
                "used": self._books.ledger.node(node.name).used.get(resource, 0),
                "capacity": node.capacity[resource],
                "flags": self.flags(node),
            }
            for node in sorted(nodes, key=_by_name)
        )
        return {"resource": resource, "cells": cells}

    async def one(self, query: Query) -> Json:
        books = self._books
        node = books.nodes.facts.get(required(query, "name"))
        if node is None:
            raise ReplyError(404, "Node not found")
        reserved = self._reservations.by_node.get(node.name, {})
        return self._row(node) | {
            "labels": node.labels,
            "taints": [f"{each.key}{each.value and '='}{each.value}:{each.effect}" for each in node.taints],
            "asides": [*self._holds(node.name), *(self._reservation(key, node.name) for key in reserved)],
        }

    def flags(self, node: NodeFacts) -> list[str]:
        account = self._books.ledger.node(node.name)
        # A promise overlaps its victims, which is no fault.
        overfull = any(account.present(name) > node.capacity.get(name, 0) for name in account.used)
        reserved = self._reservations.by_node.get(node.name)
        raised = (node.cordoned, overfull, account.held or account.promised, reserved, account.foreign)
        return [flag for flag, is_raised in zip(FLAGS, raised, strict=True) if is_raised]

    async def _shown(self, query: Query) -> list[NodeFacts]:
        show = choice(query, "show", ("all", *FLAGS))
        return await those(
            self._books.nodes.facts.values(), lambda it: show == "all" or show in self.flags(it)
        )

    def _share(self, resource: str, node: NodeFacts) -> float:
        capacity = node.capacity.get(resource)
        return self._books.ledger.node(node.name).used.get(resource, 0) / capacity if capacity else -1

    def _row(self, node: NodeFacts) -> Json:
        account = self._books.ledger.node(node.name)
        return {
            "name": node.name,
            "flags": self.flags(node),
            "capacity": node.capacity,
            "used": dict(account.used),
            "held": asides.set_aside(account),
            "foreign": dict(account.foreign),
        }

    def _holds(self, node: str) -> list[Json]:
        totals: dict[tuple[str, str, str], Amounts] = {}
        for hold in asides.holds(self._books, list(self._books.ledger.node(node).keys)):
            total = totals.setdefault((hold["kind"], hold["namespace"], hold["applicationId"]), {})
            adjust(total, hold["resource"].items(), 1)
        return [_aside(*key, total) for key, total in totals.items()]

    def _reservation(self, key: str, node: str) -> Json:
        view = asides.reservation_view(self._reservations.by_key[key])
        return _aside("reservation", view["namespace"], view["applicationId"], dict(view["nodes"][node]))


def _aside(kind: str, namespace: str, application: str, resources: Amounts) -> Json:
    return {"kind": kind, "namespace": namespace, "application": application, "resources": resources}


def _text(node: NodeFacts) -> str:
    return " ".join([node.name, *map("=".join, node.labels.items())])


def _by_name(node: NodeFacts) -> tuple[str, int, str]:
    """Put `node-9` before `node-10`."""
    return node.name.rstrip("0123456789"), len(node.name), node.name
