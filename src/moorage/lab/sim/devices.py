"""A stand-in for Kubernetes' resource claim controller.

It makes claims from templates, reserves them for bound pods, and releases those of pods that are done.
"""

from collections.abc import Callable, Iterator
from functools import partial

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.store import Store, has_ended, key_of
from moorage.model.commands import Json
from moorage.model.devices import API_VERSION, FINALIZER, MAX_CONSUMERS

_CLAIM, _TEMPLATE = "ResourceClaim", "ResourceClaimTemplate"


class ClaimController:
    def __init__(self, store: Store, clock: Clock, lag: Callable[[], float] = lambda: 0.01) -> None:
        self._store = store
        self._clock = clock
        self._lag = lag
        store.listeners.append(self._changed)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        obj = new or old
        assert obj is not None
        if kind == "Pod" and obj["spec"].get("resourceClaims"):
            self._clock.after(self._lag(), partial(self._sync_pod, obj))
        elif kind == _CLAIM and new is not None:
            self._clock.after(self._lag(), partial(self._sync_claim, new))
        elif kind == _TEMPLATE and new is not None:
            for pod in self._store.objects("Pod").values():
                self._changed("Pod", pod, pod)

    def _sync_pod(self, seen: Json) -> None:
        pod = self._store.latest(seen)
        if pod is not None and not _is_done(pod) and "deletionTimestamp" not in pod["metadata"]:
            pod = self._make_claims(pod)
            for claim in self._claims_of(pod) if pod["spec"].get("nodeName") else ():
                self._reserve(claim, pod)
        for claim in self._claims_of(pod or seen):
            self._sync_claim(claim)

    def _make_claims(self, pod: Json) -> Json:
        namespace, name = key_of(pod)
        uid, made = pod["metadata"]["uid"], _generated(pod)
        for entry in pod["spec"]["resourceClaims"]:
            template = self._store.objects(_TEMPLATE).get((namespace, entry.get("resourceClaimTemplateName")))
            if template is None or (namespace, made.get(entry["name"])) in self._store.objects(_CLAIM):
                continue
            made[entry["name"]] = f"{name}-{entry['name']}-{uid}"
            owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid, "controller": True}
            metadata = {"name": made[entry["name"]], "namespace": namespace, "ownerReferences": [owner]}
            head = {"apiVersion": API_VERSION, "kind": _CLAIM, "metadata": metadata}
            self._store.create(head | {"spec": template["spec"]["spec"]})
        statuses = [{"name": entry, "resourceClaimName": claim} for entry, claim in made.items()]
        return self._store.patch(pod, {"status": {"resourceClaimStatuses": statuses or None}}, "status")

    def _claims_of(self, pod: Json) -> Iterator[Json]:
        made = _generated(pod)
        for entry in pod["spec"]["resourceClaims"]:
            name = entry.get("resourceClaimName") or made.get(entry["name"], "")
            if claim := self._store.objects(_CLAIM).get((key_of(pod)[0], name)):
                yield claim

    def _reserve(self, claim: Json, pod: Json) -> None:
        status = claim.get("status", {})
        consumers = status.get("reservedFor", [])
        entry = {"resource": "pods", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
        if "allocation" in status and entry not in consumers and len(consumers) < MAX_CONSUMERS:
            self._store.patch(claim, {"status": {"reservedFor": [*consumers, entry]}}, "status")

    def _sync_claim(self, seen: Json) -> None:
        claim = self._store.latest(seen)
        if claim is None:
            return
        meta, consumers = claim["metadata"], claim.get("status", {}).get("reservedFor", [])
        namespace, finalizers = meta["namespace"], meta.get("finalizers", ())
        staying = [each for each in consumers if each["resource"] != "pods" or self._lives(namespace, each)]
        if staying != consumers:
            self._store.patch(claim, {"status": {"reservedFor": staying or None}}, "status")
        if not staying and FINALIZER in finalizers and (consumers or "deletionTimestamp" in meta):
            self._store.patch(claim, {"status": {"allocation": None}}, "status")
            others = [each for each in finalizers if each != FINALIZER]
            self._store.patch(claim, {"metadata": {"finalizers": others or None}})
        owners = [each for each in meta.get("ownerReferences", ()) if each["kind"] == "Pod"]
        if not staying and owners and not self._lives(namespace, owners[0]) and self._store.latest(claim):
            self._store.delete(claim)

    def _lives(self, namespace: str, reference: Json) -> bool:
        pod = self._store.objects("Pod").get((namespace, reference["name"]))
        return pod is not None and pod["metadata"]["uid"] == reference["uid"] and not _is_done(pod)


def _is_done(pod: Json) -> bool:
    return has_ended(pod) or ("deletionTimestamp" in pod["metadata"] and not pod["spec"].get("nodeName"))


def _generated(pod: Json) -> dict[str, str]:
    statuses = pod["status"].get("resourceClaimStatuses", ())
    return {each["name"]: each.get("resourceClaimName", "") for each in statuses}
