"""The geometry of a simulation's plots. The page's template draws it as SVG."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import ceil, floor, inf, log2, log10
from typing import NamedTuple

import numpy as np

from moorage.cli.simulate_tables import span
from moorage.cli.terminal import human
from moorage.lab.simulate.lives import Life, Replay, Stint
from moorage.lab.simulate.report import usage, waits
from moorage.lab.simulate.usage import Floats, Level

# The area that is drawn on, in a view box of 540 by 180.
LEFT, RIGHT, TOP, BOTTOM = 56, 516, 12, 150
_PARTS = 230
_COLOURS = 7
_OTHERS = "other queues"
_TIME_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_DAY = 86_400


class Series(NamedTuple):
    name: str
    # Its classes in the page's style sheet.
    style: str
    points: str


class Plot(NamedTuple):
    title: str
    caption: str
    series: list[Series]
    # Each tick's place and label.
    xs: list[tuple[float, str]]
    ys: list[tuple[float, str]]


class _Axis(NamedTuple):
    top: float
    step: float
    label: Callable[[float], str]

    def ticks(self, start: int, end: int) -> list[tuple[float, str]]:
        values = (self.step * number for number in range(floor(self.top / self.step + 1e-9) + 1))
        return [(round(start + (end - start) * it / self.top, 1), self.label(it)) for it in values]


def wait_curves(replays: Sequence[Replay], labels: Sequence[str]) -> Plot:
    """Pods that never ran count too, so a config cannot look good by turning them away."""
    times = [waits(replay.lives) for replay in replays]
    x = _time_axis(max((each[-1] for each in times if each), default=0) or 60)
    y = _Axis(100, 25, lambda share: f"{share:.0f}%")
    edges, series = np.linspace(0, x.top, _PARTS + 1), []
    for number, (label, replay, each) in enumerate(zip(labels, replays, times, strict=True)):
        shares = np.searchsorted(each, edges, "right") * 100 / len(replay.lives)
        series.append(Series(label, f"line run{number}", _points(edges, shares, x, y)))
    caption = "Of all pods, those that had a node after waiting this long. Higher is better."
    return _plot("How long pods wait", caption, series, x, y)


def backlog(replays: Sequence[Replay], labels: Sequence[str]) -> Plot:
    x = _run_axis(replays)
    levels = [_waiting(replay).means(x.top, _PARTS) for replay in replays]
    y = _amount_axis("pods", max(each.max() for each in levels))
    series = [
        Series(label, f"line run{number}", _points(*_steps(each, x), x, y))
        for number, (label, each) in enumerate(zip(labels, levels, strict=True))
    ]
    return _plot("Pods waiting over time", _averaged(x), series, x, y)


def usage_over_time(replays: Sequence[Replay], labels: Sequence[str], resource: str) -> list[Plot]:
    """Return a plot for each run, on the same axes and with the same colour for a queue."""
    x = _run_axis(replays)
    levels = [_by_queue(replay, resource, x.top) for replay in replays]
    busiest, none = _busiest(replays), np.zeros(_PARTS)
    y = _amount_axis(resource, max(sum(each.values(), none).max() for each in levels))
    plots = []
    for label, level in zip(labels, levels, strict=True):
        bands = [(path, f"queue{n}", level.pop(path)) for n, path in enumerate(busiest) if path in level]
        bands += [(_OTHERS, "others", sum(level.values(), none))] if level else []
        floor_, series = none, []
        for name, style, amounts in bands:
            (times, below), (_, above) = _steps(floor_, x), _steps(floor_ := floor_ + amounts, x)
            outline = _points(np.append(times, times[::-1]), np.append(above, below[::-1]), x, y)
            series.append(Series(name, f"area {style}", outline))
        title = f"Use of {resource} over time" + f" under {label}" * (len(replays) > 1)
        plots.append(_plot(title, _averaged(x), series, x, y))
    return plots


def _busiest(replays: Sequence[Replay]) -> list[str]:
    """The queues that get a colour of their own, by the time that their pods ran."""
    seconds: dict[str, float] = defaultdict(float)
    for replay in replays:
        for _, stint in _stays(replay):
            seconds[stint.queue] += (replay.seconds if stint.end is None else stint.end) - stint.start
    return sorted(seconds, key=lambda path: (-seconds[path], path))[:_COLOURS]


def _stays(replay: Replay) -> Iterable[tuple[Life, Stint]]:
    return ((life, stint) for life in replay.lives for stint in life.stints)


def _by_queue(replay: Replay, resource: str, seconds: float) -> dict[str, Floats]:
    stays = defaultdict(list)
    for life, stint in _stays(replay):
        stays[stint.queue].append((life, stint))
    levels = {path: usage(each).get(resource) for path, each in stays.items()}
    return {path: level.means(seconds, _PARTS) for path, level in levels.items() if level}


def _waiting(replay: Replay) -> Level:
    verdicts = filter(None, (life.verdict for life in replay.lives))
    unplaced = [(it.asked, inf if it.failed is None else it.failed, 1) for it in verdicts]
    return Level([*((stint.asked, stint.start, 1) for _, stint in _stays(replay)), *unplaced])


def _averaged(x: _Axis) -> str:
    return f"Each step is the mean over {span(x.top / _PARTS)}."


def _run_axis(replays: Sequence[Replay]) -> _Axis:
    return _time_axis(max(replay.seconds for replay in replays) or 60)


def _time_axis(seconds: float) -> _Axis:
    step = next((it for it in _TIME_STEPS if it * 6 >= seconds), None) or _DAY * _round_up(seconds / 6 / _DAY)
    return _Axis(max(seconds, step), step, lambda value: span(value) if value else "0")


def _amount_axis(resource: str, peak: float) -> _Axis:
    """Bytes get ticks at powers of two."""
    binary = human(resource, 1024).endswith("i")
    step = 2 ** ceil(log2(max(1, peak / 4))) if binary else _round_up(peak / 4)
    return _Axis(step * max(1, ceil(peak / step - 1e-6)), step, lambda value: human(resource, round(value)))


def _round_up(value: float) -> int:
    """To 1, 2, 5, 10, 20 and so on."""
    power: int = 10 ** floor(log10(max(1, value)))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= value)


def _steps(means: Floats, x: _Axis) -> tuple[Floats, Floats]:
    return np.linspace(0, x.top, len(means) + 1).repeat(2)[1:-1], means.repeat(2)


def _points(xs: Floats, ys: Floats, x: _Axis, y: _Axis) -> str:
    across, up = LEFT + xs / x.top * (RIGHT - LEFT), (BOTTOM - ys / y.top * (BOTTOM - TOP)).round(1)
    # The inner points of a level stretch add nothing.
    needed = (np.diff(up, prepend=inf) != 0) | (np.diff(up, append=inf) != 0)
    needed |= across == across.max()
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(across[needed], up[needed], strict=True))


def _plot(title: str, caption: str, series: list[Series], x: _Axis, y: _Axis) -> Plot:
    return Plot(title, caption, series, x.ticks(LEFT, RIGHT), y.ticks(BOTTOM, TOP))
