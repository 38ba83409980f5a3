"""Runs a program's main coroutine until it is told to stop."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

import uvloop

T = TypeVar("T")

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run_until_signalled(main: Callable[[asyncio.Event], Awaitable[T]]) -> T:
    """Run `main(stop)` on uvloop. SIGTERM or SIGINT sets `stop`, and `main` winds down in its own time."""

    async def supervise() -> T:
        stop = asyncio.Event()
        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        return await main(stop)

    # Requests in flight alone cross the default threshold, and collecting them finds next to nothing.
    gc.freeze()
    gc.set_threshold(20_000)
    return uvloop.run(supervise())
