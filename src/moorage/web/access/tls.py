"""A server's TLS from two files, which are read again when they change."""

import logging
import ssl
from pathlib import Path

log = logging.getLogger(__name__)


class TlsError(Exception):
    pass


class TlsFiles:
    """The files are looked at on each handshake, so an idle server does nothing."""

    def __init__(self, cert_file: Path, key_file: Path) -> None:
        self.cert_file = cert_file
        self._key_file = key_file
        self._seen = self._versions()
        self._current = self._load()
        # The one to listen with.
        self.context = self._current
        self.context.sni_callback = self._greet

    def _greet(self, connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, _: object) -> None:
        if (versions := self._versions()) != self._seen:
            self._seen = versions
            try:
                self._current = self._load()
                log.info("read the new certificate in %s", self.cert_file)
            except TlsError as error:
                log.warning("keeping the old certificate: %s", error)
        connection.context = self._current

    def _versions(self) -> list[tuple[int, int, int]]:
        try:
            found = [file.stat() for file in (self.cert_file, self._key_file)]
        except OSError:
            return []
        return [(each.st_ino, each.st_ctime_ns, each.st_size) for each in found]

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        files = f"{self.cert_file} and {self._key_file}"
        try:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(self.cert_file, self._key_file, password="")
        except ssl.SSLError:
            raise TlsError(f"{files} are not a PEM certificate and its unencrypted key") from None
        except OSError as error:
            raise TlsError(f"cannot read {files}: {error.strerror}") from None
        return context
