"""What a dry run finds: the things that the cluster uses and Moorage does not serve, or serves otherwise.

Equal gaps of one kind of object are one entry. An entry outlives its objects, since jobs come and go faster
than anyone looks.
"""

from collections.abc import Iterable
from typing import NamedTuple

from moorage.model.commands import Command, Notify, Ref
from moorage.model.containers import Backlog
from moorage.model.events import Deleted, Event, Upserted, Watch
from moorage.model.kinds import Kind
from moorage.model.objects import Object

MAX_ENTRIES = 1000
MAX_MESSAGE = 1000
NOT_SERVED = "NotServed"


class Gap(NamedTuple):
    reason: str
    message: str


class Entry:
    __slots__ = ("first", "gap", "objects", "since")

    def __init__(self, gap: Gap, first: Ref, since: float) -> None:
        self.gap = gap
        self.first = first
        self.since = since
        # Those that have it now, by key.
        self.objects: dict[str, Ref] = {}


class Survey:
    """A controller that only looks. Its one command is a notice of each new entry."""

    def __init__(self, component: str, watches: Iterable[Watch]) -> None:
        self.component = component
        self.watches = tuple(dict.fromkeys(watches))
        self.entries: dict[tuple[str, Gap], Entry] = {}
        # Whether a gap has found no room among the entries.
        self.truncated = False
        self._filed: dict[str, list[tuple[str, Gap]]] = {}
        self._past: Backlog[tuple[str, Gap]] = Backlog()
        self._notices: list[Command] = []

    def examine(self, kind: Kind, obj: Object) -> Iterable[Gap]:
        """Give the gaps that an object shows by itself."""
        raise NotImplementedError

    def observe(self, event: Event, now: float) -> None:
        if isinstance(event, Upserted):
            kind, meta = event.watch.kind, event.obj.metadata
            gaps = list(self.examine(kind, event.obj))
            if gaps or meta.uid in self._filed:
                self.file(meta.uid, Ref(kind, meta.namespace, meta.name), gaps, now)
        elif isinstance(event, Deleted):
            self.clear(event.uid)

    def decide(self, now: float, budget: int) -> list[Command]:
        notices, self._notices = self._notices, []
        return notices

    def next_wakeup(self) -> float | None:
        return 0.0 if self._notices else None

    def overhear(self, notice: Notify, now: float) -> None:
        """Take a warning that would have been an Event. Nothing says when it stops being true."""
        key = f"{notice.reason}/{notice.target}"
        self.file(key, notice.target, [Gap(notice.reason, notice.message)], now)

    def file(self, key: str, target: Ref, gaps: Iterable[Gap], now: float) -> None:
        """Replace the gaps under a key."""
        self.clear(key)
        for gap in dict.fromkeys(Gap(each.reason, each.message[:MAX_MESSAGE]) for each in gaps):
            name = (target.kind.name, gap)
            if entry := self.entries.get(name) or self._open(name, target, now):
                entry.objects[key] = target
                self._past.discard(name)
                self._filed.setdefault(key, []).append(name)

    def clear(self, key: str) -> None:
        for name in self._filed.pop(key, ()):
            del self.entries[name].objects[key]
            if not self.entries[name].objects:
                self._past.add(name)

    def _open(self, name: tuple[str, Gap], target: Ref, now: float) -> Entry | None:
        if len(self.entries) >= MAX_ENTRIES:
            self.truncated = True
            if not self._past:
                return None
            del self.entries[self._past.take()]
        entry = self.entries[name] = Entry(name[1], target, now)
        self._notices.append(Notify(target, *entry.gap, warning=True))
        return entry
