"""A scheduler at the largest size that Moorage is built for, in process and with no API server."""

import gc
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from benchmarks.victims import Bench
from moorage.lab import manifests
from moorage.model.commands import Json
from moorage.model.events import Synced
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.stamps import Stamp

_LEAVES_PER_PARENT = 19
_USERS = 500
# One application in this many asks for more than its queue allows, and waits.
_WAITING_EVERY = 20


class Size(NamedTuple):
    nodes: int = 5_000
    pods: int = 150_000
    queues: int = 1_000
    applications: int = 10_000

    def times(self, share: float) -> "Size":
        return Size(*(max(4, round(count * share)) for count in self))


def large_cluster(size: Size) -> Bench:
    """Return a settled scheduler. `app-0` has a tenth of the pods, and the others share the rest evenly.

    Nodes are `node-N`, pods `pod-N`, users `user-N`, groups `group-N` and queues `root.pN.qN`.
    """
    bench = Bench()
    leaves = leaf_paths(size.queues)
    bench.put(manifests.config_map(CONFIGS, {"queues.yaml": _queue_file(leaves)}, namespace="yunikorn"))
    bench.put(manifests.namespace("default"))
    for number in range(size.nodes):
        zone = {"topology.kubernetes.io/zone": f"zone-{number % 3}"}
        bench.put(manifests.node(f"node-{number}", cpu=64, memory="256Gi", labels=zone))
    for pod in _pods(size, leaves):
        bench.put(pod)
    for watch in bench.scheduler.watches:
        bench.scheduler.observe(Synced(watch), bench.now)
    bench.run()
    assert not bench.scheduler.source.problem, bench.scheduler.source.problem
    gc.collect()
    return bench


def leaf_paths(queues: int) -> list[str]:
    span = _LEAVES_PER_PARENT + 1
    return [f"root.p{number // span}.q{number % span}" for number in range(queues) if number % span]


def queue_tree(leaves: list[str], cores: int = 20_000) -> Json:
    """Each leaf has a guarantee, a maximum and a limit for one group."""
    parents: dict[str, list[Json]] = {}
    for number, path in enumerate(leaves):
        _, parent, name = path.split(".")
        resources = {"guaranteed": {"vcore": 100}, "max": {"vcore": cores, "memory": "100Ti"}}
        limit = {"limit": "team", "groups": [f"group-{number % 50}"], "maxresources": {"vcore": cores}}
        parents.setdefault(parent, []).append({"name": name, "resources": resources, "limits": [limit]})
    children = [{"name": name, "queues": queues} for name, queues in parents.items()]
    return {"name": "root", "submitacl": "*", "queues": children}


def _queue_file(leaves: list[str]) -> str:
    partition = {"name": "default", "placementrules": [{"name": "provided"}], "queues": [queue_tree(leaves)]}
    return yaml.safe_dump({"partitions": [partition]})


def _pods(size: Size, leaves: list[str]) -> Iterator[Json]:
    for number in range(size.pods):
        app = 0 if number < size.pods // 10 else 1 + number % (size.applications - 1)
        leaf = app % len(leaves)
        fields = {"app": f"app-{app}", "queue": leaves[leaf], "memory": "2Gi"}
        if app % _WAITING_EVERY == _WAITING_EVERY - 1:
            yield manifests.pod(f"pod-{number}", cpu=30_000, **fields)
            continue
        user, group = f"user-{app % _USERS}", f"group-{leaf % 50}"
        stamp = Stamp(leaves[leaf], f"default/app-{app}", user, group, leaves[leaf])
        node = f"node-{number % size.nodes}"
        yield manifests.pod(f"pod-{number}", node=node, annotations=stamp.annotations(), **fields)
