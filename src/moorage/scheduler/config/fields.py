"""Typed access to the fields of a YAML mapping.

A field of the wrong type is reported and reads as absent, so that one pass finds every error.
"""

import math
import re
from collections.abc import Collection

from moorage.model.quantity import INT64_MAX
from moorage.scheduler.config.document import Mapping, Node, Scalar, Sequence, is_null
from moorage.scheduler.config.findings import Findings, quoted, shown, suggest


def _spellings(**words: bool) -> dict[str, bool]:
    return {form: value for word, value in words.items() for form in (word, word.title(), word.upper())}


_UNQUOTED_BOOLEANS = _spellings(true=True, false=False)
_BOOLEANS = _spellings(y=True, yes=True, on=True, n=False, no=False, off=False)
_OCTAL = re.compile(r"[+-]?0[0-7]+")
_SHAPES = {Scalar: "a single value", Sequence: "a list", Mapping: "a mapping"}
_SHAPE_FIXES = {
    Scalar: "write one value, in quotes if it holds brackets or a colon",
    Sequence: "start each entry with '- ', or put the entries in [ ]",
    Mapping: "write indented 'key: value' lines, with a space after each colon and no leading '- '",
}
_NOTHING = Mapping(0)


class Fields:
    """One mapping, the queue it belongs to, and where its findings go."""

    def __init__(self, node: Node | None, what: str, line: int, queue: str, findings: Findings) -> None:
        self.what = what
        self.line = line
        self.queue = queue
        self.findings = findings
        self._mapping = node if isinstance(node, Mapping) else _NOTHING
        # Set if the node is no mapping. Its fields are then not reported as missing too.
        self.malformed = node is not None and not self._has_shape(node, Mapping, what, line)

    def __contains__(self, key: str) -> bool:
        return key in self._mapping.values and not is_null(self._mapping.values[key])

    def line_of(self, key: str) -> int:
        return self._mapping.lines.get(key, self.line)

    def error(self, key: str, message: str, fix: str) -> None:
        self.findings.error(self.line_of(key), self.queue, message, fix)

    def warn(self, key: str, message: str, fix: str) -> None:
        self.findings.warn(self.line_of(key), self.queue, message, fix)

    def names(self) -> list[str]:
        """Return the keys, and report those that are repeated."""
        for key in self._mapping.repeated:
            message = f"the key {quoted(key.text)} appears twice in {self.what}"
            self.findings.error(key.line, self.queue, message, "keep one of the two")
        return list(self._mapping.values)

    def only(self, known: Collection[str]) -> "Fields":
        """Report repeated and unknown keys."""
        for key in self.names():
            if key not in known:
                self.error(key, f"unknown key {quoted(key)} in {self.what}", suggest(key, known))
        return self

    def section(self, key: str) -> "Fields":
        return Fields(self._mapping.values.get(key), key, self.line_of(key), self.queue, self.findings)

    def sections(self, key: str, what: str) -> list["Fields"]:
        found = (Fields(item, what, item.line, self.queue, self.findings) for item in self._items(key))
        return [fields for fields in found if not fields.malformed]

    def scalar(self, key: str) -> Scalar | None:
        """Return the value, or None if it is absent or of another shape."""
        node = self._mapping.values.get(key)
        if node is None or isinstance(node, Scalar):
            return node
        self._has_shape(node, Scalar, key, self.line_of(key))
        return None

    def scalars(self, key: str) -> list[Scalar]:
        items = self._items(key)
        for item in items:
            self._has_shape(item, Scalar, f"an entry of {key}", item.line)
        return [item for item in items if isinstance(item, Scalar)]

    def text(self, key: str) -> str:
        node = self.scalar(key)
        return node.text if node else ""

    def flag(self, key: str, default: bool = False) -> bool:
        node = self.scalar(key)
        if node is None or is_null(node):
            return default
        if node.text in _BOOLEANS:
            return _BOOLEANS[node.text]
        if node.plain and node.text in _UNQUOTED_BOOLEANS:
            return _UNQUOTED_BOOLEANS[node.text]
        self.error(key, f"{key} is {_described(node)}, not a boolean", "write true or false, without quotes")
        return default

    def number(self, key: str) -> float | None:
        """Return a number from 0 up, which is 0 if absent, or None after an error."""
        node = self.scalar(key)
        if node is None or is_null(node):
            return 0
        value = _yaml_number(node.text) if node.plain else None
        if value is None or not 0 <= value <= INT64_MAX:
            message = f"{shown(key)} is {_described(node)}, not a number from 0 to 2^63 - 1"
            self.error(key, message, "write such a number, without quotes")
            return None
        return value

    def count(self, key: str) -> int | None:
        value = self.number(key)
        if value is None:
            return None
        if value != int(value) or (int(value) > 7 and _OCTAL.fullmatch(self.text(key))):
            message = f"{key} is {self.text(key)}, which reads as {int(value)}"
            self.warn(key, message, "write a whole number without leading zeros")
        return int(value)

    def _items(self, key: str) -> list[Node]:
        node = self._mapping.values.get(key)
        if isinstance(node, Sequence):
            return [item for item in node.items if not is_null(item)]
        if node is not None:
            self._has_shape(node, Sequence, key, self.line_of(key))
        return []

    def _has_shape(self, node: Node, shape: type[Node], what: str, line: int) -> bool:
        if isinstance(node, shape) or is_null(node):
            return True
        found = quoted(node.text) if isinstance(node, Scalar) else _SHAPES[type(node)]
        message = f"{shown(what)} must be {_SHAPES[shape]}, but is {found}"
        self.findings.error(line, self.queue, message, _SHAPE_FIXES[shape])
        return False


def _described(node: Scalar) -> str:
    return quoted(node.text) if node.plain else f"the quoted text {quoted(node.text)}"


def _yaml_number(text: str) -> float | None:
    """Read a number as go-yaml does: underscores are skipped, and a leading zero means octal."""
    digits = text.replace("_", "")
    if not text.isascii() or text.startswith("_") or len(text) > 100:
        return None
    try:
        return int(digits, 8 if _OCTAL.fullmatch(digits) else 0)
    except ValueError:
        pass
    try:
        value = float(digits)
    except ValueError:
        return None
    return value if math.isfinite(value) else None
