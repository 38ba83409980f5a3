"""JSON whose long parts are worked out only as they are sent, so that scheduling goes on in between.

An iterator stands for a list, and `Members` for an object. Either may be a value of a dict, or an item of
another such part, but no deeper in plain data.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
_SLICE_SECONDS = 0.005
_PAUSE_SECONDS = 0.001


class Members:
    def __init__(self, pairs: Iterable[tuple[str, object]]) -> None:
        self.pairs = pairs


_LAZY = (Iterator, Members)


def at_once(value: object) -> Any:
    """Work out every part now."""
    return msgspec.to_builtins(
        value, enc_hook=lambda part: dict(part.pairs) if isinstance(part, Members) else list(part)
    )


def pieces(value: object) -> Iterator[bytes]:
    """Encode a value bit by bit."""
    if isinstance(value, dict) and any(isinstance(part, _LAZY) for part in value.values()):
        value = Members(value.items())
    if isinstance(value, Members):
        yield b"{"
        for number, (name, part) in enumerate(value.pairs):
            yield from _after(b"," * bool(number) + msgspec.json.encode(name) + b":", part)
        yield b"}"
    elif isinstance(value, Iterator):
        yield b"["
        for number, item in enumerate(value):
            yield from _after(b"," * bool(number), item)
        yield b"]"
    else:
        yield msgspec.json.encode(value)


async def in_slices(items: Iterable[T]) -> AsyncIterator[list[T]]:
    """Take items for a short while, then let other tasks run."""
    taken: list[T] = []
    pause_at = time.monotonic() + _SLICE_SECONDS
    for item in items:
        taken.append(item)
        if time.monotonic() > pause_at:
            yield taken
            await take_turn()
            taken, pause_at = [], time.monotonic() + _SLICE_SECONDS
    yield taken


async def take_turn() -> None:
    """Let other tasks run. Callers go on one at a time, so many hold the loop no longer than one does."""
    turns = _turns(asyncio.get_running_loop())
    # A timer takes two rounds of the loop to wake its task, so in a crowd the scheduler's needs a real pause.
    pause = _PAUSE_SECONDS if turns.locked() else 0
    async with turns:
        await asyncio.sleep(pause)


@lru_cache(maxsize=1)
def _turns(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()


def _after(prefix: bytes, value: object) -> Iterator[bytes]:
    """A view may hold the books' own dicts, so no pause may come between making it and encoding it."""
    rest = pieces(value)
    yield prefix + next(rest)
    yield from rest
