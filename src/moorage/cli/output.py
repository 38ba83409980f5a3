"""How commands print their reports."""

import json
import sys
from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="The report's format.")]


def print_text(text: str) -> None:
    """Print whatever the terminal's encoding is."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2))


def printable(text: str) -> str:
    """Keep users' text from starting a line or an escape sequence."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
