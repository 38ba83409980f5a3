"""The options of `moorage run` for trying Moorage beside another scheduler."""

from collections.abc import Collection
from typing import Annotated, NamedTuple

import typer

from moorage.cli.errors import UsageError
from moorage.model.syntax import is_dns_name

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
    if names and {"scheduler", "webhook", "spark"}.isdisjoint(components):
        raise UsageError("--scheduler-name needs the component scheduler, webhook or spark")
    for name in names or ():
        # It becomes part of the names of a Lease and a ConfigMap, and the reporter of Events.
        if len(name) > 63 or not is_dns_name(name):
            raise UsageError(
                f"--scheduler-name is {name[:80]!r}; it takes up to 63 lower-case letters, digits, dashes "
                "and dots, with a letter or digit at each end"
            )
    return Switch(dry_run, tuple(dict.fromkeys(names or ())))
