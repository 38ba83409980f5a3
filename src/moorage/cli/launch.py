"""Puts the process of `moorage run` together: the client, the runner and the server."""

import asyncio
import gc
import logging
import os
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from moorage.cli.access import Access, Auth
from moorage.cli.components import Part, require_api
from moorage.cli.errors import UsageError
from moorage.cli.failover import Leadership
from moorage.model import kueue
from moorage.runtime.client import ApiClient
from moorage.runtime.credentials import CredentialsError, load_credentials
from moorage.runtime.election import DeposedError
from moorage.runtime.runner import Runner
from moorage.spark import api as spark
from moorage.web.access.guard import Guard
from moorage.web.explain.route import face_of
from moorage.web.server import build_app, serving
from moorage.web.statuses.source import Statuses

log = logging.getLogger(__name__)


class Launch(NamedTuple):
    # By the component's name.
    parts: dict[str, Part]
    kubeconfig: Path | None
    namespace: str
    address: tuple[str, int]
    access: Access
    alone: bool
    dry_run: bool
    advertised: str | None


async def run(launch: Launch, stop: asyncio.Event) -> None:
    parts = launch.parts
    try:
        credentials = load_credentials(launch.kubeconfig)
    except CredentialsError as error:
        raise UsageError(str(error)) from None
    reporters = {each: name for part in parts.values() for each, name in part.controllers.items()}
    rate = next(iter(parts.values())).rate
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(ApiClient(credentials, read_only=launch.dry_run))
        leadership = Leadership(client, launch.namespace, parts, launch.alone)
        runner = Runner(client, list(reporters), rate, reporters, leadership.elections())
        statuses = await stack.enter_async_context(Statuses(client))
        scheduler = next((part.scheduler for part in parts.values() if part.scheduler), None)
        app = build_app(runner, [*leadership.faces(), face_of(statuses, scheduler)])
        if launch.access.auth is Auth.KUBERNETES:
            app.middlewares.append(Guard(client, launch.namespace).admit)
        leadership.forward(app, launch.access.tls.cert_file if launch.access.tls else None)
        port = await _listen(launch, app, stack)
        leadership.announce(launch.address[0], port, launch.advertised)
        if "kueue" in parts:
            await require_api(client, "Kueue", kueue.KINDS, stop)
        if "spark" in parts:
            await require_api(client, "Spark", spark.KINDS, stop)
        # Imported code is never garbage, so spare the collector from walking it.
        gc.freeze()
        try:
            await runner.run(stop)
        except DeposedError as error:
            log.error("exiting, to start afresh as a standby: %s", error)
            raise SystemExit(1) from None
    log.info("stopped")


async def _listen(launch: Launch, app: web.Application, stack: AsyncExitStack) -> int:
    """Serve until the stack closes, and return the port."""
    host, port = launch.address
    shown = f"[{host}]" if ":" in host else host
    tls = launch.access.tls.context if launch.access.tls else None
    try:
        port = await stack.enter_async_context(serving(app, host, port, tls))
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise UsageError(f"cannot listen on {shown}:{port}: {why}") from None
    source = f"; the queues come from namespace {launch.namespace}" if "scheduler" in launch.parts else ""
    log.info("serving on %s://%s:%d%s", launch.access.scheme, shown, port, source)
    if warning := launch.access.warning(host):
        log.warning("%s", warning)
    return port
