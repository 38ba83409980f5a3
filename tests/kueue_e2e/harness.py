"""`moorage run kueue` as a process, and Kueue's objects as their user sees them."""

import json
import re

import msgspec

from moorage.lab import kueue_manifests as make
from moorage.lab.controlplane.components import http_get
from moorage.lab.controlplane.processes import Process
from moorage.model import kueue
from moorage.model.kinds import EVENT
from moorage.model.kueue import CLUSTER_QUEUE, WORKLOAD
from moorage.model.workloads import released
from tests.chart import accounts
from tests.e2e.harness import RUN
from tests.fixtures import eventually

LONG_AGO = "2020-01-01T00:00:00Z"
_TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
# The runtime logs every failed request but a lost race, and the controllers a write that keeps failing.
_TROUBLE = re.compile(r"Traceback|HTTP \d{3}|UpdateFailure|Unreadable")


class KueueProcess:
    """It runs under the chart's account. Tests share it, so each uses names of its own."""

    component = "kueue"

    def __init__(self, plane, kube, folder, *options):
        """`plane` may be a proxy."""
        kubeconfig = accounts.kubeconfig(plane, kube, folder, self.component)
        self.command = [*RUN, self.component, "--kubeconfig", kubeconfig, "--listen", "127.0.0.1:0", *options]
        self._folder = folder
        self._runs = []
        self._judged = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        process = Process(self.component, self.command, self._folder / f"run-{len(self._runs)}.log")
        self._runs.append(process)

        def ready():
            process.check()
            self.url = re.findall(r"serving on (http://[0-9.:]+)", process.log.read_text())[0]
            return http_get(f"{self.url}/readyz")

        eventually(ready, interval=0.02)

    def kill(self):
        for process in self._runs:
            process.stop(grace_seconds=0)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        lines = http_get(f"{self.url}/metrics").decode().splitlines()
        samples = [line for line in lines if line.startswith((f"{name}{{", f"{name} "))]
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(float(line.split()[-1]) for line in samples if all(each in line for each in wanted))

    def assert_nothing_was_rejected(self):
        """Judge what it has logged since the last call."""
        log = "".join(process.log.read_text() for process in self._runs)
        news, self._judged = log[self._judged :], len(log)
        print(news)
        self._runs[-1].check()
        trouble = [line for line in news.splitlines() if _TROUBLE.search(line)]
        assert not trouble, "\n".join(trouble)


class Queues:
    def __init__(self, kube):
        self.kube = kube

    def add(self, *objects):
        return [self.kube.create(each) for each in objects]

    def queue(self, name, *groups, **spec):
        """A ClusterQueue and a LocalQueue of one name. Return once the controller has seen both."""
        self.kube.ensure(make.flavor())
        self.add(make.cluster_queue(name, *groups, **spec), make.local_queue(name))
        eventually(lambda: "Active" in conditions(self.kube.get(kueue.LOCAL_QUEUE, name)), interval=0.02)

    def workload(self, name):
        return self.kube.get(WORKLOAD, name)

    def workloads_of(self, owner):
        uid = owner["metadata"]["uid"]
        return [
            each
            for each in self.kube.list(WORKLOAD)
            if any(it["uid"] == uid for it in each["metadata"].get("ownerReferences", ()))
        ]

    def workload_of(self, owner):
        """Wait for its one Workload, and return the name."""
        (workload,) = eventually(lambda: self.workloads_of(owner), interval=0.02)
        return workload["metadata"]["name"]

    def wait(self, name, kind=WORKLOAD, **expected):
        """Wait for conditions, given as `Type="Status/Reason"`, and return the object."""
        __tracebackhide__ = True

        def reached():
            obj = self.kube.get(kind, name)
            assert expected.items() <= conditions(obj).items(), f"{name}: {obj.get('status')}"
            return obj

        return eventually(reached, timeout=20, interval=0.02)

    def counts(self, name, kind=CLUSTER_QUEUE):
        status = self.kube.get(kind, name)["status"]
        return tuple(status.get(f"{each}Workloads") for each in ("pending", "reserving", "admitted"))

    def usage(self, name, field="flavorsUsage"):
        """Each flavor's total and borrowed cores."""
        return {
            flavor["name"]: (each["total"], each.get("borrowed"))
            for flavor in self.kube.get(CLUSTER_QUEUE, name)["status"][field]
            for each in flavor["resources"]
        }

    def set_status(self, kind, name, **status):
        return self.kube.patch(kind, name, {"status": status}, subresource="status")

    def release(self, name):
        """Take an eviction's second step, as the controller of a Workload's job does."""
        workload = msgspec.convert(self.workload(name), kueue.Workload)
        status = released(workload, workload.metadata.creation_timestamp.timestamp())
        self.set_status(WORKLOAD, name, **msgspec.to_builtins(status) | {"admission": None})

    def row(self, kind, name, namespace=""):
        """What `kubectl get` prints for it, by column."""
        table = json.loads(self.kube.send("GET", kind.path(namespace, name), headers=_TABLE))
        titles = [each["name"] for each in table["columnDefinitions"]]
        cells = dict(zip(titles, table["rows"][0]["cells"], strict=True))
        return {title: cell for title, cell in cells.items() if title not in ("Name", "Age")}

    def names(self, kind):
        return {each["metadata"]["name"] for each in self.kube.list(kind)}

    def events(self, obj):
        found = self.kube.list(EVENT, fields=f"regarding.uid={obj['metadata']['uid']}")
        return {each["reason"] for each in found}

    def reporters(self, obj, reason):
        found = self.kube.list(EVENT, fields=f"regarding.uid={obj['metadata']['uid']},reason={reason}")
        return {each["reportingController"] for each in found}


def conditions(obj):
    return {
        it["type"]: f"{it['status']}/{it.get('reason', '')}"
        for it in obj.get("status", {}).get("conditions", ())
    }


def message(obj, condition):
    return next(each["message"] for each in obj["status"]["conditions"] if each["type"] == condition)


def true(name, reason):
    return {"type": name, "status": "True", "reason": reason, "message": "", "lastTransitionTime": LONG_AGO}


def flavors(workload):
    return [each["flavors"] for each in workload["status"]["admission"]["podSetAssignments"]]
