"""The settings that Kueue's Configuration file can give."""

from typing import Literal

from msgspec import Struct

from moorage.model.objects import LabelSelector

Strategy = Literal["LessThanOrEqualToFinalShare", "LessThanInitialShare"]


class PodsReady(Struct, frozen=True):
    timeout_seconds: float = 1800.0
    # Zero turns it off.
    recovery_seconds: float = 1800.0
    block_admission: bool = False
    requeue_by_eviction_time: bool = True
    backoff_base_seconds: int = 60
    backoff_max_seconds: int = 3600
    backoff_limit: int | None = None


class Settings(Struct, frozen=True):
    # Kueue's own. Like kube-system, its pods are never managed.
    namespace: str = "kueue-system"
    # None turns `waitForPodsReady` off.
    pods_ready: PodsReady | None = PodsReady()
    # With none, preemption is classic and fair sharing is off.
    fair_strategies: tuple[Strategy, ...] = ()
    excluded_resource_prefixes: tuple[str, ...] = ()
    # As `integrations.frameworks` names them, such as `batch/job`. None stands for all that we serve.
    frameworks: tuple[str, ...] | None = None
    manage_jobs_without_queue_name: bool = False
    # None stands for every namespace but kube-system and Kueue's own.
    managed_namespaces: LabelSelector | None = None
    qps: float = 0.0
    burst: int = 0
    # What the file asks for in vain, for a dry run to list.
    warnings: tuple[str, ...] = ()
