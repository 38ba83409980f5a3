"""Limits on connections and requests, so that no client can use up the server or crowd out the probes."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from moorage.web.replies import error_reply, patiently
from moorage.web.slices import take_turn

MAX_CONNECTIONS = 512
# Fewer than the connections, so that at their limit some can always be closed at no loss.
MAX_REQUESTS = 256
MAX_HEADERS = 64
MAX_LINE_BYTES = 8190
# Longer than the usual gap between two scrapes.
IDLE_SECONDS = 75.0
_PROBES = ("/healthz", "/readyz")


class Doorman:
    def __init__(self) -> None:
        # The connections with a request under way.
        self._busy: set[web.RequestHandler] = set()

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in _PROBES:
            return await handler(request)
        if len(self._busy) >= MAX_REQUESTS:
            return error_reply(503, f"{MAX_REQUESTS} requests are under way already; try again")
        self._busy.add(request.protocol)
        try:
            await take_turn()
            response = await handler(request)
            # Left to aiohttp, a whole reply would wait for its reader for ever.
            if isinstance(response, web.Response):
                async with patiently(request):
                    await response.prepare(request)
                    await response.write_eof()
            return response
        finally:
            self._busy.discard(request.protocol)

    def greeting(self, server: web.Server) -> Callable[[], asyncio.Protocol]:
        """Return a protocol factory that makes room for a newcomer by closing the oldest idle connections."""

        def greet() -> asyncio.Protocol:
            present = [each for each in server.connections if each.transport]
            idle = (each for each in present if each not in self._busy)
            for _, connection in zip(range(len(present) + 1 - MAX_CONNECTIONS), idle, strict=False):
                assert connection.transport
                connection.transport.abort()
                connection.force_close()
            return server()

        return greet


DOORMAN = web.AppKey("doorman", Doorman)
