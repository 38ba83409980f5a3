"""Objects that are read whole, since their templates pass into Workloads and back."""

from typing import Any

from msgspec import field

from moorage.model.commands import Json
from moorage.model.objects import Object

Path = tuple[str | int, ...]

# What reading JSON of an unexpected shape raises. A CRD's schema may let anything in.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


class Document(Object, frozen=True):
    spec: Json = field(default_factory=dict)
    status: Json = field(default_factory=dict)


def dig(value: Any, *path: str | int, default: Any = None) -> Any:
    for step in path:
        value = value[step] if isinstance(step, int) else value.get(step)
        if value is None:
            return default
    return value


def with_value(whole: Any, path: Path, value: Any) -> Any:
    """Return a copy with one value set."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        return [with_value(each, rest, value) if at == step else each for at, each in enumerate(whole)]
    return {**(whole or {}), step: with_value((whole or {}).get(step), rest, value)}


def true_condition(job: Document, name: str) -> Json | None:
    conditions = job.status.get("conditions") or ()
    return next((it for it in conditions if it.get("type") == name and it.get("status") == "True"), None)
