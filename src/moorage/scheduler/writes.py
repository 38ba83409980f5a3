"""The rule that a pod has one write in flight at a time, and the form of our status writes."""

from datetime import UTC, datetime
from typing import NamedTuple

from moorage.model.commands import Bind, Delete, Notify, Patch
from moorage.model.effort import Effort
from moorage.model.events import Outcome, Result
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.refusals import Refusal

MAX_MESSAGE = 1000


class Chore(NamedTuple):
    write: Patch | Delete
    # Sent if the write succeeds.
    notice: Notify | None = None


class Writes:
    def __init__(self) -> None:
        self._unanswered: set[str] = set()
        # The version that a successful patch replaced. Until the watch shows another, ours is stale.
        self._replaced: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._unanswered)

    def busy(self, pod: PodFacts) -> bool:
        return pod.uid in self._unanswered or self._replaced.get(pod.uid) == pod.version

    def send(self, command: Bind | Patch | Delete, effort: Effort) -> None:
        assert command.target.uid not in self._unanswered, command.target
        self._unanswered.add(command.target.uid)
        effort.send(command)

    def answered(self, outcome: Outcome, pod: PodFacts | None) -> None:
        target = outcome.command.target
        self._unanswered.discard(target.uid)
        if changed_the_pod(outcome) and pod is not None and pod.version == target.resource_version:
            self._replaced[target.uid] = pod.version

    def seen(self, uid: str, pod: PodFacts | None) -> None:
        if uid in self._replaced and (pod is None or pod.version != self._replaced[uid]):
            del self._replaced[uid]


def changed_the_pod(outcome: Outcome) -> bool:
    """A patch can succeed and change nothing, if a webhook undoes it."""
    if outcome.result is not Result.SUCCEEDED:
        return False
    sent = outcome.command.target.resource_version
    return outcome.reply is None or outcome.reply.metadata.resource_version != sent


def message_of(refusal: Refusal) -> str:
    return refusal.message()[:MAX_MESSAGE]


def shows(pod: PodFacts, refusal: Refusal) -> bool:
    """Whether the pod's condition already gives this reason, if with older figures."""
    shown = pod.condition
    return (
        shown is not None
        and shown.reason == refusal.reason
        and shown.message.startswith(f"{refusal.headline()}:"[:MAX_MESSAGE])
    )


def timestamp(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition_patch(pod: PodFacts, reason: str, message: str, now: float) -> Patch:
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    if pod.condition is None:
        condition["lastTransitionTime"] = timestamp(now)
    return Patch(pod.ref, {"status": {"conditions": [condition]}}, "status", strategic=True)
