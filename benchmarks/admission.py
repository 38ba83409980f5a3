"""Times Kueue's admission on a real API server. Exits with 1 if a check fails, and 2 if it cannot run."""

import argparse
import asyncio
import json
import os
import platform
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlencode

import uvloop

from benchmarks.__main__ import _summary
from benchmarks.drain import Sample, _peak_mib
from moorage.kueue.crds import definitions
from moorage.lab import crds
from moorage.lab import kueue_manifests as make
from moorage.lab.controlplane import ControlPlane, ControlPlaneError, Process
from moorage.lab.kube import Kube, KubeError
from moorage.model.commands import Json
from moorage.model.kinds import EVENT
from moorage.model.kueue import CLUSTER_QUEUE, WORKLOAD
from moorage.model.patches import difference
from moorage.model.quantity import parse_resources
from moorage.runtime.client import ApiClient, ApiError
from moorage.runtime.credentials import load_credentials

QUEUES = 10
_IN_FLIGHT = 64
_PATIENCE_SECONDS = 300
_REQUESTS = {"cpu": "1", "memory": "2Gi"}
_VIOLATIONS_SHOWN = 10


class Result(NamedTuple):
    admitted: int
    seconds: float
    rate: float
    cpu_ms: float
    peak_mib: float
    violations: list[str]


# By the Workload's name, its status while it waits and the patch that admits it.
Writes = dict[str, tuple[Json, Json]]


def main() -> int:
    options = _options()
    upstream = crds.read(options.crds.glob("kueue.x-k8s.io_*.yaml"))
    count = QUEUES * max(1, round(200 * options.scale))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}", flush=True)
    ours, loops = [], []
    for run in range(options.runs):
        print(f"admission: run {run + 1} of {options.runs}", file=sys.stderr)
        with _cluster(upstream or definitions()) as (plane, kube):
            result, writes = _admit(plane, kube, count)
            ours.append(result)
            loops.append(_replay(plane, kube, writes))
    whose = "upstream's" if upstream else "Moorage's"
    print(f"\nadmission: {count:,} Workloads in {QUEUES} ClusterQueues, on {whose} CRDs\n")
    print(report(ours, loops))
    return int(any(each.violations for each in (*ours, *loops)))


def report(ours: list[Result], loops: list[Result]) -> str:
    rows = [["Writer", "Admitted", "Seconds", "Admissions/s", "CPU ms/admission", "Peak MiB", "Checks"]]
    failures = []
    for name, runs in (("Moorage", ours), ("bare loop", loops)):
        found = [f"{name}: {violation}" for run in runs for violation in run.violations]
        styles = {"admitted": ",.0f", "seconds": ".2f", "rate": ",.0f", "cpu_ms": ".2f", "peak_mib": ".0f"}
        cells = [_summary([getattr(run, field) for run in runs], style) for field, style in styles.items()]
        # The loop has no process of its own.
        cells[-1] = cells[-1] if runs is ours else ""
        rows.append([name, *cells, f"{len(found)} FAILED" if found else "passed"])
        failures += found[:_VIOLATIONS_SHOWN]
    share = median(one.rate / other.rate for one, other in zip(ours, loops, strict=True))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    table = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    return "\n".join([*table, f"\nMoorage admits at {share:.0%} of the bare loop's rate.", *failures])


def violations(queues: list[Json], workloads: list[Json], count: int) -> list[str]:
    """Judge from the objects alone. Each LocalQueue has its ClusterQueue's name."""
    found = [] if len(workloads) == count else [f"there are {len(workloads)} Workloads, not {count}"]
    used: Counter[tuple[str, str, str]] = Counter()
    for workload in workloads:
        name, queue = workload["metadata"]["name"], workload["spec"]["queueName"]
        admission = workload.get("status", {}).get("admission")
        if not (admission and _says(workload, "QuotaReserved") == _says(workload, "Admitted") == "True"):
            found.append(f"Workload {name} is not admitted")
            continue
        (given,) = admission["podSetAssignments"]
        amounts = parse_resources(given["resourceUsage"])
        if admission["clusterQueue"] != queue or amounts != parse_resources(_REQUESTS):
            found.append(f"Workload {name} has the wrong admission: {admission}")
        used.update({(queue, given["flavors"][resource], resource): n for resource, n in amounts.items()})
    quotas = {
        (queue["metadata"]["name"], flavor["name"], resource): amount
        for queue in queues
        for group in queue["spec"]["resourceGroups"]
        for flavor in group["flavors"]
        for resource, amount in parse_resources(
            {it["name"]: str(it["nominalQuota"]) for it in flavor["resources"]}
        ).items()
    }
    over = [slot for slot, amount in used.items() if amount > quotas.get(slot, 0)]
    return found + ["ClusterQueue {} is over its quota in flavor {} for {}".format(*slot) for slot in over]


