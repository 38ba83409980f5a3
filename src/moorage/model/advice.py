"""What one part of an explanation contributes, and the words that the parts share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorage.model.explanations import Finding
from moorage.model.quantity import describe

# How many applications, victims or nodes a finding names.
NAMED = 5


class Advice(NamedTuple):
    findings: tuple[Finding, ...] = ()
    remedies: tuple[str, ...] = ()


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def sized(resources: Sequence[tuple[str, int]]) -> str:
    """Every pod asks for one of `pods`, which is worth saying only if it asks for nothing else."""
    return listed(describe(*each) for each in resources if each[0] != "pods" or len(resources) == 1)


def span(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def clause(text: str) -> str:
    return text[:1].lower() + text[1:]
