"""What a namespace's annotations ask for."""

import msgspec
from msgspec import Struct, field

from moorage.model.identity import PREFIX
from moorage.model.quantity import QuantityError, parse_quantity
from moorage.scheduler.config.findings import quoted, shown
from moorage.scheduler.config.literals import parse_integer
from moorage.scheduler.config.schema import Amounts, Quota

_QUOTA = f"{PREFIX}namespace.quota"
_GUARANTEED = f"{PREFIX}namespace.guaranteed"
_MAX_APPS = f"{PREFIX}namespace.maxApps"
_OLD_MAX = f"{PREFIX}namespace.max."
_PARENT_QUEUE = f"{PREFIX}parentqueue"


class NamespaceConfig(Struct, frozen=True):
    quota: Quota = field(default_factory=Quota)
    parent_queue: str = ""
    # One sentence for each annotation that is ignored.
    problems: tuple[str, ...] = ()


def read_namespace(annotations: dict[str, str]) -> NamespaceConfig:
    problems: list[str] = []
    old = {name: text for name in ("cpu", "memory") if (text := annotations.get(_OLD_MAX + name))}
    if annotations.get(_QUOTA):
        maximum = _read_json(_QUOTA, annotations[_QUOTA], problems)
        problems += [f"{_OLD_MAX}{name} is ignored: {_QUOTA} replaces it" for name in old]
    else:
        maximum = _read_amounts(f"{_OLD_MAX}*", old, problems)
    guaranteed = _read_json(_GUARANTEED, annotations.get(_GUARANTEED, ""), problems)
    max_applications = 0
    if text := annotations.get(_MAX_APPS, "").strip():
        try:
            max_applications = parse_integer(text, 1)
        except ValueError as wanted:
            problems.append(f"{_MAX_APPS} is ignored: {quoted(text)} is not {wanted}")
    quota = Quota(maximum, guaranteed, max_applications)
    return NamespaceConfig(quota, annotations.get(_PARENT_QUEUE, "").strip(), tuple(problems))


def _read_json(key: str, text: str, problems: list[str]) -> Amounts:
    try:
        quantities = msgspec.json.decode(text, type=dict[str, str]) if text else {}
    except ValueError as error:
        example = '{"cpu": "4", "memory": "8Gi"}'
        problems.append(f"{key} is ignored: it must be a JSON map of strings such as {example} ({error})")
        return {}
    return _read_amounts(key, quantities, problems)


def _read_amounts(key: str, quantities: dict[str, str], problems: list[str]) -> Amounts:
    """One bad entry voids them all, since the rest alone would be a quota that nobody asked for."""
    amounts = {}
    for name, text in quantities.items():
        resource = "vcore" if name == "cpu" else name
        if resource in amounts:
            problems.append(f"{key} is ignored: it names both cpu and vcore, which are one resource")
            return {}
        try:
            amounts[resource] = parse_quantity(text.strip(), 1000 if resource == "vcore" else 1)
        except QuantityError as error:
            problems.append(f"{key} is ignored: {shown(name)}: {error}")
            return {}
    if amounts and not any(amounts.values()):
        problems.append(f"{key} is ignored: values that are all 0 count as unset")
        return {}
    return amounts
