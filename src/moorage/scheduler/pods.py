"""What the scheduler keeps of a pod: a small digest, with equal parts shared between pods."""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct

from moorage.model.commands import Ref
from moorage.model.identity import (
    ALLOW_PREEMPTION,
    Submission,
    generated_app_id,
    read_submission,
    stated_app_id,
)
from moorage.model.kinds import POD
from moorage.model.objects import Condition, Pod
from moorage.model.sharing import shared
from moorage.scheduler.gangs.facts import GangFacts, StandIn, read_gang, read_stand_in
from moorage.scheduler.shapes import Shape, Shapes
from moorage.scheduler.stamps import Stamp, read_stamp
from moorage.scheduler.terms import Wishes, read_wishes

Labels = tuple[tuple[str, str], ...]
# It opens the message of a `DisruptionTarget` condition that we set.
PREEMPTED = "Preempted by Moorage"

_PERMISSIONS = {"true": True, "false": False}
_KNOWN_LABELS = 32768
_known_labels: dict[tuple[str, str], tuple[str, str]] = {}


class PodFacts(Struct, frozen=True, gc=False):
    uid: str
    namespace: str
    name: str
    version: str
    created: int
    node: str
    shape: Shape
    priority: int
    owner_kind: str
    wishes: Wishes | None
    labels: Labels
    # When its grace period ends, if it is being deleted.
    deadline: int = 0
    # Set on a pod that only stands for a gang's member. It belongs to no application.
    stand_in: StandIn | None = None
    # The rest is read only from pods that are ours.
    submission: Submission | None = None
    app_id: str = ""
    gang: GangFacts | None = None
    priority_class: str = ""
    # Its `allow-preemption` annotation, if that is `true` or `false`.
    preemptible: bool | None = None
    # Only a bound pod's stamp is believed.
    stamp: Stamp | None = None
    bound_at: int = 0
    # It carries our `DisruptionTarget` condition.
    disrupted: bool = False
    # `PodScheduled`, while it is False for a reason that a scheduler gave.
    condition: Condition | None = None
    may_preempt: bool = True
    nominated: str = ""

    @property
    def ref(self) -> Ref:
        return Ref(POD, self.namespace, self.name, self.uid, self.version)

    @property
    def age(self) -> tuple[int, bool, str]:
        """Sorts the oldest first. Times are whole seconds; within one, a driver precedes its executors."""
        return self.created, self.owner_kind == "Pod", self.name

    @property
    def follows_gang(self) -> bool:
        """Pods without an application id share one that is made up, but do not belong together."""
        return self.gang is not None or not (self.app_id or "-autogen").endswith("-autogen")

    @property
    def fixed(self) -> bool:
        """Whether it is a DaemonSet's pod or a static one, which no eviction would remove for long."""
        return self.owner_kind in ("DaemonSet", "Node")

    @property
    def required_node(self) -> str:
        """The node that a DaemonSet made this unbound pod for, if any."""
        affinity = self.shape.constraints.affinity
        if self.owner_kind == "DaemonSet" and affinity is not None and affinity.required is not None:
            for term in affinity.required.node_selector_terms:
                for field in term.match_fields:
                    if field.operator == "In" and field.values:
                        return field.values[0]
        return ""


def read_pod(
    pod: Pod,
    scheduler_names: Collection[str],
    shapes: Shapes,
    dry_run: bool = False,
    before: PodFacts | None = None,
    sent: Stamp | None = None,
) -> PodFacts | None:
    """Return None for a pod that neither takes room nor waits for us.

    What equals the facts read `before`, or the stamp `sent` with a bind, is shared with them.
    In a dry run YuniKorn is at work, and its placeholders are charged to their application like any pod.
    """
    meta, spec = pod.metadata, pod.spec
    ours, bound = spec.scheduler_name in scheduler_names, bool(spec.node_name)
    if pod.ended:
        stand_in = read_stand_in(meta) if ours and not bound else None
        return _spent_signal(pod, shapes) if stand_in and stand_in.signal else None
    if not (bound or (ours and not spec.scheduling_gates and not meta.deletion_timestamp)):
        return None
    labels = tuple(meta.labels.items())
    common = (
        before.uid if before else meta.uid,
        before.namespace if before else shared(meta.namespace),
        before.name if before else meta.name,
        meta.resource_version,
        before.created if before else _seconds(meta.creation_timestamp),
        shared(spec.node_name),
        shapes.of(pod),
        spec.priority,
        shared(meta.owner_references[0].kind) if meta.owner_references else "",
        read_wishes(spec, meta.namespace, meta.labels),
        before.labels if before and before.labels == labels else _shared_labels(labels),
        _seconds(meta.deletion_timestamp) if meta.deletion_timestamp else 0,
    )
    if not ours:
        return PodFacts(*common)
    if (stand_in := read_stand_in(meta)) and (stand_in.signal or not dry_run):
        scheduled = pod.condition("PodScheduled")
        bound_at = _seconds(scheduled.last_transition_time) if scheduled and bound else 0
        return PodFacts(*common, stand_in, bound_at=bound_at, condition=_why_waiting(pod))
    submission, app_id = read_submission(meta), stated_app_id(meta)
    own = (
        None,
        submission,
        before.app_id if before and before.app_id == app_id else shared(app_id),
        read_gang(meta),
        shared(spec.priority_class_name),
        read_permission(meta.annotations),
    )
    if bound:
        stamp = sent
        if stamp is None or not stamp.annotations().items() <= meta.annotations.items():
            fallback_id = app_id or generated_app_id(meta.namespace, meta.uid, unique=False)
            stamp = read_stamp(meta.namespace, meta.annotations, fallback_id, submission.user)
        scheduled, target = pod.condition("PodScheduled"), pod.condition("DisruptionTarget")
        return PodFacts(
            *common,
            *own,
            stamp=stamp,
            bound_at=_seconds(scheduled.last_transition_time if scheduled else None),
            disrupted=target is not None and target.status == "True" and target.message.startswith(PREEMPTED),
        )
    return PodFacts(
        *common,
        *own,
        condition=_why_waiting(pod),
        may_preempt=spec.preemption_policy != "Never",
        nominated=pod.status.nominated_node_name,
    )


def _spent_signal(pod: Pod, shapes: Shapes) -> PodFacts:
    """It must go, to free its name for the next."""
    meta, spent = pod.metadata, StandIn(signal=True, spent=True)
    return PodFacts(
        meta.uid,
        meta.namespace,
        meta.name,
        meta.resource_version,
        0,
        "",
        shapes.of(pod),
        0,
        "",
        None,
        (),
        0,
        spent,
    )


def read_permission(annotations: dict[str, str]) -> bool | None:
    """Read `allow-preemption`, from a pod or a PriorityClass."""
    return _PERMISSIONS.get(annotations.get(ALLOW_PREEMPTION, ""))


def _why_waiting(pod: Pod) -> Condition | None:
    condition = pod.condition("PodScheduled")
    if condition is not None and condition.status == "False" and condition.reason != "SchedulingGated":
        return condition
    return None


def _seconds(time: datetime | None) -> int:
    return int(time.timestamp()) if time else 0


def _shared_labels(labels: Labels) -> Labels:
    """Many labels are one pod's alone, and keeping track of the least used would cost more than it saves."""
    if len(_known_labels) > _KNOWN_LABELS:
        _known_labels.clear()
    return tuple(map(_known_labels.setdefault, labels, labels))
