"""`moorage run webhook` as a process under the chart's account, and requests made as other users."""

import json
import socket
import ssl
from base64 import b64decode
from contextlib import contextmanager

import pytest

from moorage.lab import manifests
from moorage.lab.controlplane.processes import free_port
from moorage.lab.kube import KubeError
from moorage.model.kinds import POD
from moorage.web.webhook.registration import MUTATING, NAME, VALIDATING
from moorage.web.webhook.sources import SECRET, SECRET_NAME
from tests.chart.helm import NAMESPACE, render
from tests.fixtures import eventually
from tests.kueue_e2e.harness import KueueProcess


class WebhookProcess(KueueProcess):
    """Replicas share a `target`, the port that the API server calls, where a Service would balance."""

    component = "webhook"

    def __init__(self, plane, kube, folder, *options, target=None):
        self.port = free_port()
        where = (
            f"--webhook-listen=127.0.0.1:{self.port}",
            f"--webhook-url=https://127.0.0.1:{target or self.port}",
        )
        super().__init__(plane, kube, folder, "--namespace", NAMESPACE, *where, *options)
        self._kube = kube

    @property
    def pid(self):
        return self._runs[-1].pid

    @property
    def log(self):
        return self._runs[-1].log.read_text()

    def wait_until_called(self, scheduler="yunikorn"):
        """The API server takes a moment to load a configuration."""

        def called():
            before = self.metric("moorage_webhook_requests_total", hook="pods")
            tried(self._kube, manifests.pod("probe", scheduler=scheduler))
            return self.metric("moorage_webhook_requests_total", hook="pods") > before

        eventually(called, interval=0.02)

    def certificate(self):
        """What it serves, if both configurations trust that."""
        trusted = {authorities(self._kube, kind) for kind in (MUTATING, VALIDATING)}
        context = ssl.create_default_context(cadata=trusted.pop().decode())
        assert not trusted
        plain = socket.create_connection(("127.0.0.1", self.port), timeout=10)
        with plain, context.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
            return connection.getpeercert(binary_form=True)

    @contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()


@contextmanager
def installed(kube):
    """The chart's empty Secret and configurations. Other tests share the server, so they go at the end."""
    objects, kept = render(), ((MUTATING, NAME), (VALIDATING, NAME), (SECRET, SECRET_NAME))
    kube.ensure(manifests.namespace(NAMESPACE))
    for kind, name in kept:
        kube.create(objects[kind.name, name])
    try:
        yield
    finally:
        for kind, name in kept:
            kube.delete(kind, name, NAMESPACE)
        eventually(lambda: tried(kube, manifests.pod("probe", labels={"kueue.x-k8s.io/queue-name": "any"})))


def authorities(kube, kind=MUTATING):
    (bundle,) = {each["clientConfig"]["caBundle"] for each in kube.get(kind, NAME)["webhooks"]}
    return b64decode(bundle)


class As:
    """Writes as another user, whom `system:masters` lets past RBAC."""

    def __init__(self, kube, name):
        self._kube = kube
        self._headers = {"Impersonate-User": name, "Impersonate-Group": "system:masters"}
        self.info = {"user": name, "groups": ["system:masters", "system:authenticated"]}

    def create(self, kind, manifest, query=""):
        path = kind.path(manifest["metadata"].get("namespace", "default")) + query
        return self._send("POST", path, manifest, "application/json")

    def tries(self, kind, manifest):
        return self.create(kind, manifest, "?dryRun=All")

    def patch(self, kind, obj, body, subresource=""):
        path = kind.path(obj["metadata"]["namespace"], obj["metadata"]["name"], subresource)
        return self._send("PATCH", path, body, "application/merge-patch+json")

    def _send(self, method, path, body, content_type):
        return json.loads(self._kube.send(method, path, body, self._headers | {"Content-Type": content_type}))


def tried(kube, pod):
    return kube.request("POST", f"{POD.path(pod['metadata']['namespace'])}?dryRun=All", pod)


def refusal(call, *arguments, **options):
    with pytest.raises(KubeError) as caught:
        call(*arguments, **options)
    return str(caught.value)
