"""The reservations in force, and what they leave for a given waiter.

A reservation takes nothing. It hides room from the waiters that do not outrank it, so it is no charge in the
ledger. The order among reservations is total, so of any two, one may use the other's room.
"""

from collections import Counter, OrderedDict
from collections.abc import Container
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from moorage.scheduler.accounts import AccountKey
from moorage.scheduler.books import Books
from moorage.scheduler.fit import room
from moorage.scheduler.limits import APPS
from moorage.scheduler.nodes import Room
from moorage.scheduler.queues import Queue
from moorage.scheduler.resources import Amounts, adjust
from moorage.scheduler.waiters import Ask, Waiter

# Above any priority that a pod can have.
_HOLDS, _DAEMONS = 2**32, 2**33
_CACHED_VIEWS = 64


class Standing(Struct, frozen=True, gc=False, cache_hash=True):
    # As the root sees it.
    priority: int
    # The priority fences on its path, outermost first, each with its priority inside.
    fences: tuple[tuple[str, int], ...] = ()
    # The age and key of a waiter that has a reservation itself.
    seniority: tuple[tuple[int, bool, str], str] | None = None

    def outranks(self, other: "Standing") -> bool:
        if self.seniority is not None and self.seniority == other.seniority:
            return True
        if self.priority != other.priority:
            return self.priority > other.priority
        for (fence, inner), (other_fence, other_inner) in zip(self.fences, other.fences, strict=False):
            if fence != other_fence or inner < other_inner:
                break
            if inner > other_inner:
                return True
        return self.seniority is not None and other.seniority is not None and self.seniority < other.seniority


LOWEST = Standing(-_HOLDS)


def standing_of(queue: Queue, ask: Ask) -> Standing:
    if ask.daemon:
        return Standing(_DAEMONS)
    if not queue.reprioritised:
        return Standing(ask.priority)
    priority, fences = ask.priority, []
    for level in queue.lineage[:-1]:
        if level.config.properties.priority_fence:
            fences.append((level.path, priority))
        priority = level.lift(priority)
    return Standing(priority, tuple(reversed(fences)))


def senior_standing(waiter: Waiter, *, for_holds: bool = False) -> Standing:
    standing = Standing(_HOLDS) if for_holds else standing_of(waiter.home.queue, waiter.ask)
    return replace(standing, seniority=(waiter.age, waiter.key))


class Reservation(NamedTuple):
    waiter: Waiter
    standing: Standing
    # A node for each seat, or none while it waits for quota.
    plan: tuple[str, ...]
    # The accounts in which it keeps quota back.
    accounts: tuple[AccountKey, ...]
    # What the plan comes to on each node.
    by_node: dict[str, Amounts]


def amounts_by_node(waiter: Waiter, plan: tuple[str, ...]) -> dict[str, Amounts]:
    nodes: dict[str, Amounts] = {}
    for (shape, node), count in Counter(zip(waiter.ask.needs.seats, plan, strict=False)).items():
        if node:
            adjust(nodes.setdefault(node, {}), shape.resources, count)
    return nodes


class Reservations:
    def __init__(self, books: Books) -> None:
        self._books = books
        self.by_key: dict[str, Reservation] = {}
        self.by_node: dict[str, dict[str, Amounts]] = {}
        self._by_account: dict[AccountKey, dict[str, None]] = {}
        # Those that were made, changed or dropped.
        self.changed: list[Reservation] = []
        self.version = 0
        self._views: OrderedDict[Standing, tuple[int, Room]] = OrderedDict()

    def set(self, key: str, reservation: Reservation | None) -> None:
        old = self.by_key.get(key)
        if old == reservation:
            return
        self.version += 1
        self._views.clear()
        self.changed += filter(None, (old, reservation))
        if old is not None:
            del self.by_key[key]
            for node in old.by_node:
                del self.by_node[node][key]
                if not self.by_node[node]:
                    del self.by_node[node]
            for account in old.accounts:
                del self._by_account[account][key]
                if not self._by_account[account]:
                    del self._by_account[account]
        if reservation is not None:
            self.by_key[key] = reservation
            for node, amounts in reservation.by_node.items():
                self.by_node.setdefault(node, {})[key] = amounts
            for account in reservation.accounts:
                self._by_account.setdefault(account, {})[key] = None

    def standing(self, waiter: Waiter) -> Standing:
        return (
            senior_standing(waiter)
            if waiter.key in self.by_key
            else standing_of(waiter.home.queue, waiter.ask)
        )

    def room(self, standing: Standing, of: Room | None = None) -> Room:
        """Return the free room, or some other, less what is kept from this standing."""
        nodes = self._books.nodes
        whole = nodes.free if of is None else of
        if not self.by_node:
            return whole
        view = self._views.get(standing)
        if view is None or view[0] != nodes.facts_version:
            view = self._views[standing] = (nodes.facts_version, self._withheld(standing))
            if len(self._views) > _CACHED_VIEWS:
                self._views.popitem(last=False)
        return room.less(whole, view[1])

    def quota(self, account: AccountKey, standing: Standing, counted: Container[str] = ()) -> Amounts:
        """Return what is kept from this standing in an account, but for the waiters that are `counted`."""
        total: Amounts = {}
        for key in self._by_account.get(account, ()):
            reservation = self.by_key[key]
            if key not in counted and not standing.outranks(reservation.standing):
                waiter = reservation.waiter
                adjust(total, waiter.ask.needs.resources, 1)
                if waiter.home.stamp.app not in self._books.ledger.account(account).running:
                    total[APPS] = total.get(APPS, 0) + 1
        return total

    def _withheld(self, standing: Standing) -> Room:
        nodes = self._books.nodes
        binding = {key for key, each in self.by_key.items() if not standing.outranks(each.standing)}
        withheld: Room = {}
        for node, shares in self.by_node.items():
            total: Amounts = {}
            for key in shares if node in nodes.rows else ():
                adjust(total, shares[key].items(), key in binding)
            for resource, amount in total.items():
                if resource not in withheld:
                    withheld[resource] = np.zeros(len(nodes.by_row), np.int64)
                withheld[resource][nodes.rows[node]] = min(
                    amount, nodes.facts[node].capacity.get(resource, 0)
                )
        return withheld
