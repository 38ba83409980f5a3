"""`moorage run spark` as a process behind a proxy. Tests play the kubelet and Kueue by hand."""

import json
from contextlib import contextmanager

from moorage.lab import spark_manifests
from moorage.lab.proxy import FaultProxy
from moorage.model import kueue
from moorage.model.kinds import CONFIG_MAP, DISRUPTION_BUDGET, EVENT, POD
from moorage.model.kueue import WORKLOAD
from moorage.spark import api, blueprint
from moorage.spark.members import STATEFUL_SET
from moorage.spark.standalone import AUTOSCALER
from tests.fixtures import eventually
from tests.kueue_e2e.harness import KueueProcess, true

_MADE = (
    *(POD, CONFIG_MAP, STATEFUL_SET, AUTOSCALER, DISRUPTION_BUDGET),
    *(blueprint.SERVICE, blueprint.NETWORK_POLICY, blueprint.INGRESS, blueprint.VOLUME_CLAIM),
)


class SparkProcess(KueueProcess):
    component = "spark"


@contextmanager
def operating(plane, kube, folder, *options):
    """There is no garbage collector, so what the operator made is removed at the end."""
    try:
        with FaultProxy(plane) as proxy, SparkProcess(proxy, kube, folder, *options) as process:
            process.start()
            yield Lab(kube, proxy, process)
    finally:
        for kind in _MADE:
            kube.delete_many(kind, kube.list(kind, labels="spark.operator/name"))


class Lab:
    def __init__(self, kube, proxy, process):
        self.kube, self.proxy, self.process = kube, proxy, process

    def submit(self, manifest, **labels):
        manifest["metadata"].setdefault("labels", {}).update(_labels(labels))
        return Subject(self, self.kube.create(manifest))

    def app(self, name, conf=None, queue="", priority=None, **spec):
        labels = {"priority": priority} if priority else {}
        return self.submit(spark_manifests.application(name, conf or {}, queue=queue, **spec), **labels)

    def cluster(self, name, conf=None, **spec):
        return self.submit(spark_manifests.cluster(name, conf or {}, **spec))

    def rejected(self):
        """The requests that the API server refused for anything but a lost race."""
        return [(it.method, it.path, it.status) for it in self.proxy.requests if it.status in (400, 403, 422)]

    def crash(self):
        self.process.kill()
        self.proxy.heal()


class Subject:
    """One resource."""

    def __init__(self, lab, created):
        self._kube = lab.kube
        self.kind = api.APPLICATION if created["kind"] == "SparkApplication" else api.CLUSTER
        self.name, self.uid = created["metadata"]["name"], created["metadata"]["uid"]
        self.workload_name = f"{created['kind'].lower()}-{self.name}"

    def edit(self, **body):
        self._kube.patch(self.kind, self.name, body)

    def relabel(self, **labels):
        self.edit(metadata={"labels": _labels(labels)})

    def status(self):
        return self._kube.get(self.kind, self.name).get("status", {})

    def history(self):
        status = self.status()
        states = status.get("previousAttemptSummary", {}).get("stateTransitionHistory", {})
        states |= status.get("stateTransitionHistory", {})
        return [states[key] for key in sorted(states, key=int)]

    def states(self):
        return [each["currentStateSummary"] for each in self.history()]

    def reaches(self, state):
        """Wait until it has been in the state, and return that entry of its history."""
        __tracebackhide__ = True

        def reached():
            history = self.history()
            found = [each for each in history if each["currentStateSummary"] == state]
            assert found, history
            return found[-1]

        return eventually(reached, interval=0.02)

    def events(self, reason):
        """Each Event of this reason as many times as it happened."""
        found = self._kube.list(EVENT, fields=f"regarding.uid={self.uid},reason={reason}")
        assert all(each["reportingController"] == "spark-kubernetes-operator" for each in found)
        return [each["note"] for each in found for _ in range(each.get("series", {}).get("count", 1))]

    def workload(self):
        return eventually(lambda: self._kube.get(WORKLOAD, self.workload_name), interval=0.02)

    def has_workload(self):
        return bool(self._kube.list(WORKLOAD, fields=f"metadata.name={self.workload_name}"))

    def declare(self, status=None, **reasons):
        """Make conditions of its Workload true."""
        kept = [
            it for it in self.workload().get("status", {}).get("conditions", ()) if it["type"] not in reasons
        ]
        status = {"conditions": [*kept, *(true(*each) for each in reasons.items())], **(status or {})}
        return self._kube.patch(WORKLOAD, self.workload_name, {"status": status}, subresource="status")

    def reserve(self, flavor="spot", **reasons):
        sets = [{"name": it["name"], "flavors": {"cpu": flavor}} for it in self.workload()["spec"]["podSets"]]
        admission = {"admission": {"clusterQueue": "team", "podSetAssignments": sets}}
        return self.declare(admission, QuotaReserved="QuotaReserved", **reasons)

    def admit(self, flavor="spot"):
        return self.reserve(flavor, Admitted="Admitted")

    def made(self, kind):
        label = "app" if self.kind is api.APPLICATION else "cluster"
        return self._kube.list(kind, labels=f"spark.operator/spark-{label}-name={self.name}")

    def heads(self):
        return self.made(POD if self.kind is api.APPLICATION else STATEFUL_SET)

    def pod_specs(self):
        """Of the driver and the executor template, or of both StatefulSets."""
        if self.kind is api.CLUSTER:
            return [each["spec"]["template"]["spec"] for each in self.heads()]
        texts = (each["data"].get("podspec-configmap-key") for each in self.made(CONFIG_MAP))
        return [each["spec"] for each in (*self.heads(), *map(json.loads, filter(None, texts)))]

    def report(self, phase="Running"):
        """Bind the driver, and write what its kubelet would."""
        (driver,) = eventually(self.heads, interval=0.02)
        name, running = driver["metadata"]["name"], phase == "Running"
        if not driver["spec"].get("nodeName"):
            self._kube.bind(name, "n1")
        state = {"running": {}} if running else {"terminated": {"exitCode": int(phase == "Failed")}}
        status = {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": str(running)}],
            "containerStatuses": [{"name": "spark-kubernetes-driver", "ready": running, "state": state}],
        }
        return self._kube.patch(POD, name, {"status": status}, subresource="status")


def _labels(labels):
    keys = {"queue": kueue.QUEUE_LABEL, "priority": kueue.PRIORITY_LABEL}
    return {keys[key]: value for key, value in labels.items()}
