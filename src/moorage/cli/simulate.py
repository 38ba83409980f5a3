"""`moorage simulate`: what a configuration would do, before anyone applies it."""

import codecs
import gc
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli.errors import UsageError
from moorage.cli.output import Format, Output, print_json, printable

if TYPE_CHECKING:
    from moorage.lab.simulate.configs import Candidate
    from moorage.lab.simulate.lives import Replay
    from moorage.lab.simulate.scenario import Scenario

_MAX_ERRORS = 10
_MAX_SPEED = 1_000_000


def command(
    nodes: Annotated[Path | None, typer.Option(metavar="F", help="A trace's nodes, as CSV.")] = None,
    pods: Annotated[Path | None, typer.Option(metavar="F", help="A trace's pods, as CSV.")] = None,
    snapshot: Annotated[
        list[str] | None,
        typer.Option(metavar="F", help="Instead of a trace: kubectl get pods,nodes -A -o json; - for stdin."),
    ] = None,
    config: Annotated[
        list[Path] | None,
        typer.Option(metavar="F", help="A queues.yaml or its ConfigMap; two to compare. Else no limits."),
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="F", help="Also write a page with plots.")] = None,
    speed: Annotated[
        float, typer.Option(metavar="N", help="A trace's pods arrive N times as fast, and run as long.")
    ] = 1,
    share_gpus: Annotated[
        bool, typer.Option("--share-gpus", help="Count a trace's GPUs in thousandths, by gpu_milli.")
    ] = False,
    scheduler_name: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="In a snapshot, take over this scheduler's pods.")
    ] = None,
    output: Output = Format.TEXT,
) -> None:
    """Run the scheduler in virtual time on a trace or a snapshot, and report what a config would do.

    Exits with 0 after a run, 1 if a config is invalid, and 2 if an input cannot be read.
    """
    import msgspec

    from moorage.lab.simulate.report import report
    from moorage.lab.simulate.scenario import InputError, read_trace
    from moorage.lab.traces import TraceError

    files = [file for file in (nodes, pods) if file is not None]
    snapshots = _snapshots(snapshot or [], files)
    if snapshots and (share_gpus or speed != 1):
        raise UsageError("--speed and --share-gpus are for a trace, not a snapshot")
    if scheduler_name and not snapshots:
        raise UsageError("--scheduler-name is for a snapshot, not a trace")
    if not 1 / _MAX_SPEED <= speed <= _MAX_SPEED:
        raise UsageError(f"--speed is {speed}; write a number from {1 / _MAX_SPEED:f} to {_MAX_SPEED:,}")
    if html is not None:
        _check_writable(html, [*files, *map(Path, snapshots), *(config or ())])
    try:
        configs = _read_configs(config or [])
        if snapshots:
            from moorage.lab.simulate.snapshot import read_snapshot

            scenario = read_snapshot(snapshots, scheduler_name or (), queues_known=bool(config))
        else:
            scenario = read_trace(*files, shares=share_gpus, speed=speed)
    except (InputError, TraceError) as error:
        raise UsageError(printable(str(error))) from None

    replays = _replay_all(scenario, configs)
    figures = report(scenario, configs, replays)
    # The page comes first, since a reader such as `head` may close stdout.
    if html is not None:
        from moorage.cli.simulate_page import page

        try:
            html.write_text(page(figures, replays), "utf-8", "backslashreplace")
        except OSError as error:
            raise UsageError(printable(f"cannot write {html}: {error.strerror}")) from None
    if output is Format.JSON:
        print_json(msgspec.to_builtins(figures))
    else:
        from moorage.cli.simulate_text import print_report

        print_report(figures)


def _snapshots(given: list[str], files: list[Path]) -> list[str]:
    """`kubectl get nodes -o json` and `kubectl get pods -A -o json` may be given as --nodes and --pods."""
    if given and files:
        raise UsageError("give either --snapshot, or --nodes and --pods")
    if not given and len(files) < 2:
        raise UsageError("give a trace with --nodes and --pods, or a cluster with --snapshot")
    saved = [str(file) for file in files if _is_json(file)]
    if len(saved) == 1:
        raise UsageError(printable(f"{saved[0]} is JSON, so give it as --snapshot, or give two CSV files"))
    return list(dict.fromkeys(given or saved))


def _is_json(file: Path) -> bool:
    try:
        # What is read from a pipe is gone.
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            start = stream.read(64)
    except OSError:
        return False
    return start.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16 + b"\0 \t\r\n").startswith(b"{")


def _check_writable(page: Path, inputs: list[Path]) -> None:
    """Before the run, which may be long."""
    try:
        if page.is_dir() or not page.parent.is_dir():
            why = "it is a directory" if page.is_dir() else f"there is no directory {page.parent}"
        elif page.exists() and any(each.exists() and page.samefile(each) for each in inputs):
            why = "it is one of the inputs"
        else:
            return
    except OSError as error:
        why = str(error.strerror)
    raise UsageError(printable(f"cannot write {page}: {why}"))


def _read_configs(paths: list[Path]) -> list["Candidate"]:
    from moorage.lab.simulate.configs import InvalidConfigError, no_limits, read_config

    if len(paths) > 2:
        raise UsageError("give --config once, or twice to compare")
    try:
        return [read_config(path) for path in paths] or [no_limits()]
    except InvalidConfigError as error:
        for line in (*error.lines[:_MAX_ERRORS], f"{error}; `moorage check` lists every finding"):
            print(printable(line), file=sys.stderr)
        raise typer.Exit(1) from None


def _replay_all(scenario: "Scenario", configs: Sequence["Candidate"]) -> list["Replay"]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    from moorage.lab.simulate.replay import replay

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    hidden = sys.stderr is None or not sys.stderr.isatty()
    bar = Progress(
        *columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True, disable=hidden
    )
    with bar, ExitStack() as stack:
        # A run keeps most of what it makes, so frequent collections find nothing.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(100_000)

        def run(config: "Candidate") -> "Replay":
            task = bar.add_task(printable(Path(config.name).name[:30]), total=scenario.pods)
            return replay(scenario, config, lambda done: bar.update(task, completed=done))

        return [run(config) for config in configs]
