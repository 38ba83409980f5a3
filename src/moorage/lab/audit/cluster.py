"""The pods and nodes of a cluster, read so that one bad object costs only itself."""

import asyncio
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw, Struct

from moorage.lab.layouts import NodeObject, PodObject
from moorage.lab.oracles.objects import USUAL, NodeTruth, PodTruth, Serving
from moorage.lab.saved_files import read_as
from moorage.model.kinds import NODE, POD
from moorage.runtime.client import ApiClient, ApiError
from moorage.runtime.credentials import Credentials
from moorage.runtime.decoding import Page

# A list expires if paging through it takes too long.
_LIST_ATTEMPTS = 3


class AuditError(Exception):
    """The input cannot be audited."""


class Unreadable(Struct, frozen=True):
    """An object that is left out, and as much of its identity as could be read."""

    kind: str
    namespace: str
    name: str
    uid: str
    error: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name or '(no name)'}".replace(" /", " ")


class _Kind(Struct):
    kind: str = ""


class Cluster:
    def __init__(
        self, *, under_moorage: bool, serving: Serving = USUAL, earlier: Mapping[str, PodTruth] = {}
    ) -> None:
        """A pod that has not changed since an `earlier` reading is shared with it."""
        self._under_moorage = under_moorage
        self._serving = serving
        self._earlier = earlier
        self.pods: dict[str, PodTruth] = {}
        self.nodes: dict[str, NodeTruth] = {}
        self.unreadable: list[Unreadable] = []
        self.other_kinds: Counter[str] = Counter()

    def add(self, item: object, kind: str = "") -> None:
        """Take undecoded JSON or plain data. Kinds other than Pod and Node are only counted."""
        try:
            kind = read_as(item, _Kind).kind or kind or _kind_by_shape(read_as(item, dict[str, Any]))
            if kind == POD.name:
                pod = read_as(item, PodObject)
                self._add_pod(PodTruth(pod, under_moorage=self._under_moorage, serving=self._serving))
            elif kind == NODE.name:
                node = NodeTruth(read_as(item, NodeObject))
                self.nodes[node.name] = node
            else:
                self.other_kinds[kind] += 1
        except (ValueError, RecursionError) as error:
            self.unreadable.append(Unreadable(kind or "Object", *_identity(item), str(error)))

    def _add_pod(self, pod: PodTruth) -> None:
        known = self._earlier.get(pod.uid)
        if known is not None and known.obj == pod.obj:
            pod = known
        # Working the request out now shows a malformed quantity while it can still be blamed on this pod.
        if pod.ended or pod.request:
            self.pods[pod.uid] = pod


def list_into(cluster: Cluster, credentials: Credentials) -> Cluster:
    """Fill `cluster` from the API server, with nothing but list requests."""
    asyncio.run(_list(cluster, credentials))
    return cluster


async def _list(cluster: Cluster, credentials: Credentials) -> None:
    decode = msgspec.json.Decoder(Page[Raw]).decode
    async with ApiClient(credentials) as client:
        for kind, found in ((POD, cluster.pods), (NODE, cluster.nodes)):
            for attempt in range(1, _LIST_ATTEMPTS + 1):
                found.clear()
                cluster.unreadable = [each for each in cluster.unreadable if each.kind != kind.name]
                try:
                    async for page in client.pages(kind.path(), decode):
                        for item in page.items or ():
                            cluster.add(item, kind.name)
                    break
                except ApiError as error:
                    if error.status != 410 or attempt == _LIST_ATTEMPTS:
                        raise AuditError(f"cannot list {kind.plural}: {error}") from None


def _kind_by_shape(obj: dict[str, Any]) -> str:
    for part, field, kind in (("spec", "containers", POD), ("status", "allocatable", NODE)):
        if isinstance(obj.get(part), dict) and field in obj[part]:
            return kind.name
    raise ValueError("it has no kind")


def _identity(item: object) -> tuple[str, str, str]:
    try:
        obj: Any = json.loads(bytes(item).decode(errors="replace")) if isinstance(item, Raw) else item
        meta = obj["metadata"]
        return str(meta.get("namespace") or ""), str(meta.get("name") or ""), str(meta.get("uid") or "")
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return "", "", ""
