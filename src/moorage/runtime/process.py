"""Runs a program's main coroutine until it is told to stop."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

import uvloop

from moorage.runtime.garbage import collect_in_short_pauses

T = TypeVar("T")

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run_until_signalled(main: Callable[[asyncio.Event], Awaitable[T]]) -> T:
    """Run `main(stop)` on uvloop. SIGTERM or SIGINT sets `stop`, and `main` winds down in its own time."""

    async def supervise() -> T:
        stop = asyncio.Event()
        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        return await main(stop)

    collect_in_short_pauses()
    return uvloop.run(supervise())
