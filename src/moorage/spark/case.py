"""All that is known under the name of one resource."""

from math import inf

from msgspec import Struct

from moorage.model.commands import Delete, Notify, Patch
from moorage.model.containers import Tally
from moorage.model.kinds import Kind
from moorage.model.kueue import Workload
from moorage.model.objects import Metadata
from moorage.spark import names
from moorage.spark.api import Resource
from moorage.spark.blueprint import Blueprint
from moorage.spark.members import Member

Key = tuple[Kind, str, str]


class Next(Struct, frozen=True):
    """How a turn ends."""

    write: Patch | Delete | None = None
    # Sent once the write has succeeded.
    notice: Notify | None = None
    # When to look again if nothing happens.
    at: float = inf


class Launch:
    """How far the creation of an attempt's objects has got. Without it, they are all asked for again."""

    __slots__ = ("blueprint", "head", "made")

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self.head: Metadata | None = None
        self.made: dict[tuple[str, str], Metadata] = {}


class Notes:
    """What spares us requests and repeated Events during one attempt. It is safe to lose."""

    def __init__(self, attempt: tuple[str, int] | None = None) -> None:
        # The resource's UID and the attempt's id.
        self.attempt = attempt
        self.launch: Launch | None = None
        # Set once the head may exist, which a lagging watch could hide.
        self.head_name = ""
        # The same of an earlier attempt, until it is known to be gone.
        self.earlier_head = ""
        # Whether the watch has shown it, and whether a reply has.
        self.head_seen = False
        self.head_read = False
        self.refusals = 0
        # Whether the API server has confirmed that all that we made for it is gone.
        self.stopped = False
        # When and why we began to release what was retained.
        self.release: tuple[float, str] | None = None
        # By reason, the last Event's message.
        self.told: dict[str, str] = {}
        self.quiet_until = 0.0
        # The versions of the spec and the flavors that were last compared.
        self.checked: tuple[int, int] | None = None


class Case:
    def __init__(self, key: Key) -> None:
        self.key = key
        self.resource: Resource | None = None
        self.workload: Workload | None = None
        # By UID: the drivers or StatefulSets, and the pods that those made and that have not ended.
        self.made: dict[str, Member] = {}
        self.children: dict[str, Member] = {}
        # By role and application id.
        self.ready: Tally[tuple[str, str]] = Tally()
        # The resource's UID and the attempt of the latest head that was shown, if only between two turns.
        self.last_head = ("", -1)
        self.notes = Notes()
        # By UID, whether a deletion that we sent was forced.
        self.deleted: dict[str, bool] = {}
        # When to read a Workload that we asked for and have not been shown, and when we first were.
        self.workload_asked = -inf
        self.workload_seen = 0.0
        # Our last write, if it succeeded or if its result is unknown.
        self.replaced: Patch | Delete | None = None
        self.unsettled: Next | None = None
        self.failures = 0
        self.not_before = 0.0

    @property
    def empty(self) -> bool:
        return not (self.resource or self.workload or self.made or self.children)

    def is_at(self, write: Patch | Delete | None) -> bool:
        """Whether the watch still shows the version that a write was made on."""
        version = write and (write.target.uid, write.target.resource_version)
        known = (each.metadata for each in (self.resource, self.workload) if each)
        return any((meta.uid, meta.resource_version) == version for meta in known)

    def forget_heads(self) -> None:
        """Know only of those that exist. One that has gone may have been a stray, removed by the leader."""
        self.last_head = ("", -1)
        for uid, member in list(self.made.items()):
            self.set_member(uid, member)

    def set_member(self, uid: str, new: Member | None) -> bool:
        """Return whether anything changed."""
        old = self.made.pop(uid, None) or self.children.pop(uid, None)
        for member, step in ((old, -1), (new, 1)):
            if member is not None and member.ready:
                self.ready.count((member.role, member.app_id), step)
        if new is None:
            self.deleted.pop(uid, None)
        else:
            (self.made if new.made_for else self.children)[uid] = new
            if new.attempt is not None and new.role in (names.DRIVER, names.MASTER):
                shown = (new.made_for, new.attempt)
                self.last_head = max(shown, self.last_head) if new.made_for == self.last_head[0] else shown
        return old != new
