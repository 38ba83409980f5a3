"""HTTP to one API server. A failure always says whether the request can have arrived."""

import asyncio
import logging
import math
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from multidict import CIMultiDict
from yarl import URL

from moorage.runtime.credentials import Credentials, CredentialsError, Identity
from moorage.runtime.decoding import Page, Status
from moorage.runtime.permits import GuardedBody, Permit
from moorage.runtime.tuning import Tuning

log = logging.getLogger(__name__)

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"

T = TypeVar("T")
Query = Mapping[str, str | int]

_FAILURES = (aiohttp.ClientError, OSError)
_BEFORE_SENDING = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
_REFRESH_PAUSE_SECONDS = 1.0
# These are posted, but store nothing.
_REVIEWS = ("/apis/authentication.k8s.io/", "/apis/authorization.k8s.io/")


class ApiError(Exception):
    status = 0
    retry_after = 0.0


class NotSentError(ApiError):
    """The request never left: there was no connection, or there were no credentials."""


class WithheldError(NotSentError):
    """The request never left, because its sender no longer leads."""

    def __init__(self) -> None:
        super().__init__("not sent, because the Lease has not been renewed")


class NoReplyError(ApiError):
    """The request may have arrived, but no whole reply came."""


class StatusError(ApiError):
    """The server answered with a failure."""

    def __init__(self, status: int, body: bytes, retry_after: float = 0.0) -> None:
        detail = Status.read(body)
        self.status = status or detail.code
        self.message = detail.message
        self.retry_after = retry_after
        super().__init__(f"HTTP {self.status}: {self.message}")


class Reply(NamedTuple):
    status: int
    body: bytes


