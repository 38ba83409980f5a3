"""The claims, the devices that they hold, and our writes to them.

A write is in doubt from when it is sent until it is refused or the watch shows another version of the claim.
The devices that it names are taken all that while. If no answer comes we force a new version, the fence.

An earlier process may have left a write on its way too. An allocation can only be for a claim that has the
finalizer and none yet, so those that we find at the start are fenced before anything is allocated. A removal
can only be from one that has a reservation, which is fenced before a pod is bound on the strength of it.
"""

from collections.abc import Callable, Iterable

import msgspec
from msgspec import Struct

from moorage.model.commands import Json, Notify, Patch, Ref
from moorage.model.containers import Backlog, Tally
from moorage.model.devices import FINALIZER, RESOURCE_CLAIM, Consumer, ResourceClaim
from moorage.model.effort import Effort
from moorage.model.events import Outcome, Result
from moorage.model.pacing import Pacing
from moorage.scheduler.fit.devices.allotments import Allotment
from moorage.scheduler.fit.devices.inventory import DeviceId

FENCE = "moorage.io/fence"
# A namespace and a name.
Key = tuple[str, str]
# One claim that cannot be written must not hold up all the others.
_INHERITED_TRIES = 3
# A stale version, no connection, or too many requests: the write is simply repeated.
PASSING = (0, 404, 409, 429)


class _Doubt(Struct):
    devices: tuple[DeviceId, ...] = ()
    # It takes a reservation or the allocation away.
    removes: bool = False
    # It may yet land, whatever becomes of later writes.
    unanswered: bool = False


def key_of(claim: ResourceClaim) -> Key:
    return claim.metadata.namespace, claim.metadata.name


