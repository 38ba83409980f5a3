"""An admission request, and the answer to it."""

from typing import Any

from msgspec import Struct


class Requester(Struct, frozen=True):
    username: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = {}


class Type(Struct, frozen=True):
    group: str = ""
    version: str = ""
    kind: str = ""


class Request(Struct, frozen=True, rename="camel"):
    """Objects are plain JSON, so that a patch loses no field."""

    uid: str
    kind: Type
    operation: str
    namespace: str = ""
    name: str = ""
    sub_resource: str = ""
    user_info: Requester = Requester()
    object: dict[str, Any] | None = None
    old_object: dict[str, Any] | None = None
    dry_run: bool = False


class Verdict(Struct, frozen=True):
    """With no field set, the request passes as it is."""

    refusal: str = ""
    # A changed copy of the request's object, from which the server works out the patch.
    changed: dict[str, Any] | None = None
    warnings: tuple[str, ...] = ()
