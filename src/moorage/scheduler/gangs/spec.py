"""A gang as its annotations declare it."""

import json
import re
from functools import lru_cache
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from moorage.model.commands import Json
from moorage.model.identity import PREFIX
from moorage.model.objects import NodeAffinity, PodSpec, Toleration
from moorage.model.quantity import INT64_MAX, QuantityError, parse_quantity
from moorage.scheduler.resources import Amounts, Resources, adjust, frozen, in_queue_terms

TASK_GROUPS = PREFIX + "task-groups"
TASK_GROUP_NAME = PREFIX + "task-group-name"
PARAMETERS = PREFIX + "schedulingPolicyParameters"

MAX_MEMBERS = 5000
MAX_GROUPS = 100
DEFAULT_TIMEOUT_SECONDS = 900
_PLACEMENT = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")
_FIELDS = ("name", "minMember", "minResource", "labels", "annotations", *_PLACEMENT)
_MAPS = ("minResource", "labels", "annotations", "nodeSelector", "matchLabels")
_NESTED = """
    key operator value values effect tolerationSeconds nodeAffinity podAffinity podAntiAffinity
    weight preference requiredDuringSchedulingIgnoredDuringExecution
    preferredDuringSchedulingIgnoredDuringExecution nodeSelectorTerms matchExpressions matchFields
    matchLabels matchLabelKeys mismatchLabelKeys podAffinityTerm labelSelector namespaces namespaceSelector
    topologyKey maxSkew minDomains whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy
"""
_SPELLINGS = {name.lower(): name for name in (*_FIELDS, *_NESTED.split())}
_MAX_PROBLEMS = 10
_NATIVE = ("cpu", "memory", "ephemeral-storage")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")


class TaskGroup(Struct, frozen=True):
    name: str
    min_member: int
    resources: Resources
    spec: PodSpec
    # As written, for signal pods: `minResource`, the placement fields, and the metadata.
    requests: dict[str, str]
    placement: Json
    labels: dict[str, str]
    annotations: dict[str, str]


class GangSpec(Struct, frozen=True):
    groups: tuple[TaskGroup, ...] = ()
    hard: bool = False
    timeout_seconds: int = DEFAULT_TIMEOUT_SECONDS
    # Stands for the groups' names, sizes and requests, so that one gang's grant passes to no other.
    layout: str = ""
    # What was not understood. With no groups, it is why the pod declares no gang.
    problems: tuple[str, ...] = ()


class _Written(Struct, rename="camel"):
    name: str = ""
    min_member: int = 0
    min_resource: dict[str, str | int | float] | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


@lru_cache(maxsize=256)
def read_spec(task_groups: str, parameters: str) -> GangSpec:
    problems: list[str] = []
    try:
        groups = _read_groups(task_groups, problems)
    except (ValueError, RecursionError) as error:
        return GangSpec(problems=(f"{TASK_GROUPS} is invalid, so the pods are placed one by one: {error}",))
    hard, timeout = _read_parameters(parameters, problems)
    layout = crc32(json.dumps([(group.name, group.min_member, group.resources) for group in groups]).encode())
    return GangSpec(groups, hard, timeout, f"{layout:08x}", tuple(problems))


def _read_groups(text: str, problems: list[str]) -> tuple[TaskGroup, ...]:
    listed = json.loads(text) if text.strip() else None
    # Encoding refuses a lone surrogate, which no write could carry.
    json.dumps(listed, ensure_ascii=False, allow_nan=False).encode()
    if not isinstance(listed, list | None) or not all(isinstance(each, dict) for each in listed or ()):
        raise ValueError("it must be a JSON list of objects")
    if len(listed or ()) > MAX_GROUPS:
        raise ValueError(f"a gang can have at most {MAX_GROUPS} task groups")
    groups: dict[str, TaskGroup] = {}
    total: Amounts = {}
    for number, written in enumerate(listed or (), 1):
        try:
            group = _read_group(written, problems)
        except ValueError as error:
            raise ValueError(f"group {number}: {error}") from None
        if groups.setdefault(group.name, group) is not group:
            raise ValueError(f"two groups are named {group.name!r}")
        adjust(total, group.resources, group.min_member)
        if total["pods"] > MAX_MEMBERS:
            raise ValueError(f"a gang can have at most {MAX_MEMBERS} members")
        if max(total.values()) > INT64_MAX:
            raise ValueError("the gang's total request is too large: the limit is 2^63 - 1")
    return tuple(groups.values())


