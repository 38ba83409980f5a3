"""The oracle on evictions. It judges each by what its sender had been told, at the moment it is chosen."""

from collections import Counter
from collections.abc import Container, Iterator
from datetime import datetime

from moorage.lab.oracles import constraints
from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.gangs import gangs_of
from moorage.lab.oracles.objects import Amounts, NodeTruth, PodTruth
from moorage.lab.oracles.quotas import Holder, ancestry
from moorage.lab.oracles.reported import HoldEntry
from moorage.lab.oracles.verdicts import Violation
from moorage.scheduler.config.schema import Properties

EVICTIONS = "evictions"
CLAIMS = {EVICTIONS: "each eviction is lawful, is needed, and serves a claim that the cluster has on record"}


def judge_eviction(
    victim: PodTruth, evidence: Evidence, going: Container[str], now: float
) -> Iterator[Violation]:
    """`going` has the UIDs of the pods that earlier deletes may have reached."""
    case = _Case(victim, evidence, going, now)
    promises = [hold for hold in evidence.reported.holds if hold.promise]
    objections = [case.against_shedding(), *map(case.against, promises)]
    if not (victim.ours and victim.running) or victim.terminating or victim.owner_kind == "DaemonSet":
        objections = ["it is no possible victim"]
    if all(objections):
        yield Violation(
            f"{victim} was evicted, but {'; and '.join(dict.fromkeys(objections))}", (str(victim),)
        )


