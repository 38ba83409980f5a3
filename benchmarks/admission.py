"""Times Kueue's admission on a real API server. Exits with 1 if a check fails, and 2 if it cannot run."""

import sys
import time
from collections import Counter
from collections.abc import Callable

from benchmarks.beside_a_loop import (
    PATIENCE_SECONDS,
    Goal,
    Result,
    bare_loop,
    cluster,
    own_clock,
    report,
    timed,
    upstream_crds,
)
from benchmarks.meters import clock_of, peak_mib
from benchmarks.program import read_options, run_main
from moorage.kueue.crds import definitions
from moorage.lab import crds
from moorage.lab import kueue_manifests as make
from moorage.lab.controlplane import ControlPlane, Process
from moorage.lab.kube import Kube
from moorage.model.commands import Json
from moorage.model.kinds import EVENT
from moorage.model.kueue import CLUSTER_QUEUE, WORKLOAD
from moorage.model.patches import difference
from moorage.model.quantity import parse_resources
from moorage.runtime.client import ApiClient

QUEUES = 10
_REQUESTS = {"cpu": "1", "memory": "2Gi"}


# By the Workload's name, its status while it waits and the patch that admits it.
Writes = dict[str, tuple[Json, Json]]


def main() -> int:
    options = read_options("benchmarks.admission", __doc__)
    upstream = crds.read(upstream_crds().glob("kueue.x-k8s.io_*.yaml"))
    count = QUEUES * max(1, round(200 * options.scale))
    ours, loops = [], []
    for run in range(options.runs):
        print(f"admission: run {run + 1} of {options.runs}", file=sys.stderr)
        with cluster(upstream or definitions()) as (plane, kube):
            result, writes = _admit(plane, kube, count)
            ours.append(result)
            loops.append(_replay(plane, kube, writes))
    whose = "upstream's" if upstream else "Moorage's"
    print(f"\nadmission: {count:,} Workloads in {QUEUES} ClusterQueues, on {whose} CRDs\n")
    print(report(ours, loops, "Admitted", "admission"))
    return int(any(each.violations for each in (*ours, *loops)))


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

    result = timed(plane, kube, Goal(WORKLOAD, count, _is_admitted), clock_of(process.pid), release)
    _wait(plane, process, "count the admissions in the ClusterQueues' statuses", counted)
    result = result._replace(peak_mib=peak_mib(process.pid))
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

    async def send(client: ApiClient, patch: tuple[str, Json]) -> None:
        await client.call("PATCH", *patch)

    patches = kube.each(rewind, kube.list(WORKLOAD))
    with bare_loop(plane, send, patches) as begin:
        result = timed(plane, kube, Goal(WORKLOAD, len(writes), _is_admitted), own_clock(), begin)
    result.violations.extend(violations(kube.list(CLUSTER_QUEUE), kube.list(WORKLOAD), len(writes)))
    return result


def _workload(name: str, queue: str) -> Json:
    return make.workload(name, queue, make.pod_set(requests=_REQUESTS))


def _is_admitted(workload: Json) -> bool:
    return _says(workload, "Admitted") == "True"


def _says(workload: Json, condition: str) -> str:
    conditions = workload.get("status", {}).get("conditions", ())
    return next((each["status"] for each in conditions if each["type"] == condition), "")


def _count_events(kube: Kube) -> int:
    page = kube.request("GET", f"{EVENT.path('default')}?limit=1")
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


def _wait(plane: ControlPlane, process: Process, what: str, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not done():
        plane.check()
        if time.monotonic() > deadline:
            raise process.failure(f"did not {what} in {PATIENCE_SECONDS} s")
        time.sleep(0.25)


if __name__ == "__main__":
    run_main(main)
