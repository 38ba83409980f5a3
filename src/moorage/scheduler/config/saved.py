"""Keeps the last good config in a ConfigMap of our own, for a start under a broken one.

A write is due when the ConfigMap last seen does not hold the config in force. At most one is in flight, and
it is conditional on the version seen, so repeating one whose result is unknown does no harm. After a
success nothing more is written until the watch has spoken.
"""

import base64
import gzip

import msgspec
from msgspec import Struct

from moorage.model.backoff import backoff_seconds
from moorage.model.commands import Command, Create, Json, Notify, Patch, Ref
from moorage.model.events import Outcome, Result
from moorage.model.kinds import CONFIG_MAP
from moorage.model.objects import ConfigMap
from moorage.scheduler.config.encoding import gunzip
from moorage.scheduler.config.findings import UnreadableError, quoted

SAVED = "moorage-last-good-config"
FORMAT_VERSION = "1"

_QUEUE_FILE = "queues.yaml.gz"
_SETTINGS = "settings.json.gz"
_FAILURES_BEFORE_EVENT = 3
# What the API server answers when the object is not as we last saw it.
_STALE = (404, 409)


class Snapshot(Struct, frozen=True):
    """A config as its source text, which outlasts any change to the parsed form."""

    text: str
    extra: dict[str, str]


def read_snapshot(configmap: ConfigMap) -> Snapshot:
    """Raises ValueError if the ConfigMap is damaged or in another version of the format."""
    version = configmap.data.get("version", "")
    if version != FORMAT_VERSION:
        raise ValueError(f"its format version is {quoted(version)}, not {FORMAT_VERSION}")
    try:
        text, settings = (gunzip(configmap.binary_data.get(key, b"")) for key in (_QUEUE_FILE, _SETTINGS))
    except UnreadableError as error:
        raise ValueError(str(error)) from None
    return Snapshot(text.decode(), msgspec.json.decode(settings, type=dict[str, str]))


def _body(snapshot: Snapshot) -> Json:
    contents = {_QUEUE_FILE: snapshot.text.encode(), _SETTINGS: msgspec.json.encode(snapshot.extra)}
    return {
        "metadata": {"labels": {"app.kubernetes.io/managed-by": "moorage"}},
        "data": {"version": FORMAT_VERSION},
        "binaryData": {
            key: base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()
            for key, content in contents.items()
        },
    }


class Saver:
    def __init__(self, namespace: str, name: str) -> None:
        self._target = Ref(CONFIG_MAP, namespace, name)
        # What the ConfigMap holds or, if it exists and holds nothing usable, why.
        self.stored: Snapshot | None = None
        self.damage = ""
        self._in_flight: Create | Patch | None = None
        self._heard_since_write = True
        self._last: Outcome | None = None
        self._failures = 0
        self._retry_at = 0.0
        self._wakeup: float | None = None
        self._notices: list[Command] = []

    def see(self, configmap: ConfigMap | None) -> None:
        """Take the ConfigMap as the watch now shows it."""
        self._heard_since_write = True
        self.stored, self.damage = None, ""
        if configmap is None:
            self._target = Ref(CONFIG_MAP, self._target.namespace, self._target.name)
            return
        self._target = Ref.to(CONFIG_MAP, configmap.metadata)
        try:
            self.stored = read_snapshot(configmap)
        except ValueError as error:
            self.damage = str(error)

    def settle(self, outcome: Outcome, now: float) -> None:
        if outcome.command is not self._in_flight:
            return
        self._in_flight, self._last = None, outcome
        if outcome.result is Result.SUCCEEDED:
            self._failures = 0
            return
        self._failures += 1
        self._retry_at = now + backoff_seconds(self._failures)
        if self._failures == _FAILURES_BEFORE_EVENT:
            message = (
                f"The config cannot be saved in ConfigMap {self._target.name}, so a restart under a broken "
                f"one could not return to it: {outcome.message or outcome.status or 'no answer'}"
            )
            self._notices.append(Notify(self._target, "ConfigNotSaved", message, warning=True))

    def decide(self, wanted: Snapshot, now: float, budget: int) -> list[Command]:
        commands, self._notices, self._wakeup = self._notices, [], None
        if self._in_flight:
            return commands
        if wanted == self.stored:
            # If an earlier write does land, the watch will say so.
            if self._failures:
                self._failures, self._last = 0, None
        elif self._may_write(now) and budget > 0:
            write = Patch if self._target.uid else Create
            self._in_flight, self._heard_since_write = write(self._target, _body(wanted)), False
            commands.append(self._in_flight)
        return commands

    def next_wakeup(self) -> float | None:
        return self._wakeup

    def _may_write(self, now: float) -> bool:
        if self._last is None:
            return True
        if self._last.result is Result.SUCCEEDED:
            return self._heard_since_write
        if now >= self._retry_at or (self._last.status in _STALE and self._heard_since_write):
            return True
        self._wakeup = self._retry_at
        return False
