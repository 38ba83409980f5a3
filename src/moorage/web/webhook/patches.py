"""The JSON Patch between an object and a changed copy."""

from collections.abc import Iterator

from moorage.model.commands import Json


def json_patch(old: Json, new: Json, path: str = "") -> Iterator[Json]:
    """A list that differs is replaced whole."""
    for key in old:
        if key not in new:
            yield {"op": "remove", "path": _below(path, key)}
    for key, value in new.items():
        before = old.get(key)
        if key in old and (value is before or value == before):
            continue
        if isinstance(value, dict) and isinstance(before, dict):
            yield from json_patch(before, value, _below(path, key))
        else:
            yield {"op": "add", "path": _below(path, key), "value": value}


def _below(path: str, key: str) -> str:
    return f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
