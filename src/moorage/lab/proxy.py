"""A proxy that injects faults between a client and the API server of a local control plane.

    with FaultProxy(plane) as proxy:  # then point the client at proxy.kubeconfig
        proxy.inject(Refuse(429, retry_after=1), "POST", "/binding$", times=3)
        proxy.cut_watches("nodes")

It runs on its own thread, and its methods block until they have taken effect. It serves TLS on loopback and
adds no credentials: a caller gets what its own token allows, and client certificates do not pass through.
Replies are always JSON, which Go clients accept in place of protobuf.
"""

import asyncio
import random
import re
import ssl
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any, Self, TypeVar

import aiohttp
import msgspec
import uvloop
import yaml
from aiohttp import web
from msgspec import Struct
from multidict import CIMultiDict
from yarl import URL

from moorage.lab.controlplane import ControlPlane
from moorage.lab.controlplane.folder import write_private
from moorage.model.commands import Json
from moorage.runtime.client import abandon

_T = TypeVar("_T")
_HOP_HEADERS = ("Host", "Connection", "Content-Length", "Transfer-Encoding", "Accept-Encoding")


class Refuse(Struct, frozen=True):
    """Answer with this status, and leave the API server out of it."""

    status: int
    message: str = "refused by the fault proxy"
    retry_after: int | None = None


class LoseRequest(Struct, frozen=True):
    """Hang up, and apply nothing."""


class LoseReply(Struct, frozen=True):
    """Apply the request, then hang up."""


class DelayReply(Struct, frozen=True):
    """Apply the request at once, and answer late."""

    seconds: float


class Hold(Struct, frozen=True):
    """Apply the request at `release()`, even if the caller has gone. With `hang_up`, it goes at once."""

    hang_up: bool = False


Fault = Refuse | LoseRequest | LoseReply | DelayReply | Hold


class Rule(Struct, eq=False):
    fault: Fault
    method: str
    path: re.Pattern[str]
    times: int | None
    chance: float
    hits: int = 0


class Seen(Struct):
    """One request. `path` includes the query, `at` is monotonic, and `status` is the API server's, or 0."""

    method: str
    path: str
    body: bytes
    at: float
    fault: Fault | None
    status: int = 0


class _Stream(Struct, eq=False):
    plural: str
    # Each entry is when it arrived, and whole lines: none for a clean end, or None for a cut.
    queue: asyncio.Queue[tuple[float, list[bytes] | None]]
    silent: bool = False


def _spoil_labels(obj: Json) -> None:
    obj["metadata"]["labels"] = "corrupt"


