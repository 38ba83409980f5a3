"""Builders of valid storage manifests. A status is for the simulator: the API server drops it on creation."""

from collections.abc import Iterable, Mapping
from typing import Any

from moorage.model.commands import Json

DRIVER = "disks.example.com"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"

# The values that each node label may have.
Topology = Mapping[str, Iterable[str]]
_ANYWHERE: Topology = {}
_STORAGE = "storage.k8s.io/v1"


def storage_class(
    name: str, *, provisioner: str = DRIVER, immediate: bool = False, allowed: Topology = _ANYWHERE
) -> Json:
    terms = [{"key": key, "values": list(values)} for key, values in allowed.items()]
    return {
        **_head(_STORAGE, "StorageClass", name),
        "provisioner": provisioner,
        "volumeBindingMode": "Immediate" if immediate else "WaitForFirstConsumer",
        **({"allowedTopologies": [{"matchLabelExpressions": terms}]} if terms else {}),
    }


def claim(
    name: str,
    storage_class: str = "",
    *,
    namespace: str = "default",
    size: str = "1Gi",
    modes: Iterable[str] = ("ReadWriteOnce",),
    bound_to: str = "",
    annotations: Mapping[str, str] = {},
    **spec: Any,
) -> Json:
    """Other keywords go into the spec as they are, for example `selector={...}`."""
    annotations = {**annotations, **({BIND_COMPLETED: "yes"} if bound_to else {})}
    return {
        **_head("v1", "PersistentVolumeClaim", name, namespace=namespace, annotations=annotations),
        "spec": {
            "storageClassName": storage_class,
            "accessModes": list(modes),
            "resources": {"requests": {"storage": size}},
            **({"volumeName": bound_to} if bound_to else {}),
            **spec,
        },
        "status": {"phase": "Bound" if bound_to else "Pending"},
    }


def volume(
    name: str,
    storage_class: str = "",
    *,
    size: str = "1Gi",
    modes: Iterable[str] = ("ReadWriteOnce",),
    reach: Topology = _ANYWHERE,
    claim: str = "",
    namespace: str = "default",
    source: Json | None = None,
    labels: Mapping[str, str] = {},
    annotations: Mapping[str, str] = {},
    **spec: Any,
) -> Json:
    """A CSI volume, unless it has another `source`. `claim` and `namespace` set it aside for one claim."""
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": _among(reach)}]}}
    return {
        **_head("v1", "PersistentVolume", name, labels=dict(labels), annotations=dict(annotations)),
        "spec": {
            "storageClassName": storage_class,
            "accessModes": list(modes),
            "capacity": {"storage": size},
            **(source or {"csi": {"driver": DRIVER, "volumeHandle": name}}),
            **({"nodeAffinity": affinity} if reach else {}),
            **({"claimRef": {"namespace": namespace, "name": claim}} if claim else {}),
            **spec,
        },
        "status": {"phase": "Available"},
    }


def local_volume(name: str, storage_class: str, node: str, **fields: Any) -> Json:
    source = {"local": {"path": f"/mnt/{name}"}}
    return volume(name, storage_class, reach={HOSTNAME: [node]}, source=source, **fields)


def csi_node(node: str, limits: Mapping[str, int | None] = {}, *, migrated: Iterable[str] = ()) -> Json:
    """`limits` is by driver, and `migrated` names in-tree plugins."""
    drivers = [
        {"name": driver, "nodeID": node, **({} if count is None else {"allocatable": {"count": count}})}
        for driver, count in limits.items()
    ]
    plugins = ",".join(migrated)
    annotations = {"storage.alpha.kubernetes.io/migrated-plugins": plugins} if plugins else {}
    return {**_head(_STORAGE, "CSINode", node, annotations=annotations), "spec": {"drivers": drivers}}


def csi_driver(name: str = DRIVER, *, storage_capacity: bool = True) -> Json:
    return {**_head(_STORAGE, "CSIDriver", name), "spec": {"storageCapacity": storage_capacity}}


def capacity(
    name: str,
    storage_class: str,
    size: str,
    *,
    reach: Topology = _ANYWHERE,
    namespace: str = "default",
    **fields: Any,
) -> Json:
    return {
        **_head(_STORAGE, "CSIStorageCapacity", name, namespace=namespace),
        "storageClassName": storage_class,
        "capacity": size,
        "nodeTopology": {"matchExpressions": _among(reach)},
        **fields,
    }


def attachment(name: str, volume: str, node: str, *, driver: str = DRIVER) -> Json:
    spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": volume}}
    return {**_head(_STORAGE, "VolumeAttachment", name), "spec": spec}


def mounts(*claims: str) -> list[Json]:
    """Return a pod's `volumes`."""
    return [
        {"name": f"volume-{number}", "persistentVolumeClaim": {"claimName": name}}
        for number, name in enumerate(claims)
    ]


def ephemeral(name: str, storage_class: str, **fields: Any) -> Json:
    """Return one of a pod's `volumes`. The keywords are those of `claim`."""
    template = {"spec": claim(name, storage_class, **fields)["spec"]}
    return {"name": name, "ephemeral": {"volumeClaimTemplate": template}}


def _among(topology: Topology) -> list[Json]:
    return [{"key": key, "operator": "In", "values": list(values)} for key, values in topology.items()]


def _head(api_version: str, kind: str, name: str, **metadata: Any) -> Json:
    given = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **given}}
