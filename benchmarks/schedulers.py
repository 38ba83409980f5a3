"""The schedulers under test, each as the command that starts it."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from moorage.lab.controlplane import ControlPlane, Process, binaries
from moorage.lab.demo import SCHEDULER_NAMESPACE
from moorage.lab.programs import filled_in


class Scheduler(NamedTuple):
    name: str
    # It may have placeholders, as `--peer-command` may.
    command: Callable[[ControlPlane], Sequence[str]]
    has_queues: bool

    def start(self, plane: ControlPlane, listen: str) -> Process:
        return plane.spawn(
            self.name, *filled_in(self.command(plane), plane.kubeconfig, SCHEDULER_NAMESPACE, listen)
        )


def _kube_scheduler(plane: ControlPlane) -> list[str]:
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 100_000, "burst": 100_000},
        "leaderElection": {"leaderElect": False},
        # The default profile under the name that the pods ask for, so all schedulers get the same pods.
        "profiles": [{"schedulerName": "yunikorn"}],
    }
    path = plane.directory / "kube-scheduler.yaml"
    path.write_text(yaml.safe_dump(config))
    return [str(binaries.require("kube-scheduler")), f"--config={path}", "--secure-port=0"]


def peers(words: Sequence[str]) -> list[Scheduler]:
    return [Scheduler("peer", lambda _: words, has_queues=True)] if words else []


_PYTHON = (sys.executable, "-P")
MOORAGE = Scheduler(
    "Moorage", lambda _: (*_PYTHON, "-m", "moorage", "run", "scheduler", "--listen", "{listen}"), True
)
KUBE_SCHEDULER = Scheduler("kube-scheduler", _kube_scheduler, False)
BINDINGS = Scheduler(
    "Bindings only", lambda _: (*_PYTHON, str(Path(__file__).with_name("bindings.py"))), False
)
