"""The scheduler under test: a process that knows the proxy and no other cluster."""

import socket
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from msgspec import Struct

from moorage.lab.chaos.live.plan import NAMESPACE
from moorage.lab.controlplane import ControlPlane, ControlPlaneError, free_port
from moorage.lab.oracles.reported import Reported
from moorage.lab.programs import filled_in, words_of
from moorage.lab.rest_client import RestError, read_books

SERVE_SECONDS = 60.0
_NAME = "the scheduler"
_MOORAGE = (sys.executable, "-P", "-m", "moorage", "run", "scheduler", "--listen", "{listen}")

Address = tuple[str, int]


class Launch(Struct, frozen=True):
    """How to start a scheduler and, if it cannot be told where to listen, where it does."""

    words: tuple[str, ...] = _MOORAGE
    address: Address | None = None

    @classmethod
    def parse(cls, command: str | None, url: str | None) -> Self:
        """Raise ValueError, with a message for the user, for what cannot work."""
        if command is None:
            return cls()
        return cls(words_of(command, "--scheduler-command"), None if url is None else loopback_address(url))


def loopback_address(url: str) -> Address:
    with suppress(ValueError):
        parts = urlsplit(url)
        # No name is looked up, since a resolver could send it anywhere.
        host = ip_address("127.0.0.1" if parts.hostname == "localhost" else parts.hostname or "")
        bare = url.removesuffix("/") == f"http://{parts.netloc}" and "@" not in url
        if bare and host.is_loopback and parts.port:
            return str(host), parts.port
    raise ValueError(
        f"--scheduler-url is {url!r}; it takes a loopback address and a port, such as http://127.0.0.1:9080"
    )


def require_silence(address: Address) -> None:
    """Whatever answers there would be judged in the place of our scheduler."""
    if _answers(address):
        raise ControlPlaneError(f"something already answers at http://{_spelled(address)}; stop it first")


class Subject:
    def __init__(self, plane: ControlPlane, kubeconfig: Path, launch: Launch, name: str = _NAME) -> None:
        self.name = name
        self._plane = plane
        self._address = launch.address or ("127.0.0.1", free_port())
        listen = _spelled(self._address)
        self.url = f"http://{listen}"
        self._command, self._env = filled_in(launch.words, kubeconfig, NAMESPACE, listen)

    def start(self) -> None:
        """Return once it serves its books."""
        require_silence(self._address)
        self._plane.spawn(self.name, self._command, self._env)
        self.books()

    def stop(self) -> None:
        if process := self._plane.processes.get(self.name):
            process.stop(grace_seconds=0)

    def kill(self) -> None:
        """Kill a scheduler that should be running, and free its address for the next."""
        self._plane.check()
        self.stop()
        # The children of a wrapper script die a moment later.
        deadline = time.monotonic() + 5
        while _answers(self._address) and time.monotonic() < deadline:
            time.sleep(0.02)

    def books(self, metrics_url: str = "") -> Reported:
        """Read the books, and bear with a scheduler that is slow to serve them."""
        deadline = time.monotonic() + SERVE_SECONDS
        while True:
            self._plane.check()
            try:
                return read_books(self.url, timeout_seconds=SERVE_SECONDS / 4, metrics_url=metrics_url)
            except RestError as error:
                if time.monotonic() > deadline:
                    what = f"did not serve its books at {self.url} for {SERVE_SECONDS:.0f} s ({error})"
                    raise self._plane.processes[self.name].failure(what) from None
            time.sleep(0.1)


def _answers(address: Address) -> bool:
    with suppress(OSError), socket.create_connection(address, timeout=1):
        return True
    return False


def _spelled(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
