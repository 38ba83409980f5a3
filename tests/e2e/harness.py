"""`moorage run scheduler` as a process, and the real cluster as its user sees it."""

import json
import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from moorage.lab import manifests
from moorage.lab.controlplane.components import http_get
from moorage.lab.controlplane.errors import ControlPlaneError
from moorage.lab.controlplane.processes import Process
from moorage.model.kinds import CONFIG_MAP, EVENT, POD
from moorage.scheduler.gangs.facts import SIGNAL_LABEL
from tests.e2e.rbac import NAMESPACE
from tests.fixtures import eventually
from tests.scheduler.cluster import queue_file

MOORAGE = (sys.executable, "-m", "moorage")
# Most tests kill and restart one process, and should not wait for its Lease to run out.
RUN = (*MOORAGE, "run", "--no-leader-elect")


def becomes(probe, expected):
    """Wait until `probe()` equals `expected`."""
    __tracebackhide__ = True

    def equal():
        found = probe()
        assert found == expected, f"{found!r}, not {expected!r}"
        return True

    eventually(equal, timeout=20, interval=0.02)


class SchedulerProcess:
    def __init__(self, kubeconfig, log_file, env=None, others=()):
        options = ("--kubeconfig", kubeconfig, "--namespace", NAMESPACE, "--listen", "127.0.0.1:0")
        self._process = Process(
            "scheduler", [*RUN, "scheduler", *others, *options], log_file, os.environ | (env or {})
        )
        self.url = None

    def wait_until_serving(self):
        def address():
            self._process.check()
            return re.search(r"serving on (https?://[0-9.:]+)", self.log)

        self.url = eventually(address, interval=0.02)[1]

    def wait_until_ready(self):
        eventually(lambda: self.text("/readyz"), interval=0.02)

    @property
    def log(self):
        return self._process.log.read_text()

    def signal(self, number):
        os.kill(self._process.pid, number)

    def wait_for_clean_exit(self):
        with pytest.raises(ControlPlaneError, match=r"^scheduler exited with status 0\."):
            eventually(self._process.check)

    def kill(self):
        self._process.stop(grace_seconds=0)

    def text(self, path):
        return http_get(self.url + path).decode()

    def get(self, path):
        return json.loads(self.text(f"/ws/v1/partition/default/{path}"))

    def cores(self, queue="root", field="allocatedResource"):
        return self.get(f"queue/{queue}").get(field, {}).get("vcore", 0) / 1000

    def holds(self, app):
        """The node of each of an application's holds and promises."""
        return sorted(each["nodeId"] for each in self.get(f"application/{app}").get("holds", ()))

    def audit(self, plane):
        """Run `moorage audit`, and return its findings and the verdicts that its oracles gave."""
        options = ("--url", self.url, "--kubeconfig", plane.kubeconfig, "--gap", "0.1", "-o", "json")
        done = subprocess.run([*MOORAGE, "audit", *options], capture_output=True, text=True, timeout=60)
        assert done.returncode in (0, 1), done.stderr
        report = json.loads(done.stdout)
        return report["findings"], set(report["oracles"].values())

    def books(self):
        """Every total that the REST API reports, by queue, node and application."""
        fields = (
            "allocatedResource",
            "pendingResource",
            "usedResource",
            "allocated",
            "occupied",
            "available",
        )
        fields += ("status", "runningApps", "queueName", "user")
        entries = [self.get("queues")]
        for entry in entries:
            entries += entry.get("children", ())
        entries += self.get("nodes")
        entries += [app for app in self.get("applications/active") if app["applicationState"] != "Completing"]
        return {
            entry.get("queuename") or entry.get("nodeID") or entry["applicationID"]: (
                {field: entry[field] for field in fields if field in entry},
                sorted(each["allocationKey"] for each in entry.get("allocations", ())),
            )
            for entry in entries
        }


class Cluster:
    """Pod names are unique across namespaces here."""

    def __init__(self, kube):
        self.kube = kube
        self.extras = []

    def add(self, kind, name, namespace="default", metadata=None, **fields):
        """Create an object of a kind that the `kube` fixture would leave behind."""
        metadata = {"name": name, "namespace": namespace, **(metadata or {})}
        self.kube.create({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields})
        self.extras.append((kind, name, namespace))

    def configure(self, *queues, text=None, name="yunikorn-configs", settings=None, **config):
        data = {"queues.yaml": text or queue_file(*queues, **config), **(settings or {})}
        self.kube.ensure(manifests.config_map(name, data, namespace=NAMESPACE))
        return self.kube.patch(CONFIG_MAP, name, {"data": data}, NAMESPACE)

    def node(self, name, **fields):
        return self.kube.create(manifests.node(name, **fields))

    def pod(self, name, queue="root.a", **fields):
        return self.kube.create(manifests.pod(name, queue=queue, **{"app": name} | fields))

    def app(self, name, pods, first=0, **fields):
        """Submit pods NAME-0 onwards as one application."""
        return [self.pod(f"{name}-{number}", app=name, **fields) for number in range(first, first + pods)]

    def gang(self, name, size, pods=None, cpu=1, style="", timeout=0, **fields):
        """Submit a gang as a Job would: every pod declares it. `pods` of them exist so far."""
        group = manifests.task_group("workers", size, cpu=cpu)
        annotations = manifests.gang(group, member_of="workers", style=style, timeout=timeout)
        return self.app(name, size if pods is None else pods, cpu=cpu, annotations=annotations, **fields)

    def driver(self, app, executors, **fields):
        """Submit the one pod APP, which declares itself and the task group `executors`."""
        annotations = manifests.gang(manifests.task_group("driver", 1), executors, member_of="driver")
        return self.pod(app, annotations=annotations, **fields)

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.kube.list(POD, labels=f"!{SIGNAL_LABEL}")}

    def signals(self):
        return self.kube.list(POD, labels=SIGNAL_LABEL)

    def terminating(self):
        return {name for name, pod in self.pods().items() if "deletionTimestamp" in pod["metadata"]}

    def finish(self, *names, namespace="default"):
        """Remove pods, as their kubelet would once they have stopped."""
        for name in names:
            self.kube.delete(POD, name, namespace)

    def tally(self, prefix=""):
        return Counter(state for name, state in self.states().items() if name.startswith(prefix))

    def states(self):
        """Each pod's node, else `Failed`, else the reason why it waits."""
        return {
            name: pod["spec"].get("nodeName")
            or ("Failed" if pod["status"]["phase"] == "Failed" else scheduled(pod).get("reason"))
            for name, pod in self.pods().items()
        }

    def state(self, name):
        return self.states()[name]

    def message(self, name):
        return scheduled(self.pods()[name]).get("message", "")

    def stamp(self, name, key="queue"):
        return self.pods()[name]["metadata"].get("annotations", {}).get(f"moorage.io/{key}")

    def event(self, obj, reason):
        """Wait for an Event about the object, and return its type and note."""
        selector = f"regarding.uid={obj['metadata']['uid']},reason={reason}"
        found = eventually(lambda: self.kube.list(EVENT, fields=selector))[0]
        return found["type"], found["note"]


def condition(pod, name):
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == name), {})


def scheduled(pod):
    return condition(pod, "PodScheduled")
