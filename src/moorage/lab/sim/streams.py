"""A simulated watch: a list in pages, then every change in order, however late."""

from collections.abc import Callable
from functools import cache, partial

import msgspec

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.network import Network
from moorage.lab.sim.store import Key, Store, key_of
from moorage.model.commands import Json
from moorage.model.events import Event, Synced, Upserted, Watch
from moorage.model.mirror import Mirror
from moorage.model.objects import Metadata, Object


def decode(obj: Json, struct: type[Object]) -> Object:
    """Go through JSON text, as the wire does."""
    return _decoder(struct).decode(msgspec.json.encode(obj))


@cache
def _decoder(struct: type[Object]) -> msgspec.json.Decoder[Object]:
    return msgspec.json.Decoder(struct)


class Stream:
    def __init__(
        self,
        watch: Watch,
        store: Store,
        clock: Clock,
        network: Network,
        deliver: Callable[[list[Event]], None],
    ) -> None:
        self.watch = watch
        # The objects as the controller has been given them.
        self.delivered: dict[Key, Json] = {}
        self.synced = False
        self._store = store
        self._clock = clock
        self._network = network
        self._deliver = deliver
        self._mirror = Mirror(watch)
        self._terms = [
            *(_term(("metadata", "labels"), each) for each in filter(None, watch.label_selector.split(","))),
            *(_term((), each) for each in filter(None, watch.field_selector.split(","))),
        ]
        self._connection = 0
        self._open = False
        self._free_at = 0.0
        self.backlog = 0

    def close(self) -> None:
        """Drop whatever is still under way."""
        self._connection += 1
        self._open = False
        self._free_at = 0.0
        self.backlog = 0

    def relist(self, after: float = 0.0) -> None:
        """Lose the watch, and list afresh after a while."""
        self.close()
        self._send(self._list, after)

    def catch_up(self, deliver: Callable[[list[Event]], None]) -> None:
        """Deliver there from now on, and count as synced only once all that has happened so far is."""
        self._deliver, self.synced = deliver, False

        def arrive() -> None:
            self.synced = True
            deliver([Synced(self.watch)])

        if self._open:
            self._send(arrive)

    def stall(self, seconds: float) -> None:
        """Deliver nothing new for a while, and lose nothing."""
        self._free_at = max(self._free_at, self._clock.now + seconds)

    def resync(self) -> None:
        """Give the controller every object again, unchanged."""
        self._deliver([Upserted(self.watch, self._decode(obj)) for obj in self.delivered.values()])

    def changed(self, old: Json | None, new: Json | None) -> None:
        if not self._open:
            return
        if new is not None and self.selects(new):
            self._send(partial(self._upsert, [new]))
        elif old is not None and self.selects(old):
            self._send(partial(self._delete, key_of(old)))

    def _list(self) -> None:
        self._open = True
        objects = [obj for obj in self._store.objects(self.watch.kind.name).values() if self.selects(obj)]
        self._mirror.begin_list()
        for page in self._network.pages(objects):
            self._send(partial(self._upsert, page))
        self._send(partial(self._end_list, {key_of(obj) for obj in objects}))

    def _end_list(self, listed: set[Key]) -> None:
        self.delivered = {key: obj for key, obj in self.delivered.items() if key in listed}
        self.synced = True
        self._deliver(self._mirror.end_list())

    def _upsert(self, objects: list[Json]) -> None:
        self.delivered.update((key_of(obj), obj) for obj in objects)
        self._deliver([event for obj in objects for event in self._mirror.upsert(self._decode(obj))])

    def _delete(self, key: Key) -> None:
        self.delivered.pop(key, None)
        self._deliver(self._mirror.delete(Metadata(name=key[1], namespace=key[0])))

    def _decode(self, obj: Json) -> Object:
        return decode(obj, self.watch.kind.struct)

    def _send(self, action: Callable[[], None], delay: float | None = None) -> None:
        connection = self._connection

        def arrive() -> None:
            if connection == self._connection:
                self.backlog -= 1
                action()

        lag = self._network.lag(self.watch) if delay is None else delay
        self._free_at = max(self._free_at, self._clock.now + lag)
        self.backlog += 1
        self._clock.at(self._free_at, arrive)

    def selects(self, obj: Json) -> bool:
        in_scope = self.watch.namespace in ("", obj["metadata"].get("namespace"))
        return in_scope and all(term(obj) for term in self._terms)


def _term(prefix: tuple[str, ...], text: str) -> Callable[[Json], bool]:
    """Read `key=value`, `key!=value` or, of a label, `key` or `!key`. With no prefix the key is a field."""
    if "=" not in text:
        return lambda obj: (text.lstrip("!") in obj["metadata"].get("labels", ())) != text.startswith("!")
    key, _, wanted = text.partition("=")
    equal = not key.endswith("!")
    path = (*prefix, key.rstrip("!")) if prefix else tuple(key.rstrip("!").split("."))

    def holds(obj: Json) -> bool:
        for step in path[:-1]:
            obj = obj.get(step, {})
        return bool(obj.get(path[-1], "") == wanted) == equal

    return holds
