"""One question, followed from object to object.

    Spark resource ──> Workload ──> application ──> pods
    gated pod ───────> Workload
    Job ─────────────> pods, if it has no Workload

An object that waits only because a part of it does takes that part's reason, so the first line is the cause.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from moorage.kueue.entries import Entry
from moorage.kueue.jobs import names as job_names
from moorage.model.explanations import Explanation, Finding, Progress, Topic
from moorage.model.identity import stated_app_id
from moorage.model.kinds import Kind
from moorage.model.kueue import WORKLOAD, Workload
from moorage.model.objects import Object, OwnerReference
from moorage.model.syntax import is_label_value
from moorage.spark import names as spark_names
from moorage.spark.api import GROUP as SPARK_GROUP
from moorage.spark.workloads import name_of
from moorage.web.explain.jobs import JOB, SeenJob, explain_job
from moorage.web.explain.pods import POD, SeenPod, census, explain_pod, verdict
from moorage.web.explain.prospects import rivals
from moorage.web.explain.reading import MAX_PODS, Pods, Reading
from moorage.web.explain.spark import explain_spark
from moorage.web.explain.workloads import explain_workload
from moorage.web.slices import in_slices
from moorage.web.statuses import spark
from moorage.web.statuses.kueue import read_entry, state_of
from moorage.web.statuses.source import QUEUEING, Statuses

if TYPE_CHECKING:
    from moorage.web.explain.placing import Placing

# One pod stands for each way of not running, up to this many.
_WAYS = 3
_SPARK_LABELS = {spark.APPLICATION.name: spark_names.APP_NAME, spark.CLUSTER.name: spark_names.CLUSTER_NAME}
_JOB_UID, _JOB_NAME = "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"


class Inquiry:
    """Each public method returns None if the namespace has no such object."""

    def __init__(self, statuses: Statuses, placing: "Placing | None", namespace: str, now: float) -> None:
        self._statuses = statuses
        self._placing = placing
        self._namespace = namespace
        self._now = now
        self.reading = Reading(statuses.client, namespace)

    async def pod(self, name: str) -> Explanation | None:
        pod = await self.reading.named(POD, name)
        if not isinstance(pod, SeenPod):
            # The scheduler still knows its pods while the API server is away.
            blind = POD.name in self.reading.problems
            return await self._placing.pod_named(self._namespace, name) if self._placing and blind else None
        own = await self._pod(pod)
        if not pod.awaits_kueue:
            return own
        group, uid = pod.metadata.labels.get(job_names.POD_GROUP), pod.metadata.uid
        entry = await self._entry(group) if group else await self._owned_by(lambda each: each.uid == uid)
        if entry is None:
            text = "Kueue has made no Workload for it yet"
            lines = ("A pod group gets one once all of its pods exist",) * bool(group)
            return _with(own, Finding(Topic.STATUS, self.reading.problems.get(WORKLOAD.name, text), lines))
        return _through(replace(own, remedies=()), (await self._quota(entry),))

    async def application(self, name: str) -> Explanation | None:
        """Only the scheduler of this process is asked."""
        known = await self._placing.application(self._namespace, name) if self._placing else None
        if self._placing is None or known is None or known.state is Progress.WAITING:
            return known
        # Every pod has a node, but only their statuses say whether they run.
        selector = self._placing.selector(self._namespace, name)
        return known if selector is None else await self.application_by_pods(name, selector) or known

    async def application_by_pods(self, name: str, selector: str = "") -> Explanation | None:
        found = await self.reading.pods(selector, lambda pod: stated_app_id(pod.metadata) == name)
        if not (found.pods or found.whole):
            self.reading.problems["Application"] = f"Only the first {MAX_PODS:,} pods were searched"
        return await self._application(name, found) if found.pods else None

    async def workload(self, name: str) -> Explanation | None:
        entry = await self._entry(name)
        return await self._workload(entry) if entry else None

    async def job(self, name: str) -> Explanation | None:
        """Any owner of a Workload counts as a job, and so does a Job that has none."""
        entry = await self._owned_by(lambda each: each.name == name and each.kind != POD.name)
        if entry is not None:
            return await self._workload(entry)
        read = await self.reading.named(JOB, name)
        job = read if isinstance(read, SeenJob) else None
        if job is None and JOB.name not in self.reading.problems:
            return None
        found = await (self._labelled(_JOB_UID, job.metadata.uid) if job else self._labelled(_JOB_NAME, name))
        if POD.name in self.reading.problems or not (job or found.pods):
            return None
        own = explain_job(self._namespace, name, job, has_pods=bool(found.pods))
        if own.reason == "NoWorkload" and WORKLOAD.name in self.reading.problems:
            return None
        if job is None and all(each.ended for each in found.pods):
            own = replace(own, state=Progress.ENDED, reason="Ended", summary="Every pod of the Job has ended")
        if own.state is Progress.RUNNING:
            return await self._with_pods(own, found)
        ended = Pods([each for each in found.pods if each.ended], found.whole)
        return await self._by_examples(own, ended) if own.state is Progress.ENDED and ended.pods else own

    async def spark(self, kind: Kind, name: str) -> Explanation | None:
        resource = await self.reading.named(kind, name)
        if resource is None:
            return None
        facts = spark.read_facts(kind.name, resource)
        own = explain_spark(facts, self._now)
        if own.state is Progress.ENDED or facts.suspend:
            return own
        entry = await self._entry(name_of(kind, name))
        if entry and any(each.uid == facts.uid for each in entry.workload.metadata.owner_references):
            followed = _through(own, (await self._workload(entry),))
        else:
            if facts.queue and (problem := self.reading.problems.get(WORKLOAD.name)):
                own = _with(own, Finding(Topic.STATUS, problem))
            followed = await self._with_pods(own, await self._labelled(_SPARK_LABELS[kind.name], name))
        # An application that has the executors it needs runs, even if more of them wait.
        runs = own.state is Progress.RUNNING and kind is spark.APPLICATION
        return replace(own, findings=followed.findings, parts=followed.parts) if runs else followed

    async def _pod(self, pod: SeenPod) -> Explanation:
        own = explain_pod(pod, self._now)
        if self._placing is None or own.state is Progress.ENDED or pod.spec.scheduling_gates:
            return own
        known = await self._placing.pod(pod.metadata.uid)
        if known is None:
            return own
        return replace(own, findings=known.findings) if pod.spec.node_name else known

    async def _entry(self, name: str) -> Entry | None:
        workload = await self.reading.named(WORKLOAD, name)
        return read_entry(workload) if isinstance(workload, Workload) else None

    async def _owned_by(self, is_it: Callable[[OwnerReference], bool]) -> Entry | None:
        """Return the newest, since a job's name may have been used before."""
        (feed,) = await self._statuses.consult(WORKLOAD)
        if not (feed.served or feed.absent):
            self.reading.problems[WORKLOAD.name] = feed.problem
        entries = self._statuses.kueue.workloads.get(self._namespace, {}).values() if feed.served else ()
        owned = (each for each in entries if any(map(is_it, each.workload.metadata.owner_references)))
        return max(owned, key=lambda each: str(each.workload.metadata.creation_timestamp), default=None)

    async def _quota(self, entry: Entry) -> Explanation:
        shadow, unread, others = self._statuses.kueue, "", []
        if state_of(entry.workload) == "Pending":
            feeds = await self._statuses.consult(WORKLOAD, *QUEUEING)
            unread = next((each.problem for each in feeds if each.problem), "")
            if not unread:
                others = [each async for taken in in_slices(rivals(shadow, entry)) for each in taken if each]
        return explain_workload(shadow, entry, others, unread, self._now)

    async def _workload(self, entry: Entry) -> Explanation:
        own = await self._quota(entry)
        if own.state is not Progress.RUNNING or not entry.workload.metadata.owner_references:
            return own
        found, owner = await self._pods_of(entry.workload), entry.workload.metadata.owner_references[0]
        # A Spark resource has a status of its own to say why it has no pods.
        if found.pods or not found.whole or POD.name in self.reading.problems or owner.kind in _SPARK_LABELS:
            return await self._with_pods(own, found)
        return replace(
            own,
            state=Progress.WAITING,
            reason="NoPods",
            summary=f"It is admitted, but {owner.kind} {owner.name} has no pods",
            remedies=(f"See the events of {owner.kind} {owner.name}: something may refuse its pods",),
        )

    def _pods_of(self, workload: Workload) -> Awaitable[Pods]:
        name, owners = workload.metadata.name, workload.metadata.owner_references
        owner = owners[0]
        if owner.api_version.startswith(f"{SPARK_GROUP}/") and owner.kind in _SPARK_LABELS:
            return self._labelled(_SPARK_LABELS[owner.kind], owner.name)
        if (owner.api_version, owner.kind) == ("batch/v1", "Job"):
            return self._labelled(_JOB_UID, owner.uid)
        if owner.kind == POD.name:
            uids = {each.uid for each in owners}
            return self.reading.pods(job_names.MANAGED, lambda pod: pod.metadata.uid in uids)

        def is_its(pod: Object) -> bool:
            return pod.metadata.annotations.get(job_names.WORKLOAD) == name

        return self.reading.pods(job_names.POD_SET, is_its)

    async def _labelled(self, label: str, value: str) -> Pods:
        return await self.reading.pods(f"{label}={value}") if value and is_label_value(value) else Pods([])

    async def _with_pods(self, own: Explanation, found: Pods) -> Explanation:
        if problem := self.reading.problems.get(POD.name):
            return _with(own, Finding(Topic.STATUS, problem))
        ids = {stated_app_id(each.metadata) for each in found.pods if not each.ended}
        if len(ids) == 1 and (name := ids.pop()) and not self._is_shared(name, found):
            return _through(own, (await self._application(name, found),))
        return await self._by_examples(own, found) if found.pods else own

    def _is_shared(self, name: str, found: Pods) -> bool:
        """Whether the application has other pods too, as a namespace's generated one does."""
        uids = {each.metadata.uid for each in found.pods}
        return bool(self._placing and found.whole and self._placing.has_others(self._namespace, name, uids))

    async def _application(self, name: str, found: Pods) -> Explanation:
        known = await self._placing.application(self._namespace, name) if self._placing else None
        if known is not None and known.state is Progress.WAITING:
            return known
        if all(each.ended for each in found.pods):
            state = (Progress.ENDED, "Ended", "Every pod of the application has ended")
        else:
            state = (Progress.RUNNING, "Running", "Every pod of the application runs or has ended")
        findings = tuple(each for each in known.findings if each.topic is Topic.GANG) if known else ()
        return await self._by_examples(
            Explanation("Application", self._namespace, name, *state, findings), found
        )

    async def _by_examples(self, own: Explanation, found: Pods) -> Explanation:
        verdicts = [each[:2] async for taken in in_slices(map(verdict, found.pods)) for each in taken]
        examples: dict[tuple[Progress, str], SeenPod] = {}
        for pod, (state, reason) in zip(found.pods, verdicts, strict=True):
            if state is Progress.WAITING or pod.status.phase == "Failed":
                examples.setdefault((state, reason), pod)
        # What is stuck comes before what is only starting, and that before what is over.
        ways = sorted(examples, key=lambda way: (way[0] is Progress.ENDED, way[1] == "Starting"))[:_WAYS]
        parts = await asyncio.gather(*(self._pod(examples[way]) for way in ways))
        return _through(_with(own, census(found.pods, verdicts, found.whole)), tuple(parts))


def _with(answer: Explanation, finding: Finding) -> Explanation:
    return replace(answer, findings=(*answer.findings, finding))


def _through(own: Explanation, parts: tuple[Explanation, ...]) -> Explanation:
    cause = next((each for each in parts if each.state is Progress.WAITING), None)
    if cause is None:
        return replace(own, parts=parts)
    return replace(own, state=Progress.WAITING, reason=cause.reason, summary=cause.summary, parts=parts)
