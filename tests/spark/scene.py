"""A simulated cluster with the Spark operator on it. Tests play the kubelet, Spark and Kueue by hand."""

import json

from moorage.lab import kueue_manifests, manifests, spark_manifests
from moorage.lab.sim.collector import GarbageCollector
from moorage.lab.sim.network import Fate, Network
from moorage.lab.sim.store import timestamp
from moorage.model.commands import Notify
from moorage.spark.controller import Operator
from moorage.spark.settings import Settings
from tests.simulated import Simulated

QUEUE = "kueue.x-k8s.io/queue-name"
PRIORITY = "kueue.x-k8s.io/priority-class"
SPOT = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}
LOST = Fate(arrives=None, status=0)
REPLY_LOST = Fate(status=500)
STARTUP = ["Submitted", "DriverRequested", "DriverStarted", "DriverReady"]


def refused(status):
    return Fate(arrives=None, status=status)


def restarting(policy, **config):
    return {"restartConfig": {"restartPolicy": policy, "restartBackoffMillis": 5000, **config}}


class Script(Network):
    """Gives the next requests of a verb and a kind the fates that a test has lined up."""

    def __init__(self):
        self.fates = {}

    def fate(self, request):
        waiting = self.fates.get((type(request).__name__, request.target.kind.name))
        return waiting.pop(0) if waiting else super().fate(request)


