"""The API server's rules for names, labels and sizes, so that a breach is told in terms of the spec."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec

from moorage.model.commands import Json
from moorage.model.quantity import QuantityError, parse_quantity
from moorage.model.syntax import is_dns_label, is_dns_name, is_label_key, is_label_value
from moorage.spark.blueprint import SpecError

_DATA_KEY = re.compile(r"(?!\.\.|\.$)[-._A-Za-z0-9]{1,253}")
_MAX_DATA_BYTES = 2**20
_MAX_ANNOTATION_BYTES = 2**18

_Shape = TypeVar("_Shape")


def shown(text: str) -> str:
    """Quote a user's text, short enough for a status or an Event."""
    return repr(text if len(text) <= 120 else f"{text[:120]}...")


def shaped(value: Any, shape: type[_Shape], where: str) -> _Shape:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise SpecError(f"{where} is malformed: {error}") from None


def copied(value: Any) -> Any:
    """Return a deep copy without the fields that are null, which Kubernetes takes for absent."""
    if isinstance(value, dict):
        return {key: copied(part) for key, part in value.items() if part is not None}
    return [copied(part) for part in value] if isinstance(value, list) else value


def object_name(name: str, what: str) -> str:
    if not is_dns_name(name):
        raise SpecError(
            f"{what} is {shown(name)}, but must be 1 to 253 lower-case letters, digits, '-' and '.', "
            "with a letter or digit at each end"
        )
    return name


def short_name(name: str, what: str) -> str:
    if not is_dns_label(name):
        raise SpecError(
            f"{what} is {shown(name)}, but must be 1 to 63 lower-case letters, digits and '-', "
            "with a letter or digit at each end"
        )
    return name


def label_value(value: str, what: str) -> str:
    if not is_label_value(value):
        raise SpecError(
            f"{what} is {shown(value)}, but a label's value is at most 63 letters, digits, '-', '_' and '.', "
            "with a letter or digit at each end"
        )
    return value


def check_labels(labels: Mapping[str, str], where: str) -> None:
    for key, value in labels.items():
        _check_key(key, where)
        if not is_label_value(value):
            label_value(value, f"{key} in {where}")


def check_metadata(metadata: Json, owner: str) -> None:
    check_labels(metadata.get("labels", {}), f"the labels of {owner}")
    annotations = metadata.get("annotations", {})
    for key in annotations:
        _check_key(key.lower(), f"the annotations of {owner}")
    size = _bytes(annotations) + _bytes(annotations.values())
    if size > _MAX_ANNOTATION_BYTES:
        raise SpecError(f"the annotations of {owner} take {size} bytes, and the limit is 256 KiB")


def config_data(data: dict[str, str], where: str) -> dict[str, str]:
    for key in data:
        if not _DATA_KEY.fullmatch(key):
            raise SpecError(
                f"{where} has the key {shown(key)}, but a key is letters, digits, '-', '_' and '.'"
            )
    size = _bytes(data.values())
    if size > _MAX_DATA_BYTES:
        raise SpecError(f"{where} takes {size} bytes, and a ConfigMap holds at most 1 MiB")
    return data


def quantity(text: str, where: str, scale: int = 1) -> int:
    try:
        return parse_quantity(text, scale)
    except QuantityError as error:
        raise SpecError(f"{where}: {error}") from None


def check_distinct(values: Iterable[str], what: str) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise SpecError(f"{what} {shown(value)} is used twice")
        seen.add(value)


def _check_key(key: str, where: str) -> None:
    if not is_label_key(key):
        raise SpecError(f"{shown(key)} in {where} is not a key such as team or example.com/team")


def _bytes(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts)
