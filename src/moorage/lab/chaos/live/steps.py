"""The oracles that hold at every step, judged from the record.

We cannot know what had been delivered to the scheduler, but the API server's order serves as well. In a
live run no capacity or limit changes and nobody else binds. So of the pods that run at one moment, the one
that was decided last was decided with all the others bound or in flight. Only a bind that outlived its
sender escapes that, since the next process cannot know of it.
"""

import re
from collections.abc import Iterable, Iterator

from moorage.lab.chaos.live.record import Record, pod_writes
from moorage.lab.oracles import binds
from moorage.lab.oracles.objects import NodeTruth, PodTruth
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.proxy import Seen
from moorage.model.commands import Json
from moorage.scheduler.config.schema import Partition

# The phase in JSON, or as the first field of a status in protobuf.
_FAILED = re.compile(rb'"Failed"|\n\x06Failed')


def within_limits(record: Record, nodes: Iterable[Json], partition: Partition) -> Verdict:
    verdict = Verdict.of(binds.WITHIN_LIMITS, _excesses(record, nodes, partition))
    if record.gap and not verdict.violations:
        return Verdict(verdict.oracle, "not observable", note=f"the record of pods broke off: {record.gap}")
    return verdict


def no_harm(requests: Iterable[Seen]) -> Verdict:
    """Every pod of a live run has a queue and none can be preempted, so nothing excuses ending one."""
    harms = []
    for write in pod_writes(requests):
        seen = write.seen
        if not 200 <= seen.status < 300:
            continue
        if seen.method == "DELETE" or write.subresource == "eviction":
            harms.append(Violation(f"{write.pod} was deleted by the scheduler", (write.pod,)))
        elif write.subresource == "status" and _FAILED.search(seen.body):
            harms.append(Violation(f"{write.pod} was failed by the scheduler", (write.pod,)))
    return Verdict.of(binds.NO_HARM, harms)


def _excesses(record: Record, nodes: Iterable[Json], partition: Partition) -> Iterator[Violation]:
    # A node that is away may not be so in the scheduler's view yet, and it comes back the same.
    by_name = {node.name: node for node in map(NodeTruth, nodes)}
    bound: dict[str, PodTruth] = {}
    for change in record.changes.copy():
        was_bound = bound.pop(change.old["metadata"]["uid"], None) if change.old else None
        pod = PodTruth(change.new) if change.new else None
        if pod is None or not pod.node or str(pod) in record.bound_by_the_dead:
            continue
        pod = _stamped(pod)
        if not was_bound:
            yield from binds.judge_bind(pod, by_name.get(pod.node), bound.values(), partition, {})
        bound[pod.uid] = pod


def _stamped(pod: PodTruth) -> PodTruth:
    """Other schedulers leave no stamps, but here a pod goes to the queue that it asks for."""
    if pod.stamp("queue"):
        return pod
    stamps = {"moorage.io/queue": pod.asked_queue, "moorage.io/user": pod.submitter[0]}
    return binds.as_bound(pod, pod.node, stamps)
