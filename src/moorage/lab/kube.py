"""A small blocking client for tests and tools. Objects are plain dicts."""

import select
import ssl
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from moorage.model.commands import Json
from moorage.model.kinds import POD, Kind

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Objects = list[Json]
_PARALLEL = 16
_PAGE = 1000


class KubeError(Exception):
    """A request failed. `status` is the HTTP status, or 0 if none came."""

    def __init__(self, request: str, status: int, message: str) -> None:
        super().__init__(f"{request}: {status or 'no answer'}: {message}")
        self.status = status


class Kube:
    """Safe to share between threads. A namespace is ignored for kinds that have none."""

    def __init__(self, url: str, ca_file: Path, token: str, timeout_seconds: float = 60) -> None:
        self._address = urlsplit(url).netloc
        self._tls = ssl.create_default_context(cafile=ca_file)
        self._token = token
        self._timeout_seconds = timeout_seconds
        self._idle: deque[HTTPSConnection] = deque()
        self._resources: dict[tuple[str, str], Json] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._idle:
            self._idle.pop().close()

    def create(self, manifest: Json) -> Json:
        kind = self._kind_of(manifest)
        return self.request(
            "POST", self._path(kind, manifest["metadata"].get("namespace", "default")), manifest
        )

    def create_many(self, manifests: Iterable[Json]) -> _Objects:
        """Create them in parallel, so in no fixed order."""
        return [*self.each(self.create, manifests)]

    def ensure(self, manifest: Json) -> None:
        """Create the object unless one of its name exists."""
        with _ignoring(409):
            self.create(manifest)

    def get(self, kind: Kind, name: str, namespace: str = "default") -> Json:
        return self.request("GET", self._path(kind, namespace, name))

    def list(self, kind: Kind, namespace: str = "", *, labels: str = "", fields: str = "") -> _Objects:
        """Return the objects that match the selectors, by default from every namespace."""
        items: _Objects = []
        query = {"limit": str(_PAGE), "labelSelector": labels, "fieldSelector": fields}
        while True:
            page = self.request("GET", f"{self._path(kind, namespace)}?{urlencode(query)}")
            items += page["items"]
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return items

    def patch(
        self,
        kind: Kind,
        name: str,
        body: Json,
        namespace: str = "default",
        *,
        subresource: str = "",
        strategic: bool = False,
    ) -> Json:
        content_type = f"application/{'strategic-' if strategic else ''}merge-patch+json"
        return self.request("PATCH", self._path(kind, namespace, name, subresource), body, content_type)

    def bind(self, name: str, node: str, namespace: str = "default") -> None:
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
        self.request("POST", self._path(POD, namespace, name, "binding"), binding)

    def delete(
        self, kind: Kind, name: str, namespace: str = "default", *, grace_seconds: int | None = 0
    ) -> None:
        """Delete at once, since no kubelet may be there to finish; `None` leaves the pod its own grace."""
        options = {"gracePeriodSeconds": grace_seconds, "propagationPolicy": "Background"}
        self.request("DELETE", self._path(kind, namespace, name), options)

    def delete_many(self, kind: Kind, objects: Iterable[Json]) -> None:
        """Delete at once and in parallel, whatever their finalizers. Some may be gone already."""

        def remove(obj: Json) -> None:
            name, namespace = obj["metadata"]["name"], obj["metadata"].get("namespace", "default")
            with _ignoring(404):
                if obj["metadata"].get("finalizers"):
                    self.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
                self.delete(kind, name, namespace)

        self.each(remove, objects)

    @staticmethod
    def each(action: Callable[[_Item], _Result], items: Iterable[_Item]) -> Sequence[_Result]:
        """Map in parallel. The first error ends it."""
        with ThreadPoolExecutor(_PARALLEL) as pool:
            return [*pool.map(action, items)]

    def request(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json"
    ) -> Json:
        reply: Json = msgspec.json.decode(self.send(method, path, body, {"Content-Type": content_type}))
        return reply

    def send(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] = {}) -> bytes:
        connection = self._idle_connection() or self._connect()
        with _transport(f"{method} {path}", connection):
            content = self._begin(connection, method, path, body, headers).read()
        self._idle.append(connection)
        return content

    @contextmanager
    def stream(self, path: str, headers: Mapping[str, str] = {}) -> Iterator[HTTPResponse]:
        """Open a reply that is read as it comes, such as a watch."""
        with closing(self._connect()) as connection, _transport(f"GET {path}", connection):
            yield self._begin(connection, "GET", path, None, headers)

    def _begin(
        self, connection: HTTPSConnection, method: str, path: str, body: Any, headers: Mapping[str, str]
    ) -> HTTPResponse:
        content = None if body is None else msgspec.json.encode(body)
        connection.request(method, path, content, {"Authorization": f"Bearer {self._token}", **headers})
        response = connection.getresponse()
        if response.status >= 300:
            message = response.read().decode(errors="replace")
            with suppress(msgspec.DecodeError, KeyError, TypeError):
                message = msgspec.json.decode(message)["message"]
            raise KubeError(f"{method} {path}", response.status, message)
        return response

    def _connect(self) -> HTTPSConnection:
        return HTTPSConnection(self._address, timeout=self._timeout_seconds, context=self._tls)

    def _idle_connection(self) -> HTTPSConnection | None:
        with suppress(IndexError):
            while True:
                connection = self._idle.pop()
                # With no request out, a socket is readable only if the server has closed it.
                if connection.sock is not None:
                    poll = select.poll()
                    poll.register(connection.sock, select.POLLIN)
                    if not poll.poll(0):
                        return connection
                connection.close()
        return None

    def _kind_of(self, manifest: Json) -> Kind:
        name, api_version = manifest["kind"], manifest["apiVersion"]
        return Kind(name, api_version, self._discover(name, api_version)["name"])

    def _path(self, kind: Kind, namespace: str, name: str = "", subresource: str = "") -> str:
        namespaced = self._discover(kind.name, kind.api_version)["namespaced"]
        return kind.path(quote(namespace, safe="") if namespaced else "", quote(name, safe=":"), subresource)

    def _discover(self, kind: str, api_version: str) -> Json:
        if (kind, api_version) not in self._resources:
            path = Kind(kind, api_version, "").path()
            for resource in self.request("GET", path)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[resource["kind"], api_version] = resource
            if (kind, api_version) not in self._resources:
                raise KubeError(f"GET {path}", 404, f"the server has no kind {kind}")
        return self._resources[kind, api_version]


@contextmanager
def _transport(request: str, connection: HTTPSConnection) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        connection.close()
        if isinstance(error, OSError | HTTPException):
            raise KubeError(request, 0, str(error)) from None
        raise


@contextmanager
def _ignoring(status: int) -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        if error.status != status:
            raise
