"""What a controller is told about the world."""

from enum import Enum

from msgspec import Struct

from moorage.model.commands import Request
from moorage.model.kinds import Kind
from moorage.model.objects import Object


class Watch(Struct, frozen=True):
    kind: Kind
    namespace: str = ""
    label_selector: str = ""
    field_selector: str = ""
    # The kind's CRD may be absent; the watch then reads as empty until it is installed.
    optional: bool = False


class Upserted(Struct, frozen=True, gc=False):
    """An object was added or changed. Controllers cannot tell which, so they cannot depend on it."""

    watch: Watch
    obj: Object


class Deleted(Struct, frozen=True, gc=False):
    watch: Watch
    namespace: str
    name: str
    uid: str


class Synced(Struct, frozen=True, gc=False):
    """A full list has been delivered. It comes again after every relist."""

    watch: Watch


class Result(Enum):
    SUCCEEDED = "succeeded"
    # The write did not happen and never will.
    REFUSED = "refused"
    # The write may have happened, or may yet.
    UNKNOWN = "unknown"


class Outcome(Struct, frozen=True, gc=False):
    """The one answer to a request. `command` is the very object that `decide` returned."""

    command: Request
    result: Result
    # The HTTP status, or 0 if none came.
    status: int = 0
    message: str = ""
    # The object as a successful create, patch or read left it.
    reply: Object | None = None


Event = Upserted | Deleted | Synced | Outcome
