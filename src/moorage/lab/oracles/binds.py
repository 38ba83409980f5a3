"""The oracles that hold at every step: they judge each write by what its sender had been told."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from moorage.lab.oracles.fitting import misfit
from moorage.lab.oracles.objects import Amounts, NodeTruth, PodTruth
from moorage.lab.oracles.quotas import Payer, Quotas, Sums
from moorage.lab.oracles.verdicts import Violation
from moorage.model.commands import Json
from moorage.scheduler.config.schema import Partition

WITHIN_LIMITS = "within-limits"
NO_HARM = "no-harm"
CLAIMS = {
    WITHIN_LIMITS: "no bind takes a queue, user or node past its limit, given what had been delivered",
    NO_HARM: "no pod is failed without cause, or deleted unless it is a victim, so a node flap harms none",
}


def as_bound(pod: PodTruth, node: str, annotations: Mapping[str, str]) -> PodTruth:
    """Return the pod as a bind would leave it."""
    meta = {**pod.obj["metadata"], "annotations": {**pod.annotations, **annotations}}
    return PodTruth({**pod.obj, "metadata": meta, "spec": {**pod.spec, "nodeName": node}})


def judge_bind(
    pod: PodTruth,
    node: NodeTruth | None,
    others: Iterable[PodTruth],
    partition: Partition,
    namespaces: Mapping[str, Json],
    *,
    held: bool = False,
    sharers: Iterable[Payer] = (),
) -> Iterator[Violation]:
    """Judge the bind of `pod`, as bound, given the other pods that were known to take room.

    Only stamped pods count against quotas, so it never accuses wrongly. A pod whose room was `held` had its
    quota granted then. The namespaces of `sharers` have a say in the limits of their dynamic queues.
    """
    objects = (str(pod), f"Node {pod.node}")
    if node is None:
        yield Violation(f"{pod} was bound to {pod.node}, which was not known to exist", objects)
        return
    running = [each for each in others if each.running]
    neighbours = [each for each in running if each.node == pod.node]
    used: Amounts = Counter()
    for neighbour in neighbours:
        used.update(neighbour.request)
    if why := misfit(pod, node, used, neighbours):
        yield Violation(f"{pod} was bound to {pod.node}, where {why}", objects)
    if pod.stamp("queue") and not held:
        payer = _payer(pod)
        sums = Sums((_payer(each), each.request) for each in running if each.ours and each.stamp("queue"))
        # An application runs already if a pod of it does that has no stamp yet, or names no group.
        if any(each.ours and each.app == pod.app and not each.stamp("group") for each in running):
            sums.add(payer, Counter())
        if excess := Quotas(partition, namespaces, [payer, *sharers]).excess(sums, payer, pod.request):
            holder, how = excess
            yield Violation(f"{pod} was bound in {holder}, where {how}", (str(pod), str(holder)))


def _payer(pod: PodTruth) -> Payer:
    return Payer(pod.app, pod.stamp("queue"), pod.stamp("user"), pod.stamp("group"))
