"""The event log in YuniKorn's layout, as a batch and as a stream.

A stream has no buffer, only its place in the log. One that falls off the log's end is closed.
"""

import asyncio
import time
import uuid
from collections.abc import Callable

import msgspec
from aiohttp import web

from moorage.model.commands import Json
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.eventlog import APP, Entry, Follower, What
from moorage.web.paging import whole_number
from moorage.web.replies import JSON_HEADERS, ReplyError, json_stream, patiently, require_caught_up
from moorage.web.server import end_at_shutdown
from moorage.web.views import nanoseconds, some

_MAX_ID = 2**64 - 1
_NAME_AN_APP = (
    What.POD_NOTICE,
    What.QUEUE_APP_ADDED,
    What.QUEUE_APP_REMOVED,
    What.GROUP_LINKED,
    What.GROUP_UNLINKED,
)
_EVENTS_PER_TURN = 500
# Streams rest this many times as long as they format, which leaves most of the loop to scheduling.
_REST_FACTOR = 3


class Events:
    def __init__(self, scheduler: Scheduler, clock: Callable[[], float]) -> None:
        self._scheduler = scheduler
        self._books = scheduler.books
        self._log = scheduler.cycle.log
        self._clock = clock
        # Ids start again with each process, and this is how clients can tell.
        self._instance = {"InstanceUUID": str(uuid.uuid4())}
        self._turn = asyncio.Lock()
        # The lines last made, between two ids. Streams that keep up all want the same.
        self._made = -1, -1, b""

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/ws/v1/events/batch", self._batch), web.get("/ws/v1/events/stream", self._stream)]

    async def _batch(self, request: web.Request) -> web.StreamResponse:
        self._check()
        log, most = self._log, self._books.settings.event_batch_size
        count = whole_number(request.query, "count", most, least=1, most=_MAX_ID)
        start = whole_number(request.query, "start", log.lowest_id, least=0, most=_MAX_ID)
        reply = {
            "LowestID": log.lowest_id,
            "HighestID": max(0, log.next_id - 1),
            "EventRecords": map(event_view, log.read(start, min(count, most))),
        }
        return await json_stream(request, self._instance | reply)

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        self._check()
        log, host, news = self._log, request.remote or "", asyncio.Event()
        count = whole_number(request.query, "count", 0, least=0, most=_MAX_ID)
        self._check_room(host)
        response = web.StreamResponse(headers=JSON_HEADERS)
        # A proxy must neither keep nor gather the lines.
        response.headers.update({"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        if request.method == "HEAD":
            return response
        follower, start = Follower(host, self._clock(), news.set), max(log.lowest_id, log.next_id - count)
        log.followers.append(follower)
        try:
            with end_at_shutdown(request):
                await self._follow(request, response, start, news)
        finally:
            log.followers.remove(follower)
        return response

    async def _follow(
        self, request: web.Request, response: web.StreamResponse, place: int, news: asyncio.Event
    ) -> None:
        log, lines = self._log, msgspec.json.encode(self._instance) + b"\n"
        while True:
            async with patiently(request):
                await response.prepare(request)
                await (response.write(lines) if lines else response.write_eof())
            if not lines or request.transport is None or request.transport.is_closing():
                return
            while place == log.next_id and self._books.settings.event_tracking:
                news.clear()
                await news.wait()
            place, lines = await self._lines_from(place)

    async def _lines_from(self, start: int) -> tuple[int, bytes]:
        """Return the next place and the lines up to it, which are none if the log has moved past."""
        async with self._turn:
            if start < self._log.lowest_id or not self._books.settings.event_tracking:
                return start, b""
            began = time.monotonic()
            if start != self._made[0]:
                entries = self._log.read(start, _EVENTS_PER_TURN)
                lines = msgspec.json.Encoder().encode_lines(map(event_view, entries))
                self._made = start, start + len(entries), lines
            await asyncio.sleep(_REST_FACTOR * (time.monotonic() - began))
            return self._made[1:]

    def _check(self) -> None:
        require_caught_up(self._scheduler.caught_up)
        if not self._books.settings.event_tracking:
            raise ReplyError(500, "Event tracking is off: set event.trackingEnabled to true")

    def _check_room(self, host: str) -> None:
        settings, hosts = self._books.settings, [follower.host for follower in self._log.followers]
        for key, most, count in (
            ("event.maxStreams", settings.event_streams, len(hosts)),
            ("event.maxStreamsPerHost", settings.event_streams_per_host, hosts.count(host)),
        ):
            if count >= most:
                raise ReplyError(503, f"Too many event streams are open: {key} is {most}")


def event_view(entry: Entry) -> Json:
    kind, change, detail = entry.what.value
    subject, reference, namespace = entry.subject, entry.reference, entry.namespace
    if kind == APP:
        namespace, _, subject = subject.partition("/")
    elif reference and entry.what in _NAME_AN_APP:
        namespace, _, reference = reference.partition("/")
    view = some(
        type=kind,
        objectID=subject,
        message=entry.message,
        timestampNano=nanoseconds(entry.time),
        eventChangeType=change,
        eventChangeDetail=detail,
        referenceID=reference,
        namespace=namespace,
        podName=entry.pod,
    )
    amounts = {name: {"value": amount} if amount else {} for name, amount in entry.resources}
    view["resource"] = {"resources": amounts} if amounts else {}
    return view
