"""A watch that runs only while somebody asks for what it shows."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from moorage.model.events import Deleted, Event, Synced, Upserted, Watch
from moorage.model.kinds import Kind
from moorage.model.objects import Object
from moorage.runtime.client import ApiClient, ApiError
from moorage.runtime.counters import Counters
from moorage.runtime.logs import MergedLog
from moorage.runtime.watcher import Watcher
from moorage.web.slices import in_slices

IDLE_SECONDS = 300.0
_PATIENCE_SECONDS = 10.0

# Takes `namespace/name`, or a bare name, and the object or None once it has gone.
Sink = Callable[[str, Object | None], None]


class Feed:
    def __init__(self, client: ApiClient, kind: Kind, sink: Sink, idle_seconds: float) -> None:
        self.kind = kind
        self._client = client
        self._sink = sink
        self._idle_seconds = idle_seconds
        self._task: asyncio.Task[None] | None = None
        self._asked_at = 0.0
        self._keys: set[str] = set()
        self._answered = asyncio.Event()
        self._synced = False
        self._failure: ApiError | None = None

    @property
    def absent(self) -> bool:
        """Whether the cluster lacks the CRD, and so has no such objects."""
        return self._failure is not None and self._failure.status == 404

    @property
    def served(self) -> bool:
        """Whether the sink has a whole list. While the API server is away, it is the last one seen."""
        return self._synced and not (self._failure and self._failure.status in (403, 404))

    @property
    def problem(self) -> str:
        if self._failure is None:
            return "" if self._synced else f"The {self.kind.plural} are still being read"
        return why_unread(self.kind, self._failure) + ("; this is the last state seen" if self.served else "")

    async def consult(self) -> None:
        """Keep the watch running, and wait for its first list or its first failure."""
        self._asked_at = time.monotonic()
        if self._task is None:
            self._task = asyncio.create_task(self._run(), name=f"statuses of {self.kind.plural}")
        if self._task.done():
            # A fault of ours, which the request should show. The next one tries again.
            task, self._task = self._task, None
            task.result()
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._answered.wait()

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        while not self._unwanted:
            try:
                await self._watch_while_wanted()
            finally:
                self._answered.clear()
                self._synced, self._failure = False, None
                async for _ in in_slices(map(self._put, list(self._keys))):
                    pass
        self._task = None

    @property
    def _unwanted(self) -> bool:
        return time.monotonic() >= self._asked_at + self._idle_seconds

    async def _watch_while_wanted(self) -> None:
        def failed() -> None:
            self._failure = watcher.last_failure
            self._answered.set()

        # The controllers report unreadable objects and count relists. A view must not do so twice.
        watcher = Watcher(
            Watch(self.kind), self._client, self._deliver, lambda _: None, _Alarm(failed), Counters()
        )
        async with asyncio.TaskGroup() as group:
            watching = group.create_task(watcher.run(), name=f"watch {watcher.name}")
            while not self._unwanted:
                await asyncio.wait([watching], timeout=self._asked_at + self._idle_seconds - time.monotonic())
            watching.cancel()

    async def _deliver(self, _: Watch, events: list[Event]) -> None:
        async for _taken in in_slices(map(self._observe, events)):
            pass
        if self._synced:
            self._failure = None
            self._answered.set()

    def _observe(self, event: Event) -> None:
        match event:
            case Upserted(obj=obj):
                self._put(key_of(obj.metadata.namespace, obj.metadata.name), obj)
            case Deleted():
                self._put(key_of(event.namespace, event.name), None)
            case Synced():
                self._synced = True

    def _put(self, key: str, obj: Object | None = None) -> None:
        (self._keys.discard if obj is None else self._keys.add)(key)
        self._sink(key, obj)


class _Alarm(MergedLog):
    """Whoever asks is told what is wrong, so the log is left alone."""

    def __init__(self, failed: Callable[[], None]) -> None:
        super().__init__(0)
        self._failed = failed

    def warn(self, topic: str, message: str, **fields: object) -> None:
        if topic != "Unreadable":
            self._failed()


def key_of(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def why_unread(kind: Kind, error: ApiError) -> str:
    name = f"{kind.plural}.{kind.api_version.rpartition('/')[0]}".rstrip(".")
    if error.status == 404:
        return f"The cluster has no CRD that serves {kind.plural} at {kind.api_version}"
    if error.status == 403:
        return f"This process may not read {name}; grant it `list` and `watch` on them"
    return f"The {kind.plural} cannot be read: {error}"
