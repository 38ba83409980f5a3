"""Constraints that have no rule yet. A hard one holds its pod back, and a soft one is reported."""

from collections.abc import Iterable

from msgspec import Struct

from moorage.model.containers import Tally
from moorage.model.objects import Pod, PodSpec, Requirement
from moorage.model.selectors import matches, requirements_of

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

    # None stands for each one whose labels meet `namespace_requirements`.
    namespace: str | None
    requirements: tuple[Requirement, ...]
    namespace_requirements: tuple[Requirement, ...] = ()


class Repulsions:
    """The distinct terms of all running pods."""

    def __init__(self) -> None:
        self._by_namespace: dict[str | None, Tally[Repulsion]] = {}
        self._labels: dict[str, dict[str, str]] = {}
        self.changed: dict[Repulsion, None] = {}

    def set_labels(self, namespace: str, labels: dict[str, str] | None) -> bool:
        """Take a namespace's labels. Return whether that may change what the terms select."""
        before = self._labels.pop(namespace, None)
        if labels is not None:
            self._labels[namespace] = labels
        return labels != before and None in self._by_namespace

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
        changes._labels = self._labels
        changes.replace((), self.changed)
        self.changed = {}
        return changes

    def select(self, namespace: str, labels: Iterable[tuple[str, str]]) -> bool:
        if not self._by_namespace:
            return False
        values, namespace_labels = dict(labels), self._labels.get(namespace, {})
        return any(
            matches(values, term.requirements) and matches(namespace_labels, term.namespace_requirements)
            for scope in (namespace, None)
            for term in self._by_namespace.get(scope, ())
        )


def repulsions(pod: Pod) -> tuple[Repulsion, ...]:
    affinity = pod.spec.affinity
    if affinity is None or affinity.pod_anti_affinity is None:
        return ()
    found = []
    for term in affinity.pod_anti_affinity.required:
        if term.label_selector is None:
            continue
        selector, namespaces = requirements_of(term.label_selector), term.namespaces
        if term.namespace_selector is not None:
            found.append(Repulsion(None, selector, requirements_of(term.namespace_selector)))
        elif not namespaces:
            namespaces = (pod.metadata.namespace,)
        found += [Repulsion(namespace, selector) for namespace in namespaces]
    return tuple(found)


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
