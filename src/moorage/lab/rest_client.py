"""Reads a scheduler's books through YuniKorn's REST API, with GET requests to one host only."""

import gzip
import re
import ssl
import zlib
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import SplitResult, urljoin, urlsplit

import msgspec
from prometheus_client.core import Metric
from prometheus_client.parser import text_string_to_metric_families

from moorage.lab.layouts import GroupUsage, StateDump, UserUsage
from moorage.lab.oracles.reported import Reported
from moorage.runtime.decoding import Status

_DUMP = "/debug/fullstatedump"
_OLD_DUMP = "/ws/v1/fullstatedump"
_USAGE = "/ws/v1/partition/default/usage/"
_METRICS = "/ws/v1/metrics"
_NOT_SERVED = (404, 405, 410, 501)
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 5
_PORTS = {"http": 80, "https": 443}


class RestError(Exception):
    """The books could not be read. `status` is the HTTP status to blame, or 0."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


def read_books(url: str, timeout_seconds: float = 60, *, metrics: bool = True) -> Reported:
    """Fetch the state dump, the usage lists and the metrics. Any but the dump is None if it is not served."""
    site = _Site(url, timeout_seconds)
    dump = site.json(_DUMP, StateDump) or site.json(_OLD_DUMP, StateDump)
    if dump is None:
        raise RestError(f"{site.base} serves no {_DUMP}; give the address of the scheduler's REST API", 404)
    users = site.json(_USAGE + "users", list[UserUsage] | None)
    groups = site.json(_USAGE + "groups", list[GroupUsage] | None)
    return Reported(dump, users, groups, site.queue_metrics() if metrics else None)


class _Site:
    def __init__(self, url: str, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        url = url.strip()
        address = _split(url if "://" in url else f"http://{url}")
        if address is None:
            raise RestError("the scheduler's address must be like http://127.0.0.1:9080")
        if address.username is not None:
            raise RestError("the scheduler's address must not hold a user name or password")
        # People paste the address of a page, and a gateway may add a prefix.
        prefix = re.sub(rf"(/ws/v1(/.*)?|{_DUMP}/?|/)$", "", address.path)
        self.base = f"{address.scheme}://{address.netloc}{prefix}"
        self._origin = _origin(address)

    def json(self, path: str, layout: Any) -> Any:
        body = self._get(path)
        if body is None:
            return None
        try:
            # Go writes an empty list as null.
            return msgspec.json.decode(body, type=layout) or []
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            cause = "it is a web page" if body.lstrip().startswith(b"<") else error
            raise RestError(f"{self.base}{path} is not in YuniKorn's layout: {cause}") from None

    def queue_metrics(self) -> list[Metric] | None:
        body = self._get(_METRICS)
        if body is None:
            return None
        lines = re.findall(r"(?m)^yunikorn_queue_resource\{.*\n?", body.decode(errors="replace"))
        try:
            families = list(text_string_to_metric_families("".join(lines)))
        except (ValueError, IndexError) as error:
            raise RestError(f"{self.base}{_METRICS} is not Prometheus text: {error}") from None
        labels = {"queue", "state", "resource"}
        for family in families:
            family.samples = [sample for sample in family.samples if labels <= sample.labels.keys()]
        return families

    def _get(self, path: str) -> bytes | None:
        url = self.base + path
        for _ in range(_MAX_REDIRECTS + 1):
            status, location, body = self._exchange(url)
            if status == 200:
                return body
            if status in _NOT_SERVED:
                return None
            if status not in _REDIRECTS:
                raise RestError(f"{url} answered {status}: {Status.read(body).message[:200]}", status)
            target = _split(location, url)
            if target is None or _origin(target) != self._origin:
                message = f"{url} redirects to another address, which is not followed: {location[:200]}"
                raise RestError(message, status)
            url = target.geturl()
        raise RestError(f"{self.base}{path} redirects more than {_MAX_REDIRECTS} times")

    def _exchange(self, url: str) -> tuple[int, str, bytes]:
        scheme, host, port = self._origin
        target = urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl()
        connect = HTTPSConnection if scheme == "https" else HTTPConnection
        try:
            with closing(connect(host, port, timeout=self._timeout_seconds)) as connection:
                connection.request("GET", target, headers={"User-Agent": "moorage"})
                reply = connection.getresponse()
                body = reply.read()
                if reply.getheader("Content-Encoding") == "gzip":
                    body = gzip.decompress(body)
                return reply.status, reply.getheader("Location", ""), body
        except (OSError, HTTPException, ValueError, EOFError, zlib.error) as error:
            raise RestError(f"cannot read {url}: {_cause(error)}") from None


def _split(url: str, base: str = "") -> SplitResult | None:
    try:
        address = urlsplit(urljoin(base, url))
        return address if address.scheme in _PORTS and address.hostname and address.port != 0 else None
    except ValueError:
        return None


def _origin(address: SplitResult) -> tuple[str, str, int]:
    return address.scheme, address.hostname or "", address.port or _PORTS[address.scheme]


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {getattr(error, 'verify_message', '') or error.reason}"
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return str(error) if isinstance(error, ValueError) else "the reply is cut short, or is not HTTP"
