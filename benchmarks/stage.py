"""One scheduler on a control plane of its own, with a watch that times its binds."""

import json
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

from benchmarks.checks import violations
from benchmarks.meters import Sample, clock_of, sample
from benchmarks.schedulers import MOORAGE, Scheduler
from benchmarks.workloads import Workload
from moorage.lab import manifests
from moorage.lab.controlplane import ControlPlane, ControlPlaneError, free_port
from moorage.lab.controlplane.components import http_get
from moorage.lab.demo import SCHEDULER_NAMESPACE
from moorage.lab.kube import Kube, KubeError
from moorage.model.commands import Json
from moorage.model.kinds import CONFIG_MAP, NODE, POD

_CONFIG_MAP = "yunikorn-configs"
# For Moorage and a peer alike. As with kube-scheduler, the rate limit is not what is being measured.
_UNLIMITED = {"kubernetes.qps": "100000", "kubernetes.burst": "100000"}
_FIRST_BIND_SECONDS = 120
# Whole pods would cost the API server more, and less beside a scheduler that shares their encoding.
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


@contextmanager
def staged(workload: Workload, scheduler: Scheduler, quiet_seconds: float) -> Iterator["Stage"]:
    """The workload is there before the scheduler starts."""
    with (
        tempfile.TemporaryDirectory(prefix="moorage-bench-") as folder,
        ControlPlane(folder) as plane,
        plane.client(timeout_seconds=_FIRST_BIND_SECONDS + quiet_seconds + 60) as kube,
    ):
        kube.create(manifests.namespace(SCHEDULER_NAMESPACE))
        config = {"queues.yaml": workload.queues_yaml()} | _UNLIMITED
        kube.create(manifests.config_map(_CONFIG_MAP, config, namespace=SCHEDULER_NAMESPACE))
        kube.create_many(workload.nodes)
        kube.create_many(workload.pods)
        yield Stage(plane, kube, scheduler, quiet_seconds)


class Stage:
    def __init__(self, plane: ControlPlane, kube: Kube, scheduler: Scheduler, quiet_seconds: float) -> None:
        self.plane, self.kube = plane, kube
        self._scheduler, self._quiet_seconds = scheduler, quiet_seconds
        self._listen = f"127.0.0.1:{free_port()}"
        self._version = kube.request("GET", f"{POD.path()}?limit=1")["metadata"]["resourceVersion"]
        self.started = time.monotonic()
        self.process = scheduler.start(plane, self._listen)
        self.clock = clock_of(self.process.pid)
        # Each bind with its watch event, which is not decoded while the clock runs.
        self.binds: list[tuple[Sample, bytes]] = []
        # A peer may reserve room, and does not say where.
        self.reservations: list[Json] | None = None if scheduler.has_queues else []
        self._ending = ""
        threading.Thread(target=self._watch, daemon=True).start()

    def await_binds(self, count: int) -> None:
        """Return once there are so many, or none has come for a while."""
        began = time.monotonic()
        while len(self.binds) < count:
            time.sleep(0.25)
            self.plane.check()
            if self._ending:
                raise ControlPlaneError(f"the watch for binds broke: {self._ending}")
            last = max(began, self.binds[-1][0].seconds) if self.binds else None
            if time.monotonic() > (last + self._quiet_seconds if last else began + _FIRST_BIND_SECONDS):
                return

    def finish(self, created: int, timed: int) -> list[str]:
        """Stop the scheduler, and say what is wrong with the cluster that it leaves."""
        kube = self.kube
        if self._scheduler is MOORAGE:
            self.reservations = self._dump()["moorage"]["reservations"]
        self.process.stop()
        pods = kube.list(POD)
        config = kube.get(CONFIG_MAP, _CONFIG_MAP, SCHEDULER_NAMESPACE)["data"]["queues.yaml"]
        queues_yaml = config if self._scheduler.has_queues else None
        found = violations(kube.list(NODE), pods, queues_yaml, self.reservations)
        bound = sum("nodeName" in pod["spec"] for pod in pods)
        if (len(pods), bound) != (created, timed):
            found.append(
                f"{created} pods were created and {timed} binds timed, "
                f"but the cluster has {len(pods)} pods with {bound} bound"
            )
        return found

    def _dump(self) -> Json:
        try:
            return json.loads(http_get(f"http://{self._listen}/debug/fullstatedump"))
        except OSError as error:
            raise self.process.failure(f"gave no state dump ({error})") from None

    def _watch(self) -> None:
        try:
            # The API server drops a watch that falls a few events behind, so go on from the last one seen.
            while not self._ending:
                self._follow()
        except KubeError as error:
            self._ending = str(error)

    def _follow(self) -> None:
        query = {"watch": 1, "resourceVersion": self._version, "fieldSelector": "spec.nodeName!="}
        event = b""
        with self.kube.stream(f"{POD.path()}?{urlencode(query)}", _METADATA_ONLY) as events:
            for event in events:
                # A pod enters the selector, and so is ADDED, when it is bound.
                if event.startswith(b'{"type":"ADDED"'):
                    self.binds.append((sample(self.clock), event))
        if event.startswith(b'{"type":"ERROR"') or (event and not event.endswith(b"\n")):
            self._ending = event.decode()
        elif event:
            self._version = json.loads(event)["object"]["metadata"]["resourceVersion"]
