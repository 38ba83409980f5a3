"""The next write for a job that can be suspended, from the job, its Workload and the flavors."""

from collections.abc import Sequence

from msgspec import json
from msgspec.structs import replace

from moorage.kueue.jobs import composing, names, reporting, templates, unserved
from moorage.kueue.jobs.documents import MALFORMED, Document
from moorage.kueue.jobs.frameworks import JOB, RAY_SUBMITTER, Ending, Framework, Slot
from moorage.kueue.jobs.plans import CANNOT_COMPOSE, NOT_SERVED, BlockedError, Plan, Premise, do, warning
from moorage.kueue.jobs.surroundings import Surroundings
from moorage.model.commands import Json, Notify, Patch, Ref
from moorage.model.kueue import WORKLOAD, PodSet, PodTemplate, Workload
from moorage.model.patches import difference
from moorage.model.paths import dig, with_value
from moorage.model.placement import MissingFlavorError, PlacementError
from moorage.model.workloads import EVICTED, QUOTA_RESERVED, has, may_run

_CHANGED = "The job's pod sets no longer match its Workload"


def plan_job(
    framework: Framework,
    job: Document,
    workloads: Sequence[Workload],
    had_workload: bool,
    world: Surroundings,
    now: float,
) -> Plan:
    rules = _Rules(framework, job, world, now)
    plan = None
    try:
        plan = rules.with_workloads(workloads) if workloads else rules.without_workload(had_workload)
    except BlockedError as error:
        rules.warn(error.reason, f"The job must wait: {error}")
    except MALFORMED as error:
        rules.warn(CANNOT_COMPOSE, f"The job cannot be read: {type(error).__name__}: {error}")
    return replace(plan or Plan(), warnings=tuple(rules.warnings))


