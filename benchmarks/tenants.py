"""A cluster of Spark executors for a `Rig`, which grows and is reconfigured."""

from collections.abc import Iterator

import yaml

from benchmarks import listings
from benchmarks.large import Size, leaf_paths, queue_tree
from benchmarks.listings import Job
from benchmarks.rig import Rig
from moorage.lab import manifests
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.controller import NAMESPACES, NODES, PODS
from moorage.scheduler.stamps import Stamp

_NAMESPACES, _USERS = 100, 500
# How many new pods arrive between two looks at the line.
ARRIVALS = 500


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
            numbers = range(self.created, min(last, self.created + ARRIVALS))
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
