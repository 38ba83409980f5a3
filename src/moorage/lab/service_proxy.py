"""Reaches a scheduler inside a cluster through the API server's service proxy.

Anyone who may create a Service can give it our labels. So a Service never sees the user's own credential:
if it asks for a token, it gets a short one that only Moorage accepts, of an account in its own namespace.
"""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from moorage.lab.rest_client import Answer, RestError, Site
from moorage.runtime.client import ApiClient, ApiError, Reply
from moorage.runtime.credentials import Credentials
from moorage.runtime.decoding import Status
from moorage.runtime.tuning import Tuning
from moorage.web.access.terms import AUDIENCE, TOKEN_HEADER, VIEWER

LABELS = "app.kubernetes.io/name=moorage,app.kubernetes.io/component=scheduler"
# The shortest that the API server grants.
_TOKEN_SECONDS = 600
_MAX_NAMED = 5
_NAME = "[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"


class Service(NamedTuple):
    """What is left empty is looked up."""

    namespace: str = ""
    name: str = ""
    port: str = ""

    @staticmethod
    def parse(text: str) -> "Service":
        match = re.fullmatch(f"({_NAME})(?:/({_NAME})(?::({_NAME}))?)?", text)
        if match is None:
            raise RestError(f"--service is {text[:100]!r}; write NAMESPACE, NAMESPACE/NAME or NS/NAME:PORT")
        return Service(*match.groups(""))

    @property
    def proxy_path(self) -> str:
        scheme = "https:" if self.port == "https" else ""
        return f"/api/v1/namespaces/{self.namespace}/services/{scheme}{self.name}:{self.port}/proxy"

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class _Named(msgspec.Struct):
    name: str = ""
    namespace: str = ""


class _Spec(msgspec.Struct):
    ports: list[_Named] = []


class _Service(msgspec.Struct):
    metadata: _Named
    spec: _Spec


class _Services(msgspec.Struct):
    items: list[_Service]


@contextmanager
def proxied(credentials: Credentials, wanted: Service) -> Iterator[tuple[Service, Site]]:
    with asyncio.Runner() as loop:
        client = loop.run(ApiClient(credentials, Tuning(request_seconds=60)).__aenter__())
        try:
            service = wanted if wanted.port else loop.run(_find(client, wanted))

            def fetch(url: str) -> Answer:
                return loop.run(_fetch(client, service, url.removeprefix(credentials.server)))

            yield service, Site(credentials.server + service.proxy_path, fetch=fetch)
        except ApiError as error:
            raise RestError(str(error)) from None
        finally:
            loop.run(client.__aexit__())


async def _find(client: ApiClient, wanted: Service) -> Service:
    scope = f"/namespaces/{wanted.namespace}" if wanted.namespace else ""
    query = {"fieldSelector": f"metadata.name={wanted.name}"} if wanted.name else {"labelSelector": LABELS}
    reply = await client.request("GET", f"/api/v1{scope}/services", query=query)
    if reply.status != 200:
        fix = "; name it in full with --service NAMESPACE/NAME:PORT" * (reply.status == 403)
        raise RestError(f"cannot look for the scheduler's Service: {_said(reply)}{fix}", reply.status)
    try:
        found = msgspec.json.decode(reply.body, type=_Services).items
    except msgspec.DecodeError as error:
        raise RestError(f"{client.credentials.server} gave no list of Services: {error}") from None
    services = [Service(each.metadata.namespace, each.metadata.name) for each in found]
    if not found and wanted.name:
        raise RestError(f"there is no Service {wanted}", 404)
    if not found:
        where = f"namespace {wanted.namespace}" if wanted.namespace else "the cluster"
        raise RestError(f"no Service in {where} has the labels {LABELS}; name one with --service", 404)
    if len(found) > 1:
        names = ", ".join(map(str, services[:_MAX_NAMED])) + ", ..." * (len(found) > _MAX_NAMED)
        raise RestError(f"{len(found)} Services have the scheduler's labels ({names}); choose with --service")
    for port in ("https", "http"):
        if any(each.name == port for each in found[0].spec.ports):
            return services[0]._replace(port=port)
    service = services[0]
    raise RestError(f"Service {service} has no port named http or https; write --service {service}:PORT")


async def _fetch(client: ApiClient, service: Service, path: str) -> Answer:
    reply = await client.request("GET", path)
    if reply.status == 401 and not _is_the_api_servers(reply):
        client.set_header(TOKEN_HEADER, await _viewer_token(client, service.namespace))
        reply = await client.request("GET", path)
    if reply.status != 200 and _is_the_api_servers(reply):
        # The API server says the same of a port that the Service lacks.
        fix = f"; check that a scheduler's pod is ready, on the port {service.port}" * (reply.status == 503)
        raise RestError(f"cannot reach Service {service}: {_said(reply)}{fix}", reply.status)
    # A redirect could send the user's credential to any path of the API server.
    if 300 <= reply.status < 400:
        raise RestError(f"Service {service} answers with a redirect, which is not followed", reply.status)
    return Answer(reply.status, "", reply.body)


async def _viewer_token(client: ApiClient, namespace: str) -> str:
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{VIEWER}/token"
    spec = {"audiences": [AUDIENCE], "expirationSeconds": _TOKEN_SECONDS}
    reply = await client.request("POST", path, {"spec": spec})
    if reply.status != 201:
        problem = f"the scheduler asks for a token, and none can be made for {namespace}/{VIEWER}"
        raise RestError(f"{problem}: {_said(reply)}", reply.status)
    return str(msgspec.json.decode(reply.body)["status"]["token"])


def _is_the_api_servers(reply: Reply) -> bool:
    return re.match(rb'\s*\{\s*"kind":\s*"Status"', reply.body) is not None


def _said(reply: Reply) -> str:
    return Status.read(reply.body).message[:500] or f"HTTP {reply.status}"
