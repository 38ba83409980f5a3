"""The rule that an object has one write in flight, for controllers that write what a comparison calls for."""

from moorage.model.backoff import backoff_seconds
from moorage.model.commands import Delete, Notify, Patch
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.events import Outcome, Result
from moorage.model.objects import Metadata

_FAILURES_TO_REPORT = 3


class Pacing:
    """Objects go by UID. After a write, one is left alone until the watch shows another version of it."""

    def __init__(self, notices: list[Notify]) -> None:
        self._notices = notices
        # Objects that may be written to again, for the controller to look at.
        self.freed: Backlog[str] = Backlog()
        self._versions: dict[str, str] = {}
        self._unanswered: set[str] = set()
        self._outdated: set[str] = set()
        self._failures: dict[str, int] = {}
        self._backoffs: Heap[str] = Heap()

    def busy(self, uid: str) -> bool:
        return uid in self._unanswered or uid in self._outdated or uid in self._backoffs

    def send(self, write: Patch | Delete, effort: Effort) -> None:
        uid = write.target.uid
        assert not self.busy(uid), write.target
        self._versions[uid] = write.target.resource_version
        self._unanswered.add(uid)
        effort.send(write)

    def seen(self, uid: str, metadata: Metadata | None) -> None:
        """Take a new version of an object, or its end. A new version ends a backoff."""
        if uid in self._versions and (metadata is None or metadata.resource_version != self._versions[uid]):
            del self._versions[uid]
            self._outdated.discard(uid)
            self._backoffs.discard(uid)
            self._failures.pop(uid, None)

    def answered(self, outcome: Outcome, now: float) -> None:
        target = outcome.command.target
        uid, reply = target.uid, outcome.reply
        self._unanswered.discard(uid)
        # A patch can succeed and change nothing, if a webhook or the schema undoes it.
        after = reply.metadata if reply else None
        void = after and after.resource_version == target.resource_version and not after.deletion_timestamp
        if uid not in self._versions:
            self.freed.add(uid)
        elif outcome.result is Result.SUCCEEDED and not void:
            self._outdated.add(uid)
        else:
            failures = self._failures[uid] = self._failures.get(uid, 0) + 1
            self._backoffs.set(uid, now + backoff_seconds(failures))
            if failures == _FAILURES_TO_REPORT and outcome.status != 409:
                why = outcome.message or "it changes nothing"
                message = f"A write keeps failing and will be repeated: {why}"
                self._notices.append(Notify(target, "UpdateFailure", message, warning=True))

    def expire(self, now: float) -> None:
        self.freed.extend(self._backoffs.pop_until(now))

    def next_wakeup(self) -> float | None:
        return self._backoffs.first_rank() if self._backoffs else None
