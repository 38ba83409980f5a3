"""One component's leader election: stand by, take the Lease, renew it, and release it or lose it for good.

No clock is compared with another machine's. A leader may send for `lease_send_seconds` from when it *began*
its last successful renewal. A standby counts a longer time from when it *saw* that renewal, which is later.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from moorage.model.events import Event, Upserted, Watch
from moorage.runtime.client import ApiClient, ApiError
from moorage.runtime.counters import Counters
from moorage.runtime.lease import Candidate, Lease, LeaseApi
from moorage.runtime.logs import MergedLog
from moorage.runtime.watcher import Watcher

log = logging.getLogger(__name__)

# Unlike the monotonic clock, this one goes on while the machine is suspended.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_RETRY_SECONDS = 0.5
_RELEASE_SECONDS = 1.0
# A free Lease is left this long to a replica that has read the cluster already.
_HANDICAP_SECONDS = 1.0
_HINTS = {403: "; grant the permissions in docs/failover.md", 404: "; does the namespace exist?"}


class DeposedError(Exception):
    """Another process may have led, so nothing that this one remembers can be trusted."""


class Election:
    def __init__(self, client: ApiClient, namespace: str, name: str) -> None:
        self._tuning = client.tuning
        self._api = api = LeaseApi(client, namespace, name)
        self._warnings = MergedLog(self._tuning.log_window_seconds)
        self._watcher = Watcher(api.watch, client, self._hear, lambda _: None, self._warnings, Counters())
        # It is set before `run`, once the process knows where it listens.
        self.candidate = Candidate("", "")
        self.tried = asyncio.Event()
        self.won = asyncio.Event()
        # On the monotonic clock.
        self.won_at = math.inf
        self._lease: Lease | None = None
        self._heard = ""
        self._news = asyncio.Event()
        self._free_at = -math.inf
        self._send_until = -math.inf
        self._renew_at = -math.inf
        self._failing = False
        self._asked = False

    def __str__(self) -> str:
        return str(self._api)

    def may_send(self) -> bool:
        return _now() < self._send_until

    @property
    def leader(self) -> Candidate | None:
        """The other process that holds the Lease, unless it is overdue."""
        leader = self._lease.leader if self._lease and _now() < self._free_at else None
        return None if leader == self.candidate else leader

    async def run(self, warm: Callable[[], bool], renewed: Callable[[], None]) -> None:
        """Run until cancelled, or raise DeposedError. `renewed` is told when sending may begin or go on."""
        watching = asyncio.create_task(self._watcher.run(), name=f"watch {self}")
        try:
            while True:
                sendable_until = self._send_until
                seconds = await self._try(warm)
                self.tried.set()
                if sendable_until <= _now() < self._send_until:
                    renewed()
                await self._rest(seconds)
        finally:
            watching.cancel()
            self._warnings.flush()

    async def release(self) -> None:
        """Call this once `run` has ended. Nothing is sent afterwards."""
        self._send_until = -math.inf
        try:
            async with asyncio.timeout(_RELEASE_SECONDS):
                while self._asked and (lease := await self._api.read()) and self._is_ours(lease):
                    try:
                        await self._api.release(lease)
                    except ApiError as error:
                        if error.status != 409:
                            raise
                    else:
                        log.info("released %s", self)
                        return
        except (ApiError, TimeoutError) as error:
            log.warning("cannot release %s, so it must run out: %s", self, str(error) or "timed out")

    async def _hear(self, watch: Watch, events: list[Event]) -> None:
        """The watch only says when to read, so a late one can mislead nobody."""
        for event in events:
            self._heard = event.obj.metadata.resource_version if isinstance(event, Upserted) else ""
            self._news.set()

    async def _rest(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(seconds, 0.01)):
                while await self._news.wait():
                    self._news.clear()
                    if self._lease is None or self._heard != self._lease.metadata.resource_version:
                        # Someone else has written to it.
                        self._renew_at = -math.inf
                        return

    async def _try(self, warm: Callable[[], bool]) -> float:
        """Return the seconds until the next try."""
        try:
            async with asyncio.timeout(self._tuning.lease_request_seconds):
                seconds = await (self._lead() if self.won.is_set() else self._campaign(warm))
        except (ApiError, TimeoutError) as error:
            status = error.status if isinstance(error, ApiError) else 0
            if status != 409:
                self._failing = True
                what = "renew" if self.won.is_set() else "read or take"
                why = f"{str(error) or 'timed out'}{_HINTS.get(status, '')}"
                self._warnings.warn(str(self), f"cannot {what} {self}, will retry: {why}")
            return _RETRY_SECONDS
        self._failing = False
        return seconds

    async def _lead(self) -> float:
        if _now() >= self._renew_at:
            assert self._lease is not None
            try:
                await self._renew(self._lease)
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
                lease = await self._api.read()
                if lease is None or not self._is_ours(lease):
                    self._send_until = -math.inf
                    fate = f"is now held by {lease.holder or 'nobody'!r}" if lease else "has been deleted"
                    raise DeposedError(f"{self} {fate}") from None
                await self._renew(lease)
        return self._renew_at - _now()

    async def _renew(self, lease: Lease) -> None:
        began = _now()
        self._lease = await self._api.renew(lease)
        if self.won.is_set() and not self.may_send():
            log.info("renewed %s late, and nobody else has led: carrying on", self)
        self._hold_from(began)

    async def _campaign(self, warm: Callable[[], bool]) -> float:
        lease = await self._api.read()
        self._see(lease, warm())
        if lease is not None and self._is_ours(lease):
            # We took it, and the reply was lost.
            await self._renew(lease)
        elif (began := _now()) >= self._free_at:
            self._asked = True
            self._lease = await self._api.take(lease, self.candidate)
            self._hold_from(began)
        else:
            # In case the watch has gone silent.
            return min(self._free_at - _now(), 2 * self._tuning.lease_renew_seconds)
        log.info("took %s as %s", self, self.candidate.identity)
        self.won_at = time.monotonic()
        self.won.set()
        return self._renew_at - _now()

    def _see(self, lease: Lease | None, warm: bool) -> None:
        before, self._lease, now, tuning = self._lease, lease, _now(), self._tuning
        if lease is None:
            # Its holder may not know that it has been deleted.
            if before is not None and before.holder:
                self._free_at = now + tuning.lease_seconds - tuning.lease_margin_seconds
        elif before is None or before.metadata.resource_version != lease.metadata.resource_version:
            self._free_at = now + self._patience(lease, warm or before is None)
            if lease.holder and self._free_at > now and lease.holder != (before and before.holder):
                log.info("standing by: %s is held by %r", self, lease.holder)
        elif self._failing and lease.holder:
            # If the API server was away, the leader has had no chance to renew.
            self._free_at = max(self._free_at, now + 2 * tuning.lease_request_seconds)

    def _patience(self, lease: Lease, eager: bool) -> float:
        """Return how long this version of the Lease must stand before it may be taken."""
        leader, seconds = lease.leader, lease.spec.lease_duration_seconds or self._tuning.lease_seconds
        if not lease.holder:
            return 0.0 if eager else _HANDICAP_SECONDS
        if leader is None:
            return seconds
        if leader.socket and leader.socket == self.candidate.socket:
            # We listen where it did, so it is dead.
            return 0.0
        return max(seconds, self._tuning.lease_seconds) - self._tuning.lease_margin_seconds

    def _hold_from(self, began: float) -> None:
        self._send_until = began + self._tuning.lease_send_seconds
        self._renew_at = began + self._tuning.lease_renew_seconds

    def _is_ours(self, lease: Lease) -> bool:
        return lease.holder == self.candidate.identity


def _now() -> float:
    return time.clock_gettime(_CLOCK)
