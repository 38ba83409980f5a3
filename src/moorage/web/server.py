"""The HTTP server: probes, metrics and the REST API."""

import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from moorage.runtime.runner import Runner
from moorage.scheduler.controller import Scheduler
from moorage.web.metrics import registry_of
from moorage.web.replies import errors_as_json, gzip_on_request
from moorage.web.rest import Rest

log = logging.getLogger(__name__)
# A malformed request gets its 400. Logging it too would let any caller fill the log with tracebacks.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


def build_app(
    scheduler: Scheduler, runner: Runner, clock: Callable[[], float] = time.time
) -> web.Application:
    registry = registry_of(scheduler, runner.counters)

    async def healthz(request: web.Request) -> web.Response:
        return _probe(runner.healthy, "the scheduling loop is stuck")

    async def readyz(request: web.Request) -> web.Response:
        return _probe(runner.ready and scheduler.caught_up, "still reading the cluster")

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application(middlewares=[gzip_on_request, errors_as_json])
    app.add_routes(
        [
            web.get("/healthz", healthz),
            web.get("/readyz", readyz),
            web.get("/metrics", metrics),
            web.get("/ws/v1/metrics", metrics),
            *Rest(scheduler, clock).routes(),
        ]
    )
    return app


@asynccontextmanager
async def serving(app: web.Application, host: str, port: int) -> AsyncIterator[int]:
    """Serve for the length of the block, and give the port. Raises OSError if it cannot be had."""
    server = web.AppRunner(app, logger=log, access_log=None, shutdown_timeout=1)
    await server.setup()
    try:
        await web.TCPSite(server, host, port).start()
        yield server.addresses[0][1]
    finally:
        await server.cleanup()


def _probe(ok: bool, problem: str) -> web.Response:
    return web.Response(text="ok\n") if ok else web.Response(text=f"{problem}\n", status=503)
