"""Whether a pod's volumes let it onto a node. It knows the features that the simulated workloads use."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from moorage.lab import storage_manifests as storage
from moorage.lab.oracles.fitting import selects_node
from moorage.lab.oracles.objects import NodeTruth, PodTruth
from moorage.model.commands import Json

# By kind, namespace and name.
Objects = Mapping[tuple[str, str, str], Json]
KINDS = ("PersistentVolumeClaim", "PersistentVolume", "StorageClass", "CSINode")


def by_name(objects: Iterable[Json]) -> Objects:
    return {(it["kind"], it["metadata"].get("namespace", ""), it["metadata"]["name"]): it for it in objects}


def mounts_of(pod: PodTruth) -> list[Json]:
    return [it for it in pod.spec.get("volumes") or () if it.keys() & {"persistentVolumeClaim", "ephemeral"}]


def claims_of(pod: PodTruth, objects: Objects) -> Iterator[Json | None]:
    for volume in mounts_of(pod):
        name = volume.get("persistentVolumeClaim", {}).get("claimName") or f"{pod.name}-{volume['name']}"
        claim = objects.get(("PersistentVolumeClaim", pod.namespace, name))
        owners = [each["uid"] for each in claim["metadata"].get("ownerReferences", ())] if claim else []
        yield None if "ephemeral" in volume and pod.uid not in owners else claim


def is_hindered(pod: PodTruth, objects: Objects) -> bool:
    """Whether a claim keeps it from every node."""
    return any(
        claim is None or (claim["spec"].get("volumeName") and not _volume_of(claim, objects))
        for claim in claims_of(pod, objects)
    )


def unready(pod: PodTruth, objects: Objects) -> str:
    ready = all(claim and _volume_of(claim, objects) for claim in claims_of(pod, objects))
    return "" if ready else "a claim of its is not bound"


def objection(pod: PodTruth, node: NodeTruth, others: Sequence[PodTruth], objects: Objects) -> str:
    own = [claim for claim in claims_of(pod, objects) if claim]
    if not own:
        return ""
    theirs = [(other, claim) for other in others for claim in claims_of(other, objects) if claim]
    for claim in own:
        name = claim["metadata"]["name"]
        if not _reaches(claim, node, objects):
            return f"the claim {name} is out of reach"
        if "ReadWriteOncePod" in claim["spec"]["accessModes"] and any(it is claim for _, it in theirs):
            return f"the claim {name} is in use"
    attached = {id(it) for other, it in theirs if other.node == node.name and _is_csi(it, objects)}
    new = {id(claim) for claim in own if _is_csi(claim, objects)} - attached
    for driver in objects.get(("CSINode", "", node.name), {"spec": {"drivers": []}})["spec"]["drivers"]:
        if new and len(attached | new) > driver["allocatable"]["count"]:
            return "its attach limit is reached"
    return ""


def _volume_of(claim: Json, objects: Objects) -> Json | None:
    return objects.get(("PersistentVolume", "", claim["spec"].get("volumeName", "")))


def _class_of(claim: Json, objects: Objects) -> Json:
    return objects["StorageClass", "", claim["spec"]["storageClassName"]]


def _is_csi(claim: Json, objects: Objects) -> bool:
    return bool(_class_of(claim, objects)["provisioner"] == storage.DRIVER)


def _reaches(claim: Json, node: NodeTruth, objects: Objects) -> bool:
    def covers(volume: Json) -> bool:
        affinity = volume["spec"].get("nodeAffinity")
        return affinity is None or selects_node(affinity["required"], node)

    if volume := _volume_of(claim, objects):
        return covers(volume)
    if claim["metadata"].get("annotations", {}).get(storage.SELECTED_NODE, node.name) != node.name:
        return False
    if _is_csi(claim, objects):
        allowed = _class_of(claim, objects).get("allowedTopologies", [{"matchLabelExpressions": []}])
        return any(
            all(node.labels.get(each["key"]) in each["values"] for each in term["matchLabelExpressions"])
            for term in allowed
        )
    return any(
        each["spec"]["storageClassName"] == claim["spec"]["storageClassName"]
        and "claimRef" not in each["spec"]
        and covers(each)
        for (kind, _, _), each in objects.items()
        if kind == "PersistentVolume"
    )
