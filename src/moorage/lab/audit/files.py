"""A state dump and a cluster's objects, from files as people save them."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Raw

from moorage.lab.audit.cluster import AuditError, Cluster
from moorage.lab.layouts import StateDump
from moorage.lab.oracles.objects import USUAL, Serving
from moorage.lab.oracles.reported import Reported
from moorage.lab.saved_files import (
    MALFORMED,
    SAVE_CLUSTER,
    Document,
    FileError,
    TooLargeError,
    cause_of,
    content_of,
    documents_in,
    head_of,
    items_of,
    not_a_cluster,
)

_SAVE_DUMP = "curl http://SCHEDULER:9080/debug/fullstatedump"


def read_dump(path: str) -> Reported:
    content = _content(path)
    problem = f"{path} is not a state dump"
    swapped = AuditError(f"{problem} but a list of objects; are --dump and --cluster swapped?")
    try:
        document = msgspec.json.decode(content, type=Document[Raw])
        if document.items is not None:
            raise swapped
        if document.status_code:
            raise AuditError(f"{problem} but an error reply: {document.status_code} {document.message[:200]}")
        return Reported(msgspec.json.decode(content, type=StateDump))
    except (ValueError, RecursionError) as error:
        if re.search(rb"(?m)^items:", content[:1000]):
            raise swapped from None
        raise AuditError(f"{problem}: {cause_of(error, content)}; save one with `{_SAVE_DUMP}`") from None


def read_cluster(paths: Sequence[str], *, under_moorage: bool, serving: Serving = USUAL) -> Cluster:
    cluster = Cluster(under_moorage=under_moorage, serving=serving)
    for path in paths:
        content = _content(path)
        try:
            for document in documents_in(content):
                _add(cluster, document, path)
        except MALFORMED as error:
            raise AuditError(not_a_cluster(path, error, content)) from None
    return cluster


def _add(cluster: Cluster, document: object, path: str) -> None:
    head = head_of(document)
    if head.queues is not None:
        raise AuditError(f"{path} is a state dump, not a cluster; are --dump and --cluster swapped?")
    if head.metadata and head.metadata.next:
        raise AuditError(f"{path} holds one page of a longer list; save it whole with `{SAVE_CLUSTER}`")
    for item, kind in items_of(document, head):
        cluster.add(item, kind)


def _content(path: str) -> bytes:
    try:
        return content_of(path)
    except TooLargeError as error:
        raise AuditError(f"{error}; use --url instead") from None
    except FileError as error:
        raise AuditError(str(error)) from None
