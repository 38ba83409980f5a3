"""The newest events, numbered from 0, in a ring. It is for display only, and a restart forgets it.

An entry only refers to values that exist anyway. Whoever reads it does the formatting, and keeps their own
place, so a reader costs the log nothing however far behind it is.
"""

from collections.abc import Callable
from enum import Enum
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
        self.next_id = 0
        self._capacity = Settings().event_capacity
        self._ring: list[Entry] = []
        # The id of the entry that first had the ring's first place.
        self._base = 0
        self._announced = 0

    @property
    def lowest_id(self) -> int:
        return self.next_id - len(self._ring)

    def resize(self, capacity: int) -> None:
        """Keep the newest entries that fit. With no room, nothing is recorded."""
        if capacity != self._capacity:
            self._ring = self.read(max(self.lowest_id, self.next_id - capacity), capacity)
            self._capacity, self._base, self._announced = capacity, self.lowest_id, -1

    def add(self, entry: Entry) -> None:
        if len(self._ring) < self._capacity:
            self._ring.append(entry)
        elif self._capacity:
            self._ring[(self.next_id - self._base) % self._capacity] = entry
        else:
            return
        self.next_id += 1

    def read(self, start: int, count: int) -> list[Entry]:
        """Return up to `count` entries from the id `start` on, or none if that one is not kept."""
        if not self.lowest_id <= start < self.next_id:
            return []
        count, first = min(count, self.next_id - start), (start - self._base) % len(self._ring)
        entries = self._ring[first : first + count]
        return entries + self._ring[: count - len(entries)]

    def announce(self) -> None:
        """Wake the followers if there is news."""
        if self._announced != self.next_id:
            self._announced = self.next_id
            for follower in self.followers:
                follower.wake()
