"""Numbers, sizes and times as people type them into a sheet. Each error says what to write instead."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from math import ceil

from moorage.model.quantity import parse_quantity

_MAX_LENGTH = 40
_MAX_NUMBER = 10**15
_PLAIN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([.,'\u2019\s])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?")
_SIZE = re.compile(r"(.*[0-9])\s*([KMGTP])(i?)(B?)", re.IGNORECASE)
_SPAN = re.compile(r"([0-9][0-9.,]*)\s*(d|h|min|m|s)\s*")
_CLOCK = re.compile(r"([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:[.,][0-9]+)?)")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_SHORT_HOUR = re.compile(r"(?<=[ T])(?=[0-9]:)")
_SECONDS = {"d": 86_400, "h": 3600, "min": 60, "m": 60, "s": 1}
MAX_SECONDS = 100 * 365 * 86_400


def whole(text: str, most: int = _MAX_NUMBER) -> int:
    fix = "write a whole number in digits, such as 12000"
    value = int(text) if text.isascii() and text.isdigit() and len(text) < 20 else _number(text, fix, False)
    if value % 1:
        raise ValueError(fix)
    if value > most:
        raise ValueError(f"the limit is {most:,}")
    return int(value)


def signed(text: str) -> int:
    """It fits 32 bits, as a priority does."""
    negative = text.startswith(("-", "\u2212"))
    return -whole(text[1:], 2**31) if negative else whole(text, 2**31 - 1)


class Decimals:
    """Reads the cells that may have a fraction."""

    def __init__(self, delimiter: str) -> None:
        # Where a comma is the decimal mark, spreadsheets do not put it between the cells.
        self._points = delimiter == ","

    def thousandths(self, text: str) -> int:
        fix = "write a number such as 2, 0.5 or 500m"
        return ceil(_number(text.removesuffix("m"), fix, self._points) * (1 if text.endswith("m") else 1000))

    def size(self, text: str) -> int:
        fix = "write a size with its unit, such as 512Mi or 16Gi"
        # To Kubernetes, `512m` is half a byte.
        if (match := _SIZE.fullmatch(text[: _MAX_LENGTH + 1])) and not text.endswith("m"):
            unit = f"{match[2].upper()}i" if match[3] else match[2].upper().replace("K", "k")
            return parse_quantity(f"{_number(match[1], fix, self._points):f}{unit}")
        value = _number(text, fix, False)
        if 0 < value < 2**20:
            raise ValueError(fix)
        return ceil(value)

    def seconds(self, text: str) -> float:
        fix = "write seconds, or a time such as 90m, 1h30m or 1:30:00"
        if len(text) > _MAX_LENGTH:
            raise ValueError(fix)
        if text.isascii() and text.isdigit():
            value = Decimal(text)
        elif clock := _CLOCK.fullmatch(text):
            value = int(clock[1]) * 3600 + int(clock[2]) * 60 + Decimal(clock[3].replace(",", "."))
        elif not _SPAN.sub("", text.lower()):
            parts = _SPAN.findall(text.lower())
            value = sum((_number(it, fix, self._points) * _SECONDS[unit] for it, unit in parts), Decimal())
        else:
            value = _number(text, fix, self._points)
        if value > MAX_SECONDS:
            raise ValueError(f"the limit is 100 years, or {MAX_SECONDS:,} seconds")
        return float(value)

    def moment(self, text: str) -> float:
        """A date counts from 1970, and is in UTC unless it says otherwise."""
        if "/" not in text and not _DATE.match(text):
            return self.seconds(text)
        try:
            date = datetime.fromisoformat(_SHORT_HOUR.sub("0", text))
        except ValueError:
            raise ValueError("write seconds, or a date such as 2026-03-31 14:05:00") from None
        seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
        if not 0 <= seconds <= MAX_SECONDS:
            raise ValueError("dates run from 1970 to 2069")
        return seconds


def is_date(text: str) -> bool:
    return _DATE.match(text) is not None


def _number(text: str, fix: str, points: bool) -> Decimal:
    """With `points`, a single point is known to be the decimal mark."""
    text = text.strip().removeprefix("+")
    if len(text) > _MAX_LENGTH:
        raise ValueError(fix)
    if _AMBIGUOUS.fullmatch(text):
        if not (points and "." in text):
            large, small = re.sub("[.,]", "", text), text.rstrip("0").rstrip(".,")
            other = f"{small}0" if small == text else small
            raise ValueError(f"that is ambiguous, so write {large} or {other}")
    elif grouped := _GROUPED.fullmatch(text):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    text = text.replace(",", ".")
    if not _PLAIN.fullmatch(text):
        raise ValueError(fix)
    if (value := Decimal(text)) > _MAX_NUMBER:
        raise ValueError(f"the limit is {_MAX_NUMBER:,}")
    return value
