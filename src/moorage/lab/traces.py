"""Reads node and pod lists in the format of Alibaba's GPU cluster trace, however a spreadsheet saved them."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_MAX_BYTES = 256 * 2**20
# "12.000" is twelve or twelve thousand, depending on who saved the file, so it is not accepted.
_WHOLE_NUMBER = re.compile(r"\+?(?:[0-9]{1,15}(?:[.,]0{1,2})?|[0-9](?:[.,][0-9]{1,15})?[eE]\+?[01]?[0-9])")
_SUMMARY_ROWS = ("total", "totals", "grand total", "sum")


class TraceError(ValueError):
    """The file cannot be read as a trace. The message names the file, the line and the cause."""


class TraceNode(NamedTuple):
    name: str
    cpu_milli: int
    memory_mib: int
    gpus: int
    gpu_model: str


class TracePod(NamedTuple):
    name: str
    cpu_milli: int
    memory_mib: int
    gpus: int
    # The thousandths of each GPU that the pod uses; below 1000 it shares one.
    gpu_milli: int
    # Empty if any model will do.
    gpu_models: tuple[str, ...]
    # The class of service, in lower case.
    qos: str


def read_nodes(path: Path) -> list[TraceNode]:
    return [
        TraceNode(
            row.name, row.number("cpu_milli"), row.number("memory_mib"), row.number("gpu"), row.cells["model"]
        )
        for row in _rows(path, ("sn", "cpu_milli", "memory_mib", "gpu", "model"))
    ]


def read_pods(path: Path) -> list[TracePod]:
    numbers = ("cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
    pods = []
    for row in _rows(path, ("name", *numbers, "gpu_spec", "qos")):
        cpu_milli, memory_mib, gpus, gpu_milli = map(row.number, numbers)
        models = dict.fromkeys(filter(None, map(str.strip, row.cells["gpu_spec"].split("|"))))
        pods.append(
            TracePod(
                row.name, cpu_milli, memory_mib, gpus, gpu_milli, tuple(models), row.cells["qos"].lower()
            )
        )
    return pods


@dataclass(frozen=True)
class _Row:
    place: str
    name: str
    cells: dict[str, str]

    def number(self, column: str) -> int:
        text = self.cells[column]
        if _WHOLE_NUMBER.fullmatch(text) and (value := Decimal(text.replace(",", "."))) % 1 == 0:
            return int(value)
        raise TraceError(
            f"{self.place}: {column} is {text[:40]!r}; write a whole number in digits, such as 12000"
        )


def _rows(path: Path, columns: tuple[str, ...]) -> Iterator[_Row]:
    """Yield the rows below the header. The first of `columns` holds a name that no two rows share."""
    lines = io.StringIO(_read_text(path), newline=None).readlines()
    header_line, delimiter, header = _find_header(path, lines, columns)
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
    needed = 1 + max(map(header.index, columns))
    seen: dict[str, int] = {}
    line = header_line + 1
    try:
        for raw in reader:
            place, row_line, line = f"{path}, line {line}", line, header_line + reader.line_num + 1
            cells = [cell.strip() for cell in raw]
            if not any(cells) or _column_names(cells) == header:
                continue
            if len(cells) < needed or any(cells[len(header) :]):
                raise TraceError(
                    f"{place}: the header has {len(header)} fields and this row has {len(cells)}"
                )
            by_column = dict(zip(header, cells, strict=False))
            name = by_column[columns[0]]
            if not name:
                raise TraceError(f"{place}: {columns[0]} is empty")
            if name.lower() in _SUMMARY_ROWS:
                continue
            if not name.isprintable():
                raise TraceError(f"{place}: {name[:80]!r} holds characters that cannot be printed")
            if seen.setdefault(name, row_line) != row_line:
                raise TraceError(f"{place}: {name[:80]!r} is on line {seen[name]} too")
            yield _Row(place, name, by_column)
    except csv.Error as error:
        raise TraceError(f"{path}, line {line}: {error}; check the quotes") from None
    if not seen:
        raise TraceError(f"{path} has no rows below its header")


def _find_header(path: Path, lines: list[str], columns: tuple[str, ...]) -> tuple[int, str, list[str]]:
    """Return the line number, delimiter and names of the first row that has every column."""
    missing = list(columns)
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        for delimiter in _DELIMITERS:
            header = _column_names(line.split(delimiter))
            missing = min(missing, [column for column in columns if column not in header], key=len)
            if not missing:
                if repeated := [column for column in columns if header.count(column) > 1]:
                    raise TraceError(f"{path}, line {number}: the header has {repeated[0]} twice")
                return number, delimiter, header
    raise TraceError(f"{path}: found no header row with these columns: {', '.join(missing)}")


def _column_names(cells: list[str]) -> list[str]:
    return ["_".join(re.findall(r"[a-z0-9]+", cell.lower())) for cell in cells]


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > _MAX_BYTES:
        raise TraceError(f"{path} is over the limit of {_MAX_BYTES // 2**20} MiB")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")
