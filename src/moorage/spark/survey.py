"""What a dry run of the Spark operator lists: it builds each resource's objects, and throws them away."""

from collections.abc import Iterator

from moorage.model.commands import Command
from moorage.model.containers import Backlog
from moorage.model.effort import Effort
from moorage.model.events import Deleted, Event, Upserted, Watch
from moorage.model.kinds import Kind
from moorage.model.objects import Object
from moorage.model.survey import Gap, Survey
from moorage.spark.api import SparkApplication, SparkCluster
from moorage.spark.blueprint import SpecError
from moorage.spark.forms import FORMS, built
from moorage.spark.settings import Settings

_BUILDS_PER_DECISION = 10


class SparkSurvey(Survey):
    def __init__(self, settings: Settings, watches: tuple[Watch, ...]) -> None:
        super().__init__("spark", (each for each in watches if each.kind in FORMS))
        self._settings = settings
        self._latest: dict[str, Upserted] = {}
        self._due: Backlog[str] = Backlog()

    def observe(self, event: Event, now: float) -> None:
        if isinstance(event, Upserted):
            meta = event.obj.metadata
            before, self._latest[meta.uid] = self._latest.get(meta.uid), event
            # Building is slow, and a new status changes nothing in it.
            if before is None or before.obj.metadata.generation != meta.generation:
                self._due.add(meta.uid)
        elif isinstance(event, Deleted):
            self._latest.pop(event.uid, None)
            self._due.discard(event.uid)
            super().observe(event, now)

    def decide(self, now: float, budget: int) -> list[Command]:
        effort = Effort(now, 0, _BUILDS_PER_DECISION)
        while self._due and effort.step():
            super().observe(self._latest[self._due.take()], now)
        return super().decide(now, budget)

    def next_wakeup(self) -> float | None:
        return 0.0 if self._due else super().next_wakeup()

    def examine(self, kind: Kind, obj: Object) -> Iterator[Gap]:
        assert isinstance(obj, SparkApplication | SparkCluster)
        try:
            plan = built(FORMS[kind].blueprint, obj, 0, {}, self._settings)
        except SpecError as error:
            yield Gap("SpecRefused", f"Its next attempt would fail. {error}")
        else:
            yield from (Gap("SpecIgnored", each) for each in plan.warnings)
