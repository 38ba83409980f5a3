"""What the scheduler keeps of a pod: a small digest, with equal parts shared between pods."""

from collections.abc import Collection
from datetime import datetime
from functools import lru_cache

from msgspec import Struct

from moorage.model.commands import Ref
from moorage.model.kinds import POD
from moorage.model.objects import Condition, Pod
from moorage.scheduler.fit.unsupported import Repulsion, ignored_preferences, missing_rules, repulsions
from moorage.scheduler.identity import Submission, generated_app_id, read_submission, stated_app_id
from moorage.scheduler.shapes import Shape, Shapes
from moorage.scheduler.stamps import Stamp, read_stamp

Labels = tuple[tuple[str, str], ...]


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
    repulsions: tuple[Repulsion, ...]
    # The rest is read only from pods that are ours.
    submission: Submission | None = None
    app_id: str = ""
    labels: Labels = ()
    # Only a bound pod's stamp is believed.
    stamp: Stamp | None = None
    bound_at: int = 0
    # `PodScheduled`, while it is False for a reason that a scheduler gave.
    condition: Condition | None = None
    missing_rules: tuple[str, ...] = ()
    ignored_preferences: tuple[str, ...] = ()

    @property
    def ref(self) -> Ref:
        return Ref(POD, self.namespace, self.name, self.uid, self.version)

    @property
    def age(self) -> tuple[int, bool, str]:
        """Sorts the oldest first. Times are whole seconds; within one, a driver precedes its executors."""
        return self.created, self.owner_kind == "Pod", self.name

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


def read_pod(pod: Pod, scheduler_names: Collection[str], shapes: Shapes) -> PodFacts | None:
    """Return None for a pod that neither takes room nor waits for us."""
    meta, spec = pod.metadata, pod.spec
    ours, bound = spec.scheduler_name in scheduler_names, bool(spec.node_name)
    if pod.ended or not (bound or (ours and not spec.scheduling_gates and not meta.deletion_timestamp)):
        return None
    common = (
        meta.uid,
        _shared(meta.namespace),
        meta.name,
        meta.resource_version,
        _seconds(meta.creation_timestamp),
        _shared(spec.node_name),
        shapes.of(pod),
        spec.priority,
        _shared(meta.owner_references[0].kind) if meta.owner_references else "",
        repulsions(pod) if bound else (),
    )
    if not ours:
        return PodFacts(*common)
    submission, app_id = read_submission(meta), _shared(stated_app_id(meta))
    labels = tuple(map(_shared_label, meta.labels.items()))
    condition = pod.condition("PodScheduled")
    if bound:
        fallback_id = app_id or generated_app_id(meta.namespace, meta.uid, unique=False)
        stamp = read_stamp(meta.namespace, meta.annotations, fallback_id, submission.user)
        bound_at = _seconds(condition.last_transition_time if condition else None)
        return PodFacts(*common, submission, app_id, labels, stamp, bound_at)
    if condition is not None and (condition.status != "False" or condition.reason == "SchedulingGated"):
        condition = None
    return PodFacts(
        *common,
        submission,
        app_id,
        labels,
        None,
        0,
        condition,
        missing_rules(spec),
        ignored_preferences(spec),
    )


def _seconds(time: datetime | None) -> int:
    return int(time.timestamp()) if time else 0


@lru_cache(maxsize=32768)
def _shared(text: str) -> str:
    return text


@lru_cache(maxsize=32768)
def _shared_label(label: tuple[str, str]) -> tuple[str, str]:
    return _shared(label[0]), label[1]