class Scene(Simulated):
    """It has one resource, named `pi`, unless a test adds more."""

    def __init__(self, suspendable=True, **settings):
        super().__init__(Script())
        self.kind = "SparkApplication"
        self._suspendable = suspendable
        GarbageCollector(self.store, self.clock)
        self.add(manifests.namespace("default"))
        self.add(kueue_manifests.flavor("spot", nodeLabels={"pool": "spot"}, tolerations=[SPOT]))
        for name, value in (("low", 1), ("high", 9)):
            self.add(kueue_manifests.priority_class(name, value))
        self._launch(lambda: Operator(Settings(**settings)))

    # What happens.

    def fail(self, verb, kind, *fates):
        self.network.fates[verb, kind] = list(fates)
        return self

    def add(self, obj):
        return self.store.create(obj)

    def submit(self, manifest, labels=None, **metadata):
        self.kind = manifest["kind"]
        manifest["metadata"]["labels"] |= labels or {}
        manifest["metadata"] |= metadata
        if self._suspendable:
            manifest["spec"].setdefault("suspend", False)
        self.add(manifest)
        return self.run()

    def app(self, conf=None, labels=None, tolerations=None, **spec):
        spec |= {"applicationTolerations": tolerations} if tolerations else {}
        return self.submit(spark_manifests.application("pi", conf or {}, **spec), labels)

    def cluster(self, conf=None, **spec):
        return self.submit(spark_manifests.cluster("pi", conf or {}, **spec))

    def edit(self, obj=None, **body):
        self.store.patch(obj or self.resource, body, "status" if "status" in body else "")
        return self.run()

    def relabel(self, **labels):
        keys = {"queue": QUEUE, "priority": PRIORITY}
        return self.edit(metadata={"labels": {keys[key]: value for key, value in labels.items()}})

    def delete(self, obj):
        self.store.delete(obj)
        return self.run()

    def report(self, pod=None, phase="Running", ready=True, exit_code=None, **status):
        """Bind a pod, the driver by default, and write what its kubelet would."""
        pod = self.store.current(pod or self.driver)
        if not pod["spec"].get("nodeName"):
            self.store.bind(pod, "n1")
        state = {"running": {}} if exit_code is None else {"terminated": {"exitCode": exit_code}}
        shown = {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": str(ready), "lastProbeTime": None}],
            "containerStatuses": [{"name": "spark-kubernetes-driver", "ready": ready, "state": state}],
        }
        return self.edit(pod, status=shown | status)

    def exit(self, code, **status):
        return self.report(None, "Failed" if code else "Succeeded", False, code, **status)

    def child(self, parent, role, ready=True):
        """A pod such as a driver or a StatefulSet makes."""
        meta = parent["metadata"]
        labels = meta["labels"] | {"spark-role": role}
        pod = manifests.pod(f"{role}-{len(self.commands)}-{len(self.all('Pod'))}", labels=labels)
        pod["metadata"]["ownerReferences"] = [
            {"kind": parent["kind"], "name": meta["name"], "uid": meta["uid"]}
        ]
        made = self.add(pod)
        self.report(made) if ready else self.run()
        return made

    def executors(self, count, ready=True):
        return [self.child(self.driver, "executor", ready) for _ in range(count)]

    def drain(self):
        """The kubelets let go of the pods that are being deleted, until none is left."""
        while leaving := [each for each in self.all("Pod") if "deletionTimestamp" in each["metadata"]]:
            for pod in leaving:
                self.store.delete(pod)
            self.run()
        return self

    def set_conditions(self, status=None, **conditions):
        """A reason makes a condition of the Workload true, and a reason with a message makes it false."""
        kept = [
            it for it in self.workload.get("status", {}).get("conditions", ()) if it["type"] not in conditions
        ]
        for name, cause in conditions.items():
            reason, message = (cause, "by hand") if isinstance(cause, str) else cause
            holds, since = str(isinstance(cause, str)), timestamp(self.clock.now)
            kept.append(
                {
                    "type": name,
                    "status": holds,
                    "reason": reason,
                    "message": message,
                    "lastTransitionTime": since,
                }
            )
        return self.edit(self.workload, status={"conditions": kept, **(status or {})})

    def reserve(self, flavor="spot", status=None, **conditions):
        sets = [{"name": it["name"], "flavors": {"cpu": flavor}} for it in self.workload["spec"]["podSets"]]
        admission = {"admission": {"clusterQueue": "team", "podSetAssignments": sets}, **(status or {})}
        return self.set_conditions(
            admission, QuotaReserved="QuotaReserved", Evicted=("Reset", ""), **conditions
        )

    def admit(self, flavor="spot", **status):
        return self.reserve(flavor, status, Admitted="Admitted")

    # What there is to see.

    def all(self, kind):
        return list(self.store.objects(kind).values())

    def names(self, kind):
        return sorted(each["metadata"]["name"] for each in self.all(kind))

    def get(self, kind, name):
        return self.store.get(kind, "default", name)

    @property
    def resource(self):
        return self.get(self.kind, "pi")

    @property
    def workload(self):
        (only,) = self.all("Workload")
        return only

    @property
    def driver(self):
        (only,) = (
            each for each in self.all("Pod") if each["metadata"]["labels"].get("spark-role") == "driver"
        )
        return only

    @property
    def executor_template(self):
        (only,) = (each["data"] for each in self.all("ConfigMap") if "podspec" in each["metadata"]["name"])
        return json.loads(only["podspec-configmap-key"])

    @property
    def state(self):
        return self.resource.get("status", {}).get("currentState", {}).get("currentStateSummary")

    @property
    def message(self):
        return self.resource["status"]["currentState"]["message"]

    @property
    def attempt(self):
        info = self.resource["status"]["currentAttemptSummary"]["attemptInfo"]
        names = ("id", "restartCounter", "failureRestartCounter", "schedulingFailureRestartCounter")
        return tuple(info[name] for name in names)

    def history(self, previous=False, field="currentStateSummary"):
        status = self.resource["status"]
        states = (status["previousAttemptSummary"] if previous else status)["stateTransitionHistory"]
        return [states[key].get(field) for key in sorted(states, key=int)]

    def condition(self, name):
        conditions = self.workload.get("status", {}).get("conditions", ())
        return next(((it["status"], it["reason"]) for it in conditions if it["type"] == name), None)

    def notices(self, reason):
        return [each.message for each in self.commands if isinstance(each, Notify) and each.reason == reason]

    def requests(self, verb, kind):
        return [it for it in self.commands if (type(it).__name__, it.target.kind.name) == (verb, kind)]


def placement(pod):
    return pod["spec"].get("nodeSelector"), pod["spec"].get("tolerations")


ON_SPOT = ({"pool": "spot"}, [SPOT])
NOWHERE = (None, None)
