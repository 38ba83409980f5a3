"""Times the scheduler alone at the largest size that Kubernetes supports: `python -m benchmarks.scale`."""

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import yaml

from benchmarks import listings
from benchmarks.large import Size, leaf_paths, queue_tree
from benchmarks.listings import Job
from benchmarks.rig import Rig
from moorage.lab import manifests
from moorage.runtime.garbage import collect_in_short_pauses
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.controller import NAMESPACES, NODES, PODS
from moorage.scheduler.stamps import Stamp

Figures = dict[str, float]

_NAMESPACES, _USERS = 100, 500
# How many new pods arrive between two looks at the line.
_ARRIVALS = 500


class Cluster:
    """Pods are numbered. The first run, the next wait for quota, and the rest are yet to come."""

    def __init__(self, size: Size, running: int, blocked: int = 0, *, single: bool = False) -> None:
        self.size = size
        self._running, self._blocked = running, blocked
        self._leaves = leaf_paths(size.queues)
        self._full = self._leaves[: len(self._leaves) // 2] if blocked else []
        self._pods_per_app = 1 if single else size.pods // size.applications
        self.created = running + blocked
        self.rig = Rig(self._job_of)
        self._config = next(each for each in self.rig.scheduler.watches if CONFIGS in each.field_selector)

    def start(self) -> None:
        """List everything, as a new process does."""
        rig, count = self.rig, self.size.nodes
        lists = {
            self._config: [self._config_map()],
            NAMESPACES: [
                listings.encoded(manifests.namespace(f"team-{each}"), 1) for each in range(_NAMESPACES)
            ],
            NODES: (listings.node(number, 1) for number in range(count)),
            PODS: self.pods(),
        }
        for watch in rig.scheduler.watches:
            rig.list(watch, lists.get(watch, ()))

    def pods(self) -> Iterator[bytes]:
        for number in range(self.created):
            job = self._job_of(number)
            if number >= self._running:
                yield self.rig.pod(number)
                continue
            stamp = Stamp(job.queue, f"{job.namespace}/{job.name}", job.user, job.group, job.queue)
            yield self.rig.pod(number, f"node-{number % self.size.nodes}", stamp.annotations())

    def submit(self, count: int) -> None:
        """Create more pods, and let the scheduler place them."""
        rig, last = self.rig, self.created + count
        while self.created < last:
            numbers = range(self.created, min(last, self.created + _ARRIVALS))
            rig.stream(PODS, b"ADDED", map(rig.pod, numbers))
            rig.run()
            self.created = numbers.stop

    def reconfigure(self, **changes: object) -> None:
        self.rig.stream(self._config, b"MODIFIED", [self._config_map(**changes)])
        self.rig.run()
        assert not self.rig.scheduler.source.problem, self.rig.scheduler.source.problem

    def _config_map(self, cores: int = 20_000, rules: tuple[str, ...] = ("provided",)) -> bytes:
        root = queue_tree(self._leaves, cores)
        for parent in root["queues"]:
            for leaf in parent["queues"]:
                if f"root.{parent['name']}.{leaf['name']}" in self._full:
                    leaf["resources"] = {"max": {"vcore": "100m"}}
                    del leaf["limits"]
        partition = {
            "name": "default",
            "placementrules": [{"name": name} for name in rules],
            "queues": [root],
        }
        data = {"queues.yaml": yaml.safe_dump({"partitions": [partition]})}
        self.rig.version += 1
        return listings.encoded(manifests.config_map(CONFIGS, data, namespace="yunikorn"), self.rig.version)

    def _job_of(self, number: int) -> Job:
        blocked = self._running <= number < self._running + self._blocked
        app, full = number // self._pods_per_app, len(self._full)
        leaf = app % full if blocked else full + app % (len(self._leaves) - full)
        name = f"{'blocked' if blocked else 'spark'}-{app}"
        user, group = f"user-{app % _USERS}", f"group-{leaf % 50}"
        return Job(name, f"team-{app % _NAMESPACES}", self._leaves[leaf], user, group, app)


def placing(size: Size, blocked_share: float = 0, *, single: bool = False) -> Figures:
    """The last fifth of the pods arrive and are placed."""
    new, blocked = size.pods // 5, round(size.pods * blocked_share)
    cluster = Cluster(size, size.pods - new - blocked, blocked, single=single)
    rig = cluster.rig
    cluster.start()
    rig.run()
    rig.reset()
    rig.longest = 0
    cluster.submit(new)
    assert rig.binds == new, (rig.binds, new)
    rates = {"in decide": new / rig.seconds["decide"], "in all": new / rig.seconds.total()}
    # A health check falls due.
    rig.now += 60
    rig.run()
    return rates | {"longest ms": 1000 * rig.longest, "peak MiB": _mib("VmHWM")}


def starting(size: Size) -> Figures:
    """A cold start with one pod in a hundred waiting, two reloads, and a relist of changed pods."""
    empty = _mib("VmRSS")
    cluster = Cluster(size, size.pods - size.pods // 100)
    rig, cluster.created = cluster.rig, size.pods
    cluster.start()
    rig.run(lambda: rig.binds)
    figures = {
        "cold start s": rig.seconds.total(),
        "cold start us/pod": 1e6 * rig.seconds.total() / size.pods,
    }
    rig.run()
    figures |= {"peak MiB": _mib("VmHWM"), "bytes/pod": (_mib("VmRSS") - empty) * 2**20 / size.pods}
    for name, change in (
        ("limits reload", lambda: cluster.reconfigure(cores=19_000)),
        ("rules reload", lambda: cluster.reconfigure(rules=("user", "provided"))),
        ("relist", lambda: (rig.list(PODS, cluster.pods()), rig.run())),
    ):
        rig.reset()
        rig.longest = 0
        change()
        figures |= {f"{name} s": rig.seconds.total(), f"{name} longest ms": 1000 * rig.longest}
    return figures | {"peak MiB after the relist": _mib("VmHWM")}


def churning(size: Size) -> Figures:
    """The oldest pods leave as new ones come, until a million have passed through at full size."""
    cluster, total = Cluster(size, size.pods), size.pods * 20 // 3
    rig, figures = cluster.rig, {}
    cluster.start()
    rig.run()
    rig.longest = 0
    batch = min(_ARRIVALS, size.pods)
    for gone in range(0, total, batch):
        rig.now += 1
        rig.stream(PODS, b"DELETED", map(rig.pod, range(gone, gone + batch)))
        cluster.submit(batch)
        if (gone + batch) * 4 // total > gone * 4 // total:
            figures[f"MiB after {gone + batch:,} pods"] = _mib("VmRSS")
    return figures | {"longest ms": 1000 * rig.longest}


CASES: dict[str, Callable[[Size], Figures]] = {
    "placing": placing,
    "single": lambda size: placing(size, single=True),
    "blocked": lambda size: placing(size, 2 / 3),
    "starting": starting,
    "churning": churning,
}


def measure(case: str, size: Size) -> Figures:
    collect_in_short_pauses()
    return CASES[case](size)


def _mib(field: str) -> float:
    (kib,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kib) / 1024


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="run only this; may be repeated")
    parser.add_argument("--scale", type=float, default=1, help="share of the full size (default: 1)")
    options = parser.parse_args()
    size = Size().times(options.scale)
    for case in options.case or CASES:
        # A process of its own, so that its peak memory is its own.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            figures = pool.submit(measure, case, size).result()
        print(f"{case}: " + ", ".join(f"{name} {value:,.2f}" for name, value in figures.items()), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
