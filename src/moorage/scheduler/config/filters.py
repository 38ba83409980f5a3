"""Whom a placement rule applies to. Patterns are RE2, as in Go, so matching takes linear time."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import re2

from moorage.scheduler.config.findings import shown
from moorage.scheduler.config.schema import Filter

_METACHARACTERS = frozenset("^$*+?()[{}|")


def admits(filter: Filter, user: str, groups: Sequence[str]) -> bool:  # noqa: A002
    """A filter that names nobody matches everybody, and `deny` turns the answer round."""
    matched = (
        not (filter.users or filter.groups or filter.user_pattern or filter.group_pattern)
        or _matches(filter.users, filter.user_pattern, user)
        or any(_matches(filter.groups, filter.group_pattern, group) for group in groups)
    )
    return matched != filter.deny


def matches_any(patterns: Sequence[str], name: str) -> bool:
    return any(_matches((), pattern, name) for pattern in patterns)


def looks_like_pattern(entry: str) -> bool:
    return not _METACHARACTERS.isdisjoint(entry)


def pattern_problem(pattern: str) -> str | None:
    """Say why the regular expression does not compile, if it does not."""
    try:
        _compile(pattern)
    except re2.error as error:
        reason = error.args[0]
        return shown(reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason))
    return None


def _matches(names: tuple[str, ...], pattern: str, name: str) -> bool:
    if pattern:
        return _compile(pattern).search(name.encode(errors="replace")) is not None
    return name in names


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(errors="replace"), options)
