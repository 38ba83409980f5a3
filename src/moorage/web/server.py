"""The HTTP server: probes, metrics and the REST API."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from moorage.runtime.runner import Runner
from moorage.scheduler.controller import Scheduler
from moorage.web.metrics import registry_of
from moorage.web.replies import errors_as_json
from moorage.web.rest import Rest


def build_app(scheduler: Scheduler, runner: Runner) -> web.Application:
    registry = registry_of(scheduler, runner.counters)

    async def healthz(request: web.Request) -> web.Response:
        return _probe(runner.healthy, "the scheduling loop is stuck")

    async def readyz(request: web.Request) -> web.Response:
        return _probe(runner.ready and scheduler.caught_up, "still reading the cluster")

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application(middlewares=[errors_as_json])
    app.add_routes(
        [
            web.get("/healthz", healthz),
            web.get("/readyz", readyz),
            web.get("/metrics", metrics),
            web.get("/ws/v1/metrics", metrics),
            *Rest(scheduler).routes(),
        ]
    )
    return app


@asynccontextmanager
async def serving(app: web.Application, host: str, port: int) -> AsyncIterator[int]:
    """Serve for the length of the block, and give the port. Raises OSError if it cannot be had."""
    server = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await server.setup()
    try:
        await web.TCPSite(server, host, port).start()
        yield server.addresses[0][1]
    finally:
        await server.cleanup()


def _probe(ok: bool, problem: str) -> web.Response:
    return web.Response(text="ok\n") if ok else web.Response(text=f"{problem}\n", status=503)
