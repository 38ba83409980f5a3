"""Keeps a gang's record on its first pod, and clears YuniKorn's placeholders away once that is safe."""

from collections.abc import Callable

from msgspec.structs import replace

from moorage.model.commands import Delete, Patch
from moorage.model.containers import Heap
from moorage.scheduler.books import Books
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.gangs.record import Record, State, annotation, storable
from moorage.scheduler.tasks import Task

# Each member's bind carries the news already, so the first pod need not hear of every one at once.
_REST_SECONDS = 1.0


class Recording:
    def __init__(self, books: Books, review: Callable[[str], None]) -> None:
        self._books = books
        self._review = review
        self._resting: Heap[str] = Heap()

    def expire(self, now: float) -> None:
        for app in self._resting.pop_until(now):
            if gang := self._books.gangs.by_app.get(app):
                self._review(gang.first.uid)

    def next_wakeup(self) -> float | None:
        return self._resting.first_rank() if self._resting else None

    def chore(self, task: Task, now: float) -> Patch | None:
        gang, pod = self._books.gang_of(task), task.pod
        if gang is None or gang.first.uid != pod.uid or not gang.since or gang.state is State.FAILED:
            return None
        record, shown = self._record(gang), gang.first_record
        routine = shown is not None and shown.state is State.STARTED and record.state <= State.COMPLETED
        if record == shown or (routine and gang.app in self._resting):
            return None
        if routine:
            self._resting.set(gang.app, now + _REST_SECONDS)
        return Patch(pod.ref, {"metadata": {"annotations": annotation(record, pod.uid)}})

    def placeholder_chore(self, task: Task) -> Delete | None:
        """Until the record tells of them, the placeholders are the only trace of the gang's room."""
        pod = task.pod
        assert pod.stand_in is not None
        gang = self._books.gangs.by_app.get(pod.stand_in.app)
        if gang is not None and gang.since and gang.state <= State.STARTED and gang.first_record is None:
            return None
        return None if pod.deadline else Delete(pod.ref)

    def _record(self, gang: Gang) -> Record:
        claim = self._books.asides.claims.get(gang.key)
        return replace(gang.record(), nodes=storable(claim.nodes) if claim else gang.held_nodes(gang.open))
