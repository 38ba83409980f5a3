"""A directory of users, and what carries a controller's lookups to it."""

from collections.abc import Callable
from functools import partial
from math import inf

from moorage.lab.sim.clock import Clock
from moorage.model.controller import Controller
from moorage.model.lookups import Answer, Inquirer, Lookup


class Directory:
    def __init__(self) -> None:
        # A user who is not here is unknown.
        self.groups: dict[str, tuple[str, ...]] = {}
        # While it is set, every lookup fails with it.
        self.outage = ""
        self.seconds = 0.005
        self.asked: list[str] = []

    def answer(self, lookup: Lookup) -> Answer:
        self.asked.append(lookup.user)
        if self.outage:
            return Answer(lookup, problem=self.outage, outage=True)
        groups = self.groups.get(lookup.user)
        return Answer(lookup, problem="no such user") if groups is None else Answer(lookup, groups)


class Inquiries:
    """It lasts as long as one controller, through a takeover too. `rouse` asks for that controller's turn."""

    def __init__(
        self, controller: Controller, directory: Directory, clock: Clock, rouse: Callable[[], None]
    ) -> None:
        self.rouse = rouse
        self.unanswered = 0
        self._controller = controller if isinstance(controller, Inquirer) else None
        self._directory = directory
        self._clock = clock
        self._due = inf

    def close(self) -> None:
        self._controller = None

    def follow(self) -> None:
        """Call this after each turn of the controller."""
        due = self._controller.next_lookup() if self._controller else None
        if due is not None and (due := max(due, self._clock.now)) < self._due:
            self._due = due
            self._clock.at(due, partial(self._start, due))

    def _start(self, due: float) -> None:
        if due != self._due or self._controller is None:
            return
        self._due = inf
        for lookup in self._controller.lookups(self._clock.now):
            self.unanswered += 1
            self._clock.after(self._directory.seconds, partial(self._answer, lookup))
        self.rouse()

    def _answer(self, lookup: Lookup) -> None:
        self.unanswered -= 1
        if self._controller is not None:
            self._controller.looked_up(self._directory.answer(lookup), self._clock.now)
            self.rouse()
