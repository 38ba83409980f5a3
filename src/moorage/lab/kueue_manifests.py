"""Builders of valid manifests for Kueue's API."""

from collections.abc import Mapping
from typing import Any

from moorage.lab.manifests import Quantity
from moorage.model.commands import Json
from moorage.model.kueue import API_VERSION

# A nominal quota, or that with a borrowing limit and a lending limit, either of which may be None.
Quota = Quantity | tuple[Quantity, Quantity | None, Quantity | None]


def flavor(name: str = "default", **spec: Any) -> Json:
    return _object("ResourceFlavor", name, "", spec)


def group(**flavors: Mapping[str, Quota]) -> Json:
    """A resource group, such as `group(spot={"cpu": 8}, fixed={"cpu": (4, 2, None)})`."""
    return {
        "coveredResources": list(next(iter(flavors.values()))),
        "flavors": [
            {"name": name, "resources": [_quota(*each) for each in quotas.items()]}
            for name, quotas in flavors.items()
        ],
    }


def cluster_queue(name: str, *groups: Json, cpu: Quota | None = None, cohort: str = "", **spec: Any) -> Json:
    """`cpu` is short for a group with the flavor `default`. It is open to every namespace."""
    return _object(
        "ClusterQueue", name, "", {"namespaceSelector": {}, **_quotas(groups, cpu, cohortName=cohort), **spec}
    )


def cohort(name: str, *groups: Json, cpu: Quota | None = None, parent: str = "", **spec: Any) -> Json:
    return _object("Cohort", name, "", {**_quotas(groups, cpu, parentName=parent), **spec})


def local_queue(name: str, cluster_queue: str = "", *, namespace: str = "default", **spec: Any) -> Json:
    return _object("LocalQueue", name, namespace, {"clusterQueue": cluster_queue or name, **spec})


def admission_check(name: str, controller: str = "example.com/check") -> Json:
    return _object("AdmissionCheck", name, "", {"controllerName": controller})


def priority_class(name: str, value: int) -> Json:
    return {
        "apiVersion": API_VERSION,
        "kind": "WorkloadPriorityClass",
        "metadata": {"name": name},
        "value": value,
    }


def pod_set(
    name: str = "main", count: int = 1, requests: Mapping[str, Quantity] = {"cpu": 1}, **spec: Any
) -> Json:
    """Other keywords go into the pod spec as they are."""
    container = {
        "name": "main",
        "image": "pause",
        "resources": {"requests": {k: str(v) for k, v in requests.items()}},
    }
    template = {"spec": {"restartPolicy": "Never", "containers": [container], **spec}}
    return {"name": name, "count": count, "template": template}


def workload(
    name: str, queue: str, *pod_sets: Json, cpu: Quantity = 1, namespace: str = "default", **spec: Any
) -> Json:
    """Without pod sets it has one pod, of `cpu` cores."""
    sets = list(pod_sets) or [pod_set(requests={"cpu": cpu})]
    return _object("Workload", name, namespace, {"queueName": queue, "podSets": sets, **spec})


def _quotas(groups: tuple[Json, ...], cpu: Quota | None, **names: str) -> Json:
    listed = [*groups, *([] if cpu is None else [group(default={"cpu": cpu})])]
    return {key: value for key, value in {"resourceGroups": listed, **names}.items() if value}


def _quota(resource: str, quota: Quota) -> Json:
    amounts = zip(
        ("nominalQuota", "borrowingLimit", "lendingLimit"),
        quota if isinstance(quota, tuple) else [quota],
        strict=False,
    )
    return {"name": resource, **{key: str(amount) for key, amount in amounts if amount is not None}}


def _object(kind: str, name: str, namespace: str, spec: Json) -> Json:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
