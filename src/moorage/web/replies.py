"""Replies and errors, in YuniKorn's form."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from moorage.web.slices import in_slices, pieces

JSON_HEADERS = {
    "Content-Type": "application/json; charset=UTF-8",
    "Access-Control-Allow-Origin": "*",
    "X-Content-Type-Options": "nosniff",
}
_PREFLIGHT = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "Accept,Authorization,Content-Type,Origin,X-Requested-With",
}
STALL_SECONDS = 30.0
_GZIP_FROM_BYTES = 1400
# A weight of zero refuses the coding.
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE).search


class ReplyError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def require_caught_up(caught_up: bool) -> None:
    """Half-read books would look like drift."""
    if not caught_up:
        raise ReplyError(503, "The scheduler is still reading the cluster")


def json_reply(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, headers=JSON_HEADERS)


def text_reply(text: str, media: str = "text/plain") -> web.Response:
    return web.Response(
        body=text.encode(), headers=JSON_HEADERS | {"Content-Type": f"{media}; charset=UTF-8"}
    )


def error_reply(status: int, message: str) -> web.Response:
    return json_reply({"status_code": status, "message": message, "description": message}, status)


async def json_stream(request: web.Request, value: object) -> web.StreamResponse:
    """Send a long value in slices, between which scheduling goes on."""
    return await stream(request, pieces(value), JSON_HEADERS)


async def stream(request: web.Request, parts: Iterable[bytes], headers: dict[str, str]) -> web.StreamResponse:
    response = web.StreamResponse(headers=headers)
    if request.method == "HEAD":
        return response
    _compress(request, response)
    async with patiently(request) as progressed:
        await response.prepare(request)
        async for taken in in_slices(parts):
            await response.write(b"".join(taken))
            progressed()
        await response.write_eof()
    return response


@asynccontextmanager
async def patiently(request: web.Request) -> AsyncIterator[Callable[[], None]]:
    """End the block if the client leaves, and drop a client that stalls. Call the value after each write."""
    try:
        async with asyncio.timeout(STALL_SECONDS) as deadline:
            yield lambda: deadline.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)
    except (TimeoutError, ConnectionError):
        # Closing would wait for the buffer to drain.
        if request.transport:
            request.transport.abort()


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ReplyError as error:
        return error_reply(error.status, str(error))
    except web.HTTPClientError as error:
        response = error_reply(error.status, error.reason)
        if allowed := error.headers.get("Allow"):
            if request.method == "OPTIONS":
                response = web.Response(headers=_PREFLIGHT | {"Access-Control-Allow-Methods": allowed})
            response.headers["Allow"] = allowed
        return response


@web.middleware
async def gzip_on_request(request: web.Request, handler: Handler) -> web.StreamResponse:
    response = await handler(request)
    if isinstance(response, web.Response) and (response.content_length or 0) >= _GZIP_FROM_BYTES:
        _compress(request, response)
    return response


def _compress(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.add("Vary", "Accept-Encoding")
    if _ACCEPTS_GZIP(request.headers.get("Accept-Encoding", "")):
        response.enable_compression(web.ContentCoding.gzip)
