"""Times the choice of victims on a full cluster, in the controller alone: `python -m benchmarks.victims`.

Times are CPU time inside `decide`, with the clock standing still. The health check is off, since
its slices would be counted with the search's.
"""

import argparse
import gc
import platform
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from math import ceil
from statistics import median
from time import process_time
from typing import Any, NamedTuple

import msgspec
import yaml

from moorage.lab import manifests
from moorage.lab.sim.clock import EPOCH
from moorage.lab.sim.store import merge, timestamp
from moorage.lab.sim.streams import decode
from moorage.model.commands import Bind, Create, Delete, Json, Notify, Patch, Request
from moorage.model.events import Deleted, Outcome, Result, Synced, Upserted
from moorage.model.kinds import POD
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.controller import PODS, Scheduler
from moorage.scheduler.stamps import Stamp

_DELAY_SECONDS = 30
_NODE_CORES = 64
_POD_CORES = (1, 1, 1, 1, 2, 2, 2, 4, 5)
_APP_PODS = 20
_LEAVES_PER_PARENT = 15
_ASKING_QUEUES = 10
# An agent holds it on every node.
_PORT = 9100


class Timing(NamedTuple):
    # Of each call of `decide`.
    seconds: list[float]
    victims: int


class Bench:
    """A scheduler whose every write succeeds at once, and whose victims exit at once."""

    def __init__(self) -> None:
        self.scheduler = Scheduler("yunikorn")
        self.now = EPOCH
        self._version = 0
        self._deleted = 0
        # As text, so that the garbage collector has no more to do than in the real process.
        self._pods: dict[str, bytes] = {}
        self._unanswered: list[Request] = []

    def put(self, manifest: Json, created: float | None = None) -> Json:
        self._version += 1
        meta = {"uid": manifest["metadata"]["name"], "creationTimestamp": timestamp(created or self.now)}
        meta |= {**manifest["metadata"], "resourceVersion": str(self._version)}
        obj = {**manifest, "metadata": meta}
        if obj["kind"] == "Pod":
            self._pods[meta["uid"]] = msgspec.json.encode(obj)
        for watch in self.scheduler.watches:
            named = "metadata.name=" not in watch.field_selector or watch.field_selector.endswith(
                meta["name"]
            )
            if watch.kind.name == obj["kind"] and named:
                self.scheduler.observe(Upserted(watch, decode(obj, watch.kind.struct)), self.now)
        return obj

    def remove(self, uid: str) -> None:
        meta = msgspec.json.decode(self._pods.pop(uid))["metadata"]
        self.scheduler.observe(Deleted(PODS, meta["namespace"], meta["name"], uid), self.now)

    def run(self, done: Callable[[], object] = lambda: False) -> list[float]:
        """Decide until `done`, or until nothing is left for now. Return the time of each call."""
        seconds = []
        while True:
            while self._unanswered:
                self._answer(self._unanswered.pop(0))
            began = process_time()
            commands = self.scheduler.decide(self.now, 64)
            seconds.append(process_time() - began)
            self._unanswered = [each for each in commands if not isinstance(each, Notify)]
            wakeup = self.scheduler.next_wakeup()
            if done() or not (self._unanswered or (wakeup is not None and wakeup <= self.now)):
                return seconds

    def preempt(self, *pods: Json) -> Timing:
        """Time from the pods' arrival until they have a claim, or the search has failed."""
        self.now += 3600
        self.run()
        for pod in pods:
            self.put(pod)
        seconds = self.run()
        self.now += _DELAY_SECONDS
        deleted, books = self._deleted, self.scheduler.books
        seconds += self.run(lambda: books.asides.claims)
        self.run()
        for uid in (pod["metadata"]["name"] for pod in pods):
            if not books.tasks[uid].pod.node:
                self.remove(uid)
        return Timing(seconds, self._deleted - deleted)

    def _answer(self, request: Request) -> None:
        target, reply = request.target, None
        if isinstance(request, Create):
            head = {
                "kind": target.kind.name,
                "metadata": {"name": target.name, "namespace": target.namespace},
            }
            reply = self.put(merge(request.body, head))
        elif target.kind == POD and isinstance(request, Delete):
            self._deleted += 1
            self.remove(target.uid)
        else:
            assert isinstance(request, Bind | Patch), request
            change = request.body if isinstance(request, Patch) else _bound(request, self.now)
            reply = self.put(merge(msgspec.json.decode(self._pods[target.uid]), change, strategic=True))
        decoded = decode(reply, target.kind.struct) if reply and not isinstance(request, Bind) else None
        self.scheduler.observe(Outcome(request, Result.SUCCEEDED, 200, reply=decoded), self.now)


