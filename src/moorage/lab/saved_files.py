"""Files as people save them from kubectl or curl: JSON or YAML, zipped or not, in any Unicode encoding."""

import gzip
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO, ClassVar, Generic, TypeVar

import msgspec
import yaml
from msgspec import Raw, Struct, field

T = TypeVar("T")

SAVE_CLUSTER = "kubectl get pods,nodes -A -o json"
# What `documents_in` and `head_of` raise.
MALFORMED = (ValueError, RecursionError, yaml.YAMLError)
_MAX_BYTES = 4 * 2**30
_CHUNK_BYTES = 2**24
_SPACE = re.compile(r"\s*")


class FileError(Exception):
    """The file cannot be read at all."""


class TooLargeError(FileError):
    pass


class _ListMetadata(Struct):
    next: str | None = field(default="", name="continue")


class Document(Struct, Generic[T]):
    """Enough of a list, an object, a dump or an error reply to tell which it is."""

    kind: str = ""
    metadata: _ListMetadata | None = None
    items: list[T] | None = None
    queues: list[T] | None = None
    status_code: int = 0
    message: str = ""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Times stay text, as they are in JSON."""

    yaml_constructors: ClassVar = yaml.SafeLoader.yaml_constructors | {
        "tag:yaml.org,2002:timestamp": yaml.SafeLoader.construct_yaml_str
    }


def read_as(item: object, layout: Any) -> Any:
    return msgspec.json.decode(item, type=layout) if isinstance(item, Raw) else msgspec.convert(item, layout)


def head_of(document: object) -> Document[Any]:
    """Items stay undecoded, so that a bad one costs only itself."""
    layout = list[Raw] | Document[Raw] if isinstance(document, Raw) else list[Any] | Document[Any]
    read = read_as(document, layout)
    return Document(items=read) if isinstance(read, list) else read


def items_of(document: object, head: Document[Any]) -> list[tuple[object, str]]:
    """Return each object with the kind that its list implies."""
    if head.items is None and not head.kind:
        raise ValueError("it has no `items`")
    kind = head.kind.removesuffix("List")
    return [(item, kind) for item in ([document] if head.items is None else head.items)]


def not_a_cluster(path: str, error: Exception, content: bytes) -> str:
    return (
        f"{path} is not a list of pods and nodes: {cause_of(error, content)}; save one with `{SAVE_CLUSTER}`"
    )


def content_of(path: str) -> bytes:
    """Return the file as UTF-8, unzipped, and with no byte order mark."""
    try:
        content = _read(path)
        # JSON and YAML tell their encodings apart in the same way.
        encoding = json.detect_encoding(content)
        content = (content if encoding == "utf-8" else content.decode(encoding).encode()).lstrip()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FileError(f"cannot read {path}: the gzip data is corrupt: {error}") from None
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError as error:
        raise FileError(f"cannot read {path}: {error}; save it as UTF-8") from None
    if not content:
        raise FileError(f"{path} is empty")
    return content


def documents_in(content: bytes) -> Iterator[object]:
    """A file may hold the output of several commands, one after another."""
    if not content.startswith((b"{", b"[")):
        yield from filter(None, yaml.load_all(content, _Loader))
        return
    try:
        whole = msgspec.json.decode(content, type=Raw)
    except msgspec.DecodeError as error:
        if "trailing characters" not in str(error):
            raise
        text, position = content.decode(), 0
        while position < len(text):
            document, end = json.JSONDecoder().raw_decode(text, position)
            yield document
            position = _SPACE.match(text, end).end()  # type: ignore[union-attr]
    else:
        yield whole


def cause_of(error: Exception, content: bytes) -> str:
    if content.startswith(b"<"):
        return "it is a web page or a redirect"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        # The parser's own message quotes the line, which may hold a secret from a pod's environment.
        return f"it is neither JSON nor YAML: {error.problem} on line {error.problem_mark.line + 1}"
    if isinstance(error, UnicodeError):
        return "it is not UTF-8 or UTF-16 text"
    message = " ".join(str(error).split())
    if place := re.search(r"\(byte (\d+)\)$", message):
        line = content.count(b"\n", 0, int(place[1])) + 1
        return f"{message[: place.start()]}on line {line}, at byte {place[1]}"
    return message


def _read(path: str) -> bytes:
    if path == "-" and sys.stdin is None:
        raise FileError("cannot read stdin: it is closed")
    with ExitStack() as stack:
        file = stack.enter_context(
            open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-")
        )
        stream: BinaryIO | gzip.GzipFile = file
        if file.peek(2).startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=file)
        chunks: list[bytes] = []
        while chunk := stream.read(_CHUNK_BYTES):
            chunks.append(chunk)
            if len(chunks) * _CHUNK_BYTES > _MAX_BYTES or os.fstat(file.fileno()).st_size > _MAX_BYTES:
                raise TooLargeError(f"{path} holds more than {_MAX_BYTES >> 30} GiB")
        return b"".join(chunks)
