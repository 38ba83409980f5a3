"""Reads lists of nodes and pods: Alibaba's GPU cluster trace, or the columns in docs/simulate.md."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import ceil
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from moorage.lab.cells import Decimals, is_date, signed, whole
from moorage.lab.sheets import Layout, Row, Sheet, SheetError
from moorage.model.syntax import is_dns_label

TraceError = SheetError

MAX_NODES = 20_000
MAX_PODS = 500_000
MAX_GANG = 5000
_MAX_GPUS = 1024
_MIB = 2**20
# The years 2000 to 2069.
_SERIAL_DATES = (36_526, 62_094)

_SIZES = {"count": ("replicas",), "cpu": ("cpus", "cores"), "cpu_milli": (), "memory": (), "memory_mib": ()}
_NODES = Layout(
    {"name": ("sn", "node"), **_SIZES, "gpu": ("gpus",), "gpu_model": ("model",), "max_pods": ("pods",)},
    required=(("name",), ("cpu", "cpu_milli"), ("memory", "memory_mib")),
    max_rows=MAX_NODES,
)
_PODS = Layout(
    {
        "name": ("pod",),
        **_SIZES,
        "gpu": ("gpus", "num_gpu"),
        "gpu_model": ("gpu_spec",),
        "submit": ("submit_time", "creation_time"),
        "application": ("app", "application_id"),
        "groups": ("group",),
        **dict.fromkeys(("gpu_milli", "duration", "scheduled_time", "deletion_time", "pod_phase"), ()),
        **dict.fromkeys(("queue", "qos", "namespace", "user", "priority"), ()),
        **dict.fromkeys(("gang_size", "gang_style", "gang_timeout"), ()),
    },
    required=(("name",), ("cpu", "cpu_milli")),
    max_rows=MAX_PODS,
    vital=("memory", "memory_mib", "gpu_milli", "qos", "submit", "duration"),
)
_RIVALS = (("cpu", "cpu_milli"), ("memory", "memory_mib"), ("duration", "deletion_time"))


class TraceNode(NamedTuple):
    name: str
    cpu_milli: int
    memory: int
    gpus: int
    gpu_model: str
    max_pods: int = 110


class Gang(NamedTuple):
    size: int
    # Empty and 0 leave them to the scheduler.
    style: str = ""
    timeout: int = 0


class TracePod(NamedTuple):
    name: str
    cpu_milli: int
    memory: int
    gpus: int
    # The thousandths of each GPU that the pod uses; below 1000 it shares one.
    gpu_milli: int
    # Empty if any model will do.
    gpu_models: tuple[str, ...]
    # The class of service, in lower case.
    qos: str
    submit: float = 0.0
    # None if it never ends.
    duration: float | None = None
    queue: str = ""
    namespace: str = "default"
    user: str = ""
    groups: tuple[str, ...] = ()
    application: str = ""
    priority: int = 0
    gang: Gang | None = None


T = TypeVar("T", TraceNode, TracePod)


class Trace(NamedTuple, Generic[T]):
    rows: list[T]
    # What was passed over or assumed, in sentences.
    notes: list[str]


def read_nodes(path: Path) -> Trace[TraceNode]:
    sheet = _open(path, _NODES)
    decimals, counted = Decimals(sheet.delimiter), []
    for row in sheet.rows():
        node = TraceNode(
            row.name,
            *_cpu_and_memory(row, decimals),
            row.read("gpu", partial(whole, most=_MAX_GPUS), 0),
            row.cells.get("gpu_model", ""),
            row.read("max_pods", partial(whole, most=MAX_PODS), 110),
        )
        counted.append((row.line, node, row.read("count", _positive, 1)))
    return Trace(_multiplied(sheet, counted, MAX_NODES, "nodes"), list(_passed_over(sheet, "node")))


def read_pods(path: Path) -> Trace[TracePod]:
    sheet = _open(path, _PODS)
    if "gpu_milli" in sheet.titles and "gpu" not in sheet.titles:
        raise TraceError(f"{path} has gpu_milli, so its header needs this column too: num_gpu")
    decimals, counted, unscheduled = Decimals(sheet.delimiter), [], 0
    dated: bool | None = None
    for row in sheet.rows():
        counted.append((row.line, _pod(row, decimals), row.read("count", _positive, 0)))
        unscheduled += "deletion_time" in row.cells and "scheduled_time" not in row.cells
        for column in ("submit", "scheduled_time", "deletion_time"):
            if column in row.cells:
                before, dated = dated, is_date(row.cells[column])
                if before not in (None, dated):
                    raise row.error(f"{sheet.titles[column]} mixes dates and seconds; use one or the other")
    _refuse_serial_dates(sheet, counted)
    pods = _multiplied(sheet, _with_gangs_filled(sheet, counted), MAX_PODS, "pods")
    notes = list(_passed_over(sheet, "pod"))
    if lines := sorted(_dissenting(counted)):
        notes.append(
            f"Rows of one application differ in queue, user or groups ({_lines(lines)}). "
            "All its pods go by the one that is submitted first."
        )
    if "pod_phase" in sheet.titles:
        notes.append("pod_phase is passed over: every pod is submitted, whatever became of it in the trace.")
    if sheet.titles.keys().isdisjoint(("memory", "memory_mib")):
        notes.append("The pod list has no memory column, so pods ask for none.")
    if "submit" not in sheet.titles:
        notes.append("The pod list has no submit column, so all pods arrive at once.")
    if unscheduled:
        notes.append(
            f"Pods with no scheduled_time ({unscheduled:,}) last as long as they existed in the trace."
        )
    if endless := sum(pod.duration is None for pod in pods):
        notes.append(f"Pods with no duration or deletion_time ({endless:,}) never end.")
    return Trace(pods, notes)


def _refuse_serial_dates(sheet: Sheet, counted: list[tuple[int, TracePod, int]]) -> None:
    """A spreadsheet that loses a date's format saves it as days since 1900, with many decimals."""
    times = {pod.submit: line for line, pod, _ in counted}
    if all(_SERIAL_DATES[0] <= time <= _SERIAL_DATES[1] for time in times):
        for time, line in times.items():
            if time != round(time, 3):
                cause = f"{sheet.titles['submit']} is {time}, which looks like a spreadsheet's day number"
                raise sheet.error(line, f"{cause}; write a date such as 2026-03-31 14:05:00, or seconds")


