"""`moorage check`: validates a configuration without a cluster."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from moorage.cli.errors import UsageError
from moorage.cli.output import Format, Output, print_json, print_text, printable
from moorage.model.words import counted
from moorage.scheduler.config.encoding import MAX_BYTES
from moorage.scheduler.config.manifests import check_file
from moorage.scheduler.config.queuefile import Report


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The file, which may be gzipped; - for stdin.")],
    output: Output = Format.TEXT,
) -> None:
    """Validate a queues.yaml, or ConfigMap manifests that hold one.

    Exits with 0 if it is valid, 1 if it is not, and 2 if it cannot be opened.
    """
    report = check_file(_read(file))
    name = "<stdin>" if file == "-" else file
    if output is Format.JSON:
        print_json(_as_json(name, report))
    else:
        print_text(_as_text(name, report))
    if report.errors:
        raise typer.Exit(1)


def _read(file: str) -> bytes:
    """Read one byte past the limit, which is enough to refuse the rest unseen."""
    if file == "-" and sys.stdin is None:
        raise UsageError("cannot read stdin: it is closed")
    try:
        if file == "-":
            return sys.stdin.buffer.read(MAX_BYTES + 1)
        with Path(file).open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {printable(file)}: {error.strerror}") from None


def _as_json(name: str, report: Report) -> dict[str, object]:
    return {
        "file": name,
        "valid": not report.errors,
        "queues": list(report.partition.queues) if report.partition else [],
        "errors": msgspec.to_builtins(report.errors),
        "warnings": msgspec.to_builtins(report.warnings),
    }


def _as_text(name: str, report: Report) -> str:
    name = printable(name)
    labelled = [("error", found) for found in report.errors] + [
        ("warning", found) for found in report.warnings
    ]
    lines = []
    for label, finding in sorted(labelled, key=lambda pair: pair[1].line):
        lines += [finding.in_file(name, label), f"  fix: {finding.fix}"]
    if report.partition:
        verdict = f"valid: {counted(len(report.partition.queues), 'queue')}"
    else:
        verdict = f"invalid: {counted(len(report.errors), 'error')}"
    warnings = f", {counted(len(report.warnings), 'warning')}" if report.warnings else ""
    return "\n".join([*lines, f"{name} is {verdict}{warnings}"])
