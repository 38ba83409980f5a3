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
    from moorage.spark.settings import Settings


class Component(StrEnum):
    SCHEDULER = "scheduler"
    KUEUE = "kueue"
    SPARK = "spark"


def command(
    components: Annotated[list[Component], typer.Argument(metavar="COMPONENT...", help="What to run.")],
    kubeconfig: Kubeconfig = None,
    namespace: Annotated[
        str, typer.Option(envvar="NAMESPACE", help="The namespace of the yunikorn-configs ConfigMap.")
    ] = "default",
    kueue_config: Annotated[
        Path | None, typer.Option(metavar="F", help="Kueue's Configuration, or a ConfigMap that holds it.")
    ] = None,
    spark_namespace: Annotated[
        list[str] | None, typer.Option(metavar="NS", help="Serve Spark resources only here. May be repeated.")
    ] = None,
    spark_operator_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The value of the label spark.operator/name.")
    ] = None,
    spark_require_queue: Annotated[
        bool, typer.Option("--spark-require-queue", help="Start no Spark resource that names no LocalQueue.")
    ] = False,
    no_spark_kueue: Annotated[
        bool, typer.Option("--no-spark-kueue", help="Start Spark resources without asking Kueue.")
    ] = False,
    listen: Listen = DEFAULT_LISTEN,
    no_leader_elect: Annotated[
        bool, typer.Option("--no-leader-elect", help="Say that this is the only replica.")
    ] = False,
) -> None:
    """Run the scheduler, Kueue's admission or the Spark operator on a cluster, until SIGTERM or Ctrl-C."""
    import logging

    from moorage.cli.components import kueue_part, kueue_settings, scheduler_part, spark_part
    from moorage.runtime.logs import configure_logging
    from moorage.runtime.process import run_until_signalled

    for name in (namespace, *(spark_namespace or ())):
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
            raise UsageError(f"{name!r} is not a namespace name")
    spark_flags = (spark_namespace, spark_operator_name is not None, spark_require_queue, no_spark_kueue)
    if any(spark_flags) and Component.SPARK not in components:
        raise UsageError("the options for Spark need the component spark")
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
    if Component.SPARK in components:
        chosen = _spark_settings(
            spark_namespace or [], spark_operator_name, not no_spark_kueue, spark_require_queue
        )
        parts[Component.SPARK] = spark_part(chosen)
    run_until_signalled(lambda stop: _run(parts, kubeconfig, namespace, address, no_leader_elect, stop))


def _spark_settings(namespaces: list[str], name: str | None, kueue: bool, require_queue: bool) -> "Settings":
    from moorage.spark.settings import Settings

    if require_queue and not kueue:
        raise UsageError("--spark-require-queue and --no-spark-kueue exclude each other")
    name = Settings().operator_name if name is None else name
    if not re.fullmatch(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?", name):
        raise UsageError(f"--spark-operator-name {name!r} cannot be a label's value")
    return Settings(name, tuple(dict.fromkeys(namespaces)), kueue, require_queue)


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

    from moorage.cli.components import require_api
    from moorage.model import kueue
    from moorage.runtime.client import ApiClient
    from moorage.runtime.credentials import CredentialsError, load_credentials
    from moorage.runtime.runner import Runner
    from moorage.web.explain.route import face_of
    from moorage.web.server import build_app, serving
    from moorage.web.statuses.source import Statuses

    log = logging.getLogger(__name__)
    try:
        credentials = load_credentials(kubeconfig)
    except CredentialsError as error:
        raise UsageError(str(error)) from None
    reporters = {each: name for part in parts.values() for each, name in part.controllers.items()}
    rate = next(iter(parts.values())).rate
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(ApiClient(credentials))
        runner = Runner(client, list(reporters), rate, reporters)
        statuses = await stack.enter_async_context(Statuses(client))
        scheduler = next((part.scheduler for part in parts.values() if part.scheduler), None)
        app = build_app(runner, [*(part.face for part in parts.values()), face_of(statuses, scheduler)])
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
            await require_api(client, "Kueue", kueue.KINDS, stop)
        if Component.SPARK in parts:
            from moorage.spark.api import KINDS

            await require_api(client, "Spark", KINDS, stop)
        # Imported code is never garbage, so spare the collector from walking it.
        gc.freeze()
        await runner.run(stop)
    log.info("stopped")
