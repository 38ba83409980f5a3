"""What the benchmarks share that time a controller beside a bare loop of the same writes."""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar
from urllib.parse import urlencode

import uvloop

from benchmarks.__main__ import _summary
from benchmarks.drain import Sample
from moorage.lab import crds
from moorage.lab.controlplane import ControlPlane, ControlPlaneError, Process
from moorage.lab.kube import Kube, KubeError
from moorage.model.commands import Json
from moorage.model.kinds import Kind
from moorage.runtime.client import ApiClient, ApiError
from moorage.runtime.credentials import load_credentials

T = TypeVar("T")

PATIENCE_SECONDS = 300
_IN_FLIGHT = 64
_VIOLATIONS_SHOWN = 10


class Result(NamedTuple):
    done: int
    seconds: float
    rate: float
    cpu_ms: float
    peak_mib: float
    violations: list[str]


class Goal(NamedTuple):
    """That so many objects of a kind have been seen in some state."""

    kind: Kind
    count: int
    is_reached: Callable[[Json], bool]


def report(ours: list[Result], loops: list[Result], done: str, one: str) -> str:
    rows = [["Writer", done, "Seconds", f"{one.title()}s/s", f"CPU ms/{one}", "Peak MiB", "Checks"]]
    failures = []
    for name, runs in (("Moorage", ours), ("bare loop", loops)):
        found = [f"{name}: {violation}" for run in runs for violation in run.violations]
        styles = {"done": ",.0f", "seconds": ".2f", "rate": ",.0f", "cpu_ms": ".2f", "peak_mib": ".0f"}
        cells = [_summary([getattr(run, field) for run in runs], style) for field, style in styles.items()]
        # The loop has no process of its own.
        cells[-1] = cells[-1] if runs is ours else ""
        rows.append([name, *cells, f"{len(found)} FAILED" if found else "passed"])
        failures += found[:_VIOLATIONS_SHOWN]
    share = median(mine.rate / bare.rate for mine, bare in zip(ours, loops, strict=True))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    table = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    return "\n".join([*table, f"\nMoorage runs at {share:.0%} of the bare loop's rate.", *failures])


@contextmanager
def cluster(chosen: list[Json]) -> Iterator[tuple[ControlPlane, Kube]]:
    with (
        tempfile.TemporaryDirectory(prefix="moorage-bench-") as folder,
        ControlPlane(folder) as plane,
        plane.client(timeout_seconds=PATIENCE_SECONDS) as kube,
    ):
        crds.install(kube, chosen)
        yield plane, kube


@contextmanager
def bare_loop(
    plane: ControlPlane, send: Callable[[ApiClient, T], Awaitable[object]], items: Iterable[T]
) -> Iterator[Callable[[], None]]:
    """Give a function that sends for every item, as many at a time as Moorage would."""
    left = iter(items)

    async def post(client: ApiClient) -> None:
        for item in left:
            await send(client, item)

    async def connect(client: ApiClient) -> None:
        await client.call("GET", "/version")

    async def together(work: Callable[[ApiClient], Awaitable[None]], client: ApiClient) -> None:
        await asyncio.gather(*(work(client) for _ in range(_IN_FLIGHT)))

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as loop:
        stack = AsyncExitStack()
        client = loop.run(stack.enter_async_context(ApiClient(load_credentials(plane.kubeconfig))))
        try:
            # Moorage may have connections open at the start, so the loop must not pay for its own.
            loop.run(together(connect, client))
            yield lambda: loop.run(together(post, client))
        finally:
            loop.run(stack.aclose())


def clock_of(process: Process) -> int:
    """Linux's clock for a process's CPU time, as clock_getcpuclockid(3) names it."""
    return ~process.pid << 3 | 2


def own_clock() -> int:
    return time.pthread_getcpuclockid(threading.get_ident())


def timed(plane: ControlPlane, kube: Kube, goal: Goal, clock: int, begin: Callable[[], None]) -> Result:
    """Time from `begin` until a watch has shown the goal."""
    watcher, count = _Watcher(kube, goal, clock), goal.count
    watcher.start()
    first = Sample(time.monotonic(), time.clock_gettime(clock))
    begin()
    while watcher.is_alive() and time.monotonic() < first.seconds + PATIENCE_SECONDS:
        watcher.join(0.25)
        plane.check()
    if watcher.last is None:
        raise ControlPlaneError(
            f"{len(watcher.done)} of {count} {goal.kind.plural} got there: {watcher.ending}"
        )
    seconds, cpu_seconds = watcher.last.seconds - first.seconds, watcher.last.cpu_seconds - first.cpu_seconds
    return Result(count, seconds, count / seconds, 1000 * cpu_seconds / count, 0, [])


class _Watcher(threading.Thread):
    def __init__(self, kube: Kube, goal: Goal, clock: int) -> None:
        super().__init__(daemon=True)
        self.done: set[str] = set()
        self.last: Sample | None = None
        self.ending = "time ran out"
        self._kube, self._goal, self._clock = kube, goal, clock
        self._version = kube.request("GET", f"{goal.kind.path()}?limit=1")["metadata"]["resourceVersion"]

    def run(self) -> None:
        try:
            # The API server drops a watch that falls behind, so go on from the last event seen.
            while self.last is None:
                self._follow()
        except KubeError as error:
            self.ending = str(error)

    def _follow(self) -> None:
        path = f"{self._goal.kind.path()}?{urlencode({'watch': 1, 'resourceVersion': self._version})}"
        with self._kube.stream(path) as lines:
            for line in lines:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise KubeError(f"GET {path}", 0, line.decode())
                meta = event["object"]["metadata"]
                self._version = meta["resourceVersion"]
                if self._goal.is_reached(event["object"]):
                    self.done.add(meta["uid"])
                if len(self.done) == self._goal.count:
                    self.last = Sample(time.monotonic(), time.clock_gettime(self._clock))
                    return


def read_options(name: str, description: str | None, whole: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{name}", description=description)
    parser.add_argument("--runs", type=int, default=1, help="runs of each writer (default: 1)")
    parser.add_argument("--scale", type=float, default=1, help=f"share of the {whole} (default: 1)")
    # `make bench` gives every benchmark the same options, and this one ends by itself.
    parser.add_argument("--quiet-seconds", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not 0.002 <= options.scale <= 1:
        parser.error("--scale must be from 0.002 to 1")
    if sys.platform != "linux":
        parser.error("the benchmark reads CPU time and memory in ways that only Linux offers")
    options.crds = Path(os.environ.get("MOORAGE_TEST_DATA") or "../shared/data") / "crds"
    return options


def run_main(main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except (ApiError, ControlPlaneError, KubeError) as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
