"""What the dashboard's lists have in common: their filters, and sorting by a resource."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

from moorage.scheduler.books import Books
from moorage.scheduler.resources import Amounts
from moorage.web.replies import ReplyError
from moorage.web.slices import in_slices

T = TypeVar("T")
Query = Mapping[str, str]
_EVERYWHERE = ("vcore", "memory", "pods")


def resources_of(books: Books) -> list[str]:
    """Return the resources that nodes have or pods ask for."""
    root = books.ledger.account(books.queues.root.key)
    others = {*books.nodes.capacity, *root.used, *root.pending}.difference(_EVERYWHERE)
    return [*_EVERYWHERE, *sorted(others)]


def by_resource(books: Books, field: str, read: Callable[[T], Amounts]) -> dict[str, Callable[[T], Any]]:
    """Give the sort keys `field.vcore`, `field.memory` and so on."""

    def amount(resource: str, item: T) -> int:
        return read(item).get(resource, 0)

    return {f"{field}.{resource}": partial(amount, resource) for resource in resources_of(books)}


def required(query: Query, name: str) -> str:
    if not query.get(name):
        raise ReplyError(400, f"{name} must be given")
    return query[name]


def choice(query: Query, name: str, choices: Collection[str]) -> str:
    """The first choice is the default."""
    chosen = query.get(name) or next(iter(choices))
    if chosen not in choices:
        raise ReplyError(400, f"{name} must be one of: {', '.join(choices)}")
    return chosen


async def those(items: Iterable[T], test: Callable[[T], object]) -> list[T]:
    """Filter a copy, letting other tasks run meanwhile."""
    tested = (item if test(item) else None for item in list(items))
    return [item async for taken in in_slices(tested) for item in taken if item is not None]


def is_within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(f"{ancestor}.")
