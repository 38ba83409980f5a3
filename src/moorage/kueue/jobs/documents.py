"""Objects that are read whole, since their templates pass into Workloads and back."""

from msgspec import field

from moorage.model.commands import Json
from moorage.model.objects import Object

# What reading JSON of an unexpected shape raises. A CRD's schema may let anything in.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


class Document(Object, frozen=True):
    spec: Json = field(default_factory=dict)
    status: Json = field(default_factory=dict)


def true_condition(job: Document, name: str) -> Json | None:
    conditions = job.status.get("conditions") or ()
    return next((it for it in conditions if it.get("type") == name and it.get("status") == "True"), None)
