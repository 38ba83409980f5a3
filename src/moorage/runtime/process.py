"""Runs a program's main coroutine until it is told to stop."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import uvloop

from moorage.runtime.garbage import collect_in_short_pauses

T = TypeVar("T")

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run_until_signalled(main: Callable[[asyncio.Event], Awaitable[T]]) -> T:
    """Run `main(stop)` on uvloop. SIGTERM or SIGINT sets `stop`, and `main` winds down in its own time."""

    async def supervise() -> T:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        loop.set_exception_handler(report_loop_error)
        for number in _SIGNALS:
            loop.add_signal_handler(number, stop.set)
        return await main(stop)

    collect_in_short_pauses()
    return uvloop.run(supervise())


def report_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """uvloop's TLS layer may write to a connection that has just closed. Its request has failed by itself."""
    closed = "the handler is closed" in str(context.get("exception"))
    if not (closed and context["message"] == "Fatal error on SSL protocol"):
        loop.default_exception_handler(context)
