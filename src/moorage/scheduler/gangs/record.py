"""The record: what cannot be derived about a gang, kept in an annotation on its pods.

It is a stored format. A later release must go on reading it.

Every bind in the application carries the record, and the gang's first pod is patched to keep up. A slot only
ever closes and the state only moves on, so copies of any age merge to the truth, in any order.
"""

from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from moorage.model.sharing import shared
from moorage.scheduler.gangs.spec import MAX_MEMBERS

RECORD = "moorage.io/gang"
# An object's annotations share 256 KiB. Holds beyond these runs find their nodes anew after a restart.
_MAX_RUNS = 500


class State(IntEnum):
    WAITING = 0
    # Its room is held, or has been taken up by its members.
    STARTED = 1
    # No hold is left.
    COMPLETED = 2
    # It timed out while waiting, and its pods are placed one by one, or failed.
    SOFT = 3
    FAILED = 4


class Record(Struct, frozen=True, gc=False):
    # Tells this gang from an earlier one of the same application.
    gang: str
    layout: str
    state: State
    # When it first reserved room, in Unix seconds, or 0.
    since: int
    # Bit n is set while no member has used slot n.
    open: int
    # The nodes held or promised for the open slots, in order. Only the first pod has them.
    nodes: tuple[str, ...] = ()
    # Only a bind has this: the open slots whose members existed, and may have been bound since.
    met: int = 0
    # `namespace/id`, if it says. A waiting pod can be relabelled, and its record must not go with it.
    app: str = ""

    def is_for(self, app: str, layout: str) -> bool:
        return self.layout == layout and self.app in ("", app)


_Mask = Annotated[str, Meta(pattern="^[0-9a-f]+$", max_length=MAX_MEMBERS)]


class _Stored(Struct, omit_defaults=True):
    v: Literal[1]
    # Templates get copied, and a copy of a record means nothing.
    pod: str
    gang: str
    layout: str
    state: Literal["Waiting", "Started", "Completed", "Soft", "Failed"]
    since: Annotated[int, Meta(ge=0, lt=2**40)]
    open: _Mask
    met: _Mask = "0"
    app: str = ""
    nodes: Annotated[
        list[tuple[str, Annotated[int, Meta(ge=1, le=MAX_MEMBERS)]]], Meta(max_length=_MAX_RUNS)
    ] = []


_DECODER = msgspec.json.Decoder(_Stored)


def read_record(text: str, uid: str) -> Record | None:
    try:
        stored = _DECODER.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None
    if stored.pod != uid or sum(count for _, count in stored.nodes) > MAX_MEMBERS + 1:
        return None
    nodes = tuple(name for name, count in stored.nodes for _ in range(count))
    state = State[stored.state.upper()]
    still_open, met = int(stored.open, 16), int(stored.met, 16)
    return Record(stored.gang, stored.layout, state, stored.since, still_open, nodes, met, shared(stored.app))


def annotation(record: Record, uid: str) -> dict[str, str]:
    fields = {"v": 1, "pod": uid, "gang": record.gang, "layout": record.layout}
    fields |= {"state": record.state.name.title(), "since": record.since, "open": f"{record.open:x}"}
    if record.met:
        fields["met"] = f"{record.met:x}"
    if record.nodes:
        fields["nodes"] = _runs(record.nodes)
    if record.app:
        fields["app"] = record.app
    return {RECORD: msgspec.json.encode(fields).decode()}


@lru_cache(maxsize=8)
def storable(nodes: tuple[str, ...]) -> tuple[str, ...]:
    """Return as many of the nodes as a record has room for."""
    return nodes[: sum(count for _, count in _runs(nodes)[:_MAX_RUNS])]


def slots_of(mask: int) -> list[int]:
    return [slot for slot, bit in enumerate(reversed(f"{mask:b}")) if bit == "1"]


def _runs(nodes: tuple[str, ...]) -> list[tuple[str, int]]:
    return [(name, len(list(run))) for name, run in groupby(nodes)]
