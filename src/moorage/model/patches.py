"""Merge patches that follow from comparing an object as it is with how it should be."""

from typing import Any

from msgspec import Struct, to_builtins

from moorage.model.commands import Json, Patch, Ref
from moorage.model.kinds import Kind
from moorage.model.objects import Metadata


def difference(old: Json, new: Json) -> Json:
    """Return the JSON merge patch that turns one into the other."""
    patch: Json = dict.fromkeys(key for key in old if key not in new)
    for key, value in new.items():
        before: Any = old.get(key)
        if isinstance(value, dict) and isinstance(before, dict):
            if part := difference(before, value):
                patch[key] = part
        elif value != before:
            patch[key] = value
    return patch


def with_metadata(body: Json, **fields: object) -> Json:
    return body | {"metadata": (body.get("metadata") or {}) | fields}


def status_patch(kind: Kind, metadata: Metadata, old: Struct, new: Struct) -> Patch | None:
    """Fields that the structs lack are left as they are."""
    if old == new:
        return None
    return Patch(Ref.to(kind, metadata), {"status": difference(to_builtins(old), to_builtins(new))}, "status")


def finalizer_patch(kind: Kind, metadata: Metadata, finalizer: str, *, wanted: bool) -> Patch | None:
    """The API server allows no new finalizer on an object that is being deleted."""
    if wanted == (finalizer in metadata.finalizers) or (wanted and metadata.deletion_timestamp):
        return None
    others = [each for each in metadata.finalizers if each != finalizer]
    return Patch(
        Ref.to(kind, metadata),
        {"metadata": {"finalizers": [*others, finalizer] if wanted else others or None}},
    )
