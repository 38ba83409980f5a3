"""Stands in for the kubelets and the DNS of a few nodes, whose pods run as local processes."""

import socket
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from moorage.lab.kube import KubeError
from moorage.model.kinds import LEASE, POD, Kind
from tests.spark_real.sandbox import Sandbox

SERVICE = Kind("Service", "v1", "services")
_TICK_SECONDS = 0.2
_HEARTBEAT_SECONDS = 5
_LEASES = "kube-node-lease"


class Kubelet:
    """Creates the nodes, and serves them from a thread inside a `with` block."""

    def __init__(self, kube, api_server, image, folder, nodes):
        self.hosts_file = folder / "hosts"
        self._kube, self._api_server, self._image, self._folder = kube, api_server, image, folder
        self._nodes = {each["metadata"]["name"]: each for each in nodes}
        self._sandboxes = {}
        self._started_at = {}
        self._heartbeat_at = 0
        self._error = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="kubelet", daemon=True)

    def __enter__(self):
        for name, node in self._nodes.items():
            self._kube.create(node)
            metadata = {"name": name, "namespace": _LEASES}
            self._kube.create({"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": metadata})
        self._publish_names([])
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        for sandbox in self._sandboxes.values():
            sandbox.kill()

    def check(self):
        if self._error:
            raise RuntimeError("the kubelet has stopped") from self._error

    def sandboxes(self, namespace):
        """One for every pod that was ever bound here, oldest first."""
        return [each for each in [*self._sandboxes.values()] if each.namespace == namespace]

    def _run(self):
        try:
            while not self._stopping.wait(_TICK_SECONDS):
                self._heartbeat()
                self._sync_all()
        except Exception as error:
            self._error = error

    def _heartbeat(self):
        """Without it the controller manager would taint the nodes and mark their pods unready."""
        if time.monotonic() >= self._heartbeat_at:
            self._heartbeat_at = time.monotonic() + _HEARTBEAT_SECONDS
            for name in self._nodes:
                self._kube.patch(LEASE, name, {"spec": {"renewTime": _now("microseconds")}}, _LEASES)

    def _sync_all(self):
        pods = {
            pod["metadata"]["uid"]: pod
            for pod in self._kube.list(POD)
            if pod["spec"].get("nodeName") in self._nodes
        }
        self._publish_names(pods.values())
        for uid in self._sandboxes.keys() - pods.keys():
            self._sandboxes[uid].kill()
        for uid, pod in pods.items():
            if uid not in self._sandboxes:
                self._sandboxes[uid] = Sandbox(pod, self._folder)
            with _until_next_tick():
                self._sync(pod, self._sandboxes[uid])

    def _sync(self, pod, sandbox):
        grace_seconds = pod["metadata"].get("deletionGracePeriodSeconds")
        if grace_seconds is not None:
            sandbox.terminate(grace_seconds)
        elif not sandbox.started:
            sandbox.start(self._kube, self._api_server, self._image, self.hosts_file)
            self._started_at[sandbox.uid] = _now()

        exit_code = sandbox.exit_code
        if exit_code is not None:
            sandbox.kill()
        if sandbox.started and pod["status"]["phase"] != _phase(exit_code):
            status = _status(sandbox, exit_code, self._started_at[sandbox.uid])
            body = {"metadata": {"uid": sandbox.uid}, "status": status}
            self._kube.patch(POD, sandbox.name, body, sandbox.namespace, subresource="status", strategic=True)
        if grace_seconds and (exit_code is not None or not sandbox.started):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": sandbox.uid}}
            self._kube.request("DELETE", POD.path(sandbox.namespace, sandbox.name), options)

    def _publish_names(self, pods):
        """Resolve each headless Service to the running pods that it selects."""
        lines = [f"127.0.0.1 localhost {socket.gethostname()}"]
        running = [pod for pod in pods if pod["status"]["phase"] == "Running"]
        for service in self._kube.list(SERVICE, fields="spec.clusterIP=None") if running else ():
            name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
            lines += [
                f"{pod['status']['podIP']} {name}.{namespace}.svc"
                for pod in running
                if pod["metadata"]["namespace"] == namespace
                and service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
            ]
        # A JVM may read the file at any moment.
        draft = self.hosts_file.with_suffix(".new")
        draft.write_text("".join(f"{line}\n" for line in lines))
        draft.replace(self.hosts_file)


@contextmanager
def _until_next_tick():
    """Put off a pod whose ConfigMap is not there yet, or that has just gone or been replaced."""
    try:
        yield
    except KubeError as error:
        if error.status not in (404, 409):
            raise


def _phase(exit_code):
    return "Running" if exit_code is None else "Failed" if exit_code else "Succeeded"


def _status(sandbox, exit_code, started_at):
    running = exit_code is None
    state = {"running": {"startedAt": started_at}}
    if not running:
        ending = {
            "exitCode": exit_code,
            "reason": "Error" if exit_code else "Completed",
            "finishedAt": _now(),
        }
        state = {"terminated": {"startedAt": started_at, **ending}}
    container = {key: sandbox.container[key] for key in ("name", "image")}
    ready = {"status": str(running), "lastTransitionTime": _now()}
    return {
        "phase": _phase(exit_code),
        "startTime": started_at,
        "hostIP": "127.0.0.1",
        "podIP": sandbox.address,
        "conditions": [
            {"type": "Initialized", "status": "True", "lastTransitionTime": started_at},
            {"type": "ContainersReady", **ready},
            {"type": "Ready", **ready},
        ],
        "containerStatuses": [
            container | {"state": state, "ready": running, "started": running, "restartCount": 0}
        ],
    }


def _now(precision="seconds"):
    return datetime.now(UTC).isoformat(timespec=precision).replace("+00:00", "Z")
