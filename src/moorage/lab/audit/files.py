"""A state dump and a cluster's objects, from files as people save them."""

import gzip
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO, ClassVar, Generic, TypeVar

import msgspec
import yaml
from msgspec import Raw, Struct, field

from moorage.lab.audit.cluster import AuditError, Cluster, read_as
from moorage.lab.layouts import StateDump
from moorage.lab.oracles.objects import USUAL, Serving
from moorage.lab.oracles.reported import Reported

T = TypeVar("T")

MAX_BYTES = 4 * 2**30
_CHUNK_BYTES = 2**24
SAVE_CLUSTER = "kubectl get pods,nodes -A -o json"
_SAVE_DUMP = "curl http://SCHEDULER:9080/debug/fullstatedump"
_SPACE = re.compile(r"\s*")


class _ListMetadata(Struct):
    next: str | None = field(default="", name="continue")


class _Document(Struct, Generic[T]):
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


def read_dump(path: str) -> Reported:
    content = _content(path)
    problem = f"{path} is not a state dump"
    swapped = AuditError(f"{problem} but a list of objects; are --dump and --cluster swapped?")
    try:
        document = msgspec.json.decode(content, type=_Document[Raw])
        if document.items is not None:
            raise swapped
        if document.status_code:
            raise AuditError(f"{problem} but an error reply: {document.status_code} {document.message[:200]}")
        return Reported(msgspec.json.decode(content, type=StateDump))
    except (ValueError, RecursionError) as error:
        if re.search(rb"(?m)^items:", content[:1000]):
            raise swapped from None
        raise AuditError(f"{problem}: {_cause(error, content)}; save one with `{_SAVE_DUMP}`") from None


def read_cluster(paths: Sequence[str], *, under_moorage: bool, serving: Serving = USUAL) -> Cluster:
    cluster = Cluster(under_moorage=under_moorage, serving=serving)
    for path in paths:
        content = _content(path)
        try:
            for document in _documents(content):
                _add(cluster, document, path)
        except (ValueError, RecursionError, yaml.YAMLError) as error:
            problem = f"{path} is not a list of pods and nodes: {_cause(error, content)}"
            raise AuditError(f"{problem}; save one with `{SAVE_CLUSTER}`") from None
    return cluster


def _add(cluster: Cluster, document: object, path: str) -> None:
    # Items stay undecoded, so that a bad one costs only itself.
    layout = list[Raw] | _Document[Raw] if isinstance(document, Raw) else list[Any] | _Document[Any]
    read = read_as(document, layout)
    head = _Document(items=read) if isinstance(read, list) else read
    if head.queues is not None:
        raise AuditError(f"{path} is a state dump, not a cluster; are --dump and --cluster swapped?")
    if head.metadata and head.metadata.next:
        raise AuditError(f"{path} holds one page of a longer list; save it whole with `{SAVE_CLUSTER}`")
    if head.items is None and not head.kind:
        raise ValueError("it has no `items`")
    for each in [document] if head.items is None else head.items:
        cluster.add(each, head.kind.removesuffix("List"))


def _documents(content: bytes) -> Iterator[object]:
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


def _content(path: str) -> bytes:
    """Return the file as UTF-8, unzipped, and with no byte order mark."""
    try:
        content = _read(path)
        # JSON and YAML tell their encodings apart in the same way.
        encoding = json.detect_encoding(content)
        content = (content if encoding == "utf-8" else content.decode(encoding).encode()).lstrip()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise AuditError(f"cannot read {path}: the gzip data is corrupt: {error}") from None
    except OSError as error:
        raise AuditError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError as error:
        raise AuditError(f"cannot read {path}: {error}; save it as UTF-8") from None
    if not content:
        raise AuditError(f"{path} is empty")
    return content


def _read(path: str) -> bytes:
    if path == "-" and sys.stdin is None:
        raise AuditError("cannot read stdin: it is closed")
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
            if len(chunks) * _CHUNK_BYTES > MAX_BYTES or os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise AuditError(f"{path} holds more than {MAX_BYTES >> 30} GiB; use --url instead")
        return b"".join(chunks)


def _cause(error: Exception, content: bytes) -> str:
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
