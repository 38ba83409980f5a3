"""Everything that happened in a run: a digest of it all, and lines for people."""

from collections.abc import Collection
from hashlib import sha256

import msgspec

from moorage.lab.oracles.admission import name_of
from moorage.lab.sim.clock import EPOCH, Clock
from moorage.lab.sim.process import Observer
from moorage.model.commands import Bind, Command, Json, Notify, Patch
from moorage.model.events import Outcome

_LINES = 30


class Trace(Observer):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._hash = sha256()
        self._lines: list[tuple[float, str, str]] = []
        # When an object last changed or a request was last made or answered.
        self.last_activity = clock.now

    def note(self, subject: str, text: str) -> None:
        """Record something about one object or, with no subject, about all."""
        self._lines.append((self._clock.now, subject, text))
        self._hash.update(f"{self._clock.now!r} {subject} {text}\n".encode())

    def digest(self) -> str:
        return self._hash.hexdigest()

    def last_subject(self) -> str:
        return next((subject for _, subject, _ in reversed(self._lines) if subject), "")

    def about(self, subjects: Collection[str]) -> list[str]:
        """Return the last lines about these objects, among those that concern all."""
        return [
            f"{time - EPOCH:8.3f}s  {subject}{': ' * bool(subject)}{text}"
            for time, subject, text in self._lines
            if not subject or subject in subjects
        ][-_LINES:]

    def changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        obj = new or old
        assert obj is not None
        self.last_activity = self._clock.now
        self._hash.update(msgspec.json.encode(new))
        verb = "deleted" if new is None else "changed" if old else "created"
        self.note(name_of(obj), f"{verb} {_summary(obj)}")

    def started(self) -> None:
        self.note("", "the controller starts")

    def decided(self, commands: list[Command]) -> None:
        for command in commands:
            if isinstance(command, Notify):
                self.note(str(command.target), f"event {command.reason}: {command.message}")
            else:
                self.last_activity = self._clock.now
                self.note(
                    str(command.target), f"sent {_name(command)} for v{command.target.resource_version}"
                )

    def answered(self, outcome: Outcome) -> None:
        command = outcome.command
        self.last_activity = self._clock.now
        self.note(str(command.target), f"heard {_name(command)} {outcome.result.value} ({outcome.status})")


def _name(command: Command) -> str:
    if isinstance(command, Bind):
        return f"bind to {command.node}"
    part = f" of {command.subresource}" if isinstance(command, Patch) and command.subresource else ""
    return type(command).__name__.lower() + part


def _summary(obj: Json) -> str:
    meta = obj["metadata"]
    parts = [f"v{meta['resourceVersion']}"]
    if obj["kind"] == "Pod":
        status = obj["status"]
        parts += [meta["uid"], status["phase"], obj["spec"].get("nodeName"), status.get("reason")]
        parts += [each.get("reason") for each in status.get("conditions", ())]
        parts.append("terminating" * ("deletionTimestamp" in meta))
    elif obj["kind"].startswith("Spark"):
        state = obj.get("status", {}).get("currentState", {})
        parts += [meta["uid"], state.get("currentStateSummary"), state.get("message")]
    return " ".join(filter(None, parts))
