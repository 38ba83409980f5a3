"""What a controller may ask of the API server."""

from typing import Any

from msgspec import Struct

from moorage.model.kinds import Kind
from moorage.model.objects import Metadata

Json = dict[str, Any]


class Ref(Struct, frozen=True, gc=False):
    """One object. A UID or version that is set goes out as a precondition of the write."""

    kind: Kind
    namespace: str
    name: str
    uid: str = ""
    resource_version: str = ""

    @staticmethod
    def to(kind: Kind, metadata: Metadata) -> "Ref":
        return Ref(kind, metadata.namespace, metadata.name, metadata.uid, metadata.resource_version)

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}".replace(" /", " ")


class Bind(Struct, frozen=True, gc=False):
    """Put a pod on a node. The API server copies the annotations onto the pod in the same write."""

    target: Ref
    node: str
    annotations: dict[str, str]


class Create(Struct, frozen=True, gc=False):
    """Create `body`; its kind, API version, name and namespace are filled in from the target."""

    target: Ref
    body: Json


class Patch(Struct, frozen=True, gc=False):
    """A JSON merge patch or, for built-in kinds whose lists merge by key, a strategic one."""

    target: Ref
    body: Json
    subresource: str = ""
    strategic: bool = False


class Delete(Struct, frozen=True, gc=False):
    target: Ref
    grace_seconds: int | None = None


class Read(Struct, frozen=True, gc=False):
    """Fetch one object, past any cache."""

    target: Ref


class Notify(Struct, frozen=True, gc=False):
    """Tell people something through a Kubernetes Event; a warning goes to the log too.

    It takes none of the budget, gets no outcome, and may be merged with others or shed under load.
    """

    target: Ref
    reason: str
    message: str
    warning: bool = False
    # What was being done, if the reason does not say it.
    action: str = ""


Request = Bind | Create | Patch | Delete | Read
Command = Request | Notify
