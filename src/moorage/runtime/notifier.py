"""Turns notices into Kubernetes Events, without taking the API server's time from the controllers' writes.

A notice waits in a bounded buffer, warnings ahead of the rest. Once its Event exists it is remembered for
a while, and repeats update that Event's series.
"""

import asyncio
import contextlib
import math
import re
import secrets
import socket
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from msgspec import Struct

from moorage.model.commands import Json, Notify
from moorage.model.kinds import EVENT
from moorage.runtime.budget import Budget
from moorage.runtime.client import ApiClient, ApiError, StatusError, WithheldError
from moorage.runtime.counters import Counters
from moorage.runtime.logs import MergedLog, about
from moorage.runtime.permits import Permit
from moorage.runtime.tuning import Backoff

_NOTE_BYTES = 1024
_FIELD_BYTES = 128
_ATTEMPTS = 8

_Key = tuple[str, str, str, str, str, str, str, bool]


class _Series(Struct, gc=False):
    key: _Key
    notice: Notify
    reporter: str
    first_seen: float
    last_seen: float
    count: int = 1
    # The Event's name. It is chosen once, so that a retry cannot make a second Event.
    name: str = ""
    created: bool = False
    due: float = 0.0


class Notifier:
    def __init__(
        self,
        client: ApiClient,
        budget: Budget,
        writing: Callable[[], bool],
        warnings: MergedLog,
        counters: Counters,
        permits: Mapping[str, Permit] = {},
    ) -> None:
        """`permits` are by reporter."""
        self._permits = permits
        self._client = client
        self._tuning = client.tuning
        self._budget = budget
        self._writing = writing
        self._log = warnings
        self._counters = counters
        self._host = socket.gethostname()
        self._warnings: OrderedDict[_Key, _Series] = OrderedDict()
        self._normal: OrderedDict[_Key, _Series] = OrderedDict()
        self._sent: OrderedDict[_Key, _Series] = OrderedDict()
        # Those of `_sent` that have come again, in the order they are due.
        self._repeats: OrderedDict[_Key, _Series] = OrderedDict()
        self._wake = asyncio.Event()
        self._closing = False

    def notify(self, reporter: str, notice: Notify) -> None:
        target, now = notice.target, time.time()
        if notice.warning:
            text = f"{target}: {notice.reason}: {notice.message}"
            self._log.warn(notice.reason, text, **about(target), reason=notice.reason, reporter=reporter)
        where = (target.kind.name, target.namespace, target.name, target.uid)
        key = (reporter, *where, notice.reason, notice.message, notice.warning)
        queue = self._warnings if notice.warning else self._normal
        series = queue.get(key) or self._sent.get(key)
        if series is None:
            queue[key] = _Series(key, notice, reporter, now, now)
            if len(self._warnings) + len(self._normal) > self._tuning.event_buffer:
                (self._normal or self._warnings).popitem(last=False)
                self._counters.events_shed += 1
        else:
            series.count += 1
            series.last_seen = now
            if key in self._sent and key not in self._repeats:
                series.due = time.monotonic() + self._tuning.event_series_seconds
                self._repeats[key] = series
        self._wake.set()

    def close(self) -> None:
        """Make `run` return once the warnings are out. The rest is shed."""
        self._closing = True
        self._counters.events_shed += len(self._normal)
        self._normal.clear()
        self._repeats = OrderedDict(item for item in self._repeats.items() if item[1].notice.warning)
        self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            due_in = self._due_in()
            if due_in <= 0:
                gap = self._tuning.event_trickle_seconds if self._writing() else 0.0
                gap = max(gap, 1 / self._budget.qps(), self._budget.withheld_for(time.monotonic()))
                await asyncio.sleep(gap)
                if self._due_in() <= 0:
                    await self._send(self._pop())
            elif self._closing:
                return
            else:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if due_in == math.inf else due_in + 0.001):
                        await self._wake.wait()

    def _due_in(self) -> float:
        return 0.0 if self._warnings or self._normal else self._repeat_due_in()

    def _repeat_due_in(self) -> float:
        if not self._repeats:
            return math.inf
        return 0.0 if self._closing else next(iter(self._repeats.values())).due - time.monotonic()

    def _pop(self) -> _Series:
        queue = self._warnings or (self._repeats if self._repeat_due_in() <= 0 else self._normal)
        key, series = queue.popitem(last=False)
        self._sent[key] = series
        self._sent.move_to_end(key)
        if len(self._sent) > self._tuning.event_buffer:
            forgotten, _ = self._sent.popitem(last=False)
            self._counters.events_shed += self._repeats.pop(forgotten, None) is not None
        return series

    async def _send(self, series: _Series) -> None:
        backoff = Backoff(self._tuning)
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                await self._write(series)
            except WithheldError:
                self._counters.events_shed += 1
            except ApiError as error:
                if attempts_left and (error.status in (0, 408, 429) or error.status >= 500):
                    await asyncio.sleep(backoff.next(error.retry_after))
                    continue
                self._counters.events_shed += 1
                target = series.notice.target
                text = f"cannot record an Event for {target}: {error}"
                self._log.warn("events", text, **about(target), reason="EventLost", status=error.status)
            else:
                self._counters.events_sent += 1
            return

    async def _write(self, series: _Series) -> None:
        target = series.notice.target
        namespace = target.namespace or "default"
        permit = self._permits.get(series.reporter)
        repeats: Json = {}
        if series.count > 1:
            repeats["series"] = {"count": series.count, "lastObservedTime": _micro_time(series.last_seen)}
        if series.created:
            try:
                await self._client.call("PATCH", EVENT.path(namespace, series.name), repeats, permit=permit)
            except StatusError as error:
                # Events expire.
                if error.status != 404:
                    raise
            else:
                return
        stem = re.sub(r"[^a-z0-9]+", "-", target.name.lower())[:200].strip("-") or "event"
        series.name = series.name or f"{stem}.{secrets.token_hex(8)}"
        try:
            await self._client.call(
                "POST", EVENT.path(namespace), self._event(series) | repeats, permit=permit
            )
        except StatusError as error:
            # An earlier attempt got through.
            if error.status != 409:
                raise
        series.created = True

    def _event(self, series: _Series) -> Json:
        notice, target = series.notice, series.notice.target
        reason = _cut(notice.reason, _FIELD_BYTES)
        return {
            "apiVersion": EVENT.api_version,
            "kind": EVENT.name,
            "metadata": {"name": series.name},
            "eventTime": _micro_time(series.first_seen),
            "reportingController": series.reporter,
            "reportingInstance": _cut(f"{series.reporter}-{self._host}", _FIELD_BYTES),
            "type": "Warning" if notice.warning else "Normal",
            "action": notice.action or reason,
            "reason": reason,
            "note": _cut(notice.message, _NOTE_BYTES),
            "regarding": {
                "apiVersion": target.kind.api_version,
                "kind": target.kind.name,
                "namespace": target.namespace,
                "name": target.name,
                "uid": target.uid,
            },
        }


def _cut(text: str, limit_bytes: int) -> str:
    data = text.encode(errors="replace")
    if len(data) > limit_bytes:
        data = data[: limit_bytes - 3] + b"..."
    return data.decode(errors="ignore")


def _micro_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
