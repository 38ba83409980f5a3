"""Holds new jobs and pods back for admission, and reviews their edits.

Whatever is held here, `kueue.jobs` must be willing to start. Where that is in doubt, it is left alone.
"""

from collections.abc import Container
from itertools import chain

import msgspec

from moorage.kueue.admitting import faults, labels
from moorage.kueue.admitting.faults import Faults
from moorage.kueue.jobs import composing, members, names, templates, unserved
from moorage.kueue.jobs.documents import MALFORMED, Document
from moorage.kueue.jobs.frameworks import JOB, Framework, served_frameworks
from moorage.kueue.jobs.plans import BlockedError
from moorage.kueue.settings import Settings
from moorage.model.admission import Request, Verdict
from moorage.model.commands import Json
from moorage.model.kueue import PodSet
from moorage.model.objects import Metadata
from moorage.model.paths import dig, with_value


class Holding:
    """It is asked only about managed namespaces."""

    def __init__(self, settings: Settings, default_queues: Container[str]) -> None:
        self._settings = settings
        self._default_queues = default_queues
        served = served_frameworks(settings)
        self._frameworks = {each.kind.name: each for each in served}
        self._parents = {(names.api_group(each.kind.api_version), each.kind.name) for each in served}

    def new_job(self, request: Request) -> Verdict:
        framework = self._frameworks[request.kind.kind]
        job = _read(request.object)
        if self._is_child(job.metadata) or (obj := self._queued(request, job.metadata)) is None:
            return Verdict()
        try:
            if job.spec.get("clusterSelector"):
                return Verdict(warnings=(unserved.EXISTING_CLUSTER,))
            if (refused := faults.verdict(_job_faults(framework, _read(obj)))).refusal:
                return refused
            warnings = _warnings(job.metadata, dig(job.spec, *framework.policy, "managedBy"))
            return Verdict(
                changed=with_value(obj, ("spec", *framework.policy, "suspend"), True), warnings=warnings
            )
        except MALFORMED as error:
            # The API server checks the schema only after this.
            return Verdict(refusal=_unreadable(error))

    def edited_job(self, request: Request) -> Verdict:
        framework = self._frameworks[request.kind.kind]
        old, new = _read(request.old_object), _read(request.object)
        if self._is_child(new.metadata) or new.spec.get("clusterSelector"):
            return Verdict()
        was_held, is_held = (bool(dig(each.spec, *framework.policy, "suspend")) for each in (old, new))
        found = list(self._edits(request, old, new, was_held=was_held, is_held=is_held))
        # The controller stops and labels a job that slipped past, whatever is wrong with it.
        if (was_held or not is_held) and self._asks(new.metadata):
            found += faults.introduced(lambda obj: _job_faults(framework, _read(obj)), request)
        partial = framework.kind is JOB and names.MIN_PARALLELISM in old.metadata.annotations
        if partial and not was_held and old.spec.get("parallelism") != new.spec.get("parallelism"):
            found.append(f"spec.parallelism: cannot change while a Job with {names.MIN_PARALLELISM} runs")
        return faults.verdict(found)

    def new_pod(self, request: Request) -> Verdict:
        pod = _read(request.object)
        meta, asks = pod.metadata, names.QUEUE in pod.metadata.labels
        # A started job's Workload pays for its pods, and its templates give them this label.
        if self._is_child(meta) and (names.POD_SET in meta.labels or not asks):
            return Verdict()
        if pod.spec.get("nodeName"):
            return faults.verdict(
                ["spec.nodeName: a pod that waits in a queue cannot have it"] if asks else []
            )
        if (obj := self._queued(request, meta)) is None:
            return Verdict()
        if (refused := faults.verdict(labels.of_pod(_read(obj)))).refusal:
            return refused
        return Verdict(changed=_gated(obj, pod), warnings=_warnings(meta))

    def edited_pod(self, request: Request) -> Verdict:
        old, new = _read(request.old_object), _read(request.object)
        return faults.verdict(
            chain(
                self._edits(request, old, new, was_held=members.is_gated(old), is_held=members.is_gated(new)),
                labels.pod_edits(old, new),
                faults.introduced(lambda obj: labels.of_pod(_read(obj)), request),
            )
        )

    def _is_child(self, meta: Metadata) -> bool:
        owners = (each for each in meta.owner_references if each.controller)
        return any((names.api_group(each.api_version), each.kind) in self._parents for each in owners)

    def _asks(self, meta: Metadata) -> bool:
        return names.QUEUE in meta.labels or self._settings.manage_jobs_without_queue_name

    def _queued(self, request: Request, meta: Metadata) -> Json | None:
        """The object with its queue label, or None if it is not to be queued."""
        if not meta.labels.get(names.QUEUE) and request.namespace in self._default_queues:
            labelled: Json = with_value(
                request.object, ("metadata", "labels", names.QUEUE), names.DEFAULT_QUEUE
            )
            return labelled
        return request.object if self._asks(meta) else None

    def _edits(
        self, request: Request, old: Document, new: Document, *, was_held: bool, is_held: bool
    ) -> Faults:
        default = request.namespace in self._default_queues
        return labels.edits(
            old.metadata, new.metadata, was_held=was_held, is_held=is_held, has_default_queue=default
        )


