"""Constraints that have no rule yet. They hold their pod back."""

from moorage.model.objects import PodSpec


def missing_rules(spec: PodSpec) -> tuple[str, ...]:
    """Name the pod's hard constraints that we cannot check."""
    return ("a resource claim",) if spec.resource_claims else ()
