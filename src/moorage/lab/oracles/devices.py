"""Whether a pod's resource claims let it onto a node. It knows counts of like devices, each on one node."""

from collections.abc import Iterable, Iterator

from moorage.lab.oracles.objects import NodeTruth, PodTruth
from moorage.lab.oracles.storage import Objects
from moorage.lab.oracles.verdicts import Violation
from moorage.model.commands import Json

KINDS = ("ResourceClaim", "ResourceSlice")

# A pool and a name.
Device = tuple[str, str]


def given_twice(claims: Iterable[Json]) -> Iterator[Violation]:
    holders: dict[Device, str] = {}
    for claim in claims:
        name = "ResourceClaim {namespace}/{name}".format(**claim["metadata"])
        for device in _devices_of(claim):
            if (other := holders.setdefault(device, name)) != name:
                yield Violation(f"{name} and {other} both have the device {'/'.join(device)}", (name, other))


def is_hindered(pod: PodTruth, objects: Objects) -> bool:
    return None in _claims_of(pod, objects)


def unready(pod: PodTruth, objects: Objects) -> str:
    for claim in _claims_of(pod, objects):
        users = (claim or {}).get("status", {}).get("reservedFor", ())
        if not (claim and _devices_of(claim) and any(each["uid"] == pod.uid for each in users)):
            return "a resource claim of its is not allocated and reserved for it"
    return ""


def objection(pod: PodTruth, node: NodeTruth, objects: Objects) -> str:
    claims = list(_claims_of(pod, objects))
    if not claims:
        return ""
    offered = {
        (each["spec"]["pool"]["name"], device["name"])
        for (kind, _, _), each in objects.items()
        if kind == "ResourceSlice" and each["spec"]["nodeName"] == node.name
        for device in each["spec"]["devices"]
    }
    taken = {device for (kind, _, _), it in objects.items() if kind == KINDS[0] for device in _devices_of(it)}
    needed = 0
    for claim in claims:
        if claim is None or not _devices_of(claim) <= offered:
            return "a resource claim of its is missing or out of reach"
        if not _devices_of(claim):
            needed += sum(each["exactly"]["count"] for each in claim["spec"]["devices"]["requests"])
    return "too few devices are free" if needed > len(offered - taken) else ""


def _claims_of(pod: PodTruth, objects: Objects) -> Iterator[Json | None]:
    made = {each["name"]: each["resourceClaimName"] for each in pod.status.get("resourceClaimStatuses", ())}
    for each in pod.spec.get("resourceClaims") or ():
        name = each.get("resourceClaimName") or made.get(each["name"], "")
        yield objects.get(("ResourceClaim", pod.namespace, name))


def _devices_of(claim: Json) -> set[Device]:
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", ())
    return {(each["pool"], each["device"]) for each in results}
