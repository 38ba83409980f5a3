"""Search, sorting and paging, the same for every list under `/moorage/v1`.

`q` holds words that must all occur, in any case. `sort` names a field, after `-` for descending.
`offset` and `limit` choose the page. The reply is `{"total": n, "items": [...]}`, where `total` counts
every match.
"""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from moorage.model.commands import Json
from moorage.web.replies import ReplyError
from moorage.web.slices import in_slices

T = TypeVar("T")
DEFAULT_LIMIT = 50
MAX_LIMIT = 500
MAX_OFFSET = 10**9
MAX_SEARCH_LENGTH = 500


class Paging(NamedTuple):
    words: tuple[str, ...]
    sort: str
    descending: bool
    offset: int
    limit: int


def paging_of(query: Mapping[str, str], fields: Collection[str], default_sort: str) -> Paging:
    """Read the four parameters. Raises ReplyError (400) for a bad one."""
    sort = query.get("sort") or default_sort
    field = sort.removeprefix("-")
    if field not in fields:
        raise ReplyError(400, f"sort must be one of: {', '.join(fields)}; put - before it to descend")
    return Paging(
        words=words_of(query),
        sort=field,
        descending=field != sort,
        offset=whole_number(query, "offset", 0, least=0, most=MAX_OFFSET),
        limit=whole_number(query, "limit", DEFAULT_LIMIT, least=1, most=MAX_LIMIT),
    )


async def page(
    query: Mapping[str, str],
    items: Iterable[T],
    *,
    text: Callable[[T], str],
    sorts: Mapping[str, Callable[[T], Any]],
    view: Callable[[T], object],
    default_sort: str = "name",
) -> Json:
    """Give the page of `items` that the query asks for, letting other tasks run meanwhile.

    `text` is what `q` searches, and `sorts` has the key of each field. Items with equal keys keep their
    order. Only the page's items are passed to `view`. The books move on during the pauses, so `items` must
    be a copy, and the functions must bear with an item that has since gone.
    """
    paging = paging_of(query, sorts, default_sort)
    key, first = sorts[paging.sort], itemgetter(0)

    def keyed() -> Iterator[tuple[Any, T] | None]:
        for item in items:
            yield (key(item), item) if not paging.words or matches(paging.words, text(item)) else None

    # One sort of a long list would hold the loop, so each slice is sorted by itself and they are merged.
    runs = [
        sorted(filter(None, taken), key=first, reverse=paging.descending)
        async for taken in in_slices(keyed())
    ]
    total = sum(map(len, runs))
    merged = heapq.merge(*runs, key=first, reverse=paging.descending)
    ordered = islice(merged, paging.offset + paging.limit if paging.offset < total else 0)
    chosen = [item async for taken in in_slices(ordered) for _, item in taken][paging.offset :]
    return {"total": total, "items": [each async for taken in in_slices(map(view, chosen)) for each in taken]}


def words_of(query: Mapping[str, str]) -> tuple[str, ...]:
    search = query.get("q", "")
    if len(search) > MAX_SEARCH_LENGTH:
        raise ReplyError(400, f"q must be at most {MAX_SEARCH_LENGTH} characters long")
    return tuple(dict.fromkeys(search.casefold().split()))


def matches(words: Iterable[str], text: str) -> bool:
    folded = text.casefold()
    return all(word in folded for word in words)


def whole_number(query: Mapping[str, str], name: str, default: int, *, least: int, most: int) -> int:
    text = query.get(name)
    if text is None:
        return default
    if not (text.isascii() and text.isdigit() and len(text) <= len(str(most)) and least <= int(text) <= most):
        raise ReplyError(400, f"{name} must be a whole number from {least} to {most}")
    return int(text)
