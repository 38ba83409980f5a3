"""Spark on simulated nodes: the demo's applications, and the executors that their drivers would create."""

import random
from collections import Counter

from moorage.lab import kueue_manifests, spark_manifests
from moorage.lab.demo import NAMESPACE, OURS
from moorage.lab.kube import Kube, KubeError
from moorage.lab.kubelet import RUN_SECONDS, SIMULATED
from moorage.lab.sim.kubelet import mounted_files
from moorage.lab.sim.spark import Driver, executor_of
from moorage.lab.sim.store import Store, has_ended, key_of
from moorage.model.commands import Json
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.spark import names
from moorage.spark.api import APPLICATION

QUEUE = "spark"
# The quota takes one, so the other shows what waiting looks like.
_APPLICATIONS = 2
_CONF = {
    "spark.executor.instances": "2",
    "spark.kubernetes.scheduler.name": "yunikorn",
    "spark.kubernetes.driver.label.queue": "root.etl",
    "spark.kubernetes.executor.label.queue": "root.etl",
    f"spark.kubernetes.driver.annotation.{RUN_SECONDS}": "15",
}


def remove(kube: Kube) -> None:
    kube.delete_many(APPLICATION, kube.list(APPLICATION, NAMESPACE, labels=OURS))


def summary(kube: Kube) -> str:
    statuses = (each.get("status", {}).get("currentState", {}) for each in kube.list(APPLICATION))
    counts = Counter(each.get("currentStateSummary", "Submitted") for each in statuses)
    listed = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
    return f"Spark applications: {listed}." if counts else ""


class SparkDemo:
    def __init__(self, kube: Kube, seed: int | None = None) -> None:
        self._kube = kube
        self._random = random.Random(seed)

    def install(self) -> None:
        """It uses the flavor of Kueue's demo, which also removes these queues."""
        quota = kueue_manifests.group(demo={"cpu": 3, "memory": "6Gi"})
        for each in (
            kueue_manifests.cluster_queue(QUEUE, quota),
            kueue_manifests.local_queue(QUEUE, namespace=NAMESPACE),
        ):
            each["metadata"]["labels"] = {OURS: "true"}
            self._kube.ensure(each)

    def step(self) -> None:
        if len(self._kube.list(APPLICATION, NAMESPACE, labels=OURS)) < _APPLICATIONS:
            name, brief = f"pi-{self._random.getrandbits(24):06x}", {"ttlAfterStopMillis": 3000}
            app = spark_manifests.application(
                name, _CONF, queue=QUEUE, namespace=NAMESPACE, applicationTolerations=brief
            )
            app["metadata"]["labels"][OURS] = "true"
            self._kube.ensure(app)


class Drivers:
    """No container runs on a simulated node, so this gives each driver there its initial executors."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._served: set[str] = set()

    def step(self) -> None:
        pods = self._kube.list(POD, labels=names.APP_NAME)
        drivers = [each for each in pods if each["metadata"]["labels"].get(names.ROLE) == names.DRIVER]
        ended = {each["metadata"]["uid"] for each in drivers if has_ended(each)}
        self._kube.delete_many(POD, [each for each in pods if ended & _owners(each)])
        self._served &= {each["metadata"]["uid"] for each in drivers}
        for pod in drivers:
            if pod["status"]["phase"] == "Running" and pod["metadata"]["uid"] not in self._served:
                self._serve(pod)

    def _serve(self, pod: Json) -> None:
        kube, meta = self._kube, pod["metadata"]
        store = Store(lambda: 0)
        store.objects("ConfigMap").update(
            (key_of(each), each) for each in kube.list(CONFIG_MAP, meta["namespace"])
        )
        # A real kubelet would not have started it without them.
        if (files := mounted_files(store, pod)) is None:
            return
        self._served.add(meta["uid"])
        if kube.get(NODE, pod["spec"]["nodeName"])["metadata"].get("labels", {}).get(SIMULATED) != "true":
            return
        try:
            driver = Driver(pod | {"apiVersion": "v1", "kind": "Pod"}, files)
            executors = [executor_of(driver, str(number + 1)) for number in range(min(driver.initial, 1000))]
        except (LookupError, ValueError) as error:
            raise KubeError(
                f"driver {meta['name']}", 0, f"its settings are beyond the simulation: {error}"
            ) from None
        for each in executors:
            for container in each["spec"]["containers"]:
                container.setdefault("image", pod["spec"]["containers"][-1]["image"])
        kube.each(kube.ensure, executors)


def _owners(pod: Json) -> set[str]:
    return {each["uid"] for each in pod["metadata"].get("ownerReferences", ())}
