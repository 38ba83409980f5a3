"""A pod, and what we have under way for it."""

from msgspec import Struct

from moorage.scheduler.applications import Application, Membership
from moorage.scheduler.fit.supply import Grant
from moorage.scheduler.ledger import Tenure
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.refusals import BindFailed, Refusal
from moorage.scheduler.stamps import Stamp


class Flight(Struct, frozen=True, gc=False):
    """Room taken for a bind. It lasts as long as the version of the pod that the bind was made for."""

    node: str
    stamp: Stamp
    # The slot of its gang whose hold it has taken.
    slot: int | None = None
    # What its supplies give it there, each with the supply's number.
    grants: tuple[tuple[int, Grant], ...] = ()
    # The bind is not sent until those are ready, so meanwhile the pod's version does not matter.
    preparing: bool = False


class Task(Struct, gc=False):
    """It refers to nothing that refers back to it."""

    pod: PodFacts
    flight: Flight | None = None
    # Set while it backs off.
    setback: BindFailed | None = None
    # The last few nodes on which its volumes or devices failed. It goes back only if no other will do.
    failed_on: tuple[str, ...] = ()
    # Why one of its claims lets it go nowhere.
    hindrance: Refusal | None = None
    membership: Membership | None = None
    # We have chosen to evict it.
    doomed: bool = False
    # It is long past its grace period, so nobody should wait for its room.
    stuck: bool = False
    # The API server would not let us evict it, so for a while we choose others.
    immune: bool = False

    @property
    def app(self) -> Application | None:
        return self.membership.app if self.membership else None

    @property
    def may_need_a_write(self) -> bool:
        pod = self.pod
        if pod.submission is None:
            return pod.stand_in is not None
        return not pod.stamp or self.doomed or pod.disrupted or bool(pod.gang and pod.gang.spec)

    @property
    def tenure(self) -> Tenure:
        pod = self.pod
        if self.stuck:
            return Tenure.STUCK
        if self.doomed or (pod.deadline and pod.disrupted):
            return Tenure.EVICTED
        if pod.deadline or pod.stand_in:
            return Tenure.LEAVING
        return Tenure.FIXED if pod.fixed else Tenure.ORDINARY
