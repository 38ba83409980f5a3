"""The fields of `config.kueue.x-k8s.io`, v1beta1 and v1beta2 together. `Any` marks what is not served."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from moorage.kueue.settings import Strategy

Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]


class Section(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A misspelt field is an error, as it is in Kueue."""


class Requeuing(Section, frozen=True):
    timestamp: Literal["Creation", "Eviction"] = "Eviction"
    backoff_limit_count: Count | None = None
    backoff_base_seconds: Count = 60
    backoff_max_seconds: Count = 3600


class WaitForPodsReady(Section, frozen=True):
    enable: bool | None = None
    # A number is let through so that its error can ask for a unit.
    timeout: str | float = "0"
    recovery_timeout: str | float | None = None
    block_admission: bool | None = None
    requeuing_strategy: Requeuing = Requeuing()


class FairSharing(Section, frozen=True):
    enable: bool | None = None
    preemption_strategies: tuple[Strategy, ...] = ()


class Resources(Section, frozen=True):
    exclude_resource_prefixes: tuple[str, ...] = ()
    quota_check_strategy: Literal["BlockUndeclared", "IgnoreUndeclared"] = "BlockUndeclared"
    transformations: Any = None
    device_class_mappings: Any = None


class Integrations(Section, frozen=True):
    frameworks: tuple[str, ...] = ()
    external_frameworks: Any = None
    label_keys_to_copy: Any = None
    pod_options: Any = None


class Expression(Section, frozen=True):
    key: Annotated[str, Meta(min_length=1)]
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()


class Selector(Section, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()


class ClientConnection(Section, frozen=True):
    qps: Annotated[float, Meta(ge=-(2**31), le=2**31)] = 300
    burst: Count = 500


class Configuration(Section, frozen=True):
    api_version: Literal["config.kueue.x-k8s.io/v1beta1", "config.kueue.x-k8s.io/v1beta2"]
    kind: str
    namespace: str = "kueue-system"
    manage_jobs_without_queue_name: bool = False
    managed_jobs_namespace_selector: Selector | None = None
    wait_for_pods_ready: WaitForPodsReady = WaitForPodsReady()
    fair_sharing: FairSharing | None = None
    resources: Resources = Resources()
    integrations: Integrations = Integrations()
    client_connection: ClientConnection | None = None
    feature_gates: dict[str, bool] = {}
    admission_fair_sharing: Any = None
    multi_kueue: Any = None
    object_retention_policies: Any = None
    queue_visibility: Any = None
    visibility_server: Any = None
    # These are about Kueue's own process.
    controller: Any = None
    health: Any = None
    internal_cert_management: Any = None
    leader_election: Any = None
    metrics: Any = None
    pprof_bind_address: Any = None
    tls: Any = None
    webhook: Any = None

    @property
    def old(self) -> bool:
        return self.api_version.endswith("/v1beta1")
