"""Label selectors and tolerations."""

import re
from collections.abc import Iterable, Mapping

from moorage.model.objects import LabelSelector, Requirement, Taint, Toleration

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def requirements_of(selector: LabelSelector) -> tuple[Requirement, ...]:
    labels = (Requirement(key, "In", (value,)) for key, value in sorted(selector.match_labels.items()))
    return (*labels, *selector.match_expressions)


def matches(labels: Mapping[str, str], requirements: Iterable[Requirement]) -> bool:
    return all(satisfies(labels.get(each.key), each) for each in requirements)


def satisfies(value: str | None, requirement: Requirement) -> bool:
    """Test one label's value, None if it is absent. An operator we do not know matches nothing."""
    match requirement.operator, requirement.values:
        case "In", values:
            return value in values
        case "NotIn", values:
            return value not in values
        case "Exists", _:
            return value is not None
        case "DoesNotExist", _:
            return value is None
        case ("Gt" | "Lt") as operator, (bound,) if value and all(map(_INTEGER.fullmatch, (value, bound))):
            return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)
    return False


def tolerated(taint: Taint, tolerations: tuple[Toleration, ...]) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.operator == "Exists" or (each.operator in ("", "Equal") and each.value == taint.value))
        for each in tolerations
    )
