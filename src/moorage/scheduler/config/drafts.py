"""A queue file as it was written: read field by field, with lines, but not yet checked as a whole."""

from msgspec import Struct

from moorage.model.lookups import Resolver
from moorage.scheduler.config.fields import Fields
from moorage.scheduler.config.schema import ROOT, Acl, Amounts, Filter


class Resources(Struct, frozen=True):
    """The quantities that could be read, and the mapping they came from."""

    amounts: Amounts
    fields: Fields

    @property
    def is_set(self) -> bool:
        return any(self.amounts.values())


class Bounds(Struct, frozen=True):
    """What a queue and a child template have in common."""

    max: Resources
    guaranteed: Resources
    # None if it could not be read.
    max_applications: int | None
    properties: dict[str, str]


class LimitDraft(Struct, frozen=True):
    fields: Fields
    users: tuple[str, ...]
    groups: tuple[str, ...]
    max: Resources
    max_applications: int | None


class QueueDraft(Struct):
    fields: Fields
    # In lower case.
    path: str
    marked_parent: bool
    bounds: Bounds
    template: Bounds | None
    acls: tuple[Acl, ...]
    limits: list[LimitDraft]
    children: list["QueueDraft"]

    @property
    def is_parent(self) -> bool:
        return self.marked_parent or bool(self.children)


class RuleDraft(Struct, frozen=True):
    fields: Fields
    # Both in lower case.
    name: str
    value: str
    create: bool
    filter: Filter
    parent: "RuleDraft | None"

    @property
    def is_absolute(self) -> bool:
        return self.name == "fixed" and self.value.partition(".")[0] == ROOT


class PartitionDraft(Struct, frozen=True):
    fields: Fields
    # In lower case.
    name: str
    root: QueueDraft
    rules: list[RuleDraft]
    binpacking: bool
    node_weights: dict[str, float]
    preemption: bool
    quota_preemption: bool
    group_resolver: Resolver
