"""Reads a scheduler's books through YuniKorn's REST API, with GET requests to one host only."""

import gzip
import re
import ssl
import zlib
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import SplitResult, urlencode, urljoin, urlsplit

import msgspec
from prometheus_client.core import Metric
from prometheus_client.parser import text_string_to_metric_families

from moorage.lab.layouts import GroupUsage, StateDump, UserUsage
from moorage.lab.oracles.reported import Reported
from moorage.runtime.credentials import is_loopback
from moorage.runtime.decoding import Status
from moorage.web.access.terms import is_token

T = TypeVar("T")
_DUMP = "/debug/fullstatedump"
_OLD_DUMP = "/ws/v1/fullstatedump"
_USAGE = "/ws/v1/partition/default/usage/"
_METRICS = "/ws/v1/metrics"
_NOT_SERVED = (404, 405, 410, 501)
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 5
_MAX_MESSAGE = 2000
_PAGE_SIZE = 500
_NO_ROUTE = ("Not Found", "Method Not Allowed")
_PORTS = {"http": 80, "https": 443}


class RestError(Exception):
    """The books could not be read. `status` is the HTTP status to blame, or 0."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Answer(NamedTuple):
    status: int
    location: str
    body: bytes


class _Page(msgspec.Struct, Generic[T]):
    total: int
    items: list[T]
    served: bool = True
    problem: str = ""


class _RefusedError(RestError):
    def __init__(self, url: str, status: int, body: bytes) -> None:
        message = Status.read(body).message
        super().__init__(
            f"{url} answered {status}: {message[: 500 if status in (401, 403) else 200]}", status
        )
        # What a scheduler says of the request itself, and not of a route that it lacks.
        its_own = body.lstrip().startswith(b"{") and message not in _NO_ROUTE
        self.said = message[:_MAX_MESSAGE] if its_own else ""


def read_books(
    url: "str | Site", timeout_seconds: float = 60, *, metrics: bool = True, metrics_url: str = ""
) -> Reported:
    """Fetch the state dump, the usage lists and the metrics. Any but the dump is None if it is not served."""
    site = Site(url, timeout_seconds) if isinstance(url, str) else url
    dump = site.json(_DUMP, StateDump) or site.json(_OLD_DUMP, StateDump)
    if dump is None:
        raise RestError(f"{site.base} serves no {_DUMP}; give the address of the scheduler's REST API", 404)
    users = site.json(_USAGE + "users", list[UserUsage] | None)
    groups = site.json(_USAGE + "groups", list[GroupUsage] | None)
    scraped = Site(metrics_url, timeout_seconds) if metrics_url else site
    return Reported(dump, users, groups, scraped.queue_metrics() if metrics else None)


class Site:
    def __init__(
        self,
        url: str,
        timeout_seconds: float = 60,
        *,
        token: str = "",
        ca_file: Path | None = None,
        fetch: Callable[[str], Answer] | None = None,
    ) -> None:
        """`fetch` gets a URL in place of a connection of our own."""
        self._fetch = fetch or self._exchange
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
        self._origin = scheme, host, _ = _origin(address)
        if token and not is_token(token):
            raise RestError("the token must be one word of ASCII characters")
        if token and scheme == "http" and not is_loopback(host):
            raise RestError(f"will not send a token unencrypted to {self.base}; use https")
        if ca_file and scheme == "http":
            raise RestError("a CA file needs an https:// address")
        self._headers = {"User-Agent": "moorage"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._tls = _trusting(ca_file) if ca_file else None

    def json(self, path: str, layout: Any) -> Any:
        """Return None if the path is not served."""
        body = self._get(path)
        return None if body is None else self._decode(path, body, layout)

    def require(self, path: str, layout: Any, otherwise: str) -> Any:
        """Raise the server's own words for a refusal, or `otherwise` if it has no such route."""
        try:
            return self._decode(path, self._follow(path), layout)
        except _RefusedError as error:
            unserved = f"{self.base} {otherwise}" if error.status in _NOT_SERVED else ""
            raise RestError(error.said or unserved or str(error), error.status) from None

    def items(self, path: str, query: Mapping[str, str], layout: type[T]) -> list[T] | None:
        """Read every page of a list under `/moorage/v1`. Return None if the path is not served."""
        items: list[T] = []
        while True:
            asked = urlencode({**query, "offset": len(items), "limit": _PAGE_SIZE}, errors="replace")
            body = self._get(f"{path}?{asked}")
            # YuniKorn's web server answers every path with its page.
            if body is None or body.lstrip().startswith(b"<"):
                return None
            page: _Page[T] = self._decode(path, body, _Page[layout])  # type: ignore[valid-type]
            if not page.served:
                raise RestError(page.problem[:_MAX_MESSAGE], 503)
            items += page.items
            if not page.items or len(items) >= page.total:
                return items

    def _decode(self, path: str, body: bytes, layout: Any) -> Any:
        try:
            # Go writes an empty list as null.
            return msgspec.json.decode(body, type=layout) or []
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            cause = "it is a web page" if body.lstrip().startswith(b"<") else error
            whose = "Moorage" if path.startswith("/moorage/") else "YuniKorn"
            raise RestError(f"{self.base}{path} is not in {whose}'s layout: {cause}") from None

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
        try:
            return self._follow(path)
        except _RefusedError as error:
            if error.status in _NOT_SERVED:
                return None
            raise

    def _follow(self, path: str) -> bytes:
        url = self.base + path
        for _ in range(_MAX_REDIRECTS + 1):
            status, location, body = self._fetch(url)
            if status == 200:
                return body
            if status not in _REDIRECTS:
                raise _RefusedError(url, status, body)
            target = _split(location, url)
            if target is None or _origin(target) != self._origin:
                message = f"{url} redirects to another address, which is not followed: {location[:200]}"
                raise RestError(message, status)
            url = target.geturl()
        raise RestError(f"{self.base}{path} redirects more than {_MAX_REDIRECTS} times")

    def _exchange(self, url: str) -> Answer:
        scheme, host, port = self._origin
        target = urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl()
        connect = partial(HTTPSConnection, context=self._tls) if scheme == "https" else HTTPConnection
        try:
            with closing(connect(host, port, timeout=self._timeout_seconds)) as connection:
                connection.request("GET", target, headers=self._headers)
                reply = connection.getresponse()
                body = reply.read()
                if reply.getheader("Content-Encoding") == "gzip":
                    body = gzip.decompress(body)
                return Answer(reply.status, reply.getheader("Location", ""), body)
        except (OSError, HTTPException, ValueError, EOFError, zlib.error) as error:
            raise RestError(f"cannot read {url}: {_cause(error)}") from None


def _trusting(ca_file: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise RestError(f"cannot read the CA file {ca_file}: {why}") from None
    return context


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