class FaultProxy:
    """`requests` records all it saw. `in_flight` and its peak count unanswered requests, but not watches."""

    url: str

    def __init__(self, plane: ControlPlane, *, seed: int = 0) -> None:
        self.requests: list[Seen] = []
        self.in_flight = 0
        self.peak_in_flight = 0
        self._plane = plane
        self._random = random.Random(seed)
        self._rules: list[Rule] = []
        self._held: list[tuple[web.BaseRequest, Seen, asyncio.Future[web.Response | None]]] = []
        self._streams: list[_Stream] = []
        self._lags: dict[str, float] = {}
        self._damage: dict[str, Callable[[Json], object]] = {}

    def __enter__(self) -> Self:
        self._loop = uvloop.new_event_loop()
        self._stack = AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, name="fault proxy", daemon=True)
        self._thread.start()
        try:
            self._call(self._start())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def inject(
        self, fault: Fault, method: str = "", path: str = "", *, times: int | None = None, chance: float = 1
    ) -> Rule:
        """Fault requests whose path and query match the regex `path`. The oldest rule that fires wins."""
        rule = Rule(fault, method, re.compile(path), times, chance)
        self._rules = [*self._rules, rule]
        return rule

    def release(self) -> list[int]:
        """Apply the held requests in the order they came, and return the API server's statuses."""
        return self._call(self._release())

    def heal(self) -> None:
        """Drop every rule, delay and corruption. What is held stays held, and what is silent stays so."""
        self._rules, self._lags, self._damage = [], {}, {}

    def seen(self, method: str = "", path: str = "") -> list[Seen]:
        """Return the requests so far that a rule with this method and path would match."""
        return [each for each in self.requests if method in ("", each.method) and re.search(path, each.path)]

    def watches(self, plural: str = "") -> int:
        """Count the open watches of a kind, such as "pods". Here and below, no kind means every kind."""
        return self._each_stream(plural, lambda stream: None)

    def cut_watches(self, plural: str = "") -> int:
        """Break the open watches' connections, and return how many there were."""
        return self._each_stream(plural, lambda stream: stream.queue.put_nowait((0, None)))

    def silence_watches(self, plural: str = "") -> int:
        """Keep the open watches open, and pass nothing more down them. New ones work."""
        return self._each_stream(plural, lambda stream: setattr(stream, "silent", True))

    def expire_watches(self, plural: str = "", code: int = 410, message: str = "too old version") -> int:
        """End the open watches with an ERROR event inside the stream."""
        line = msgspec.json.encode({"type": "ERROR", "object": _status(code, message)})

        def expire(stream: _Stream) -> None:
            stream.queue.put_nowait((0, [line]))
            stream.queue.put_nowait((0, []))

        return self._each_stream(plural, expire)

    def delay_watches(self, plural: str, seconds: float) -> None:
        """Make open and future watches lag by this much."""
        self._lags[plural] = seconds

    def corrupt(self, name: str, damage: Callable[[Json], object] = _spoil_labels) -> None:
        """Damage objects of this name in lists and watches. By default no client can decode them."""
        self._damage[name] = damage

    def _call(self, work: Coroutine[Any, Any, _T]) -> _T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _each_stream(self, plural: str, action: Callable[[_Stream], object]) -> int:
        async def apply() -> int:
            return len([action(stream) for stream in self._streams if plural in ("", stream.plural)])

        return self._call(apply())

    async def _start(self) -> None:
        plane = self._plane
        connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=plane.ca_file))
        self._upstream = await self._stack.enter_async_context(
            aiohttp.ClientSession(
                connector=connector,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                skip_auto_headers=("Accept-Encoding", "Content-Type", "User-Agent"),
            )
        )
        pair = plane.serving_certificate()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(pair.cert_file, pair.key_file)
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        self._stack.callback(_hang_up_on_all, server)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=1024).start()
        port = runner.addresses[0][1]
        self.url = f"https://127.0.0.1:{port}"
        config = yaml.safe_load(plane.kubeconfig.read_bytes())
        config["clusters"][0]["cluster"]["server"] = self.url
        self.kubeconfig = plane.directory / f"proxy-{port}.kubeconfig"
        write_private(self.kubeconfig, yaml.safe_dump(config).encode())
        self._stack.callback(self.kubeconfig.unlink, missing_ok=True)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # Only the path is used, so that no request can choose another host.
        path = "/" + request.rel_url.raw_path_qs.removeprefix("/")
        body = await request.content.read()
        seen = Seen(request.method, path, body, time.monotonic(), self._choose(request.method, path))
        self.requests.append(seen)
        watching = request.query.get("watch") in ("true", "1")
        self.in_flight += not watching
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            response = await self._answer(request, seen, watching)
        except (aiohttp.ClientError, OSError):
            response = None
        finally:
            self.in_flight -= not watching
        if response is None and request.transport:
            request.transport.abort()
        return web.Response() if response is None else response

    def _choose(self, method: str, path: str) -> Fault | None:
        for rule in self._rules:
            applies = rule.hits != rule.times and rule.method in ("", method) and rule.path.search(path)
            if applies and self._random.random() < rule.chance:
                rule.hits += 1
                return rule.fault
        return None

    async def _answer(
        self, request: web.BaseRequest, seen: Seen, watching: bool
    ) -> web.StreamResponse | None:
        """Return the response, or None to hang up."""
        match seen.fault:
            case Refuse(status, message, retry_after):
                headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
                return web.json_response(_status(status, message), status=status, headers=headers)
            case LoseRequest():
                return None
            case LoseReply():
                if not watching:
                    await self._forward(request, seen)
                return None
            case DelayReply(seconds):
                response = None if watching else await self._forward(request, seen)
                await asyncio.sleep(seconds)
                if response is not None:
                    return response
            case Hold(hang_up):
                released: asyncio.Future[web.Response | None] = self._loop.create_future()
                self._held.append((request, seen, released))
                if hang_up:
                    return None
                response = await released
                if not watching:
                    return response
        return await (self._watch(request, seen) if watching else self._forward(request, seen))

    async def _release(self) -> list[int]:
        held, self._held = self._held, []
        for request, seen, released in held:
            response = None
            if "watch" not in request.query:
                with suppress(aiohttp.ClientError, OSError):
                    response = await self._forward(request, seen)
            if not released.done():
                released.set_result(response)
        return [seen.status for _, seen, _ in held]

    async def _open(self, request: web.BaseRequest, seen: Seen) -> aiohttp.ClientResponse:
        headers = CIMultiDict(request.headers)
        for name in _HOP_HEADERS:
            headers.popall(name, None)
        accepted = [each for each in headers.get("Accept", "").split(",") if "json" in each]
        headers["Accept"] = ",".join(accepted) or "application/json"
        url = URL(self._plane.url + seen.path, encoded=True)
        reply = await self._upstream.request(
            seen.method, url, data=seen.body or None, headers=headers, allow_redirects=False
        )
        seen.status = reply.status
        return reply

    async def _forward(self, request: web.BaseRequest, seen: Seen) -> web.Response:
        return await self._copy(await self._open(request, seen))

    async def _copy(self, reply: aiohttp.ClientResponse) -> web.Response:
        body = await reply.read()
        if reply.method == "GET" and reply.content_type == "application/json":
            body = self._spoil(body)
        headers = [(name, value) for name, value in reply.headers.items() if name not in _HOP_HEADERS]
        return web.Response(body=body, status=reply.status, headers=headers)

    async def _watch(self, request: web.BaseRequest, seen: Seen) -> web.StreamResponse | None:
        reply = await self._open(request, seen)
        try:
            if reply.status != 200:
                return await self._copy(reply)
            response = web.StreamResponse(headers={"Content-Type": "application/json"})
            await response.prepare(request)
            stream = _Stream(request.path.rpartition("/")[2], asyncio.Queue())
            async with asyncio.TaskGroup() as group:
                pump = group.create_task(self._pump(reply, stream), name=f"pump {stream.plural}")
                clean_end = await self._relay(stream, response)
                pump.cancel()
            return response if clean_end else None
        finally:
            abandon(reply)

    async def _pump(self, reply: aiohttp.ClientResponse, stream: _Stream) -> None:
        rest = b""
        ending: list[bytes] | None = None
        with suppress(aiohttp.ClientError, OSError):
            async for chunk in reply.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                if lines and not stream.silent:
                    stream.queue.put_nowait((time.monotonic(), lines))
            ending = []
        if not stream.silent:
            stream.queue.put_nowait((time.monotonic(), ending))

    async def _relay(self, stream: _Stream, response: web.StreamResponse) -> bool:
        self._streams.append(stream)
        try:
            while True:
                arrived, lines = await stream.queue.get()
                if not lines:
                    return lines is not None
                if lag := self._lags.get(stream.plural, self._lags.get("", 0)):
                    await asyncio.sleep(arrived + lag - time.monotonic())
                await response.write(b"".join(self._spoil(line) + b"\n" for line in lines))
        except OSError:
            return False
        finally:
            self._streams.remove(stream)

    def _spoil(self, body: bytes) -> bytes:
        damage = self._damage
        if not damage:
            return body
        document = msgspec.json.decode(body)
        for obj in document.get("items") or [document.get("object") or {}]:
            if spoil := damage.get(obj.get("metadata", {}).get("name")):
                spoil(obj)
        return msgspec.json.encode(document)


def _hang_up_on_all(server: web.Server) -> None:
    for connection in server.connections:
        if connection.transport:
            connection.transport.abort()


def _status(code: int, message: str) -> Json:
    reasons = {404: "NotFound", 409: "Conflict", 410: "Expired", 429: "TooManyRequests"}
    head = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    return head | {"code": code, "message": message, "reason": reasons.get(code, "")}
