"""Queue properties: their values, and which of them children inherit."""

from collections.abc import Callable
from typing import Any

from moorage.scheduler.config.fields import Fields
from moorage.scheduler.config.findings import quoted, suggest
from moorage.scheduler.config.literals import parse_duration, parse_integer
from moorage.scheduler.config.schema import Properties


def _one_of(**values: object) -> Callable[[str], object]:
    def parse(text: str) -> object:
        if text.lower() not in values:
            raise ValueError(f"one of {', '.join(values)}")
        return values[text.lower()]

    return parse


def _sort_policy(text: str) -> str:
    if text not in ("fifo", "fair", "stateaware"):
        raise ValueError("fifo or fair, in lower case")
    return "fair" if text == "fair" else "fifo"


def _delay(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise ValueError("a duration above zero, such as 30s")
    return seconds


def _delay_or_off(text: str) -> float:
    return 0.0 if parse_duration(text) == 0 else _delay(text)


# The field that each property sets, and its parser, whose ValueError says what it wanted.
_PROPERTIES: dict[str, tuple[str, Callable[[str], object]]] = {
    "application.sort.policy": ("sort_policy", _sort_policy),
    "application.sort.priority": ("sort_by_priority", _one_of(enabled=True, disabled=False)),
    "priority.policy": ("priority_fence", _one_of(default=False, fence=True)),
    "priority.offset": ("priority_offset", lambda text: parse_integer(text, -(2**31), 2**31 - 1)),
    "preemption.policy": (
        "preemption_policy",
        _one_of(default="default", fence="fence", disabled="disabled"),
    ),
    "preemption.delay": ("preemption_delay_seconds", _delay),
    "preemption.min.runtime": ("min_runtime_seconds", _delay_or_off),
    "quota.preemption.delay": ("quota_preemption_delay_seconds", _delay_or_off),
}
_NEEDLESS = ("application.unschedasks.backoff", "application.unschedasks.backoff.delay")
# What a child shows in place of a value that it does not inherit.
_NOT_INHERITED = {"priority.policy": "default", "priority.offset": "0", "preemption.policy": "default"}


def read_properties(fields: Fields) -> dict[str, str]:
    """Return the properties as written, and warn of each that will have no effect."""
    text = {key: fields.text(key) for key in fields.names()}
    for key, value in text.items():
        if key in _PROPERTIES:
            try:
                _PROPERTIES[key][1](value)
            except ValueError as wanted:
                fields.warn(key, f"{key} cannot be {quoted(value)}, so its default applies", f"use {wanted}")
        elif key in _NEEDLESS:
            reason = "a pod that fits no node already sleeps until the cluster changes"
            fields.warn(key, f"{key} has no effect: {reason}", "remove it")
        else:
            fix = suggest(key, _PROPERTIES, otherwise="remove it, unless another tool reads it")
            fields.warn(key, f"the property {quoted(key)} is unknown and has no effect", fix)
    return text


def resolve_properties(own: dict[str, str], parent: Properties | None = None) -> Properties:
    text = dict(parent.text) if parent else {}
    for key, neutral in _NOT_INHERITED.items():
        if key in text and (key, text[key].lower()) != ("preemption.policy", "disabled"):
            text[key] = neutral
    text |= own
    if parent and text == parent.text:
        return parent
    values: dict[str, Any] = {}
    for key, (name, parse) in _PROPERTIES.items():
        if key in text:
            try:
                values[name] = parse(text[key])
            except ValueError:
                continue
    return Properties(text, **values)