def _read_group(written: dict[str, Any], problems: list[str]) -> TaskGroup:
    unknown: list[str] = []
    fields = _as_go_reads(written, unknown)
    unknown += [key for key in fields if key not in (*_FIELDS, *unknown)]
    if unknown and len(problems) < _MAX_PROBLEMS:
        problems.append(f"A task group has fields that mean nothing: {', '.join(unknown)[:200]}")
    group = msgspec.convert(fields, _Written)
    if not group.name:
        raise ValueError("it has no name")
    if group.min_member <= 0:
        raise ValueError("minMember must be above zero")
    if group.min_resource is None:
        raise ValueError("it has no minResource")
    requests = {name: str(amount).strip() for name, amount in group.min_resource.items() if name != "pods"}
    amounts = {"pods": 1}
    for name, text in requests.items():
        if name not in _NATIVE and "/" not in name and not name.startswith("hugepages-"):
            raise ValueError(
                f"no pod can request {name[:80]!r}: use {', '.join(_NATIVE)} or a name with a slash"
            )
        try:
            adjust(amounts, [(name, parse_quantity(text, 1000 if name == "cpu" else 1))], 1)
        except QuantityError as error:
            raise ValueError(f"{name}: {error}") from None
    placement = {key: fields[key] for key in _PLACEMENT if key in fields}
    spec = msgspec.convert(placement, PodSpec)
    if spec.affinity is not None and spec.affinity.node_affinity is not None:
        _check_affinity(spec.affinity.node_affinity)
    _check_terms(spec)
    return TaskGroup(
        group.name,
        group.min_member,
        frozen(in_queue_terms(amounts)),
        replace(spec, tolerations=spec.tolerations + _implied_tolerations(amounts)),
        requests,
        placement,
        group.labels,
        group.annotations,
    )


def _check_affinity(affinity: NodeAffinity) -> None:
    """No API server has checked it."""
    if not all(0 <= each.weight <= 100 for each in affinity.preferred):
        raise ValueError("the weight of a preferred node affinity must be from 1 to 100")
    required = affinity.required.node_selector_terms if affinity.required else ()
    for term in (*required, *(each.preference for each in affinity.preferred)):
        for requirement in (*term.match_expressions, *term.match_fields):
            if requirement.operator not in _OPERATORS:
                raise ValueError(
                    f"the operator {requirement.operator[:80]!r} is none of {', '.join(_OPERATORS)}"
                )


def _check_terms(spec: PodSpec) -> None:
    sides = (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity) if spec.affinity else ()
    preferred = [each for side in sides if side for each in side.preferred]
    terms = [
        *(each for side in sides if side for each in side.required),
        *(it.pod_affinity_term for it in preferred),
    ]
    spreads = spec.topology_spread_constraints
    if not all(0 <= each.weight <= 100 for each in preferred):
        raise ValueError("the weight of a preferred pod affinity must be from 1 to 100")
    if not all((*(each.topology_key for each in terms), *(each.topology_key for each in spreads))):
        raise ValueError("each pod affinity term and spread constraint needs a topologyKey")
    if not all(0 < each.max_skew < 2**31 and 0 < each.min_domains < 2**31 for each in spreads):
        raise ValueError("a spread constraint's maxSkew and minDomains must be above zero")
    selectors = [it.label_selector for it in spreads]
    selectors += [each for it in terms for each in (it.label_selector, it.namespace_selector)]
    for requirement in (each for selector in selectors if selector for each in selector.match_expressions):
        if requirement.operator not in _OPERATORS[:4]:
            raise ValueError(
                f"the operator {requirement.operator[:80]!r} is none of {', '.join(_OPERATORS[:4])}"
            )


def _implied_tolerations(amounts: Amounts) -> tuple[Toleration, ...]:
    """Clusters that taint their GPU nodes let an admission plugin add these to pods, but no hold meets it."""
    extended = (name for name in amounts if "/" in name and "kubernetes.io/" not in name)
    return tuple(Toleration(name, "Exists", effect="NoSchedule") for name in sorted(extended))


def _as_go_reads(value: Any, unknown: list[str], *, is_map: bool = False) -> Any:
    """Go takes null for absent, and ignores the case of a field's name, though not that of a map's key."""
    if isinstance(value, list):
        return [_as_go_reads(part, unknown) for part in value]
    if not isinstance(value, dict):
        return value
    read = {}
    for key, part in value.items():
        name = key if is_map else _SPELLINGS.get(key.lower())
        if name is None:
            unknown.append(key)
        elif part is not None:
            read[name] = _as_go_reads(part, unknown, is_map=name in _MAPS)
    return read


def _read_parameters(text: str, problems: list[str]) -> tuple[bool, int]:
    hard, timeout = False, DEFAULT_TIMEOUT_SECONDS
    for parameter in text.split():
        if parameter in ("gangSchedulingStyle=Hard", "gangSchedulingStyle=Soft"):
            hard = parameter.endswith("Hard")
        elif match := re.fullmatch(r"placeholderTimeoutInSeconds=\+?([0-9]{1,18})", parameter):
            timeout = int(match[1]) or DEFAULT_TIMEOUT_SECONDS
        elif len(problems) < _MAX_PROBLEMS:
            problems.append(
                f"{parameter[:80]!r} in {PARAMETERS} has no effect: "
                "use placeholderTimeoutInSeconds=N and gangSchedulingStyle=Soft or Hard"
            )
    return hard, timeout
