"""Runs the workloads and prints a table. Exits with 1 if a check fails, and 2 if it cannot run."""

import argparse
import os
import platform
import sys
from statistics import median

from benchmarks.drain import Result, drain
from benchmarks.schedulers import KUBE_SCHEDULER, MOORAGE, Scheduler
from benchmarks.workloads import WORKLOADS, Workload
from moorage.lab.controlplane import ControlPlaneError
from moorage.lab.kube import KubeError
from moorage.lab.traces import TraceError

_COLUMNS = (
    ("Bound", "bound", ",.0f"),
    ("Reserved", "reservations", ".0f"),
    ("Seconds", "seconds", ".2f"),
    ("Pods/s", "pods_per_second", ",.0f"),
    ("CPU ms/pod", "cpu_ms_per_pod", ".2f"),
    ("Peak MiB", "peak_mib", ".0f"),
    ("Start-up s", "startup_seconds", ".1f"),
    ("Start-up CPU s", "startup_cpu_seconds", ".1f"),
)
_VIOLATIONS_SHOWN = 10


def main() -> int:
    options = _options()
    # Built first, so that missing data shows before minutes are spent.
    workloads = {name: WORKLOADS[name](options.scale) for name in options.workload or WORKLOADS}
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}", flush=True)
    failed = False
    for name, workload in workloads.items():
        entrants = _entrants(workload, options.scale)
        results: dict[str, list[Result]] = {label: [] for label in entrants}
        for run in range(options.runs):
            # They take turns to go first, so that a drift in the machine's speed favours neither.
            for label in reversed(entrants) if run % 2 else entrants:
                print(f"{name}: {label}, run {run + 1} of {options.runs}", file=sys.stderr)
                result = drain(*entrants[label], options.quiet_seconds)
                results[label].append(result)
                failed |= bool(result.violations)
        print(report(name, workload, results), flush=True)
    return int(failed)


def _entrants(workload: Workload, scale: float) -> dict[str, tuple[Workload, Scheduler]]:
    """Return the run to be measured, and then the one that it is compared with."""
    if workload.baseline:
        other = {f"{MOORAGE.name} on {workload.baseline}": (WORKLOADS[workload.baseline](scale), MOORAGE)}
    else:
        other = {KUBE_SCHEDULER.name: (workload, KUBE_SCHEDULER)}
    return {MOORAGE.name: (workload, MOORAGE), **other}


def report(name: str, workload: Workload, results: dict[str, list[Result]]) -> str:
    """Write a Markdown table of medians, with the range wherever the runs differ."""
    rows = [["Scheduler", *(title for title, _, _ in _COLUMNS), "Checks"]]
    failures = []
    for scheduler, runs in results.items():
        found = [f"{scheduler}: {violation}" for run in runs for violation in run.violations]
        cells = [_summary([getattr(run, field) for run in runs], style) for _, field, style in _COLUMNS]
        rows.append([scheduler, *cells, f"{len(found)} FAILED" if found else "passed"])
        failures += found[:_VIOLATIONS_SHOWN]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    table = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]

    def ratio(field: str) -> float:
        ours, theirs = (median(getattr(run, field) for run in runs) for runs in results.values())
        return float(ours / theirs) if theirs else float("nan")

    rate, cpu = ratio("pods_per_second"), ratio("cpu_ms_per_pod")
    lines = [
        f"\n{name}: {len(workload.pods):,} pods on {len(workload.nodes):,} nodes\n",
        *table,
        f"\nThese pods bind at {rate:.0%} of the plain-pod rate, for {cpu:.2f} times the CPU a pod."
        if workload.baseline
        else f"\nMoorage has {rate:.2f} times kube-scheduler's pods a second, "
        f"at {cpu:.2f} times its CPU a pod.",
        workload.note,
        *failures,
    ]
    return "\n".join(filter(None, lines))


def _summary(values: list[float], style: str) -> str:
    low, middle, high = (format(pick(values), style) for pick in (min, median, max))
    return middle if low == high else f"{middle} ({low}-{high})"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--workload", action="append", choices=WORKLOADS, help="run only this; may be repeated"
    )
    parser.add_argument("--runs", type=int, default=1, help="runs of each scheduler (default: 1)")
    parser.add_argument("--scale", type=float, default=1, help="share of the nodes and pods (default: 1)")
    parser.add_argument(
        "--quiet-seconds", type=float, default=10, help="time without a bind that ends a run (default: 10)"
    )
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not 0.002 <= options.scale <= 1:
        parser.error("--scale must be from 0.002 to 1")
    if not 0 < options.quiet_seconds <= 3600:
        parser.error("--quiet-seconds must be above 0 and at most 3600")
    if sys.platform != "linux":
        parser.error("the benchmark reads CPU time and memory in ways that only Linux offers")
    return options


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ControlPlaneError, KubeError, TraceError) as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
