"""Kubernetes quantities as integers."""

import re
from fractions import Fraction
from functools import lru_cache
from math import ceil

INT64_MAX = 2**63 - 1
_MAX_LENGTH = 100

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SYNTAX = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]+)|([KMGTPE]i|[numkMGTPE]?))")


class QuantityError(ValueError):
    """The text is no quantity, or is negative."""


class QuantityOverflowError(QuantityError):
    """The quantity is well formed but does not fit 64 bits."""


@lru_cache(maxsize=8192)
def parse_quantity(text: str, scale: int = 1) -> int:
    """Return the quantity times `scale`, rounded up as Kubernetes does."""
    match = _SYNTAX.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if match is None:
        raise QuantityError(f"{text[:_MAX_LENGTH]!r} is not a quantity such as 2, 500m or 1.5Gi")
    number, exponent, suffix = match.groups()
    value = Fraction(number) * scale
    if value < 0:
        raise QuantityError(f"{text!r} is negative")
    if suffix in _BINARY:
        value *= _BINARY[suffix]
    else:
        # Past this bound the answer no longer changes, and 10**power would take for ever.
        bound = 2 * _MAX_LENGTH
        value *= Fraction(10) ** max(-bound, min(bound, int(exponent) if exponent else _DECIMAL[suffix]))
    if value > INT64_MAX:
        raise QuantityOverflowError(f"{text!r} is too large: the limit is 2^63 - 1")
    return ceil(value)


def parse_resources(quantities: dict[str, str]) -> dict[str, int]:
    """Read a resource list that the API server accepted: `cpu` in millicores, the rest in whole units.

    The API server takes amounts beyond 64 bits. They are capped, as Kubernetes caps them.
    """
    amounts = {}
    for name, text in quantities.items():
        try:
            amounts[name] = parse_quantity(text, 1000 if name == "cpu" else 1)
        except QuantityOverflowError:
            amounts[name] = INT64_MAX
    return amounts


def parse_thousandths(quantities: dict[str, str]) -> dict[str, int]:
    """Read a resource list as precisely as the API server stores it, so that a sum is rounded only once."""
    amounts = {}
    for name, text in quantities.items():
        try:
            amounts[name] = parse_quantity(text, 1000)
        except QuantityOverflowError:
            amounts[name] = parse_resources({name: text})[name] * (1 if name == "cpu" else 1000)
    return amounts


def format_amount(resource: str, amount: int) -> str:
    """Write an amount as people write it in a manifest, exactly."""
    if resource in ("cpu", "vcore"):
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and (resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")):
        decimal = {suffix: 10**power for suffix, power in _DECIMAL.items() if power > 0}
        for suffix, unit in sorted((_BINARY | decimal).items(), key=lambda item: -item[1]):
            if amount % unit == 0:
                return f"{amount // unit}{suffix}"
    return str(amount)


def describe(resource: str, amount: int) -> str:
    return f"{format_amount(resource, amount)} {resource}"
