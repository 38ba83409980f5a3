"""The rules for ClusterQueues, Cohorts and ResourceFlavors that their CRDs do not hold."""

from moorage.kueue.admitting import faults
from moorage.kueue.admitting.faults import Faults, amount, items
from moorage.model.admission import Request, Verdict
from moorage.model.commands import Json
from moorage.model.kueue import CLUSTER_QUEUE, COHORT, IN_USE, RESOURCE_FLAVOR
from moorage.model.paths import dig, with_value

# In a whole ClusterQueue, of flavors and of resources.
_MAX_NAMES = 256
_MAX_QUOTAS_IN_A_GROUP = 512
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def guard(request: Request) -> Verdict:
    """From its first moment, it cannot be deleted while in use."""
    obj = request.object or {}
    finalizers = dig(obj, "metadata", "finalizers", default=[])
    if IN_USE in finalizers:
        return Verdict()
    return Verdict(changed=with_value(obj, ("metadata", "finalizers"), [*finalizers, IN_USE]))


def review(request: Request) -> Verdict:
    check = _CHECKS[request.kind.kind]
    found = list(faults.introduced(lambda obj: check(obj.get("spec") or {}), request))
    if request.old_object:
        field = "concurrentAdmissionPolicy"
        old, new = (dig(each, "spec", field) for each in (request.old_object, request.object))
        found += (f"{path}: cannot change" for path in faults.changes(old, new, f"spec.{field}"))
    return faults.verdict(found)


def _cluster_queue(spec: Json) -> Faults:
    yield from _quotas(spec, "" if spec.get("cohortName") else "spec.cohortName")
    yield from _selector(spec.get("namespaceSelector") or {}, "spec.namespaceSelector")
    groups = spec.get("resourceGroups") or ()
    for field in ("flavors", "coveredResources"):
        if (total := sum(len(each[field]) for each in groups)) > _MAX_NAMES:
            yield f"spec.resourceGroups: they have {total} {field} in all, and the limit is {_MAX_NAMES}"
    for path, group in items(spec, "resourceGroups", "spec"):
        if (total := sum(len(each["resources"]) for each in group["flavors"])) > _MAX_QUOTAS_IN_A_GROUP:
            yield f"{path}: it has {total} quotas, and the limit is {_MAX_QUOTAS_IN_A_GROUP}"
        for flavor_path, flavor in items(group, "flavors", path):
            for at, each in items(flavor, "resources", flavor_path):
                lent, own = amount(each.get("lendingLimit")), amount(each["nominalQuota"])
                if lent is not None and own is not None and lent > own:
                    yield f"{at}.lendingLimit: {each['lendingLimit']} is more than the nominalQuota"
    flavors = {flavor["name"] for group in groups for flavor in group["flavors"]}
    strategy = spec.get("admissionChecksStrategy") or {}
    for path, check in items(strategy, "admissionChecks", "spec.admissionChecksStrategy"):
        for at, name in items(check, "onFlavors", path):
            if name not in flavors:
                yield f"{at}: the queue has no flavor {name}"


def _cohort(spec: Json) -> Faults:
    return _quotas(spec, "" if spec.get("parentName") else "spec.parentName")


def _quotas(spec: Json, missing_parent: str) -> Faults:
    resources: set[str] = set()
    flavors: set[str] = set()
    for path, group in items(spec, "resourceGroups", "spec"):
        for at, name in items(group, "coveredResources", path):
            yield from faults.label_key(name, at)
            yield from _once(name, resources, at)
        for at, flavor in items(group, "flavors", path):
            yield from _once(flavor["name"], flavors, f"{at}.name")
            yield from _flavor_quotas(flavor, group["coveredResources"], missing_parent, at)
    if (weight := dig(spec, "fairSharing", "weight")) is not None:
        yield from faults.quantity(weight, "spec.fairSharing.weight")
        if amount(weight, 10**9) == 1:
            yield f"spec.fairSharing.weight: {weight} is too small: use 0, or more than 1n"


def _flavor_quotas(flavor: Json, covered: list[str], missing_parent: str, path: str) -> Faults:
    # The CRD sees to it that they are equally long.
    for (at, quota), name in zip(items(flavor, "resources", path), covered, strict=False):
        if quota["name"] != name:
            yield f"{at}.name: must be {name}, in the order of coveredResources, not {quota['name']}"
        for field in ("nominalQuota", "borrowingLimit", "lendingLimit"):
            if quota.get(field) is not None:
                yield from faults.quantity(quota[field], f"{at}.{field}")
                if missing_parent and field != "nominalQuota":
                    yield f"{at}.{field}: needs {missing_parent}"


def _once(name: str, seen: set[str], at: str) -> Faults:
    if name in seen:
        yield f"{at}: {name} is listed twice"
    seen.add(name)


def _selector(selector: Json, path: str) -> Faults:
    yield from faults.labels(selector, "matchLabels", path)
    for at, each in items(selector, "matchExpressions", path):
        yield from faults.label_key(each["key"], f"{at}.key")
        operator, values = each["operator"], each.get("values")
        if operator not in _OPERATORS:
            yield f"{at}.operator: {operator!r:.80} is none of {', '.join(_OPERATORS)}"
        elif bool(values) != (operator in ("In", "NotIn")):
            yield f"{at}.values: the operator {operator} {'takes no' if values else 'needs'} values"
        for value_path, value in items(each, "values", at):
            yield from faults.label_value(value, value_path)


def _flavor(spec: Json) -> Faults:
    yield from faults.labels(spec, "nodeLabels", "spec")
    yield from faults.tolerations(spec, "spec")
    seen: set[str] = set()
    for at, taint in items(spec, "nodeTaints", "spec"):
        yield from faults.label_key(taint.get("key", ""), f"{at}.key")
        yield from faults.label_value(taint.get("value", ""), f"{at}.value")
        yield from _once(f"{taint.get('key')}:{taint.get('effect')}", seen, at)


_CHECKS = {CLUSTER_QUEUE.name: _cluster_queue, COHORT.name: _cohort, RESOURCE_FLAVOR.name: _flavor}
