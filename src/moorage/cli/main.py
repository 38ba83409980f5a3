"""The `moorage` command. Each subcommand is imported only when it is asked for."""

import sys
from importlib import import_module

import typer

from moorage.cli.errors import UsageError

COMMANDS = ("up", "run", "check", "explain", "queues", "apps", "audit", "chaos", "simulate", "crds")


def _overview() -> None:
    """A batch scheduler for Kubernetes whose books always match the cluster."""


def main() -> None:
    try:
        sys.exit(_dispatch(sys.argv[1:] or ["--help"]))
    except UsageError as error:
        message = str(error)
    except typer.TyperException as error:
        message = f"{' '.join(error.format_message().split())} (see --help)"
    except (typer.Abort, KeyboardInterrupt):
        sys.exit(130)
    from moorage.runtime.logs import last_words

    last_words(message)
    sys.exit(2)


def _dispatch(arguments: list[str]) -> int | None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_overview)
    asked = [name for name in COMMANDS if arguments[0] == name]
    for name in asked or COMMANDS:
        app.command(name)(import_module(f"moorage.cli.{name}").command)
    status: int | None = app(arguments, prog_name="moorage", standalone_mode=False)
    return status
