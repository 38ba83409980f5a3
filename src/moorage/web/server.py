"""The HTTP server: probes, metrics and the components' routes."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager
from typing import NamedTuple

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from prometheus_client import CONTENT_TYPE_LATEST
from prometheus_client.registry import Collector

from moorage.runtime.runner import Runner
from moorage.web.dashboard.site import site_routes
from moorage.web.doorman import DOORMAN, IDLE_SECONDS, MAX_HEADERS, MAX_LINE_BYTES, Doorman
from moorage.web.families import exposition
from moorage.web.openapi import description
from moorage.web.registry import registry_of
from moorage.web.replies import errors_as_json, gzip_on_request, json_reply, stream

log = logging.getLogger(__name__)
# A malformed request gets its 400. Logging it too would let any caller fill the log with tracebacks.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))
_HANDSHAKE_SECONDS = 10.0
_ENDLESS = web.AppKey("endless", set[asyncio.Task[object]])


class Face(NamedTuple):
    """What one component adds to the server."""

    caught_up: Callable[[], bool]
    metrics: Collector
    routes: Sequence[web.RouteDef] = ()
    # Where `/metrics` is served as well.
    metrics_paths: Sequence[str] = ()


def build_app(runner: Runner, faces: Sequence[Face]) -> web.Application:
    registry = registry_of(runner.counters, [face.metrics for face in faces])

    async def healthz(request: web.Request) -> web.Response:
        return _probe(runner.healthy, "the scheduling loop is stuck")

    def ready() -> bool:
        return runner.ready and all(face.caught_up() for face in faces)

    async def readyz(request: web.Request) -> web.Response:
        return _probe(ready(), "still reading the cluster")

    async def metrics(request: web.Request) -> web.StreamResponse:
        return await stream(request, exposition(registry), {"Content-Type": CONTENT_TYPE_LATEST})

    async def openapi(request: web.Request) -> web.Response:
        return json_reply(description({resource.canonical for resource in app.router.resources()}))

    doorman = Doorman()
    app = web.Application(middlewares=[doorman.admit, gzip_on_request, errors_as_json])
    app[DOORMAN] = doorman
    app[_ENDLESS] = set()
    app.on_shutdown.append(_end_the_endless)
    app.add_routes(
        [
            web.get("/healthz", healthz),
            web.get("/readyz", readyz),
            web.get("/metrics", metrics),
            web.get("/openapi.json", openapi),
            *site_routes(runner, ready),
            *(web.get(path, metrics) for face in faces for path in face.metrics_paths),
            *(route for face in faces for route in face.routes),
        ]
    )
    return app


@asynccontextmanager
async def serving(
    app: web.Application, host: str, port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Serve for the length of the block, and give the port. Raises OSError if it cannot be had."""
    server = web.AppRunner(
        app,
        logger=log,
        access_log=None,
        shutdown_timeout=1,
        # Otherwise a quiet stream would never learn that its client has gone.
        handler_cancellation=True,
        keepalive_timeout=IDLE_SECONDS,
        max_headers=MAX_HEADERS,
        max_line_size=MAX_LINE_BYTES,
        max_field_size=MAX_LINE_BYTES,
    )
    await server.setup()
    try:
        assert server.server
        greet = app[DOORMAN].greeting(server.server)
        listening = asyncio.get_running_loop().create_server(
            greet, host, port, ssl=tls, ssl_handshake_timeout=_HANDSHAKE_SECONDS if tls else None
        )
        with closing(await listening) as listener:
            yield listener.sockets[0].getsockname()[1]
    finally:
        await server.cleanup()


@contextmanager
def end_at_shutdown(request: web.Request) -> Iterator[None]:
    """Mark a reply that has no end of its own, so that shutdown does not wait for it."""
    task, tasks = asyncio.current_task(), request.app[_ENDLESS]
    assert task is not None
    tasks.add(task)
    try:
        yield
    finally:
        tasks.remove(task)


async def _end_the_endless(app: web.Application) -> None:
    for task in app[_ENDLESS]:
        task.cancel()


def _probe(ok: bool, problem: str) -> web.Response:
    return web.Response(text="ok\n") if ok else web.Response(text=f"{problem}\n", status=503)
