"""Keeps one watch current: list in pages, follow the stream, and list again when it cannot be resumed."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

from moorage.model.commands import Notify, Ref
from moorage.model.events import Event, Watch
from moorage.model.mirror import Mirror
from moorage.model.objects import Object
from moorage.runtime.client import ApiClient, ApiError, NotSentError, Query, StatusError
from moorage.runtime.counters import Counters
from moorage.runtime.decoding import ListMetadata, Reader, Unreadable
from moorage.runtime.lag import Lag
from moorage.runtime.logs import MergedLog
from moorage.runtime.tuning import Backoff, Tuning

log = logging.getLogger(__name__)

# A stream that ends sooner than this is not reopened at once.
_SOUND_STREAM_SECONDS = 0.9
# The API server sends a bookmark about two seconds before it ends a stream, if the kind has changed since
# the stream began.
_BOOKMARK_STREAM_SECONDS = 3
_POLL_SECONDS = 0.01
_CACHE_TRIES, _CACHE_SECONDS = 3, 0.1


class Watcher:
    def __init__(
        self,
        watch: Watch,
        client: ApiClient,
        deliver: Callable[[Watch, list[Event]], Awaitable[None]],
        notify: Callable[[Notify], None],
        warnings: MergedLog,
        counters: Counters,
    ) -> None:
        self._watch = watch
        self._client = client
        self._tuning: Tuning = client.tuning
        self._receiver = deliver
        self._delivering = False
        self._turn: asyncio.Task[None] | None = None
        self._wants_bookmark = False
        # When the latest list began, and whether it has ended.
        self._list_began = -math.inf
        self._list_ended = asyncio.Event()
        self._notify = notify
        self._warnings = warnings
        self._counters = counters
        self._mirror = Mirror(watch)
        self._lag = Lag(self._mirror, time.monotonic())
        counters.lags.setdefault(watch.kind.name, []).append(self._lag)
        self._reader = Reader(watch.kind.struct)
        self._path = watch.kind.path(watch.namespace)
        selectors = {"labelSelector": watch.label_selector, "fieldSelector": watch.field_selector}
        self._selectors = {name: value for name, value in selectors.items() if value}
        self.name = watch.kind.plural + (f" in {watch.namespace}" if watch.namespace else "")
        # Where the stream resumes. While it is empty, a list must come first.
        self._version = ""
        self._listed = False
        self._absent = False
        self._failing = False
        # What the last warning was about.
        self.last_failure: ApiError | None = None

    @property
    def failing(self) -> bool:
        return self._failing and not self._absent

    async def run(self) -> None:
        task = asyncio.current_task()
        assert task is not None
        while True:
            self._turn = asyncio.create_task(self._keep_current(), name=f"follow {self.name}")
            try:
                await self._turn
            except asyncio.CancelledError:
                if task.cancelling():
                    raise

    async def catch_up(self, since: float) -> None:
        """Return once all that was written before this monotonic time has been delivered."""
        if self._turn is not None and self._list_began < since:
            with suppress(ApiError, ValueError, TimeoutError):
                async with asyncio.timeout(self._tuning.catch_up_seconds):
                    if await self._stream_catches_up():
                        return
            await self._between_deliveries()
            if self._list_began < since:
                self._version = ""
                self._list_ended.clear()
                self._turn.cancel()
        await self._list_ended.wait()

    async def _stream_catches_up(self) -> bool:
        """Try to spare a long list: learn the store's version, and wait for the stream to pass it."""
        # However few objects a label selects, the server reads them all.
        few = len(self._mirror) <= self._tuning.relist_limit
        if not self._version or self._watch.field_selector or (few and not self._watch.label_selector):
            return False
        newest = await self._peek({"limit": 1})
        if newest.remaining_item_count < self._tuning.relist_limit:
            return False
        target = int(newest.resource_version)
        # Streams come from the server's cache. Before etcd 3.5, that moves only when its own kind does.
        for _ in range(_CACHE_TRIES):
            cached = await self._peek({"resourceVersion": "0", "fieldSelector": "metadata.name=-"})
            if int(cached.resource_version) >= target:
                break
            await asyncio.sleep(_CACHE_SECONDS)
        else:
            return False
        await self._between_deliveries()
        if int(self._version) < target:
            assert self._turn is not None
            self._wants_bookmark = True
            self._turn.cancel()
        # A relist that has begun meanwhile leaves no version, and so ends the wait with a ValueError.
        while self._delivering or int(self._version) < target:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        return True

    async def _peek(self, query: Query) -> ListMetadata:
        reply = await self._client.call("GET", self._path, query=query)
        return self._reader.page(reply.body).metadata

    async def _between_deliveries(self) -> None:
        """Only then may the turn be cancelled, since the mirror counts a batch as given."""
        while self._delivering:  # noqa: ASYNC110
            await asyncio.sleep(0)

    async def _deliver(self, watch: Watch, events: list[Event]) -> None:
        self._delivering = True
        await self._receiver(watch, events)
        self._delivering = False

    async def _keep_current(self) -> None:
        backoff = Backoff(self._tuning)
        while True:
            opened = None
            retry_after = 0.0
            try:
                if not self._version:
                    await self._list()
                if self._absent:
                    self._lag.mended()
                    await asyncio.sleep(self._tuning.absent_seconds)
                    continue
                opened = time.monotonic()
                await self._follow()
                self._lag.broke(time.monotonic())
            except ApiError as error:
                self._lag.broke(time.monotonic())
                self._recover(error, "watch" if opened else "list")
                retry_after = error.retry_after
            if opened and not self._failing and time.monotonic() - opened >= _SOUND_STREAM_SECONDS:
                backoff.reset()
            else:
                await asyncio.sleep(backoff.next(retry_after))

    def _recover(self, error: ApiError, verb: str) -> None:
        expired = error.status == 410 or "too large resource version" in str(error).lower()
        # A server that was away may be back from a backup, and would wait in silence for our version.
        if expired or error.status == 404 or isinstance(error, NotSentError):
            self._version = ""
        if expired or (error.status == 404 and self._watch.optional):
            log.debug("listing %s again: %s", self.name, error)
            return
        self._failing, self.last_failure = True, error
        hint = "; grant `list` and `watch` on them" if error.status == 403 else ""
        text = f"cannot {verb} {self.name}, will retry: {error}{hint}"
        fields = {
            "kind": self._watch.kind.name,
            "reason": "WatchFailed",
            "verb": verb,
            "status": error.status,
        }
        self._warnings.warn(self._path, text, **fields)

    async def _list(self) -> None:
        self._list_began = time.monotonic()
        self._list_ended.clear()
        self._mirror.begin_list()
        version = ""
        try:
            async for page in self._client.pages(self._path, self._reader.page, self._selectors):
                version = page.metadata.resource_version
                events = [event for item in page.items or () for event in self._take(item)]
                await self._deliver(self._watch, events)
        except StatusError as error:
            if error.status != 404 or not self._watch.optional or version:
                raise
            if self._absent:
                self._list_ended.set()
                return
            log.info(
                "the cluster has no %s of %s; reading them as none until it does",
                self.name,
                self._watch.kind.api_version,
            )
        if self._listed:
            self._counters.relists[self._watch.kind.name] += 1
        self._listed, self._absent, self._version = True, not version, version
        await self._deliver(self._watch, self._mirror.end_list())
        self._list_ended.set()

    async def _follow(self) -> None:
        # The server is asked to end the stream before our deadline, so silence always means a fault.
        seconds = max(1, int(self._tuning.watch_silence_seconds * random.uniform(0.6, 0.8)))
        if self._wants_bookmark:
            seconds, self._wants_bookmark = _BOOKMARK_STREAM_SECONDS, False
        query = self._selectors | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": str(seconds),
        }
        async with aclosing(self._client.stream(self._path, query)) as stream:
            async for lines in stream:
                self._lag.mended()
                if self._failing:
                    self._failing = False
                    log.info("watching %s again", self.name)
                events: list[Event] = []
                failure = self._read(lines, events)
                await self._deliver(self._watch, events)
                if failure:
                    raise failure
                if not self._version:
                    return

    def _read(self, lines: list[bytes], events: list[Event]) -> StatusError | None:
        for line in filter(None, lines):
            change, item = self._reader.line(line)
            if isinstance(item, bytes):
                return StatusError(0, item)
            metadata = item.metadata
            if change == "BOOKMARK":
                self._version = metadata.resource_version or self._version
                continue
            events += self._mirror.delete(metadata) if change == "DELETED" else self._take(item)
            if not metadata.name:
                # Something changed and we cannot tell what. Only a list can.
                self._version = ""
                break
            self._version = metadata.resource_version
        return None

    def _take(self, item: Object | Unreadable) -> list[Event]:
        metadata = item.metadata
        if isinstance(item, Object) and metadata.name:
            return self._mirror.upsert(item)
        kind = self._watch.kind
        self._counters.unreadable[kind.name] += 1
        cause = item.error if isinstance(item, Unreadable) else "it has no name"
        if metadata.name:
            message = f"Moorage cannot read this object and treats it as absent: {cause}"
            self._notify(Notify(Ref.to(kind, metadata), "Unreadable", message, warning=True))
        else:
            text = f"cannot read one of the {self.name}: {cause}"
            self._warnings.warn("Unreadable", text, kind=kind.name, reason="Unreadable")
        return self._mirror.delete(metadata)
