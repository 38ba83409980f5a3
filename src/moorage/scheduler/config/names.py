"""Which names are legal, for configured and generated queues alike."""

import re

from moorage.scheduler.config.findings import quoted

# Levels in a queue's path, root included.
MAX_DEPTH = 64
MAX_NAME_LENGTH = 64

_NOT_IN_QUEUE_NAME = re.compile(r"[^a-zA-Z0-9_:#/@-]")
_USER = re.compile(r"[_a-zA-Z][a-zA-Z0-9:#/_.@-]*\$?")
_GROUP = re.compile(r"[_a-zA-Z][a-zA-Z0-9:_.-]*")


def name_problem(name: str) -> str | None:
    """Say why this cannot be one level of a queue's path, if it cannot."""
    if not name:
        return "the queue name is empty"
    if len(name) > MAX_NAME_LENGTH:
        return f"the queue name {quoted(name)} has {len(name)} characters, and the limit is {MAX_NAME_LENGTH}"
    if bad := _NOT_IN_QUEUE_NAME.search(name):
        return (
            f"the queue name {quoted(name)} contains {quoted(bad[0])}, "
            "and only ASCII letters, digits and _ : # / @ - are allowed"
        )
    return None


def user_problem(user: str) -> str | None:
    """Say why this is no user name, if it is not."""
    return None if _USER.fullmatch(user) else _misspelt("user", user, "_ : # / . @ - and a final $")


def group_problem(group: str) -> str | None:
    """Say why this is no group name, if it is not."""
    return None if _GROUP.fullmatch(group) else _misspelt("group", group, "_ : . -")


def _misspelt(kind: str, name: str, signs: str) -> str:
    return (
        f"the {kind} name {quoted(name)} must start with a letter or _ "
        f"and hold only ASCII letters, digits, {signs}"
    )
