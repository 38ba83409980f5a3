"""Replicas of `moorage run` as real processes, under the chart's accounts."""

import json
import os
import re
import ssl
import sys
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import yaml

from moorage.lab import manifests
from moorage.lab.controlplane.folder import write_private
from moorage.lab.controlplane.processes import Process
from moorage.lab.kube import KubeError
from moorage.model.kinds import LEASE, Kind
from tests.chart import accounts
from tests.chart.helm import COMPONENTS, NAMESPACE
from tests.fixtures import eventually

RBAC = "rbac.authorization.k8s.io/v1"
LEASES = ["moorage-scheduler", "moorage-kueue", "moorage-spark"]
# No test outlasts this Lease, so whoever takes it has not waited for it to run out.
ENDLESS = {"lease_seconds": 3600}
WITH_AUTH = {"auth": "kubernetes"}
SHORT = {
    "lease_seconds": 2,
    "lease_renew_seconds": 0.2,
    "lease_request_seconds": 1,
    "lease_send_seconds": 1.2,
    "lease_margin_seconds": 0.3,
}


def rule(group, resources, verbs, names=()):
    return {"apiGroups": [group], "resources": resources, "verbs": verbs, "resourceNames": list(names)}


class Answer(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def message(self):
        return self.json["message"]


class Replica:
    def __init__(self, arguments, log_file, ca_file, changes):
        program = [str(Path(__file__).with_name("hurried.py"))] if changes else ["-m", "moorage"]
        command = [sys.executable, "-P", *program, "run", *map(str, arguments)]
        self.process = Process("moorage", command, log_file, os.environ | {"HURRIED": json.dumps(changes)})
        self._tls = ssl.create_default_context(cafile=ca_file)

    def wait_until_ready(self):
        def serving():
            self.process.check()
            return re.search(r"serving on ((https?)://([0-9.:]+))", self.log)

        self.url, self._scheme, self.address = eventually(serving, interval=0.02).groups()
        eventually(lambda: self.process.check() or self.ask("/readyz").status == 200, interval=0.02)
        return self

    @property
    def log(self):
        return self.process.log.read_text()

    def signal(self, number):
        os.kill(self.process.pid, number)

    def exit_status(self):
        eventually(lambda: self.process.poll() is not None, interval=0.02)
        return self.process.poll()

    def kill(self):
        self.process.stop(grace_seconds=0)

    @contextmanager
    def open(self, path, token="", method="GET", headers=(), body=None, timeout=30):
        if self._scheme == "https":
            connection = HTTPSConnection(self.address, timeout=timeout, context=self._tls)
        else:
            connection = HTTPConnection(self.address, timeout=timeout)
        with closing(connection):
            bearer = {"Authorization": f"Bearer {token}"} if token else {}
            connection.request(method, path, body, bearer | dict(headers))
            yield connection.getresponse()

    def ask(self, *arguments, **options):
        with self.open(*arguments, **options) as reply:
            return Answer(reply.status, dict(reply.headers), reply.read().decode())

    def leads(self):
        """The components for which it decides."""
        return set(re.findall(r'(?m)^moorage_leader\{component="(\w+)"\} 1', self.ask("/metrics").text))

    def cores(self, queue="root.a"):
        found = self.ask(f"/ws/v1/partition/default/queue/{queue}")
        assert found.status == 200, found.text
        return found.json.get("allocatedResource", {}).get("vcore", 0) / 1000


class Stage(ExitStack):
    """Starts replicas and creates objects, and takes them all away again, with the Leases."""

    def __init__(self, plane, folder):
        super().__init__()
        self.plane, self.folder, self.replicas = plane, folder, []
        self.kube = self.enter_context(plane.client())
        self.kube.ensure(manifests.namespace(NAMESPACE))
        self._remove_leases()
        self.callback(self._remove_leases)
        self.callback(self._check_logs)

    def add(self, manifest, plural):
        """Create an object, and return what removes it before the end."""
        kind = Kind(manifest["kind"], manifest["apiVersion"], plural)
        created = self.kube.create(manifest)
        self.callback(self.kube.delete_many, kind, [created])
        return lambda: self.kube.delete_many(kind, [created])

    def account(self, name, namespace=NAMESPACE):
        metadata = {"name": name, "namespace": namespace}
        self.add({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}, "serviceaccounts")
        return f"system:serviceaccount:{namespace}:{name}"

    def token(self, user, *audiences):
        _, _, namespace, name = user.split(":")
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return self.kube.request("POST", path, {"spec": {"audiences": audiences}})["status"]["token"]

    def grant(self, user, rules, namespace="", kind="User"):
        """Return, once the API server's authorizer knows of it, what withdraws the grant."""
        role = "Role" if namespace else "ClusterRole"
        name = _fresh("grant")
        head = {"apiVersion": RBAC, "metadata": {"name": name, "namespace": namespace}}
        # The authorizer is asked about this rule, which stands for the others.
        witness = {"group": "test", "resource": name, "verb": "get", "namespace": namespace}
        self.add(head | {"kind": role, "rules": [*rules, rule("test", [name], ["get"])]}, f"{role.lower()}s")
        binding = {"subjects": [{"kind": kind, "name": user}], "roleRef": {"kind": role, "name": name}}
        withdraw = self.add(head | {"kind": f"{role}Binding", **binding}, f"{role.lower()}bindings")
        who = {"user": user} if kind == "User" else {"groups": [user]}
        review = {"spec": who | {"resourceAttributes": witness}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: self.kube.request("POST", path, review)["status"]["allowed"], interval=0.01)
        return withdraw

    def kubeconfig(self, user, server=None):
        config = yaml.safe_load((server or self.plane).kubeconfig.read_text())
        config["users"][0]["user"] = user
        return write_private(self.folder / _fresh("kubeconfig"), yaml.safe_dump(config).encode())

    def start(self, *arguments, via=None, listen="127.0.0.1:0", values=(), **changes):
        """Start a replica behind the proxy `via`, with the roles that the chart gives for `values`."""
        name, components = _fresh("replica"), takewhile(COMPONENTS.__contains__, arguments)
        kubeconfig = self.kubeconfig({"token": accounts.token(self.kube, *components, **dict(values))}, via)
        options = ("--kubeconfig", kubeconfig, "--namespace", NAMESPACE, "--listen", listen)
        replica = Replica([*arguments, *options], self.folder / f"{name}.log", self.plane.ca_file, changes)
        self.callback(replica.kill)
        self.replicas.append(replica)
        return replica

    def lease(self, name="moorage-scheduler"):
        return self.kube.get(LEASE, name, NAMESPACE)["spec"]

    def _remove_leases(self):
        for name in LEASES:
            try:
                self.kube.delete(LEASE, name, NAMESPACE)
            except KubeError as error:
                if error.status != 404:
                    raise

    def _check_logs(self):
        logs = "\n".join(replica.log for replica in self.replicas)
        print(logs)
        assert "Traceback" not in logs


def _fresh(prefix):
    return f"{prefix}-{os.urandom(6).hex()}"