def _bound(bind: Bind, now: float) -> Json:
    scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(now)}
    return {
        "metadata": {"annotations": bind.annotations},
        "spec": {"nodeName": bind.node},
        "status": {"conditions": [scheduled]},
    }


def _pod(name: str, app: str, path: str, cores: int, port: int = 0, **fields: Any) -> Json:
    pod = manifests.pod(name, app=app, queue=path, cpu=cores, memory=f"{3 * cores}Gi", **fields)
    if port:
        pod["spec"]["containers"][0]["ports"] = [{"containerPort": port, "hostPort": port}]
    return pod


def _gang(size: int, cores: int) -> dict[str, str]:
    group = manifests.task_group("workers", size, cpu=cores, memory=f"{3 * cores}Gi")
    return manifests.gang(group, member_of="workers")


def _places(nodes: int, pick: random.Random) -> dict[int, list[str]]:
    """Fill every node's cores, and return the node of each pod by its size."""
    places: dict[int, list[str]] = {}
    for number in range(nodes):
        left = _NODE_CORES
        while left:
            cores = min(left, pick.choice(_POD_CORES))
            places.setdefault(cores, []).append(f"node-{number}")
            left -= cores
    for names in places.values():
        pick.shuffle(names)
    return places


def _applications(nodes: int, pick: random.Random) -> Iterator[tuple[int, list[str]]]:
    for cores, names in _places(nodes, pick).items():
        for first in range(0, len(names), _APP_PODS):
            yield cores, names[first : first + _APP_PODS]


