"""Options that several commands share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli.errors import UsageError
from moorage.cli.output import printable

if TYPE_CHECKING:
    from moorage.lab.rest_client import Site

DEFAULT_LISTEN = "127.0.0.1:9080"
DEFAULT_URL = f"http://{DEFAULT_LISTEN}"
_IPV6 = r"\[[0-9A-Fa-f:.]{2,45}(?:%[A-Za-z0-9_-]{1,15})?\]"
_NAME = r"(?:[A-Za-z0-9_-]{1,63}\.)*[A-Za-z0-9_-]{1,63}\.?"

Listen = Annotated[str, typer.Option(metavar="H:P", help="Where the REST API, probes and metrics listen.")]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(metavar="F", help="Else $KUBECONFIG, the pod's service account, or ~/.kube/config."),
]
Url = Annotated[str, typer.Option(metavar="U", help="The scheduler's REST API.")]


@contextmanager
def reaching(url: str) -> Iterator["Site"]:
    """Give the client that the options call for. Whatever it cannot read is a UsageError."""
    from moorage.lab.rest_client import RestError, Site

    try:
        yield Site(url)
    except RestError as error:
        hint = "; give the scheduler's address with --url" * (url == DEFAULT_URL and not error.status)
        raise UsageError(printable(f"{error}{hint}")) from None


def parse_listen(listen: str) -> tuple[str, int]:
    """Return the host, without an IPv6 address's brackets, and the port."""
    match = re.fullmatch(rf"({_IPV6}|{_NAME}):([0-9]{{1,5}})", listen)
    if match is None or int(match[2]) > 65535:
        raise UsageError(f"--listen is {listen!r}; write HOST:PORT, such as {DEFAULT_LISTEN}")
    return match[1].strip("[]"), int(match[2])
