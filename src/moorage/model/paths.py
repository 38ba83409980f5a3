"""Values deep inside JSON."""

from typing import Any

Path = tuple[str | int, ...]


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
