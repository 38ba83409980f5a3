"""The options of `moorage run` for trying Moorage beside another scheduler."""

from collections.abc import Collection
from typing import Annotated, NamedTuple

import typer

from moorage.cli.errors import UsageError

DryRun = Annotated[bool, typer.Option("--dry-run", help="Keep the books and serve them, but write nothing.")]
SchedulerNames = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Serve only pods with this schedulerName. May be repeated."),
]


class Switch(NamedTuple):
    dry_run: bool = False
    # Empty for the usual ones.
    names: tuple[str, ...] = ()


def read_switch(dry_run: bool, names: list[str] | None, components: Collection[str]) -> Switch:
    if dry_run and "webhook" in components:
        raise UsageError("--dry-run cannot run the webhook, which changes what users submit")
    return Switch(dry_run, tuple(dict.fromkeys(names or ())))
