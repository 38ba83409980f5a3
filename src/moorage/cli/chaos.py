"""`moorage chaos`: inject faults and check the oracles."""

import os
import shlex
import signal
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from moorage.cli.errors import UsageError
from moorage.cli.output import Format, Output, print_json, print_text, printable
from moorage.model.words import counted

if TYPE_CHECKING:
    from moorage.lab.chaos.results import RunResult, Summary

DEFAULT_RUNS = 100
_SHOWN_FAILURES = 5
_SHOWN_VIOLATIONS = 5


def command(
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="The first seed; else 0.")] = None,
    runs: Annotated[
        int | None,
        typer.Option(min=1, max=10**9, metavar="N", help=f"{DEFAULT_RUNS}, or with --seed or --live, 1."),
    ] = None,
    scenario: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="control, refused-binds, node-flaps, everything, constraints, kueue or spark.",
        ),
    ] = "everything",
    live: Annotated[bool, typer.Option("--live", help="Use a real API server, started for the run.")] = False,
    scheduler_command: Annotated[
        str | None,
        typer.Option(
            metavar="CMD", help="With --live, test this scheduler. It must serve YuniKorn's REST API."
        ),
    ] = None,
    scheduler_url: Annotated[
        str | None,
        typer.Option(metavar="U", help="Where that scheduler serves, if it cannot be told. Loopback only."),
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes; else one a core.")] = None,
    output: Output = Format.TEXT,
) -> None:
    """Inject faults into a cluster, and check that the scheduler's books still match it."""
    import msgspec

    from moorage.lab.chaos.results import summarise
    from moorage.lab.chaos.scenarios import CONSTRAINTS, KUEUE, SCENARIOS, SPARK

    if scenario not in SCENARIOS:
        raise UsageError(f"there is no scenario {scenario!r}; choose from {', '.join(SCENARIOS)}")
    if scheduler_command is not None and not live:
        raise UsageError("--scheduler-command needs --live")
    if scheduler_url is not None and scheduler_command is None:
        raise UsageError("--scheduler-url needs --scheduler-command: a live run starts its own scheduler")
    if live and scenario in (CONSTRAINTS, KUEUE, SPARK):
        raise UsageError(f"the scenario {scenario} runs only in the simulator; leave out --live")
    if live and jobs not in (None, 1):
        raise UsageError("live runs go one at a time; leave out --jobs")
    seeds = range(seed or 0, (seed or 0) + (runs or (1 if live or seed is not None else DEFAULT_RUNS)))
    if live:
        summary = _run_live(seeds, scenario, scheduler_command, scheduler_url)
    else:
        from moorage.lab.chaos import batch, run

        results = batch.run_all(seeds, scenario, jobs or os.cpu_count() or 1)
        summary = summarise(_with_progress(results, len(seeds)), run.oracles_of(scenario))

    flags = ["--scenario", scenario, *["--live"] * live]
    flags += ["--scheduler-command", scheduler_command] if scheduler_command else []
    flags += ["--scheduler-url", scheduler_url] if scheduler_url else []
    replay = {
        each.seed: shlex.join(["moorage", "chaos", "--seed", str(each.seed), *flags])
        for each in summary.failures
    }
    if output is Format.JSON:
        report = {"scenario": scenario, "seed": seeds.start, "live": live, **msgspec.to_builtins(summary)}
        report["failures"] = [{**each, "replay": replay[each["seed"]]} for each in report["failures"]]
        print_json(report)
    else:
        print_text("\n".join(_lines(summary, replay)))
    raise typer.Exit(1 if summary.failures else 0)


def _run_live(seeds: range, scenario: str, scheduler_command: str | None, url: str | None) -> "Summary":
    from moorage.lab.chaos import live
    from moorage.lab.chaos.results import summarise
    from moorage.lab.controlplane import ControlPlaneError
    from moorage.lab.kube import KubeError

    try:
        launch = live.Launch.parse(scheduler_command, url)
    except ValueError as error:
        raise UsageError(str(error)) from None
    # Unwind as Ctrl-C does, so that the cluster's folder goes too.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)

    def run(seed: int) -> "RunResult":
        began = time.monotonic()

        def say(text: str) -> None:
            typer.echo(f"Seed {seed}, {time.monotonic() - began:2.0f} s: {text}", err=True)

        return live.run(seed, scenario, launch, say)

    try:
        return summarise(map(run, seeds), live.ORACLES)
    except (ControlPlaneError, KubeError) as error:
        # It may quote another program's log.
        raise UsageError("\n".join(map(printable, str(error).split("\n")))) from None


def _with_progress(results: Iterator["RunResult"], total: int) -> Iterator["RunResult"]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console, failed = Console(stderr=True), 0
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("0 failed", total=total)
        for done, result in enumerate(results, 1):
            failed += bool(result.failures)
            if result.failures and total > 1 and failed <= _SHOWN_FAILURES:
                console.print(f"Seed {result.seed} failed")
            progress.update(task, advance=1, description=f"{failed} failed")
            if not console.is_terminal and done % max(50, total // 10) == 0:
                typer.echo(f"{done} of {total} runs, {failed} failed", err=True)
            yield result


def _lines(summary: "Summary", replay: dict[int, str]) -> Iterator[str]:
    if summary.faults:
        yield f"{'Fault':<22}{'Fired':>9}"
        yield from (f"{name:<22}{count:>9,}" for name, count in summary.faults.items())
        yield ""
    yield f"{'Oracle':<16}{'Result':<16}Claim"
    for name, standing in summary.oracles.items():
        result = "passed" if standing.passed else "not judged"
        if standing.failed or standing.not_observable:
            result = f"FAILED in {standing.failed}" if standing.failed else "not observable"
        yield f"{name:<16}{result:<16}{standing.claim}" + f" ({standing.note})" * bool(standing.note)
    for failure in summary.failures[:_SHOWN_FAILURES]:
        yield f"\nSeed {failure.seed} failed. Replay it with: {replay[failure.seed]}"
        for verdict in failure.failures:
            messages = [each.message for each in verdict.violations[:_SHOWN_VIOLATIONS]] or [verdict.note]
            yield from (f"  {verdict.oracle}: {printable(message)}" for message in messages)
        yield from (f"  {printable(line)}" for line in failure.trace)
    if others := summary.failures[_SHOWN_FAILURES:]:
        yield f"\nOther failing seeds: {', '.join(str(each.seed) for each in others[:50])}"
    yield f"\n{counted(summary.runs, 'run')}, {summary.failed_runs:,} failed. Digest {summary.digest[:16]}"
