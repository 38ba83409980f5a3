"""Inter-pod affinity and topology spread, by looking at every pod. It knows no namespace selectors."""

from collections import Counter
from collections.abc import Mapping, Sequence

from moorage.lab.oracles.fitting import REQUIRED, holds, outside_affinity
from moorage.lab.oracles.objects import NodeTruth, PodTruth
from moorage.model.commands import Json

Nodes = Mapping[str, NodeTruth]


def has_ties(pod: PodTruth) -> bool:
    return bool(_terms(pod, "podAffinity") or _terms(pod, "podAntiAffinity") or _spreads(pod))


def counts_for(pod: PodTruth, other: PodTruth) -> bool:
    """Whether the other pod could be what lets this one onto a node."""
    return any(_selects(pod, term, other) for term in _terms(pod, "podAffinity") + _spreads(pod))


def repulsion(pod: PodTruth, node: NodeTruth, others: Sequence[PodTruth], nodes: Nodes) -> str:
    """More pods can only make this worse."""
    for other in others:
        for owner, target in ((pod, other), (other, pod)):
            for term in _terms(owner, "podAntiAffinity"):
                if _selects(owner, term, target) and _together(term, node, nodes.get(other.node)):
                    return f"the anti-affinity of {owner} selects {target}"
    return ""


def imbalance(pod: PodTruth, node: NodeTruth, others: Sequence[PodTruth], nodes: Nodes) -> str:
    """More pods may make this better or worse."""
    placed = [other for other in others if other.node in nodes]
    if terms := _terms(pod, "podAffinity"):
        liked = [other for other in placed if all(_selects(pod, term, other) for term in terms)]
        is_first = all(_selects(pod, term, pod) for term in terms) and not any(
            term["topologyKey"] in nodes[other.node].labels for term in terms for other in liked
        )
        for term in terms:
            near = any(_together(term, node, nodes[other.node]) for other in liked)
            if not near and not (is_first and term["topologyKey"] in node.labels):
                return f"no pod that it needs is in the same {term['topologyKey']}"
    spreads = _spreads(pod)
    eligible = {
        name: each
        for name, each in nodes.items()
        if all(spread["topologyKey"] in each.labels for spread in spreads) and not outside_affinity(pod, each)
    }
    for spread in spreads:
        key = spread["topologyKey"]
        if node.name not in eligible:
            return "it lacks a label to spread over"
        counts = Counter(dict.fromkeys((each.labels[key] for each in eligible.values()), 0))
        counted = (it for it in placed if it.node in eligible and not it.terminating)
        counts.update(nodes[it.node].labels[key] for it in counted if _selects(pod, spread, it))
        fewest = min(counts.values()) if len(counts) >= spread.get("minDomains", 1) else 0
        if (skew := counts[node.labels[key]] + _selects(pod, spread, pod) - fewest) > spread["maxSkew"]:
            return f"the skew over {key} would be {skew}"
    return ""


def _terms(pod: PodTruth, side: str) -> list[Json]:
    return list(((pod.spec.get("affinity") or {}).get(side) or {}).get(REQUIRED) or ())


def _spreads(pod: PodTruth) -> list[Json]:
    spreads = pod.spec.get("topologySpreadConstraints") or ()
    return [each for each in spreads if each["whenUnsatisfiable"] == "DoNotSchedule"]


def _selects(owner: PodTruth, term: Json, pod: PodTruth) -> bool:
    selector = term.get("labelSelector")
    if selector is None or pod.namespace not in (term.get("namespaces") or [owner.namespace]):
        return False
    return (selector.get("matchLabels") or {}).items() <= pod.labels.items() and all(
        holds(each["operator"], each.get("values") or [], pod.labels.get(each["key"]))
        for each in selector.get("matchExpressions") or ()
    )


def _together(term: Json, node: NodeTruth, other: NodeTruth | None) -> bool:
    key = term["topologyKey"]
    return other is not None and key in node.labels and node.labels[key] == other.labels.get(key)
