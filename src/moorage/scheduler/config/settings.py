"""The ConfigMap keys other than the queue file."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from moorage.scheduler.config.filters import matches_any, pattern_problem
from moorage.scheduler.config.findings import Finding, quoted, suggest
from moorage.scheduler.config.literals import parse_boolean, parse_duration, parse_integer
from moorage.scheduler.config.schema import Settings

POLICY_GROUP = "service.policyGroup"
HOT_REFRESH = "service.enableConfigHotRefresh"


class _Key(Struct, frozen=True):
    # Raises a ValueError that says what it wanted.
    parse: Callable[[str], object]
    # The field of Settings, or none for a key that YuniKorn reads and that means nothing here.
    field: str = ""
    needs_restart: bool = False
    # A bad value gives the default instead of cancelling the load.
    lenient: bool = False


class AdmissionSettings(Struct, frozen=True):
    process_namespaces: tuple[str, ...] = ()
    bypass_namespaces: tuple[str, ...] = ("^kube-system$",)
    label_namespaces: tuple[str, ...] = ()
    no_label_namespaces: tuple[str, ...] = ()
    unique_app_ids: bool = False
    bypass_auth: bool = False
    trust_controllers: bool = True
    # The second is every controller's name where they have no service accounts.
    system_users: tuple[str, ...] = (
        "^system:serviceaccount:kube-system:",
        "^system:kube-controller-manager$",
    )
    external_users: tuple[str, ...] = ()
    external_groups: tuple[str, ...] = ()

    def processes(self, namespace: str) -> bool:
        return _selects(self.process_namespaces, self.bypass_namespaces, namespace)

    def labels(self, namespace: str) -> bool:
        return _selects(self.label_namespaces, self.no_label_namespaces, namespace)


def _selects(included: tuple[str, ...], excluded: tuple[str, ...], name: str) -> bool:
    return (not included or matches_any(included, name)) and not matches_any(excluded, name)


def _parse_patterns(text: str) -> tuple[str, ...]:
    patterns = tuple(filter(None, map(str.strip, text.split(","))))
    if problem := next(filter(None, map(pattern_problem, patterns)), None):
        raise ValueError(f"regular expressions with commas between them ({problem})")
    return patterns


_FILTERING, _ACCESS = "admissionController.filtering.", "admissionController.accessControl."
# Here a field is one of AdmissionSettings.
_ADMISSION_KEYS = {
    _FILTERING + "processNamespaces": _Key(_parse_patterns, "process_namespaces"),
    _FILTERING + "bypassNamespaces": _Key(_parse_patterns, "bypass_namespaces"),
    _FILTERING + "labelNamespaces": _Key(_parse_patterns, "label_namespaces"),
    _FILTERING + "noLabelNamespaces": _Key(_parse_patterns, "no_label_namespaces"),
    _FILTERING + "generateUniqueAppId": _Key(parse_boolean, "unique_app_ids"),
    _ACCESS + "bypassAuth": _Key(parse_boolean, "bypass_auth"),
    _ACCESS + "trustControllers": _Key(parse_boolean, "trust_controllers"),
    _ACCESS + "systemUsers": _Key(_parse_patterns, "system_users"),
    _ACCESS + "externalUsers": _Key(_parse_patterns, "external_users"),
    _ACCESS + "externalGroups": _Key(_parse_patterns, "external_groups"),
}
_parse_size = partial(parse_integer, low=1, high=10_000_000)
_parse_count = partial(parse_integer, low=0)
_KEYS = {
    **{name: _Key(key.parse, lenient=True) for name, key in _ADMISSION_KEYS.items()},
    "admissionController.webHook.amServiceName": _Key(str),
    "admissionController.webHook.schedulerServiceAddress": _Key(str),
    "service.clusterId": _Key(str, "cluster_id", needs_restart=True),
    POLICY_GROUP: _Key(str, "policy_group", needs_restart=True),
    HOT_REFRESH: _Key(parse_boolean, "hot_refresh"),
    "service.disableGangScheduling": _Key(
        lambda text: not parse_boolean(text), "gang_scheduling", needs_restart=True
    ),
    "service.placeholderImage": _Key(str, "placeholder_image", needs_restart=True),
    "kubernetes.qps": _Key(lambda text: float(parse_integer(text)), "qps"),
    "kubernetes.burst": _Key(parse_integer, "burst"),
    "health.checkInterval": _Key(parse_duration, "health_check_seconds", lenient=True),
    "admissionController.filtering.generateUniqueAppId": _Key(
        parse_boolean, "unique_app_ids", needs_restart=True, lenient=True
    ),
    "moorage.rankNodesByPreferences": _Key(parse_boolean, "rank_by_preferences"),
    "service.schedulingInterval": _Key(parse_duration),
    "service.volumeBindTimeout": _Key(parse_duration, "volume_bind_seconds"),
    "service.dispatchTimeout": _Key(parse_duration),
    "service.eventChannelCapacity": _Key(parse_integer),
    "service.placeholderRunAsUser": _Key(parse_integer, "placeholder_user"),
    "service.placeholderRunAsGroup": _Key(parse_integer, "placeholder_group"),
    "service.placeholderFsGroup": _Key(parse_integer, "placeholder_fs_group"),
    "service.nodeInstanceTypeNodeLabelKey": _Key(str, "instance_type_label"),
    "service.instanceTypeNodeLabelKey": _Key(str, "instance_type_label"),
    "event.trackingEnabled": _Key(parse_boolean, "event_tracking", lenient=True),
    "event.ringBufferCapacity": _Key(_parse_size, "event_capacity", lenient=True),
    "event.ringbufferCapacity": _Key(_parse_size, "event_capacity", lenient=True),
    "event.RESTResponseSize": _Key(_parse_size, "event_batch_size", lenient=True),
    "event.maxStreams": _Key(_parse_count, "event_streams", lenient=True),
    "event.maxStreamsPerHost": _Key(_parse_count, "event_streams_per_host", lenient=True),
    "event.requestCapacity": _Key(_parse_count, lenient=True),
}
SETTING_NAMES = frozenset(_KEYS)
# Every key with one of these prefixes is listed above, so any other is a slip.
_COMPLETE_PREFIXES = ("service.", "kubernetes.", "health.", "event.", "moorage.", "admissioncontroller.")


class SettingsReport(Struct, frozen=True):
    # With defaults in place of bad values.
    settings: Settings
    errors: tuple[Finding, ...]
    warnings: tuple[Finding, ...]


def read_settings(values: dict[str, str]) -> SettingsReport:
    read: dict[str, Any] = {}
    errors: list[Finding] = []
    warnings: list[Finding] = []
    for name, written in sorted(values.items()):
        key, text = _KEYS.get(name), written.strip()
        if key is None:
            if name.lower().startswith(_COMPLETE_PREFIXES):
                fix = suggest(name, _KEYS, otherwise="remove it")
                warnings.append(Finding(0, "", "this setting is unknown and has no effect", fix, name))
            continue
        try:
            value = key.parse(text)
        except ValueError as wanted:
            message = f"the value cannot be {quoted(text)}{', so the default applies' if key.lenient else ''}"
            (warnings if key.lenient else errors).append(Finding(0, "", message, f"use {wanted}", name))
            continue
        if key.field and value != "":
            read[key.field] = value
    return SettingsReport(Settings(**read), tuple(errors), tuple(warnings))


def read_admission_settings(values: dict[str, str]) -> AdmissionSettings:
    """A bad value gives the default. `read_settings` has the warning."""
    read: dict[str, Any] = {}
    for name, key in _ADMISSION_KEYS.items():
        if name in values:
            with suppress(ValueError):
                read[key.field] = key.parse(values[name].strip())
    return AdmissionSettings(**read)


def keep_until_restart(wanted: Settings, running: Settings) -> tuple[Settings, list[Finding]]:
    """Undo the changes that need a restart, with a warning for each."""
    kept, warnings = {}, []
    for name, key in _KEYS.items():
        if key.needs_restart and getattr(wanted, key.field) != getattr(running, key.field):
            kept[key.field] = getattr(running, key.field)
            message = "this setting was changed, but keeps its old value until the scheduler restarts"
            warnings.append(Finding(0, "", message, "restart the scheduler", name))
    return replace(wanted, **kept), warnings
