"""Reads Kueue's own Configuration file into `Settings`."""

import re
from collections.abc import Iterator

import msgspec

from moorage.kueue.configuration import fields
from moorage.kueue.configuration.documents import MAX_BYTES, ConfigurationError, find
from moorage.kueue.jobs.frameworks import FRAMEWORKS, POD_FRAMEWORK
from moorage.kueue.settings import PodsReady, Settings, Strategy
from moorage.model.objects import LabelSelector
from moorage.model.selectors import matches, requirements_of
from moorage.model.syntax import is_dns_label

__all__ = ["MAX_BYTES", "ConfigurationError", "read"]

_SERVED = (POD_FRAMEWORK, *(each.name for each in FRAMEWORKS))
_NO_PODS_READY = "DisableWaitForPodsReady"
_BOTH: tuple[Strategy, ...] = ("LessThanOrEqualToFinalShare", "LessThanInitialShare")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})"
# Go's limit, about 292 years.
_MAX_SECONDS = 2**63 / 1e9


def read(content: bytes) -> tuple[Settings, list[str]]:
    """Return the settings, and a warning for each that is not served. Raises ConfigurationError."""
    try:
        file = msgspec.convert(find(content), fields.Configuration)
    except msgspec.ValidationError as error:
        raise ConfigurationError(_reworded(str(error))) from None
    if not is_dns_label(file.namespace):
        raise ConfigurationError(f"namespace: {file.namespace!r} is not a namespace name")
    client = file.client_connection
    qps, burst = (client.qps, client.burst) if client and client.qps > 0 and client.burst else (0.0, 0)
    frameworks = dict.fromkeys(file.integrations.frameworks or ["batch/job"])
    settings = Settings(
        namespace=file.namespace,
        pods_ready=_pods_ready(file),
        fair_strategies=_strategies(file),
        excluded_resource_prefixes=file.resources.exclude_resource_prefixes,
        frameworks=tuple(frameworks),
        manage_jobs_without_queue_name=file.manage_jobs_without_queue_name,
        managed_namespaces=_managed_namespaces(file),
        qps=qps,
        burst=burst,
    )
    return settings, list(_warnings(file))


def _reworded(problem: str) -> str:
    """Put the field first, as in every other error."""
    what, _, path = problem.partition(" - at `$.")
    what = what.replace("Object contains unknown", "unknown").replace("Object missing required", "missing")
    what = what.replace("enum value", "value").replace(" | null", "")
    return f"{path.rstrip('`')}: " * bool(path) + what[0].lower() + what[1:]


def _enabled(file: fields.Configuration, section: str, enable: bool | None) -> bool:
    if not file.old and enable is not None:
        how = "remove the section" if section == "fairSharing" else f"set the feature gate {_NO_PODS_READY}"
        raise ConfigurationError(f"{section}.enable exists only in v1beta1; to turn it off in v1beta2, {how}")
    return bool(enable) or not file.old


def _pods_ready(file: fields.Configuration) -> PodsReady | None:
    section, requeuing = file.wait_for_pods_ready, file.wait_for_pods_ready.requeuing_strategy
    if not _enabled(file, "waitForPodsReady", section.enable) or file.feature_gates.get(_NO_PODS_READY):
        return None
    timeout = _seconds("timeout", section.timeout) or PodsReady().timeout_seconds
    recovery = section.recovery_timeout
    return PodsReady(
        timeout_seconds=timeout,
        recovery_seconds=timeout if recovery is None else _seconds("recoveryTimeout", recovery),
        block_admission=file.old if section.block_admission is None else section.block_admission,
        requeue_by_eviction_time=requeuing.timestamp == "Eviction",
        backoff_base_seconds=requeuing.backoff_base_seconds,
        backoff_max_seconds=requeuing.backoff_max_seconds,
        backoff_limit=requeuing.backoff_limit_count,
    )


def _seconds(field: str, value: str | float) -> float:
    if value in ("0", 0):
        return 0.0
    if isinstance(value, str) and re.fullmatch(rf"\+?({_TERM})+", value):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_TERM, value))
        if seconds < _MAX_SECONDS:
            return seconds
    shown = repr(value) if isinstance(value, str) else f"{value:g}"
    raise ConfigurationError(f"waitForPodsReady.{field}: {shown} is not a duration such as 90s, 5m or 1h30m")


def _strategies(file: fields.Configuration) -> tuple[Strategy, ...]:
    section = file.fair_sharing
    if section is None or not _enabled(file, "fairSharing", section.enable):
        return ()
    strategies = section.preemption_strategies or (_BOTH if file.old else ())
    if len(strategies) != 1 and strategies != _BOTH:
        raise ConfigurationError(
            f"fairSharing.preemptionStrategies: list {', '.join(_BOTH)}, or both in that order"
        )
    return strategies


def _managed_namespaces(file: fields.Configuration) -> LabelSelector | None:
    field, given = "managedJobsNamespaceSelector", file.managed_jobs_namespace_selector
    if given is None:
        return None
    for each in given.match_expressions:
        if bool(each.values) != (each.operator in ("In", "NotIn")):
            needs = "takes no" if each.values else "needs"
            raise ConfigurationError(f"{field}: the operator {each.operator} on {each.key} {needs} values")
    selector = msgspec.convert(msgspec.to_builtins(given), LabelSelector)
    for name in ("kube-system", file.namespace):
        if matches({"kubernetes.io/metadata.name": name}, requirements_of(selector)):
            raise ConfigurationError(f"{field}: it must not match the namespace {name}")
    return selector


def _warnings(file: fields.Configuration) -> Iterator[str]:
    resources, integrations = file.resources, file.integrations
    unserved = {
        "resources.transformations": (resources.transformations, "requests count as they are written"),
        "resources.deviceClassMappings": (resources.device_class_mappings, "claimed devices use no quota"),
        "resources.quotaCheckStrategy": (
            resources.quota_check_strategy == "IgnoreUndeclared",
            "a request for a resource that the queue does not cover still waits",
        ),
        "integrations.externalFrameworks": (
            integrations.external_frameworks,
            "their Workloads are admitted, but these kinds are not read",
        ),
        "integrations.labelKeysToCopy": (integrations.label_keys_to_copy, "no label is copied to a Workload"),
        "integrations.podOptions": (integrations.pod_options, "use managedJobsNamespaceSelector"),
        "admissionFairSharing": (file.admission_fair_sharing, "past usage does not change a queue's order"),
        "multiKueue": (file.multi_kueue, "nothing is sent to other clusters"),
        "objectRetentionPolicies": (file.object_retention_policies, "no Workload is deleted for its age"),
        "queueVisibility": (file.queue_visibility, "a queue's status lists no Workloads"),
        "visibilityServer": (file.visibility_server, "there is no visibility API"),
    }
    yield from (f"{name} is not served: {effect}" for name, (given, effect) in unserved.items() if given)
    if others := [name for name in dict.fromkeys(integrations.frameworks) if name not in _SERVED]:
        yield f"integrations.frameworks: {', '.join(others)}: not served, so such jobs get no Workload"
    if gates := [name for name in file.feature_gates if name != _NO_PODS_READY]:
        yield f"featureGates: {', '.join(gates)}: not served, so setting them changes nothing"
