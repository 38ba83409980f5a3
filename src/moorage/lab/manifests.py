"""Builders of valid manifests, so that a caller spells out only what matters to it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from moorage.model.commands import Json

Quantity = str | int


def pod(
    name: str,
    *,
    namespace: str = "default",
    cpu: Quantity | None = "1",
    memory: Quantity | None = None,
    extended: Mapping[str, Quantity] = {},
    queue: str = "",
    app: str = "",
    scheduler: str = "yunikorn",
    node: str = "",
    labels: Mapping[str, str] = {},
    annotations: Mapping[str, str] = {},
    **spec: Any,
) -> Json:
    """Other keywords go into the spec as they are, for example `nodeSelector={...}`."""
    resources = {"requests": _quantities({"cpu": cpu, "memory": memory, **extended})}
    if extended:
        # The API server wants a limit equal to the request for whatever cannot be overcommitted.
        resources["limits"] = _quantities(extended)
    labels = {**_present(queue=queue, applicationId=app), **labels}
    return {
        **_head("Pod", name, namespace, labels, annotations),
        "spec": {
            "schedulerName": scheduler,
            "restartPolicy": "Never",
            "containers": [{"name": "main", "image": "pause", "resources": resources}],
            **_present(nodeName=node),
            **spec,
        },
    }


def task_group(
    name: str, members: int, *, cpu: Quantity | None = "1", memory: Quantity | None = None, **fields: Any
) -> Json:
    """Other keywords go in as they are, for example `nodeSelector={...}`."""
    return {
        "name": name,
        "minMember": members,
        "minResource": _quantities({"cpu": cpu, "memory": memory}),
        **fields,
    }


def gang(*groups: Json, member_of: str = "", style: str = "", timeout: int = 0) -> dict[str, str]:
    """Return the annotations of a pod that declares these task groups, belongs to one, or both."""
    parameters = _present(gangSchedulingStyle=style, placeholderTimeoutInSeconds=timeout)
    annotations = {
        "task-groups": json.dumps(groups) if groups else "",
        "task-group-name": member_of,
        "schedulingPolicyParameters": " ".join(f"{name}={value}" for name, value in parameters.items()),
    }
    return {f"yunikorn.apache.org/{name}": value for name, value in annotations.items() if value}


def node(
    name: str,
    *,
    cpu: Quantity = "4",
    memory: Quantity = "16Gi",
    pods: int = 110,
    extended: Mapping[str, Quantity] = {},
    labels: Mapping[str, str] = {},
    annotations: Mapping[str, str] = {},
    **spec: Any,
) -> Json:
    """A Ready node. Other keywords go into the spec as they are, for example `taints=[...]`."""
    room = _quantities({"cpu": cpu, "memory": memory, "pods": pods, **extended})
    return {
        **_head("Node", name, "", {"kubernetes.io/hostname": name, **labels}, annotations),
        "spec": spec,
        "status": {
            "capacity": room,
            "allocatable": dict(room),
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    }


def term(key: str, selects: Mapping[str, str] | None, **fields: Any) -> Json:
    """A pod affinity term. Other keywords go in as they are."""
    selector = {} if selects is None else {"labelSelector": _present(matchLabels=dict(selects))}
    return {"topologyKey": key, **selector, **fields}


def affinity(near: Sequence[Json] = (), apart: Sequence[Json] = ()) -> Json:
    """A term with a `weight` is a preference."""

    def side(terms: Sequence[Json]) -> Json:
        preferred = [
            {
                "weight": each["weight"],
                "podAffinityTerm": {key: it for key, it in each.items() if key != "weight"},
            }
            for each in terms
            if "weight" in each
        ]
        return _present(
            requiredDuringSchedulingIgnoredDuringExecution=[each for each in terms if "weight" not in each],
            preferredDuringSchedulingIgnoredDuringExecution=preferred,
        )

    return _present(podAffinity=side(near), podAntiAffinity=side(apart))


def spread(key: str, selects: Mapping[str, str] | None, max_skew: int = 1, **fields: Any) -> Json:
    return term(key, selects, maxSkew=max_skew, **{"whenUnsatisfiable": "DoNotSchedule", **fields})


def namespace(name: str, *, labels: Mapping[str, str] = {}, annotations: Mapping[str, str] = {}) -> Json:
    return _head("Namespace", name, "", labels, annotations)


def config_map(name: str, data: Mapping[str, str], *, namespace: str = "default") -> Json:
    return {**_head("ConfigMap", name, namespace, {}, {}), "data": dict(data)}


def _head(
    kind: str, name: str, namespace: str, labels: Mapping[str, str], annotations: Mapping[str, str]
) -> Json:
    metadata = _present(name=name, namespace=namespace, labels=dict(labels), annotations=dict(annotations))
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata}


def _present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def _quantities(amounts: Mapping[str, Quantity | None]) -> dict[str, str]:
    return {name: str(amount) for name, amount in amounts.items() if amount is not None}
