"""The next writes for a gated pod or a pod group. The only way to stop a pod is to delete it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256

from msgspec import to_builtins
from msgspec.structs import replace

from moorage.kueue.jobs import composing, names, reporting, templates, unserved
from moorage.kueue.jobs.documents import MALFORMED, Document, true_condition
from moorage.kueue.jobs.frameworks import POD, Ending
from moorage.kueue.jobs.members import (
    group_of,
    has_ended,
    has_succeeded,
    is_gated,
    pod_set_of,
    role_hash,
    shape_of,
    template_of,
)
from moorage.kueue.jobs.plans import (
    CANNOT_COMPOSE,
    NOT_SERVED,
    BlockedError,
    Plan,
    Premise,
    Step,
    do,
    warning,
)
from moorage.kueue.jobs.surroundings import Surroundings, created
from moorage.model.commands import Delete, Notify, Patch, Ref
from moorage.model.conditions import find, if_true, put
from moorage.model.kueue import WORKLOAD, Workload
from moorage.model.patches import difference, finalizer_patch
from moorage.model.placement import MissingFlavorError, PlacementError
from moorage.model.words import counted
from moorage.model.workloads import EVICTED, FINISHED, QUOTA_RESERVED, has, may_run

_REPLACEMENTS = "WaitingForReplacementPods"
_NOT_GATED = (
    f"It lacks the scheduling gate {names.GATE}, so it uses no quota."
    " `moorage run webhook --webhook-kueue` gates labelled pods as they are created"
)
_NO_PODS_LEFT = Ending(reporting.OWNER_GONE.reason, "None of the workload's pods is left to run")


def plan_pods(
    pods: Iterable[Document],
    workloads: Sequence[Workload],
    had_workload: bool,
    world: Surroundings,
    now: float,
) -> Plan:
    """`pods` are all those of one group, or one pod that is in none."""
    workload = reporting.ranked(workloads)[0] if workloads else None
    rules = _Rules(
        sorted(pods, key=lambda it: (created(it.metadata), it.metadata.name)), workload, world, now
    )
    plan = None
    try:
        plan = rules.with_workload(workload) if workload else rules.without_workload(had_workload)
    except BlockedError as error:
        rules.warn(rules.lead, error.reason, f"The pod must wait: {error}")
    except MALFORMED as error:
        rules.warn(rules.lead, CANNOT_COMPOSE, f"The pod cannot be read: {type(error).__name__}: {error}")
    return replace(plan or rules.drop_finalizers() or Plan(), warnings=tuple(rules.warnings))


class _Rules:
    def __init__(
        self, pods: list[Document], workload: Workload | None, world: Surroundings, now: float
    ) -> None:
        self.world = world
        self.now = now
        self.warnings: list[Notify] = []
        self.all = pods
        self.group = group_of(pods[0])
        self.owners = {each.uid for each in workload.metadata.owner_references} if workload else set()
        self.pods = []
        for pod in pods:
            meta = pod.metadata
            if is_gated(pod) or meta.uid in self.owners or names.MANAGED in meta.labels:
                self.pods.append(pod)
            elif not (has_ended(pod) or names.POD_SET in meta.labels):
                self.warn(pod, "NotQueued", _NOT_GATED)
        live = [each for each in self.pods if not has_ended(each)]
        self.waiting = [each for each in live if is_gated(each) and not each.metadata.deletion_timestamp]
        # Those that are being deleted still take room.
        self.running = [each for each in live if not is_gated(each)]
        self.lead = (self.waiting or self.running or pods)[0]
        self.serving = self.lead.metadata.annotations.get(names.SERVING) == "true"
        self.succeeded = [it for it in self.pods if has_succeeded(it) and not self.serving]

    def warn(self, pod: Document, reason: str, message: str) -> None:
        self.warnings.append(warning(_ref(pod), reason, message))

    def without_workload(self, had_workload: bool) -> Plan | None:
        meta = self.lead.metadata
        if self.world.queue_of(meta) is None:
            if self.waiting:
                self.warn(self.lead, "NotQueued", f"It stays gated, because it lacks the label {names.QUEUE}")
            return None
        name = self.group or names.workload_name(POD, meta)
        if self.running and had_workload:
            absent = Premise.absent(Ref(WORKLOAD, meta.namespace, name))
            return self.delete(self.running, "Stopped", "Missing Workload", absent)
        if not self.waiting:
            if self.running:
                self.warn(self.lead, "NotQueued", "It was running with no Workload when Moorage started")
            return None
        if not (managed := self.world.manages(meta.namespace)):
            if managed is not None:
                self.warn(self.lead, NOT_SERVED, f"{unserved.UNMANAGED_NAMESPACE}: remove its gate")
            return None
        if refusal := unserved.refusal(meta):
            self.warn(self.lead, NOT_SERVED, refusal)
            return None
        for caveat in unserved.caveats(meta):
            self.warn(self.lead, NOT_SERVED, caveat)
        if not self.group:
            owner = composing.owned_by(POD, meta)
            return composing.create(POD, meta, name, owner, [pod_set_of(self.lead, "main", 1)], self.world)
        total = self.total()
        members = [*self.running, *self.succeeded, *self.waiting][:total]
        if len(members) < total:
            raise BlockedError(CANNOT_COMPOSE, f"group {self.group} has fewer than its {total} pods")
        roles = [(each.metadata.annotations.get(names.ROLE) or role_hash(each), each) for each in members]
        counts = Counter(role for role, _ in roles)
        # The last of each role stands for it: a gated pod, if it has one, which no admission has changed.
        pod_sets = [pod_set_of(pod, role, counts[role]) for role, pod in sorted(dict(roles).items())]
        owners = [composing.reference(POD, each.metadata) for each in members]
        metadata = {"annotations": {names.IS_GROUP: "true"}, "ownerReferences": owners}
        return composing.create(POD, meta, name, metadata, pod_sets, self.world)

    def total(self) -> int:
        for field, key in (("labels", names.QUEUE), ("annotations", names.TOTAL_COUNT)):
            values = {getattr(each.metadata, field).get(key, "") for each in self.waiting}
            if len(values) > 1:
                message = f"the pods of group {self.group} differ in {key}: {sorted(values)}"
                raise BlockedError(CANNOT_COMPOSE, message)
        text = self.lead.metadata.annotations.get(names.TOTAL_COUNT, "")
        if total := templates.positive(text):
            return total
        raise BlockedError(
            CANNOT_COMPOSE, f"annotation {names.TOTAL_COUNT} is {text!r}, not a positive number"
        )

    def with_workload(self, workload: Workload) -> Plan | None:
        lead = _ref(self.lead)
        if reporting.is_over(workload):
            return self.wind_up(workload)
        if self.is_withdrawn(workload):
            return reporting.discard(workload, lead, "its pods name no queue", Premise(lead))
        done = self.done(workload)
        if ending := self.ending(workload, done):
            return reporting.finish(workload, ending, lead, self.now)
        if not may_run(workload):
            if self.running:
                why = reporting.why_stopped(workload)
                return self.delete(self.running, "Stopped", why, reporting.is_current(workload))
            if plan := self.fence(workload):
                return plan
        if not (self.waiting or self.running):
            # A group waits for replacements only while it keeps its admission and a pod that shows it.
            shown = self.group and any(not each.metadata.deletion_timestamp for each in self.pods)
            if not (shown and may_run(workload)):
                return reporting.finish(workload, _NO_PODS_LEFT, lead, self.now, *self.unseen(workload))
        if plan := reporting.release(workload, self.now):
            return plan
        if not self.group and self.waiting and self.has_changed(workload):
            return reporting.discard(workload, lead, "the pod has changed", Premise(lead))
        startable, excess = self.seats(workload, done)
        return (
            self.remember(workload)
            or self.delete(excess, "ExcessPodDeleted", "Excess pod deleted")
            or self.adopt(workload, startable)
            or (self.start(workload, startable) if may_run(workload) else None)
            or self.report(workload, done)
            or composing.follow_labels(POD, self.lead.metadata, workload, self.world)
            or self.keep_in_sight()
        )

    def has_changed(self, workload: Workload) -> bool:
        """A gated pod may still gain tolerations and node constraints, on which its flavors depend."""
        if self.role(self.lead, workload) is None:
            return True
        queued, now = map(templates.constraints, (workload.spec.pod_sets[0].template, template_of(self.lead)))
        return queued != now and not unserved.is_prebuilt(self.lead.metadata)

    def is_withdrawn(self, workload: Workload) -> bool:
        unqueued = all(self.world.queue_of(each.metadata) is None for each in self.all)
        return unqueued and not has(workload, QUOTA_RESERVED)

    def keep_in_sight(self) -> Plan | None:
        """With this label a pod is still watched if it loses its queue, so its Workload can be ended."""
        body = {"metadata": {"labels": {names.MANAGED: "true"}}}
        unmarked = (each for each in self.waiting if names.MANAGED not in each.metadata.labels)
        steps = tuple(Step(Patch(_ref(each), body)) for each in unmarked)
        return Plan(steps) if steps else None

    def wind_up(self, workload: Workload) -> Plan | None:
        if self.is_withdrawn(workload):
            return reporting.let_go(workload)
        current = reporting.is_current(workload)
        finished = if_true(workload.status.conditions, FINISHED)
        if finished is None:
            # As in Kueue, deleting a Workload is the way to delete all its pods.
            doomed = [
                *self.running,
                *(it for it in self.waiting if self.group and it.metadata.uid in self.owners),
            ]
            if doomed:
                return self.delete(doomed, "Stopped", "Workload is deleted", current)
            return self.fence(workload) or reporting.let_go(workload)
        if self.running:
            return self.delete(self.running, "Stopped", reporting.why_stopped(workload), current)
        if self.waiting:
            strangers = not any(each.metadata.uid in self.owners for each in self.pods)
            if strangers or finished.reason == _NO_PODS_LEFT.reason:
                return reporting.discard(workload, _ref(self.lead), "new pods need its name")
            self.warn(self.lead, "NotQueued", f"Its Workload has finished: {finished.message}")
        return reporting.let_go(workload)

    def unseen(self, workload: Workload) -> list[Premise]:
        seen = {each.metadata.uid for each in self.all}
        return [each for each in owners_absent(workload) if each.target.uid not in seen]

    def role(self, pod: Document, workload: Workload) -> str | None:
        """A pod that has yet to start gets only a role that pays for it."""
        sets, template = workload.spec.pod_sets, template_of(pod)
        named = pod.metadata.annotations.get(names.ROLE) if self.group else sets[0].name
        if named and not is_gated(pod):
            return named
        # Kueue's webhook and ours hash a role differently, and either may have named the pod sets.
        if named and any(it.name == named for it in sets):
            return next(
                (named for it in sets if it.name == named and templates.covers(it.template, template)), None
            )
        shape = shape_of(template)
        return next((it.name for it in sets if it.name == shape or shape_of(it.template) == shape), None)

    def done(self, workload: Workload) -> Counter[str]:
        if not self.group or self.serving:
            return Counter()
        seen = Counter(each.partition("/")[0] for each in self.successes(workload))
        running = Counter(self.role(each, workload) or "" for each in self.running)
        recorded = Counter({each.name: each.count for each in workload.status.reclaimable_pods})
        return (seen | recorded) & (Counter({it.name: it.count for it in workload.spec.pod_sets}) - running)

    def successes(self, workload: Workload) -> list[str]:
        """The Workload remembers them, since a pod that has succeeded may be deleted before the rest do."""
        found = set(workload.metadata.annotations.get(names.SUCCEEDED, "").split())
        for pod in self.succeeded if self.group else ():
            found.add(f"{self.role(pod, workload)}/{sha256(pod.metadata.uid.encode()).hexdigest()[:10]}")
        return sorted(found)

    def remember(self, workload: Workload) -> Plan | None:
        text = " ".join(self.successes(workload))
        if text == workload.metadata.annotations.get(names.SUCCEEDED, ""):
            return None
        body = {"metadata": {"annotations": {names.SUCCEEDED: text}}}
        return do(Patch(Ref.to(WORKLOAD, workload.metadata), body))

    def ending(self, workload: Workload, done: Counter[str]) -> Ending | None:
        if not self.group:
            status = self.lead.status
            return Ending(status["phase"], status.get("message", "")) if has_ended(self.lead) else None
        total = sum(each.count for each in workload.spec.pod_sets)
        message = f"Pods succeeded: {done.total()}/{total}."
        if done.total() >= total:
            return Ending("Succeeded", message)
        final = any(each.metadata.annotations.get(names.RETRIABLE) == "false" for each in self.pods)
        over = final and not (self.serving or self.waiting or self.running)
        return Ending("Failed", message) if over else None

    def seats(
        self, workload: Workload, done: Counter[str]
    ) -> tuple[list[tuple[Document, str]], list[Document]]:
        """Return the gated pods that have a seat, with their roles, and those that never will."""
        free = Counter({each.name: each.count - done[each.name] for each in workload.spec.pod_sets})
        leaving: Counter[str] = Counter()
        for pod in self.running:
            role = self.role(pod, workload) or ""
            free[role] -= 1
            leaving[role] += pod.metadata.deletion_timestamp is not None
        startable, excess = [], []
        for pod in sorted(self.waiting, key=lambda it: it.metadata.uid not in self.owners):
            found = self.role(pod, workload)
            if found is None:
                self.warn(pod, CANNOT_COMPOSE, f"It matches no role of Workload {workload.metadata.name}")
                continue
            free[found] -= 1
            if free[found] >= 0:
                startable.append((pod, found))
            elif free[found] + leaving[found] < 0:
                excess.append(pod)
        return startable, excess

    def adopt(self, workload: Workload, startable: list[tuple[Document, str]]) -> Plan | None:
        """Replacements become owners, or the Workload would be collected with the first pods."""
        new = [
            composing.reference(POD, it.metadata) for it, _ in startable if it.metadata.uid not in self.owners
        ]
        if not new:
            return None
        seen, target = {each.metadata.uid for each in self.all}, Ref.to(WORKLOAD, workload.metadata)
        kept = [it for it in workload.metadata.owner_references if it.uid in seen or it.kind != POD.name]
        notice = Notify(target, "OwnerReferencesAdded", f"Added {counted(len(new), 'owner reference')}")
        return do(Patch(target, {"metadata": {"ownerReferences": [*to_builtins(kept), *new]}}), notice)

    def start(self, workload: Workload, startable: list[tuple[Document, str]]) -> Plan | None:
        assert workload.status.admission is not None
        message = f"Admitted by clusterQueue {workload.status.admission.cluster_queue}"
        steps = []
        for pod, role in startable:
            labels, annotations = pod.metadata.labels, pod.metadata.annotations
            old = {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod.spec}
            metadata = {
                "labels": labels | {names.MANAGED: "true"},
                "annotations": annotations | ({names.ROLE: role} if self.group else {}),
            }
            try:
                new = templates.started(
                    {"metadata": metadata, **template_of(pod)}, workload, role, self.world.flavors
                )
            except MissingFlavorError as error:
                raise BlockedError("FlavorNotFound", str(error)) from None
            except PlacementError as error:
                self.warn(pod, "FailedToStart", f"The admission cannot be applied: {error}")
                if self.running:
                    continue
                return reporting.finish(workload, Ending("FailedToStart", str(error)), _ref(pod), self.now)
            steps.append(Step(Patch(_ref(pod), difference(old, new)), Notify(_ref(pod), "Started", message)))
        return Plan(tuple(steps)) if steps else None

    def report(self, workload: Workload, done: Counter[str]) -> Plan | None:
        wanted = sum(each.count for each in workload.spec.pod_sets) - done.total()
        staying = [each for each in self.running if not each.metadata.deletion_timestamp]
        ready = None
        if self.world.settings.pods_ready is not None:
            ready = sum(true_condition(each, "Ready") is not None for each in staying) >= wanted
        status = reporting.progress(workload, ready, done, self.now)
        short, old = len(staying) + len(self.waiting) < wanted, find(status.conditions, _REPLACEMENTS)
        if self.group and short != (old is not None and old.status == "True"):
            evicted = has(workload, EVICTED)
            reason = "PodsReplaced" if not short else "Evicted" if evicted else "PodsFailed"
            message = "Some pods need replacement" if short else "No pods need replacement"
            generation = workload.metadata.generation
            conditions = put(status.conditions, _REPLACEMENTS, short, reason, message, self.now, generation)
            status = replace(status, conditions=conditions)
        return reporting.write(workload, status)

    def fence(self, workload: Workload) -> Plan | None:
        """Make sure that no write which lifts a gate can still land."""
        mark = reporting.reservation(workload)
        body = {"metadata": {"annotations": {names.STOPPED_FOR: mark}}}
        unmarked = [
            each
            for each in self.waiting
            if each.metadata.uid in self.owners and each.metadata.annotations.get(names.STOPPED_FOR) != mark
        ]
        return Plan(tuple(Step(Patch(_ref(each), body)) for each in unmarked)) if mark and unmarked else None

    def delete(self, pods: list[Document], reason: str, message: str, *premises: Premise) -> Plan | None:
        targets = [_ref(each) for each in pods if not each.metadata.deletion_timestamp]
        steps = tuple(Step(Delete(each), Notify(each, reason, message)) for each in targets)
        return Plan(steps, premises) if steps else None

    def drop_finalizers(self) -> Plan | None:
        """A webhook added them. This comes last, when the Workload has recorded how each pod ended."""
        ended = (each for each in self.all if has_ended(each) or each.metadata.deletion_timestamp)
        patches = (finalizer_patch(POD, each.metadata, names.MANAGED, wanted=False) for each in ended)
        steps = tuple(Step(each) for each in patches if each)
        return Plan(steps) if steps else None


def owners_absent(workload: Workload) -> list[Premise]:
    meta = workload.metadata
    pods = (each for each in meta.owner_references if each.kind == POD.name)
    return [Premise(Ref(POD, meta.namespace, each.name, each.uid)) for each in pods]


def _ref(pod: Document) -> Ref:
    return Ref.to(POD, pod.metadata)
