"""Puts worlds and probes on the API server."""

from copy import deepcopy
from dataclasses import dataclass

from moorage.model.kinds import POD, Kind
from tests.differential.schedulers import JUDGE, is_verdict
from tests.differential.world import REQUIRED, Subject, World, expression, name_of

BATCH_LABEL = "differential.test/batch"
_GATE = {"name": "differential.test/wait"}


@dataclass
class Probe:
    """A copy of a subject for one scheduler. Given a node, it asks for a resource that only that node has.

    A pin by node affinity would change which domains a spread constraint counts.
    """

    world: World
    subject: Subject
    scheduler: str
    node: str
    batch: str

    @property
    def name(self):
        return "-".join(filter(None, (name_of(self.subject.pod), self.scheduler, self.node)))

    def manifest(self):
        pod = deepcopy(self.subject.pod)
        pod["metadata"]["name"] = self.name
        pod["metadata"].setdefault("labels", {})[BATCH_LABEL] = self.batch
        pod["spec"]["schedulerName"] = self.scheduler
        if self.scheduler == JUDGE:
            _around_the_regression(pod["spec"].get("affinity", {}))
        if self.node:
            for side in ("requests", "limits"):
                pod["spec"]["containers"][0]["resources"].setdefault(side, {})[_pin(self.node)] = "1"
        return pod


class Stage:
    def __init__(self, kube):
        self._kube = kube
        self._written = []

    def build(self, worlds, probes):
        """Create all that must exist before a scheduler starts, so that no verdict depends on a watch's lag.

        Claims that name their pod need its UID, so such a probe is created now too, behind a scheduling gate.
        """
        objects = [deepcopy(obj) for world in worlds for obj in world.objects()]
        for node in (obj for obj in objects if obj["kind"] == "Node"):
            for side in ("capacity", "allocatable"):
                node["status"][side][_pin(name_of(node))] = "1"
        first = ("Namespace", "RuntimeClass")
        self._kube.each(self._install, [obj for obj in objects if obj["kind"] in first])
        self._kube.each(self._install, [obj for obj in objects if obj["kind"] not in first])
        self._kube.each(self._install_gated, [probe for probe in probes if probe.subject.dependents])
        self._wait_for_watch_caches()

    def release(self, probe):
        if probe.subject.dependents:
            self._kube.patch(POD, probe.name, {"spec": {"schedulingGates": None}}, probe.subject.namespace)
        else:
            self._kube.create(probe.manifest())

    def remove(self, probe):
        self._kube.delete(POD, probe.name, probe.subject.namespace)

    def conditions(self, batch):
        """Return the `PodScheduled` condition of each probe that a scheduler has answered, by name."""
        query = f"resourceVersion=0&labelSelector={BATCH_LABEL}={batch}"
        return {
            name_of(pod): condition
            for pod in self._kube.request("GET", f"{POD.path()}?{query}")["items"]
            for condition in pod["status"].get("conditions", ())
            if condition["type"] == "PodScheduled" and is_verdict(condition)
        }

    def _install(self, manifest):
        kind, metadata = _kind_of(manifest), manifest["metadata"]
        grace = metadata.pop("deletionGracePeriodSeconds", None)
        obj = self._kube.create(manifest)
        if "status" in manifest and kind.name != "Node":
            obj = self._set_status(obj, manifest["status"])
        if grace:
            namespace = metadata.get("namespace", "")
            self._kube.delete(kind, metadata["name"], namespace, grace_seconds=grace)
            obj = self._kube.get(kind, metadata["name"], namespace)
        self._written.append(obj)

    def _install_gated(self, probe):
        manifest = probe.manifest()
        manifest["spec"]["schedulingGates"] = [_GATE]
        pod = self._kube.create(manifest) | {"status": {}}
        for dependents in probe.subject.dependents:
            for claim in dependents(pod):
                self._install(claim)
        self._written.append(self._set_status(pod, pod["status"]) if pod["status"] else pod)

    def _set_status(self, obj, status):
        namespace = obj["metadata"].get("namespace", "")
        return self._kube.patch(
            _kind_of(obj), name_of(obj), {"status": status}, namespace, subresource="status"
        )

    def _wait_for_watch_caches(self):
        """A scheduler's first list may come from the server's cache. A read at a version waits for that."""
        in_order = sorted(self._written, key=lambda obj: int(obj["metadata"]["resourceVersion"]))
        for kind, obj in {_kind_of(obj): obj for obj in in_order}.items():
            path = kind.path(obj["metadata"].get("namespace", ""), name_of(obj))
            self._kube.request("GET", f"{path}?resourceVersion={obj['metadata']['resourceVersion']}")


def _around_the_regression(affinity):
    """In a waiting pod's terms, kube-scheduler 1.34.3 lets a negative selector match every namespace.

    Asking also for a label that every namespace has means the same, and is judged as the API describes.
    """
    for side in ("podAffinity", "podAntiAffinity"):
        for term in affinity.get(side, {}).get(REQUIRED, ()):
            rules = term.get("namespaceSelector", {}).get("matchExpressions")
            if rules and all(rule["operator"] in ("NotIn", "DoesNotExist") for rule in rules):
                rules.append(expression("kubernetes.io/metadata.name", "Exists"))


def _pin(node):
    return f"differential.test/{node}"


def _kind_of(obj):
    word = obj["kind"].lower()
    plural = f"{word}es" if word.endswith("s") else f"{word[:-1]}ies" if word.endswith("y") else f"{word}s"
    return Kind(obj["kind"], obj["apiVersion"], plural)
