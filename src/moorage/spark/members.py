"""The pods and StatefulSets of a resource, cut down to what its lifecycle depends on."""

from typing import Any

from msgspec import Struct, field

from moorage.model.commands import Json, Ref
from moorage.model.kinds import Kind
from moorage.model.objects import Metadata, Object, Wire
from moorage.spark import names
from moorage.spark.api import APPLICATION, GROUP


class _Binding(Wire, frozen=True):
    node_name: str = ""


class _Pod(Object, frozen=True):
    spec: _Binding = _Binding()
    # Whole, since a state keeps a copy of its driver's.
    status: Json = field(default_factory=dict)


POD = Kind("Pod", "v1", "pods", _Pod)
STATEFUL_SET = Kind("StatefulSet", "apps/v1", "statefulsets")


class Member(Struct, frozen=True, gc=False):
    # It has no version, so that news that changes nothing here compares equal.
    ref: Ref
    role: str
    app_id: str
    # Its resource's UID if we made it, as we do a driver or a StatefulSet. Other pods are their children.
    made_for: str
    created: float
    terminating: bool
    ended: bool
    bound: bool
    ready: bool
    # These are kept only of what we made. Another operator's objects have no attempt.
    attempt: int | None = None
    admission: str = ""
    status: Json | None = None
    generation: str = ""
    main_container: str = ""


def is_child(meta: Metadata, owner: Kind, name: str) -> bool:
    """Whether a pod with a resource's label is its executor or daemon. Others may bear the label too."""
    if owner == APPLICATION:
        return bool(meta.owner_references) and meta.labels.get(names.ROLE) == names.EXECUTOR
    return any(
        each.name in (f"{name}-{names.MASTER}", f"{name}-{names.WORKER}") for each in meta.owner_references
    )


def read_member(kind: Kind, obj: Object, owner: Kind, name: str) -> Member:
    """`owner` and `name` are those of the resource that it may have been made for."""
    meta = obj.metadata
    owners = (each for each in meta.owner_references if (each.kind, each.name) == (owner.name, name))
    made_for = next((each.uid for each in owners if each.api_version.startswith(f"{GROUP}/")), "")
    node, status = (obj.spec.node_name, obj.status) if isinstance(obj, _Pod) else ("", {})
    attempt = meta.annotations.get(names.ATTEMPT, "") if made_for else ""
    conditions = status.get("conditions") or ()
    ready = any(each.get("type") == "Ready" and each.get("status") == "True" for each in conditions)
    return Member(
        Ref(kind, meta.namespace, meta.name, meta.uid),
        meta.labels.get(names.ROLE, ""),
        meta.labels.get(names.APP_ID, "") if owner == APPLICATION else "",
        made_for,
        meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0.0,
        terminating=meta.deletion_timestamp is not None,
        ended=status.get("phase") in ("Succeeded", "Failed"),
        bound=bool(node),
        ready=ready and status.get("phase") == "Running" and meta.deletion_timestamp is None,
        attempt=int(attempt) if attempt.isdecimal() and len(attempt) < 20 else None,
        admission=meta.annotations.get(names.ADMISSION, "") if made_for else "",
        status=_without_nulls(status) if made_for else None,
        generation=meta.annotations.get(names.GENERATION, "") if made_for else "",
        main_container=meta.annotations.get(names.MAIN_CONTAINER, "") if made_for else "",
    )


def _without_nulls(value: Any) -> Any:
    """The API server would drop them from our status, which would then never equal what we wrote."""
    if isinstance(value, dict):
        return {key: _without_nulls(part) for key, part in value.items() if part is not None}
    return [_without_nulls(part) for part in value] if isinstance(value, list) else value
