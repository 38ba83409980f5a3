"""Times how long each route holds the event loop on a large cluster: `python -m benchmarks.serving`.

A task wakes every millisecond, as a busy scheduler would, and notes the longest gap. The gap in the loop's
own CPU time is what is judged, since a shared machine adds to the other. The clients run in another process.
"""

import argparse
import asyncio
import platform
import socket
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPConnection
from multiprocessing import get_context
from types import SimpleNamespace
from typing import NamedTuple

from aiohttp import web

from benchmarks.large import Size, large_cluster
from moorage.runtime.counters import Counters
from moorage.runtime.process import run_until_signalled
from moorage.scheduler.config.encoding import MAX_BYTES
from moorage.web.scheduler import face_of
from moorage.web.server import build_app, serving

LIMIT_MS = 100
_HOST = "127.0.0.1"
_CROWD = 50
# How long a client stays that does not read, or that reads a stream with no end.
_STAY_SECONDS = 1.0
_PARAMETERS = {
    "partition": "default",
    "queue": "root.p0.q1",
    "node": "node-0",
    "state": "active",
    "name": "index.html",
}
_QUERIES = {
    "/moorage/v1/queue": "?name=root",
    "/moorage/v1/application": "?namespace=default&name=app-0",
    "/moorage/v1/node": "?name=node-0",
    "/ws/v1/events/stream": "?count=100000",
}
_IDS = {"user": "user-0", "group": "group-0"}


class Call(NamedTuple):
    path: str
    note: str = ""
    body: bytes | None = None
    accept: str = "*/*"

    @property
    def method(self) -> str:
        return "GET" if self.body is None else "POST"


class Hold(NamedTuple):
    cpu_ms: float
    wall_ms: float


def read(port: int, call: Call, coding: str) -> tuple[int, int, float]:
    """Return the status, the bytes on the wire and the seconds taken."""
    began, size = time.monotonic(), 0
    connection = HTTPConnection(_HOST, port, timeout=120)
    connection.request(call.method, call.path, call.body, {"Accept-Encoding": coding, "Accept": call.accept})
    reply = connection.getresponse()
    if "/stream" in call.path and connection.sock:
        connection.sock.settimeout(_STAY_SECONDS)
    with suppress(TimeoutError):
        while chunk := reply.read1(2**20):
            size += len(chunk)
    connection.close()
    return reply.status, size, time.monotonic() - began


def never_read(port: int, call: Call, clients: int) -> None:
    with ExitStack() as stack:
        for _ in range(clients):
            connection = HTTPConnection(_HOST, port)
            stack.callback(connection.close)
            connection.connect()
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.request(call.method, call.path, call.body, {"Accept": call.accept})
        time.sleep(_STAY_SECONDS)


async def longest_hold(clients: Executor, client: Callable[[], object]) -> tuple[Hold, object]:
    done = asyncio.get_running_loop().run_in_executor(clients, client)
    cpu = wall = 0.0
    while not done.done():
        began = time.thread_time(), time.monotonic()
        await asyncio.sleep(0.001)
        cpu, wall = max(cpu, time.thread_time() - began[0]), max(wall, time.monotonic() - began[1])
    return Hold(cpu * 1000, wall * 1000), done.result()


def calls(app: web.Application, queue_file: str) -> Iterator[Call]:
    """Every GET route, asked for the largest object of its kind, and then the other ways to ask."""
    for route in app.router.routes():
        if route.method == "GET" and route.resource:
            pattern = route.resource.canonical
            values = _PARAMETERS | {"id": _IDS.get(pattern.split("/")[-2], "app-0")}
            yield Call(pattern.format_map(values) + _QUERIES.get(pattern, ""))
    yield Call("/ws/v1/config", "as JSON", accept="application/json")
    yield Call("/ws/v1/partition/default/queue/root?subtree")
    yield Call("/ws/v1/validate-conf", "the file in force", queue_file.encode())
    yield Call("/ws/v1/validate-conf", "16 MiB of nesting", b"[" * MAX_BYTES)


async def measure(app: web.Application, chosen: list[Call], clients: Executor, stop: asyncio.Event) -> float:
    """Print a row for each call, and return the longest hold."""
    worst = 0.0
    print("| Route | Status | MiB | Seconds | Plain | gzip | Unread | Crowd | Wall |\n" + "|---" * 9 + "|")
    async with serving(app, _HOST, 0) as port:
        for call in chosen:
            if stop.is_set():
                raise KeyboardInterrupt
            plain, (status, size, seconds) = await longest_hold(
                clients, partial(read, port, call, "identity")
            )
            others = [partial(read, port, call, "gzip"), partial(never_read, port, call, 1)]
            others.append(partial(never_read, port, call, _CROWD if call.body is None else 2))
            holds = [plain, *[(await longest_hold(clients, each))[0] for each in others]]
            # What the clients that have left set going must not count against the next route.
            while len(asyncio.all_tasks()) > 1 and not stop.is_set():  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            cells = [f"`{call.path}` {call.note}".strip(), status, f"{size / 2**20:.1f}", f"{seconds:.2f}"]
            cells += [f"{hold.cpu_ms:.0f}" for hold in holds]
            print("|", *(f"{cell} |" for cell in cells), f"{max(h.wall_ms for h in holds):.0f} |", flush=True)
            worst = max(worst, *(hold.cpu_ms for hold in holds))
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="share of the full size (default: 1)")
    parser.add_argument("--route", action="append", help="only paths that contain this; may be repeated")
    options = parser.parse_args()
    if not 0.002 <= options.scale <= 1:
        parser.error("--scale must be from 0.002 to 1")
    size = Size().times(options.scale)
    print(
        *(f"{count:,} {name}," for name, count in size._asdict().items()),
        f"Python {platform.python_version()}",
    )

    async def run(stop: asyncio.Event) -> float:
        # Built in here, so that the garbage collector sees the books as it does in the real process.
        bench = large_cluster(size)
        runner = SimpleNamespace(counters=Counters(), ready=True, healthy=True, unwatched=[], dry_run=False)
        app = build_app(runner, [face_of(bench.scheduler, lambda: bench.now)])
        every = calls(app, bench.scheduler.books.config.text)
        chosen = [call for call in every if any(part in call.path for part in options.route or [""])]
        if not chosen:
            parser.error("no route matches --route")
        return await measure(app, chosen, clients, stop)

    with ProcessPoolExecutor(1, get_context("spawn")) as clients:
        clients.submit(int).result()
        worst = run_until_signalled(run)
    print(f"\nHolds are in ms. The longest took {worst:.0f} ms of CPU, and the limit is {LIMIT_MS}.")
    return int(worst > LIMIT_MS)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
