"""The Kubernetes objects that the rows of a trace stand for."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping

from moorage.lab import manifests
from moorage.lab.traces import TraceNode, TracePod
from moorage.model.commands import Json
from moorage.model.identity import NOBODY, USER_INFO

GPU = "nvidia.com/gpu"
GPU_SHARES = "alibabacloud.com/gpu-milli"
GPU_MODEL = "nvidia.com/gpu.product"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node_manifest(node: TraceNode, *, shares: bool = False) -> Json:
    """With `shares`, GPUs are counted in thousandths."""
    return manifests.node(
        node.name,
        cpu=f"{node.cpu_milli}m",
        memory=node.memory,
        pods=node.max_pods,
        extended=_gpus(node.gpus, 1000, shares),
        labels={GPU_MODEL: node.gpu_model} if node.gpu_model else {},
    )


def pod_manifest(pod: TracePod, gang: Mapping[str, str] = {}, *, shares: bool = False) -> Json:
    """`gang` holds its gang's annotations."""
    known = pod.user or pod.groups
    user = {USER_INFO: json.dumps({"user": pod.user or NOBODY, "groups": pod.groups})} if known else {}
    priority: Json = {"priority": pod.priority} if pod.priority else {}
    return manifests.pod(
        pod.name,
        namespace=pod.namespace,
        cpu=f"{pod.cpu_milli}m",
        memory=pod.memory,
        extended=_gpus(pod.gpus, pod.gpu_milli, shares),
        queue=pod.queue,
        app=pod.application,
        annotations={**user, **gang},
        **_placement(pod),
        **priority,
    )


def gang_annotations(pods: Iterable[TracePod], *, shares: bool = False) -> dict[str, dict[str, str]]:
    """Return them by the name of each member. `pods` come in the order of submission.

    A gang's members are the first pods of its rows, and each size of pod among them is a task group. Those
    that are submitted first declare the gang, as a Job's pods or a driver do.
    """
    gangs: dict[tuple[str, str], list[TracePod]] = {}
    for pod in pods:
        if (
            pod.gang
            and len(members := gangs.setdefault((pod.namespace, pod.application), [])) < pod.gang.size
        ):
            members.append(pod)
    annotations = {}
    for members in gangs.values():
        first, sizes = members[0], Counter(map(_size, members))
        assert first.gang is not None
        groups = {
            size: _task_group(f"group-{number}", sizes[size], pod, shares)
            for number, (size, pod) in enumerate({_size(it): it for it in members}.items(), 1)
        }
        declaration = manifests.gang(*groups.values(), style=first.gang.style, timeout=first.gang.timeout)
        for pod in members:
            own = manifests.gang(member_of=groups[_size(pod)]["name"])
            annotations[pod.name] = declaration | own if pod.submit == first.submit else own
    return annotations


def _size(pod: TracePod) -> tuple[object, ...]:
    return pod.cpu_milli, pod.memory, pod.gpus, pod.gpu_milli, pod.gpu_models


def _task_group(name: str, members: int, pod: TracePod, shares: bool) -> Json:
    group = manifests.task_group(name, members, cpu=f"{pod.cpu_milli}m", memory=pod.memory, **_placement(pod))
    group["minResource"] |= _gpus(pod.gpus, pod.gpu_milli, shares)
    return group


def _gpus(count: int, thousandths: int, shares: bool) -> dict[str, str]:
    if not count:
        return {}
    return {GPU_SHARES: str(count * (thousandths or 1000))} if shares else {GPU: str(count)}


def _placement(pod: TracePod) -> Json:
    if not pod.gpu_models:
        return {}
    term = {"matchExpressions": [{"key": GPU_MODEL, "operator": "In", "values": list(pod.gpu_models)}]}
    return {"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [term]}}}}
