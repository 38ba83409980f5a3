"""The functions that Kubernetes adds to CEL for device selectors.

The library has no custom types, so a quantity or a version is a map of one entry, equal if the values are.
Each function raises ValueError or TypeError on a bad argument.
"""

import re
import string
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from math import ceil
from typing import Any

import re2

from moorage.model.quantity import INT64_MAX

Boxed = dict[str, str]

_NANO = 10**9
_MAX_LENGTH = 256
_UNITS = {f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)} | {
    letter: Fraction(1000) ** power
    for power, letter in enumerate(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"), -3)
}
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]?))"
)
_NUMBER = "(?:0|[1-9][0-9]*)"
_LABEL = f"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_LABEL}(?:\.{_LABEL})*)?)(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)


def quantity(text: str) -> Boxed:
    return {"quantity": str(_read_nanos(text))}


def semver(text: str, normalize: bool = False) -> Boxed:
    """Build metadata is dropped, as it plays no part in any comparison."""
    if normalize:
        *head, last = str.removeprefix(text, "v").split(".", 2)
        parts = [re.sub(r"^0+(?=[0-9])", "", part) for part in (*head, last)]
        text = ".".join(parts + ["0"] * (3 - len(parts)))
    if len(text) > _MAX_LENGTH or not (match := _SEMVER.fullmatch(text)):
        raise ValueError(f"{text[:40]!r} is not a semantic version")
    return {"semver": match[1]}


@lru_cache(maxsize=1024)
def _read_nanos(text: str) -> int:
    if len(text) > _MAX_LENGTH or not (match := _QUANTITY.fullmatch(text)):
        raise ValueError(f"{text[:40]!r} is not a quantity")
    number, exponent, suffix = match.groups()
    value = Fraction(number) * (Fraction(10) ** int(exponent) if exponent else _UNITS[suffix]) * _NANO
    return ceil(value) if value > 0 else -ceil(-value)


def _unbox(value: object, kind: str) -> str:
    if not isinstance(value, dict) or list(value) != [kind]:
        raise TypeError(f"it needs a {kind}")
    return str(value[kind])


def _nanos(value: object) -> int:
    return int(_unbox(value, "quantity"))


def _operand(value: object) -> int:
    return value * _NANO if type(value) is int else _nanos(value)


def _is_integer(value: object) -> bool:
    return _nanos(value) % _NANO == 0 and abs(_nanos(value)) // _NANO <= INT64_MAX


def _as_integer(value: object) -> int:
    if not _is_integer(value):
        raise ValueError("the quantity is not an integer")
    return _nanos(value) // _NANO


def _precedence(value: object) -> tuple[Any, ...]:
    release, _, early = _unbox(value, "semver").partition("-")
    labels = [(0, int(each)) if each.isdigit() else (1, each) for each in early.split(".")]
    return (*map(int, release.split(".")), not early, labels)


def _compare(left: object, right: object) -> int:
    read: Callable[[object], Any] = _precedence if isinstance(left, dict) and "semver" in left else _nanos
    first, second = read(left), read(right)
    return int(first > second) - int(first < second)


def _accepts(read: Callable[..., Boxed]) -> Callable[..., bool]:
    def test(*arguments: object) -> bool:
        try:
            read(*arguments)
        except ValueError:
            return False
        return True

    return test


@lru_cache(maxsize=256)
def _pattern(text: str) -> Any:
    """Go's dialect, which the library's own `matches` lacks, and with a bound on its size."""
    options = re2.Options()
    options.log_errors, options.max_mem = False, 1 << 17
    try:
        return re2.compile(str.encode(text), options)
    except re2.error:
        return None


def _matches(text: str, pattern: str) -> bool:
    if (compiled := _pattern(pattern)) is None:
        raise ValueError(f"the pattern {pattern[:40]!r} is invalid or too large")
    return compiled.search(str.encode(text)) is not None


FUNCTIONS: dict[str, Callable[..., object]] = {
    "quantity": quantity,
    "isQuantity": _accepts(quantity),
    "sign": lambda value: _compare(value, quantity("0")),
    "isInteger": _is_integer,
    "asInteger": _as_integer,
    "asApproximateFloat": lambda value: _nanos(value) / _NANO,
    "add": lambda value, other: {"quantity": str(_nanos(value) + _operand(other))},
    "sub": lambda value, other: {"quantity": str(_nanos(value) - _operand(other))},
    "semver": semver,
    "isSemver": _accepts(semver),
    "major": lambda value: _precedence(value)[0],
    "minor": lambda value: _precedence(value)[1],
    "patch": lambda value: _precedence(value)[2],
    "compareTo": _compare,
    "isGreaterThan": lambda left, right: _compare(left, right) > 0,
    "isLessThan": lambda left, right: _compare(left, right) < 0,
    "matches": _matches,
    "lowerAscii": lambda text: str.translate(text, _LOWER),
    "upperAscii": lambda text: str.translate(text, _UPPER),
}