class ApiClient:
    """An async context manager. Nothing is sent twice, except once after a 401 with fresh credentials."""

    def __init__(
        self, credentials: Credentials, tuning: Tuning | None = None, read_only: bool = False
    ) -> None:
        self.credentials = credentials
        self.read_only = read_only
        self.tuning = tuning = tuning or Tuning()
        # Connecting gives up first, or a request that never left would count as one that may have.
        connect = min(tuning.connect_seconds, tuning.request_seconds / 2)
        self._timeout = aiohttp.ClientTimeout(total=tuning.request_seconds, connect=connect)
        self._stream_timeout = aiohttp.ClientTimeout(connect=connect, sock_read=tuning.watch_silence_seconds)
        self._identity: Identity | None = None
        self._fresh_until = -math.inf
        self._refresh_error = ""
        self._refreshing = asyncio.Lock()
        self._headers: dict[str, CIMultiDict[str]] = {}
        self._extra_headers: dict[str, str] = {}

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            # Callers bound their own requests, so none waits for a connection.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=30),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def set_header(self, name: str, value: str) -> None:
        """Send this with every request from now on."""
        self._extra_headers[name] = value
        self._headers.clear()

    async def request(
        self, method: str, path: str, body: Any = None, *, query: Query | None = None, content_type: str = ""
    ) -> Reply:
        """Return the reply, whatever its status. A body that is not bytes is sent as JSON.

        `path` must be URL-encoded already. A PATCH is a merge patch unless `content_type` says otherwise.
        """
        response = await self._open(method, path, body, query, content_type, self._timeout)
        return Reply(response.status, await self._read(response))

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Query | None = None,
        content_type: str = "",
        permit: Permit | None = None,
    ) -> Reply:
        """Like `request`, but raise `StatusError` unless the reply is a success.

        `permit` is asked at once, and again just before a body leaves.
        """
        if permit is not None and not permit():
            raise WithheldError
        response = await self._open(method, path, body, query, content_type, self._timeout, permit)
        if response.status >= 300:
            raise await self._status_error(response)
        return Reply(response.status, await self._read(response))

    async def pages(
        self, path: str, decode: Callable[[bytes], Page[T]], query: Query | None = None
    ) -> AsyncGenerator[Page[T]]:
        """List a collection as of one moment. If that moment expires midway, the error's status is 410."""
        page_query = {**(query or {}), "limit": self.tuning.page_size}
        while True:
            reply = await self.call("GET", path, query=page_query)
            try:
                page = decode(reply.body)
            except msgspec.DecodeError as error:
                raise NoReplyError(f"the reply is not a Kubernetes list: {error}") from None
            yield page
            if not page.metadata.next:
                return
            page_query["continue"] = page.metadata.next

    async def items(self, path: str, query: Query | None = None) -> AsyncIterator[dict[str, Any]]:
        """List a collection as plain dictionaries."""
        async for page in self.pages(path, msgspec.json.Decoder(Page[dict[str, Any]]).decode, query):
            for item in page.items or ():
                yield item

    async def stream(self, path: str, query: Query) -> AsyncGenerator[list[bytes]]:
        """Yield the whole lines of a watch as they arrive, starting with none once it is open."""
        response = await self._open("GET", path, None, query, "", self._stream_timeout)
        try:
            if response.status >= 300:
                raise await self._status_error(response)
            yield []
            partial: list[bytes] = []
            while chunk := await response.content.readany():
                *lines, rest = chunk.split(b"\n")
                if lines and partial:
                    lines[0] = b"".join([*partial, lines[0]])
                    partial.clear()
                if rest:
                    partial.append(rest)
                if lines:
                    yield lines
        except _FAILURES as error:
            raise self._failure(error) from None
        finally:
            abandon(response)

    async def _open(
        self,
        method: str,
        path: str,
        body: Any,
        query: Query | None,
        content_type: str,
        limit: aiohttp.ClientTimeout,
        permit: Permit | None = None,
    ) -> aiohttp.ClientResponse:
        if self.read_only and method != "GET" and not path.startswith(_REVIEWS):
            raise NotSentError("not sent, because this is a dry run")
        credentials = self.credentials
        url = URL(credentials.server + (f"{path}?{urlencode(query)}" if query else path), encoded=True)
        if body is not None and not isinstance(body, bytes):
            body = msgspec.json.encode(body)
        content_type = content_type or (MERGE_PATCH if method == "PATCH" else JSON)
        retried = False
        while True:
            identity = self._identity
            if identity is None or time.monotonic() >= self._fresh_until:
                identity = await self._refresh()
            guarded = GuardedBody(body, permit) if permit and body else None
            try:
                response = await self._session.request(
                    method,
                    url,
                    data=body if guarded is None else guarded,
                    headers=self._headers.get(content_type) or self._build_headers(identity, content_type),
                    ssl=identity.tls,
                    server_hostname=credentials.tls_server_name,
                    proxy=credentials.proxy,
                    timeout=limit,
                    allow_redirects=False,
                    middlewares=() if method in ("POST", "PATCH") else (self._send_once,),
                )
            except (*_FAILURES, ApiError) as error:
                if guarded is not None and guarded.withheld:
                    raise WithheldError from None
                raise (error if isinstance(error, ApiError) else self._failure(error)) from None
            if response.status != 401 or retried:
                return response
            abandon(response)
            retried = True
            if identity is self._identity:
                self._identity, self._fresh_until = None, -math.inf

    async def _send_once(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Hide a broken connection from aiohttp, which would silently repeat a DELETE or PUT."""
        try:
            return await send(request)
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
            raise self._failure(error) from None

    async def _refresh(self) -> Identity:
        async with self._refreshing:
            # Whoever held the lock may have done the work, or have just failed at it.
            if time.monotonic() >= self._fresh_until:
                try:
                    self._identity = await self.credentials.fetch(self.tuning)
                    self._fresh_until = time.monotonic() + self._identity.seconds
                    self._headers.clear()
                    self._refresh_error = ""
                except CredentialsError as error:
                    if self._identity is not None and str(error) != self._refresh_error:
                        log.warning("keeping the old credentials: %s", error)
                    self._fresh_until = time.monotonic() + _REFRESH_PAUSE_SECONDS
                    self._refresh_error = str(error)
            if self._identity is None:
                raise NotSentError(f"no credentials: {self._refresh_error}")
            return self._identity

    def _build_headers(self, identity: Identity, content_type: str) -> CIMultiDict[str]:
        headers = self._headers[content_type] = CIMultiDict(identity.headers, **self._extra_headers)
        headers["User-Agent"] = "moorage"
        headers["Accept"] = JSON
        headers["Accept-Encoding"] = "identity"
        headers["Content-Type"] = content_type
        return headers

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        try:
            return await response.read()
        except _FAILURES as error:
            raise self._failure(error) from None

    async def _status_error(self, response: aiohttp.ClientResponse) -> StatusError:
        asked = _seconds(response.headers.get("Retry-After", "0"))
        retry_after = min(asked, self.tuning.max_retry_after_seconds)
        return StatusError(response.status, await self._read(response), retry_after)

    def _failure(self, error: Exception) -> ApiError:
        server = self.credentials.server
        if isinstance(error, _BEFORE_SENDING):
            return NotSentError(f"cannot reach {server}: {_cause(error)}")
        return NoReplyError(f"no answer from {server}: {_cause(error)}")


def abandon(response: aiohttp.ClientResponse) -> None:
    """Drop an unfinished reply. A polite TLS close would wait on a peer that may be gone."""
    if response.connection and response.connection.transport:
        response.connection.transport.abort()
    response.close()


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return str(error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = error.os_error
        return os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)
    # These two print their URL, and a proxy's may hold a password.
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered HTTP {error.status}"
    if isinstance(error, aiohttp.ClientResponseError):
        return "the reply is not HTTP"
    return "the connection broke"


def _seconds(retry_after: str) -> float:
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0.0
