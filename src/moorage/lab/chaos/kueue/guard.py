"""Watches every decision of a simulated Kueue controller, and judges it by what that one had been told."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from moorage.lab.chaos.world import World
from moorage.lab.oracles.admission import job_of, name_of, workloads_of
from moorage.lab.oracles.cohorts import Cohorts, asked, checks_of, condition, held, holds_quota, is_true
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.sim.process import Observer, Process
from moorage.lab.sim.store import merge
from moorage.model.commands import Command, Delete, Json, Patch
from moorage.model.events import Outcome, Result

WITHIN_QUOTA = "within-quota"
IN_ORDER = "in-order"
VICTIMS = "victims"
CLAIMS = {
    WITHIN_QUOTA: "no reservation takes a queue or cohort past its quota, given what had been delivered",
    IN_ORDER: "checks come before admission, admission before pods, and the end of the pods before a release",
    VICTIMS: "each preemption keeps its queue's policy",
    "one-write": "an object has one write in flight at a time, with its UID and version as preconditions",
}


class Guard(Observer):
    def __init__(self, world: World, process: Process[Any]) -> None:
        self._world = world
        self._process = process
        self.started()

    def started(self) -> None:
        self._unanswered: set[str] = set()
        # The reservations that may have landed.
        self._reservations: dict[str, Patch] = {}

    def decided(self, commands: list[Command]) -> None:
        for command in commands:
            if not isinstance(command, Patch | Delete):
                continue
            target = command.target
            if target.uid in self._unanswered or not (target.uid and target.resource_version):
                self._fail("one-write", str(target), "got a second write, or one without preconditions")
            self._unanswered.add(target.uid)
            if isinstance(command, Patch) and target.kind.name in ("Workload", "Job"):
                self._judge(command)

    def answered(self, outcome: Outcome) -> None:
        uid = outcome.command.target.uid
        if isinstance(outcome.command, Patch | Delete):
            self._unanswered.discard(uid)
        if outcome.result is Result.REFUSED and self._reservations.get(uid) is outcome.command:
            del self._reservations[uid]

    def _judge(self, patch: Patch) -> None:
        target, status = patch.target, patch.body.get("status", {})
        old = self._process.stream(target.kind.name).delivered.get((target.namespace, target.name))
        if old is None or old["metadata"]["resourceVersion"] != target.resource_version:
            return
        new = merge(old, patch.body)
        for oracle, wrong in self._of_job(old, new) if old["kind"] == "Job" else self._of_workload(old, new):
            self._fail(oracle, name_of(old), wrong)
        if status.get("admission"):
            self._reservations[target.uid] = patch

    def _of_job(self, old: Json, new: Json) -> Iterator[tuple[str, str]]:
        if old["spec"].get("suspend") and not new["spec"].get("suspend"):
            workloads = workloads_of(self._known(), old)
            if not any(is_true(each, "Admitted") and not is_true(each, "Evicted") for each in workloads):
                yield IN_ORDER, "was started, though it is not admitted"

    def _of_workload(self, old: Json, new: Json) -> Iterator[tuple[str, str]]:
        if holds_quota(new) and not holds_quota(old):
            yield from ((WITHIN_QUOTA, wrong) for wrong in self._against_reserving(new))
        if is_true(new, "Admitted") and not is_true(old, "Admitted"):
            queue = self._known().get("ClusterQueue", new["status"]["admission"]["clusterQueue"])
            ready = {
                each["name"] for each in new["status"].get("admissionChecks", ()) if each["state"] == "Ready"
            }
            if queue is None or not ready.issuperset(checks_of(queue)):
                yield IN_ORDER, "was admitted, though a check is not ready"
        if holds_quota(old) and is_true(old, "Admitted") and not is_true(new, "QuotaReserved"):
            job = job_of(self._known(), old)
            if job is not None and (not job["spec"].get("suspend") or job.get("status", {}).get("active")):
                yield IN_ORDER, "lost its quota while its Job ran"
        if is_true(new, "Preempted") and not is_true(old, "Preempted"):
            yield from ((VICTIMS, wrong) for wrong in self._against_preempting(new))

    def _against_reserving(self, workload: Json) -> Iterator[str]:
        cluster, name = self._known(), workload["status"]["admission"]["clusterQueue"]
        queue, charged = cluster.queue_of(workload), held(workload)
        if queue is None or queue["metadata"]["name"] != name or not workload["spec"].get("active", True):
            yield f"got quota in {name}, which may not admit it"
        elif why := cluster.excess(name, charged):
            yield f"got quota, though {why}"
        total = sum((asked(workload, each) for each in workload["spec"]["podSets"]), Counter[str]())
        if total != sum((Counter({resource: n}) for (_, resource), n in charged.items()), Counter[str]()):
            yield f"asks for {dict(total)}, but is charged {dict(charged)}"

    def _against_preempting(self, victim: Json) -> Iterator[str]:
        cluster, why = self._known(), condition(victim, "Preempted")
        preemptor = next(
            (each for each in cluster.workloads if f"UID: {each['metadata']['uid']})" in why["message"]), None
        )
        queue = cluster.queue_of(preemptor) if preemptor else None
        if preemptor is None or queue is None or holds_quota(preemptor):
            yield "was preempted for no Workload that waits"
            return
        theirs, policies = victim["status"]["admission"]["clusterQueue"], queue["spec"].get("preemption", {})
        own = theirs == queue["metadata"]["name"]
        policy = policies.get("withinClusterQueue" if own else "reclaimWithinCohort", "Never")
        lead = preemptor["spec"].get("priority", 0) - victim["spec"].get("priority", 0)
        if not {
            "Never": False,
            "LowerPriority": lead > 0,
            "LowerOrNewerEqualPriority": lead >= 0,
            "Any": True,
        }[policy]:
            yield f"was preempted by {name_of(preemptor)} against the policy {policy}"
        if not (own or cluster.borrows(theirs)):
            yield f"was preempted from {theirs}, which does not borrow"

    def _known(self) -> Cohorts:
        """Return the objects as delivered, with each reservation that may have landed counted in."""
        objects = []
        for obj in (obj for stream in self._process.streams for obj in stream.delivered.values()):
            sent = self._reservations.get(obj["metadata"]["uid"])
            landed = sent is not None and sent.target.resource_version == obj["metadata"]["resourceVersion"]
            objects.append(merge(obj, sent.body) if sent and landed else obj)
        return Cohorts(objects)

    def _fail(self, oracle: str, subject: str, wrong: str) -> None:
        self._world.failures.append(Verdict.of(oracle, [Violation(f"{subject} {wrong}", (subject,))]))
