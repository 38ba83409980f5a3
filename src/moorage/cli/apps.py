"""`moorage apps`: the applications of a Moorage or a YuniKorn, and why each waits."""

from typing import Annotated

import msgspec
import typer

from moorage.cli.output import Format, Output, print_json, print_text
from moorage.cli.reach import CaFile, Kube, Reach, ServiceName, ThroughKubeconfig, TokenFile, Url, reaching


def command(
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NS", help="Only in this namespace.")
    ] = None,
    queue: Annotated[str | None, typer.Option(metavar="Q", help="Only in this queue or below it.")] = None,
    user: Annotated[str | None, typer.Option(metavar="U", help="Only this user's.")] = None,
    waiting: Annotated[bool, typer.Option("--waiting", help="Only those with pods that wait.")] = False,
    ended: Annotated[bool, typer.Option("--all", help="Those that ended or were rejected too.")] = False,
    url: Url = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    kube: Kube = False,
    service: ServiceName = None,
    kubeconfig: ThroughKubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """List applications, oldest first, with what each uses and why it waits. It works on YuniKorn too."""
    import time

    from moorage.cli.app_tables import app_table, applications
    from moorage.cli.terminal import console, show

    with reaching(Reach(url, token_file, ca_file, kube, service, kubeconfig)) as site:
        found = applications(site, ended)
    path = (queue or "root").lower()
    path = path if path.partition(".")[0] == "root" else f"root.{path}"
    chosen = [
        each
        for each in found
        if namespace in (None, each.namespace)
        and user in (None, each.user)
        and (queue is None or f"{each.queue}.".startswith(f"{path}."))
        and (each.waiting_pods or not waiting)
    ]
    if output is Format.JSON:
        print_json(msgspec.to_builtins(chosen))
    elif not chosen:
        print_text(
            f"None of the {len(found):,} applications matches." if found else "There are no applications."
        )
    else:
        screen = console()
        show(screen, *app_table(screen, chosen, time.time()))
