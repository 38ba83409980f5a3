"""Reading and setting the conditions of Kueue's objects."""

from datetime import UTC, datetime

from moorage.model.kueue import Condition

Conditions = tuple[Condition, ...]

_MAX_MESSAGE = 4000


def moment(now: float) -> datetime:
    """The API server keeps whole seconds."""
    return datetime.fromtimestamp(int(now), UTC)


def find(conditions: Conditions, name: str) -> Condition | None:
    return next((each for each in conditions if each.type == name), None)


def if_true(conditions: Conditions, name: str) -> Condition | None:
    return next((each for each in conditions if each.type == name and each.status == "True"), None)


def put(
    conditions: Conditions, name: str, holds: bool, reason: str, message: str, now: float, generation: int = 0
) -> Conditions:
    """Set one condition. Its time moves only if its status does."""
    old = find(conditions, name)
    since = old.last_transition_time if old and (old.status == "True") == holds else moment(now)
    new = Condition(name, "True" if holds else "False", reason, message[:_MAX_MESSAGE], since, generation)
    return tuple(new if each is old else each for each in conditions) if old else (*conditions, new)


def without(conditions: Conditions, name: str) -> Conditions:
    return tuple(each for each in conditions if each.type != name)
