"""Tables and amounts for people. Users' text reaches the terminal only through `plain`."""

import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from moorage.cli.output import print_text, printable
from moorage.lab.board import plain_table

# A pipe has no width, and `grep` wants whole lines.
_ENDLESS = 100_000
_GAP = 2
_BYTES = ("memory", "ephemeral-storage", "hugepages-")


def console() -> Console:
    width = None if sys.stdout.isatty() else _ENDLESS
    return Console(markup=False, highlight=False, emoji=False, width=width)


def show(screen: Console, *parts: RenderableType) -> None:
    with screen.capture() as captured:
        for part in parts:
            screen.print(part, crop=False)
    print_text("\n".join(line.rstrip() for line in captured.get().splitlines()))


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


class Grid(NamedTuple):
    titles: Sequence[str]
    rows: Sequence[Sequence[str | Text]]
    # These are set to the right.
    numbers: Container[str]
    # These are given up, in this order, if the terminal is too narrow.
    spare: Sequence[str] = ()


def table(screen: Console, grid: Grid) -> Table:
    """No name or number is cut or folded, and a column with nothing in it is left out."""
    columns = {
        title: [plain(cell) if isinstance(cell, str) else cell for cell in cells]
        for title, *cells in zip(grid.titles, *grid.rows, strict=True)
        if any(cells)
    }
    widths = {
        title: max(len(title), *(it.cell_len for it in cells)) + _GAP for title, cells in columns.items()
    }
    for title in grid.spare:
        if sum(widths.values()) - _GAP > screen.width:
            widths.pop(title, None)
    shown = plain_table()
    shown.width = sum(widths.values()) - _GAP
    for title in widths:
        shown.add_column(title, justify="right" if title in grid.numbers else "left", no_wrap=True)
    for row in zip(*map(columns.__getitem__, widths), strict=True):
        shown.add_row(*row)
    return shown


def human(resource: str, amount: int) -> str:
    """Cores, or bytes rounded to a binary unit."""
    if resource in ("cpu", "vcore"):
        return f"{amount / 1000:,.3f}".rstrip("0").rstrip(".")
    power = min(6, (abs(amount).bit_length() - 1) // 10) if resource.startswith(_BYTES) else 0
    if power <= 0:
        return f"{amount:,}"
    return f"{amount / 1024**power:.1f}".removesuffix(".0") + "KMGTPE"[power - 1] + "i"


def in_order(resources: Iterable[str]) -> list[str]:
    return sorted(set(resources), key=lambda name: (name not in ("cpu", "vcore"), name != "memory", name))


def spelled(amounts: Mapping[str, int]) -> str:
    return ", ".join(f"{human(name, amounts[name])} {name}" for name in in_order(amounts) if amounts[name])


def age(seconds: float) -> str:
    """As short as kubectl's."""
    units = (("d", 86_400), ("h", 3600), ("m", 60))
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("s", 1))
    return f"{max(0, int(seconds // size))}{unit}"
