"""The rules that span fields or versions of an object, in CEL, by their messages."""

from moorage.kueue.crds import outlines
from moorage.model import kueue


def _has(root: str, path: str) -> str:
    """CEL's optional values would be shorter, but the API server cannot bound their cost."""
    steps = path.split(".")
    return " && ".join(f"has({root}.{'.'.join(steps[:end])})" for end in range(1, len(steps) + 1))


def _is(path: str, value: str) -> str:
    return f"({_has('self', path)} && self.{path} == '{value}')"


def _holds(condition: str, *roots: str) -> str:
    return " && ".join(
        f"{_has(root, 'status.conditions')} && "
        f"{root}.status.conditions.exists(c, c.type == '{condition}' && c.status == 'True')"
        for root in roots
    )


def _unchanged(path: str, *, when: str) -> str:
    """Adding and removing count as changes."""
    old, new = _has("oldSelf", path), _has("self", path)
    return f"({old} ? {new} && self.{path} == oldSelf.{path} : !({new})) || !({when})"


_WAS_RESERVED = _holds("QuotaReserved", "oldSelf")
_WHILE_RESERVED = "is immutable while workload quota reserved"

RULES: dict[type, dict[str, str]] = {
    outlines.Toleration: {
        "a toleration without a key needs the operator Exists": (
            f"has(self.key) || {_is('operator', 'Exists')}"
        ),
        "a toleration with the operator Exists takes no value": (
            f"!has(self.value) || !{_is('operator', 'Exists')}"
        ),
        "tolerationSeconds needs the effect NoExecute": (
            f"!has(self.tolerationSeconds) || {_is('effect', 'NoExecute')}"
        ),
    },
    outlines.TopologyAssignment: {
        "each slice needs one value for each level": (
            "self.slices.all(s, s.valuesPerLevel.size() == self.levels.size())"
        ),
    },
    kueue.FlavorSpec: {
        "topologyName needs at least one node label": (
            "!has(self.topologyName) || (has(self.nodeLabels) && self.nodeLabels.size() > 0)"
        ),
        "topologyName is immutable once set": (_unchanged("topologyName", when="has(oldSelf.topologyName)")),
    },
    kueue.ResourceGroup: {
        "each flavor must list as many resources as coveredResources does": (
            "self.flavors.all(f, f.resources.size() == self.coveredResources.size())"
        ),
    },
    kueue.FlavorFungibility: {
        "preference needs both whenCanBorrow and whenCanPreempt to be TryNextFlavor": (
            "!has(self.preference) || [self.whenCanBorrow, self.whenCanPreempt].all(p, p == 'TryNextFlavor')"
        ),
    },
    kueue.Preemption: {
        "borrowWithinCohort needs a reclaimWithinCohort other than Never": (
            f"!{_is('borrowWithinCohort.policy', 'LowerPriority')} || self.reclaimWithinCohort != 'Never'"
        ),
    },
    kueue.ClusterQueueSpec: {
        "borrowingLimit needs a cohortName": (
            "has(self.cohortName) || !has(self.resourceGroups) || !self.resourceGroups.exists("
            "g, g.flavors.exists(f, f.resources.exists(r, has(r.borrowingLimit))))"
        ),
    },
    kueue.PodSet: {"minCount must not exceed count": "!has(self.minCount) || self.minCount <= self.count"},
    kueue.PriorityClassRef: {
        "the kind is PriorityClass in scheduling.k8s.io, and WorkloadPriorityClass in kueue.x-k8s.io": (
            "(self.group == 'scheduling.k8s.io') == (self.kind == 'PriorityClass')"
        ),
    },
    kueue.WorkloadSpec: {
        "priorityClassRef needs a priority": "has(self.priority) || !has(self.priorityClassRef)"
    },
    kueue.WorkloadStatus: {
        "clusterName is immutable once set": (
            _unchanged("clusterName", when="has(oldSelf.clusterName) && has(self.clusterName)")
        ),
        "clusterName excludes nominatedClusterNames": (
            "!has(self.clusterName) || !has(self.nominatedClusterNames) || self.nominatedClusterNames == []"
        ),
    },
    kueue.Workload: {
        "a reservation needs one of podSetAssignments for each of podSets": (
            f"!({_holds('QuotaReserved', 'self')}) || !has(self.status.admission)"
            " || self.status.admission.podSetAssignments.size() == self.spec.podSets.size()"
        ),
        # A kind has only one group, so this fixes both.
        f"priorityClassRef {_WHILE_RESERVED}": _unchanged("spec.priorityClassRef.kind", when=_WAS_RESERVED),
        f"priorityClassRef.name of a PriorityClass {_WHILE_RESERVED}": _unchanged(
            "spec.priorityClassRef.name",
            when=f"{_is('spec.priorityClassRef.kind', 'PriorityClass')} && {_WAS_RESERVED}",
        ),
        f"queueName {_WHILE_RESERVED}": _unchanged(
            "spec.queueName", when=_holds("QuotaReserved", "oldSelf", "self")
        ),
        "maximumExecutionTimeSeconds is immutable while the workload is admitted": _unchanged(
            "spec.maximumExecutionTimeSeconds", when=_holds("Admitted", "oldSelf", "self")
        ),
    },
}
