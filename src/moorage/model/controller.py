"""The one shape of a controller, which the real runner and the simulator both drive."""

from typing import Protocol, runtime_checkable

from moorage.model.commands import Command
from moorage.model.events import Event, Watch


class Controller(Protocol):
    """Events and time go in, commands come out. `now` is in seconds since the Unix epoch."""

    watches: tuple[Watch, ...]

    def observe(self, event: Event, now: float) -> None:
        """Take note of one event, quickly."""

    def decide(self, now: float, budget: int) -> list[Command]:
        """Do one slice of work and return at most `budget` requests, which are sent at once.

        It is called after every batch of events, even with no budget, so that the books stay current.
        """

    def next_wakeup(self) -> float | None:
        """Return when `decide` has work even if no event comes; a past time means now.

        Work that only lacked budget in the last `decide` is not counted: the caller knows when it has more.
        """


@runtime_checkable
class Standby(Controller, Protocol):
    """A controller that can keep warm while another process decides."""

    def stand_by(self, now: float) -> bool:
        """Do one slice of settling the books, in place of `decide`. Return whether more is left to do.

        It decides nothing, starts no timer and keeps no notice. The first `decide` is the takeover, which
        goes on as a cold start would from the same objects. After that this is never called again.
        """