def _open(path: Path, layout: Layout) -> Sheet:
    sheet = Sheet(path, layout)
    for one, other in _RIVALS:
        if one in sheet.titles and other in sheet.titles:
            raise TraceError(f"{path} has both {one} and {other}; keep one")
    return sheet


def _passed_over(sheet: Sheet, what: str) -> Iterator[str]:
    if sheet.unknown:
        names = ", ".join(title[:60] for title in sheet.unknown)
        yield f"These columns of the {what} list are unknown and have no effect: {names}."
    if sheet.totals:
        yield f"Rows of the {what} list that are named as totals ({_lines(sheet.totals)}) are left out."
    if sheet.short:
        yield f"Rows of the {what} list that stop early ({_lines(sheet.short)}) are read with the rest empty."


def _lines(lines: list[int]) -> str:
    return f"line {lines[0]}" + (f" and {len(lines) - 1:,} more" if lines[1:] else "")


def _cpu_and_memory(row: Row, decimals: Decimals) -> tuple[int, int]:
    for column in ("cpu", "cpu_milli", "memory", "memory_mib"):
        if column in row.sheet.titles and column not in row.cells:
            raise row.error(f"{row.sheet.titles[column]} is empty; write 0 for none")
    return (
        row.read("cpu", decimals.thousandths, 0) or row.read("cpu_milli", whole, 0),
        row.read("memory", decimals.size, 0) or row.read("memory_mib", partial(whole, most=2**30), 0) * _MIB,
    )


def _pod(row: Row, decimals: Decimals) -> TracePod:
    text, gpus = row.cells.get, row.read("gpu", partial(whole, most=_MAX_GPUS), 0)
    if "submit" in row.sheet.titles and "submit" not in row.cells:
        raise row.error(f"{row.sheet.titles['submit']} is empty")
    submit, qos = row.read("submit", decimals.moment, 0.0), text("qos", "").lower()
    # Alibaba's trace has neither queues nor namespaces, so its classes of service stand for both.
    by_class = "-".join(re.findall("[a-z0-9]+", qos))
    return TracePod(
        row.name,
        *_cpu_and_memory(row, decimals),
        gpus,
        row.read("gpu_milli", partial(whole, most=1000), 1000 if gpus else 0),
        _listed(text("gpu_model", "")),
        qos,
        submit,
        _duration(row, decimals.moment, submit) if "deletion_time" in row.cells else _stated(row, decimals),
        text("queue") or (f"root.{by_class}" if by_class else ""),
        row.read("namespace", _namespace, by_class or "default"),
        text("user", ""),
        _listed(text("groups", "")),
        text("application", row.name),
        row.read("priority", signed, 0),
        _gang(row, decimals),
    )


