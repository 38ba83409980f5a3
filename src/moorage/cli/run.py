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


class Component(StrEnum):
    SCHEDULER = "scheduler"


def command(
    components: Annotated[list[Component], typer.Argument(metavar="COMPONENT...", help="What to run.")],
    kubeconfig: Kubeconfig = None,
    namespace: Annotated[
        str, typer.Option(envvar="NAMESPACE", help="The namespace of the yunikorn-configs ConfigMap.")
    ] = "default",
    listen: Listen = DEFAULT_LISTEN,
    no_leader_elect: Annotated[
        bool, typer.Option("--no-leader-elect", help="Say that this is the only replica.")
    ] = False,
) -> None:
    """Run the scheduler against a cluster, until SIGTERM or Ctrl-C."""
    from moorage.runtime.logs import configure_logging
    from moorage.runtime.process import run_until_signalled

    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise UsageError(f"{namespace!r} is not a namespace name")
    address = parse_listen(listen)
    configure_logging()
    run_until_signalled(lambda stop: _run(kubeconfig, namespace, address, no_leader_elect, stop))


async def _run(
    kubeconfig: Path | None, namespace: str, address: tuple[str, int], alone: bool, stop: "asyncio.Event"
) -> None:
    import gc
    import logging
    import os
    from contextlib import AsyncExitStack

    from moorage.runtime.client import ApiClient
    from moorage.runtime.credentials import CredentialsError, load_credentials
    from moorage.runtime.runner import Runner
    from moorage.scheduler.controller import Scheduler
    from moorage.web.server import build_app, serving

    log = logging.getLogger(__name__)
    try:
        credentials = load_credentials(kubeconfig)
    except CredentialsError as error:
        raise UsageError(str(error)) from None
    scheduler = Scheduler(namespace)
    async with AsyncExitStack() as stack:
        runner = Runner(await stack.enter_async_context(ApiClient(credentials)), [scheduler], scheduler.rate)
        host, port = address
        shown = f"[{host}]" if ":" in host else host
        try:
            port = await stack.enter_async_context(serving(build_app(scheduler, runner), host, port))
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise UsageError(f"cannot listen on {shown}:{port}: {why}") from None
        log.info("serving on http://%s:%d; the queues come from namespace %s", shown, port, namespace)
        if not alone:
            log.info("there is no leader election: run one replica")
        # Imported code is never garbage, so spare the collector from walking it.
        gc.freeze()
        await runner.run(stop)
    log.info("stopped")
