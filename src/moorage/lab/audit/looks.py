"""One look at the books and the cluster, and what two looks have in common.

A look reads the books first and the cluster second. So an allocation that both looks show, for a pod that
neither finds, has outlived its pod by at least the gap; and a pod that both find running had been running
for at least the gap when the books were read again.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from moorage.lab.audit.cluster import Cluster
from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.reported import Entry, Reported
from moorage.scheduler.config.queuefile import read_queue_file


class Look:
    def __init__(self, books: Reported, cluster: Cluster) -> None:
        self.books = books
        self.cluster = cluster
        partition = read_queue_file(books.queue_file).partition if books.queue_file else None
        self.evidence = Evidence([*cluster.pods.values(), *cluster.nodes.values()], books, partition)

    @cached_property
    def entries(self) -> dict[str, list[tuple[str, Entry]]]:
        """All that the books say of each pod, with the node that says it, if it is a node."""
        entries = defaultdict(list)
        for node, entry in _listings(self.books):
            entries[entry.uid].append((node, entry))
        return dict(entries)

    def pod_state(self, uid: str) -> object:
        """What the oracles read of a pod. One that has ended is as good as gone."""
        pod, entries = self.cluster.pods.get(uid), self.entries.get(uid, [])
        if pod is None or pod.ended:
            return entries
        # A bind is made for one version of a pod, so in flight for another is a new attempt.
        attempt = any(entry.in_flight for _, entry in entries) and pod.obj["metadata"].get("resourceVersion")
        return entries, pod.node, pod.waiting, pod.request, self.evidence.payers.get(uid), attempt

    def node_state(self, name: str) -> object:
        node = self.cluster.nodes.get(name)
        return node and node.uid, name in self.books.nodes

    def pods_on(self, nodes: set[str]) -> set[str]:
        """Return the pods that the cluster or the books put on these nodes."""
        if not nodes:
            return set()
        listed = {entry.uid for node, entry in _listings(self.books) if (node or entry.node) in nodes}
        return listed | {pod.uid for pod in self.cluster.pods.values() if pod.node in nodes}

    def unreadable(self) -> tuple[set[str], set[str]]:
        """Return the pods that the books name and the nodes, among the objects that could not be read."""
        found = self.cluster.unreadable
        names = {(each.namespace or "default", each.name) for each in found if each.kind != "Node"}
        pods = {entry.uid for _, entry in _listings(self.books) if (entry.namespace, entry.name) in names}
        pods |= {each.uid for each in found} & self.entries.keys()
        return pods, {each.name for each in found if each.kind != "Pod" and each.name}


def changed(first: Look, last: Look) -> tuple[set[str], set[str]]:
    """Return the pods and the nodes that differ between two looks, in the cluster or in the books."""
    if first is last:
        # With one look, only the scheduler's word tells what is under way.
        return {entry.uid for entry in last.books.allocations if entry.in_flight}, set()
    uids = {uid for look in (first, last) for uid in (*look.cluster.pods, *look.entries)}
    names = {name for look in (first, last) for name in (*look.cluster.nodes, *look.books.nodes)}
    nodes = {name for name in names if first.node_state(name) != last.node_state(name)}
    pods = {uid for uid in uids if first.pod_state(uid) != last.pod_state(uid)}
    return pods | first.pods_on(nodes) | last.pods_on(nodes), nodes


def _listings(books: Reported) -> Iterator[tuple[str, Entry]]:
    yield from (("", entry) for entry in books.allocations + books.requests)
    for name in sorted(books.nodes):
        yield from ((name, entry) for entry in books.nodes[name].allocations + books.nodes[name].foreign)
