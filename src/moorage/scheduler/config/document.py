"""Reads YAML or JSON into a tree whose scalars are still text and whose nodes know their lines.

The tree is put together from parser events, without recursion: PyYAML's own composer recurses in C, and
would neither notice duplicate keys nor bound what aliases expand to. An alias shares its anchor's node.
"""

import json
import re
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from moorage.model.effort import Sliced, finished
from moorage.scheduler.config.encoding import MAX_BYTES, too_large
from moorage.scheduler.config.findings import UnreadableError, quoted, shown
from moorage.scheduler.config.names import MAX_DEPTH

# A queue takes two levels, a list and a mapping, and a few more lie above and below the tree.
MAX_NESTING = 2 * MAX_DEPTH + 32

_EVENTS_PER_SLICE = 5000
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_TYPED_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float", "merge"))
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_SURROGATE_PAIR = re.compile(r"\\\\|(\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)")
# What is often found at or just before a syntax error, and the fix for it.
_SLIPS = {
    "\t": "indent with spaces, not tabs",
    "\xa0": "replace the no-break spaces on this line and the one before with plain ones",
    "```": "remove the ``` lines",
    "{{": "render the template first",
}
_GENERAL_FIX = (
    "check the indentation, quotes and brackets on this line and the one before; comments start with #"
)


class Scalar(Struct, gc=False):
    line: int
    # Empty for a null.
    text: str
    # Unquoted, so that it may stand for a number, a boolean or null.
    plain: bool
    # A `|` block, whose lines are the file's from `line + 1` on.
    literal: bool = False


class Sequence(Struct, gc=False):
    line: int
    items: list["Node"] = []


class Mapping(Struct, gc=False):
    line: int
    values: dict[str, "Node"] = {}
    # The line of each key.
    lines: dict[str, int] = {}
    repeated: tuple[Scalar, ...] = ()


Node = Scalar | Sequence | Mapping


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and node.plain and not node.text


def read_documents(text: str) -> list[Node]:
    """Return the documents that are not empty, or raise UnreadableError."""
    return finished(reading_documents(text))


def reading_documents(text: str) -> Sliced[list[Node]]:
    if len(text) > MAX_BYTES or (size := len(text.encode(errors="replace"))) > MAX_BYTES:
        raise too_large()
    text = _json_as_yaml(text.lstrip("\ufeff"))
    if bad := _UNPRINTABLE.search(text):
        line = text.count("\n", 0, bad.start()) + 1
        fix = "remove it, and save the file as UTF-8"
        raise UnreadableError(line, f"the character {quoted(bad[0])} is not allowed in YAML", fix)
    composer = _Composer(size)
    try:
        for number, event in enumerate(yaml.parse(text, _LOADER), 1):
            composer.take(event)
            if number % _EVENTS_PER_SLICE == 0:
                yield
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise UnreadableError(0, f"this is not valid YAML: {shown(str(error))}", "correct it") from None
    return [document for document in composer.documents if not is_null(document)]


def _json_as_yaml(text: str) -> str:
    """Respell, line for line, the two things in valid JSON that the YAML parser refuses."""
    if not text.lstrip().startswith("{"):
        return text
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return text
    return _SURROGATE_PAIR.sub(
        lambda match: json.loads(f'"{match[0]}"') if match[1] else match[0], text.replace("\t", " ")
    )


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> UnreadableError:
    context = error.context or ""
    # libyaml may look ahead as far as its own limit before it gives us the events that would reach ours.
    if "nesting depth" in str(error.problem):
        return _too_deep(error.problem_mark.line + 1 if error.problem_mark else 0)
    # For an unclosed quote or a key without a colon, the parser notices only further down.
    began = "quoted scalar" in context or "simple key" in context
    mark = error.context_mark if began else error.problem_mark
    lines = text.splitlines() or [""]
    index = min(mark.line if mark else 0, len(lines) - 1)
    nearby = "\n".join(lines[max(0, index - 1) : index + 1])
    if "alias" in context:
        fix = "put a value that starts with * in quotes"
    else:
        fix = next((fix for sign, fix in _SLIPS.items() if sign in nearby), _GENERAL_FIX)
    return UnreadableError(index + 1, f"this is not valid YAML: {error.problem} {context}".strip(), fix)


def _too_deep(line: int) -> UnreadableError:
    fix = f"flatten it; queues may be at most {MAX_DEPTH} deep"
    return UnreadableError(line, f"the YAML is nested deeper than {MAX_NESTING} levels", fix)


