"""The options that shape the log of `moorage run`."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


LogFormat = Annotated[Format, typer.Option(help="Lines of text, or one JSON object a line.")]
LogLevel = Annotated[Level, typer.Option(help="The least severe records to log.")]


def start_logging(form: Format, level: Level, components: Iterable[str]) -> None:
    import logging

    from moorage.runtime.logs import configure_logging, log_the_uncaught

    number = logging.getLevelNamesMapping()[level.name]
    configure_logging(number, as_json=form is Format.JSON, component=",".join(dict.fromkeys(components)))
    log_the_uncaught()
