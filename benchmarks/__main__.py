"""Drains the workloads and prints a table for each. Exits with 1 if a check fails, and 2 if it cannot run."""

from benchmarks.drain import Result, drain
from benchmarks.program import in_turns, ratio, read_options, run_main, table
from benchmarks.schedulers import BINDINGS, KUBE_SCHEDULER, MOORAGE, Scheduler, peers
from benchmarks.workloads import WORKLOADS, Workload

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


def main() -> int:
    options = read_options("benchmarks", __doc__, WORKLOADS)
    # Built first, so that missing data shows before minutes are spent.
    workloads = {name: WORKLOADS[name](options.scale) for name in options.workload or WORKLOADS}
    failed = False
    for name, workload in workloads.items():
        entrants = _entrants(name, workload, options.scale, peers(options.peer))
        results: dict[str, list[Result]] = {label: [] for label in entrants}
        for label in in_turns(name, list(entrants), options.runs):
            results[label].append(result := drain(*entrants[label], options.quiet_seconds))
            failed |= bool(result.violations)
        print(report(name, workload, results), flush=True)
    return int(failed)


def _entrants(
    name: str, workload: Workload, scale: float, more: list[Scheduler]
) -> dict[str, tuple[Workload, Scheduler]]:
    """Return the run to be measured, and then those that it is compared with."""
    if workload.baseline:
        plain = WORKLOADS[workload.baseline](scale)
        return {MOORAGE.name: (workload, MOORAGE), f"{MOORAGE.name} on {workload.baseline}": (plain, MOORAGE)}
    # Only there does every pod fit every node.
    ceiling = [BINDINGS] if name == "uniform" else []
    return {each.name: (workload, each) for each in (MOORAGE, KUBE_SCHEDULER, *ceiling, *more)}


def report(name: str, workload: Workload, results: dict[str, list[Result]]) -> str:
    lines = [
        f"\n{name}: {len(workload.pods):,} pods on {len(workload.nodes):,} nodes\n",
        *table("Scheduler", _COLUMNS, results),
        "",
    ]
    (_, ours), *others = results.items()
    for label, theirs in others:
        rate, cpu = ratio(ours, theirs, "pods_per_second"), ratio(ours, theirs, "cpu_ms_per_pod")
        lines.append(
            f"These pods bind at {rate:.0%} of the plain-pod rate, for {cpu:.2f} times the CPU a pod."
            if workload.baseline
            else f"Against {label}: {rate:.2f} times the pods a second, at {cpu:.2f} times the CPU a pod."
        )
    return "\n".join([*lines, workload.note]).rstrip()


if __name__ == "__main__":
    run_main(main)
