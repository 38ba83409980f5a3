"""`moorage queues`: the queue tree of a Moorage or a YuniKorn, or Kueue's ClusterQueues."""

from typing import Annotated

import typer

from moorage.cli.errors import UsageError
from moorage.cli.output import Format, Output, print_json, print_text
from moorage.cli.reach import CaFile, Kube, Reach, ServiceName, ThroughKubeconfig, TokenFile, Url, reaching


def command(
    queue: Annotated[
        str | None, typer.Argument(metavar="[QUEUE]", help="Show only this queue and those below it.")
    ] = None,
    resource: Annotated[
        list[str] | None, typer.Option("--resource", "-r", metavar="R", help="Only this. May be repeated.")
    ] = None,
    waiting: Annotated[bool, typer.Option("--waiting", help="Only queues in which work waits.")] = False,
    depth: Annotated[int | None, typer.Option(min=0, metavar="N", help="Go down only N levels.")] = None,
    kueue: Annotated[
        bool, typer.Option("--kueue", help="Show ClusterQueues. QUEUE may then be a cohort.")
    ] = False,
    url: Url = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    kube: Kube = False,
    service: ServiceName = None,
    kubeconfig: ThroughKubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Show each queue's use, demand and limits. It works on YuniKorn too."""
    from moorage.cli import queue_tables as tables
    from moorage.cli.terminal import console, show, table

    if kueue and depth is not None:
        raise UsageError("--depth and --kueue exclude each other")
    with reaching(Reach(url, token_file, ca_file, kube, service, kubeconfig)) as site:
        rows = (
            tables.cluster_queues(site, queue, resource or [], waiting)
            if kueue
            else tables.queues(site, queue, resource or [], waiting, depth)
        )
    if output is Format.JSON:
        print_json(rows)
    elif not rows:
        print_text("No work waits in any queue." if waiting else "There are no ClusterQueues.")
    else:
        screen = console()
        draw = tables.cluster_queue_grid if kueue else tables.queue_grid
        show(screen, table(screen, draw(rows, screen.options.ascii_only)))
