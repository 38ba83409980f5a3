"""Durations, booleans and integers as Go programs spell them. Each parser raises ValueError."""

import re
from fractions import Fraction

from moorage.model.quantity import INT64_MAX

_NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "\N{MICRO SIGN}s": 10**3,
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_NANOSECONDS)})")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_TERM.pattern})+)")
_INTEGER = re.compile(r"[+-]?[0-9]{1,40}")
_MAX_LENGTH = 100


def parse_duration(text: str) -> float:
    """Return a duration such as `1h30m` in seconds."""
    if len(text) <= _MAX_LENGTH and _DURATION.fullmatch(text):
        nanoseconds = sum(int(Fraction(number) * _NANOSECONDS[unit]) for number, unit in _TERM.findall(text))
        if nanoseconds <= INT64_MAX:
            return (-nanoseconds if text[0] == "-" else nanoseconds) / 10**9
    raise ValueError("a duration with a unit, such as 90s or 1h30m")


def parse_boolean(text: str) -> bool:
    if text in ("1", "t", "T", "true", "TRUE", "True"):
        return True
    if text in ("0", "f", "F", "false", "FALSE", "False"):
        return False
    raise ValueError("true or false")


def parse_integer(text: str, low: int = -INT64_MAX - 1, high: int = INT64_MAX) -> int:
    if _INTEGER.fullmatch(text) and low <= int(text) <= high:
        return int(text)
    if high < INT64_MAX:
        raise ValueError(f"a whole number from {low} to {high}")
    raise ValueError(f"a whole number, {low} or more" if low >= 0 else "a whole number")