def _duration(row: Row, moment: Callable[[str], float], submit: float) -> float:
    duration = row.read("deletion_time", moment, 0.0) - row.read("scheduled_time", moment, submit)
    if duration < 0:
        raise row.error("deletion_time is before the pod was created or scheduled")
    return duration


def _stated(row: Row, decimals: Decimals) -> float | None:
    if "duration" in row.sheet.titles and "duration" not in row.cells:
        raise row.error("duration is empty; write seconds, or `forever`")
    forever = row.cells.get("duration", "").lower() == "forever"
    return None if forever else row.read("duration", decimals.seconds, None)


def _gang(row: Row, decimals: Decimals) -> Gang | None:
    size = row.read("gang_size", partial(whole, most=MAX_GANG), 0)
    style, timeout = row.read("gang_style", _style, ""), row.read("gang_timeout", decimals.seconds, 0.0)
    return Gang(size, style, ceil(timeout)) if size > 1 else None


def _with_gangs_filled(
    sheet: Sheet, counted: list[tuple[int, TracePod, int]]
) -> list[tuple[int, TracePod, int]]:
    """A gang that has one row and no count has as many pods as it needs."""
    filled = [(line, pod, count or 1) for line, pod, count in counted]
    for first, *others in _by_application(counted):
        line, pod, count = counted[first]
        for other_line, other, _ in map(counted.__getitem__, others):
            if other.gang != pod.gang:
                cause = f"the gang columns differ from line {line} of this application"
                raise sheet.error(other_line, f"{cause}; repeat them in each of its rows")
        if pod.gang is None:
            continue
        if not others and not count:
            filled[first] = line, pod, pod.gang.size
        if (pods := sum(filled[index][2] for index in (first, *others))) < pod.gang.size:
            raise sheet.error(
                line, f"gang_size is {pod.gang.size}, but the gang's rows add up to {pods} pods"
            )
    return filled


def _by_application(counted: list[tuple[int, TracePod, int]]) -> Iterable[list[int]]:
    apps: dict[tuple[str, str], list[int]] = {}
    for index, (_, pod, _) in enumerate(counted):
        apps.setdefault((pod.namespace, pod.application), []).append(index)
    return apps.values()


def _dissenting(counted: list[tuple[int, TracePod, int]]) -> Iterator[int]:
    """Yield the lines that name another queue, user or groups than their application's first row."""
    for first, *others in _by_application(counted):
        one = counted[first][1]
        for line, pod, _ in map(counted.__getitem__, others):
            if (pod.queue.lower(), pod.user, pod.groups) != (one.queue.lower(), one.user, one.groups):
                yield line


def _multiplied(sheet: Sheet, counted: list[tuple[int, T, int]], most: int, what: str) -> list[T]:
    total = 0
    for line, _, count in counted:
        if (total := total + count) > most:
            raise sheet.error(line, f"this row takes the list over the limit of {most:,} {what}")
    lines, rows = {row.name: line for line, row, count in counted if count == 1}, []
    for line, row, count in counted:
        if count == 1:
            rows.append(row)
            continue
        digits = len(str(count - 1))
        for name in (f"{row.name}-{number:0{digits}}" for number in range(count)):
            if lines.setdefault(name, line) != line:
                raise sheet.error(line, f"its count makes {name[:80]!r}, which line {lines[name]} has too")
            rows.append(row._replace(name=name))
    return rows


def _positive(text: str) -> int:
    if count := whole(text):
        return count
    raise ValueError("write 1 or more")


def _listed(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, re.split("[|,;]", text))))) if text else ()


def _namespace(text: str) -> str:
    if is_dns_label(text.lower()):
        return text.lower()
    raise ValueError("write up to 63 letters, digits and hyphens")


def _style(text: str) -> str:
    if text.capitalize() in ("Soft", "Hard"):
        return text.capitalize()
    raise ValueError("write Soft or Hard")
