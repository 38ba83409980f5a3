"""A simulated cluster with the controller of jobs on it. Tests play the part of admission by hand."""

from moorage.kueue.jobs.controller import Jobs
from moorage.kueue.settings import Settings
from moorage.lab import kueue_manifests, manifests
from moorage.lab.sim.clock import Clock
from moorage.lab.sim.jobs import JobController
from moorage.lab.sim.process import Observer, Process
from moorage.lab.sim.store import Store, timestamp
from moorage.model.commands import Notify
from tests.kueue_webhook.reviews import hold_controllers_to_the_rules
from tests.simulated import Script

K = "kueue.x-k8s.io/"
SPOT = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}


def template(cpu=1, **spec):
    return kueue_manifests.pod_set(requests={"cpu": cpu}, **spec)["template"]


def manifest(kind, api_version, name, spec, queue="main", labels=None, **metadata):
    labels = ({K + "queue-name": queue} if queue else {}) | (labels or {})
    metadata = {"name": name, "labels": labels, **metadata}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def owner(obj):
    meta = obj["metadata"]
    reference = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": meta["name"]}
    return [{**reference, "uid": meta["uid"], "controller": True}]


class Scene(Observer):
    def __init__(self, **settings):
        self.clock = Clock()
        self.store = Store(lambda: self.clock.now)
        self.network = Script()
        self.commands = []
        self.store.listeners.append(self._validate)
        hold_controllers_to_the_rules(self.store)
        self.jobs = JobController(self.store, self.clock)
        self.add(manifests.namespace("default"))
        self.add(kueue_manifests.flavor("spot", nodeLabels={"pool": "spot"}, tolerations=[SPOT]))
        self.add(kueue_manifests.flavor("fixed", nodeLabels={"pool": "fixed"}))
        self.process = Process(lambda: Jobs(Settings(**settings)), self.store, self.clock, self.network)
        self.process.observers.append(self)
        self.run()

    def decided(self, commands):
        self.commands += commands

    def _validate(self, kind, old, new):
        """The API server's rules that the simulator lacks."""
        if not (old and new):
            return
        if kind == "Job" and old["spec"]["template"] != new["spec"]["template"]:
            assert old["spec"].get("suspend")
            assert "startTime" not in old.get("status", {})
            assert new["spec"]["template"]["metadata"]["labels"]["job-name"] == old["metadata"]["name"]
        if kind == "Workload" and old.get("status", {}).get("admission"):
            for field in ("queueName", "podSets"):
                assert old["spec"].get(field) == new["spec"].get(field)
            kinds = [each["spec"].get("priorityClassRef", {}).get("kind") for each in (old, new)]
            assert kinds[0] == kinds[1]

    def run(self, seconds=0.9):
        self.clock.run(seconds)
        return self

    def restart(self):
        self.run(2).process.start()
        return self.run()

    def add(self, obj):
        return self.store.create(obj)

    def job(self, name="a", queue="main", labels=None, metadata=None, pod=None, **spec):
        pod = pod or template()
        pod = pod | {"metadata": pod.get("metadata", {}) | {"labels": {"job-name": name}}}
        spec = {"suspend": True, "parallelism": 1, "template": pod, **spec}
        return self.add(manifest("Job", "batch/v1", name, spec, queue, labels, **(metadata or {})))

    def running_job(self, name="a", **fields):
        job = self.job(name, **fields)
        self.run().admit().run()
        return job

    def get(self, name="a", kind="Job"):
        return self.store.get(kind, "default", name)

    def edit(self, obj, **body):
        self.store.patch(obj, body, "status" if "status" in body else "")
        return self

    def all(self, kind="Workload"):
        return list(self.store.objects(kind).values())

    @property
    def workload(self):
        (only,) = self.all()
        return only

    def set_conditions(self, workload, status=None, **conditions):
        """A reason makes a condition true, and None makes it false."""
        kept = [it for it in workload.get("status", {}).get("conditions", ()) if it["type"] not in conditions]
        common = {"message": "by hand", "lastTransitionTime": timestamp(self.clock.now)}
        for name, reason in conditions.items():
            kept.append({"type": name, "status": str(bool(reason)), "reason": reason or "Reset", **common})
        return self.edit(workload, status={"conditions": kept, **(status or {})})

    def admit(self, flavor="spot", workload=None, admitted="Admitted", count=None, **status):
        workload = workload or self.workload
        assignments = [
            {"name": each["name"], "flavors": {"cpu": flavor}, "count": count or each["count"]}
            for each in workload["spec"]["podSets"]
        ]
        status["admission"] = {"clusterQueue": "team", "podSetAssignments": assignments}
        return self.set_conditions(
            workload, status, QuotaReserved="QuotaReserved", Admitted=admitted, Evicted=None
        )

    def evict(self, reason="Preempted"):
        return self.set_conditions(self.workload, Evicted=reason)

    def condition(self, name, workload=None):
        conditions = (workload or self.workload).get("status", {}).get("conditions", ())
        return next(((it["status"], it["reason"]) for it in conditions if it["type"] == name), None)

    def holds_quota(self):
        return "admission" in self.workload.get("status", {}) and not self.condition("Finished")

    def reclaimable(self):
        return {it["name"]: it["count"] for it in self.workload["status"].get("reclaimablePods", ())}

    def suspended(self, name="a"):
        return self.get(name)["spec"]["suspend"]

    def notices(self, reason):
        return [each.message for each in self.commands if isinstance(each, Notify) and each.reason == reason]

    def requests(self, kind=object):
        return [each for each in self.commands if isinstance(each, kind) and not isinstance(each, Notify)]
