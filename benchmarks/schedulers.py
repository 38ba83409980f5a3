"""The schedulers under test, each as the command that starts it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml

from moorage.lab.controlplane import ControlPlane, binaries
from moorage.lab.controlplane.components import scheduler_command
from moorage.lab.demo import SCHEDULER_NAMESPACE


class Scheduler(NamedTuple):
    name: str
    # It is given an address to serve on.
    command: Callable[[ControlPlane, str], list[str | Path]]
    has_queues: bool


def _moorage(plane: ControlPlane, listen: str) -> list[str | Path]:
    return scheduler_command(plane, SCHEDULER_NAMESPACE, listen)


def _kube_scheduler(plane: ControlPlane, _listen: str) -> list[str | Path]:
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 100_000, "burst": 100_000},
        "leaderElection": {"leaderElect": False},
        # The default profile under the name that the pods ask for, so both schedulers get the same pods.
        "profiles": [{"schedulerName": "yunikorn"}],
    }
    path = plane.directory / "kube-scheduler.yaml"
    path.write_text(yaml.safe_dump(config))
    return [binaries.require("kube-scheduler"), f"--config={path}", "--secure-port=0"]


MOORAGE = Scheduler("Moorage", _moorage, has_queues=True)
KUBE_SCHEDULER = Scheduler("kube-scheduler", _kube_scheduler, has_queues=False)
