"""A simulated autoscaler. Like cluster-autoscaler, it sees pods and nodes and nothing of the scheduler."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from copy import deepcopy
from itertools import count

from moorage.lab.oracles.fitting import misfit
from moorage.lab.oracles.objects import Amounts, NodeTruth, PodTruth
from moorage.model.commands import Json


class _Bin:
    def __init__(self, node: Json) -> None:
        self.node = NodeTruth(node)
        self.used: Amounts = Counter()
        self.pods: list[PodTruth] = []

    def add(self, pod: PodTruth) -> None:
        self.used += pod.request
        self.pods.append(pod)

    def takes(self, pod: PodTruth) -> bool:
        """Add the pod if it fits."""
        if misfit(pod, self.node, self.used, self.pods):
            return False
        self.add(pod)
        return True


def nodes_to_buy(pods: Iterable[Json], nodes: Iterable[Json], templates: Sequence[Json]) -> list[Json]:
    """Return the manifests of the nodes that the unschedulable pods lack.

    Each pod, the largest first, tries the room that looks free, then the nodes bought so far, then each
    template in turn. A pod that no template suits buys nothing. A new node is named TEMPLATE-NUMBER.
    """
    bins = {each.node.name: each for each in sorted(map(_Bin, nodes), key=lambda each: each.node.name)}
    pending = []
    for pod in map(PodTruth, pods):
        # A preemptor counts as being on the node that it has been promised.
        node = pod.node or pod.status.get("nominatedNodeName")
        if not pod.ended and node in bins:
            bins[node].add(pod)
        elif not (node or pod.ended or pod.terminating) and _is_unschedulable(pod):
            pending.append(pod)
    bought = []
    for pod in sorted(pending, key=_largest_first):
        if any(each.takes(pod) for each in bins.values()):
            continue
        for template in templates:
            manifest = _new_node(template, bins)
            if (new := _Bin(manifest)).takes(pod):
                bins[new.node.name] = new
                bought.append(manifest)
                break
    return bought


def _is_unschedulable(pod: PodTruth) -> bool:
    condition = pod.condition()
    return (condition.get("status"), condition.get("reason")) == ("False", "Unschedulable")


def _largest_first(pod: PodTruth) -> tuple[int, int, str, str]:
    return -pod.request["vcore"], -pod.request["memory"], pod.namespace, pod.name


def _new_node(template: Json, taken: Collection[str]) -> Json:
    node, meta = deepcopy(template), template["metadata"]
    name = next(name for number in count(1) if (name := f"{meta['name']}-{number}") not in taken)
    node["metadata"] |= {"name": name, "labels": {**meta.get("labels", {}), "kubernetes.io/hostname": name}}
    return node
