"""The objects of `kueue.x-k8s.io/v1beta2`.

A merge patch replaces a list whole, so the items of each list that we write have all of upstream's fields.
"""

from datetime import datetime
from typing import Any, Literal

from msgspec import field

from moorage.model.kinds import Kind
from moorage.model.objects import LabelSelector, Object, Taint, Wire

GROUP = "kueue.x-k8s.io"
API_VERSION = f"{GROUP}/v1beta2"
IN_USE = f"{GROUP}/resource-in-use"
# The labels of a job.
QUEUE_LABEL = f"{GROUP}/queue-name"
PRIORITY_LABEL = f"{GROUP}/priority-class"
MAX_SECONDS_LABEL = f"{GROUP}/max-exec-time-seconds"
# Annotations of a job and of its Workload. Those with the prefix are for admission checks to read.
GATED_BY = f"{GROUP}/admission-gated-by"
FOR_CHECKS = f"provreq.{GROUP}/"

Quantity = int | str
StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
Fungibility = Literal["MayStopSearch", "TryNextFlavor"]
# Parts of pod specs, which pass through whole.
PodTemplate = dict[str, Any]
Tolerations = tuple[dict[str, Any], ...]


class Condition(Wire, frozen=True):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str
    last_transition_time: datetime
    observed_generation: int = 0


class FlavorSpec(Wire, frozen=True):
    node_labels: dict[str, str] = field(default_factory=dict)
    node_taints: tuple[Taint, ...] = ()
    tolerations: Tolerations = ()
    topology_name: str = ""


class ResourceFlavor(Object, frozen=True):
    spec: FlavorSpec = field(default_factory=FlavorSpec)


class ResourceQuota(Wire, frozen=True):
    name: str
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(Wire, frozen=True):
    name: str
    resources: tuple[ResourceQuota, ...]


class ResourceGroup(Wire, frozen=True):
    covered_resources: tuple[str, ...]
    flavors: tuple[FlavorQuotas, ...]


class FairSharing(Wire, frozen=True):
    weight: Quantity = 1


class FlavorFungibility(Wire, frozen=True):
    when_can_borrow: Fungibility = "MayStopSearch"
    when_can_preempt: Fungibility = "TryNextFlavor"
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] | None = None


class BorrowWithinCohort(Wire, frozen=True):
    policy: Literal["Never", "LowerPriority"] = "Never"
    max_priority_threshold: int | None = None


class Preemption(Wire, frozen=True):
    within_cluster_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow_within_cohort: BorrowWithinCohort = BorrowWithinCohort()


class CheckRule(Wire, frozen=True):
    name: str
    on_flavors: tuple[str, ...] = ()


class ChecksStrategy(Wire, frozen=True):
    admission_checks: tuple[CheckRule, ...]


class AdmissionScope(Wire, frozen=True):
    admission_mode: Literal["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"]


class ClusterQueueSpec(Wire, frozen=True):
    resource_groups: tuple[ResourceGroup, ...] = ()
    cohort_name: str = ""
    queueing_strategy: Literal["StrictFIFO", "BestEffortFIFO"] = "BestEffortFIFO"
    # Unset, it matches no namespace.
    namespace_selector: LabelSelector | None = None
    flavor_fungibility: FlavorFungibility = FlavorFungibility()
    preemption: Preemption = Preemption()
    admission_checks_strategy: ChecksStrategy | None = None
    stop_policy: StopPolicy = "None"
    fair_sharing: FairSharing | None = None
    admission_scope: AdmissionScope | None = None
    concurrent_admission_policy: dict[str, Any] | None = None


class ResourceUsage(Wire, frozen=True):
    name: str
    total: Quantity | None = None
    # LocalQueues have none.
    borrowed: Quantity | None = None


class FlavorUsage(Wire, frozen=True):
    name: str
    resources: tuple[ResourceUsage, ...]


class ShareStatus(Wire, frozen=True):
    weighted_share: int


class QueueStatus(Wire, frozen=True):
    """Of a ClusterQueue or a LocalQueue."""

    conditions: tuple[Condition, ...] = ()
    pending_workloads: int | None = None
    reserving_workloads: int | None = None
    admitted_workloads: int | None = None
    flavors_reservation: tuple[FlavorUsage, ...] = ()
    flavors_usage: tuple[FlavorUsage, ...] = ()
    fair_sharing: ShareStatus | None = None


class ClusterQueue(Object, frozen=True):
    spec: ClusterQueueSpec = ClusterQueueSpec()
    status: QueueStatus = QueueStatus()


class LocalQueueSpec(Wire, frozen=True):
    cluster_queue: str = ""
    stop_policy: StopPolicy = "None"
    fair_sharing: FairSharing | None = None


