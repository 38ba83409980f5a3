"""Times the scheduler alone, at the largest size that Kubernetes supports and at a tenth of it."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from sys import getallocatedblocks

from benchmarks.large import Size
from benchmarks.meters import peak_mib, resident_mib
from benchmarks.program import in_turns, markdown, read_options, run_main, summary
from benchmarks.tenants import ARRIVALS, Cluster
from moorage.runtime.garbage import collect_in_short_pauses
from moorage.scheduler.controller import PODS

Figures = dict[str, float]


def placing(size: Size, blocked_share: float = 0, *, single: bool = False) -> Figures:
    """The last fifth of the pods arrive and are placed."""
    new, blocked = size.pods // 5, round(size.pods * blocked_share)
    cluster = Cluster(size, size.pods - new - blocked, blocked, single=single)
    rig = cluster.rig
    cluster.start()
    rig.run()
    rig.reset()
    cluster.submit(new)
    assert rig.binds == new, (rig.binds, new)
    figures = {
        "Placements a second in decide": new / rig.seconds["decide"],
        "The same with events and outcomes": new / rig.seconds.total(),
    }
    # A health check falls due.
    rig.now += 60
    rig.run()
    return figures | {"Longest step, ms": 1000 * rig.longest, "Peak MiB": peak_mib()}


def starting(size: Size) -> Figures:
    """A cold start with one pod in a hundred waiting, two reloads, and a relist of changed pods."""
    empty = resident_mib()
    cluster = Cluster(size, size.pods - size.pods // 100)
    rig, cluster.created = cluster.rig, size.pods
    cluster.start()
    rig.run(lambda: rig.binds)
    seconds = rig.seconds.total()
    rig.run()
    figures = {
        "Cold start, s": seconds,
        "Cold start, microseconds a pod": 1e6 * seconds / size.pods,
        "Bytes a pod": (resident_mib() - empty) * 2**20 / size.pods,
        "Peak MiB": peak_mib(),
    }
    for name, change in (
        ("Reload of limits", lambda: cluster.reconfigure(cores=19_000)),
        ("Reload of rules", lambda: cluster.reconfigure(rules=("user", "provided"))),
        ("Relist", lambda: (rig.list(PODS, cluster.pods()), rig.run())),
    ):
        rig.reset()
        change()
        figures |= {f"{name}, s": rig.seconds.total(), f"{name}: longest step, ms": 1000 * rig.longest}
        figures[f"{name}: peak MiB"] = peak_mib()
    return figures


def churning(size: Size) -> Figures:
    """The oldest pods leave as new ones come, until a million have passed through at full size."""
    cluster, total = Cluster(size, size.pods), size.pods * 20 // 3
    rig, figures = cluster.rig, {}
    cluster.start()
    rig.run()
    rig.reset()
    batch = min(ARRIVALS, size.pods)
    for gone in range(0, total, batch):
        rig.now += 1
        rig.stream(PODS, b"DELETED", map(rig.pod, range(gone, gone + batch)))
        cluster.submit(batch)
        if (quarters := (gone + batch) * 4 // total) > gone * 4 // total:
            share = f"after {25 * min(quarters, 4)}% of the pods"
            figures[f"MiB {share}"] = resident_mib()
            figures[f"Thousand blocks {share}"] = getallocatedblocks() / 1000
    return figures | {"Longest step, ms": 1000 * rig.longest}


CASES: dict[str, Callable[[Size], Figures]] = {
    "placing": placing,
    "single": partial(placing, single=True),
    "blocked": partial(placing, blocked_share=2 / 3),
    "starting": starting,
    "churning": churning,
}


def measure(case: str, size: Size) -> Figures:
    collect_in_short_pauses()
    return CASES[case](size)


def main() -> int:
    options = read_options("benchmarks.scale", __doc__, CASES)
    sizes = {f"{size.pods:,} pods": size for size in (Size().times(options.scale / each) for each in (1, 10))}
    for case in options.workload or CASES:
        runs: dict[str, list[Figures]] = {label: [] for label in sizes}
        # Flat memory needs no median, and a million pods take minutes.
        for label in in_turns(case, list(sizes), 1 if case == "churning" else options.runs):
            # A process of its own, so that its peak memory is its own.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                runs[label].append(pool.submit(measure, case, sizes[label]).result())
        rows = [
            [name, *(_cell([run[name] for run in each]) for each in runs.values())] for name in runs[label][0]
        ]
        print("", *markdown([[case, *sizes], *rows]), sep="\n", flush=True)
    return 0


def _cell(values: list[float]) -> str:
    return summary(values, ".2f" if max(values) < 20 else ",.0f")


if __name__ == "__main__":
    run_main(main)
