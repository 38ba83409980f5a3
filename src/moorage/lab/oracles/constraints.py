"""The oracle on the rules that look beyond the pod and its node."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from moorage.lab.oracles import devices, storage, ties
from moorage.lab.oracles.binds import as_bound
from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.gangs import gangs_of
from moorage.lab.oracles.objects import NodeTruth, PodTruth
from moorage.lab.oracles.reported import HoldEntry
from moorage.lab.oracles.verdicts import Violation

CONSTRAINTS = "constraints"
CLAIMS = {CONSTRAINTS: "no bind breaks an affinity, a spread constraint or a rule on volumes or devices"}
KINDS = storage.KINDS + devices.KINDS
_MOST_EXPECTED = 10


def objection(pod: PodTruth, node: NodeTruth, others: Sequence[PodTruth], evidence: Evidence) -> str:
    """Say why the pod may not join the others on this node, or return an empty string."""
    return (
        ties.repulsion(pod, node, others, evidence.nodes)
        or storage.objection(pod, node, others, evidence.objects)
        or devices.objection(pod, node, evidence.objects)
        or ties.imbalance(pod, node, others, evidence.nodes)
    )


def is_simple(pod: PodTruth) -> bool:
    return not (ties.has_ties(pod) or storage.mounts_of(pod) or pod.spec.get("resourceClaims"))


def holder_of(hold: HoldEntry, evidence: Evidence) -> PodTruth | None:
    """Return the pod that room is held for, as it would be once bound."""
    gang = None if hold.uid else gangs_of(evidence.members).get(hold.app)
    known = gang is not None and hold.group in ("", *gang.groups)
    pod = gang.declared(hold.group) if gang and known else evidence.pods.get(hold.uid)
    return pod and as_bound(pod, hold.node, {})


def expected(evidence: Evidence, but: HoldEntry | None = None) -> list[PodTruth]:
    """Return the pods that have room, though they are not known to be bound."""
    reported, pods = evidence.reported, evidence.pods
    flights = [each for each in reported.allocations if each.in_flight and not pods[each.uid].node]
    held = (holder_of(each, evidence) for each in reported.holds if each is not but)
    return [as_bound(pods[each.uid], each.node, {}) for each in flights] + [pod for pod in held if pod]


def judge_bind(
    pod: PodTruth,
    others: Sequence[PodTruth],
    nodes: ties.Nodes,
    objects: storage.Objects,
    coming: Callable[[], Sequence[PodTruth] | None],
) -> Iterator[Violation]:
    """Affinity and spread may rest on any of the pods that are `coming`, which is None if that is unknown."""
    node = nodes[pod.node]
    why = (
        storage.unready(pod, objects)
        or devices.unready(pod, objects)
        or devices.objection(pod, node, objects)
        or ties.repulsion(pod, node, others, nodes)
        or storage.objection(pod, node, others, objects)
    )
    if not why and (why := ties.imbalance(pod, node, others, nodes)):
        if (more := coming()) is None:
            return
        more = [each for each in more if each.uid != pod.uid and ties.counts_for(pod, each)]
        subsets = (some for size in range(1, len(more) + 1) for some in combinations(more, size))
        if len(more) > _MOST_EXPECTED or not all(
            ties.imbalance(pod, node, [*others, *some], nodes) for some in subsets
        ):
            return
    if why:
        yield Violation(f"{pod} was bound to {pod.node}, where {why}", (str(pod), str(node)))
