"""Judges a finished run from the cluster's objects, with none of the scheduler's own arithmetic."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import yaml

from benchmarks.workloads import REQUIRED
from moorage.model.commands import Json
from moorage.model.quantity import format_amount, parse_resources

Amounts = dict[str, int]


def violations(
    nodes: list[Json], pods: list[Json], queues_yaml: str | None, reservations: Sequence[Json] | None = ()
) -> list[str]:
    """Return every limit or constraint that is broken, and every pod left waiting though it fits.

    No object shows a reservation, so the scheduler says where they lie. Each keeps from the other pods what
    its own pod asks for, and only if that pod waits and could run there. If they are not known, which
    is None, any pod may wait.
    """
    labels = {node["metadata"]["name"]: node["metadata"].get("labels", {}) for node in nodes}
    taints = {node["metadata"]["name"]: node["spec"].get("taints", ()) for node in nodes}
    neighbours = _Neighbours(labels, pods)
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

    def suits(pod: Json, node: str) -> bool:
        return _affinity_allows(pod, labels[node]) and _tolerates(pod, taints[node])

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
            if not _tolerates(pod, taints[node]):
                found.append(f"pod {name} is on {node}, whose taint it does not tolerate")
            if constraint := neighbours.broken(pod, node):
                found.append(f"pod {name} is on {node}, against {constraint}")
            for account in (f"node {node}", *_queues(pod)):
                used[account].update(_request(pod))

    for account, amounts in used.items():
        for resource in short(account, dict.fromkeys(amounts, 0)):
            held, limit = (format_amount(resource, each[resource]) for each in (amounts, limits[account]))
            found.append(f"{account} holds {held} of {resource}, over its limit of {limit}")

    if reservations is None:
        return found
    kept: dict[str, list[str]] = {}
    by_uid = {pod["metadata"].get("uid"): pod for pod in waiting}
    for reservation in reservations:
        pod, on = by_uid.get(reservation["key"]), reservation["nodes"]
        if pod is None or len(on) > 1:
            found.append(f"the reservation {reservation['key']} is not one waiting pod's")
            continue
        request, accounts = _request(pod), [f"node {node}" for node in on]
        if not all(node in labels and suits(pod, node) for node in on) or any(
            amount > limits[account][resource] for account in accounts for resource, amount in request.items()
        ):
            found.append(f"pod {pod['metadata']['name']} reserves a node that could never take it")
            continue
        accounts += {f"queue {limit['queue']}" for limit in reservation["limits"]} & {*_queues(pod)}
        kept[reservation["key"]] = accounts
        for account in accounts:
            used[account].update(request)

    for pod in waiting:
        request, own = _request(pod), kept.get(pod["metadata"].get("uid", ""), ())
        # Where it is counted already, it needs nothing more.
        more = {account: dict.fromkeys(request, 0) for account in own}
        if any(short(queue, more.get(queue, request)) for queue in _queues(pod)):
            continue
        for node in labels:
            account = f"node {node}"
            if (
                not short(account, more.get(account, request))
                and suits(pod, node)
                and not neighbours.broken(pod, node)
            ):
                found.append(f"pod {pod['metadata']['name']} still waits, though it fits on {node}")
                break
    return found


class _Neighbours:
    """Anti-affinity and spread, where a group of pods share one constraint that selects just that group.

    No pod leaves during a run, so what held at each bind of such a group still holds at the end.
    """

    def __init__(self, labels: dict[str, dict[str, str]], pods: list[Json]) -> None:
        self._labels = labels
        self._bound = [pod for pod in pods if pod["spec"].get("nodeName") in labels]
        self._counts: dict[tuple[object, ...], Counter[str]] = {}

    def broken(self, pod: Json, node: str) -> str:
        """Name a constraint that the pod breaks on this node, or would break if it came."""
        spec, labels = pod["spec"], self._labels[node]
        if "podAffinity" in spec.get("affinity", {}):
            raise NotImplementedError("the checks do not read podAffinity")
        arriving = "nodeName" not in spec
        for term in spec.get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ()):
            domain = labels.get(term["topologyKey"])
            if domain is not None and self._count(pod, term)[domain] + arriving > 1:
                return "its anti-affinity"
        for term in spec.get("topologySpreadConstraints", ()):
            domain, counts = labels.get(term["topologyKey"]), self._count(pod, term)
            if domain is None or counts[domain] + arriving - min(counts.values()) > term["maxSkew"]:
                return "its spread constraint"
        return ""

    def _count(self, pod: Json, term: Json) -> Counter[str]:
        """Count the bound pods that the term selects in each domain, with the empty domains."""
        if unread := term.keys() - {"topologyKey", "labelSelector", "maxSkew", "whenUnsatisfiable"}:
            raise NotImplementedError(f"the checks do not read {', '.join(sorted(unread))}")
        namespace, key = pod["metadata"]["namespace"], term["topologyKey"]
        wanted = term["labelSelector"]["matchLabels"].items()
        group = (namespace, key, *wanted)
        if group not in self._counts:
            domains = {node: labels[key] for node, labels in self._labels.items() if key in labels}
            counts = self._counts[group] = Counter(dict.fromkeys(domains.values(), 0))
            for other in self._bound:
                metadata, node = other["metadata"], other["spec"]["nodeName"]
                if node in domains and metadata["namespace"] == namespace:
                    counts[domains[node]] += wanted <= metadata["labels"].items()
        return self._counts[group]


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


def _tolerates(pod: Json, taints: Sequence[Json]) -> bool:
    """The workloads tolerate a taint by its key alone."""
    keys = {
        each.get("key") for each in pod["spec"].get("tolerations", ()) if each.get("operator") == "Exists"
    }
    return all(taint["key"] in keys for taint in taints)


def _affinity_allows(pod: Json, labels: dict[str, str]) -> bool:
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get(REQUIRED)
    return required is None or any(
        all(
            (labels.get(rule["key"]) in rule["values"]) == {"In": True, "NotIn": False}[rule["operator"]]
            for rule in term["matchExpressions"]
        )
        for term in required["nodeSelectorTerms"]
    )