@contextmanager
def _cluster(chosen: list[Json]) -> Iterator[tuple[ControlPlane, Kube]]:
    with (
        tempfile.TemporaryDirectory(prefix="moorage-bench-") as folder,
        ControlPlane(folder) as plane,
        plane.client(timeout_seconds=_PATIENCE_SECONDS) as kube,
    ):
        crds.install(kube, chosen)
        yield plane, kube


def _admit(plane: ControlPlane, kube: Kube, count: int) -> tuple[Result, Writes]:
    queues, each = [f"queue-{number}" for number in range(QUEUES)], count // QUEUES
    quota = make.group(default={"cpu": each, "memory": f"{2 * each}Gi"})
    held = [make.cluster_queue(name, quota, stopPolicy="Hold") for name in queues]
    kube.create_many([make.flavor(), *held, *map(make.local_queue, queues)])
    kube.create_many(_workload(f"workload-{number}", queues[number % QUEUES]) for number in range(count))
    options = ["--kubeconfig", str(plane.kubeconfig), "--listen", "127.0.0.1:0"]
    process = plane.spawn("kueue", [sys.executable, "-P", "-m", "moorage", "run", "kueue", *options])
    # Each Workload's Event follows its waiting condition, so with the last the process has come to rest.
    _wait(plane, process, "record an Event for each Workload", lambda: _count_events(kube) >= count)
    waiting = kube.list(WORKLOAD)

    def release() -> None:
        kube.each(lambda name: kube.patch(CLUSTER_QUEUE, name, {"spec": {"stopPolicy": "None"}}), queues)

    def counted() -> bool:
        return all(it["status"].get("admittedWorkloads") == each for it in kube.list(CLUSTER_QUEUE))

    # Linux's clock for a process's CPU time, as clock_getcpuclockid(3) names it.
    result = _time(plane, kube, count, ~process.pid << 3 | 2, release)
    _wait(plane, process, "count the admissions in the ClusterQueues' statuses", counted)
    result = result._replace(peak_mib=_peak_mib(process.pid))
    process.stop()
    admitted = kube.list(WORKLOAD)
    result.violations.extend(violations(kube.list(CLUSTER_QUEUE), admitted, count))
    if unexplained := sum(_says(it, "QuotaReserved") != "False" for it in waiting):
        result.violations.append(f"{unexplained} Workloads had no waiting condition before the release")
    before = {it["metadata"]["name"]: it.get("status", {}) for it in waiting}
    after = {it["metadata"]["name"]: it.get("status", {}) for it in admitted}
    return result, {name: (status, difference(status, after[name])) for name, status in before.items()}


