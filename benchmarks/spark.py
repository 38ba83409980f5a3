"""Times the Spark operator on a real API server. Exits with 1 if a check fails, and 2 if it cannot run."""

import importlib.util
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import msgspec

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
from moorage.kueue import crds as kueue_crds
from moorage.lab import crds, kueue_manifests, spark_manifests
from moorage.lab.controlplane import ControlPlane, ControlPlaneError
from moorage.lab.controlplane.components import http_get
from moorage.lab.kube import Kube
from moorage.model.commands import Json
from moorage.model.kinds import CONFIG_MAP, POD, Kind
from moorage.model.kueue import WORKLOAD
from moorage.runtime.client import ApiClient
from moorage.spark import crds as spark_crds
from moorage.spark import driver, names
from moorage.spark.api import APPLICATION, SparkApplication
from moorage.spark.blueprint import NETWORK_POLICY, SERVICE, Piece
from moorage.spark.settings import Settings
from moorage.spark.tickets import read_ticket
from moorage.spark.turn import owner_reference

QUEUES = 10
POOL = {"pool": "batch"}
_KINDS = (APPLICATION, WORKLOAD, POD, SERVICE, NETWORK_POLICY, CONFIG_MAP)

# By kind, the objects that a run has left.
Objects = dict[Kind, list[Json]]


class Writes(NamedTuple):
    """What it takes to start one application. The driver is the first piece."""

    manifest: Json
    workload: Json | None
    pieces: list[Piece]
    status: Json


def main() -> int:
    options = read_options("benchmarks.spark", __doc__)
    upstream = crds.read(upstream_crds().glob("*.yaml"))
    chosen = upstream or [*kueue_crds.definitions(), *spark_crds.definitions()]
    count, failed = max(1, round(1000 * options.scale)), False
    for mode in ("unqueued", "queued"):
        manifests = [_manifest(number, mode == "queued") for number in range(count)]
        ours, loops = [], []
        for run in range(options.runs):
            print(f"spark, {mode}: run {run + 1} of {options.runs}", file=sys.stderr)
            with cluster(chosen) as (plane, kube):
                result, objects = _operate(plane, kube, manifests, mode == "queued")
                ours.append(result)
            with cluster(chosen) as (plane, kube):
                loops.append(_replay(plane, kube, _writes(manifests, objects), mode == "queued"))
        whose = "upstream's" if upstream else "Moorage's"
        print(f"\nspark: {count:,} applications, {mode}, on {whose} CRDs\n")
        print(report(ours, loops, "Started", "application"), flush=True)
        failed |= any(each.violations for each in (*ours, *loops))
    with cluster([]) as (plane, kube):
        print(f"\n{_spark_submit(plane, kube)}")
    return int(failed)


def violations(objects: Objects, count: int, queued: bool) -> list[str]:
    """Judge from the objects alone."""
    apps = objects[APPLICATION]
    found = [] if len(apps) == count else [f"there are {len(apps)} applications, not {count}"]
    owned: dict[str, list[tuple[str, Json]]] = {}
    for kind, obj in ((kind, obj) for kind, listed in objects.items() for obj in listed):
        for owner in obj["metadata"].get("ownerReferences", ()):
            owned.setdefault(owner["uid"], []).append((kind.name, obj))
    for app in apps:
        name, own = app["metadata"]["name"], owned.get(app["metadata"]["uid"], [])
        pods = [obj for kind, obj in own if kind == "Pod"]
        kinds = Counter(
            kind for kind, _ in (*own, *(owned.get(pods[0]["metadata"]["uid"], ()) if pods else ()))
        )
        wanted = Counter(Pod=1, Service=1, NetworkPolicy=1, ConfigMap=1 + queued, Workload=queued)
        if not _has_started(app) or kinds != wanted:
            found.append(f"application {name} has not started with all its objects: it has {dict(kinds)}")
        elif queued and pods[0]["spec"].get("nodeSelector") != POOL:
            found.append(f"the driver of {name} lacks its flavor")
    return found


def _manifest(number: int, queued: bool) -> Json:
    conf = {"spark.kubernetes.scheduler.name": "yunikorn"}
    return spark_manifests.application(f"pi-{number}", conf, queue=f"queue-{number % QUEUES}" * queued)


def _has_started(app: Json) -> bool:
    return app.get("status", {}).get("currentState", {}).get("currentStateSummary") == "DriverRequested"


