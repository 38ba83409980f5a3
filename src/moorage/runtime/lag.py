"""How long a watch is known to have been behind, by this process's clock alone."""

from collections import deque

from moorage.model.commands import Bind, Patch, Ref
from moorage.model.events import Outcome, Result
from moorage.model.mirror import Mirror


class Lag:
    """A watch is behind while it is not open, and while it shows a version that we have replaced."""

    def __init__(self, mirror: Mirror, now: float) -> None:
        self._mirror = mirror
        self._broken_at: float | None = now
        # Oldest first. Each is dropped once the mirror has moved past it and all before it.
        self._replaced: deque[tuple[float, Ref]] = deque()

    def broke(self, now: float) -> None:
        if self._broken_at is None:
            self._broken_at = now

    def mended(self) -> None:
        self._broken_at = None

    def answered(self, outcome: Outcome, now: float) -> None:
        """Take the outcome of any request for an object of the watch's kind."""
        command, reply = outcome.command, outcome.reply
        version = command.target.resource_version
        # A patch, like a second delete, can succeed and change nothing.
        patched = (
            isinstance(command, Patch) and reply is not None and reply.metadata.resource_version != version
        )
        if outcome.result is Result.SUCCEEDED and (patched or isinstance(command, Bind)):
            self._replaced.append((now, command.target))
            self._drop_the_seen()

    def seconds(self, now: float) -> float:
        self._drop_the_seen()
        since = self._replaced[0][0] if self._replaced else now
        return now - (since if self._broken_at is None else min(since, self._broken_at))

    def _drop_the_seen(self) -> None:
        while self._replaced:
            target = self._replaced[0][1]
            if self._mirror.version_of(target.namespace, target.name) == target.resource_version:
                return
            self._replaced.popleft()
