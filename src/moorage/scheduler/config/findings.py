"""What is wrong with a configuration, where, and how to put it right."""

from collections.abc import Iterable
from difflib import get_close_matches

from msgspec import Struct

MAX_FINDINGS = 10_000
_MAX_QUOTED = 80


class Finding(Struct, frozen=True):
    # From 1, or 0 if it is about a whole ConfigMap value.
    line: int
    # The queue's path, or empty if it is about no queue.
    queue: str
    message: str
    fix: str
    # The ConfigMap key whose value holds the line, if any.
    key: str = ""

    def __str__(self) -> str:
        place = f"{self.key} line {self.line}".strip() if self.line else self.key
        where = ", ".join(filter(None, (place, self.queue and f"queue {self.queue}")))
        return f"{where}{': ' if where else ''}{self.message} (fix: {self.fix})"

    def in_file(self, name: str, label: str) -> str:
        """As a compiler would put it, without the fix."""
        place = f"{name}:{self.line}" if self.line else name
        queue = f"{self.queue}: " if self.queue else ""
        return f"{place}: {label}: {queue}{self.message}"


class UnreadableError(Exception):
    """Reading cannot go on, so this finding is the last."""

    def __init__(self, line: int, message: str, fix: str) -> None:
        super().__init__(message)
        self.finding = Finding(line, "", message, fix)


class Findings:
    """Collects findings without repeats, and no more than anyone could read."""

    def __init__(self) -> None:
        self._errors: dict[Finding, None] = {}
        self._warnings: dict[Finding, None] = {}

    def error(self, line: int, queue: str, message: str, fix: str) -> None:
        if len(self._errors) == MAX_FINDINGS:
            raise UnreadableError(line, f"checking stopped after {MAX_FINDINGS} errors", "fix these first")
        self._errors[Finding(line, queue, message, fix)] = None

    def warn(self, line: int, queue: str, message: str, fix: str) -> None:
        if len(self._warnings) < MAX_FINDINGS:
            self._warnings[Finding(line, queue, message, fix)] = None

    @property
    def errors(self) -> tuple[Finding, ...]:
        return by_line(self._errors)

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return by_line(self._warnings)


def by_line(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: finding.line))


def quoted(text: str) -> str:
    """Quote a user's text for a message: short, on one line and without control characters."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def shown(text: str) -> str:
    """Return a name as it is if it is safe to print, and quoted otherwise."""
    return text if text and text.isprintable() and len(text) <= _MAX_QUOTED else quoted(text)


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Return the fix for a word that is none of the choices."""
    known = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word[:_MAX_QUOTED].lower(), known, n=1, cutoff=0.8 if otherwise else 0.6)
    if close:
        return f"change it to {known[close[0]]}"
    return otherwise or f"use one of {', '.join(known.values())}"
