"""A controller that only watches, to know which namespaces have a default LocalQueue."""

from moorage.kueue.jobs import names
from moorage.model.commands import Command
from moorage.model.events import Deleted, Event, Upserted, Watch
from moorage.model.kueue import LOCAL_QUEUE


class DefaultQueues:
    def __init__(self) -> None:
        self.watches: tuple[Watch, ...] = (
            Watch(LOCAL_QUEUE, field_selector=f"metadata.name={names.DEFAULT_QUEUE}"),
        )
        self.namespaces: set[str] = set()

    def observe(self, event: Event, now: float) -> None:
        match event:
            case Upserted(_, queue):
                self.namespaces.add(queue.metadata.namespace)
            case Deleted(_, namespace):
                self.namespaces.discard(namespace)

    def decide(self, now: float, budget: int) -> list[Command]:
        return []

    def next_wakeup(self) -> float | None:
        return None
