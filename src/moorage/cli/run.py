"""`moorage run`: run components against a cluster."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli.errors import UsageError
from moorage.cli.options import DEFAULT_LISTEN, Kubeconfig, Listen, parse_listen

if TYPE_CHECKING:
    import asyncio

    from moorage.cli.components import Part


class Component(StrEnum):
    SCHEDULER = "scheduler"
    KUEUE = "kueue"


def command(
    components: Annotated[list[Component], typer.Argument(metavar="COMPONENT...", help="What to run.")],
    kubeconfig: Kubeconfig = None,
    namespace: Annotated[
        str, typer.Option(envvar="NAMESPACE", help="The namespace of the yunikorn-configs ConfigMap.")
    ] = "default",
    kueue_config: Annotated[
        Path | None, typer.Option(metavar="F", help="Kueue's Configuration, or a ConfigMap that holds it.")
    ] = None,
    listen: Listen = DEFAULT_LISTEN,
    no_leader_elect: Annotated[
        bool, typer.Option("--no-leader-elect", help="Say that this is the only replica.")
    ] = False,
) -> None:
    """Run the scheduler, Kueue's admission or both against a cluster, until SIGTERM or Ctrl-C."""
    import logging

    from moorage.cli.components import kueue_part, kueue_settings, scheduler_part
    from moorage.runtime.logs import configure_logging
    from moorage.runtime.process import run_until_signalled

    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise UsageError(f"{namespace!r} is not a namespace name")
    if kueue_config is not None and Component.KUEUE not in components:
        raise UsageError("--kueue-config needs the component kueue")
    address = parse_listen(listen)
    configure_logging()
    parts = {}
    if Component.SCHEDULER in components:
        parts[Component.SCHEDULER] = scheduler_part(namespace)
    if Component.KUEUE in components:
        settings = kueue_settings(kueue_config)
        if parts and settings.qps:
            logging.getLogger(__name__).warning(
                "clientConnection is passed over: the scheduler's kubernetes.qps limits the whole process"
            )
        parts[Component.KUEUE] = kueue_part(settings)
    run_until_signalled(lambda stop: _run(parts, kubeconfig, namespace, address, no_leader_elect, stop))


async def _run(
    parts: dict[Component, "Part"],
    kubeconfig: Path | None,
    namespace: str,
    address: tuple[str, int],
    alone: bool,
    stop: "asyncio.Event",
) -> None:
    import gc
    import logging
    import os
    from contextlib import AsyncExitStack

    from moorage.cli.components import require_kueue_api
    from moorage.runtime.client import ApiClient
    from moorage.runtime.credentials import CredentialsError, load_credentials
    from moorage.runtime.runner import Runner
    from moorage.web.server import build_app, serving

    log = logging.getLogger(__name__)
    try:
        credentials = load_credentials(kubeconfig)
    except CredentialsError as error:
        raise UsageError(str(error)) from None
    controllers = [controller for part in parts.values() for controller in part.controllers]
    rate = (parts.get(Component.SCHEDULER) or parts[Component.KUEUE]).rate
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(ApiClient(credentials))
        runner = Runner(client, controllers, rate)
        app = build_app(runner, [part.face for part in parts.values()])
        host, port = address
        shown = f"[{host}]" if ":" in host else host
        try:
            port = await stack.enter_async_context(serving(app, host, port))
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise UsageError(f"cannot listen on {shown}:{port}: {why}") from None
        source = f"; the queues come from namespace {namespace}" if Component.SCHEDULER in parts else ""
        log.info("serving on http://%s:%d%s", shown, port, source)
        if not alone:
            log.info("there is no leader election: run one replica")
        if Component.KUEUE in parts:
            await require_kueue_api(client, stop)
        # Imported code is never garbage, so spare the collector from walking it.
        gc.freeze()
        await runner.run(stop)
    log.info("stopped")
