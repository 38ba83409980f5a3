"""Waiters: the pods and gangs that ask for room, and the room that is set aside for them."""

from msgspec import Struct

from moorage.scheduler.applications import Home
from moorage.scheduler.ledger import Stage
from moorage.scheduler.shapes import Needs, Shape
from moorage.scheduler.stamps import Stamp


class Ask(Struct, frozen=True, gc=False, cache_hash=True):
    """All that decides how a waiter is treated, apart from its application."""

    needs: Needs
    priority: int
    # A DaemonSet's pod, pinned to its node.
    daemon: bool = False
    may_preempt: bool = True


class Waiter(Struct, frozen=True, gc=False):
    # A pod's UID, or a gang's key.
    key: str
    home: Home
    ask: Ask
    # Of the pod, or of the gang's first pod.
    age: tuple[int, bool, str]


class Hold(Struct, frozen=True, gc=False):
    """Room under a key of its own: for a gang's slot, or for one seat of a preemptor."""

    stage: Stage
    app: str
    shape: Shape
    node: str
    # The waiter or gang that it is for, and which of its seats or slots.
    owner: str
    index: int


class Claim(Struct, frozen=True, eq=False):
    """The nodes that a preemptor will get once the pods in its way have gone, one for each seat."""

    stamp: Stamp
    nodes: tuple[str, ...]
