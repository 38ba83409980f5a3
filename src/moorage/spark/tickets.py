"""An admission as it was resolved for one attempt. It is kept on the driver or the StatefulSets."""

from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct

from moorage.model.kueue import PodSet, PodSetUpdate, ResourceFlavor, Workload
from moorage.model.placement import PlacementError, additions, placed
from moorage.spark.blueprint import SpecError

_VERSION = 1


class Ticket(Struct, frozen=True, rename="camel"):
    v: int
    # The Workload's UID.
    workload: str
    pod_sets: tuple[PodSetUpdate, ...]
    # By pod set, their names. A Workload can be admitted again, to others.
    flavors: dict[str, list[str]]

    @property
    def placement(self) -> dict[str, PodSetUpdate]:
        return {each.name: each for each in self.pod_sets}

    def __str__(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()


def read_ticket(text: str) -> Ticket | None:
    try:
        ticket = msgspec.json.decode(text, type=Ticket)
    except (msgspec.DecodeError, RecursionError):
        return None
    return ticket if ticket.v == _VERSION else None


def issue(workload: Workload, pod_sets: Iterable[PodSet], flavors: Mapping[str, ResourceFlavor]) -> Ticket:
    """Raises SpecError if two node selectors disagree, or the admission leaves a pod set out."""
    updates = []
    for each in pod_sets:
        try:
            sources = additions(workload, each.name, flavors)
            placed({"spec": {"nodeSelector": _selector(each)}}, sources)
            merged = placed({"metadata": {}, "spec": {}}, sources)
        except PlacementError as error:
            raise SpecError(f"The admission does not suit pod set {each.name}: {error}") from None
        metadata, spec = merged["metadata"], merged["spec"]
        updates.append(
            PodSetUpdate(
                each.name,
                metadata.get("labels", {}),
                metadata.get("annotations", {}),
                spec.get("nodeSelector", {}),
                tuple(spec.get("tolerations", ())),
            )
        )
    return Ticket(_VERSION, workload.metadata.uid, tuple(updates), _assigned(workload))


def is_outdated(ticket: Ticket, workload: Workload) -> bool:
    return ticket.flavors != _assigned(workload)


def flavors_of(workload: Workload) -> list[str]:
    return sorted({name for names in _assigned(workload).values() for name in names})


def _assigned(workload: Workload) -> dict[str, list[str]]:
    admission = workload.status.admission
    assignments = admission.pod_set_assignments if admission else ()
    return {each.name: sorted(set(each.flavors.values())) for each in assignments}


def _selector(pod_set: PodSet) -> dict[str, str]:
    return (pod_set.template.get("spec") or {}).get("nodeSelector") or {}
