"""A Workload, and what we have under way for it."""

from msgspec import Struct

from moorage.kueue.catalog import Problem
from moorage.kueue.demand import Demand
from moorage.kueue.quota import Slot
from moorage.model.kueue import Admission, Workload

# Sorts first what is to be admitted first.
Rank = tuple[int, float, str]


class Grant(Struct, frozen=True, eq=False):
    """Flavors and quota for a whole Workload."""

    admission: Admission
    amounts: dict[Slot, int]


class Doom(Struct, frozen=True):
    """Why we have chosen to preempt a Workload."""

    preemptor: str
    cluster_queue: str
    why: Problem


class Entry:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.demand: Demand = ()
        # Why it has no demand that can be read.
        self.fault = ""
        # Quota taken for a reservation. It lasts as long as the version of the Workload that it was made for.
        self.flight: Grant | None = None
        self.sent = False
        # The write had no answer, so it may yet land.
        self.doubted = False
        # The write was refused, and the Workload is out of line until it may be written to again.
        self.setback = False
        self.promise: Grant | None = None
        self.doom: Doom | None = None

    @property
    def uid(self) -> str:
        return self.workload.metadata.uid

    @property
    def priority(self) -> int:
        return self.workload.spec.priority or 0

    @property
    def local_queue(self) -> str:
        return f"{self.workload.metadata.namespace}/{self.workload.spec.queue_name}"

    def __str__(self) -> str:
        return f"{self.workload.metadata.namespace}/{self.workload.metadata.name}"
