"""A simulated cluster with the real admission controller on it, for tests that read as sentences."""

from msgspec import to_builtins

from moorage.kueue.controller import Admission
from moorage.kueue.settings import Settings
from moorage.lab import kueue_manifests as k
from moorage.lab import manifests
from moorage.lab.sim.store import timestamp
from moorage.lab.sim.streams import decode
from moorage.model.commands import Notify
from moorage.model.kueue import Workload
from moorage.model.patches import difference
from moorage.model.workloads import released
from tests.kueue_webhook.reviews import hold_controllers_to_the_rules
from tests.simulated import Script, Simulated


class Cluster(Simulated):
    STEP_SECONDS = 1.0

    def __init__(self, *objects, **settings):
        """It has the flavor `default`, and each ClusterQueue gets a LocalQueue of the same name."""
        super().__init__(Script())
        hold_controllers_to_the_rules(self.store)
        self.add(manifests.namespace("default"), k.flavor(), *objects)
        self._launch(lambda: Admission(Settings(**settings)))

    # What happens to the cluster.

    def add(self, *objects):
        for obj in objects:
            self.store.create(obj)
            if obj["kind"] == "ClusterQueue":
                self.store.create(k.local_queue(obj["metadata"]["name"]))
        return self

    def submit(self, name, queue, *pod_sets, **fields):
        """Submit a Workload, and let a second pass, so that the next one is newer."""
        return self.add(k.workload(name, queue, *pod_sets, **fields)).run()

    def fill(self, queue, count, **fields):
        """Submit Workloads named after their queue, from 0 onwards."""
        for number in range(count):
            self.submit(f"{queue}{number}", queue, **fields)
        return self

    def churn(self, rounds):
        """Let every evicted job stop, again and again. Return who was evicted, in order."""
        evicted = []
        for _ in range(rounds):
            evicted += self.evicted()
            self.release().run(2)
        return evicted

    def get(self, name, kind="Workload"):
        return next(obj for (_, each), obj in self.store.objects(kind).items() if each == name)

    def patch(self, name, body, kind="Workload"):
        self.store.patch(self.get(name, kind), body, "status" if "status" in body else "", strategic=True)
        return self

    def delete(self, name, kind="Workload"):
        self.store.delete(self.get(name, kind))
        return self

    def set_condition(self, name, condition, holds=True, reason="Test", kind="Workload"):
        time = timestamp(self.clock.now)
        shown = {
            "type": condition,
            "status": str(holds),
            "reason": reason,
            "message": "",
            "lastTransitionTime": time,
        }
        return self.patch(name, {"status": {"conditions": [shown]}}, kind)

    def finish(self, name):
        return self.set_condition(name, "Finished", reason="Succeeded")

    def release(self, *names):
        """Do what a job's controller does once an evicted job has stopped. The default is all such jobs."""
        for name in names or self.evicted():
            workload = decode(self.get(name), Workload)
            change = difference(to_builtins(workload.status), to_builtins(released(workload, self.clock.now)))
            self.store.patch(self.get(name), {"status": change}, "status")
        return self

    def next_requests(self, kind, *fates):
        self.network.fates.setdefault(kind, []).extend(fates)

    # What can be seen of it.

    def condition(self, name, condition="QuotaReserved", kind="Workload"):
        conditions = self.get(name, kind).get("status", {}).get("conditions", ())
        return next((each for each in conditions if each["type"] == condition), {})

    def having(self, condition):
        """The unfinished Workloads for which a condition is true."""
        names = (name for _, name in self.store.objects("Workload"))
        live = (name for name in names if self.condition(name, "Finished").get("status") != "True")
        return sorted(name for name in live if self.condition(name, condition).get("status") == "True")

    def admitted(self):
        return self.having("Admitted")

    def evicted(self):
        """Those that are told to stop, and still have their quota."""
        return [name for name in self.having("Evicted") if name in self.having("QuotaReserved")]

    def status(self, name, kind="Workload"):
        return self.get(name, kind).get("status", {})

    def assignments(self, name):
        return self.status(name)["admission"]["podSetAssignments"]

    def reason(self, name, condition="QuotaReserved", kind="Workload"):
        return self.condition(name, condition, kind).get("reason")

    def message(self, name, condition="QuotaReserved", kind="Workload"):
        return self.condition(name, condition, kind)["message"]

    def preempted(self):
        return {name: self.reason(name, "Preempted") for name in self.evicted()}

    def notices(self, reason):
        return [each.message for each in self.commands if isinstance(each, Notify) and each.reason == reason]

    def requests(self):
        return [command for command in self.commands if not isinstance(command, Notify)]
