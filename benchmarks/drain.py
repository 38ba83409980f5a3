"""One scheduler draining one backlog on a control plane of its own."""

import json
import re
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from benchmarks.checks import violations
from benchmarks.schedulers import Scheduler
from benchmarks.workloads import Workload
from moorage.lab import manifests
from moorage.lab.controlplane import ControlPlane, ControlPlaneError, Process, free_port
from moorage.lab.controlplane.components import http_get
from moorage.lab.demo import SCHEDULER_NAMESPACE
from moorage.lab.kube import Kube, KubeError
from moorage.model.commands import Json
from moorage.model.kinds import CONFIG_MAP, NODE, POD

_CONFIG_MAP = "yunikorn-configs"
_FIRST_BIND_SECONDS = 120
# Whole pods would cost the API server more, and less beside a scheduler that shares their encoding.
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


class Sample(NamedTuple):
    """The clock, and the CPU that the scheduler has used since it started."""

    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Result:
    bound: int
    seconds: float
    pods_per_second: float
    cpu_ms_per_pod: float
    startup_seconds: float
    startup_cpu_seconds: float
    peak_mib: float
    violations: list[str]
    reservations: int = 0


def drain(workload: Workload, scheduler: Scheduler, quiet_seconds: float) -> Result:
    with (
        tempfile.TemporaryDirectory(prefix="moorage-bench-") as folder,
        ControlPlane(folder) as plane,
        plane.client(timeout_seconds=_FIRST_BIND_SECONDS + quiet_seconds + 60) as kube,
    ):
        kube.create(manifests.namespace(SCHEDULER_NAMESPACE))
        config = {"queues.yaml": workload.queues_yaml()}
        kube.create(manifests.config_map(_CONFIG_MAP, config, namespace=SCHEDULER_NAMESPACE))
        kube.create_many(workload.nodes)
        kube.create_many(workload.pods)
        listen = f"127.0.0.1:{free_port()}"
        command = scheduler.command(plane, listen)
        version = kube.request("GET", f"{POD.path()}?limit=1")["metadata"]["resourceVersion"]

        started = time.monotonic()
        process = plane.spawn(scheduler.name, command)
        watcher = _Watcher(kube, version, process)
        watcher.start()
        binds = watcher.binds
        while len(binds) < len(workload.pods):
            time.sleep(0.25)
            plane.check()
            if not watcher.is_alive():
                raise ControlPlaneError(f"the watch for binds broke: {watcher.ending}")
            if time.monotonic() > (
                binds[-1].seconds + quiet_seconds if binds else started + _FIRST_BIND_SECONDS
            ):
                break
        peak_mib = _peak_mib(process.pid)
        binds = binds.copy()
        reservations = _reservations(process, listen) if scheduler.has_queues else []
        process.stop()
        if len(binds) < 2:
            raise process.failure(f"bound {len(binds)} of {len(workload.pods)} pods, too few to time")

        pods = kube.list(POD)
        queues_yaml = kube.get(CONFIG_MAP, _CONFIG_MAP, SCHEDULER_NAMESPACE)["data"]["queues.yaml"]
        found = violations(kube.list(NODE), pods, queues_yaml if scheduler.has_queues else None, reservations)

    bound = sum("nodeName" in pod["spec"] for pod in pods)
    if (len(pods), bound) != (len(workload.pods), len(binds)):
        found.append(
            f"{len(workload.pods)} pods were created and {len(binds)} binds timed, "
            f"but the cluster has {len(pods)} pods with {bound} bound"
        )
    first, last, intervals = binds[0], binds[-1], len(binds) - 1
    return Result(
        bound=bound,
        seconds=last.seconds - first.seconds,
        pods_per_second=intervals / (last.seconds - first.seconds),
        cpu_ms_per_pod=1000 * (last.cpu_seconds - first.cpu_seconds) / intervals,
        startup_seconds=first.seconds - started,
        startup_cpu_seconds=first.cpu_seconds,
        peak_mib=peak_mib,
        violations=found,
        reservations=len(reservations),
    )


class _Watcher(threading.Thread):
    """Takes a sample at each bind, without decoding it. It ends with the API server."""

    def __init__(self, kube: Kube, version: str, scheduler: Process) -> None:
        super().__init__(daemon=True)
        self.binds: list[Sample] = []
        self.ending = ""
        self._kube = kube
        self._version = version
        # Linux's clock for the CPU time of all of a process's threads, as clock_getcpuclockid(3) names it.
        self._cpu_clock = ~scheduler.pid << 3 | 2

    def run(self) -> None:
        try:
            # The API server drops a watch that falls a few events behind, so go on from the last one seen.
            while not self.ending:
                self._follow()
        except KubeError as error:
            self.ending = str(error)

    def _follow(self) -> None:
        query = {"watch": 1, "resourceVersion": self._version, "fieldSelector": "spec.nodeName!="}
        event = b""
        with self._kube.stream(f"{POD.path()}?{urlencode(query)}", _METADATA_ONLY) as events:
            for event in events:
                # A pod enters the selector, and so is ADDED, when it is bound.
                if event.startswith(b'{"type":"ADDED"'):
                    self.binds.append(Sample(time.monotonic(), time.clock_gettime(self._cpu_clock)))
        if event.startswith(b'{"type":"ERROR"') or (event and not event.endswith(b"\n")):
            self.ending = event.decode()
        elif event:
            self._version = json.loads(event)["object"]["metadata"]["resourceVersion"]


def _reservations(scheduler: Process, listen: str) -> list[Json]:
    try:
        return json.loads(http_get(f"http://{listen}/debug/fullstatedump"))["moorage"]["reservations"]
    except OSError as error:
        raise scheduler.failure(f"gave no state dump ({error})") from None


def _peak_mib(pid: int) -> float:
    (kib,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024
