"""A stand-in for Kubernetes' StatefulSet controller, with the policy `Parallel`."""

from functools import partial

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.collector import owned_by
from moorage.lab.sim.store import Key, Store, has_ended, key_of, merge
from moorage.model.commands import Json

_LAG_SECONDS = 0.05
_REVISION = "controller-revision-hash"


class StatefulSetController:
    """It replaces a pod that is gone or has ended, and every pod when the spec changes."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        store.listeners.append(self._changed)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        if kind == "StatefulSet" and new is not None:
            self._clock.after(_LAG_SECONDS, partial(self._sync, key_of(new)))
        elif kind == "Pod" and old is not None and (new is None or has_ended(new)):
            namespace, name = key_of(old)
            if (key := (namespace, name.rpartition("-")[0])) in self._store.objects("StatefulSet"):
                # The pause keeps a pod that its kubelet rejects from coming back in a tight loop.
                self._clock.after(1, partial(self._sync, key))

    def _sync(self, key: Key) -> None:
        store = self._store
        if (owner := store.objects("StatefulSet").get(key)) is None:
            return
        revision = str(owner["metadata"]["generation"])
        for number in range(owner["spec"]["replicas"]):
            name = f"{key[1]}-{number}"
            pod = store.objects("Pod").get((key[0], name))
            if pod is None:
                meta = {"name": name, "namespace": key[0], "labels": {_REVISION: revision}, **owned_by(owner)}
                store.create(
                    merge(owner["spec"]["template"], {"apiVersion": "v1", "kind": "Pod", "metadata": meta})
                )
            elif has_ended(pod) or pod["metadata"]["labels"].get(_REVISION) != revision:
                store.delete(pod, None)
