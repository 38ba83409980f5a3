"""A simulation's report as one HTML file, with no script and nothing to fetch."""

from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from moorage.cli import simulate_plots as plots
from moorage.cli import simulate_tables as tables
from moorage.cli.output import printable
from moorage.cli.terminal import human
from moorage.lab.simulate.lives import Replay
from moorage.lab.simulate.report import Report
from moorage.model.words import counted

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
        counted=counted,
        frame=plots,
        curves=[plots.wait_curves(replays, labels), plots.backlog(replays, labels)] if trace else [],
        uses=[
            (
                tables.usage(report, name),
                plots.usage_over_time(replays, labels, name) if trace else [],
                [] if trace else _use_bars(report, labels, name),
            )
            for name in tables.resources(report)
        ],
        wait_bars={name: _wait_bars(report, labels, name) for name in ("p50", "p90")},
    )


def _wait_bars(report: Report, labels: Sequence[str], percentile: str) -> list[_Bar]:
    waits = {
        path: [getattr(it.wait, percentile) if it and it.wait else None for it in tallies]
        for path, tallies in tables.by_queue(report).items()
    }
    return _bars(waits, [(label, f"run{n}") for n, label in enumerate(labels)], tables.span)


def _use_bars(report: Report, labels: Sequence[str], resource: str) -> list[_Bar]:
    """The config decides which queue a running pod is charged to, so two configs have no common "now"."""
    amounts: dict[str, Sequence[float | None]] = {}
    for path, tallies in tables.by_queue(report).items():
        uses = [tally.resources.get(resource) if tally else None for tally in tallies]
        before = [] if uses[1:] else [uses[0].start if uses[0] else None]
        amounts[path] = [*before, *(use.end if use else None for use in uses)]
    kinds = [("A", "run0"), ("B", "run1")] if labels[1:] else [("Now", "others"), ("After", "run0")]
    return _bars(amounts, kinds, lambda amount: human(resource, int(amount)))


def _bars(
    amounts: Mapping[str, Sequence[float | None]],
    kinds: Sequence[tuple[str, str]],
    spell: Callable[[float], str],
) -> list[_Bar]:
    """Only the queues with the longest bars are shown. `kinds` gives the label and style of each amount."""
    longest = {path: max(filter(None, each)) for path, each in amounts.items() if any(each)}
    shown = set(sorted(longest, key=lambda path: -longest[path])[:_BARRED_QUEUES])
    most = max(longest.values(), default=1)
    return [
        _Bar("" if n else path, *kinds[n], round(100 * (it or 0) / most, 1), "-" if it is None else spell(it))
        for path in amounts
        if path in shown
        for n, it in enumerate(amounts[path])
    ]
