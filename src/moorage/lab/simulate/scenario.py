"""What a simulation starts from, and how a trace becomes that."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from moorage.lab import manifests
from moorage.lab.cells import MAX_SECONDS
from moorage.lab.sim.clock import EPOCH
from moorage.lab.trace_manifests import GPU_SHARES, gang_annotations, node_manifest, pod_manifest
from moorage.lab.traces import TracePod, read_nodes, read_pods
from moorage.model.commands import Json
from moorage.scheduler.names import SCHEDULER_NAMES


class InputError(Exception):
    """The input cannot be simulated."""


class Arrival(NamedTuple):
    # In seconds from the start.
    at: float
    manifest: Json
    # None if it never ends.
    duration: float | None


class Scenario(NamedTuple):
    source: Literal["trace", "snapshot"]
    # How many were read.
    pods: int
    nodes: int
    # In seconds since the Unix epoch.
    start: float
    # What is there at the start. No run changes them.
    objects: Sequence[Json]
    # In order of time. Each run asks anew, so a long trace's manifests are never all in memory.
    arrivals: Callable[[], Iterator[Arrival]]
    # What was passed over or assumed, in sentences.
    notes: Sequence[str]
    scheduler_names: Sequence[str] = SCHEDULER_NAMES


def read_trace(nodes_file: Path, pods_file: Path, *, shares: bool = False, speed: float = 1) -> Scenario:
    """With `shares`, pods may share a node's GPUs. `speed` divides the time between arrivals."""
    nodes, pods = read_nodes(nodes_file), read_pods(pods_file)
    rows = sorted(pods.rows, key=lambda pod: pod.submit)
    if (rows[-1].submit - rows[0].submit) / speed > MAX_SECONDS:
        raise InputError(f"at --speed {speed:g}, pods would arrive for over 100 years")
    gangs = gang_annotations(rows, shares=shares)

    def arrivals() -> Iterator[Arrival]:
        for pod in rows:
            manifest = pod_manifest(pod, gangs.get(pod.name, {}), shares=shares)
            yield Arrival((pod.submit - rows[0].submit) / speed, manifest, pod.duration)

    objects = [
        *map(manifests.namespace, dict.fromkeys(pod.namespace for pod in rows)),
        *(node_manifest(node, shares=shares) for node in nodes.rows),
    ]
    notes = [*nodes.notes, *pods.notes, *_on_sharing(rows, shares)]
    if speed != 1:
        notes.append(f"Pods arrive {speed:,.10g} times as fast as in the trace, and run as long.")
    return Scenario("trace", len(rows), len(nodes.rows), EPOCH, objects, arrivals, notes)


def _on_sharing(pods: list[TracePod], shares: bool) -> Iterator[str]:
    sharing = sum(pod.gpus > 0 and 0 < pod.gpu_milli < 1000 for pod in pods)
    if shares:
        yield (
            f"GPUs are counted in thousandths, as {GPU_SHARES}, in one pool for each node. "
            "That a share must fit within one GPU is not checked."
        )
    elif sharing:
        yield (
            f"Pods that share a GPU by gpu_milli ({sharing:,}) take a whole one, as in Kubernetes. "
            "--share-gpus counts thousandths instead."
        )
