"""The shape of the parts that the model passes through or never reads, as far as the CRDs check them."""

from datetime import datetime
from typing import Any, Literal

from moorage.model import kueue
from moorage.model.objects import Taint, Wire


class Toleration(Wire, frozen=True):
    key: str = ""
    operator: Literal["Equal", "Exists"] | None = None
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: int | None = None


class Resources(Wire, frozen=True):
    requests: dict[str, kueue.Quantity] | None = None
    limits: dict[str, kueue.Quantity] | None = None


class Container(Wire, frozen=True):
    name: str
    resources: Resources | None = None


class PodSpec(Wire, frozen=True):
    containers: tuple[Container, ...]
    init_containers: tuple[Container, ...] = ()
    overhead: dict[str, kueue.Quantity] | None = None
    node_selector: dict[str, str] | None = None


class Template(Wire, frozen=True):
    spec: PodSpec | None = None


class Slice(Wire, frozen=True):
    topology: str
    size: int


class TopologyRequest(Wire, frozen=True):
    required: str = ""
    preferred: str = ""
    unconstrained: bool = False
    sub_group_count: int | None = None
    pod_set_slice_size: int | None = None
    podset_slice_required_topology_constraints: tuple[Slice, ...] = ()


class AssignedSlice(Wire, frozen=True):
    values_per_level: tuple[dict[str, Any], ...]


class TopologyAssignment(Wire, frozen=True):
    levels: tuple[str, ...]
    slices: tuple[AssignedSlice, ...]


class Migration(Wire, frozen=True):
    mode: Literal["TryPreferredFlavors", "RetainFirstAdmission"]


class ConcurrentAdmission(Wire, frozen=True):
    migration: Migration


class _Taint(Wire, frozen=True):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    time_added: datetime | None = None


class _Tolerating(Wire, frozen=True):
    tolerations: tuple[Toleration, ...] = ()


class _ClusterQueueSpec(Wire, frozen=True):
    concurrent_admission_policy: ConcurrentAdmission | None = None


class _PodSet(Wire, frozen=True):
    template: Template
    topology_request: TopologyRequest | None = None


class _PodSetAssignment(Wire, frozen=True):
    topology_assignment: TopologyAssignment | None = None
    delayed_topology_request: Literal["Pending", "Ready"] | None = None


class _WorkloadStatus(Wire, frozen=True):
    cluster_name: str = ""
    nominated_cluster_names: tuple[str, ...] = ()
    unhealthy_nodes: tuple[kueue.Gate, ...] = ()


# The fields of each value are added to its key's, or replace them.
OUTLINES: dict[type, type] = {
    Taint: _Taint,
    kueue.FlavorSpec: _Tolerating,
    kueue.PodSetUpdate: _Tolerating,
    kueue.ClusterQueueSpec: _ClusterQueueSpec,
    kueue.PodSet: _PodSet,
    kueue.PodSetAssignment: _PodSetAssignment,
    kueue.WorkloadStatus: _WorkloadStatus,
}
