"""Turns a selector as Kubernetes means it into source that the CEL library runs safely.

| Written                 | Run as                             | Because                                  |
|-------------------------|------------------------------------|------------------------------------------|
| `device.attributes[d]`  | `k8s_attributes(d)[0]`             | An unknown domain is an empty map        |
| `x.compareTo(y)`        | `x.k8s_compareTo(y)[0]`            | The library logs whatever Python raises, |
|                         |                                    | so ours fail by returning an empty list  |
| `r.all(x, p)`           | `r.all(x, k8s_tick(x)[0] ? p : 0)` | The library has no limit on cost         |
"""

import re

from msgspec import Struct

from moorage.scheduler.fit.devices.functions import FUNCTIONS

# The API server's limit.
MAX_LENGTH = 10 * 1024
# The library recurses once for each operator in a chain, on the native stack.
MAX_TOKENS = 2500
PREFIX = "k8s_"
SECTIONS = ("attributes", "capacity")

_TOKEN = re.compile(
    r"""//[^\n]*
    | [bB]?[rR](?:"{3}.*?"{3} | '{3}.*?'{3} | "[^"\n]*" | '[^'\n]*')
    | [bB]?(?:"{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3} | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*')
    | 0[xX]\w+ | [0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?[uU]? | \w+ | [=!<>]= | && | \|\| | \S""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_STRING = re.compile(r""""[^"\\]*"|'[^'\\]*'""")
_MACROS = ("all", "exists", "exists_one", "filter", "map")
_BUILT_IN = (
    *("in", "has", "size", "contains", "startsWith", "endsWith", "type", "dyn"),
    *("int", "uint", "double", "string", "bytes", "duration", "timestamp"),
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

# A section, a domain and a name.
Path = tuple[str, str, str]


class InvalidError(Exception):
    pass


class UnservedError(Exception):
    """The message names the feature."""


class Source(Struct, frozen=True):
    text: str
    tokens: int
    # All that it reads of a device but the driver, or None if that cannot be told.
    reads: tuple[Path, ...] | None


class _Bracket(Struct):
    closer: str
    # What is written for it, and for each comma inside it.
    ending: str
    comma: str = ","


def prepare(expression: str) -> Source:
    if len(expression) > MAX_LENGTH:
        raise InvalidError(f"it is longer than {MAX_LENGTH} characters")
    tokens = [each for each in _TOKEN.findall(expression) if not each.startswith("//")]
    if len(tokens) > MAX_TOKENS:
        raise InvalidError(f"it has more than {MAX_TOKENS} tokens")
    padded = [*tokens, *[""] * 9]
    _check(padded)
    return Source(" ".join(_rewrite(padded)), len(tokens), _reads(padded))


def _check(tokens: list[str]) -> None:
    for at, token in enumerate(tokens[:-1]):
        after = tokens[at + 1]
        if after == "?" and token in (".", "[", "{", ","):
            raise UnservedError("CEL's optional syntax")
        if token == "`":
            raise UnservedError("CEL's quoted field names")
        if not (token.isidentifier() and after == "("):
            continue
        if token in _MACROS:
            if tokens[at + 2] == "device":
                raise UnservedError("a CEL variable named device")
            if not tokens[at + 2].isidentifier() or tokens[at + 3] != ",":
                raise InvalidError(f"{token} lacks its variable")
            if token != "map" and tokens[at + 5] == "," and tokens[at + 4].isidentifier():
                raise UnservedError("CEL's macros with two variables")
        elif token not in FUNCTIONS and token not in _BUILT_IN:
            library = tokens[at - 2] if tokens[at - 2] in ("cel", "optional", "sets", "strings") else ""
            raise UnservedError(f"the CEL function {library}{'.' * bool(library)}{token[:40]}")


def _rewrite(tokens: list[str]) -> list[str]:
    written: list[str] = []
    brackets: list[_Bracket] = []
    at = 0
    while token := tokens[at]:
        taken = 1
        if _starts_section(tokens, at) and tokens[at + 3] == "[":
            token, taken = f"{PREFIX}{tokens[at + 2]}(", 4
            brackets.append(_Bracket("]", ")[0]"))
        elif _starts_section(tokens, at) and tokens[at + 3] == "." and tokens[at + 5] != "(":
            # `has` takes nothing but a selection.
            domain = f"'{tokens[at + 4]}'"
            token, taken = f"{{{domain}: {PREFIX}{tokens[at + 2]}({domain})[0]}}", 3
        elif token in FUNCTIONS and tokens[at + 1] == "(":
            token, taken = f"{PREFIX}{token}(", 2
            brackets.append(_Bracket(")", ")[0]"))
        elif token in _MACROS and tokens[at + 1] == "(":
            tick = f", {PREFIX}tick({tokens[at + 2]})[0] ? ("
            token, taken = f"{token}({tokens[at + 2]}{tick}", 4
            brackets.append(_Bracket(")", ") : 0)", f") : 0{tick}"))
        elif token in _CLOSERS:
            brackets.append(_Bracket(_CLOSERS[token], _CLOSERS[token]))
        elif token in _CLOSERS.values():
            if not brackets or brackets[-1].closer != token:
                raise InvalidError("its brackets do not match")
            token = brackets.pop().ending
        elif token == "," and brackets:
            token = brackets[-1].comma
        written.append(token)
        at += taken
    return written


def _starts_section(tokens: list[str], at: int) -> bool:
    return tokens[at : at + 2] == ["device", "."] and tokens[at + 2] in SECTIONS and tokens[at - 1] != "."


def _reads(tokens: list[str]) -> tuple[Path, ...] | None:
    paths = []
    for at, token in enumerate(tokens):
        if token != "device" or tokens[at + 1 : at + 3] == [".", "driver"]:
            continue
        domain, name = _key(tokens, at + 3), _key(tokens, at + 6)
        if not _starts_section(tokens, at) or tokens[at + 3] != "[" or domain is None or name is None:
            return None
        paths.append((tokens[at + 2], domain, name))
    return tuple(dict.fromkeys(paths))


def _key(tokens: list[str], at: int) -> str | None:
    """Read `.name` or `["name"]`."""
    first, middle, last = tokens[at : at + 3]
    if first == "." and last != "(":
        return middle
    return middle[1:-1] if (first, last) == ("[", "]") and _PLAIN_STRING.fullmatch(middle) else None
