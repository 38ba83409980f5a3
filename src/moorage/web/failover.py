"""What a standby serves: it sends questions on to the leader, and keeps quiet about the leader's metrics."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import CIMultiDict
from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from yarl import URL

from moorage.runtime.client import abandon
from moorage.runtime.election import Election
from moorage.web.families import gauges
from moorage.web.replies import error_reply, patiently
from moorage.web.server import end_at_shutdown

FORWARDED = "Moorage-Forwarded"
_QUESTIONS = ("/ws/", "/debug/", "/moorage/")
_OWN = ("/ws/v1/metrics",)
_HOP_BY_HOP = frozenset(
    ("host", "connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect")
)
_ADDRESS = re.compile(r"([A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}").fullmatch
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL).search
_NO_CERTIFICATE = bytes(32)
_CONNECT_SECONDS = 3.0
_CHECK_SECONDS = 1.0


class Forwarder:
    """`certificate` is the file that this server shows under TLS. The leader must show the same."""

    def __init__(self, election: Election, certificate: Path | None = None) -> None:
        self._election = election
        self._pin = _Pin(certificate) if certificate else None

    def install(self, app: web.Application) -> None:
        app.middlewares.append(self._route)
        app.cleanup_ctx.append(self._connected)

    async def _connected(self, app: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            # The doorman bounds the requests.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        ) as self._session:
            yield

    @web.middleware
    async def _route(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        election, path = self._election, request.path
        if election.won.is_set() or path in _OWN or not path.startswith(_QUESTIONS):
            return await handler(request)
        if FORWARDED in request.headers:
            return _unavailable(f"The question was sent on to a replica that does not hold {election}")
        leader = election.leader
        if leader is None or not _ADDRESS(leader.address):
            return _unavailable(f"This replica stands by, and {election} names no leader that it can ask")
        with end_at_shutdown(request):
            return await self._forward(request, leader.address)

    async def _forward(self, request: web.Request, address: str) -> web.StreamResponse:
        response = web.StreamResponse()
        # A frozen leader accepts connections and never answers, and a quiet stream has no deadline.
        async with asyncio.TaskGroup() as group:
            relay = group.create_task(self._relay(request, address, response), name="forward")
            while not relay.done() and (leader := self._election.leader) and leader.address == address:
                await asyncio.wait([relay], timeout=_CHECK_SECONDS)
            relay.cancel()
        trouble = "it has stopped leading" if relay.cancelled() else relay.result()
        if trouble and not response.prepared:
            return _unavailable(f"This replica stands by, and cannot ask the leader at {address}: {trouble}")
        if trouble and request.transport:
            # A reply that was cut short must not look whole.
            request.transport.abort()
        return response

    async def _relay(self, request: web.Request, address: str, response: web.StreamResponse) -> str:
        """Return what went wrong, if anything."""
        scheme = "https" if self._pin else "http"
        try:
            reply = await self._session.request(
                request.method,
                URL(f"{scheme}://{address}{request.rel_url.raw_path_qs}", encoded=True),
                headers=_end_to_end([*request.headers.items(), (FORWARDED, "1")]),
                data=request.content if request.body_exists else None,
                ssl=self._pin or True,
                allow_redirects=False,
            )
        except aiohttp.ServerFingerprintMismatch:
            return "its certificate is not the one that this replica has"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return str(error) or "timed out"
        try:
            response.set_status(reply.status)
            response.headers.update(_end_to_end(reply.headers.items()))
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                async with patiently(request):
                    await response.write(chunk)
                if request.transport is None or request.transport.is_closing():
                    return "the caller has gone"
        except (aiohttp.ClientError, OSError):
            return "the connection broke"
        finally:
            abandon(reply)
        return ""


class _Pin(aiohttp.Fingerprint):
    """Pod addresses are in no certificate, so the leader's is compared whole with our own.

    Ours may change first, or into one that cannot be served. So the one before it passes too, until the
    leader has shown the new one.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._last = self._own()
        super().__init__(self._last)

    def check(self, transport: asyncio.Transport) -> None:
        shown = sha256(transport.get_extra_info("ssl_object").getpeercert(binary_form=True)).digest()
        if shown not in (self._last, self._own()):
            host, port, *_ = transport.get_extra_info("peername")
            raise aiohttp.ServerFingerprintMismatch(self._last, shown, host, port)
        self._last = shown

    def _own(self) -> bytes:
        with suppress(OSError, ValueError):
            if found := _CERTIFICATE(self._file.read_text()):
                return sha256(ssl.PEM_cert_to_DER_cert(found[0])).digest()
        return _NO_CERTIFICATE


class LeaderMetrics(Collector):
    def __init__(self, leads: Mapping[str, Callable[[], bool]]) -> None:
        self._leads = leads

    def collect(self) -> Iterator[Metric]:
        rows = [([str(component)], float(leads())) for component, leads in self._leads.items()]
        return gauges("moorage_leader", "1 if this process decides for the component.", ["component"], rows)


class IfLeading(Collector):
    """Boards sum over the replicas, so only one may report a component's figures."""

    def __init__(self, collector: Collector, election: Election) -> None:
        self._collector = collector
        self._election = election

    def collect(self) -> Iterable[Metric]:
        return self._collector.collect() if self._election.may_send() else ()


def _end_to_end(headers: Iterable[tuple[str, str]]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers if name.lower() not in _HOP_BY_HOP)


def _unavailable(message: str) -> web.Response:
    response = error_reply(503, f"{message}; try again shortly")
    response.headers["Retry-After"] = "1"
    return response
