"""What happened to each pod in one run. Times are seconds from its start."""

from typing import NamedTuple

from msgspec import Struct

from moorage.scheduler.config.schema import Quota
from moorage.scheduler.resources import Amounts, Resources

# For a pod that no queue takes.
NO_QUEUE = "(no queue)"


class Stint(Struct):
    """One stay on a node."""

    node: str
    # When the pod, or its replacement, began to wait.
    asked: float
    start: float
    # None if it is still there when the run ends.
    end: float | None = None
    queue: str = NO_QUEUE
    # The scheduler's message, if it evicted the pod.
    preempted: str = ""
    # It was evicted before it had finished.
    cut_short: bool = False


class Verdict(NamedTuple):
    """The scheduler's last word on a pod that has no node."""

    queue: str
    reason: str
    message: str
    # When it began to wait, and when it was failed if it was.
    asked: float
    failed: float | None = None


class Prospect(NamedTuple):
    """What the config means for a pod that already runs."""

    draining: bool
    # The queue that the rules give a new application like it, or else why they give none.
    queue: str
    rejection: str = ""


class Life(Struct):
    """A pod and the replacements for it."""

    # `namespace/name`.
    name: str
    duration: float | None
    request: Resources = ()
    stints: list[Stint] = []
    verdict: Verdict | None = None
    # Set if it was running at the start.
    prospect: Prospect | None = None

    @property
    def queue(self) -> str:
        return self.stints[0].queue if self.stints else self.verdict.queue if self.verdict else NO_QUEUE


class Replay(NamedTuple):
    lives: list[Life]
    # When a pod last came, started, failed or left.
    seconds: float
    capacity: Amounts
    # Of the queues in the file and the others that were used.
    quotas: dict[str, Quota]
    # How many users' groups the config would have asked a directory for.
    looked_up: int
    # The applications whose gangs timed out, and then had pods placed one by one.
    broken_gangs: list[str]
