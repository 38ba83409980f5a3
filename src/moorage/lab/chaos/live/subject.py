"""The scheduler under test: a process that knows the proxy and no other cluster."""

import os
import re
import shlex
import shutil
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
from moorage.lab.rest_client import RestError, read_books

SERVE_SECONDS = 60.0
_NAME = "the scheduler"
_MOORAGE = (sys.executable, "-P", "-m", "moorage", "run", "scheduler", "--listen", "{listen}")
_PLACEHOLDER = re.compile(r"\{(kubeconfig|namespace|listen|port)\}")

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
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise ValueError(f"--scheduler-command cannot be split into words: {error}") from None
        if not words:
            raise ValueError("--scheduler-command is empty")
        if not shutil.which(words[0]):
            raise ValueError(f"cannot start {_NAME}: there is no program {words[0]!r} that can be run")
        return cls(tuple(words), None if url is None else loopback_address(url))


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
        values = {"kubeconfig": str(kubeconfig), "namespace": NAMESPACE, "listen": listen}
        self._env = _environment() | {name.upper(): value for name, value in values.items()}
        values["port"] = str(self._address[1])
        self._command = [_PLACEHOLDER.sub(lambda match: values[match[1]], word) for word in launch.words]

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


def _environment() -> dict[str, str]:
    """Leave out what could lead it to another cluster, or its requests off this machine."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("KUBERNETES_")
        and name.lower() not in ("http_proxy", "https_proxy", "all_proxy")
    }


def _answers(address: Address) -> bool:
    with suppress(OSError), socket.create_connection(address, timeout=1):
        return True
    return False


def _spelled(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
