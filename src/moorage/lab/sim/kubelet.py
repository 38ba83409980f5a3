"""A stand-in for the kubelets, as far as a pod's status shows them."""

from collections.abc import Callable
from functools import partial

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.store import Store, has_ended, timestamp
from moorage.model.commands import Json


class Kubelet:
    """A pod starts once the ConfigMaps that it mounts exist, turns ready later, and runs until `exit`."""

    def __init__(self, store: Store, clock: Clock, lag: Callable[[], float] = lambda: 0.1) -> None:
        self._store = store
        self._clock = clock
        self._lag = lag
        self._unmounted: dict[str, Json] = {}
        store.listeners.append(self._mount)

    def attend(self) -> None:
        """From now on, start every pod that is bound, and stop every one that is deleted."""
        self._store.listeners.append(self._changed)

    def start(self, seen: Json) -> None:
        if (pod := self._live(seen)) is None:
            return
        if mounted_files(self._store, pod) is None:
            self._unmounted[pod["metadata"]["uid"]] = pod
            self._report(pod, {"waiting": {"reason": "ContainerCreating"}})
        else:
            self._report(pod, {"running": {}}, phase="Running", startTime=timestamp(self._clock.now))
            self._clock.after(self._lag(), partial(self._turn_ready, pod))

    def exit(self, seen: Json, code: int, reason: str | None = None) -> None:
        """`reason` is the pod's, such as `Evicted`. A pod that is not running stays as it is."""
        if (pod := self._live(seen)) and pod["status"]["phase"] == "Running":
            phase = "Failed" if code else "Succeeded"
            self._report(pod, {"terminated": {"exitCode": code}}, phase=phase, reason=reason)

    def _turn_ready(self, seen: Json) -> None:
        if pod := self._live(seen):
            self._report(pod, {"running": {}}, ready=True)

    def _live(self, seen: Json) -> Json | None:
        pod = self._store.latest(seen)
        return pod if pod and not has_ended(pod) and "deletionTimestamp" not in pod["metadata"] else None

    def _report(self, pod: Json, state: Json, *, ready: bool = False, **status: str | None) -> None:
        containers = [
            {"name": it["name"], "ready": ready, "state": state} for it in pod["spec"]["containers"]
        ]
        shown = {"conditions": [{"type": "Ready", "status": str(ready)}], "containerStatuses": containers}
        self._store.patch(pod, {"status": shown | status}, "status", strategic=True)

    def _mount(self, kind: str, old: Json | None, new: Json | None) -> None:
        if kind == "ConfigMap" and old is None:
            for pod in self._unmounted.values():
                self._clock.after(self._lag(), partial(self.start, pod))
            self._unmounted.clear()

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        if kind != "Pod" or new is None or not new["spec"].get("nodeName"):
            return
        if old is None or not old["spec"].get("nodeName"):
            self._clock.after(self._lag(), partial(self.start, new))
        elif "deletionTimestamp" in new["metadata"]:
            self._clock.after(self._lag(), partial(self._stop, new))

    def _stop(self, seen: Json) -> None:
        if pod := self._store.latest(seen):
            self._store.delete(pod)


def mounted_files(store: Store, pod: Json) -> dict[str, str] | None:
    """Return by path what ConfigMaps give a pod's containers, or None if one of them is missing."""
    volumes: dict[str, dict[str, str]] = {}
    for volume in pod["spec"].get("volumes", ()):
        if source := volume.get("configMap"):
            found = store.objects("ConfigMap").get((pod["metadata"]["namespace"], source["name"]))
            if found is None:
                return None
            data = found.get("data", {})
            chosen = {each["path"]: data[each["key"]] for each in source.get("items", ())}
            volumes[volume["name"]] = chosen or data
    return {
        f"{mount['mountPath']}/{path}": text
        for container in pod["spec"]["containers"]
        for mount in container.get("volumeMounts", ())
        for path, text in volumes.get(mount["name"], {}).items()
    }
