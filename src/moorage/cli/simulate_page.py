"""A simulation's report as one HTML file, with no script and nothing to fetch."""

from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from moorage.cli import simulate_plots as plots
from moorage.cli import simulate_tables as tables
from moorage.cli.output import printable
from moorage.cli.terminal import human
from moorage.lab.simulate.lives import Replay
from moorage.lab.simulate.report import Report

_BARRED_QUEUES = 12


class _Bar(NamedTuple):
    queue: str
    label: str
    style: str
    # As a percentage of the longest.
    length: float
    text: str


def page(report: Report, replays: Sequence[Replay]) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    template = environment.from_string(files(__package__).joinpath("simulate_page.html").read_text("utf-8"))
    two, trace = len(report.runs) > 1, report.source == "trace"
    labels = list(tables.LETTERS) if two else [""]
    return template.render(
        report=report,
        two=two,
        labels=labels,
        tables=tables,
        frame=plots,
        curves=[plots.wait_curves(replays, labels), plots.backlog(replays, labels)] if trace else [],
        uses=[
            (
                tables.usage(report, name),
                plots.usage_over_time(replays, labels, name) if trace else [],
                [] if trace else _bars(report, labels, name),
            )
            for name in tables.resources(report)
        ],
        warnings=list(dict.fromkeys(warning for run in report.runs for warning in run.warnings)),
    )


def _bars(report: Report, labels: Sequence[str], resource: str) -> list[_Bar]:
    """What the largest queues use now, and after each config."""
    amounts: dict[str, list[int]] = {}
    for path, tallies in tables.by_queue(report).items():
        uses = [tally.resources.get(resource) if tally else None for tally in tallies]
        if any(uses):
            amounts[path] = [uses[0].start if uses[0] else 0, *(use.end if use else 0 for use in uses)]
    largest = sorted(amounts, key=lambda path: -max(amounts[path]))[:_BARRED_QUEUES]
    most = max((max(each) for each in amounts.values()), default=0) or 1
    kinds = [("Now", "others"), *((label or "After", f"run{n}") for n, label in enumerate(labels))]
    return [
        _Bar("" if index else path, *kinds[index], round(100 * amount / most, 1), human(resource, amount))
        for path in amounts
        if path in largest
        for index, amount in enumerate(amounts[path])
    ]
