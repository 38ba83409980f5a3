"""Starts the two schedulers so that each shows where it would place a pod, and can change nothing.

Their account may read everything and write a pod's condition. It may not bind, nor touch a claim or a volume.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from moorage.lab import manifests
from moorage.lab.controlplane import binaries
from moorage.lab.controlplane.components import scheduler_command
from moorage.lab.controlplane.folder import write_private

OURS, JUDGE = "moorage", "judge"
_ACCOUNT = {"name": "onlooker", "namespace": "yunikorn"}
_RULES = [
    {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
    {"apiGroups": [""], "resources": ["pods", "pods/status", "configmaps"], "verbs": ["patch"]},
    {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]},
]
# The filters are the default ones.
_PLUGINS = {
    # It would silently hold back a pod that lacks a claim. Its filter makes the same check, and answers.
    "preEnqueue": {"disabled": [{"name": "DynamicResources"}]},
    # These preempt pods and free claims.
    "postFilter": {"disabled": [{"name": "*"}]},
}


def onlooker(plane, kube):
    """Make the account, and return its kubeconfig."""
    name, namespace = _ACCOUNT["name"], _ACCOUNT["namespace"]
    kube.create(manifests.namespace(namespace))
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": _ACCOUNT})
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    kube.create(head | {"kind": "ClusterRole", "rules": _RULES})
    subjects, role = [{"kind": "ServiceAccount", **_ACCOUNT}], {"kind": "ClusterRole", "name": name}
    kube.create(head | {"kind": "ClusterRoleBinding", "subjects": subjects, "roleRef": role})
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
    token = kube.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]
    config = yaml.safe_load(plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token}
    return write_private(plane.directory / "onlooker.kubeconfig", yaml.safe_dump(config).encode())


def start_moorage(plane, kube, kubeconfig):
    # A claim whose node is selected already needs no write. The pod takes its room, and waits for the volume.
    settings = {"service.volumeBindTimeout": "100ms"}
    kube.create(manifests.config_map("yunikorn-configs", settings, namespace=_ACCOUNT["namespace"]))
    command = scheduler_command(plane, _ACCOUNT["namespace"], "127.0.0.1:0")
    command[command.index("--kubeconfig") + 1] = kubeconfig
    return plane.spawn("moorage", command)


def is_verdict(condition):
    """The API server marks a gated pod, and Moorage one whose device selectors it has yet to work through."""
    return condition["reason"] != "SchedulingGated" and "being evaluated" not in condition["message"]


def moorage_is_willing(condition):
    """It took room for the pod, and then a bind or a write to a claim was forbidden, or no volume came."""
    signs = (f'{_ACCOUNT["name"]}" cannot ', "were not ready within")
    return condition["reason"] == "SchedulerError" and any(sign in condition["message"] for sign in signs)


@contextmanager
def kube_scheduler(plane, kubeconfig):
    """Yield the nodes that passed all of its filters, by pod name. They are in before the pod's condition is.

    An extender is shown those nodes. Ours turns them all down, so no pod or volume is ever assumed.
    """
    feasible = {}

    class Extender(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            nodes = feasible.setdefault(asked["Pod"]["metadata"]["name"], asked["NodeNames"])
            reply = {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(nodes, "would do")}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Extender) as server:
        extender = {"urlPrefix": f"http://127.0.0.1:{server.server_port}", "httpTimeout": "120s"}
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 100_000, "burst": 100_000},
            "leaderElection": {"leaderElect": False},
            "percentageOfNodesToScore": 100,
            "podInitialBackoffSeconds": 3600,
            "podMaxBackoffSeconds": 3600,
            "profiles": [{"schedulerName": JUDGE, "plugins": _PLUGINS}],
            "extenders": [extender | {"filterVerb": "filter", "nodeCacheCapable": True}],
        }
        path = write_private(plane.directory / "kube-scheduler.yaml", yaml.safe_dump(config).encode())
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            plane.spawn(
                "kube-scheduler", [binaries.require("kube-scheduler"), f"--config={path}", "--secure-port=0"]
            )
            yield feasible
        finally:
            server.shutdown()
