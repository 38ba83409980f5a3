"""A Lease object: reading it, and the conditional writes that take, renew and release it."""

import secrets
import socket
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from moorage.model.commands import Json
from moorage.model.events import Watch
from moorage.model.kinds import LEASE
from moorage.model.objects import Metadata, Wire
from moorage.runtime.client import ApiClient, NoReplyError, Reply, StatusError

LEADER = "moorage.io/leader"


class Candidate(Struct, frozen=True):
    """One process. The holder of a Lease describes itself so in the annotation `LEADER`."""

    identity: str
    # The HOST:PORT at which other replicas reach it.
    address: str
    # Stands for its listening socket, which no two live processes can have. It may be empty.
    socket: str = ""

    @classmethod
    def this_process(cls, address: str, bound: tuple[str, int]) -> Self:
        host, place = socket.gethostname(), ""
        with suppress(OSError):
            kernel = Path("/proc/sys/kernel/random/boot_id").read_text()
            network = Path("/proc/self/ns/net").readlink()
            place = sha256(f"{host} {kernel} {network} {bound}".encode()).hexdigest()[:32]
        return cls(f"{host}_{secrets.token_hex(8)}", address, place)


class _Spec(Wire, frozen=True):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    lease_transitions: int | None = None


class Lease(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()

    @property
    def holder(self) -> str:
        return self.spec.holder_identity or ""

    @property
    def leader(self) -> Candidate | None:
        """The holder, if it is a Moorage."""
        with suppress(msgspec.DecodeError):
            found = msgspec.json.decode(self.metadata.annotations.get(LEADER, ""), type=Candidate)
            if self.holder and found.identity == self.holder:
                return found
        return None


class LeaseApi:
    """Each write names the version it was made for, so of two candidates one gets a 409."""

    def __init__(self, client: ApiClient, namespace: str, name: str) -> None:
        self._client = client
        self._namespace = namespace
        self._name = name
        self._path = LEASE.path(namespace, name)
        self.watch = Watch(LEASE, namespace, field_selector=f"metadata.name={name}")

    def __str__(self) -> str:
        return f"Lease {self._namespace}/{self._name}"

    async def read(self) -> Lease | None:
        try:
            return _decode(await self._client.call("GET", self._path))
        except StatusError as error:
            if error.status != 404:
                raise
            return None

    async def take(self, lease: Lease | None, candidate: Candidate) -> Lease:
        now = _now()
        metadata: Json = {"annotations": {LEADER: msgspec.json.encode(candidate).decode()}}
        spec = {
            "holderIdentity": candidate.identity,
            "leaseDurationSeconds": self._client.tuning.lease_seconds,
            "acquireTime": now,
            "renewTime": now,
            "leaseTransitions": (lease.spec.lease_transitions or 0) + 1 if lease else 0,
        }
        if lease is not None:
            return await self._patch(lease, metadata, spec)
        head = {"apiVersion": LEASE.api_version, "kind": LEASE.name}
        body = head | {"metadata": metadata | {"name": self._name}, "spec": spec}
        return _decode(await self._client.call("POST", LEASE.path(self._namespace), body))

    async def renew(self, lease: Lease) -> Lease:
        spec = {"renewTime": _now(), "leaseDurationSeconds": self._client.tuning.lease_seconds}
        return await self._patch(lease, {}, spec)

    async def release(self, lease: Lease) -> None:
        await self._patch(lease, {"annotations": {LEADER: None}}, {"holderIdentity": None})

    async def _patch(self, lease: Lease, metadata: Json, spec: Json) -> Lease:
        body = {"metadata": metadata | {"resourceVersion": lease.metadata.resource_version}, "spec": spec}
        return _decode(await self._client.call("PATCH", self._path, body))


def _now() -> str:
    """It is written for people to read. No replica goes by it."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _decode(reply: Reply) -> Lease:
    try:
        return msgspec.json.decode(reply.body, type=Lease)
    except msgspec.DecodeError as error:
        raise NoReplyError(f"the reply is not a Lease: {error}") from None
