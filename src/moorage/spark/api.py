"""The objects of `spark.apache.org/v1`. Parts of other Kubernetes objects pass through whole, as JSON."""

from typing import Literal

from msgspec import field

from moorage.model.commands import Json
from moorage.model.kinds import Kind
from moorage.model.objects import Object, Wire

GROUP = "spark.apache.org"
API_VERSION = f"{GROUP}/v1"

Summary = Literal[
    "Submitted",
    "ScheduledToRestart",
    "Suspended",
    "DriverRequested",
    "DriverStarted",
    "DriverReady",
    "InitializedBelowThresholdExecutors",
    "RunningHealthy",
    "RunningWithPartialCapacity",
    "RunningWithBelowThresholdExecutors",
    "Succeeded",
    "Failed",
    "SchedulingFailure",
    "DriverEvicted",
    "DriverStartTimedOut",
    "DriverReadyTimedOut",
    "ExecutorsStartTimedOut",
    "ResourceReleased",
    "TerminatedWithoutReleaseResources",
]
SuspendReason = Literal["SpecSuspend", "KueueEviction"]


class State(Wire, frozen=True):
    current_state_summary: Summary | None = None
    last_transition_time: str = ""
    message: str = ""
    last_observed_driver_status: Json | None = None
    suspend_reason: SuspendReason | None = None


class AttemptInfo(Wire, frozen=True, omit_defaults=False):
    id: int = 0
    restart_counter: int = 0
    failure_restart_counter: int = 0
    scheduling_failure_restart_counter: int = 0


# By a number that counts on across attempts, as text.
History = dict[str, State]


class AttemptSummary(Wire, frozen=True):
    attempt_info: AttemptInfo | None = None
    state_transition_history: History = field(default_factory=dict)


class Status(Wire, frozen=True):
    current_state: State | None = None
    state_transition_history: History = field(default_factory=dict)
    current_attempt_summary: AttemptSummary | None = None
    previous_attempt_summary: AttemptSummary | None = None


class RuntimeVersions(Wire, frozen=True):
    spark_version: str
    scala_version: str = ""
    jdk_version: str = ""


class RestartConfig(Wire, frozen=True):
    restart_policy: Literal["Never", "Always", "OnFailure", "OnInfrastructureFailure"] = "Never"
    max_restart_attempts: int = 3
    max_restart_on_failure: int | None = None
    max_restart_on_scheduling_failure: int | None = None
    restart_backoff_millis: int = 30_000
    restart_backoff_millis_for_failure: int | None = None
    restart_backoff_millis_for_scheduling_failure: int | None = None
    restart_counter_reset_millis: int = -1


class Timeouts(Wire, frozen=True):
    driver_start_timeout_millis: int = 300_000
    driver_ready_timeout_millis: int = 300_000
    executor_start_timeout_millis: int = 300_000
    force_termination_grace_period_millis: int = 300_000
    termination_requeue_period_millis: int = 2000


class ExecutorThresholds(Wire, frozen=True):
    init_executors: int = 0
    min_executors: int = 0
    max_executors: int = 0


class ApplicationTolerations(Wire, frozen=True):
    restart_config: RestartConfig = RestartConfig()
    application_timeout_config: Timeouts = Timeouts()
    instance_config: ExecutorThresholds = ExecutorThresholds()
    resource_retain_policy: Literal["Never", "OnFailure", "Always"] = "Never"
    resource_retain_duration_millis: int = -1
    ttl_after_stop_millis: int = -1


class RoleSpec(Wire, frozen=True):
    pod_template_spec: Json | None = None


class ConfigMapSpec(Wire, frozen=True):
    name: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    data: dict[str, str] = field(default_factory=dict)


class Exposure(Wire, frozen=True):
    service_metadata: Json = field(default_factory=dict)
    service_spec: Json = field(default_factory=dict)


class IngressExposure(Exposure, frozen=True):
    ingress_metadata: Json = field(default_factory=dict)
    ingress_spec: Json = field(default_factory=dict)


class HttpExposure(Exposure, frozen=True):
    http_route_metadata: Json = field(default_factory=dict)
    http_route_spec: Json = field(default_factory=dict)


class GrpcExposure(Exposure, frozen=True):
    grpc_route_metadata: Json = field(default_factory=dict)
    grpc_route_spec: Json = field(default_factory=dict)


class ApplicationSpec(Wire, frozen=True):
    runtime_versions: RuntimeVersions
    main_class: str = ""
    jars: str = ""
    py_files: str = ""
    spark_r_files: str = ""
    files: str = ""
    driver_args: tuple[str, ...] = ()
    proxy_user: str = ""
    deployment_mode: Literal["ClusterMode", "ClientMode"] = "ClusterMode"
    spark_conf: dict[str, str] = field(default_factory=dict)
    driver_spec: RoleSpec = RoleSpec()
    executor_spec: RoleSpec = RoleSpec()
    config_map_specs: tuple[ConfigMapSpec, ...] = ()
    driver_service_ingress_list: tuple[IngressExposure, ...] = ()
    driver_http_route_list: tuple[HttpExposure, ...] = ()
    driver_grpc_route_list: tuple[GrpcExposure, ...] = ()
    application_tolerations: ApplicationTolerations = ApplicationTolerations()
    # A CRD that has the field gives it a default, so None means that the CRD lacks it, and `Suspended` too.
    suspend: bool | None = None


class SparkApplication(Object, frozen=True):
    spec: ApplicationSpec
    status: Status = field(default_factory=Status)


class WorkerCounts(Wire, frozen=True):
    init_workers: int
    min_workers: int
    max_workers: int


class ClusterTolerations(Wire, frozen=True):
    instance_config: WorkerCounts


class MasterSpec(Exposure, frozen=True):
    stateful_set_metadata: Json = field(default_factory=dict)
    stateful_set_spec: Json = field(default_factory=dict)


class WorkerSpec(MasterSpec, frozen=True):
    horizontal_pod_autoscaler_spec: Json | None = None


class ClusterSpec(Wire, frozen=True):
    runtime_versions: RuntimeVersions
    cluster_tolerations: ClusterTolerations
    spark_conf: dict[str, str] = field(default_factory=dict)
    master_spec: MasterSpec = field(default_factory=MasterSpec)
    worker_spec: WorkerSpec = field(default_factory=WorkerSpec)
    suspend: bool | None = None


class SparkCluster(Object, frozen=True):
    spec: ClusterSpec
    status: Status = field(default_factory=Status)


Resource = SparkApplication | SparkCluster

APPLICATION = Kind("SparkApplication", API_VERSION, "sparkapplications", SparkApplication)
CLUSTER = Kind("SparkCluster", API_VERSION, "sparkclusters", SparkCluster)
KINDS = (APPLICATION, CLUSTER)
