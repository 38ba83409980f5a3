"""Constraints that have no rule yet. A hard one holds its pod back, and a soft one is reported."""

from collections.abc import Iterable

from msgspec import Struct

from moorage.model.objects import Pod, PodSpec, Requirement
from moorage.model.selectors import requirements_of, satisfies
from moorage.scheduler.containers import Tally

_VOLUME_SOURCES = {
    "persistentVolumeClaim": "a persistent volume claim",
    "ephemeral": "a generic ephemeral volume",
} | {
    # These attach to a node, so they have attach limits or cannot be shared.
    source: f"an inline {source} volume"
    for source in (
        "awsElasticBlockStore",
        "azureDisk",
        "cinder",
        "gcePersistentDisk",
        "iscsi",
        "portworxVolume",
        "rbd",
        "vsphereVolume",
    )
}


class Repulsion(Struct, frozen=True, gc=False, cache_hash=True):
    """A running pod's required anti-affinity term, which constrains the pods it selects too."""

    # None stands for any, which errs on the side of holding a pod back.
    namespace: str | None
    requirements: tuple[Requirement, ...]


class Repulsions:
    """The distinct terms of all running pods."""

    def __init__(self) -> None:
        self._by_namespace: dict[str | None, Tally[Repulsion]] = {}
        self.changed: dict[Repulsion, None] = {}

    def replace(self, old: Iterable[Repulsion], new: Iterable[Repulsion]) -> None:
        for terms, step in ((new, 1), (old, -1)):
            for term in terms:
                tally = self._by_namespace.setdefault(term.namespace, Tally())
                if tally.count(term, step):
                    self.changed[term] = None
                if not tally:
                    del self._by_namespace[term.namespace]

    def take_changes(self) -> "Repulsions":
        """Return the terms that came or went since the last call."""
        changes = Repulsions()
        changes.replace((), self.changed)
        self.changed = {}
        return changes

    def select(self, namespace: str, labels: Iterable[tuple[str, str]]) -> bool:
        if not self._by_namespace:
            return False
        values = dict(labels)
        return any(
            all(satisfies(values.get(each.key), each) for each in term.requirements)
            for scope in (namespace, None)
            for term in self._by_namespace.get(scope, ())
        )


def repulsions(pod: Pod) -> tuple[Repulsion, ...]:
    affinity = pod.spec.affinity
    if affinity is None or affinity.pod_anti_affinity is None:
        return ()
    return tuple(
        Repulsion(namespace, requirements_of(term.label_selector))
        for term in affinity.pod_anti_affinity.required
        if term.label_selector is not None
        for namespace in (
            (None,) if term.namespace_selector is not None else term.namespaces or (pod.metadata.namespace,)
        )
    )


def missing_rules(spec: PodSpec) -> tuple[str, ...]:
    """Name the pod's hard constraints that we cannot check."""
    found = [_VOLUME_SOURCES[key] for volume in spec.volumes for key in volume if key in _VOLUME_SOURCES]
    if spec.affinity is not None:
        if spec.affinity.pod_affinity and spec.affinity.pod_affinity.required:
            found.append("required pod affinity")
        if spec.affinity.pod_anti_affinity and spec.affinity.pod_anti_affinity.required:
            found.append("required pod anti-affinity")
    for spread in spec.topology_spread_constraints:
        if spread.when_unsatisfiable != "ScheduleAnyway":
            found.append("a DoNotSchedule topology spread constraint")
    if spec.resource_claims:
        found.append("a resource claim")
    return tuple(dict.fromkeys(found))


def ignored_preferences(spec: PodSpec) -> tuple[str, ...]:
    """Name the pod's soft constraints that play no part in the choice of its node."""
    found = []
    if spec.affinity is not None:
        if spec.affinity.pod_affinity and spec.affinity.pod_affinity.preferred:
            found.append("preferred pod affinity")
        if spec.affinity.pod_anti_affinity and spec.affinity.pod_anti_affinity.preferred:
            found.append("preferred pod anti-affinity")
    if any(each.when_unsatisfiable == "ScheduleAnyway" for each in spec.topology_spread_constraints):
        found.append("ScheduleAnyway topology spread")
    return tuple(found)
