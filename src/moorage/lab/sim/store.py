"""The simulated API server: objects, versions, preconditions and the few rules that controllers meet.

Objects are plain JSON and are never changed in place, so whoever holds one holds that version for good.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from moorage.model.commands import Bind, Create, Delete, Json, Patch, Read, Request

Key = tuple[str, str]
# Told the kind's name, the old version and the new one. Either version may be None.
Listener = Callable[[str, Json | None, Json | None], None]

_CLUSTER_SCOPED = (
    *("Namespace", "Node", "PriorityClass", "RuntimeClass"),
    *("CSIDriver", "CSINode", "PersistentVolume", "StorageClass", "VolumeAttachment"),
    *("DeviceClass", "ResourceSlice"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
    *("AdmissionCheck", "ClusterQueue", "Cohort", "ResourceFlavor", "WorkloadPriorityClass"),
)
_GATED = {"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}


class StoreError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Store:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._objects: dict[str, dict[Key, Json]] = {}
        self._version = 0
        self.listeners: list[Listener] = []
        # They see each version before it is stored, and refuse it with a StoreError, as a schema does.
        self.validators: list[Callable[[Json], None]] = []

    def objects(self, kind: str) -> dict[Key, Json]:
        return self._objects.setdefault(kind, {})

    def get(self, kind: str, namespace: str, name: str) -> Json:
        try:
            return self.objects(kind)[namespace, name]
        except KeyError:
            raise StoreError(404, f'{kind} "{name}" not found') from None

    def execute(self, request: Request) -> Json | None:
        """Carry out a controller's request, and return the object if the reply would hold it."""
        target = request.target
        if isinstance(request, Create):
            head = {"name": target.name, **({"namespace": target.namespace} if target.namespace else {})}
            return self.create(
                merge(
                    _as_sent(request.body),
                    {"apiVersion": target.kind.api_version, "kind": target.kind.name, "metadata": head},
                )
            )
        obj = self._checked(request)
        match request:
            case Bind():
                self.bind(obj, request.node, request.annotations)
            case Patch():
                return self.patch(
                    obj, _as_sent(request.body), request.subresource, strategic=request.strategic
                )
            case Delete():
                self.delete(obj, request.grace_seconds)
            case Read():
                return obj
        return None

    def create(self, manifest: Json) -> Json:
        kind, meta = manifest["kind"], dict(manifest["metadata"])
        if kind not in _CLUSTER_SCOPED:
            self.get("Namespace", "", meta.setdefault("namespace", "default"))
        if key_of({"metadata": meta}) in self.objects(kind):
            raise StoreError(409, f'{kind} "{meta["name"]}" already exists')
        meta["uid"] = f"uid-{self._version + 1}"
        meta.setdefault("creationTimestamp", timestamp(self._clock()))
        obj = {**manifest, "metadata": meta}
        if "/" in manifest.get("apiVersion", ""):
            meta["generation"] = 1
        if kind == "Pod":
            gated = {"conditions": [_GATED]} if obj["spec"].get("schedulingGates") else {}
            obj["status"] = {"phase": "Pending", **gated}
        return self._put(None, obj)

    def patch(self, obj: Json, body: Json, subresource: str = "", *, strategic: bool = False) -> Json:
        old = self.current(obj)
        parts = {key: part for key, part in body.items() if (key == "status") == (subresource == "status")}
        # The status of a built-in kind takes labels and annotations too, unlike a custom resource's.
        if subresource == "status" and old["kind"] in ("Pod", "Node"):
            parts["metadata"] = body.get("metadata", {})
        new: Json = merge(old, parts, strategic)
        new["metadata"] = {key: part for key, part in new["metadata"].items() if part != {}}
        added = set(new["metadata"].get("finalizers", ())).difference(old["metadata"].get("finalizers", ()))
        if added and "deletionTimestamp" in old["metadata"]:
            raise StoreError(422, "no new finalizers can be added if the object is being deleted")
        if "generation" in old["metadata"] and new.get("spec") != old.get("spec"):
            new["metadata"]["generation"] += 1
        if old["metadata"].get("finalizers") and _is_due(new):
            self._remove(old)
            return new
        # Metadata sent to a custom resource's status is dropped, but moves the version all the same.
        noted = subresource and merge(old["metadata"], body.get("metadata", {})) != old["metadata"]
        return old if new == old and not noted else self._put(old, new)

    def bind(self, pod: Json, node: str, annotations: dict[str, str] | None = None) -> None:
        old = self.current(pod)
        if old["spec"].get("nodeName"):
            raise StoreError(409, f'the pod is already assigned to node "{old["spec"]["nodeName"]}"')
        if old["spec"].get("schedulingGates") or "deletionTimestamp" in old["metadata"]:
            raise StoreError(409, "the pod is gated or being deleted")
        scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(self._clock())}
        others = [each for each in old["status"].get("conditions", ()) if each["type"] != "PodScheduled"]
        change = {
            "metadata": {"annotations": annotations} if annotations else {},
            "spec": {"nodeName": node},
            "status": {"conditions": [*others, scheduled]},
        }
        self._put(old, merge(old, change))

    def delete(self, obj: Json, grace_seconds: int | None = 0) -> None:
        """A running pod with a grace period stays until someone deletes it again with none."""
        old = self.current(obj)
        if old["kind"] == "Pod" and old["spec"].get("nodeName") and not has_ended(old):
            own = old["spec"].get("terminationGracePeriodSeconds", 30)
            if grace := own if grace_seconds is None else grace_seconds:
                self._terminate(old, grace, may_shorten=grace_seconds is not None)
                return
        meta = old["metadata"]
        if not meta.get("finalizers"):
            self._remove(old)
        elif meta.get("deletionGracePeriodSeconds") != 0:
            marks = {"deletionTimestamp": timestamp(self._clock()), "deletionGracePeriodSeconds": 0}
            if "generation" in meta and "deletionTimestamp" not in meta:
                marks["generation"] = meta["generation"] + 1
            self._put(old, merge(old, {"metadata": marks}))

    def current(self, obj: Json) -> Json:
        return self.get(obj["kind"], *key_of(obj))

    def latest(self, obj: Json) -> Json | None:
        """Return the object's present version, or None if it is gone, even if its name is in use."""
        found = self.objects(obj["kind"]).get(key_of(obj))
        return found if found and found["metadata"]["uid"] == obj["metadata"]["uid"] else None

    def _remove(self, old: Json) -> None:
        self._version += 1
        del self.objects(old["kind"])[key_of(old)]
        for listener in self.listeners:
            listener(old["kind"], old, None)

    def _terminate(self, pod: Json, grace: int, *, may_shorten: bool) -> None:
        meta, began = pod["metadata"], self._clock()
        if "deletionTimestamp" in meta:
            before = meta.get("deletionGracePeriodSeconds", 0)
            if not may_shorten or grace >= before:
                return
            began = datetime.fromisoformat(meta["deletionTimestamp"]).timestamp() - before
        change = {"deletionTimestamp": timestamp(began + grace), "deletionGracePeriodSeconds": grace}
        self._put(pod, merge(pod, {"metadata": change}))

    def _checked(self, request: Request) -> Json:
        target = request.target
        obj = self.get(target.kind.name, target.namespace, target.name)
        if isinstance(request, Read):
            return obj
        for field, expected in (("resourceVersion", target.resource_version), ("uid", target.uid)):
            if expected and obj["metadata"][field] != expected:
                # To the API server, a patch with another UID is an attempt to change the field.
                status = 422 if field == "uid" and isinstance(request, Patch) else 409
                raise StoreError(status, f"the object has been modified: its {field} is not {expected}")
        return obj

    def _put(self, old: Json | None, obj: Json) -> Json:
        for validate in self.validators:
            validate(obj)
        self._version += 1
        new = {**obj, "metadata": {**obj["metadata"], "resourceVersion": str(self._version)}}
        self.objects(new["kind"])[key_of(new)] = new
        for listener in self.listeners:
            listener(new["kind"], old, new)
        return new


def key_of(obj: Json) -> Key:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _as_sent(body: Json) -> Json:
    """Tuples, for one, arrive as lists."""
    return msgspec.json.decode(msgspec.json.encode(body), type=Json)


def _is_due(obj: Json) -> bool:
    """Whether it was deleted, and only finalizers kept it."""
    return obj["metadata"].get("deletionGracePeriodSeconds") == 0 and not obj["metadata"].get("finalizers")


def has_ended(pod: Json) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def timestamp(seconds: float) -> str:
    return _timestamp(int(seconds))


@lru_cache(maxsize=1024)
def _timestamp(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def merge(old: Any, patch: Any, strategic: bool = False) -> Any:
    """Apply a JSON merge patch. A strategic one also merges conditions by type."""
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        elif strategic and key == "conditions":
            by_type = {each["type"]: each for each in new.get(key, ())}
            by_type.update({each["type"]: merge(by_type.get(each["type"]), each) for each in value})
            new[key] = list(by_type.values())
        else:
            new[key] = merge(new.get(key), value, strategic)
    return new
