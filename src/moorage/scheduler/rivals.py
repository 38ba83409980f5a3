"""Notices when something else binds a pod that waits for us.

Only a pod that was seen waiting counts, so one that is created on a node never does. A pod that already
waited when we began to lead may still be bound by whoever went before: by a Moorage, whose binds bear a
stamp, at any time, and by another scheduler while it shuts down.
"""

from collections.abc import Iterable

from msgspec import Struct

from moorage.model.commands import Bind, Command, Notify
from moorage.model.events import Outcome, Result
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.tasks import Task

REASON = "BoundByAnother"
# The default termination grace period.
HANDOVER_SECONDS = 30.0


class RivalBind(Struct, frozen=True):
    time: float
    pod: str
    node: str


class Rivals:
    def __init__(self, notices: list[Notify]) -> None:
        self._notices = notices
        self.count = 0
        self.last: RivalBind | None = None
        self._leading_since: float | None = None
        self._inherited: set[str] = set()
        # The node of our last bind of each pod, unless that was refused.
        self._nodes: dict[str, str] = {}
        # Binds with no answer yet, each with its pod once that shows on the bind's node.
        self._unanswered: dict[str, PodFacts | None] = {}

    def lead(self, tasks: Iterable[Task], now: float) -> None:
        if self._leading_since is None:
            self._leading_since = now
            self._inherited = {task.pod.uid for task in tasks if not task.pod.node}

    def sent(self, commands: Iterable[Command]) -> None:
        for command in commands:
            if isinstance(command, Bind):
                self._nodes[command.target.uid] = command.node
                self._unanswered[command.target.uid] = None

    def answered(self, outcome: Outcome, now: float) -> None:
        uid = outcome.command.target.uid
        bound = self._unanswered.pop(uid, None)
        if outcome.result is Result.REFUSED:
            self._nodes.pop(uid, None)
            if bound is not None:
                self._warn(bound, now)

    def left(self, uid: str, pod: PodFacts | None, now: float) -> None:
        """Take a pod that waited, and is now bound or gone."""
        node, inherited = self._nodes.pop(uid, None), uid in self._inherited
        if inherited:
            self._inherited.remove(uid)
        if pod is None or self._leading_since is None:
            return
        if inherited and (pod.stamp or now < self._leading_since + HANDOVER_SECONDS):
            return
        if node != pod.node:
            self._warn(pod, now)
        elif uid in self._unanswered:
            # A rival with the same policy picks the same node, so only the answer tells whose bind it was.
            self._unanswered[uid] = pod

    def _warn(self, pod: PodFacts, now: float) -> None:
        self.count += 1
        self.last = RivalBind(now, f"{pod.namespace}/{pod.name}", pod.node)
        suspect = "a Moorage that does not share this one's Lease" if pod.stamp else "YuniKorn"
        message = (
            f"Something else has bound this pod to node {pod.node}. Two schedulers that serve one "
            f"schedulerName overrun quotas and nodes: stop the other, which may be {suspect}"
        )
        self._notices.append(Notify(pod.ref, REASON, message, warning=True))
