"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.errors import UsageError

DEFAULT_LISTEN = "127.0.0.1:9080"
_IPV6 = r"\[[0-9A-Fa-f:.]{2,45}(?:%[A-Za-z0-9_-]{1,15})?\]"
_NAME = r"(?:[A-Za-z0-9_-]{1,63}\.)*[A-Za-z0-9_-]{1,63}\.?"

Listen = Annotated[str, typer.Option(metavar="H:P", help="Where the REST API, probes and metrics listen.")]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(metavar="F", help="Else $KUBECONFIG, the pod's service account, or ~/.kube/config."),
]


def parse_listen(listen: str) -> tuple[str, int]:
    """Return the host, without an IPv6 address's brackets, and the port."""
    match = re.fullmatch(rf"({_IPV6}|{_NAME}):([0-9]{{1,5}})", listen)
    if match is None or int(match[2]) > 65535:
        raise UsageError(f"--listen is {listen!r}; write HOST:PORT, such as {DEFAULT_LISTEN}")
    return match[1].strip("[]"), int(match[2])