class _Open(Struct):
    """A collection whose end has not come yet."""

    node: Sequence | Mapping
    anchor: str | None
    # Where it starts in the text with all aliases written out.
    start: int
    children: list[Node] = []
    height: int = 1


class _Composer:
    def __init__(self, size: int) -> None:
        self.documents: list[Node] = []
        self._size = size
        # How much longer the aliases so far would make the text.
        self._added = 0
        self._open: list[_Open] = []
        # Each anchor's node, expanded length and height; None until its collection ends.
        self._anchors: dict[str, tuple[Node, int, int] | None] = {}

    def take(self, event: Any) -> None:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            self._scalar(event)
        elif kind is yaml.MappingStartEvent:
            self._begin(event, Mapping(event.start_mark.line + 1))
        elif kind is yaml.SequenceStartEvent:
            self._begin(event, Sequence(event.start_mark.line + 1))
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            self._end(event)
        elif kind is yaml.AliasEvent:
            self._alias(event)

    def _scalar(self, event: Any) -> None:
        line = event.start_mark.line + 1
        plain = event.tag in _TYPED_TAGS if event.tag else not event.style
        if event.tag and not plain and event.tag not in ("!", "tag:yaml.org,2002:str"):
            fix = "remove it, or quote a value that starts with !"
            raise UnreadableError(line, f"the tag {quoted(event.tag)} is not supported", fix)
        node = Scalar(line, "" if plain and event.value in _NULLS else event.value, plain, event.style == "|")
        if event.anchor:
            self._anchors[event.anchor] = (node, len(node.text), 0)
        self._add(node, 0)

    def _begin(self, event: Any, node: Sequence | Mapping) -> None:
        self._check_nesting(node.line, 1)
        if event.anchor:
            self._anchors[event.anchor] = None
        self._open.append(_Open(node, event.anchor, event.start_mark.index + self._added))

    def _end(self, event: Any) -> None:
        ended = self._open.pop()
        if isinstance(ended.node, Sequence):
            ended.node.items = ended.children
        else:
            _fill(ended.node, ended.children)
        if ended.anchor:
            length = event.end_mark.index + self._added - ended.start
            self._anchors[ended.anchor] = (ended.node, length, ended.height)
        self._add(ended.node, ended.height)

    def _alias(self, event: Any) -> None:
        line, name = event.start_mark.line + 1, shown(event.anchor)
        if event.anchor not in self._anchors:
            fix = f"define &{name} further up, or put the value in quotes"
            raise UnreadableError(line, f"the alias *{name} has no anchor", fix)
        anchored = self._anchors[event.anchor]
        if anchored is None:
            raise UnreadableError(line, f"the alias *{name} is inside its own anchor", "remove the alias")
        node, length, height = anchored
        self._added += length
        if self._size + self._added > MAX_BYTES:
            raise too_large("once its aliases are expanded", line)
        self._check_nesting(line, height)
        self._add(node, height)

    def _check_nesting(self, line: int, height: int) -> None:
        if len(self._open) + height > MAX_NESTING:
            raise _too_deep(line)

    def _add(self, node: Node, height: int) -> None:
        if not self._open:
            self.documents.append(node)
            return
        parent = self._open[-1]
        parent.children.append(node)
        if height >= parent.height:
            parent.height = height + 1


def _fill(mapping: Mapping, children: list[Node]) -> None:
    """Pair keys with values. A mapping's own keys win over merged ones, and earlier merges over later."""
    merged: list[Node] = []
    repeated: list[Scalar] = []
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key, Scalar):
            fix = "use a plain word, and render any {{ template }} first"
            raise UnreadableError(key.line, "a key is a list or a mapping", fix)
        if key.plain and key.text == "<<":
            merged += value.items if isinstance(value, Sequence) else [value]
        elif key.text in mapping.values:
            repeated.append(key)
        else:
            mapping.values[key.text] = value
            mapping.lines[key.text] = key.line
    for source in merged:
        if not isinstance(source, Mapping):
            raise UnreadableError(source.line, "only mappings can be merged with <<", "merge a mapping")
        repeated += source.repeated
        for name, value in source.values.items():
            mapping.values.setdefault(name, value)
            mapping.lines.setdefault(name, source.lines[name])
    mapping.repeated = tuple(repeated)
