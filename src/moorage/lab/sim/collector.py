"""A stand-in for Kubernetes' garbage collector: it deletes an object once all its owners are gone."""

from collections.abc import Callable
from functools import partial

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.store import Store
from moorage.model.commands import Json


class GarbageCollector:
    def __init__(self, store: Store, clock: Clock, lag: Callable[[], float] = lambda: 0.05) -> None:
        """It must be made before any object that may become an owner."""
        self._store = store
        self._clock = clock
        self._lag = lag
        self._alive: set[str] = set()
        # By the owner's UID and then their own.
        self._dependents: dict[str, dict[str, Json]] = {}
        store.listeners.append(self._changed)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        if new is not None:
            self._alive.add(new["metadata"]["uid"])
            for owner in _owners(new):
                self._dependents.setdefault(owner, {})[new["metadata"]["uid"]] = new
            suspects = [new] if self._is_garbage(new) else []
        else:
            assert old is not None
            self._alive.discard(old["metadata"]["uid"])
            suspects = list(self._dependents.pop(old["metadata"]["uid"], {}).values())
        for each in suspects:
            self._clock.after(self._lag(), partial(self._collect, each))

    def _collect(self, seen: Json) -> None:
        if (obj := self._store.latest(seen)) and self._is_garbage(obj):
            self._store.delete(obj, None)

    def _is_garbage(self, obj: Json) -> bool:
        owners = _owners(obj)
        return bool(owners) and self._alive.isdisjoint(owners) and "deletionTimestamp" not in obj["metadata"]


def owned_by(owner: Json) -> Json:
    """Return the part of an object's metadata that makes it go with its owner."""
    meta = owner["metadata"]
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": meta["name"],
        "uid": meta["uid"],
    }
    return {"ownerReferences": [reference | {"controller": True}]}


def _owners(obj: Json) -> list[str]:
    return [each["uid"] for each in obj["metadata"].get("ownerReferences", ())]
