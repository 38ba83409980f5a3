"""Reads a CSV file however a spreadsheet saved it."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")
D = TypeVar("D")

MAX_BYTES = 64 * 2**20
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_MAX_HEADER = 20_000
_SUMMARY_ROWS = ("total", "totals", "grand total", "sum")
_FILLED_LINE = re.compile(r"^[^\w\n]*\w", re.MULTILINE)
_WORDS = re.compile(r"[^\W_]+")
_WORKBOOKS = (b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")


class SheetError(ValueError):
    """The file cannot be read. The message names the file, the line and the cause."""


class Layout(NamedTuple):
    # Each column with the other names that it goes by. The first holds a name that no two rows share.
    columns: Mapping[str, Sequence[str]]
    # The header must have one column from each of these.
    required: Sequence[Sequence[str]]
    max_rows: int
    # Some programs leave out the empty cells at the end of a row, but one that lacks these was cut off.
    vital: Sequence[str] = ()


class Row(NamedTuple):
    sheet: "Sheet"
    line: int
    name: str
    # Those that are not empty.
    cells: dict[str, str]

    def error(self, cause: str) -> SheetError:
        return self.sheet.error(self.line, cause)

    def read(self, column: str, parse: Callable[[str], T], default: D) -> T | D:
        """`parse` raises a ValueError that says what to write instead."""
        text = self.cells.get(column)
        try:
            return default if text is None else parse(text)
        except ValueError as fix:
            raise self.error(f"{self.sheet.titles[column]} is {(text or '')[:40]!r}; {fix}") from None


class Sheet:
    def __init__(self, path: Path, layout: Layout) -> None:
        self._path = path
        self._layout = layout
        self._known = {_squeezed(it): name for name, more in layout.columns.items() for it in (name, *more)}
        self._text = io.StringIO(_read_text(path), newline=None)
        # Titles and totals aside, this refuses a long file before a row of it is read.
        filled = _FILLED_LINE.finditer(self._text.getvalue())
        if next(islice(filled, layout.max_rows + _HEADER_WITHIN_LINES, None), None):
            raise SheetError(f"{path} is over the limit of {layout.max_rows:,} rows")
        self._header_line, self.delimiter, self._header = self._find_header()
        self._columns = [self._known.get(_squeezed(title)) for title in self._header]
        # The known columns that the file has, as it spells them.
        self.titles: dict[str, str] = {}
        for column, title in zip(self._columns, self._header, strict=True):
            if column in self.titles:
                twice = f"the header has {column} twice, as {self.titles[column]!r} and {title!r}"
                raise self.error(self._header_line, twice)
            if column:
                self.titles[column] = title
        self.unknown = [
            title for column, title in zip(self._columns, self._header, strict=True) if title and not column
        ]
        # The lines that were taken for sums of the others.
        self.totals: list[int] = []
        # The lines that stop before the last column.
        self.short: list[int] = []

    def error(self, line: int, cause: str) -> SheetError:
        return SheetError(f"{self._path}, line {line}: {cause}")

    def rows(self) -> Iterator[Row]:
        key, seen = next(iter(self._layout.columns)), dict[str, int]()
        width = 1 + max(index for index, title in enumerate(self._header) if title)
        vital = chain(self._layout.vital, *self._layout.required)
        needed = 1 + max(self._columns.index(it) for it in vital if it in self.titles)
        unnamed = [index for index, title in enumerate(self._header[:width]) if not title]
        for line, cells in self._records():
            if len(cells) < needed or any(cells[width:]):
                raise self.error(line, f"the header has {width} fields and this row has {len(cells)}")
            if len(cells) < width:
                self.short.append(line)
            for index in unnamed:
                if any(cells[index : index + 1]):
                    self.unknown.append(f"column {index + 1}, which has no title")
                    unnamed = [other for other in unnamed if other != index]
            filled = {it: cell for it, cell in zip(self._columns, cells, strict=False) if it and cell}
            name = filled.get(key, "")
            if name.lower().rstrip(":") in _SUMMARY_ROWS:
                self.totals.append(line)
                continue
            if not name:
                raise self.error(line, f"{self.titles[key]} is empty")
            if not name.isprintable():
                raise self.error(line, f"{name[:80]!r} holds characters that cannot be printed")
            if seen.setdefault(name, line) != line:
                raise self.error(line, f"{name[:80]!r} is on line {seen[name]} too")
            yield Row(self, line, name, filled)
        if not seen:
            raise SheetError(f"{self._path} has no rows below its header")

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each record that says something, with the line that it starts on."""
        reader = csv.reader(self._text, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        line = self._header_line + 1
        try:
            for raw in reader:
                cells = [cell.strip() for cell in raw]
                if any(cells) and cells != self._header:
                    yield line, cells
                line = self._header_line + reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, f"{error}; check the quotes") from None

    def _find_header(self) -> tuple[int, str, list[str]]:
        """Return the line number, delimiter and cells of the first row that has every required column."""
        missing = required = list(self._layout.required)
        for number, line in enumerate(islice(self._text, _HEADER_WITHIN_LINES), 1):
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([line[:_MAX_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
                found = {self._known.get(_squeezed(cell)) for cell in cells}
                missing = min(missing, [each for each in required if found.isdisjoint(each)], key=len)
                if not missing:
                    return number, delimiter, [cell.strip() for cell in cells]
        names = ", ".join(" or ".join(each) for each in missing)
        raise SheetError(f"{self._path}: found no header row with these columns: {names}")


def _squeezed(title: str) -> str:
    """`Gang size`, `gang_size` and `gangSize` are one name."""
    return "".join(_WORDS.findall(title.lower()))


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SheetError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise SheetError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB")
    if not content.strip():
        raise SheetError(f"{path} is empty")
    if content.startswith(_WORKBOOKS):
        raise SheetError(f"{path} is a workbook or an archive; give plain CSV")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")
