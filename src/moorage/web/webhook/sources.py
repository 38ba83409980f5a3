"""Where the server's certificate comes from: a Secret that the replicas keep, or mounted files."""

import logging
import os
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from msgspec import field

from moorage.model.commands import Command
from moorage.model.events import Event, Watch
from moorage.model.kinds import Kind
from moorage.model.objects import Object
from moorage.web.access.tls import TlsError, TlsFiles
from moorage.web.webhook import certificates
from moorage.web.webhook.certificates import AUTHORITIES, CURRENT, NEXT, Files, Pair
from moorage.web.webhook.kept import Kept

log = logging.getLogger(__name__)

SECRET_NAME = "moorage-webhook-certs"
# How long every API server is given to learn of a new authority.
OVERLAP_SECONDS = 60.0
REREAD_SECONDS = 2.0


class Secret(Object, frozen=True):
    data: dict[str, bytes] = field(default_factory=dict)


SECRET = Kind("Secret", "v1", "secrets", Secret)


class Source(Protocol):
    watches: tuple[Watch, ...]
    context: ssl.SSLContext
    # What the API server should trust. Empty until there is a certificate.
    authorities: bytes
    expires_at: float | None
    due: float | None

    def observe(self, event: Event, now: float) -> None: ...

    def bundle(self, registered: bytes) -> bytes:
        """Return what a configuration should list that now lists `registered`."""

    def decide(self, now: float, may_write: bool, trusted: bytes) -> Command | None:
        """`trusted` is what both configurations list at present."""


class OwnCertificates:
    def __init__(self, namespace: str, host: str) -> None:
        self._secret = Kept(SECRET, namespace, SECRET_NAME)
        self._host = host
        self.watches: tuple[Watch, ...] = (self._secret.watch,)
        self.authorities = b""
        self.expires_at: float | None = None
        self.due: float | None = None
        self.context = self._serving = _context()
        self.context.sni_callback = self._greet
        self._served: Pair | None = None
        # The successor that the configurations trust, and since when.
        self._announced: tuple[Pair, float] | None = None

    def observe(self, event: Event, now: float) -> None:
        self._secret.observe(event, now)

    def bundle(self, registered: bytes) -> bytes:
        return self.authorities

    def decide(self, now: float, may_write: bool, trusted: bytes) -> Command | None:
        secret = self._secret
        files = secret.obj.data if isinstance(secret.obj, Secret) else {}
        self.due = secret.due = None
        current, successor = (self._usable(files, stem, now) for stem in (CURRENT, NEXT))
        if current:
            self._serve(current, files[AUTHORITIES])
            self.due = self._next_step(current, successor, trusted == self.authorities, now)
            if self.due is None or now < self.due:
                return None
        if not (may_write and secret.may_write(now)):
            self.due = secret.due
            return None
        self.due = None
        if successor:
            wanted = certificates.promoted(files, successor)
        else:
            # If the Secret was emptied, replicas still serve what it held.
            known = {AUTHORITIES: self.authorities, **files}
            wanted = certificates.with_new_pair(known, NEXT if current else CURRENT, self._host, now)
        data = {name: b64encode(content).decode() for name, content in wanted.items()}
        return secret.write({"data": dict.fromkeys(files) | data})

    def _usable(self, files: Files, stem: str, now: float) -> Pair | None:
        pair = certificates.read_pair(files, stem)
        return pair if pair and pair.serves(self._host, now) else None

    def _next_step(self, current: Pair, successor: Pair | None, trusted: bool, now: float) -> float | None:
        if successor is None:
            return current.renew_at
        if not trusted:
            self._announced = None
            return current.expires_at
        if self._announced is None or self._announced[0] != successor:
            self._announced = successor, now
        return min(self._announced[1] + OVERLAP_SECONDS, current.expires_at)

    def _serve(self, pair: Pair, authorities: bytes) -> None:
        if pair != self._served:
            self._served = pair
            try:
                self._serving = _context(pair)
            except OSError as error:
                log.error("cannot use the certificate in Secret %s: %s", SECRET_NAME, error)
                return
            self.expires_at = pair.expires_at
            log.info("serving the certificate in Secret %s", SECRET_NAME)
        if self.expires_at:
            self.authorities = authorities

    def _greet(self, connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, _: object) -> None:
        connection.context = self._serving


class MountedCertificates:
    """Raises TlsError unless the folder has tls.key, ca.crt, and a tls.crt for `host`."""

    def __init__(self, folder: Path, host: str) -> None:
        self._folder = folder
        self._files = TlsFiles(folder / "tls.crt", folder / "tls.key")
        self.watches: tuple[Watch, ...] = ()
        self.context = self._files.context
        self.expires_at: float | None = None
        self.due: float | None = None
        self.authorities = b""
        self._reread()
        if not self.authorities:
            raise TlsError(f"{folder / AUTHORITIES} is missing, or is not a PEM certificate")
        if not certificates.names_host(self._files.cert_file.read_bytes(), host):
            raise TlsError(
                f"{self._files.cert_file} is not for {host}, so the API server would not accept it"
            )

    def observe(self, event: Event, now: float) -> None:
        pass

    def bundle(self, registered: bytes) -> bytes:
        """New files reach the replicas at different times, so the authorities of the others stay."""
        return certificates.joined(registered, self.authorities)

    def decide(self, now: float, may_write: bool, trusted: bytes) -> Command | None:
        if self.due is None or now >= self.due:
            self.due = now + REREAD_SECONDS
            self._reread()
        return None

    def _reread(self) -> None:
        with suppress(OSError):
            self.expires_at = certificates.expiry(self._files.cert_file.read_bytes()) or self.expires_at
            found = (self._folder / AUTHORITIES).read_bytes()
            if certificates.expiry(found):
                self.authorities = found


def _context(pair: Pair | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if pair is None:
        return context
    # OpenSSL wants files, and the container may have nowhere to write. Pipes keep the key off the disk too.
    with _piped(pair.certificate) as certificate, _piped(pair.key) as key:
        context.load_cert_chain(certificate, key, password="")
    return context


@contextmanager
def _piped(content: bytes) -> Iterator[str]:
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb", buffering=0) as pipe:
            # What is too long for the pipe is cut short, and so refused, instead of blocking.
            os.set_blocking(writing, False)
            pipe.write(content)
        yield f"/dev/fd/{reading}"
