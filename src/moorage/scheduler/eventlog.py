"""The newest events, numbered from 0, in a ring. It is for display only, and a restart forgets it.

An entry only refers to values that exist anyway. Whoever reads it does the formatting, and keeps their own
place, so a reader costs the log nothing however far behind it is.
"""

from collections import deque
from collections.abc import Callable
from enum import Enum
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from moorage.scheduler.config.schema import Settings
from moorage.scheduler.resources import Resources

REQUEST, APP, NODE, QUEUE, HOLDER = 1, 2, 3, 4, 5
SET, ADD, REMOVE = 1, 2, 3


class What(Enum):
    """YuniKorn's numbers for the type of the object, the change, and its detail."""

    POD_NOTICE = REQUEST, 0, 0

    APP_ADDED = APP, ADD, 203
    APP_REMOVED = APP, REMOVE, 0
    APP_REJECTED = APP, SET, 202
    APP_NEW = APP, SET, 203
    APP_ACCEPTED = APP, SET, 204
    APP_RUNNING = APP, SET, 206
    APP_COMPLETING = APP, SET, 207
    APP_COMPLETED = APP, SET, 208
    APP_FAILING = APP, SET, 209
    APP_FAILED = APP, SET, 210
    POD_ASKED = APP, ADD, 201
    POD_WITHDRAWN = APP, REMOVE, 100
    POD_ALLOCATED = APP, ADD, 200
    POD_CHANGED = APP, SET, 200
    POD_RELEASED = APP, REMOVE, 500
    POD_PREEMPTED = APP, REMOVE, 501

    NODE_ADDED = NODE, ADD, 0
    NODE_REMOVED = NODE, REMOVE, 300
    NODE_SCHEDULABLE = NODE, SET, 302
    NODE_POD_ADDED = NODE, ADD, 303
    NODE_POD_REMOVED = NODE, REMOVE, 303
    NODE_CAPACITY = NODE, SET, 304
    NODE_RESERVED = NODE, ADD, 306
    NODE_UNRESERVED = NODE, REMOVE, 306

    QUEUE_ADDED = QUEUE, ADD, 0
    QUEUE_REMOVED = QUEUE, REMOVE, 0
    DYNAMIC_QUEUE_ADDED = QUEUE, ADD, 401
    DYNAMIC_QUEUE_REMOVED = QUEUE, REMOVE, 401
    QUEUE_TYPE = QUEUE, SET, 402
    QUEUE_MAX = QUEUE, SET, 403
    QUEUE_GUARANTEED = QUEUE, SET, 404
    QUEUE_APP_ADDED = QUEUE, ADD, 405
    QUEUE_APP_REMOVED = QUEUE, REMOVE, 405

    USER_LIMIT_SET = HOLDER, SET, 600
    USER_LIMIT_REMOVED = HOLDER, REMOVE, 600
    GROUP_LIMIT_SET = HOLDER, SET, 601
    GROUP_LIMIT_REMOVED = HOLDER, REMOVE, 601
    GROUP_LINKED = HOLDER, SET, 602
    GROUP_UNLINKED = HOLDER, REMOVE, 602
    USER_CHARGED = HOLDER, ADD, 603
    USER_CREDITED = HOLDER, REMOVE, 603
    GROUP_CHARGED = HOLDER, ADD, 604
    GROUP_CREDITED = HOLDER, REMOVE, 604


class Entry(Struct, gc=False):
    time: float
    what: What
    # An application is given as `namespace/id` in either.
    subject: str
    reference: str = ""
    resources: Resources = ()
    # Of the pod that it concerns.
    namespace: str = ""
    pod: str = ""
    message: str = ""


class Follower(NamedTuple):
    host: str
    since: float
    wake: Callable[[], None]


class EventLog:
    def __init__(self) -> None:
        self.followers: list[Follower] = []
        self._ring: deque[Entry] = deque(maxlen=Settings().event_capacity)
        self._next_id = 0
        self._announced = 0
        # A pod makes five entries, so they are numbered in bulk, when someone looks.
        self._new: list[Entry] = []
        self.add = self._new.append

    @property
    def next_id(self) -> int:
        self._take_new()
        return self._next_id

    @property
    def lowest_id(self) -> int:
        return self.next_id - len(self._ring)

    def resize(self, capacity: int) -> None:
        """Keep the newest entries that fit. With no room, nothing is recorded."""
        if capacity != self._ring.maxlen:
            self._take_new()
            self._ring, self._announced = deque(self._ring, capacity), -1

    def read(self, start: int, count: int) -> list[Entry]:
        """Return up to `count` entries from the id `start` on, or none if that one is not kept."""
        if not self.lowest_id <= start < self._next_id:
            return []
        # Readers are mostly near the end, and turning the ring is quick either way.
        ahead = self._next_id - start
        self._ring.rotate(ahead)
        entries = list(islice(self._ring, min(count, ahead)))
        self._ring.rotate(-ahead)
        return entries

    def announce(self) -> None:
        """Wake the followers if there is news. Call it often, since it bounds the log."""
        if self._announced != self.next_id:
            self._announced = self._next_id
            for follower in self.followers:
                follower.wake()

    def _take_new(self) -> None:
        if self._ring.maxlen:
            self._ring += self._new
            self._next_id += len(self._new)
        self._new.clear()
