"""Whether one pod may go on one node, with no cache and no arrays."""

from collections.abc import Iterable

from moorage.lab.oracles.objects import Amounts, NodeTruth, PodTruth
from moorage.model.commands import Json

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def misfit(pod: PodTruth, node: NodeTruth, used: Amounts, neighbours: Iterable[PodTruth]) -> str:
    """Say why the node cannot take the pod, or return an empty string."""
    for resource, amount in pod.request.items():
        if used[resource] + amount > node.capacity[resource]:
            return f"{used[resource]} + {amount} {resource} is over its {node.capacity[resource]}"
    if why := outside_affinity(pod, node):
        return why
    for taint in node.taints:
        tolerations = pod.spec.get("tolerations") or ()
        if taint["effect"] != "PreferNoSchedule" and not any(_tolerates(each, taint) for each in tolerations):
            return f"its taint {taint['key']} is not tolerated"
    for protocol, number, address in pod.ports:
        for other in (port for neighbour in neighbours for port in neighbour.ports):
            if other[:2] == (protocol, number) and (address == other[2] or "0.0.0.0" in (address, other[2])):
                return f"its port {number} is in use"
    return ""


def outside_affinity(pod: PodTruth, node: NodeTruth) -> str:
    if not (pod.spec.get("nodeSelector") or {}).items() <= node.labels.items():
        return "it is outside the node selector"
    required = ((pod.spec.get("affinity") or {}).get("nodeAffinity") or {}).get(REQUIRED)
    return "" if required is None or selects_node(required, node) else "it is outside the node affinity"


def selects_node(selector: Json, node: NodeTruth) -> bool:
    return any(_matches(term, node) for term in selector["nodeSelectorTerms"])


def _tolerates(toleration: Json, taint: Json) -> bool:
    if toleration.get("effect") and toleration["effect"] != taint["effect"]:
        return False
    if toleration.get("operator") == "Exists":
        return not toleration.get("key") or toleration["key"] == taint["key"]
    return (toleration.get("key"), toleration.get("value", "")) == (taint["key"], taint.get("value", ""))


def _matches(term: Json, node: NodeTruth) -> bool:
    tests = [(each, node.labels.get(each["key"])) for each in term.get("matchExpressions") or ()]
    tests += [(each, node.name) for each in term.get("matchFields") or ()]
    return bool(tests) and all(
        holds(each["operator"], each.get("values") or [], value) for each, value in tests
    )


def holds(operator: str, values: list[str], value: str | None) -> bool:
    if operator in ("Gt", "Lt"):
        try:
            difference = int(value or "") - int(values[0])
        except ValueError:
            return False
        return difference > 0 if operator == "Gt" else difference < 0
    absent = value is None
    return {
        "In": value in values,
        "NotIn": value not in values,
        "Exists": not absent,
        "DoesNotExist": absent,
    }[operator]