class _Rules:
    """Each rule returns its plan, or None if it has nothing to write."""

    def __init__(self, framework: Framework, job: Document, world: Surroundings, now: float) -> None:
        self.framework = framework
        self.job = job
        self.meta = job.metadata
        self.ref = Ref.to(framework.kind, job.metadata)
        self.world = world
        self.now = now
        self.warnings: list[Notify] = []

    def warn(self, reason: str, message: str) -> None:
        self.warnings.append(warning(self.ref, reason, message))

    @property
    def suspended(self) -> bool:
        return bool(dig(self.job.spec, *self.framework.policy, "suspend"))

    def without_workload(self, had_workload: bool) -> Plan | None:
        meta, world, kind = self.meta, self.world, self.framework.kind
        queue = world.queue_of(meta)
        if queue is None or meta.deletion_timestamp or self.framework.ending(self.job):
            return None
        if not (managed := world.manages(meta.namespace)):
            if managed is not None and names.QUEUE in meta.labels:
                self.warn(NOT_SERVED, unserved.UNMANAGED_NAMESPACE)
            return None
        if self.job.spec.get("clusterSelector"):
            self.warn(NOT_SERVED, unserved.EXISTING_CLUSTER)
            return None
        name = names.workload_name(kind, meta)
        # The default queue is written down, because after a restart the job no longer counts as new.
        label = {"labels": {names.QUEUE: queue}} if queue and not meta.labels.get(names.QUEUE) else {}
        absent = Premise.absent(Ref(WORKLOAD, meta.namespace, name))
        if not self.suspended:
            lost = had_workload or names.PLACED in meta.annotations
            if lost or world.is_new(meta):
                return self.suspend(
                    "Missing Workload" if lost else "Not admitted by cluster queue", label, absent
                )
            self.warn("NotQueued", "It was running with no Workload when Moorage started, and uses no quota")
            return None
        if label:
            return do(Patch(self.ref, {"metadata": label}))
        if names.PLACED in meta.annotations:
            return self.clear_start_time() or (None if self.framework.active(self.job) else self.unplace())
        if refusal := unserved.refusal(meta, dig(self.job.spec, *self.framework.policy, "managedBy")):
            self.warn(NOT_SERVED, refusal)
            return None
        pod_sets = self.pod_sets(self.framework.slots(self.job))
        return composing.create(kind, meta, name, composing.owned_by(kind, meta), pod_sets, world)

    def with_workloads(self, workloads: Sequence[Workload]) -> Plan | None:
        workload, *others = reporting.ranked(workloads)
        for other in others:
            over = reporting.is_over(other)
            why, kept = "the job has another", reporting.is_current(workload)
            if plan := reporting.let_go(other) if over else reporting.discard(other, self.ref, why, kept):
                return plan
        if ending := self.framework.ending(self.job):
            return reporting.finish(workload, ending, self.ref, self.now)
        if self.meta.deletion_timestamp:
            # A foreground deletion waits for the Workload, so that must not wait for the job.
            waits = self.framework.active(self.job) and not reporting.is_over(workload)
            return None if waits else reporting.finish(workload, reporting.OWNER_GONE, None, self.now)
        if self.world.queue_of(self.meta) is None and not has(workload, QUOTA_RESERVED):
            return reporting.discard(workload, self.ref, "the job names no queue", Premise(self.ref))
        for caveat in unserved.caveats(self.meta):
            self.warn(NOT_SERVED, caveat)
        try:
            slots = self.framework.slots(self.job)
            in_sync = self.in_sync(slots, workload)
        except MALFORMED:
            # An edit that cannot be read must not keep the job running, or its quota held.
            if plan := self.stop(workload, [], in_sync=False):
                return plan
            raise
        if not (in_sync and may_run(workload)):
            return self.stop(workload, slots, in_sync=in_sync)
        return self.start(workload, slots) if self.suspended else self.upkeep(workload, slots)

    def pod_sets(self, slots: list[Slot]) -> list[PodSet]:
        text = self.meta.annotations.get(names.MIN_PARALLELISM) if self.framework.kind is JOB else None
        least = templates.positive(text or "")
        if text is not None and (least is None or least > slots[0].count):
            self.warn(NOT_SERVED, f"{names.MIN_PARALLELISM} is {text!r}, which is not 1 to {slots[0].count}")
            least = None
        pod_sets = []
        for slot in slots:
            # Raises for a request that is no quantity, which the CRD would refuse.
            templates.size(slot.template)
            topology = templates.topology_request(dig(slot.template, "metadata", "annotations", default={}))
            template = templates.for_workload(slot.template, slot.sidecars)
            pod_sets.append(PodSet(template, slot.name, slot.count, least, topology))
        return pod_sets

    def in_sync(self, slots: list[Slot], workload: Workload) -> bool:
        """Whether the Workload pays for the job as it is now."""
        sets = {each.name: each for each in workload.spec.pod_sets}
        # Older versions of Kueue left the submitter out.
        slots = [each for each in slots if each.name in sets or each.name != RAY_SUBMITTER]
        if sets.keys() != {each.name for each in slots}:
            return False
        untouched = self.suspended and not has(workload, EVICTED) and not self.job.status.get("startTime")
        for slot in slots:
            pod_set = sets[slot.name]
            if not self.counts_agree(slot, pod_set, workload):
                return False
            if not templates.covers(pod_set.template, slot.template):
                return False
            comparable = untouched and not templates.was_started(slot.template)
            if comparable and templates.constraints(slot.template) != templates.constraints(pod_set.template):
                return False
        return True

    def counts_agree(self, slot: Slot, pod_set: PodSet, workload: Workload) -> bool:
        admission = workload.status.admission
        assignments = admission.pod_set_assignments if admission else ()
        given = next((each.count for each in assignments if each.name == pod_set.name), None)
        if given is None or (pod_set.min_count is None and not self.suspended):
            return slot.count == pod_set.count
        # Kueue lowers the parallelism of a Job that it admits in part.
        lowered = not self.suspended and slot.count == given
        # An admission leaves out the pods that were reclaimable, which an edit may since have called back.
        return lowered or (slot.count == pod_set.count and slot.count - max(0, slot.done) <= given)

    def start(self, workload: Workload, slots: list[Slot]) -> Plan | None:
        assert workload.status.admission is not None
        spec, originals = self.job.spec, _originals(workload)
        extras = {}
        for slot in slots:
            if slot.name not in originals:
                continue
            template = slot.template
            if templates.was_started(template):
                template = templates.restored(template, originals[slot.name])
            try:
                template = templates.started(template, workload, slot.name, self.world.flavors)
            except MissingFlavorError as error:
                raise BlockedError("FlavorNotFound", str(error)) from None
            except PlacementError as error:
                self.warn("FailedToStart", f"The admission cannot be applied: {error}")
                ending = Ending("FailedToStart", str(error))
                return reporting.finish(workload, ending, self.ref, self.now, Premise(self.ref))
            spec = with_value(spec, slot.path, template)
            extras[slot.name] = templates.added(originals[slot.name], template)
        if spec != self.job.spec:
            if plan := self.clear_start_time():
                return plan
            if self.framework.active(self.job):
                return None
        spec = with_value(spec, (*self.framework.policy, "suspend"), False)
        marks = {names.STOPPED_FOR: None, names.PLACED: json.encode(extras).decode()}
        body = {"metadata": {"annotations": marks}, "spec": difference(self.job.spec, spec)}
        message = f"Admitted by clusterQueue {workload.status.admission.cluster_queue}"
        return do(Patch(self.ref, body), Notify(self.ref, "Started", message))

    def stop(self, workload: Workload, slots: list[Slot], *, in_sync: bool) -> Plan | None:
        """Bring the job to rest as it was submitted. Only then does the Workload give anything up."""
        reservation = reporting.reservation(workload)
        mark = {"annotations": {names.STOPPED_FOR: reservation}} if reservation else {}
        if not self.suspended:
            why = _CHANGED if may_run(workload) else reporting.why_stopped(workload)
            return self.suspend(why, mark, reporting.is_current(workload))
        if reservation and self.meta.annotations.get(names.STOPPED_FOR) != reservation:
            return do(Patch(self.ref, {"metadata": mark}))
        if plan := self.clear_start_time():
            return plan
        if self.framework.active(self.job):
            return None
        if plan := self.restore(workload, slots):
            return plan
        if reporting.is_over(workload):
            return reporting.let_go(workload)
        if not in_sync and unserved.is_prebuilt(self.meta):
            return reporting.finish(workload, Ending("OutOfSync", _CHANGED), self.ref, self.now)
        if plan := reporting.release(workload, self.now):
            return plan
        if has(workload, QUOTA_RESERVED):
            if not in_sync:
                return reporting.discard(workload, self.ref, "its pod sets are outdated", Premise(self.ref))
        elif slots and not unserved.is_prebuilt(self.meta):
            pod_sets = self.pod_sets(slots)
            if _outline(pod_sets) != _outline(workload.spec.pod_sets) or not in_sync:
                change = {"podSets": composing.rendered(pod_sets)}
                return composing.update(self.framework.kind, self.meta, workload, change)
        return self.upkeep(workload, slots)

    def suspend(self, why: str, metadata: Json, premise: Premise) -> Plan | None:
        body = {"spec": with_value({}, (*self.framework.policy, "suspend"), True)}
        patch = Patch(self.ref, body | ({"metadata": metadata} if metadata else {}))
        return do(patch, Notify(self.ref, "Stopped", why), premise)

    def clear_start_time(self) -> Plan | None:
        if self.framework.frozen_by_start and self.job.status.get("startTime"):
            return do(Patch(self.ref, {"status": {"startTime": None}}, "status"))
        return None

    def restore(self, workload: Workload, slots: list[Slot]) -> Plan | None:
        spec, originals = self.job.spec, _originals(workload)
        # Older versions of Kueue leave no label on what they start.
        taken_back = has(workload, EVICTED) or workload.metadata.deletion_timestamp is not None
        ran = taken_back and reporting.reservation(workload) is not None
        for slot in slots:
            if slot.name in originals and (templates.was_started(slot.template) or ran):
                template = templates.restored(slot.template, originals[slot.name])
                if template != slot.template:
                    spec = with_value(spec, slot.path, template)
        if ran and self.framework.kind is JOB and workload.status.admission:
            whole, given = workload.spec.pod_sets[0], workload.status.admission.pod_set_assignments
            if whole.min_count and given and given[0].count == spec.get("parallelism") != whole.count:
                spec = spec | {"parallelism": whole.count}
        return self.put_back(spec) if spec != self.job.spec else None

    def unplace(self) -> Plan | None:
        """Restore a job that has lost its Workload, or its next one would be tied to the same flavor."""
        spec = self.job.spec
        extras = json.decode(self.meta.annotations[names.PLACED], type=dict[str, templates.Added])
        for slot in self.framework.slots(self.job):
            if slot.name in extras and templates.was_started(slot.template):
                original = templates.without(slot.template, extras[slot.name])
                spec = with_value(spec, slot.path, templates.restored(slot.template, original))
        return self.put_back(spec)

    def put_back(self, spec: Json) -> Plan | None:
        body = {"metadata": {"annotations": {names.PLACED: None}}, "spec": difference(self.job.spec, spec)}
        return do(Patch(self.ref, body))

    def upkeep(self, workload: Workload, slots: list[Slot]) -> Plan | None:
        ready = None
        if self.world.settings.pods_ready is not None:
            ready = not self.suspended and self.framework.ready(self.job)
        status = reporting.progress(workload, ready, {each.name: each.done for each in slots}, self.now)
        return reporting.write(workload, status) or composing.follow_labels(
            self.framework.kind, self.meta, workload, self.world
        )


def _originals(workload: Workload) -> dict[str, PodTemplate]:
    return {each.name: each.template for each in workload.spec.pod_sets}


def _outline(pod_sets: Sequence[PodSet]) -> list[object]:
    """What a waiting Workload follows its job in. The server may default or prune the rest."""
    return [
        (
            (each.name, each.count, each.min_count),
            templates.size(each.template),
            templates.constraints(each.template),
            templates.users_metadata(each.template),
            dig(each.template, "spec", "schedulingGates") or None,
        )
        for each in pod_sets
    ]