class _Case:
    """Each method returns why one ground for the eviction fails, or an empty string."""

    def __init__(self, victim: PodTruth, evidence: Evidence, going: Container[str], now: float) -> None:
        self._victim = victim
        self._evidence = evidence
        self._now = now
        self._staying = [pod for pod in evidence.running if not (pod.terminating or pod.uid in going)]
        self._queue = evidence.payers[victim.uid].queue if victim.uid in evidence.payers else "root"

    def against_shedding(self) -> str:
        partition, request = self._evidence.queue_file, self._victim.request
        for path in ancestry(self._queue) if partition.quota_preemption else ():
            config = partition.queues.get(path)
            if config and config.properties.quota_preemption_delay_seconds:
                used = self._usage(path, holds=False)
                if any(0 < request[name] <= used[name] - most for name, most in config.quota.max.items()):
                    inside = [each for each in ancestry(self._queue) if path in ancestry(each)]
                    return self._against_losing(inside, holds=False)
        return "no queue of its own is over its maximum by that much"

    def against(self, promise: HoldEntry) -> str:
        evidence, gang = self._evidence, gangs_of(self._evidence.members).get(promise.app)
        asker = evidence.pods.get(promise.uid) or (gang.first if gang else None)
        recorded = [name for name, _ in gang.record.get("nodes", ())] if gang and not promise.uid else []
        if asker is None or promise.node not in (*recorded, asker.status.get("nominatedNodeName")):
            return f"the claim on {promise.node} is on no object"
        if asker.spec.get("preemptionPolicy") == "Never":
            return f"{asker} may not preempt"
        if not self._is_needed(promise, asker):
            return f"{asker} does not need it"
        if asker.owner_kind == "DaemonSet" and promise.uid:
            return (
                "its priority is higher" if self._lifted(self._victim, []) > self._lifted(asker, []) else ""
            )
        own, others = ancestry(promise.queue), ancestry(self._queue)
        own, others = (
            [path for path in own if path not in others],
            [path for path in others if path not in own],
        )
        guarantees = {path: most for path in own if (most := self._quota(path, "guaranteed"))}
        if not guarantees or any(
            self._usage(path, unmarked=True)[name] > most
            for path, each in guarantees.items()
            for name, most in each.items()
        ):
            return f"the queue of {asker} is not within a guarantee"
        if any(self._properties(path).preemption_policy == "fence" for path in own):
            return f"{asker} is fenced in"
        if self._lifted(self._victim, others) > self._lifted(asker, own):
            return f"its priority is above that of {asker}"
        return self._against_losing(others, holds=True)

    def _against_losing(self, paths: list[str], *, holds: bool) -> str:
        victim, properties = self._victim, self._properties(self._queue)
        since = victim.condition().get("lastTransitionTime") or victim.obj["metadata"]["creationTimestamp"]
        if properties.preemption_policy == "disabled":
            return "preemption is disabled in its queue"
        if self._now < datetime.fromisoformat(since).timestamp() + properties.min_runtime_seconds:
            return "it is too young"
        for path in paths:
            left = self._usage(path, holds=holds) - victim.request
            if any(
                victim.request[name] and left[name] < least
                for name, least in self._quota(path, "guaranteed").items()
            ):
                return f"it takes {path} below its guarantee"
        return ""

    def _is_needed(self, promise: HoldEntry, asker: PodTruth) -> bool:
        evidence, victim = self._evidence, self._victim

        def is_over(used: Amounts, limits: dict[str, int]) -> bool:
            return any(victim.request[name] and used[name] > most for name, most in limits.items())

        node = evidence.nodes.get(promise.node)
        if node is not None and node.name == victim.node:
            used = sum((pod.request for pod in self._staying if pod.node == node.name), Counter[str]())
            used = sum((each.resources for each in self._unbound() if each.node == node.name), used)
            if is_over(used, node.capacity) or {port[:2] for port in victim.ports} & {
                port[:2] for port in asker.ports
            }:
                return True
            if self._is_in_the_way(promise, node):
                return True
        shared = (path for path in ancestry(promise.queue) if path in ancestry(self._queue))
        return any(is_over(self._usage(path), self._quota(path, "max")) for path in shared)

    def _is_in_the_way(self, promise: HoldEntry, node: NodeTruth) -> bool:
        evidence = self._evidence
        gang = gangs_of(evidence.members).get(promise.app)
        askers = [evidence.pods[promise.uid]] if promise.uid else gang.seats() if gang else []
        return any(
            constraints.objection(asker, node, self._staying + more, evidence)
            for asker in askers
            for more in ([], constraints.expected(evidence, but=promise))
        )

    def _unbound(self) -> list[HoldEntry]:
        """Return what takes room, though no pod is known to be in it."""
        reported, pods = self._evidence.reported, self._evidence.pods
        flights = [each for each in reported.allocations if each.in_flight and not pods[each.uid].node]
        return reported.holds + [
            HoldEntry(("", ""), each.queue, each.resources, each.node, False, "", "") for each in flights
        ]

    def _usage(self, path: str, *, holds: bool = True, unmarked: bool = False) -> Amounts:
        """With `unmarked`, leave out the pods that the scheduler has chosen as victims."""
        evidence, holder = self._evidence, Holder("queue", "", path)
        chosen = {each.uid for each in evidence.reported.allocations if each.preempted and unmarked}
        pods = [pod for pod in self._staying if pod.ours and pod.uid not in chosen]
        used = sum(
            (pod.request for pod in pods if holder in evidence.payers[pod.uid].holders()), Counter[str]()
        )
        others = [
            each for each in self._unbound() if path in ancestry(each.queue) and (holds or not any(each.app))
        ]
        return sum((each.resources for each in others), used)

    def _lifted(self, pod: PodTruth, paths: list[str]) -> int:
        priority: int = pod.spec.get("priority", 0)
        for properties in map(self._properties, paths):
            priority = properties.priority_offset + (0 if properties.priority_fence else priority)
        return priority

    def _properties(self, path: str) -> Properties:
        config = self._evidence.queue_file.queues.get(path)
        return config.properties if config else Properties()

    def _quota(self, path: str, kind: str) -> dict[str, int]:
        quota = self._evidence.quotas.of(Holder("queue", "", path))
        return quota.max if kind == "max" else quota.guaranteed
