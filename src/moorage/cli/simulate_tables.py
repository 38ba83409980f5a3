"""A simulation's figures as people read them, for the terminal and the page alike."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from moorage.cli.terminal import human, in_order
from moorage.lab.simulate.report import Group, Report, Run, Tally
from moorage.model.words import counted

LETTERS = "AB"
PERCENTILES = ("p50", "p90", "p99", "max")
_NONE = "-"
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


class Section(NamedTuple):
    title: str
    # The first column holds names, and the others figures.
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    # These columns are given up, in this order, if room is short.
    spare: Sequence[str] = ()


class Listing(NamedTuple):
    """Groups of pods that met the same end, for each config."""

    title: str
    groups: Sequence[Sequence[Group]]


def span(seconds: float) -> str:
    """In its two largest units, such as 1h30m."""
    if round(seconds, 1) < 60:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    whole = round(seconds)
    index = next(index for index, (_, size) in enumerate(_UNITS) if whole >= size)
    (large, size), (small, step) = _UNITS[index : index + 2]
    rest = whole % size // step
    return f"{whole // size}{large}" + (f"{rest}{small}" if rest else "")


def percent(share: float | None) -> str:
    if share is None:
        return _NONE
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def headline(report: Report) -> str:
    return f"A {report.source} of {counted(report.pods, 'pod')} on {counted(report.nodes, 'node')}"


def resources(report: Report) -> list[str]:
    """Those that pods took, but for their own number."""
    return in_order(name for run in report.runs for name in run.total.resources if name != "pods")


def by_queue(report: Report) -> dict[str, list[Tally | None]]:
    """Return each queue's tally under each config, in the order of the tree."""
    found = [{tally.queue: tally for tally in run.queues} for run in report.runs]
    paths = sorted(set[str]().union(*found), key=lambda path: (path.startswith("("), path.split(".")))
    return {path: [each.get(path) for each in found] for path in paths}


def summary(report: Report) -> Section:
    rows = [(title, *map(cell, report.runs)) for title, cell in _figures(report)]
    columns = LETTERS if len(report.runs) > 1 else ["Value"]
    return Section("The whole cluster", ["Figure", *columns], rows)


def waits(report: Report) -> Section:
    def cells(tally: Tally) -> list[str]:
        counts = (tally.pods, tally.never_ran, tally.preemptions)
        return [*(f"{count:,}" for count in counts), *(_wait(tally, name) for name in PERCENTILES)]

    columns = ("Pods", "Never ran", "Preempted", *PERCENTILES)
    return _of_queues(report, "Waits by queue", columns, cells, ("p90", "Pods"))


def usage(report: Report, resource: str) -> Section:
    trace = report.source == "trace"

    def cells(tally: Tally) -> list[str]:
        use = tally.resources.get(resource)
        if use is None:
            return []
        amounts = (use.peak if trace else use.end, use.guaranteed, use.max)
        return [
            percent(use.utilisation),
            _mean(resource, use.mean) if trace else human(resource, use.start),
            *("" if it is None else human(resource, it) for it in amounts),
        ]

    total = report.capacity.get(resource)
    title = f"Use of {resource} by queue" + (f", out of {human(resource, total)}" if total else "")
    columns = ("Utilisation", *(("Mean", "Peak") if trace else ("Now", "After")), "Guaranteed", "Max")
    return _of_queues(report, title, columns, cells, ("Guaranteed", "Mean", "Now"))


def listings(report: Report) -> list[Listing]:
    if report.source == "trace":
        return [Listing("What never ran, and why", [run.unplaced for run in report.runs])]
    return [
        Listing("Pods that wait now", [run.waiting_now for run in report.runs]),
        Listing("Pods that run now", [run.running_now for run in report.runs]),
    ]


def warnings(report: Report) -> list[str]:
    return list(dict.fromkeys(warning for run in report.runs for warning in run.warnings))


def names(group: Group, most: int) -> str:
    more = len(group.pods) - most
    return ", ".join(group.pods[:most]) + (f" and {more:,} more" if more > 0 else "")


def _figures(report: Report) -> Iterator[tuple[str, Callable[[Run], str]]]:
    def wait(name: str) -> Callable[[Run], str]:
        return lambda run: _wait(run.total, name)

    def utilisation(name: str) -> Callable[[Run], str]:
        return lambda run: percent(use.utilisation if (use := run.total.resources.get(name)) else 0)

    trace = report.source == "trace"
    yield "Pods that ran", lambda run: f"{run.total.ran:,}"
    yield "Pods that never ran", lambda run: f"{run.total.never_ran:,}"
    yield "Preemptions", lambda run: f"{run.total.preemptions:,}"
    if trace and any(run.total.preemptions for run in report.runs):
        yield "Run time lost to them", lambda run: span(run.total.lost_seconds)
    if any(run.total.wait for run in report.runs):
        yield from ((f"Wait, {name}", wait(name)) for name in PERCENTILES)
    yield from ((f"Utilisation, {name}", utilisation(name)) for name in resources(report))
    yield "Length of the run" if trace else "Settled after", lambda run: span(run.seconds)


def _of_queues(
    report: Report,
    title: str,
    columns: Sequence[str],
    cells: Callable[[Tally], list[str]],
    spare: Sequence[str],
) -> Section:
    """With two configs, a queue has a row for each."""
    letters, rows = LETTERS if len(report.runs) > 1 else [""], []
    for path, tallies in by_queue(report).items():
        found = [cells(tally) if tally else [] for tally in tallies]
        if any(found):
            absent = [_NONE, *[""] * (len(columns) - 1)]
            for name, letter, row in zip((path, ""), letters, found, strict=False):
                rows.append([name, letter, *(row or absent)])
    return Section(title, ["Queue", "", *columns], rows, spare)


def _wait(tally: Tally, percentile: str) -> str:
    return span(getattr(tally.wait, percentile)) if tally.wait else _NONE


def _mean(resource: str, amount: float) -> str:
    if resource == "cpu":
        return human(resource, int(round(amount, -2 if amount >= 1000 else 0)))
    return human(resource, round(amount)) if amount >= 100 else f"{amount:.1f}".removesuffix(".0")
