"""`moorage up`: a local cluster with the scheduler and a demo workload."""

import signal
import socket
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.errors import UsageError
from moorage.cli.options import DEFAULT_LISTEN, Listen, parse_listen

MAX_NODES = 5000


def command(
    nodes: Annotated[int, typer.Option(min=1, max=MAX_NODES, metavar="N", help="Simulated nodes.")] = 8,
    directory: Annotated[
        Path | None,
        typer.Option("--dir", metavar="D", help="Keep the cluster in this folder, not in a temporary one."),
    ] = None,
    listen: Listen = DEFAULT_LISTEN,
    demo: Annotated[bool, typer.Option(help="Keep a few queues busy with Jobs.")] = True,
) -> None:
    """Run a local cluster: a real control plane, simulated nodes, the scheduler and Kueue's API."""
    try:
        _interrupt_once()
        listen, url = _try_address(listen)

        from moorage.lab import up
        from moorage.lab.controlplane import ControlPlaneError
        from moorage.lab.kube import KubeError

        try:
            up.run(nodes, directory, listen, url, demo)
        except (ControlPlaneError, KubeError) as error:
            raise UsageError(str(error)) from None
    except KeyboardInterrupt:
        typer.echo("Stopped.", err=True)


def _interrupt_once() -> None:
    """Make the first signal unwind the stack, and keep later ones from cutting the clean-up short."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)


def _try_address(listen: str) -> tuple[str, str]:
    """Find out before anything starts that the address is free. Return it, port 0 resolved, and its URL."""
    host, port = parse_listen(listen)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
            port = probe.getsockname()[1]
    except OSError as error:
        raise UsageError(
            f"cannot listen on {listen}: {error.strerror}; choose another with --listen"
        ) from None
    host = f"[{host}]" if ":" in host else host
    reachable = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    return f"{host}:{port}", f"http://{reachable}:{port}"
