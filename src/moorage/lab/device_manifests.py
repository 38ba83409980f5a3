"""Builders of valid manifests for Dynamic Resource Allocation."""

from collections.abc import Mapping
from typing import Any

from moorage.model.commands import Json
from moorage.model.devices import API_VERSION

DRIVER = "gpu.example.com"


def device_class(name: str = "gpu", *selectors: str, **spec: Any) -> Json:
    """With no selector it takes every device."""
    return _head("DeviceClass", name) | {"spec": _selectors(selectors) | spec}


def device(
    name: str, attributes: Mapping[str, Any] = {}, capacity: Mapping[str, str] = {}, **fields: Any
) -> Json:
    """An attribute is a bool, an int, a string, or spelled out as `{"version": "1.2.3"}`."""
    types = {bool: "bool", int: "int", str: "string"}
    parts = {
        "attributes": {k: v if isinstance(v, dict) else {types[type(v)]: v} for k, v in attributes.items()},
        "capacity": {key: {"value": value} for key, value in capacity.items()},
    }
    return {"name": name, **{key: part for key, part in parts.items() if part}, **fields}


def resource_slice(
    name: str,
    *devices: Json,
    node: str = "",
    driver: str = DRIVER,
    pool: str = "",
    generation: int = 1,
    slices: int = 1,
    **spec: Any,
) -> Json:
    """With neither `node` nor `nodeSelector=`, every node reaches it. The pool is named after the slice."""
    reach = {"nodeName": node} if node else {} if "nodeSelector" in spec else {"allNodes": True}
    member_of = {"name": pool or name, "generation": generation, "resourceSliceCount": slices}
    body = {"driver": driver, "pool": member_of, "devices": list(devices), **reach, **spec}
    return _head("ResourceSlice", name) | {"spec": body}


def request(
    name: str = "gpu", *selectors: str, count: int | None = 1, of: str = "gpu", **fields: Any
) -> Json:
    """A `count` of None asks for all that match. `of` is the class."""
    amount = {"allocationMode": "All"} if count is None else {"allocationMode": "ExactCount", "count": count}
    return {"name": name, "exactly": {"deviceClassName": of, **amount, **_selectors(selectors), **fields}}


def first_available(name: str, *requests: Json) -> Json:
    return {"name": name, "firstAvailable": [{"name": each["name"], **each["exactly"]} for each in requests]}


def claim(name: str, *requests: Json, namespace: str = "default", **devices: Any) -> Json:
    """By default it asks for one `gpu`. Other keywords are `constraints` and `config`."""
    spec = {"devices": {"requests": list(requests or [request()]), **devices}}
    return _head("ResourceClaim", name, namespace) | {"spec": spec}


def claim_template(name: str, *requests: Json, namespace: str = "default", **devices: Any) -> Json:
    spec = claim(name, *requests, **devices)["spec"]
    return _head("ResourceClaimTemplate", name, namespace) | {"spec": {"spec": spec}}


def using(*claims: str, templates: tuple[str, ...] = ()) -> Json:
    """Return the keywords that give `manifests.pod` these claims, and one from each template."""
    sources = [{"resourceClaimName": name} for name in claims]
    sources += [{"resourceClaimTemplateName": name} for name in templates]
    return {"resourceClaims": [{"name": f"c{number}", **each} for number, each in enumerate(sources)]}


def _selectors(expressions: tuple[str, ...]) -> Json:
    return {"selectors": [{"cel": {"expression": each}} for each in expressions]} if expressions else {}


def _head(kind: str, name: str, namespace: str = "") -> Json:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata}
