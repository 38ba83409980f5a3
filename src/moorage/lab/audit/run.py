"""An audit of a live scheduler, and one of saved files."""

import time
from collections.abc import Callable, Iterator, Sequence

from moorage.lab.audit.cluster import AuditError, Cluster, list_into
from moorage.lab.audit.files import read_cluster, read_dump
from moorage.lab.audit.looks import Look
from moorage.lab.audit.report import Report, judge
from moorage.lab.oracles.reported import Reported
from moorage.lab.rest_client import Site, read_books
from moorage.lab.saved_files import SAVE_CLUSTER
from moorage.runtime.credentials import Credentials

_REREAD_SECONDS = 0.25
_FORCE = "or pass --force if that is how the cluster is"


def audit_live(
    url: str | Site, credentials: Credentials, gap_seconds: float, *, force: bool = False
) -> Report:
    def books() -> Reported:
        return read_books(url, metrics=False)

    def look(earlier: Look | None) -> Look:
        reported = books()
        known = earlier.cluster.pods if earlier else {}
        cluster = Cluster(under_moorage=reported.is_moorage, serving=reported.serving, earlier=known)
        return Look(reported, list_into(cluster, credentials))

    first = look(None)
    if not force:
        _check_same_cluster(first, f"check the kubeconfig's current context, {_FORCE}")
    time.sleep(gap_seconds)
    return judge(first, look(first), _paced(books, min(gap_seconds, _REREAD_SECONDS)))


def audit_files(dump: str, cluster: Sequence[str], *, force: bool = False) -> Report:
    books = read_dump(dump)
    look = Look(books, read_cluster(cluster, under_moorage=books.is_moorage, serving=books.serving))
    if not force:
        fix = f"save it with `{SAVE_CLUSTER}`, {_FORCE}"
        _check_whole(look, ", ".join(cluster), fix)
        _check_same_cluster(look, f"check that the two files belong together, {_FORCE}")
    return judge(look, look)


def _paced(read: Callable[[], Reported], seconds: float) -> Iterator[Reported]:
    while True:
        time.sleep(seconds)
        yield read()


def _check_same_cluster(look: Look, fix: str) -> None:
    ours, theirs = look.books.nodes.keys(), look.cluster.nodes.keys()
    if ours and theirs and ours.isdisjoint(theirs):
        raise AuditError(
            f"the scheduler and the cluster have no node in common ({min(ours)} against {min(theirs)}); {fix}"
        )


def _check_whole(look: Look, name: str, fix: str) -> None:
    """Half a cluster would read as a great deal of drift."""
    cluster = look.cluster
    for kind, found in (("Pod", cluster.pods), ("Node", cluster.nodes)):
        bad = next((each for each in cluster.unreadable if each.kind == kind), None)
        if bad and not found:
            raise AuditError(f"{name} has no {kind} that can be read ({bad}: {bad.error}); {fix}")
    if look.books.nodes and not cluster.nodes:
        raise AuditError(f"{name} has no nodes, but the dump has {len(look.books.nodes):,}; {fix}")
    held = {pod.namespace for pod in cluster.pods.values()}
    held |= {each.namespace for each in cluster.unreadable if each.namespace}
    named = {entry.namespace for entries in look.entries.values() for _, entry in entries} - {"?"}
    if len(held) <= 1 and (others := named - held):
        has = f"pods of namespace {min(held)} only" if held else "no pods"
        raise AuditError(f"{name} has {has}, but the dump has pods of namespace {min(others)}; {fix}")
