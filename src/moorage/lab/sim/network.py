"""What lies between a controller and the simulated API server. This one is quick and loses nothing."""

from collections.abc import Sequence

from msgspec import Struct

from moorage.model.commands import Json, Request
from moorage.model.events import Watch


class Fate(Struct, frozen=True):
    """What becomes of one request. Times are seconds after it was sent."""

    # When it reaches the API server, or None if it never does.
    arrives: float | None = 0.001
    # When the controller hears.
    answered: float = 0.002
    # If set, the controller hears this status in place of the reply. 0 is a timeout.
    status: int | None = None


class Network:
    def fate(self, request: Request) -> Fate:
        return Fate()

    def lag(self, watch: Watch) -> float:
        """Return how long the next event or page of a watch is under way."""
        return 0.001

    def pages(self, objects: list[Json]) -> Sequence[list[Json]]:
        """Split a list into the pages it comes in."""
        return [objects[start : start + 500] for start in range(0, len(objects), 500)]
