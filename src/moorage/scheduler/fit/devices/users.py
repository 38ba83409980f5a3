"""The pods that wait with claims, and which claims those are."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from moorage.model.devices import Consumer, ResourceClaim
from moorage.model.objects import Pod
from moorage.scheduler.fit.devices.claims import Key
from moorage.scheduler.fit.devices.waiting import HinderedError, WaitingForDevices
from moorage.scheduler.refusals import UNSCHEDULABLE, NoRequiredNode, Unsupported


class User(Struct, frozen=True):
    consumer: Consumer
    # Its claims, and whether each was made from a template.
    claims: dict[Key, bool]
    # Why that is not all of them.
    lacking: WaitingForDevices | Unsupported | None
    # Its condition says that no node can take it.
    stuck: bool


def read_user(pod: Pod) -> User:
    meta = pod.metadata
    made = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses}
    claims: dict[Key, bool] = {}
    lacking: WaitingForDevices | Unsupported | None = None
    for entry in pod.spec.resource_claims:
        if entry.resource_claim_name:
            claims.setdefault((meta.namespace, entry.resource_claim_name), False)
        elif not entry.resource_claim_template_name:
            lacking = Unsupported(("a resource claim of an unknown kind",))
        elif entry.name not in made:
            why = f"no claim has been made from the template {entry.resource_claim_template_name} yet"
            lacking = lacking or WaitingForDevices(why, "Kubernetes has made it")
        # A status with no name says that no claim is needed.
        elif made[entry.name]:
            claims[meta.namespace, made[entry.name]] = True
    condition = pod.condition("PodScheduled")
    stuck = condition is not None and condition.reason in (UNSCHEDULABLE, NoRequiredNode.reason)
    return User(Consumer(resource="pods", name=meta.name, uid=meta.uid), claims, lacking, stuck)


def claims_of(user: User, known: Mapping[Key, ResourceClaim]) -> Iterator[ResourceClaim]:
    """Raise HinderedError on coming to one that the pod cannot use."""
    if user.lacking is not None:
        raise HinderedError(user.lacking)
    for key, generated in user.claims.items():
        claim = known.get(key)
        if claim is None:
            raise HinderedError(WaitingForDevices(f"claim {key[1]} does not exist", "the claim is created"))
        owners = claim.metadata.owner_references
        if claim.metadata.deletion_timestamp:
            problem = "is being deleted"
        elif generated and not any(each.controller and each.uid == user.consumer.uid for each in owners):
            problem = "was not made for this pod"
        else:
            yield claim
            continue
        raise HinderedError(WaitingForDevices(f"claim {key[1]} {problem}", "the claim is replaced"))


class Users:
    def __init__(self) -> None:
        self.by_uid: dict[str, User] = {}
        self._by_claim: dict[Key, dict[str, User]] = {}

    def of(self, key: Key) -> dict[str, User]:
        return self._by_claim.get(key, {})

    def set(self, uid: str, user: User | None) -> None:
        old = self.by_uid.pop(uid, None)
        for key in old.claims if old else ():
            del self._by_claim[key][uid]
            if not self._by_claim[key]:
                del self._by_claim[key]
        if user is not None:
            self.by_uid[uid] = user
            for key in user.claims:
                self._by_claim.setdefault(key, {})[uid] = user