def _operate(plane: ControlPlane, kube: Kube, manifests: list[Json], queued: bool) -> tuple[Result, Objects]:
    count, make = len(manifests), kueue_manifests
    if queued:
        queues = [f"queue-{number}" for number in range(QUEUES)]
        quota = make.group(default={"cpu": 3 * count, "memory": f"{5 * count}Gi"})
        kube.create(make.flavor(nodeLabels=POOL))
        kube.create_many(
            [*(make.cluster_queue(name, quota) for name in queues), *map(make.local_queue, queues)]
        )
    options = ["--kubeconfig", str(plane.kubeconfig), "--listen", "127.0.0.1:0"]
    process = plane.spawn(
        "spark", [sys.executable, "-P", "-m", "moorage", "run", "spark", *["kueue"] * queued, *options]
    )

    def ready() -> bool:
        url = re.search(r"serving on (http://[0-9.:]+)", process.log.read_text())
        return url is not None and bool(http_get(f"{url[1]}/readyz"))

    async def submit(client: ApiClient, manifest: Json) -> None:
        await client.call("POST", APPLICATION.path("default"), manifest)

    plane.wait_until(process, ready)
    with bare_loop(plane, submit, manifests) as begin:
        result = timed(plane, kube, Goal(APPLICATION, count, _has_started), clock_of(process.pid), begin)
    result = result._replace(peak_mib=peak_mib(process.pid))
    process.stop()
    objects = {kind: kube.list(kind, "default") for kind in _KINDS}
    result.violations.extend(violations(objects, count, queued))
    return result, objects


def _writes(manifests: list[Json], objects: Objects) -> list[Writes]:
    """The bodies that Moorage sent, worked out before the loop's clock starts."""
    named = {(kind, obj["metadata"]["name"]): obj for kind, listed in objects.items() for obj in listed}
    writes = []
    for manifest in manifests:
        name = manifest["metadata"]["name"]
        app, pod = named[APPLICATION, name], named[POD, f"{name}-0-driver"]
        annotations = pod["metadata"]["annotations"]
        ticket = read_ticket(annotations.get(names.ADMISSION, ""))
        plan = driver.blueprint(
            msgspec.convert(app, SparkApplication), 0, ticket.placement if ticket else {}, Settings()
        )
        plan.head.body["metadata"]["annotations"] = annotations
        workload = named.get((WORKLOAD, f"sparkapplication-{name}"))
        writes.append(Writes(manifest, workload, [plan.head, *plan.after], app["status"]))
    return writes


def _replay(plane: ControlPlane, kube: Kube, writes: list[Writes], queued: bool) -> Result:
    async def start(client: ApiClient, each: Writes) -> None:
        async def create(kind: Kind, name: str, body: Json, owner: Json | None) -> Json:
            metadata = body["metadata"] | {"name": name, "ownerReferences": [owner] if owner else []}
            whole = body | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
            reply = await client.call("POST", kind.path("default"), whole)
            return owner_reference(kind, name, json.loads(reply.body)["metadata"]["uid"])

        name = each.manifest["metadata"]["name"]
        app = await create(APPLICATION, name, each.manifest, None)
        if each.workload:
            meta = each.workload["metadata"]
            body = {
                "metadata": {key: meta[key] for key in ("labels", "annotations")},
                "spec": each.workload["spec"],
            }
            await create(WORKLOAD, meta["name"], body, app)
            await client.call(
                "PATCH", WORKLOAD.path("default", meta["name"], "status"), {"status": each.workload["status"]}
            )
        head, *rest = each.pieces
        pod = await create(head.kind, head.name, head.body, app)
        for piece in rest:
            await create(piece.kind, piece.name, piece.body, pod)
        await client.call("PATCH", APPLICATION.path("default", name, "status"), {"status": each.status})

    with bare_loop(plane, start, writes) as begin:
        result = timed(plane, kube, Goal(APPLICATION, len(writes), _has_started), own_clock(), begin)
    result.violations.extend(
        violations({kind: kube.list(kind, "default") for kind in _KINDS}, len(writes), queued)
    )
    return result


def _spark_submit(plane: ControlPlane, kube: Kube) -> str:
    pyspark = importlib.util.find_spec("pyspark")
    if pyspark is None or pyspark.origin is None or not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        return "spark-submit is not timed: it needs pyspark and Java."
    home, spec = Path(pyspark.origin).parent, _manifest(0, False)["spec"]
    conf = spec["sparkConf"] | {
        "spark.kubernetes.container.image": "apache/spark",
        "spark.kubernetes.submission.waitAppCompletion": "false",
    }
    command = [str(home / "bin/spark-submit"), "--master", f"k8s://{plane.url}", "--deploy-mode", "cluster"]
    command += [
        *(f"--conf={key}={value}" for key, value in conf.items()),
        "--class",
        spec["mainClass"],
        spec["jars"],
    ]
    env = {key: os.environ[key] for key in ("PATH", "JAVA_HOME") if key in os.environ}
    env |= {"KUBECONFIG": str(plane.kubeconfig), "SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1"}
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            command, env=env, cwd=folder, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )
    seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode or len(kube.list(POD, "default")) != 1:
        raise ControlPlaneError(f"spark-submit made no driver: {done.stderr[-2000:]}")
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return f"One spark-submit takes {seconds:.1f} s, and {cpu_seconds:.1f} s of CPU."


if __name__ == "__main__":
    run_main(main)
