"""Times schedulers under a steady stream of pods, and Moorage with nothing to do."""

import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import quantiles
from typing import NamedTuple

from benchmarks.meters import peak_mib, sample
from benchmarks.program import in_turns, ratio, read_options, run_main, table
from benchmarks.schedulers import KUBE_SCHEDULER, MOORAGE, Scheduler, peers
from benchmarks.stage import Stage, staged
from benchmarks.workloads import uniform
from moorage.lab import manifests
from moorage.model.commands import Json
from moorage.model.kinds import POD

PODS_A_SECOND = 100
# Two health checks fall within it.
_IDLE_SECONDS = 60
_SETTLING_SECONDS = 600
_REQUESTS = re.compile(
    r'^apiserver_request_total\{.*,resource="(\w+)",.*verb="(POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$', re.M
)
_LATENCY = (
    ("Pods", "pods", ",.0f"),
    ("Median ms", "median_ms", ".1f"),
    ("99th percentile ms", "p99_ms", ".1f"),
    ("Longest ms", "longest_ms", ".0f"),
    ("CPU ms/pod", "cpu_ms", ".2f"),
)
_IDLE = (
    ("Blocked pods", "pods", ",.0f"),
    ("% of a core", "core_percent", ".2f"),
    ("Lease renewals", "renewals", ".0f"),
    ("Other writes", "writes", ".0f"),
    ("Peak MiB", "peak_mib", ".0f"),
)


class Latency(NamedTuple):
    pods: int
    median_ms: float
    p99_ms: float
    longest_ms: float
    cpu_ms: float
    violations: list[str]


class Idle(NamedTuple):
    pods: int
    core_percent: float
    renewals: int
    writes: int
    peak_mib: float
    violations: list[str]


def stream(scheduler: Scheduler, scale: float, quiet_seconds: float) -> Latency:
    """Pods come on time however slow the replies are, so a stall cannot hide the pods that it would delay."""
    workload = uniform(scale)
    first, *pods = workload.pods[: 1 + round(2000 * scale)]
    with staged(replace(workload, pods=[first]), scheduler, quiet_seconds) as stage:
        stage.await_binds(1)
        created = {}

        def create(pod: Json) -> None:
            created[pod["metadata"]["name"]] = time.monotonic()
            stage.kube.create(pod)

        began, sent = sample(stage.clock), []
        with ThreadPoolExecutor(32) as pool:
            for number, pod in enumerate(pods):
                time.sleep(max(0, began.seconds + number / PODS_A_SECOND - time.monotonic()))
                sent.append(pool.submit(create, pod))
        for each in sent:
            each.result()
        stage.await_binds(1 + len(pods))
        binds = stage.binds[1:]
        if len(binds) < 2:
            raise stage.process.failure(f"bound {len(binds)} of {len(pods)} pods, too few to time")
        found = stage.finish(1 + len(pods), 1 + len(binds))
    waits = [
        1000 * (at.seconds - created[json.loads(line)["object"]["metadata"]["name"]]) for at, line in binds
    ]
    cuts = quantiles(waits, n=100, method="inclusive")
    cpu_ms = 1000 * (binds[-1][0].cpu_seconds - began.cpu_seconds) / len(binds)
    return Latency(len(binds), cuts[49], cuts[98], max(waits), cpu_ms, found)


def idle(scale: float, quiet_seconds: float) -> Idle:
    """Each of ten queues is full with one pod."""
    count = 10 * max(1, round(1000 * scale))
    pods = [
        manifests.pod(f"pod-{each}", cpu=1, memory="2Gi", queue=f"root.q{each % 10}", app=f"app-{each % 100}")
        for each in range(count + 10)
    ]
    queues = [{"name": f"q{each}", "resources": {"max": {"vcore": 1}}} for each in range(10)]
    with staged(replace(uniform(scale), pods=pods, queues=queues), MOORAGE, quiet_seconds) as stage:
        stage.await_binds(10)
        before = _once_quiet(stage, quiet_seconds)
        began = sample(stage.clock)
        time.sleep(_IDLE_SECONDS * scale)
        ended, writes, peak = sample(stage.clock), _writes(stage) - before, peak_mib(stage.process.pid)
        told = sum(
            each["status"] == "False"
            for pod in stage.kube.list(POD)
            for each in pod["status"].get("conditions", ())
        )
        found = stage.finish(len(pods), len(stage.binds))
    found += [] if told == count else [f"{told} of {count} pods say why they wait"]
    share = (ended.cpu_seconds - began.cpu_seconds) / (ended.seconds - began.seconds)
    renewals = writes.pop(("leases", "PATCH"), 0)
    return Idle(count, 100 * share, renewals, _not_leases(writes), peak, found)


def _once_quiet(stage: Stage, seconds: float) -> Counter[tuple[str, str]]:
    """Wait until every pod has been told why it waits, and return the writes so far."""
    writes, deadline = _writes(stage), time.monotonic() + _SETTLING_SECONDS
    while time.monotonic() < deadline:
        time.sleep(seconds)
        stage.plane.check()
        before, writes = writes, _writes(stage)
        if not _not_leases(writes - before):
            return writes
    raise stage.process.failure(f"still wrote after {_SETTLING_SECONDS} s")


def _writes(stage: Stage) -> Counter[tuple[str, str]]:
    """Count by resource and verb, as the API server has."""
    counts: Counter[tuple[str, str]] = Counter()
    for resource, verb, count in _REQUESTS.findall(stage.kube.send("GET", "/metrics").decode()):
        counts[resource, verb] += int(float(count))
    return counts


def _not_leases(writes: Counter[tuple[str, str]]) -> int:
    """The API server renews a Lease of its own."""
    return sum(count for (resource, _), count in writes.items() if resource != "leases")


def main() -> int:
    options = read_options("benchmarks.steady", __doc__)
    schedulers = {each.name: each for each in (MOORAGE, KUBE_SCHEDULER, *peers(options.peer))}
    latencies: dict[str, list[Latency]] = {name: [] for name in schedulers}
    for name in in_turns("stream", list(schedulers), options.runs):
        latencies[name].append(stream(schedulers[name], options.scale, options.quiet_seconds))
    share = ratio(latencies[MOORAGE.name], latencies[KUBE_SCHEDULER.name], "p99_ms")
    print(f"\nstream: {PODS_A_SECOND} new pods a second, from creation to bind\n")
    print(*table("Scheduler", _LATENCY, latencies), sep="\n")
    print(f"\nMoorage's 99th percentile is {share:.2f} times kube-scheduler's.", flush=True)
    rests = [idle(options.scale, options.quiet_seconds) for _ in in_turns("idle", ["Moorage"], options.runs)]
    print("\nidle: pods blocked by quota\n", *table("Scheduler", _IDLE, {"Moorage": rests}), sep="\n")
    return int(any(run.violations for runs in (*latencies.values(), rests) for run in runs))


if __name__ == "__main__":
    run_main(main)
