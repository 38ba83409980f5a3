"""A simulation's report for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table

from moorage.cli import simulate_tables as tables
from moorage.cli.simulate_tables import LETTERS, Section, names, span
from moorage.cli.terminal import Grid, console, plain, show, table
from moorage.lab.simulate.report import Group, Report, Run
from moorage.model.words import counted

_GROUPS = 8
_PREEMPTIONS = 3
_NAMES = 3


def print_report(report: Report) -> None:
    screen = console()
    show(screen, *_parts(screen, report))


def _parts(screen: Console, report: Report) -> Iterator[RenderableType]:
    two = len(report.runs) > 1
    labels = [f" under {letter}" * two for letter in LETTERS[: len(report.runs)]]
    yield plain(tables.headline(report), "bold")
    for letter, run in zip(LETTERS, report.runs, strict=False):
        yield plain(f"{letter if two else 'Config'}: {run.config}")
    uses = (tables.usage(report, name) for name in tables.resources(report))
    for section in (tables.summary(report), tables.waits(report), *uses):
        if section.rows:
            yield from _titled(section.title, [table(screen, _grid(section))])
    for label, run in zip(labels, report.runs, strict=True):
        yield from _titled(f"Preemptions{label}", list(_preemptions(run)))
    for title, groups in tables.listings(report):
        if two and groups[0] == groups[1]:
            yield from _titled(f"{title} (the same under A and B)", list(_groups(groups[0])))
        else:
            for label, each in zip(labels, groups, strict=True):
                yield from _titled(title + f" ({label.strip()})" * two, list(_groups(each)))
    yield from _titled("Warnings", _bulleted(tables.warnings(report)))
    yield from _titled("Notes", _bulleted(report.notes))


def _titled(title: str, body: list[RenderableType]) -> list[RenderableType]:
    return ["", plain(title, "bold"), *body] if body else []


def _grid(section: Section) -> Grid:
    return Grid(section.columns, section.rows, section.columns[1:], section.spare)


def _preemptions(run: Run) -> Iterator[RenderableType]:
    for each in run.preemptions[:_PREEMPTIONS]:
        yield _indented(f"{each.pod} of {each.queue} left {each.node} at {span(each.at)}", 2)
        yield _indented(each.message, 4, "dim")
    if more := run.preemptions[_PREEMPTIONS:]:
        yield _indented(f"{len(more):,} more: see --html or -o json", 2)


def _groups(groups: Sequence[Group]) -> Iterator[RenderableType]:
    for group in groups[:_GROUPS]:
        reason = f" ({group.reason})" if group.reason else ""
        yield _indented(f"{group.queue}, {counted(len(group.pods), 'pod')}: {group.outcome}{reason}", 2)
        if group.message:
            yield _indented(group.message, 4)
        yield _indented(names(group, _NAMES), 4, "dim")
    if more := sum(len(group.pods) for group in groups[_GROUPS:]):
        yield _indented(f"{counted(more, 'more pod')}: see --html or -o json", 2)


def _bulleted(sentences: Sequence[str]) -> list[RenderableType]:
    bullets = Table.grid(Column(no_wrap=True), Column(overflow="fold"))
    for sentence in sentences:
        bullets.add_row("  - ", plain(sentence))
    return [bullets] if sentences else []


def _indented(text: str, spaces: int, style: str = "") -> Padding:
    return Padding(plain(text, style), (0, 0, 0, spaces), expand=False)
