"""What the labels and annotations of a queued job or pod may hold, and when they may change."""

from moorage.kueue.admitting import faults
from moorage.kueue.admitting.faults import Faults
from moorage.kueue.jobs import names
from moorage.kueue.jobs.documents import Document
from moorage.kueue.jobs.members import group_of
from moorage.kueue.jobs.templates import positive
from moorage.model.objects import Metadata

# Every key that the rules for an edited pod read. An edit that changes none of them needs no review.
POD_LABELS = (
    *(names.QUEUE, names.PRIORITY_CLASS, names.MAX_SECONDS),
    *(names.PREBUILT, names.MANAGED, names.POD_GROUP),
)
POD_ANNOTATIONS = (names.PREBUILT, names.ELASTIC, names.POD_GROUP, names.TOTAL_COUNT, names.RETRIABLE)


def label(key: str) -> str:
    return f"metadata.labels[{key}]"


def annotation(key: str) -> str:
    return f"metadata.annotations[{key}]"


def of_any(meta: Metadata) -> Faults:
    if names.QUEUE in meta.labels:
        yield from faults.object_name(meta.labels[names.QUEUE], "LocalQueue", label(names.QUEUE))
    if (text := meta.labels.get(names.MAX_SECONDS)) is not None and positive(text) is None:
        yield f"{label(names.MAX_SECONDS)}: {text!r:.80} is not a positive number"


def of_pod(pod: Document) -> Faults:
    meta, group = pod.metadata, group_of(pod)
    yield from of_any(meta)
    if meta.labels.get(names.MANAGED, "true") != "true":
        yield f"{label(names.MANAGED)}: can only be 'true'"
    total = meta.annotations.get(names.TOTAL_COUNT)
    if group:
        yield from faults.object_name(group, "Workload", _group_field(meta))
        if total is None:
            yield f"{annotation(names.TOTAL_COUNT)}: a pod in a group needs it"
        elif positive(total) is None:
            yield f"{annotation(names.TOTAL_COUNT)}: {total!r:.80} is not a positive number"
    elif total is not None:
        yield f"{label(names.POD_GROUP)}: a pod with {names.TOTAL_COUNT} needs it"


def edits(old: Metadata, new: Metadata, *, was_held: bool, is_held: bool, has_default_queue: bool) -> Faults:
    """A job is held while it is suspended, and a pod while it is gated."""

    def changed(key: str) -> bool:
        return old.labels.get(key, "") != new.labels.get(key, "")

    running = "once it has started"
    if changed(names.QUEUE) and not is_held:
        yield f"{label(names.QUEUE)}: cannot change {running}"
    elif changed(names.QUEUE) and has_default_queue and not new.labels.get(names.QUEUE):
        yield f"{label(names.QUEUE)}: cannot be removed in a namespace that has the LocalQueue default"
    if changed(names.PRIORITY_CLASS) and not new.labels.get(names.PRIORITY_CLASS):
        yield f"{label(names.PRIORITY_CLASS)}: cannot be removed"
    elif changed(names.PRIORITY_CLASS) and not (is_held or old.labels.get(names.PRIORITY_CLASS)):
        yield f"{label(names.PRIORITY_CLASS)}: cannot be added {running}"
    if changed(names.MAX_SECONDS) and not (was_held and is_held):
        yield f"{label(names.MAX_SECONDS)}: cannot change {running}"
    if not is_held:
        if changed(names.PREBUILT):
            yield f"{label(names.PREBUILT)}: cannot change {running}"
        if old.annotations.get(names.PREBUILT) != new.annotations.get(names.PREBUILT):
            yield f"{annotation(names.PREBUILT)}: cannot change {running}"
    if is_elastic(old) != is_elastic(new):
        yield f"{annotation(names.ELASTIC)}: cannot change"


def pod_edits(old: Document, new: Document) -> Faults:
    before, after = old.metadata, new.metadata
    if group_of(old) and group_of(old) != group_of(new):
        yield f"{_group_field(before)}: cannot change"
    final = [each.annotations.get(names.RETRIABLE) == "false" for each in (before, after)]
    if group_of(new) and final == [True, False]:
        yield f"{annotation(names.RETRIABLE)}: cannot change once it is 'false'"
    # The controller finds the pod by this label, to take the finalizer off.
    if names.MANAGED in after.finalizers and names.MANAGED in before.labels.keys() - after.labels.keys():
        yield f"{label(names.MANAGED)}: cannot be removed while the pod has the finalizer of that name"


def is_elastic(meta: Metadata) -> bool:
    return meta.annotations.get(names.ELASTIC) == "true"


def _group_field(meta: Metadata) -> str:
    return (label if meta.labels.get(names.POD_GROUP) else annotation)(names.POD_GROUP)
