"""Keeps one watch current: list in pages, follow the stream, and list again when it cannot be resumed."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from moorage.model.commands import Notify, Ref
from moorage.model.events import Event, Watch
from moorage.model.mirror import Mirror
from moorage.model.objects import Object
from moorage.runtime.client import ApiClient, ApiError, NotSentError, StatusError
from moorage.runtime.counters import Counters
from moorage.runtime.decoding import Reader, Unreadable
from moorage.runtime.lag import Lag
from moorage.runtime.logs import MergedLog
from moorage.runtime.tuning import Backoff, Tuning

log = logging.getLogger(__name__)

# A stream that ends sooner than this is not reopened at once.
_SOUND_STREAM_SECONDS = 0.9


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
        self._deliver = deliver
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
        self._warnings.warn(self._path, f"cannot {verb} {self.name}, will retry: {error}{hint}")

    async def _list(self) -> None:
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

    async def _follow(self) -> None:
        # The server is asked to end the stream before our deadline, so silence always means a fault.
        seconds = max(1, int(self._tuning.watch_silence_seconds * random.uniform(0.6, 0.8)))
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
            self._warnings.warn("Unreadable", f"cannot read one of the {self.name}: {cause}")
        return self._mirror.delete(metadata)
