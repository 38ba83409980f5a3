"""One object that every replica watches, and that any of them may write."""

import logging

from moorage.model.commands import Command, Create, Json, Patch, Ref
from moorage.model.events import Deleted, Event, Outcome, Result, Upserted, Watch
from moorage.model.kinds import Kind
from moorage.model.objects import Object

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 30.0


class Kept:
    """A write names the version that it replaces, so of several replicas one wins and the rest follow.

    Writes in a row come ever more slowly, which also calms replicas that disagree during an upgrade.
    """

    def __init__(self, kind: Kind, namespace: str, name: str) -> None:
        self.watch = Watch(kind, namespace, field_selector=f"metadata.name={name}")
        self.obj: Object | None = None
        # When a write that had to wait may go.
        self.due: float | None = None
        self._ref = Ref(kind, namespace, name)
        self._flight: Command | None = None
        self._pause = self._free_at = 0.0
        self._complaint = ""

    def observe(self, event: Event, now: float) -> Object | None:
        """Return the object as our write left it, if this is the news of that."""
        if isinstance(event, Upserted | Deleted) and event.watch == self.watch:
            self.obj = event.obj if isinstance(event, Upserted) else None
        if not isinstance(event, Outcome) or event.command is not self._flight:
            return None
        calm = now > self._free_at + _LONGEST_PAUSE_SECONDS
        self._pause = _FIRST_PAUSE_SECONDS if calm else min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        self._flight, self._free_at = None, now + max(self._pause, _FIRST_PAUSE_SECONDS)
        if event.result is Result.SUCCEEDED:
            self._complaint = ""
            log.info("wrote %s", self._ref)
        elif event.status != 409 and event.message != self._complaint:
            self._complaint = event.message
            log.warning("cannot write %s, will retry: %s", self._ref, event.message)
        return event.reply

    def may_write(self, now: float) -> bool:
        """Ask only when a write is wanted."""
        if self._flight is None and now < self._free_at:
            self.due = self._free_at
        return self._flight is None and now >= self._free_at

    def write(self, fields: Json) -> Command:
        if self.obj is None:
            self._flight = Create(self._ref, fields)
        else:
            self._flight = Patch(Ref.to(self._ref.kind, self.obj.metadata), fields)
        return self._flight