class Claims:
    def __init__(self, changed: Callable[[DeviceId, bool], None]) -> None:
        """`changed` is told when a device becomes taken or free."""
        self._changed = changed
        self.by_key: dict[Key, ResourceClaim] = {}
        self.by_uid: dict[str, ResourceClaim] = {}
        self.taken: Tally[DeviceId] = Tally()
        # Failures are told through the pod that waits, so Pacing's own notices are dropped.
        self._notices: list[Notify] = []
        self.pacing = Pacing(self._notices)
        # By UID, the tries that are left for each claim that an earlier process may be allocating.
        self.inherited: dict[str, int] = {}
        # The same for those from which it may be removing something.
        self._unconfirmed: dict[str, int] = {}
        self._held: dict[str, tuple[DeviceId, ...]] = {}
        self._doubts: dict[str, _Doubt] = {}
        self._fences: Backlog[str] = Backlog()
        self._started = False

    def set(self, key: Key, claim: ResourceClaim | None) -> ResourceClaim | None:
        """Return the version before."""
        old = self.by_key.pop(key, None)
        if old is not None and (claim is None or claim.metadata.uid != old.metadata.uid):
            del self.by_uid[old.metadata.uid]
            self._settle(old.metadata.uid, None)
        if claim is not None:
            meta = claim.metadata
            self.by_key[key] = self.by_uid[meta.uid] = claim
            if old is None or old.metadata.resource_version != meta.resource_version:
                self._settle(meta.uid, claim)
            if not self._started and FINALIZER in meta.finalizers and claim.status.allocation is None:
                self.inherited[meta.uid] = _INHERITED_TRIES
                self._fences.add(meta.uid)
            elif not self._started and claim.status.reserved_for:
                self._unconfirmed[meta.uid] = _INHERITED_TRIES
        return old

    def answered(self, outcome: Outcome, now: float) -> None:
        target = outcome.command.target
        self.pacing.answered(outcome, now)
        self._notices.clear()
        claim, doubt = self.by_uid.get(target.uid), self._doubts.get(target.uid)
        if claim is None or doubt is None or claim.metadata.resource_version != target.resource_version:
            return
        unchanged = outcome.reply and outcome.reply.metadata.resource_version == target.resource_version
        if outcome.result is Result.UNKNOWN:
            doubt.unanswered = True
        elif (outcome.result is Result.REFUSED or unchanged) and not doubt.unanswered:
            del self._doubts[target.uid]
            self._hold(target.uid)
        failed = unchanged or (outcome.result is not Result.SUCCEEDED and outcome.status not in PASSING)
        for tries in self.inherited, self._unconfirmed:
            if failed and target.uid in tries:
                tries[target.uid] -= 1
                if not tries[target.uid]:
                    del tries[target.uid]

    def writable(self, uid: str) -> bool:
        return not (self.pacing.busy(uid) or uid in self._doubts or uid in self.inherited)

    def may_lose(self, uid: str) -> bool:
        """Whether a write of ours may yet take away what the claim shows."""
        return uid in self._unconfirmed or (uid in self._doubts and self._doubts[uid].removes)

    def confirm(self, claim: ResourceClaim, effort: Effort) -> None:
        """Make sure that no earlier process can take away what the claim shows."""
        uid = claim.metadata.uid
        if uid in self._unconfirmed and self.writable(uid) and effort.budget > 0:
            self._fence(claim, effort)

    def protect(self, claim: ResourceClaim, effort: Effort) -> None:
        self._send(claim, {"metadata": {"finalizers": [*claim.metadata.finalizers, FINALIZER]}}, effort)

    def reserve(
        self, claim: ResourceClaim, more: Iterable[Consumer], allotment: Allotment | None, effort: Effort
    ) -> None:
        status = {"reservedFor": msgspec.to_builtins([*claim.status.reserved_for, *more])}
        if allotment is not None:
            status["allocation"] = allotment.allocation()
        self._send(claim, {"status": status}, effort, _Doubt(allotment.exclusive() if allotment else ()))

    def unreserve(self, claim: ResourceClaim, staying: list[Consumer], effort: Effort) -> None:
        status = {"reservedFor": msgspec.to_builtins(staying)}
        self._send(claim, {"status": status}, effort, _Doubt(removes=True))

    def deallocate(self, claim: ResourceClaim, effort: Effort) -> None:
        status = dict.fromkeys(("allocation", "reservedFor", "devices"))
        self._send(claim, {"status": status}, effort, _Doubt(removes=True))

    def tend(self, effort: Effort) -> list[str]:
        """Send the fences that are due. Return the claims whose wait after a write has ended."""
        self._started = True
        self.pacing.expire(effort.now)
        freed = list(self.pacing.freed)
        self.pacing.freed.clear()
        self._fences.extend(freed)
        while self._fences and effort.budget > 0:
            uid = self._fences.take()
            if (uid in self._doubts or uid in self.inherited) and not self.pacing.busy(uid):
                self._fence(self.by_uid[uid], effort)
        return freed

    def _fence(self, claim: ResourceClaim, effort: Effort) -> None:
        # Naming the version makes sure that the patch changes something.
        body = {"metadata": {"annotations": {FENCE: claim.metadata.resource_version}}}
        self._send(claim, body, effort, self._doubts.get(claim.metadata.uid))

    def _send(self, claim: ResourceClaim, body: Json, effort: Effort, doubt: _Doubt | None = None) -> None:
        uid = claim.metadata.uid
        self._doubts[uid] = doubt or _Doubt()
        self._hold(uid)
        subresource = "status" if "status" in body else ""
        self.pacing.send(Patch(Ref.to(RESOURCE_CLAIM, claim.metadata), body, subresource), effort)

    def _settle(self, uid: str, claim: ResourceClaim | None) -> None:
        self.pacing.seen(uid, claim.metadata if claim else None)
        self._doubts.pop(uid, None)
        self.inherited.pop(uid, None)
        self._unconfirmed.pop(uid, None)
        self._fences.discard(uid)
        self._hold(uid)

    def _hold(self, uid: str) -> None:
        """Work out afresh which devices a claim keeps from others."""
        claim, doubt = self.by_uid.get(uid), self._doubts.get(uid)
        results = claim.status.allocation.devices.results if claim and claim.status.allocation else ()
        shown = (DeviceId(each.driver, each.pool, each.device) for each in results if not each.admin_access)
        new, old = (*shown, *(doubt.devices if doubt else ())), self._held.pop(uid, ())
        if new:
            self._held[uid] = new
        for devices, step in ((new, 1), (old, -1)):
            for device in devices:
                if self.taken.count(device, step):
                    self._changed(device, step > 0)