def _read(obj: Json | None) -> Document:
    return Document(msgspec.convert(dig(obj, "metadata"), Metadata), dig(obj, "spec", default={}))


def _unreadable(error: Exception) -> str:
    return (
        f"spec: no Workload can be made of it: {f'{error} is missing' if type(error) is KeyError else error}"
    )


def _warnings(meta: Metadata, managed_by: str = "") -> tuple[str, ...]:
    return tuple(filter(None, (unserved.refusal(meta, managed_by), *unserved.caveats(meta))))


def _gated(obj: Json, pod: Document) -> Json:
    meta = pod.metadata
    if not members.is_gated(pod):
        gates = [*dig(pod.spec, "schedulingGates", default=()), {"name": names.GATE}]
        obj = with_value(obj, ("spec", "schedulingGates"), gates)
    if names.MANAGED not in meta.finalizers:
        obj = with_value(obj, ("metadata", "finalizers"), [*meta.finalizers, names.MANAGED])
    if not meta.annotations.get(names.ROLE):
        obj = with_value(obj, ("metadata", "annotations", names.ROLE), members.role_hash(pod))
    marked: Json = with_value(obj, ("metadata", "labels", names.MANAGED), "true")
    return marked


def _job_faults(framework: Framework, job: Document) -> Faults:
    meta = job.metadata
    yield from labels.of_any(meta)
    try:
        slots = framework.slots(job)
        composing.rendered([PodSet({}, each.name, each.count) for each in slots])
        for slot in slots:
            templates.size(slot.template)
            templates.topology_request(dig(slot.template, "metadata", "annotations", default={}))
    except (BlockedError, *MALFORMED) as error:
        yield _unreadable(error)
        return
    if framework.kind is JOB and (text := meta.annotations.get(names.MIN_PARALLELISM)) is not None:
        at, least = labels.annotation(names.MIN_PARALLELISM), templates.positive(text)
        if least is None or least >= slots[0].count:
            yield f"{at}: {text!r:.80} is not a positive number below the Job's number of pods"
        if labels.is_elastic(meta):
            yield f"{at}: an elastic Job cannot have it"
    if framework.kind.name == "RayJob" and not job.spec.get("shutdownAfterJobFinishes"):
        yield "spec.shutdownAfterJobFinishes: must be true, or its cluster would outlive its quota"
    for at, cluster in (("spec", job.spec), ("spec.rayClusterSpec", job.spec.get("rayClusterSpec") or {})):
        if cluster.get("enableInTreeAutoscaling") and not labels.is_elastic(meta):
            yield f"{at}.enableInTreeAutoscaling: a queued job has a fixed size"
