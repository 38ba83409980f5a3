"""What the benchmarks share as programs: options, tables and exit statuses."""

import argparse
import os
import platform
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median

from moorage.lab.controlplane import ControlPlaneError
from moorage.lab.kube import KubeError
from moorage.lab.programs import words_of
from moorage.lab.traces import TraceError
from moorage.runtime.client import ApiError

VIOLATIONS_SHOWN = 10


def read_options(name: str, description: str | None, choices: Iterable[str] = ()) -> argparse.Namespace:
    """`make bench` gives every benchmark the same options, so each takes them all."""
    parser = argparse.ArgumentParser(prog=f"python -m {name}", description=description)
    if choices := list(choices):
        parser.add_argument("--workload", action="append", choices=choices, help="only this; may be repeated")
    parser.add_argument("--runs", type=int, default=1, help="runs of each entrant (default: 1)")
    parser.add_argument("--scale", type=float, default=1, help="share of the full size (default: 1)")
    parser.add_argument(
        "--quiet-seconds", type=float, default=10, help="time without a bind that ends a run (default: 10)"
    )
    parser.add_argument("--peer-command", help="another scheduler to compare with, such as YuniKorn's")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not 0.002 <= options.scale <= 1:
        parser.error("--scale must be from 0.002 to 1")
    if not 0 < options.quiet_seconds <= 3600:
        parser.error("--quiet-seconds must be above 0 and at most 3600")
    if sys.platform != "linux":
        parser.error("the benchmark reads CPU time and memory in ways that only Linux offers")
    try:
        options.peer = options.peer_command is not None and words_of(options.peer_command, "--peer-command")
    except ValueError as error:
        parser.error(str(error))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}", flush=True)
    return options


def in_turns(title: str, labels: Sequence[str], runs: int) -> Iterator[str]:
    """They take turns to go first, so that a drift in the machine's speed favours none."""
    for run in range(runs):
        for label in reversed(labels) if run % 2 else labels:
            print(f"{title}: {label}, run {run + 1} of {runs}", file=sys.stderr)
            yield label


def summary(values: Sequence[float], style: str) -> str:
    """Give the median, with the range wherever the runs differ."""
    low, middle, high = (format(pick(values), style) for pick in (min, median, max))
    return middle if low == high else f"{middle} ({low}-{high})"


def markdown(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled]


def table(heading: str, columns: Sequence[tuple[str, str, str]], results: dict[str, list]) -> list[str]:
    """Give a row for each entrant, then its failed checks. A column is a title, a field and a format."""
    rows, failures = [[heading, *(title for title, _, _ in columns), "Checks"]], []
    for name, runs in results.items():
        found = [f"{name}: {violation}" for run in runs for violation in run.violations]
        series = [([getattr(run, field) for run in runs], style) for _, field, style in columns]
        cells = ["" if None in values else summary(values, style) for values, style in series]
        rows.append([name, *cells, f"{len(found)} FAILED" if found else "passed"])
        failures += found[:VIOLATIONS_SHOWN]
    return markdown(rows) + failures


def ratio(ours: Sequence[object], theirs: Sequence[object], field: str) -> float:
    above, below = (median(getattr(run, field) for run in runs) for runs in (ours, theirs))
    return above / below if below else float("nan")


def run_main(main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except (ApiError, ControlPlaneError, KubeError, TraceError) as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