def _queue_file(used: Counter[str], nodes: int, pick: random.Random) -> str:
    """Most leaves are above their guarantees and some under. Those of root.askers run nothing."""
    parents: dict[str, list[Json]] = {}
    guarantees = {path: max(1, int(cores * pick.uniform(0.4, 1.1))) for path, cores in used.items()}
    guarantees |= {f"root.askers.q{n}": nodes * _NODE_CORES // _ASKING_QUEUES for n in range(_ASKING_QUEUES)}
    for path, cores in guarantees.items():
        _, parent, leaf = path.split(".")
        parents.setdefault(parent, []).append({"name": leaf, "resources": {"guaranteed": {"vcore": cores}}})
    queues = [{"name": name, "queues": leaves} for name, leaves in parents.items()]
    root = {"name": "root", "submitacl": "*", "queues": queues}
    partition = {"name": "default", "placementrules": [{"name": "provided"}], "queues": [root]}
    return yaml.safe_dump({"partitions": [partition]})


def full_cluster(nodes: int, pick: random.Random) -> Bench:
    """One application in ten is a gang, one in twenty has a budget, and one in twenty opts out."""
    bench, used, leaves = Bench(), Counter[str](), max(2, nodes * 3 // 50)
    for name in ("default", *(f"team-{leaf}" for leaf in range(leaves))):
        bench.put(manifests.namespace(name))
    for number in range(nodes):
        bench.put(manifests.node(node := f"node-{number}", cpu=_NODE_CORES, memory="256Gi"))
        bench.put(_pod(f"agent-{number}", "", "", 0, _PORT, node=node, scheduler="default-scheduler"))
    for number, (cores, names) in enumerate(_applications(nodes, pick)):
        app, leaf = f"app-{number}", pick.randrange(leaves)
        path, namespace = f"root.org{leaf // _LEAVES_PER_PARENT}.q{leaf}", f"team-{leaf}"
        used[path] += cores * len(names)
        notes = Stamp(path, f"{namespace}/{app}", "nobody", "", path).annotations()
        if number % 10 == 0:
            notes |= _gang(len(names), cores)
        elif number % 20 == 1:
            notes["yunikorn.apache.org/allow-preemption"] = "false"
        elif number % 20 == 2:
            budget = {"kind": "PodDisruptionBudget", "metadata": {"name": app, "namespace": namespace}}
            spec = {"selector": {"matchLabels": {"applicationId": app}}}
            bench.put({**budget, "spec": spec, "status": {"disruptionsAllowed": pick.randint(0, 2)}})
        fields = {"namespace": namespace, "annotations": notes, "priority": pick.choice((0, 0, 0, 10, 1000))}
        created = EPOCH - pick.randrange(86_400)
        for index, node in enumerate(names):
            bench.put(_pod(f"{app}-{index}", app, path, cores, 0, node=node, **fields), created)
    data = {"queues.yaml": _queue_file(used, nodes, pick), "health.checkInterval": "0s"}
    bench.put(manifests.config_map(CONFIGS, data, namespace="yunikorn"))
    for watch in bench.scheduler.watches:
        bench.scheduler.observe(Synced(watch), bench.now)
    bench.run()
    assert bench.scheduler.books.config is not None, bench.scheduler.source.problem
    return bench


def measure(bench: Bench, preemptors: int, gang: int, pick: random.Random) -> dict[str, list[Timing]]:
    def ask(name: str, cores: int, port: int = 0, priority: int = 100) -> Timing:
        path = f"root.askers.q{pick.randrange(_ASKING_QUEUES)}"
        return bench.preempt(_pod(name, name, path, cores, port, priority=priority))

    notes = _gang(gang, 4)
    members = [
        _pod(f"gang-{n}", "gang", "root.askers.q0", 4, annotations=notes, priority=100) for n in range(gang)
    ]
    return {
        "The first pod, with the census": [ask("first", 8)],
        "One pod": [ask(f"asker-{n}", pick.choice((5, 6, 8, 12, 16))) for n in range(preemptors)],
        "Fails: no pod is lawful": [ask("lowly", 8, priority=-1)],
        "Fails: its port is taken everywhere": [ask("clashing", 8, _PORT)],
        f"A gang of {gang}": [bench.preempt(*members)],
    }


def report(results: dict[str, list[Timing]]) -> str:
    lines = [
        "| Search | Runs | Victims | Median ms | 99th ms | Most calls | Longest call ms |",
        "|---" * 7 + "|",
    ]
    for name, timings in results.items():
        totals = sorted(1000 * sum(each.seconds) for each in timings)
        cells = (
            name,
            len(timings),
            sum(each.victims for each in timings),
            f"{median(totals):,.1f}",
            f"{totals[ceil(0.99 * len(totals)) - 1]:,.1f}",
            max(len(each.seconds) for each in timings),
            f"{1000 * max(max(each.seconds) for each in timings):,.1f}",
        )
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.victims", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="at least 20")
    parser.add_argument("--preemptors", type=int, default=100)
    options, pick = parser.parse_args(), random.Random(0)
    if options.nodes < 20 or options.preemptors < 1:
        parser.error("it needs at least 20 nodes and one preemptor")
    # As `moorage run` does.
    gc.freeze()
    gc.set_threshold(20_000)
    bench = full_cluster(options.nodes, pick)
    books = bench.scheduler.books
    print(f"{platform.machine()}, Python {platform.python_version()}")
    print(
        f"{options.nodes:,} nodes, {len(books.tasks):,} pods, {len(books.queues.by_path)} queues", flush=True
    )
    results = measure(bench, options.preemptors, min(100, options.nodes // 2), pick)
    print(report(results))
    wrong = [
        name
        for name, timings in results.items()
        if any(bool(each.victims) == name.startswith("Fails") for each in timings)
    ]
    for name in wrong:
        print(f"{name}: the search did not end as it should, so its time means nothing", file=sys.stderr)
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
