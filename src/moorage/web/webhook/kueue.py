"""When the API server asks for Kueue's rules, and what it does if there is no answer.

A hook fails closed only where the controllers could not make up for it afterwards: a job or pod that would
start unadmitted, and an edit of what a reservation was made for.
"""

from collections.abc import Iterator, Sequence

from msgspec import json

from moorage.kueue.admitting import labels, queues, workloads
from moorage.kueue.admitting.defaults import DefaultQueues
from moorage.kueue.admitting.jobs import Holding
from moorage.kueue.jobs import names
from moorage.kueue.jobs.frameworks import served_frameworks, serves_pods
from moorage.kueue.settings import Settings
from moorage.model.commands import Json
from moorage.model.controller import Controller
from moorage.model.kinds import POD, Kind
from moorage.model.kueue import CLUSTER_QUEUE, COHORT, RESOURCE_FLAVOR, WORKLOAD
from moorage.scheduler.gangs.facts import SIGNAL_LABEL
from moorage.spark import names as spark
from moorage.web.webhook.hooks import Hook, Resource

_CREATE, _UPDATE = ("CREATE",), ("UPDATE",)


def _has(key: str) -> Json:
    return {"key": key, "operator": "Exists"}


def _lacks(key: str) -> Json:
    return {"key": key, "operator": "DoesNotExist"}


def _all(*requirements: Json) -> Json:
    return {"matchExpressions": list(requirements)}


def _changed(path: str) -> str:
    return f"object.{path} != oldObject.{path}"


def _reserved(root: str) -> str:
    return (
        f"{root}.?status.?conditions.orValue([]).exists(c, c.type == 'QuotaReserved' && c.status == 'True')"
    )


def _any_key_changed(field: str, keys: Sequence[str]) -> str:
    return f"{list(keys)}.exists(k, {_changed(f'metadata.?{field}[?k]')})"


# A gang's signal pods never run.
_NO_SIGNAL = _lacks(SIGNAL_LABEL)
# A Spark resource is queued whole, and Moorage's own pods would wait for themselves.
_NEVER_BY_DEFAULT = (
    _lacks(spark.APP_NAME),
    _lacks(spark.CLUSTER_NAME),
    {"key": "app.kubernetes.io/name", "operator": "NotIn", "values": ["moorage"]},
)
_NOT_YET_HELD = (
    f"!('{names.MANAGED}' in object.metadata.?finalizers.orValue([])"
    f" && object.spec.?schedulingGates.orValue([]).exists(g, g.name == '{names.GATE}'))"
)
_FROZEN_PART_CHANGED = (
    f"{_reserved('oldObject')} && ({_changed('?spec.?podSets')}"
    f" || (object.?status.?admission.hasValue() && {_changed('?status.?admission')}))"
)
# Most writes to a Workload change only its conditions, and need no call.
_REVIEWED_PART_CHANGED = " || ".join(
    (
        "oldObject == null",
        _changed("?spec.?podSets"),
        *(_changed(f"?status.?{each}") for each in ("admission", "admissionChecks", "reclaimablePods")),
        f"{_reserved('object')} != {_reserved('oldObject')}",
    )
)
_POD_KEYS_CHANGED = " || ".join(
    (_any_key_changed("labels", labels.POD_LABELS), _any_key_changed("annotations", labels.POD_ANNOTATIONS))
)


class KueueRules:
    def __init__(self, settings: Settings) -> None:
        defaults = DefaultQueues()
        holding = Holding(settings, defaults.namespaces)
        managed = _managed_namespaces(settings)
        held = (*_job_hooks(settings, holding), *(_pod_hooks(holding) if serves_pods(settings) else ()))
        self.controllers: Sequence[Controller] = (defaults,)
        self.hooks: Sequence[Hook] = (
            *(each._replace(namespace_selector=managed) for each in held),
            *_api_hooks(),
        )


def _managed_namespaces(settings: Settings) -> Json:
    if settings.managed_namespaces is not None:
        selector: Json = json.decode(json.encode(settings.managed_namespaces))
        return selector
    left_out = sorted({"kube-system", settings.namespace})
    return _all({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": left_out})


def _job_hooks(settings: Settings, holding: Holding) -> Iterator[Hook]:
    kinds = [each.kind for each in served_frameworks(settings)]
    if not kinds:
        return
    new, edited = _resources(kinds, _CREATE), _resources(kinds, _UPDATE)
    queued = None if settings.manage_jobs_without_queue_name else _all(_has(names.QUEUE))
    yield Hook("kueue-jobs", True, new, holding.new_job, "Fail", queued)
    # For the default LocalQueue, and for Moorage's own namespace, which a hook that fails closed leaves out.
    yield Hook("kueue-other-jobs", True, new, holding.new_job, "Ignore")
    yield Hook("kueue-job-edits", False, edited, holding.edited_job, "Ignore", queued)


def _pod_hooks(holding: Holding) -> Iterator[Hook]:
    new, edited = _resources([POD], _CREATE), _resources([POD], _UPDATE)
    labelled, others = _all(_has(names.QUEUE), _NO_SIGNAL), _all(_NO_SIGNAL, *_NEVER_BY_DEFAULT)
    yield Hook("kueue-pods", True, new, holding.new_pod, "Fail", labelled)
    yield Hook(
        "kueue-other-pods",
        True,
        new,
        holding.new_pod,
        "Ignore",
        others,
        conditions={"not-yet-held": _NOT_YET_HELD},
    )
    # A selector has no `or`.
    for name, selector in (
        ("kueue-pod-edits", labelled),
        ("kueue-other-pod-edits", _all(_has(names.MANAGED), _lacks(names.QUEUE))),
    ):
        conditions = {"kueues-keys-changed": _POD_KEYS_CHANGED}
        yield Hook(name, False, edited, holding.edited_pod, "Ignore", selector, conditions=conditions)


def _api_hooks() -> Iterator[Hook]:
    yield Hook(
        "kueue-in-use", True, _resources((CLUSTER_QUEUE, RESOURCE_FLAVOR), _CREATE), queues.guard, "Ignore"
    )
    yield Hook(
        "kueue-queues",
        False,
        _resources((CLUSTER_QUEUE, COHORT, RESOURCE_FLAVOR), _CREATE + _UPDATE),
        queues.review,
        "Ignore",
        conditions={"spec-changed": f"oldObject == null || {_changed('?spec')}"},
    )
    (edit,) = _resources([WORKLOAD], _UPDATE)
    status = edit._replace(name=f"{edit.name}/status")
    yield Hook(
        "kueue-reservations",
        False,
        (edit, status),
        workloads.review,
        "Fail",
        conditions={"frozen-part-changed": _FROZEN_PART_CHANGED},
    )
    yield Hook(
        "kueue-workloads",
        False,
        (edit._replace(operations=_CREATE + _UPDATE), status),
        workloads.review,
        "Ignore",
        conditions={"reviewed-part-changed": _REVIEWED_PART_CHANGED},
    )


def _resources(kinds: Sequence[Kind], operations: tuple[str, ...]) -> tuple[Resource, ...]:
    return tuple(
        Resource(
            names.api_group(each.api_version), each.plural, operations, each.api_version.rpartition("/")[2]
        )
        for each in kinds
    )
