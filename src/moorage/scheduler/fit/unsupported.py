"""Constraints that have no rule yet. They hold their pod back."""

from moorage.model.objects import PodSpec


def missing_rules(spec: PodSpec) -> tuple[str, ...]:
    """Name the pod's hard constraints that we cannot check."""
    found = ["a persistent volume claim or a disk" for volume in spec.volumes if volume.limits_placement]
    if spec.resource_claims:
        found.append("a resource claim")
    return tuple(dict.fromkeys(found))
