"""The demo's two ClusterQueues: one always wants more than its quota, and the other takes its own back."""

import random

from moorage.lab import kueue_manifests
from moorage.lab.demo import JOB, NAMESPACE, OURS, job
from moorage.lab.kube import Kube
from moorage.lab.kubelet import RUN_SECONDS
from moorage.lab.manifests import pod
from moorage.model.commands import Json
from moorage.model.kueue import CLUSTER_QUEUE, GROUP, LOCAL_QUEUE, RESOURCE_FLAVOR

BORROWER, LENDER = "research", "production"
_MAX_CORES = 16
# A Job fills one queue's quota. So of the borrower's three, one borrows and one waits.
_UNFINISHED = {BORROWER: 3, LENDER: 1}
_CHANCE_PER_STEP = {BORROWER: 1.0, LENDER: 0.05}


def remove(kube: Kube) -> None:
    """Take away the queues of an earlier start. The Jobs go with the rest of the demo's."""
    for kind in (LOCAL_QUEUE, CLUSTER_QUEUE, RESOURCE_FLAVOR):
        kube.delete_many(kind, kube.list(kind, labels=OURS))


class KueueDemo:
    def __init__(self, kube: Kube, nodes: int, seed: int | None = None) -> None:
        self._kube = kube
        self._cores = min(nodes, _MAX_CORES)
        self._random = random.Random(seed)

    def install(self) -> None:
        """Ours are sized for an earlier number of nodes. One that the user made stays."""
        remove(self._kube)
        quota = kueue_manifests.group(demo={"cpu": self._cores, "memory": f"{self._cores}Gi"})
        reclaim = {"reclaimWithinCohort": "Any"}
        objects = [kueue_manifests.flavor("demo")]
        for name in _UNFINISHED:
            objects.append(kueue_manifests.cluster_queue(name, quota, cohort="demo", preemption=reclaim))
            objects.append(kueue_manifests.local_queue(name, namespace=NAMESPACE))
        for each in objects:
            each["metadata"]["labels"] = {OURS: "true"}
            self._kube.ensure(each)

    def step(self) -> None:
        for queue, most in _UNFINISHED.items():
            present = self._kube.list(JOB, NAMESPACE, labels=f"{OURS}={queue}")
            unfinished = sum("completionTime" not in each["status"] for each in present)
            room = unfinished < most and len(present) < 2 * most
            if room and self._random.random() < _CHANCE_PER_STEP[queue]:
                self._kube.ensure(self._job(queue))

    def _job(self, queue: str) -> Json:
        name = f"{queue}-{self._random.getrandbits(24):06x}"
        seconds = {RUN_SECONDS: str(self._random.randint(10, 20))}
        template = pod("", namespace="", cpu=1, memory="1Gi", app=name, annotations=seconds)
        labels = {OURS: queue, f"{GROUP}/queue-name": queue}
        return job(name, labels, self._cores, template, suspend=True)