def _replay(plane: ControlPlane, kube: Kube, writes: Writes) -> Result:
    """Put every Workload back as it waited, and send the same admissions with nothing to decide."""

    def rewind(workload: Json) -> tuple[str, Json]:
        name = workload["metadata"]["name"]
        waiting, admission = writes[name]
        undo = {"status": difference(workload.get("status", {}), waiting)}
        meta = kube.patch(WORKLOAD, name, undo, subresource="status")["metadata"]
        guard = {"uid": meta["uid"], "resourceVersion": meta["resourceVersion"]}
        return WORKLOAD.path("default", name, "status"), {"metadata": guard, "status": admission}

    patches = iter(kube.each(rewind, kube.list(WORKLOAD)))

    async def post(client: ApiClient) -> None:
        for path, body in patches:
            await client.call("PATCH", path, body)

    async def connect(client: ApiClient) -> None:
        await client.call("GET", "/version")

    async def together(work: Callable[[ApiClient], Awaitable[None]], client: ApiClient) -> None:
        await asyncio.gather(*(work(client) for _ in range(_IN_FLIGHT)))

    clock = time.pthread_getcpuclockid(threading.get_ident())
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as loop:
        stack = AsyncExitStack()
        client = loop.run(stack.enter_async_context(ApiClient(load_credentials(plane.kubeconfig))))
        try:
            # Moorage may have connections open at the release, so the loop must not pay for its own.
            loop.run(together(connect, client))
            result = _time(plane, kube, len(writes), clock, lambda: loop.run(together(post, client)))
        finally:
            loop.run(stack.aclose())
    result.violations.extend(violations(kube.list(CLUSTER_QUEUE), kube.list(WORKLOAD), len(writes)))
    return result


def _time(plane: ControlPlane, kube: Kube, count: int, clock: int, begin: Callable[[], None]) -> Result:
    """Time from `begin` until a watch has shown `count` admissions."""
    watcher = _Watcher(kube, count, clock)
    watcher.start()
    first = Sample(time.monotonic(), time.clock_gettime(clock))
    begin()
    while watcher.is_alive() and time.monotonic() < first.seconds + _PATIENCE_SECONDS:
        watcher.join(0.25)
        plane.check()
    if watcher.last is None:
        raise ControlPlaneError(f"{len(watcher.admitted)} of {count} admissions were seen: {watcher.ending}")
    seconds, cpu_seconds = watcher.last.seconds - first.seconds, watcher.last.cpu_seconds - first.cpu_seconds
    return Result(count, seconds, count / seconds, 1000 * cpu_seconds / count, 0, [])


class _Watcher(threading.Thread):
    def __init__(self, kube: Kube, count: int, clock: int) -> None:
        super().__init__(daemon=True)
        self.admitted: set[str] = set()
        self.last: Sample | None = None
        self.ending = "time ran out"
        self._kube, self._count, self._clock = kube, count, clock
        self._version = kube.request("GET", f"{WORKLOAD.path()}?limit=1")["metadata"]["resourceVersion"]

    def run(self) -> None:
        try:
            # The API server drops a watch that falls behind, so go on from the last event seen.
            while self.last is None:
                self._follow()
        except KubeError as error:
            self.ending = str(error)

    def _follow(self) -> None:
        path = f"{WORKLOAD.path()}?{urlencode({'watch': 1, 'resourceVersion': self._version})}"
        with self._kube.stream(path) as lines:
            for line in lines:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise KubeError(f"GET {path}", 0, line.decode())
                meta = event["object"]["metadata"]
                self._version = meta["resourceVersion"]
                if _says(event["object"], "Admitted") == "True":
                    self.admitted.add(meta["uid"])
                if len(self.admitted) == self._count:
                    self.last = Sample(time.monotonic(), time.clock_gettime(self._clock))
                    return


def _workload(name: str, queue: str) -> Json:
    return make.workload(name, queue, make.pod_set(requests=_REQUESTS))


def _says(workload: Json, condition: str) -> str:
    conditions = workload.get("status", {}).get("conditions", ())
    return next((each["status"] for each in conditions if each["type"] == condition), "")


def _count_events(kube: Kube) -> int:
    page = kube.request("GET", f"{EVENT.path('default')}?limit=1")
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


def _wait(plane: ControlPlane, process: Process, what: str, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not done():
        plane.check()
        if time.monotonic() > deadline:
            raise process.failure(f"did not {what} in {_PATIENCE_SECONDS} s")
        time.sleep(0.25)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.admission", description=__doc__)
    parser.add_argument("--runs", type=int, default=1, help="runs of each writer (default: 1)")
    parser.add_argument("--scale", type=float, default=1, help="share of the 2,000 Workloads (default: 1)")
    # `make bench` gives both benchmarks the same options, and this one ends by itself.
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


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ApiError, ControlPlaneError, KubeError) as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
