"""Judges a finished run from the cluster's objects alone, with none of the scheduler's own arithmetic."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import yaml

from moorage.model.commands import Json
from moorage.model.quantity import format_amount, parse_resources

Amounts = dict[str, int]


def violations(nodes: list[Json], pods: list[Json], queues_yaml: str | None) -> list[str]:
    """Return every limit that is exceeded, and every pod left waiting though it fits."""
    labels = {node["metadata"]["name"]: node["metadata"].get("labels", {}) for node in nodes}
    # Nodes and queues are both accounts with limits. A node has none of what it does not list.
    limits: dict[str, Amounts] = {
        f"node {node['metadata']['name']}": defaultdict(int, parse_resources(node["status"]["allocatable"]))
        for node in nodes
    }
    if queues_yaml is not None:
        limits.update(_quotas(yaml.safe_load(queues_yaml)["partitions"][0]["queues"], ""))
    used: dict[str, Counter[str]] = defaultdict(Counter)

    def short(account: str, more: Amounts) -> list[str]:
        limit = limits.get(account, {})
        return [
            resource
            for resource, amount in more.items()
            if (resource in limit or account.startswith("node "))
            and used[account][resource] + amount > limit[resource]
        ]

    found = []
    waiting = []
    for pod in pods:
        name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
        if not node:
            waiting.append(pod)
        elif node not in labels:
            found.append(f"pod {name} is bound to {node}, which does not exist")
        else:
            if not _affinity_allows(pod, labels[node]):
                found.append(f"pod {name} is on {node}, against its node affinity")
            for account in (f"node {node}", *_queues(pod)):
                used[account].update(_request(pod))

    for account, amounts in used.items():
        for resource in short(account, dict.fromkeys(amounts, 0)):
            held, limit = (format_amount(resource, each[resource]) for each in (amounts, limits[account]))
            found.append(f"{account} holds {held} of {resource}, over its limit of {limit}")

    for pod in waiting:
        request = _request(pod)
        if any(short(queue, request) for queue in _queues(pod)):
            continue
        for node in labels:
            if not short(f"node {node}", request) and _affinity_allows(pod, labels[node]):
                found.append(f"pod {pod['metadata']['name']} still waits, though it fits on {node}")
                break
    return found


def _quotas(queues: list[Json], parent: str) -> Iterator[tuple[str, Amounts]]:
    for queue in queues:
        path = f"{parent}{queue['name']}"
        maximum = queue.get("resources", {}).get("max", {})
        quantities = {"cpu" if name == "vcore" else name: str(amount) for name, amount in maximum.items()}
        yield f"queue {path}", parse_resources(quantities)
        yield from _quotas(queue.get("queues", []), f"{path}.")


def _queues(pod: Json) -> list[str]:
    """Return the queue that the pod asked for and its ancestors, whatever the scheduler stamped on it."""
    parts = pod["metadata"]["labels"]["queue"].split(".")
    return [f"queue {'.'.join(parts[: depth + 1])}" for depth in range(len(parts))]


def _request(pod: Json) -> Amounts:
    spec = pod["spec"]
    if unread := spec.keys() & {"initContainers", "overhead", "resources", "nodeSelector"}:
        raise NotImplementedError(f"the checks do not read {', '.join(sorted(unread))}")
    total = Counter(pods=1)
    for container in spec["containers"]:
        total.update(parse_resources(container["resources"].get("requests", {})))
    return +total


def _affinity_allows(pod: Json, labels: dict[str, str]) -> bool:
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    return required is None or any(
        all(
            (labels.get(rule["key"]) in rule["values"]) == {"In": True, "NotIn": False}[rule["operator"]]
            for rule in term["matchExpressions"]
        )
        for term in required["nodeSelectorTerms"]
    )
