"""The shape of a rule that has objects of its own, and must write to them before its pod is bound.

    follow -> resolve -> masks, assign -> advance ... advance -> the bind
                                             └─> abandon

`assign` is asked about many nodes and what-ifs, so it decides nothing. A choice is real while its marks are
in the ledger: from the moment that the pod takes its room until the watch shows it bound, or it is abandoned.
"""

from collections.abc import Collection, Hashable, Iterable
from typing import Any, Protocol

from msgspec import Struct

from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.model.events import Deleted, Outcome, Upserted, Watch
from moorage.model.objects import Pod
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.marks import Marks
from moorage.scheduler.nodes import Mask, NodeFacts
from moorage.scheduler.refusals import Refusal


class Resolution(Struct, frozen=True):
    """What one pod's claims come to, given the objects as they are."""

    # What it bears on any node, bound or not.
    marks: Marks = ()
    # What a node must offer an unbound pod, or None. Pods whose needs are equal share their work.
    need: Hashable | None = None
    # The families of the marks whose going may make room for it.
    eased_by: tuple[Hashable, ...] = ()
    # Why it can go nowhere for now.
    hindrance: Refusal | None = None


class Grant(Struct, frozen=True):
    """What a pod would get on one node."""

    # Borne beside those of its resolution.
    marks: Marks = ()
    # For `advance`.
    choice: Any = None


class Supply(Protocol):
    watches: tuple[Watch, ...]
    # The UIDs of the pods that have anything to do with it.
    pods: Collection[str]
    # Those for which `resolve` or `advance` may now answer otherwise. The caller drains it.
    stale: Backlog[str]
    # It moves when an object changes so that a node may now be judged otherwise.
    version: int

    def observe(self, event: Upserted | Deleted | Outcome, now: float) -> None:
        """Take news of its watches, or the outcome of a request about one of their kinds."""

    def follow(self, uid: str, pod: Pod | None) -> None:
        """Take each version of each pod that waits for us or takes room, and None once it does neither."""

    def resolve(self, uid: str) -> Resolution: ...

    def masks(self, need: Any) -> Iterable[tuple[str, Mask]]:
        """Rule out nodes in bulk, whatever runs on them. The text completes "3 nodes ..."."""

    def assign(self, need: Any, node: NodeFacts, scene: Scene) -> Grant | str:
        """Judge one node that the masks let through. The scene lacks the pod's own marks."""

    def advance(self, uid: str, grant: Grant, node: NodeFacts, effort: Effort) -> bool | str:
        """Send what is still to be written, within the budget, which is at least one.

        Return True once the watches show all that the bind needs, False until then, or why it has failed.
        """

    def abandon(self, uid: str) -> None:
        """The pod has lost its grant without being bound."""

    def tend(self, effort: Effort) -> None:
        """Do work that no pod in flight asks for. It is called in every decision."""

    def stand_by(self) -> bool:
        """Do the part of `tend` that decides nothing. Return whether more is left to do."""

    def next_wakeup(self) -> float | None: ...
