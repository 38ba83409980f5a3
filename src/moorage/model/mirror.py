"""Turns lists and watch streams into events, so that a relist looks like any other change."""

from moorage.model.events import Deleted, Event, Synced, Upserted, Watch
from moorage.model.objects import Metadata, Object


class Mirror:
    """Remembers which version of each object a controller has been given, and nothing more.

    The events of one call must be observed together, with no `decide` between them.
    """

    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self._known: dict[str, tuple[str, str, int]] = {}
        self._listing = 0

    def __len__(self) -> int:
        return len(self._known)

    def version_of(self, namespace: str, name: str) -> str | None:
        known = self._known.get(f"{namespace}/{name}")
        return known[1] if known else None

    def upsert(self, obj: Object) -> list[Event]:
        """Take one object from a list page or the stream."""
        meta = obj.metadata
        key = f"{meta.namespace}/{meta.name}"
        before = self._known.get(key)
        if before is not None and before[0] == meta.uid:
            # The first copy of the UID is the one that controllers keep too.
            self._known[key] = (before[0], meta.resource_version, self._listing)
            return [] if before[1] == meta.resource_version else [Upserted(self.watch, obj)]
        self._known[key] = (meta.uid, meta.resource_version, self._listing)
        if before is None:
            return [Upserted(self.watch, obj)]
        return [Deleted(self.watch, meta.namespace, meta.name, before[0]), Upserted(self.watch, obj)]

    def delete(self, meta: Metadata) -> list[Event]:
        """Forget whatever had this name."""
        before = self._known.pop(f"{meta.namespace}/{meta.name}", None)
        return [] if before is None else [Deleted(self.watch, meta.namespace, meta.name, before[0])]

    def begin_list(self) -> None:
        """Start a full list, abandoning any that was under way."""
        self._listing += 1

    def end_list(self) -> list[Event]:
        """Treat whatever the list lacked as deleted."""
        events: list[Event] = []
        for key in [key for key, seen in self._known.items() if seen[2] != self._listing]:
            namespace, _, name = key.partition("/")
            events.append(Deleted(self.watch, namespace, name, self._known.pop(key)[0]))
        return [*events, Synced(self.watch)]
