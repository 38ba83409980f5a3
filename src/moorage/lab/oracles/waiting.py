"""Oracles on the pods that wait."""

from collections.abc import Iterator

from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.fitting import misfit
from moorage.lab.oracles.objects import PodTruth
from moorage.lab.oracles.quotas import Sums
from moorage.lab.oracles.verdicts import Oracle, Violation

# The reasons under which Moorage holds a pod back whatever room there is.
_NO_QUEUE = ("ApplicationRejected", "InvalidQueueConfig")
_NO_RULE = "UnsupportedConstraint"
# Such a pod has its quota set aside, but asks for no node.
_PINNED = "RequiredNodeUnavailable"


def _marks(evidence: Evidence) -> Iterator[Violation]:
    quotas, payers = evidence.quotas, evidence.payers
    planned = Sums((payers[pod.uid], pod.request) for pod in evidence.running if pod.ours)
    unmarked = []
    for pod in evidence.waiting:
        # Every queue file has a rule.
        if not quotas.partition.rules and _reason(pod) != "InvalidQueueConfig":
            yield Violation(f"{pod} does not say that no queue file is in force", (str(pod),))
        if _reason(pod) not in ("Unschedulable", _PINNED):
            unmarked.append(pod)
        elif pod.uid not in payers:
            yield Violation(f"{pod} is marked Unschedulable, but has no queue", (str(pod),))
        else:
            if excess := quotas.excess(planned, payers[pod.uid], pod.request):
                holder, how = excess
                message = f"{pod} is marked Unschedulable, but with the other marked pods in {holder} {how}"
                yield Violation(message, (str(pod), str(holder)))
            planned.add(payers[pod.uid], pod.request)
    for pod in unmarked:
        if _in_line(evidence, pod) and not quotas.excess(planned, payers[pod.uid], pod.request):
            yield Violation(f"{pod} is within quota and waits, but is not marked Unschedulable", (str(pod),))


def _progress(evidence: Evidence) -> Iterator[Violation]:
    quotas = evidence.quotas
    for pod in evidence.waiting:
        if pod.uid not in evidence.payers:
            asked = quotas.partition.queues.get(evidence.members[pod.app][0].asked_queue)
            admitted = (
                asked and not asked.is_parent and asked.acl.admits(*evidence.members[pod.app][0].submitter)
            )
            takes_provided = quotas.partition.rules and quotas.partition.rules[0].name == "provided"
            if _reason(pod) not in _NO_QUEUE or (admitted and takes_provided):
                yield Violation(f"{pod} waits in no queue", (str(pod),))
        elif _in_line(evidence, pod) and not quotas.excess(
            evidence.usage, evidence.payers[pod.uid], pod.request
        ):
            for name, node in evidence.nodes.items():
                if not misfit(pod, node, evidence.used_on(name), evidence.residents[name]):
                    yield Violation(
                        f"{pod} is within quota and fits {name}, but waits", (str(pod), str(node))
                    )
                    break


def _in_line(evidence: Evidence, pod: PodTruth) -> bool:
    payer = evidence.payers.get(pod.uid)
    return payer is not None and evidence.is_open(payer.queue) and _reason(pod) != _NO_RULE


def _reason(pod: PodTruth) -> str:
    return str(pod.condition().get("reason", ""))


MARKS = Oracle("marks", "just the pods that together fit their quotas are marked Unschedulable", _marks)
PROGRESS = Oracle("progress", "every pod that fits a node, and that nothing holds back, is bound", _progress)
