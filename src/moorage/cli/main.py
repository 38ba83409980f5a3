"""The `moorage` command. Each subcommand is imported only when it is asked for."""

import sys
from importlib import import_module

import typer

from moorage.cli.errors import UsageError

COMMANDS = ("up", "run", "check")


def _overview() -> None:
    """A batch scheduler for Kubernetes whose books always match the cluster."""


def main() -> None:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_overview)
    asked = [name for name in COMMANDS if sys.argv[1:2] == [name]]
    for name in asked or COMMANDS:
        app.command(name)(import_module(f"moorage.cli.{name}").command)
    try:
        app(prog_name="moorage")
    except UsageError as error:
        print(f"moorage: {error}", file=sys.stderr)
        sys.exit(2)
