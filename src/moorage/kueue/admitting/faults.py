"""Checks that several kinds share. A fault is one line that starts with the field it is about."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from moorage.model.admission import Request, Verdict
from moorage.model.commands import Json
from moorage.model.paths import dig
from moorage.model.quantity import QuantityError, QuantityOverflowError, parse_quantity
from moorage.model.syntax import is_dns_name, is_label_key, is_label_value

Faults = Iterator[str]

_SHOWN = 10
_WORD_RULE = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
# The fields of a Workload at and under which every value is a quantity.
_QUANTITIES = ("requests", "limits", "overhead", "resourceUsage", "sizeLimit", "divisor")
# In these, a key with an empty value means something.
_LABEL_MAPS = (".labels", ".annotations", ".nodeSelector", ".matchLabels")


def verdict(faults: Iterable[str]) -> Verdict:
    found = list(dict.fromkeys(faults))
    more = [f"and {len(found) - _SHOWN} more"] if len(found) > _SHOWN else []
    return Verdict(refusal="; ".join([*found[:_SHOWN], *more]))


def introduced(check: Callable[[Json], Iterable[str]], request: Request) -> Faults:
    """An object that was stored with a fault can still be edited, finished and deleted."""
    found = list(check(request.object or {}))
    known = set(check(request.old_object)) if found and request.old_object else set()
    return (each for each in found if each not in known)


def items(part: Json, field: str, at: str) -> Iterator[tuple[str, Any]]:
    """The items of a list that may be absent, each after its path."""
    return ((f"{at}.{field}[{index}]", each) for index, each in enumerate(part.get(field) or ()))


def label_key(key: str, at: str) -> Faults:
    if not is_label_key(key):
        yield f"{at}: {key!r:.80} is not a valid key: after an optional DNS name and '/', use {_WORD_RULE}"


def label_value(value: str, at: str) -> Faults:
    if not is_label_value(value):
        yield f"{at}: {value!r:.80} is not a valid value: use {_WORD_RULE}"


def labels(part: Json, field: str, at: str) -> Faults:
    for key, value in dig(part, field, default={}).items():
        yield from label_key(key, f"{at}.{field}")
        yield from label_value(value, f"{at}.{field}[{key:.80}]")


def labels_and_annotations(part: Json, at: str) -> Faults:
    yield from labels(part, "labels", at)
    for key in dig(part, "annotations", default={}):
        yield from label_key(key.lower(), f"{at}.annotations")


def tolerations(part: Json, at: str) -> Faults:
    for path, each in items(part, "tolerations", at):
        if each.get("key"):
            yield from label_key(each["key"], f"{path}.key")


def object_name(name: str, what: str, at: str) -> Faults:
    if not is_dns_name(name):
        yield f"{at}: {name!r:.80} cannot name a {what}: use a-z, 0-9, '-' and '.'"


def quantity(value: object, at: str) -> Faults:
    try:
        parse_quantity(str(value))
    except QuantityOverflowError:
        return
    except QuantityError as error:
        yield f"{at}: {error}"


def amount(value: object, scale: int = 1000) -> int | None:
    """None if it is no quantity, is negative or does not fit 64 bits."""
    try:
        return parse_quantity(str(value), scale)
    except QuantityError:
        return None


def changes(old: Any, new: Any, at: str, *, quantities: bool = False) -> Iterator[str]:
    """The paths at which two values differ.

    A client that decodes an object and writes it back adds and drops empty fields, and spells quantities
    its own way. Neither is a change.
    """
    if old == new:
        return
    if isinstance(old or new, dict) and isinstance(new or old, dict):
        old, new = old or {}, new or {}
        if at.endswith(_LABEL_MAPS) and old.keys() != new.keys():
            yield at
            return
        for key in old | new:
            inside = quantities or key in _QUANTITIES
            yield from changes(old.get(key), new.get(key), f"{at}.{key:.80}", quantities=inside)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from changes(*pair, f"{at}[{index}]")
    elif quantities and (before := amount(old or 0)) is not None and before == amount(new or 0):
        return
    elif old or new:
        yield at
