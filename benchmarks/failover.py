"""Times a standby's takeover at the default Lease, on a real API server. Exits with 2 if it cannot."""

import argparse
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from statistics import median

from benchmarks.beside_a_loop import cluster
from benchmarks.program import run_main
from moorage.lab import manifests
from moorage.lab.controlplane import ControlPlane, ControlPlaneError, free_port
from moorage.lab.controlplane.components import http_get
from moorage.lab.controlplane.processes import Process
from moorage.lab.kube import Kube
from moorage.model.kinds import LEASE, POD
from moorage.scheduler import stamps

_PATIENCE_SECONDS = 90
_POLL_SECONDS = 0.01
_CHURN_SECONDS = 0.05
_PODS_A_NODE = 20
_numbers = count()


class Replica:
    def __init__(self, plane: ControlPlane) -> None:
        listen = f"127.0.0.1:{free_port()}"
        self.url = f"http://{listen}"
        options = ["--kubeconfig", str(plane.kubeconfig), "--namespace", "default", "--listen", listen]
        command = [sys.executable, "-P", "-m", "moorage", "run", "scheduler", *options]
        self.process: Process = plane.spawn(f"replica-{next(_numbers)}", command)
        plane.wait_until(self.process, lambda: http_get(f"{self.url}/readyz"))

    def has_bound(self) -> bool:
        return b'moorage_binds_total{result="succeeded"} 1.0' in http_get(f"{self.url}/metrics")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.failover", description=__doc__)
    parser.add_argument("--pods", type=int, default=1000, help="running pods, 20 a node (default: 1000)")
    parser.add_argument("--runs", type=int, default=3, help="takeovers of each kind (default: 3)")
    parser.add_argument("--busy", action="store_true", help="change a pod 20 times a second meanwhile")
    options = parser.parse_args()
    if options.pods < 1 or options.runs < 1:
        parser.error("--pods and --runs must be at least 1")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}", flush=True)
    with cluster([]) as (plane, kube):
        _fill(kube, options.pods)
        leader, standby = Replica(plane), Replica(plane)
        print(f"\nfailover: {options.pods:,} pods, {'busy' if options.busy else 'quiet'}\n")
        for number in (signal.SIGTERM, signal.SIGKILL):
            times = []
            for _ in range(options.runs):
                with _churn(kube) if options.busy else nullcontext():
                    times.append(_takeover(kube, leader, number))
                leader.process.stop()
                plane.wait_until(standby.process, standby.has_bound)
                leader, standby = standby, Replica(plane)
            print(f"{number.name}: {median(times):.2f} s ({min(times):.2f}-{max(times):.2f})", flush=True)
    return 0


def _fill(kube: Kube, pods: int) -> None:
    stamp = {stamps.QUEUE: "root.default", stamps.CONFIGURED_QUEUE: "root"}
    kube.create_many(manifests.node(f"n{number}", cpu=64) for number in range(pods // _PODS_A_NODE + 1))
    kube.create_many(
        manifests.pod(f"p{each}", app=f"app{each // 10}", node=f"n{each // _PODS_A_NODE}", annotations=stamp)
        for each in range(pods)
    )


@contextmanager
def _churn(kube: Kube) -> Iterator[None]:
    stop = threading.Event()

    def change() -> None:
        while not stop.wait(_CHURN_SECONDS):
            kube.patch(POD, "p0", {"metadata": {"annotations": {"changed": str(time.time())}}})

    thread = threading.Thread(target=change)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _takeover(kube: Kube, leader: Replica, number: signal.Signals) -> float:
    """Return the seconds from the signal until a pod that is created just after it has a node."""

    def renewal() -> object:
        return kube.get(LEASE, "moorage-scheduler")["spec"]["renewTime"]

    # The worst moment for a kill is just after a renewal.
    last, deadline = renewal(), time.monotonic() + _PATIENCE_SECONDS
    while renewal() == last:
        _pause(deadline, "the Lease is not renewed")
    name, began = f"probe-{next(_numbers)}", time.monotonic()
    os.kill(leader.process.pid, number)
    kube.create(manifests.pod(name, app=name))
    while not kube.get(POD, name)["spec"].get("nodeName"):
        _pause(deadline, "the standby did not take over")
    return time.monotonic() - began


def _pause(deadline: float, failure: str) -> None:
    if time.monotonic() > deadline:
        raise ControlPlaneError(failure)
    time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    run_main(main)
