"""Child processes that cannot outlive their parent."""

import os
import random
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from moorage.lab.controlplane.errors import ControlPlaneError
from moorage.lab.controlplane.folder import write_private

# The guard leads the child's process group and reads a pipe that only the parent holds open. However the
# parent ends, the pipe closes and the guard kills the group. Unlike prctl, this works on every Unix.
_GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0")
_TAIL_BYTES = 4096
_TAIL_LINES = 12


class Process:
    """One program in a process group of its own, so Ctrl-C reaches only the parent, which stops it."""

    def __init__(
        self, name: str, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.log = log
        self._stopped = False
        quiet = subprocess.DEVNULL
        self._guard = subprocess.Popen(
            _GUARD, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
        )
        try:
            with write_private(log, b"").open("ab") as output:
                self._child = subprocess.Popen(
                    command, stdin=quiet, stdout=output, stderr=output, env=env, process_group=self._guard.pid
                )
        except OSError as error:
            self._guard.communicate()
            raise ControlPlaneError(f"cannot start {name}: {error}") from None
        self.pid = self._child.pid

    def poll(self) -> int | None:
        """Return None while it runs, then its exit status, or minus the signal that killed it."""
        return self._child.poll()

    def check(self) -> None:
        """Raise if the program has ended without being asked to."""
        status = self.poll()
        if status is None or self._stopped:
            return
        how = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
        raise self.failure(how)

    def failure(self, what_happened: str) -> ControlPlaneError:
        lines: list[str] = []
        with suppress(OSError), self.log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().decode(errors="replace").splitlines()[-_TAIL_LINES:]
        tail = "".join(f"\n  {line}" for line in lines)
        ending = f"The end of its log:{tail}" if tail else "Its log is empty."
        return ControlPlaneError(f"{self.name} {what_happened}. {ending}")

    def stop(self, grace_seconds: float = 5) -> None:
        """Send SIGTERM and, when the grace is over, SIGKILL."""
        if self._stopped:
            return
        self._stopped = True
        try:
            if grace_seconds:
                self._child.send_signal(signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(grace_seconds)
        finally:
            self._child.kill()
            self._child.wait()
            self._guard.communicate()


def free_port() -> int:
    """Pick a loopback port below the range for outgoing connections, so it stays free across a restart."""
    for port in random.SystemRandom().sample(range(15000, 32000), 100):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise ControlPlaneError("found no free port on 127.0.0.1")
