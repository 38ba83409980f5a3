"""The options of `moorage run` that protect its server."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from moorage.cli.errors import UsageError
from moorage.cli.output import printable

if TYPE_CHECKING:
    from moorage.web.access.tls import TlsFiles


class Auth(StrEnum):
    NONE = "none"
    KUBERNETES = "kubernetes"


AuthOption = Annotated[Auth, typer.Option(help="With kubernetes, all but the probes needs a token and RBAC.")]
TlsCertFile = Annotated[
    Path | None,
    typer.Option(metavar="F", help="Serve HTTPS with this PEM chain. It is read again on change."),
]
TlsKeyFile = Annotated[Path | None, typer.Option(metavar="F", help="The certificate's private key.")]


class Access(NamedTuple):
    auth: Auth = Auth.NONE
    tls: "TlsFiles | None" = None

    @property
    def scheme(self) -> str:
        return "https" if self.tls else "http"

    def warning(self, host: str) -> str | None:
        """Say what listening on `host` gives away."""
        from moorage.runtime.credentials import is_loopback

        if is_loopback(host):
            return None
        if self.auth is Auth.NONE:
            return (
                f"NO AUTHENTICATION: whoever can reach {host} can read every queue, application, user "
                "and node; pass --auth kubernetes, or listen on 127.0.0.1"
            )
        if self.tls is None:
            return (
                f"NO TLS: tokens sent to {host} cross the network unencrypted; "
                "pass --tls-cert-file and --tls-key-file"
            )
        return None


def read_access(auth: Auth, cert_file: Path | None, key_file: Path | None) -> Access:
    from moorage.web.access.tls import TlsError, TlsFiles

    if cert_file is None and key_file is None:
        return Access(auth)
    if cert_file is None or key_file is None:
        raise UsageError("--tls-cert-file and --tls-key-file need each other")
    try:
        return Access(auth, TlsFiles(cert_file, key_file))
    except TlsError as error:
        raise UsageError(printable(str(error))) from None
