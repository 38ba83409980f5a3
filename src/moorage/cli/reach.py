"""How the commands that ask a scheduler find it: by its address, or through a cluster's API server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from moorage.cli.errors import UsageError
from moorage.cli.options import DEFAULT_LISTEN
from moorage.cli.output import printable

if TYPE_CHECKING:
    from moorage.lab.rest_client import Site

DEFAULT_URL = f"http://{DEFAULT_LISTEN}"
_TOKEN_VARIABLE = "MOORAGE_TOKEN"
_MAX_TOKEN_BYTES = 16384

Url = Annotated[str | None, typer.Option(metavar="U", help=f"The scheduler's REST API; else {DEFAULT_URL}.")]
TokenFile = Annotated[
    Path | None, typer.Option(metavar="F", help=f"A bearer token for --url; else ${_TOKEN_VARIABLE}.")
]
CaFile = Annotated[Path | None, typer.Option(metavar="F", help="The CA that signed --url's certificate.")]
Kube = Annotated[
    bool, typer.Option("--kube", "-k", help="Find the scheduler in the cluster that kubectl uses.")
]
ServiceName = Annotated[
    str | None, typer.Option(metavar="NS[/NAME[:PORT]]", help="The scheduler's Service. It implies --kube.")
]
ThroughKubeconfig = Annotated[
    Path | None, typer.Option(metavar="F", help="Find the scheduler in this file's cluster.")
]


class Reach(NamedTuple):
    url: str | None
    token_file: Path | None
    ca_file: Path | None
    kube: bool
    service: str | None
    kubeconfig: Path | None

    @property
    def through_cluster(self) -> bool:
        """Only options decide: $KUBECONFIG alone must not turn a command away from `moorage up`."""
        return self.kube or self.service is not None or self.kubeconfig is not None


@contextmanager
def reaching(reach: Reach) -> Iterator["Site"]:
    """Give the client that the options call for. Whatever it cannot read is a UsageError."""
    from moorage.lab.rest_client import RestError, Site

    try:
        if reach.through_cluster:
            with _through_cluster(reach) as site:
                yield site
        else:
            url = DEFAULT_URL if reach.url is None else reach.url
            yield Site(url, token=_token(reach.token_file), ca_file=reach.ca_file)
    except RestError as error:
        hint = ""
        if error.status == 401 and not reach.through_cluster:
            hint = f"; give it with --token-file or ${_TOKEN_VARIABLE}"
        elif reach.url is None and not reach.through_cluster and not error.status:
            hint = "; give the scheduler's address with --url, or find it in your cluster with --kube"
        raise UsageError(printable(f"{error}{hint}")) from None


@contextmanager
def _through_cluster(reach: Reach) -> Iterator["Site"]:
    from moorage.lab.service_proxy import Service, proxied
    from moorage.runtime.credentials import CredentialsError, load_credentials

    if reach.url is not None:
        raise UsageError("give either --url, or the options that find the scheduler in a cluster")
    if reach.token_file or reach.ca_file:
        raise UsageError("--token-file and --ca-file are for --url; in a cluster the kubeconfig is enough")
    wanted = Service() if reach.service is None else Service.parse(reach.service)
    try:
        credentials = load_credentials(reach.kubeconfig)
    except CredentialsError as error:
        raise UsageError(printable(str(error))) from None
    with proxied(credentials, wanted) as (service, site):
        if not wanted.name:
            # Anyone can set a label, so say whose answers these are.
            typer.echo(printable(f"Asking Service {service}"), err=True)
        yield site


def _token(file: Path | None) -> str:
    if file is None:
        return os.environ.get(_TOKEN_VARIABLE, "").strip()
    try:
        with file.open("rb") as stream:
            token = stream.read(_MAX_TOKEN_BYTES).decode(errors="replace").strip()
    except OSError as error:
        # The name is left out, in case the token itself was given for it.
        raise UsageError(f"cannot read the --token-file: {error.strerror}") from None
    if not token:
        raise UsageError("the --token-file is empty")
    return token
