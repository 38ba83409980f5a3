"""From the two ConfigMaps to a Config, or to every reason why not."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.objects import ConfigMap
from moorage.scheduler.config.encoding import MAX_BYTES, decode_text, gunzip
from moorage.scheduler.config.findings import Finding, UnreadableError, shown
from moorage.scheduler.config.queuefile import BUILT_IN, Report, read_queue_file, reading_queue_file
from moorage.scheduler.config.schema import Config, Settings
from moorage.scheduler.config.settings import POLICY_GROUP, keep_until_restart, read_settings

DEFAULTS = "yunikorn-defaults"
CONFIGS = "yunikorn-configs"
# The later one wins.
MERGE_ORDER = (DEFAULTS, CONFIGS)

_CHECKSUM_ENTRY = re.compile(r"^checksum:.*\n?", re.MULTILINE)


class Entry(Struct, frozen=True):
    """One value as it is stored: in which ConfigMap, under which key, and as text or binary data."""

    source: str
    key: str
    value: str | bytes


class Loaded(Struct, frozen=True):
    # None exactly when there are errors. Each finding names its key among the entries.
    config: Config | None
    errors: tuple[Finding, ...]
    warnings: tuple[Finding, ...]


def merge(maps: Iterable[ConfigMap]) -> dict[str, Entry]:
    """Merge key by key: later maps win, and binary data wins over text. Nothing is unzipped yet."""
    entries = {}
    for configmap in maps:
        source = configmap.metadata.name
        for key, text in configmap.data.items():
            entries[key] = Entry(source, key, text)
        for key, content in sorted(configmap.binary_data.items()):
            stem = key.rpartition(".")[0]
            # kubectl files a queues.yaml that is not UTF-8 under binaryData, with no further suffix.
            packed = key.lower().endswith(".gz") or stem.endswith(".yaml")
            entries[stem if packed else key] = Entry(source, key, content)
    return entries


def policy_group(entries: dict[str, Entry]) -> str:
    """Return the name, without `.yaml`, that the entries give the queue file."""
    return read_settings(_read_extra(entries)[0]).settings.policy_group


def setting_values(entries: dict[str, Entry]) -> dict[str, str]:
    return _read_extra(entries)[0]


def checksum(text: str) -> str:
    return hashlib.sha256(_CHECKSUM_ENTRY.sub("", text).encode()).hexdigest().upper()


class Loader:
    """Remembers the last good queue file, so that a change of settings leaves the partition alone."""

    def __init__(self) -> None:
        self._last: tuple[str, Report] | None = None
        self._ahead: dict[str, Report] = {}

    def read_ahead(self, entries: dict[str, Entry], running: Settings) -> Iterator[None]:
        """Do the slow part of the next `load` in slices. A short file takes none."""
        key = f"{running.policy_group}.yaml"
        with suppress(UnreadableError):
            text = _text_of(key, entries[key], MAX_BYTES) if key in entries else ""
            if self._last is None or self._last[0] != text:
                self._ahead = {text: (yield from reading_queue_file(text))}

    def load(self, entries: dict[str, Entry], running: Settings | None = None) -> Loaded:
        """Load the entries. Settings that need a restart are kept as they are in `running`."""
        extra, errors = _read_extra(entries)
        report = read_settings(extra)
        errors += report.errors
        settings, deferred = keep_until_restart(report.settings, running or report.settings)
        warnings = [*report.warnings, *deferred, *_opaque_keys(entries)]

        key = f"{settings.policy_group}.yaml"
        try:
            text = _text_of(key, entries[key], MAX_BYTES) if key in entries else ""
        except UnreadableError as error:
            return Loaded(None, (*errors, replace(error.finding, key=key)), tuple(warnings))
        if not text.strip():
            text = BUILT_IN
            warnings += _stray_files(entries, key)
            if settings.policy_group != report.settings.policy_group:
                # Falling back to the built-in file would drain every queue because of a rename.
                message = f"until the scheduler restarts it reads {shown(key)}, which is absent"
                errors.append(Finding(0, "", message, "restart it, or put that key back", POLICY_GROUP))
        loaded = self.assemble(text, settings, extra, failed=bool(errors))
        return Loaded(
            loaded.config,
            (*errors, *(replace(finding, key=key) for finding in loaded.errors)),
            (*warnings, *(replace(finding, key=key) for finding in loaded.warnings)),
        )

    def assemble(self, text: str, settings: Settings, extra: dict[str, str], failed: bool = False) -> Loaded:
        """Read the queue file and, unless something else has `failed`, make a Config of it."""
        known = self._last[1] if self._last and self._last[0] == text else self._ahead.pop(text, None)
        report = known or read_queue_file(text)
        if report.partition is None or failed:
            return Loaded(None, report.errors, report.warnings)
        self._last = (text, report)
        return Loaded(Config(report.partition, settings, text, checksum(text), extra), (), report.warnings)


def _is_opaque(key: str, entry: Entry) -> bool:
    return isinstance(entry.value, bytes) and key == entry.key and not key.endswith(".yaml")


def _opaque_keys(entries: dict[str, Entry]) -> list[Finding]:
    return [
        Finding(0, "", "this binaryData key is not read", "move it to data, or gzip it and add .gz", key)
        for key, entry in sorted(entries.items())
        if _is_opaque(key, entry)
    ]


def _read_extra(entries: dict[str, Entry]) -> tuple[dict[str, str], list[Finding]]:
    """Read the keys that are no queue files. They share one size limit."""
    extra, room = {}, MAX_BYTES
    for key, entry in sorted(entries.items()):
        if key.endswith(".yaml") or _is_opaque(key, entry):
            continue
        try:
            extra[key] = _text_of(key, entry, room)
        except UnreadableError as error:
            return extra, [replace(error.finding, key=key)]
        room = max(0, room - len(extra[key]))
    return extra, []


def _text_of(key: str, entry: Entry, limit: int) -> str:
    if isinstance(entry.value, str):
        return entry.value
    if entry.key.lower().endswith(".gz"):
        return decode_text(gunzip(entry.value, limit))
    if entry.key != key:
        message = f"the binaryData key {shown(entry.key)} is in a format that cannot be read"
        raise UnreadableError(0, message, f"gzip the file and store it as {shown(key)}.gz")
    return decode_text(entry.value)


def _stray_files(entries: dict[str, Entry], wanted: str) -> list[Finding]:
    message = f"this key is not read, and without {shown(wanted)} the built-in queue file applies"
    return [
        Finding(0, "", message, f"rename it to {shown(wanted)}", key)
        for key in sorted(entries)
        if key != wanted and key.lower().endswith((".yaml", ".yml"))
    ]
