"""The limits of the real listener, with bare sockets as clients."""

import asyncio
import itertools
from contextlib import AsyncExitStack, suppress
from types import SimpleNamespace

import pytest
import uvloop
from aiohttp import web
from prometheus_client import CollectorRegistry

from moorage.runtime.counters import Counters
from moorage.web import doorman, queuefiles, replies, server
from moorage.web.replies import json_stream, text_reply
from moorage.web.scheduler import face_of
from moorage.web.slices import take_turn
from tests.scheduler.cluster import Cluster, queue

UPLOAD = "POST /ws/v1/validate-conf HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n"


def get(path, headers=""):
    return f"GET {path} HTTP/1.1\r\nHost: h\r\n{headers}\r\n"


class Door:
    def __init__(self):
        self.stack, self.entered = AsyncExitStack(), asyncio.Semaphore(0)

    async def open(self):
        async def endless(request):
            return await json_stream(request, itertools.repeat("x" * 2**16))

        async def large(request):
            return text_reply("x" * 2**25)

        async def waits(request):
            self.entered.release()
            await asyncio.Event().wait()

        routes = [web.get(f"/{each.__name__}", each) for each in (endless, large, waits)]
        faces = [
            face_of(Cluster(queue("a")).run().process.controller),
            server.Face(bool, CollectorRegistry(), routes),
        ]
        app = server.build_app(SimpleNamespace(counters=Counters(), ready=True, healthy=True), faces)
        self.port = await self.stack.enter_async_context(server.serving(app, "127.0.0.1", 0))

    async def send(self, text=""):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.stack.callback(writer.close)
        writer.write(text.encode())
        return reader

    async def status(self, text):
        return await status_of(await self.send(text))


async def status_of(reader):
    return int((await reader.readline()).split()[1])


async def closes(reader):
    with suppress(ConnectionError):
        await reader.read()
    return True


def with_a_door(test):
    async def main():
        door = Door()
        async with door.stack, asyncio.timeout(30):
            await door.open()
            await test(door)

    uvloop.run(main())


@pytest.mark.parametrize(
    "request_text",
    [get("/" + "x" * 9000), get("/healthz", f"A: {'x' * 9000}\r\n"), get("/healthz", "A: b\r\n" * 65)],
    ids=["path", "header", "headers"],
)
def test_too_long_a_head_is_a_bad_request(request_text, caplog):
    async def test(door):
        assert await door.status(request_text) == 400

    with_a_door(test)
    assert not caplog.records


def test_a_client_that_never_finishes_its_request_is_dropped(monkeypatch):
    monkeypatch.setattr(server, "IDLE_SECONDS", 0.05)

    async def test(door):
        assert await closes(await door.send("GET /healthz HT"))

    with_a_door(test)


def test_a_client_that_never_finishes_its_upload_is_told_so(monkeypatch):
    monkeypatch.setattr(queuefiles, "UPLOAD_SECONDS", 0.05)

    async def test(door):
        assert await door.status(UPLOAD) == 408

    with_a_door(test)


def test_only_a_few_files_are_taken_at_once(monkeypatch):
    monkeypatch.setattr(queuefiles, "MAX_CHECKS", 1)

    async def test(door):
        uploads = [status_of(await door.send(UPLOAD)) for _ in range(2)]
        assert await next(asyncio.as_completed(uploads)) == 503

    with_a_door(test)


def test_a_newcomer_displaces_the_oldest_idle_connection_and_never_a_busy_one(monkeypatch):
    monkeypatch.setattr(doorman, "MAX_CONNECTIONS", 3)

    async def test(door):
        busy = await door.send(get("/waits"))
        await door.entered.acquire()
        older, newer = await door.send(get("/healthz")), await door.send(get("/healthz"))
        assert [await status_of(older), await status_of(newer)] == [200, 200]

        assert await door.status(get("/healthz")) == 200
        assert await closes(older)
        await newer.readuntil(b"ok\n")
        assert not busy.at_eof()
        assert not newer.at_eof()

    with_a_door(test)


def test_past_the_limit_on_requests_only_the_probes_answer(monkeypatch):
    monkeypatch.setattr(doorman, "MAX_REQUESTS", 1)

    async def test(door):
        await door.send(get("/waits"))
        await door.entered.acquire()
        assert [await door.status(get(path)) for path in ("/ws/v1/partitions", "/healthz")] == [503, 200]

    with_a_door(test)


@pytest.mark.parametrize("path", ["/endless", "/large"])
def test_a_client_that_stops_reading_loses_its_place(monkeypatch, path, caplog):
    monkeypatch.setattr(doorman, "MAX_REQUESTS", 1)
    monkeypatch.setattr(replies, "STALL_SECONDS", 0.2)

    async def test(door):
        stalled = await door.send(get(path))
        assert await status_of(stalled) == 200
        while await door.status(get("/ws/v1/partitions")) == 503:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        assert await closes(stalled)

    with_a_door(test)
    assert not caplog.records


def test_however_many_wait_for_a_turn_other_work_runs_between_any_two():
    async def main():
        order = []

        async def reply():
            await take_turn()
            order.append("reply")

        waiting = asyncio.gather(*(reply() for _ in range(20)))
        while not waiting.done():
            order.append("other")
            await asyncio.sleep(0)
        return order

    order = uvloop.run(main())

    assert order.count("reply") == 20
    assert ("reply", "reply") not in itertools.pairwise(order)
