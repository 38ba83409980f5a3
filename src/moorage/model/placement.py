"""What an admission adds to a pod template: its flavors' labels and tolerations, and its checks' updates."""

from collections.abc import Mapping
from typing import Any

from moorage.model.commands import Json
from moorage.model.kueue import PodSetUpdate, PodTemplate, ResourceFlavor, Workload

# Each source of additions, by the name that a conflict gives it.
Additions = list[tuple[str, PodSetUpdate]]


class PlacementError(ValueError):
    """The admission cannot be applied to the template."""


class MissingFlavorError(PlacementError):
    """It can once the flavor exists, or the watch shows it."""


def additions(workload: Workload, pod_set: str, flavors: Mapping[str, ResourceFlavor]) -> Additions:
    admission = workload.status.admission
    assignments = admission.pod_set_assignments if admission else ()
    assignment = next((each for each in assignments if each.name == pod_set), None)
    if assignment is None:
        raise PlacementError(f"the admission has no assignment for pod set {pod_set}")
    found: Additions = []
    for name in dict.fromkeys(flavor for _, flavor in sorted(assignment.flavors.items())):
        if name not in flavors:
            raise MissingFlavorError(f"ResourceFlavor {name} does not exist")
        spec = flavors[name].spec
        update = PodSetUpdate(pod_set, node_selector=spec.node_labels, tolerations=spec.tolerations)
        found.append((f"ResourceFlavor {name}", update))
    for check in workload.status.admission_checks:
        found += [(f"AdmissionCheck {check.name}", it) for it in check.pod_set_updates if it.name == pod_set]
    return found


def placed(template: PodTemplate, sources: Additions) -> PodTemplate:
    """Return the template with the additions and all else as it was. Doing it again changes nothing."""
    parts = {part: dict(template.get(part) or {}) for part in ("metadata", "spec")}
    for part, field, attribute in (
        ("metadata", "labels", "labels"),
        ("metadata", "annotations", "annotations"),
        ("spec", "nodeSelector", "node_selector"),
    ):
        merged = dict(parts[part].get(field) or {})
        origins = dict.fromkeys(merged, "the pod template")
        for source, update in sources:
            for key, value in getattr(update, attribute).items():
                origin = origins.setdefault(key, source)
                if merged.setdefault(key, value) != value:
                    raise PlacementError(
                        f"{field} {key} is {merged[key]!r} in {origin} but {value!r} in {source}"
                    )
        if merged:
            parts[part][field] = merged
    tolerations = list(parts["spec"].get("tolerations") or ())
    for _, update in sources:
        for toleration in update.tolerations:
            if toleration_key(toleration) not in map(toleration_key, tolerations):
                tolerations.append(toleration)
    if tolerations:
        parts["spec"]["tolerations"] = tolerations
    return template | {part: fields for part, fields in parts.items() if fields}


def toleration_key(toleration: Json) -> tuple[Any, ...]:
    """Equal for tolerations that differ only in their defaults."""
    fields = (toleration.get(each) or "" for each in ("key", "value", "effect"))
    return (*fields, toleration.get("operator") or "Equal")
