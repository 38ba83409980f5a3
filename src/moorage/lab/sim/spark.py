"""A stand-in for Spark's driver. It knows only the files in its pod, and shares no code with the operator."""

import json
import re
from functools import partial

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.collector import owned_by
from moorage.lab.sim.kubelet import Kubelet, mounted_files
from moorage.lab.sim.store import Store, has_ended, merge
from moorage.model.commands import Json

_K8S = "spark.kubernetes."
_DYNAMIC = "spark.dynamicAllocation."
_ROUND_SECONDS = 1.0
_MEBIBYTES = {"": 1, "m": 1, "g": 1024}


class Driver:
    def __init__(self, pod: Json, files: dict[str, str]) -> None:
        arguments = pod["spec"]["containers"][-1]["args"]
        self.pod = pod
        self.conf = conf = _properties(files[arguments[arguments.index("--properties-file") + 1]])
        path = conf.get(_K8S + "executor.podTemplateFile")
        self.template: Json = json.loads(files[path]) if path else {"metadata": {}, "spec": {}}
        self.least = self.most = self.wanted = int(conf.get("spark.executor.instances", 2))
        if conf.get(_DYNAMIC + "enabled") == "true":
            self.least = int(conf.get(_DYNAMIC + "minExecutors", 0))
            self.most = int(conf.get(_DYNAMIC + "maxExecutors", 2**31 - 1))
            starts = (conf.get(key, 0) for key in (_DYNAMIC + "initialExecutors", "spark.executor.instances"))
            self.wanted = max(self.least, *map(int, starts))
        self.initial = self.wanted
        self.executors: list[Json] = []


class SparkDrivers:
    """A running driver keeps up its number of executors. They end soon after it does."""

    def __init__(self, store: Store, clock: Clock, kubelet: Kubelet) -> None:
        self._store = store
        self._clock = clock
        self._kubelet = kubelet
        self._drivers: dict[str, Driver] = {}
        store.listeners.append(self._changed)

    def initial_executors(self, pod: Json) -> int:
        """Return how many a driver asked for when it started, which is none if it never did."""
        driver = self._drivers.get(pod["metadata"]["uid"])
        return driver.initial if driver else 0

    def scale(self, pod: Json, executors: int) -> None:
        """Let a driver want another number, as far as its dynamic allocation goes."""
        if driver := self._drivers.get(pod["metadata"]["uid"]):
            driver.wanted = max(driver.least, min(driver.most, executors))
            self._allocate(driver)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        pod = new or old
        if kind != "Pod" or pod is None:
            return
        meta = pod["metadata"]
        role, uid = meta.get("labels", {}).get("spark-role"), meta["uid"]
        if role == "executor":
            uid = meta["ownerReferences"][0]["uid"]
        elif role == "driver" and uid not in self._drivers and pod["status"]["phase"] == "Running":
            self._drivers[uid] = Driver(pod, mounted_files(self._store, pod) or {})
        if uid in self._drivers:
            self._clock.after(_ROUND_SECONDS, partial(self._allocate, self._drivers[uid]))

    def _allocate(self, driver: Driver) -> None:
        store, pod = self._store, self._store.latest(driver.pod)
        present = (store.latest(each) for each in driver.executors)
        live = [
            it for it in present if it and not has_ended(it) and "deletionTimestamp" not in it["metadata"]
        ]
        if pod is None or has_ended(pod):
            for each in live:
                self._kubelet.exit(each, 0)
        elif "deletionTimestamp" not in pod["metadata"]:
            for each in live[driver.wanted :]:
                store.delete(each, None)
            for _ in range(driver.wanted - len(live)):
                driver.executors.append(store.create(executor_of(driver, str(len(driver.executors) + 1))))


def executor_of(driver: Driver, number: str) -> Json:
    conf, app = driver.conf, driver.conf["spark.app.id"]

    def under(prefix: str) -> dict[str, str]:
        found = {
            key.removeprefix(_K8S + prefix): it for key, it in conf.items() if key.startswith(_K8S + prefix)
        }
        return {
            key: it.replace("{{APP_ID}}", app).replace("{{EXECUTOR_ID}}", number) for key, it in found.items()
        }

    own = {"spark-role": "executor", "spark-app-selector": app, "spark-exec-id": number}
    metadata = {
        # Spark's prefix is random, so a driver of the same name never meets these.
        "name": f"{app}-{driver.pod['metadata']['uid']}-exec-{number}",
        "namespace": driver.pod["metadata"]["namespace"],
        "labels": under("executor.label.") | own,
        "annotations": under("executor.annotation."),
        **owned_by(driver.pod),
    }
    first, *others = driver.template["spec"].get("containers") or [{"name": "spark-kubernetes-executor"}]
    cpu = conf.get(_K8S + "executor.request.cores") or conf.get("spark.executor.cores", "1")
    requests = {"cpu": cpu, "memory": f"{_executor_mebibytes(conf)}Mi"}
    spec = {
        "containers": [*others, merge(first, {"resources": {"requests": requests}})],
        "nodeSelector": under("node.selector.") | under("executor.node.selector."),
        "restartPolicy": "Never",
    }
    if scheduler := conf.get(_K8S + "executor.scheduler.name") or conf.get(_K8S + "scheduler.name"):
        spec["schedulerName"] = scheduler
    pod: Json = merge(
        driver.template, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    )
    return pod


def _executor_mebibytes(conf: dict[str, str]) -> int:
    def size(key: str, default: int) -> int:
        text = conf.get(f"spark.executor.{key}", str(default))
        return int(text.rstrip("mg")) * _MEBIBYTES[text.lstrip("0123456789")]

    heap = size("memory", 1024)
    factor = conf.get("spark.executor.memoryOverheadFactor") or conf.get(_K8S + "memoryOverheadFactor", "0.1")
    python = size("pyspark.memory", 0) if conf.get(_K8S + "resource.type") == "python" else 0
    return heap + size("memoryOverhead", max(384, int(float(factor) * heap))) + python


def _properties(text: str) -> dict[str, str]:
    """No key of ours needs an escape, and no value that we read has a control character."""
    pairs = (line.partition("=") for line in text.splitlines())
    return {key: re.sub(r"\\(.)", r"\1", value) for key, _, value in pairs}
