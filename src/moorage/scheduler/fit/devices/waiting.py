"""Why a pod's claims keep it off every node."""

from moorage.scheduler.refusals import Refusal


class WaitingForDevices(Refusal, frozen=True):
    """No new node could help, so it is no reason for an autoscaler to buy one."""

    reason = "WaitingForDevices"
    why: str
    until: str

    def headline(self) -> str:
        return f"The pod waits for its devices, as {self.why}"

    def detail(self) -> str:
        return f"it is tried again when {self.until}"


class HinderedError(Exception):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.message())
        self.refusal = refusal
