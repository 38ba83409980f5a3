"""Puts the process of `moorage run` together: the client, the runner and the server."""

import asyncio
import gc
import logging
import os
import ssl
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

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
from moorage.web.server import Face, build_app, serving
from moorage.web.statuses.source import Statuses

if TYPE_CHECKING:
    from moorage.web.webhook.assembly import Webhook
    from moorage.web.webhook.lookups import Lookups

log = logging.getLogger(__name__)


class Hooked(NamedTuple):
    """The webhook, which has a server of its own."""

    webhook: "Webhook"
    address: tuple[str, int]
    lookups: "Lookups"
    with_kueue: bool

    def part(self) -> Part:
        controllers = dict.fromkeys(self.webhook.controllers, "moorage-webhook")
        return Part(controllers, Face(self.webhook.ready, self.webhook), lambda: (0, 0))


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
    hooked: Hooked | None = None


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
        if hooked := launch.hooked:
            hooked.lookups.client = client
            _, shown = await _serve(
                hooked.webhook.app(), hooked.address, hooked.webhook.source.context, stack
            )
            log.info("the webhook listens on https://%s", shown)
        if "kueue" in parts or (hooked and hooked.with_kueue):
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
    tls = launch.access.tls.context if launch.access.tls else None
    port, shown = await _serve(app, launch.address, tls, stack)
    source = f"; the queues come from namespace {launch.namespace}" if "scheduler" in launch.parts else ""
    log.info("serving on %s://%s%s", launch.access.scheme, shown, source)
    if warning := launch.access.warning(launch.address[0]):
        log.warning("%s", warning)
    return port


async def _serve(
    app: web.Application, address: tuple[str, int], tls: ssl.SSLContext | None, stack: AsyncExitStack
) -> tuple[int, str]:
    """Serve until the stack closes. Return the port, and the address as a URL has it."""
    host, port = address
    shown = f"[{host}]" if ":" in host else host
    try:
        port = await stack.enter_async_context(serving(app, host, port, tls))
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise UsageError(f"cannot listen on {shown}:{port}: {why}") from None
    return port, f"{shown}:{port}"
