"""A simulated cluster in zones."""

from collections import Counter

from moorage.lab import manifests
from tests.preemption.scene import Scene
from tests.scheduler.cluster import queue

HOST, ZONE = "kubernetes.io/hostname", "zone"
DB, WEB = {"app": "db"}, {"app": "web"}


class Zones(Scene):
    def __init__(self, nodes="a1 a2 b1 b2", *queues, cpu=4, **options):
        """A node's zone is its first letter, but `x` has none."""
        super().__init__(*(queues or [queue("a")]), nodes=[], **options)
        for name in nodes.split():
            self.join(name, cpu=cpu)

    def join(self, name, labels=None, **fields):
        zone = {} if name[0] == "x" else {ZONE: name[0]}
        self.node(name, labels={HOST: name, **zone, **(labels or {})}, **fields)
        return self

    def resident(self, name, node, labels=DB, **fields):
        """Another scheduler's pod."""
        self.pod(name, node=node, labels=labels, schedulerName="default-scheduler", **fields)
        return self

    def options(self, **fields):
        """The nodes on which such a pod may go, found by leaving it no other."""
        found = []
        for name in sorted(self.books.nodes.facts or (each for _, each in self.store.objects("Node"))):
            self.patch(name, {"status": {"allocatable": {f"pin.io/{name}": "1"}}}, "Node")
            self.pod("probe", "a", cpu=None, extended={f"pin.io/{name}": 1}, **fields)
            found += [name] if "probe" in self.run().placed() else []
            self.delete("probe")
        return " ".join(found)

    def zones(self, prefix=""):
        return dict(Counter(node[0] for name, node in self.placed().items() if name.startswith(prefix)))


def near(key, selects, **fields):
    return manifests.affinity(near=[manifests.term(key, selects, **fields)])


def apart(key, selects, **fields):
    return manifests.affinity(apart=[manifests.term(key, selects, **fields)])
