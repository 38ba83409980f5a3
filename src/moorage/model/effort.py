"""How much one call of `decide` may still do."""

from collections.abc import Generator
from typing import TypeVar

from moorage.model.commands import Command, Notify, Request

T = TypeVar("T")
# Work that pauses now and then, so that other work may come in between.
Sliced = Generator[None, None, T]

_SEATS_PER_STEP = 8


def finished(work: Sliced[T]) -> T:
    """Do all of it now."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result


class Effort:
    """Steps bound the time a call takes without a clock; the budget bounds its requests."""

    __slots__ = ("budget", "commands", "now", "steps")

    def __init__(self, now: float, budget: int, steps: int) -> None:
        self.now = now
        self.budget = budget
        self.steps = steps
        self.commands: list[Command] = []

    def step(self) -> bool:
        """Take one step, if any is left."""
        self.steps -= 1
        return self.steps >= 0

    def weigh(self, seats: int) -> None:
        """Count work that was done for each seat of a gang."""
        self.steps -= seats // _SEATS_PER_STEP

    @property
    def exhausted(self) -> bool:
        return self.steps < 0

    def send(self, command: Request | Notify) -> None:
        if not isinstance(command, Notify):
            self.budget -= 1
        self.commands.append(command)
