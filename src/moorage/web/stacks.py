"""Where each thread and task is. It shows places in the code, never a value, which might be a secret."""

import asyncio
import sys
import threading
from collections.abc import Iterable, Iterator
from traceback import walk_stack
from types import FrameType


def stacks() -> str:
    """The innermost call comes first, as in Go."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    threads = [
        _stack(f"thread {names.get(ident, ident)}", (frame for frame, _ in walk_stack(top)))
        for ident, top in sys._current_frames().items()
    ]
    tasks = [
        _stack(f"task {task.get_name()}", reversed(list(_awaits(task.get_coro()))))
        for task in asyncio.all_tasks()
    ]
    return "\n".join([*threads, *sorted(tasks)])


def _awaits(coroutine: object) -> Iterator[FrameType]:
    """A task's own `get_stack` stops at the outermost frame."""
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = getattr(coroutine, "cr_await", None)


def _stack(title: str, frames: Iterable[FrameType]) -> str:
    places = (
        f"\t{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}, line {frame.f_lineno}\n"
        for frame in frames
    )
    return f"{title}:\n{''.join(places)}"