class LocalQueue(Object, frozen=True):
    spec: LocalQueueSpec = LocalQueueSpec()
    status: QueueStatus = QueueStatus()


class CohortSpec(Wire, frozen=True):
    parent_name: str = ""
    resource_groups: tuple[ResourceGroup, ...] = ()
    fair_sharing: FairSharing | None = None


class CohortStatus(Wire, frozen=True):
    fair_sharing: ShareStatus | None = None


class Cohort(Object, frozen=True):
    spec: CohortSpec = CohortSpec()
    status: CohortStatus = CohortStatus()


class CheckParameters(Wire, frozen=True):
    api_group: str
    kind: str
    name: str


class CheckSpec(Wire, frozen=True):
    controller_name: str
    parameters: CheckParameters | None = None


class CheckStatus(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()


class AdmissionCheck(Object, frozen=True):
    spec: CheckSpec | None = None
    status: CheckStatus = CheckStatus()


class WorkloadPriorityClass(Object, frozen=True):
    value: int
    description: str = ""


class PodSet(Wire, frozen=True):
    template: PodTemplate
    name: str = "main"
    count: int = 1
    min_count: int | None = None
    topology_request: dict[str, Any] | None = None


class PriorityClassRef(Wire, frozen=True):
    group: Literal["kueue.x-k8s.io", "scheduling.k8s.io"]
    kind: Literal["WorkloadPriorityClass", "PriorityClass"]
    name: str


class Gate(Wire, frozen=True):
    name: str


class WorkloadSpec(Wire, frozen=True):
    pod_sets: tuple[PodSet, ...] = ()
    queue_name: str = ""
    priority: int | None = None
    priority_class_ref: PriorityClassRef | None = None
    active: bool = True
    maximum_execution_time_seconds: int | None = None
    preemption_gates: tuple[Gate, ...] = ()


class PodSetAssignment(Wire, frozen=True):
    name: str
    # By resource.
    flavors: dict[str, str] = field(default_factory=dict)
    resource_usage: dict[str, Quantity] = field(default_factory=dict)
    count: int | None = None
    topology_assignment: dict[str, Any] | None = None


class Admission(Wire, frozen=True):
    cluster_queue: str = ""
    pod_set_assignments: tuple[PodSetAssignment, ...] = ()


class PodSetUpdate(Wire, frozen=True):
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    node_selector: dict[str, str] = field(default_factory=dict)
    tolerations: Tolerations = ()


class CheckState(Wire, frozen=True):
    name: str
    state: Literal["Pending", "Ready", "Retry", "Rejected"]
    message: str
    last_transition_time: datetime
    pod_set_updates: tuple[PodSetUpdate, ...] = ()
    requeue_after_seconds: int | None = None
    retry_count: int | None = None


class RequeueState(Wire, frozen=True):
    count: int | None = None
    requeue_at: datetime | None = None


class ReclaimablePods(Wire, frozen=True):
    name: str
    count: int


class PodSetRequest(Wire, frozen=True):
    name: str
    resources: dict[str, Quantity] = field(default_factory=dict)


class EvictionCount(Wire, frozen=True):
    reason: str
    underlying_cause: str
    count: int


class SchedulingStats(Wire, frozen=True):
    evictions: tuple[EvictionCount, ...] = ()


class GateState(Wire, frozen=True):
    name: str
    position: Literal["Closed", "Open"]
    last_transition_time: datetime


class WorkloadStatus(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()
    admission: Admission | None = None
    admission_checks: tuple[CheckState, ...] = ()
    requeue_state: RequeueState | None = None
    reclaimable_pods: tuple[ReclaimablePods, ...] = ()
    resource_requests: tuple[PodSetRequest, ...] = ()
    accumulated_past_execution_time_seconds: int | None = None
    scheduling_stats: SchedulingStats | None = None
    preemption_gates: tuple[GateState, ...] = ()


class Workload(Object, frozen=True):
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()


ADMISSION_CHECK = Kind("AdmissionCheck", API_VERSION, "admissionchecks", AdmissionCheck)
CLUSTER_QUEUE = Kind("ClusterQueue", API_VERSION, "clusterqueues", ClusterQueue)
COHORT = Kind("Cohort", API_VERSION, "cohorts", Cohort)
LOCAL_QUEUE = Kind("LocalQueue", API_VERSION, "localqueues", LocalQueue)
RESOURCE_FLAVOR = Kind("ResourceFlavor", API_VERSION, "resourceflavors", ResourceFlavor)
WORKLOAD = Kind("Workload", API_VERSION, "workloads", Workload)
WORKLOAD_PRIORITY_CLASS = Kind(
    "WorkloadPriorityClass", API_VERSION, "workloadpriorityclasses", WorkloadPriorityClass
)
KINDS = (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    COHORT,
    LOCAL_QUEUE,
    RESOURCE_FLAVOR,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
)
