"""What the schedulers are given. To add a workload, write a function and list it in `WORKLOADS`."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import yaml

from moorage.lab import manifests, traces
from moorage.lab.trace_manifests import GPU, node_manifest, pod_manifest
from moorage.model.commands import Json

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Workload:
    nodes: list[Json]
    pods: list[Json]
    # The children of the root queue.
    queues: list[Json]
    note: str = ""
    # The workload of plain pods that this one's rate is set against, in place of kube-scheduler's.
    baseline: str = ""

    def queues_yaml(self) -> str:
        root = {"name": "root", "submitacl": "*", "queues": self.queues}
        return yaml.safe_dump({"partitions": [{"name": "default", "queues": [root]}]})


def trace(scale: float) -> Workload:
    """A production GPU cluster with all its pods pending at once, in one queue for each class of service."""
    folder = Path(os.environ.get("MOORAGE_TEST_DATA") or "../shared/data") / "alibaba-gpu-2023"
    if not folder.is_dir():
        raise traces.TraceError(
            f"{folder} does not exist. Set MOORAGE_TEST_DATA to a folder that holds alibaba-gpu-2023/ with "
            "the CSV files of Alibaba's cluster-trace-gpu-v2023, or pass --workload uniform."
        )
    nodes = _sample(traces.read_nodes(folder / "openb_node_list_all_node.csv").rows, scale)
    pods = _sample(traces.read_pods(folder / "openb_pod_list_gpuspec33.csv").rows, scale)
    gpus = sum(node.gpus for node in nodes)
    # Best-effort pods ask for nearly half of the GPUs, so this quota holds some of them back.
    quotas = {"be": {"max": {GPU: max(1, gpus // 4)}}}
    classes = sorted({pod.qos for pod in pods})
    sharing = sum(pod.gpus > 0 and pod.gpu_milli < 1000 for pod in pods)
    return Workload(
        nodes=[node_manifest(node) for node in nodes],
        pods=[pod_manifest(pod._replace(namespace="default")) for pod in pods],
        queues=[{"name": name, "resources": quotas.get(name, {})} for name in classes],
        note=f"{sharing:,} pods that share a GPU in the trace take a whole one here, so the pods ask for "
        f"{sum(pod.gpus for pod in pods):,} GPUs of {gpus:,}. "
        "Under Moorage, best-effort pods may hold a quarter of the GPUs.",
    )


def uniform(scale: float) -> Workload:
    """5,000 equal pods of 50 applications in 10 queues on 5,000 equal nodes. Every queue ends full."""
    count, applications, queues = max(1, round(5000 * scale)), 50, 10
    names = [f"q{number * applications // count % queues}" for number in range(count)]

    def room(pods: int) -> Json:
        return {"vcore": pods, "memory": f"{2 * pods}Gi"}

    return Workload(
        nodes=[manifests.node(f"node-{number:04}", cpu=16, memory="64Gi") for number in range(count)],
        pods=[
            manifests.pod(
                f"pod-{number:04}",
                cpu=1,
                memory="2Gi",
                queue=f"root.{name}",
                app=f"app-{number * applications // count:02}",
            )
            for number, name in enumerate(names)
        ],
        queues=[
            {"name": name, "resources": {"guaranteed": room(pods // 2), "max": room(pods)}}
            for name, pods in Counter(names).items()
        ],
    )


def gangs(scale: float) -> Workload:
    """`uniform` with each application a gang, as a Job makes one: every pod declares the group."""
    plain = uniform(scale)
    sizes = Counter(pod["metadata"]["labels"]["applicationId"] for pod in plain.pods)
    for pod in plain.pods:
        size = sizes[pod["metadata"]["labels"]["applicationId"]]
        group = manifests.task_group("workers", size, cpu=1, memory="2Gi")
        pod["metadata"]["annotations"] = manifests.gang(group, member_of="workers")
    return replace(plain, baseline="uniform")


def distinct(scale: float) -> Workload:
    """`uniform` with no two pods alike, so that nothing worked out for one serves the next.

    Every tenth node has a taint. Half of the pods tolerate it and a taint of their own. The others each keep
    off a different node, and off one zone.
    """
    plain = _zoned(uniform(scale))
    for node in plain.nodes[::10]:
        node["spec"]["taints"] = [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}]
    for number, (pod, node) in enumerate(zip(plain.pods, plain.nodes, strict=True)):
        if number % 2:
            labels = node["metadata"]["labels"]
            avoided = [{"key": key, "operator": "NotIn", "values": [labels[key]]} for key in (HOSTNAME, ZONE)]
            pod["spec"]["affinity"] = _node_affinity(avoided)
        else:
            keys = ("dedicated", f"team-{number:04}")
            pod["spec"]["tolerations"] = [{"key": key, "operator": "Exists"} for key in keys]
    return plain


def anti_affinity(scale: float) -> Workload:
    """`uniform` with no two pods of an application on one node."""
    plain = uniform(scale)
    for pod in plain.pods:
        term = {"topologyKey": HOSTNAME, "labelSelector": _own_application(pod)}
        pod["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
    return plain


def spread(scale: float) -> Workload:
    """`uniform` with each application spread evenly over zones of unequal size."""
    plain = _zoned(uniform(scale))
    for pod in plain.pods:
        constraint = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        pod["spec"]["topologySpreadConstraints"] = [{**constraint, "labelSelector": _own_application(pod)}]
    return plain


WORKLOADS: dict[str, Callable[[float], Workload]] = {
    "trace": trace,
    "uniform": uniform,
    "gangs": gangs,
    "distinct": distinct,
    "anti-affinity": anti_affinity,
    "spread": spread,
}


def _zoned(workload: Workload) -> Workload:
    """Put the nodes in three zones, 3:2:1, so that an even spread over nodes is skewed by zone."""
    for number, node in enumerate(workload.nodes):
        node["metadata"]["labels"][ZONE] = f"zone-{'abcaba'[number % 6]}"
    return workload


def _own_application(pod: Json) -> Json:
    return {"matchLabels": {"applicationId": pod["metadata"]["labels"]["applicationId"]}}


def _node_affinity(expressions: list[Json]) -> Json:
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}}


def _sample(rows: Sequence[_Row], scale: float) -> list[_Row]:
    """Take evenly spaced rows, since the files are not in random order."""
    count = max(1, round(len(rows) * scale))
    return [rows[number * len(rows) // count] for number in range(count)]
