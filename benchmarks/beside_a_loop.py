"""What the benchmarks share that time a controller beside a bare loop of the same writes."""

import asyncio
import json
import os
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

from benchmarks.meters import Sample, sample
from benchmarks.program import table
from moorage.lab import crds
from moorage.lab.controlplane import ControlPlane, ControlPlaneError
from moorage.lab.kube import Kube, KubeError
from moorage.model.commands import Json
from moorage.model.kinds import Kind
from moorage.runtime.client import ApiClient
from moorage.runtime.credentials import load_credentials

T = TypeVar("T")

PATIENCE_SECONDS = 300
_IN_FLIGHT = 64


class Result(NamedTuple):
    done: int
    seconds: float
    rate: float
    cpu_ms: float
    # The loop has no process of its own.
    peak_mib: float | None
    violations: list[str]


class Goal(NamedTuple):
    """That so many objects of a kind have been seen in some state."""

    kind: Kind
    count: int
    is_reached: Callable[[Json], bool]


def report(ours: list[Result], loops: list[Result], done: str, one: str) -> str:
    columns = (
        (done, "done", ",.0f"),
        ("Seconds", "seconds", ".2f"),
        (f"{one.title()}s/s", "rate", ",.0f"),
        (f"CPU ms/{one}", "cpu_ms", ".2f"),
        ("Peak MiB", "peak_mib", ".0f"),
    )
    share = median(mine.rate / bare.rate for mine, bare in zip(ours, loops, strict=True))
    lines = table("Writer", columns, {"Moorage": ours, "bare loop": loops})
    return "\n".join([*lines, f"\nMoorage runs at {share:.0%} of the bare loop's rate."])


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


def own_clock() -> int:
    return time.pthread_getcpuclockid(threading.get_ident())


def timed(plane: ControlPlane, kube: Kube, goal: Goal, clock: int, begin: Callable[[], None]) -> Result:
    """Time from `begin` until a watch has shown the goal."""
    watcher, count = _Watcher(kube, goal, clock), goal.count
    watcher.start()
    first = sample(clock)
    begin()
    while watcher.is_alive() and time.monotonic() < first.seconds + PATIENCE_SECONDS:
        watcher.join(0.25)
        plane.check()
    if watcher.last is None:
        raise ControlPlaneError(
            f"{len(watcher.done)} of {count} {goal.kind.plural} got there: {watcher.ending}"
        )
    seconds, cpu_seconds = watcher.last.seconds - first.seconds, watcher.last.cpu_seconds - first.cpu_seconds
    return Result(count, seconds, count / seconds, 1000 * cpu_seconds / count, None, [])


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
                    self.last = sample(self._clock)
                    return


def upstream_crds() -> Path:
    return Path(os.environ.get("MOORAGE_TEST_DATA") or "../shared/data") / "crds"
