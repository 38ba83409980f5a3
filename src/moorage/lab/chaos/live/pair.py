"""Two replicas of Moorage as one subject, whose leader can be killed or frozen."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from moorage.lab.chaos.live.subject import SERVE_SECONDS, Launch, Subject
from moorage.lab.controlplane import ControlPlane, ControlPlaneError
from moorage.lab.controlplane.components import http_get
from moorage.lab.oracles.reported import Reported

_LEADS = b'moorage_leader{component="scheduler"} 1'


class Pair:
    def __init__(self, plane: ControlPlane, kubeconfig: Path, launch: Launch) -> None:
        self._plane = plane
        self._leader = Subject(plane, kubeconfig, launch)
        self._standby = Subject(plane, kubeconfig, launch, "the other scheduler")

    def start(self) -> None:
        self._leader.start()
        self.start_standby()

    def stop(self) -> None:
        self._standby.stop()
        self._leader.stop()

    def kill(self) -> None:
        self._standby.kill()
        self._leader.kill()

    def books(self) -> Reported:
        """Ask the standby, so that its forwarding is judged too. Only a leader has the metrics."""
        return self._standby.books(metrics_url=self._leader.url)

    def start_standby(self) -> None:
        self._standby.start()
        self._until("the standby did not get ready", lambda: http_get(f"{self._standby.url}/readyz"))

    def kill_leader(self) -> None:
        self._leader.kill()

    def freeze_leader(self) -> None:
        os.kill(self._plane.processes[self._leader.name].pid, signal.SIGSTOP)

    def await_takeover(self) -> None:
        self._until(
            "the standby did not take over", lambda: _LEADS in http_get(f"{self._standby.url}/metrics")
        )
        self._leader, self._standby = self._standby, self._leader

    def thaw_the_deposed(self) -> None:
        """Let it run on until it exits, as it must."""
        process = self._plane.processes[self._standby.name]
        os.kill(process.pid, signal.SIGCONT)
        deadline = time.monotonic() + SERVE_SECONDS
        while process.poll() is None:
            if time.monotonic() > deadline:
                raise process.failure(f"still runs {SERVE_SECONDS:.0f} s after it lost its Lease")
            time.sleep(0.02)
        process.stop(grace_seconds=0)

    def _until(self, failure: str, done: Callable[[], object]) -> None:
        deadline = time.monotonic() + SERVE_SECONDS
        while True:
            self._plane.check()
            with suppress(OSError):
                if done():
                    return
            if time.monotonic() > deadline:
                raise ControlPlaneError(f"{failure} within {SERVE_SECONDS:.0f} s")
            time.sleep(0.05)
