"""The entries of the two webhook configurations."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from moorage.model.commands import Json
from moorage.model.kinds import Kind
from moorage.model.objects import Object
from moorage.web.webhook.hooks import Hook

NAME = "moorage"
NAMESPACE_LABEL = "kubernetes.io/metadata.name"


class Configuration(Object, frozen=True):
    webhooks: tuple[dict[str, Any], ...] = ()

    @property
    def authorities(self) -> bytes:
        return b64decode(self.webhooks[0]["clientConfig"].get("caBundle", "")) if self.webhooks else b""


_API = "admissionregistration.k8s.io/v1"
MUTATING = Kind("MutatingWebhookConfiguration", _API, "mutatingwebhookconfigurations", Configuration)
VALIDATING = Kind("ValidatingWebhookConfiguration", _API, "validatingwebhookconfigurations", Configuration)


class Endpoint(NamedTuple):
    """How the API server reaches us: at `url`, or else through `service`."""

    namespace: str
    service: str = ""
    url: str = ""

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or f"{self.service}.{self.namespace}.svc"

    def client_config(self, path: str) -> Json:
        if self.url:
            return {"url": self.url.rstrip("/") + path}
        return {"service": {"namespace": self.namespace, "name": self.service, "path": path, "port": 443}}


def spared(namespace: str) -> list[str]:
    """Name the namespaces that an outage must not block."""
    return sorted({"kube-system", namespace})


def entries(kind: Kind, hooks: Iterable[Hook], endpoint: Endpoint, authorities: bytes) -> tuple[Json, ...]:
    """Every default is spelled out, so that the result equals what the API server stores."""
    return tuple(_entry(hook, endpoint, authorities) for hook in hooks if hook.mutates == (kind is MUTATING))


def _entry(hook: Hook, endpoint: Endpoint, authorities: bytes) -> Json:
    namespaces = dict(hook.namespace_selector or {})
    if hook.on_failure == "Fail":
        elsewhere = {"key": NAMESPACE_LABEL, "operator": "NotIn", "values": spared(endpoint.namespace)}
        namespaces["matchExpressions"] = [*namespaces.get("matchExpressions", ()), elsewhere]
    entry: Json = {
        "name": f"{hook.name}.moorage.io",
        "clientConfig": endpoint.client_config(f"/{hook.name}"),
        "rules": [
            {
                "apiGroups": [each.group],
                "apiVersions": [each.version],
                "resources": [each.name],
                "operations": list(each.operations),
                "scope": "*",
            }
            for each in hook.resources
        ],
        "failurePolicy": hook.on_failure,
        "matchPolicy": "Equivalent",
        "namespaceSelector": namespaces,
        "objectSelector": dict(hook.object_selector or {}),
        "sideEffects": "None",
        "timeoutSeconds": hook.timeout_seconds,
        "admissionReviewVersions": ["v1"],
    }
    if authorities:
        entry["clientConfig"]["caBundle"] = b64encode(authorities).decode()
    if hook.mutates:
        entry["reinvocationPolicy"] = "Never"
    if hook.conditions:
        entry["matchConditions"] = [
            {"name": name, "expression": cel} for name, cel in hook.conditions.items()
        ]
    return entry
