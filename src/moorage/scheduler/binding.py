"""Binds, from the moment room is taken until the pod shows what became of them.

| The bind        | The room                                                     | The pod                  |
|-----------------|--------------------------------------------------------------|--------------------------|
| succeeded       | stays taken until the watch shows the pod bound              |                          |
| was refused     | is free at once                                              | backs off                |
| had a stale pod | is free at once                                              | goes again once it shows |
| has no answer   | stays taken until the watch shows another version of the pod | backs off                |

A bind carries the pod's version, so any later version settles it. When there is no answer we write one
ourselves, the fence. No timer ever frees the room.
"""

from collections import Counter

from msgspec.structs import replace

from moorage.model.backoff import backoff_seconds
from moorage.model.commands import Bind, Notify
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.events import Outcome, Result
from moorage.scheduler.books import Books
from moorage.scheduler.fit.judge import Grants
from moorage.scheduler.refusals import BindFailed
from moorage.scheduler.tasks import Flight, Task
from moorage.scheduler.writes import Writes, changed_the_pod, condition_patch, message_of

_STALE = (404, 409)
# No connection, or too many requests.
_BUSY = (0, 429)
_FAILED_NODES_KEPT = 16


class Binder:
    def __init__(self, books: Books, writes: Writes, notices: list[Notify]) -> None:
        self._books = books
        self._writes = writes
        self._notices = notices
        self.outcomes: Counter[Result] = Counter()
        self._failures: dict[str, int] = {}
        self._backoffs: Heap[str] = Heap()
        # The version that each passing setback was met on; a newer one ends it.
        self._stale: dict[str, str] = {}
        # Pods that hold room but could not be bound, because another write of ours was under way.
        self._parked: Backlog[str] = Backlog()
        self._in_doubt: dict[str, BindFailed] = {}
        self._fences_due: Backlog[str] = Backlog()
        self._fences_later: Heap[str] = Heap()

    def bind(self, task: Task, node: str, effort: Effort, slot: int | None = None) -> None:
        """`slot` is the one of its gang whose hold the pod takes."""
        app, shape, judge = task.app, task.pod.shape, self._books.judge
        assert app is not None
        assert app.home is not None
        grants: Grants | str = ()
        if shape.ties is not None and shape.ties.needs:
            scene, gang = judge.scene(promised=False), self._books.gang_of(task)
            if gang is not None and slot is not None and gang.nodes[slot]:
                scene.add(gang.nodes[slot], gang.shapes[gang.group_at[slot]].marks, -1)
            grants = judge.grants(shape, node, scene)
        self._books.touch(task)
        if isinstance(grants, str):
            self._set_back(task, BindFailed(node, f"it is now one {grants}"), effort.now)
            return
        task.flight = Flight(node, app.home.stamp, slot, grants, preparing=bool(grants))
        if grants:
            return
        if self._writes.busy(task.pod):
            self._parked.add(task.pod.uid)
        else:
            self.send(task, effort)

    def send(self, task: Task, effort: Effort) -> None:
        """Send the bind of a pod that has taken its room, and has no write under way."""
        pod, flight, gang = task.pod, task.flight, self._books.gang_of(task)
        assert flight is not None
        if flight.preparing:
            task.flight = replace(flight, preparing=False)
        annotations = flight.stamp.annotations() | (gang.annotation_for(pod.uid, flight.slot) if gang else {})
        self._writes.send(Bind(pod.ref, flight.node, annotations), effort)

    def give_up(self, task: Task, why: str, now: float) -> None:
        """Free the room of a pod whose bind has not been sent."""
        assert task.flight is not None
        setback = BindFailed(task.flight.node, why)
        task.failed_on = (task.flight.node, *task.failed_on)[:_FAILED_NODES_KEPT]
        self._notices.append(Notify(task.pod.ref, "PodVolumesBindFailure", message_of(setback), warning=True))
        self._set_back(task, setback, now)
        self._release(task)

    def seen(self, uid: str, task: Task | None) -> None:
        """Drop what a new version of the pod, or its end, has made moot."""
        if task is None or task.flight is None:
            self._parked.discard(uid)
            if self._in_doubt.pop(uid, None):
                self._fences_due.discard(uid)
                self._fences_later.discard(uid)
        if uid not in self._failures:
            return
        if task is None or task.pod.node:
            del self._failures[uid]
            self._end_backoff(uid)
        elif self._stale.get(uid, task.pod.version) != task.pod.version:
            self._end_backoff(uid)

    def answered(self, outcome: Outcome, task: Task | None, now: float) -> None:
        """Take the outcome of any write to a pod."""
        command = outcome.command
        uid = command.target.uid
        if task is not None and uid in self._parked and not self._writes.busy(task.pod):
            # Limits may have changed while it held the room, so it is decided anew.
            self._parked.discard(uid)
            self._release(task)
        if isinstance(command, Bind):
            self._bind_answered(command, outcome, task, now)
        elif uid in self._in_doubt and not changed_the_pod(outcome):
            self._fences_later.set(uid, now + self._count_failure(uid))

    def limits_changed(self) -> None:
        """A parked pod counts its application as running, which the new limits may not allow."""
        for uid in self._parked:
            self._release(self._books.tasks[uid])
        self._parked.clear()

    def expire(self, now: float) -> None:
        for uid in self._backoffs.pop_until(now):
            self._end_backoff(uid)
        self._fences_due.extend(self._fences_later.pop_until(now))

    def fence(self, effort: Effort) -> None:
        while self._fences_due and effort.budget > 0:
            uid = self._fences_due.take()
            pod, setback = self._books.tasks[uid].pod, self._in_doubt[uid]
            # Naming the version makes sure that the patch changes something.
            message = f"{message_of(setback)} (at version {pod.version})"
            self._writes.send(condition_patch(pod, setback.reason, message, effort.now), effort)

    def next_wakeup(self) -> float | None:
        return min((heap.first_rank() for heap in (self._backoffs, self._fences_later) if heap), default=None)

    def _bind_answered(self, bind: Bind, outcome: Outcome, task: Task | None, now: float) -> None:
        self.outcomes[outcome.result] += 1
        target = bind.target
        if outcome.result is Result.SUCCEEDED:
            message = f"Successfully assigned {target.namespace}/{target.name} to node {bind.node}"
            self._notices.append(Notify(target, "Scheduled", message))
            return
        if task is None or task.pod.node:
            return
        refused = outcome.result is Result.REFUSED
        superseded = task.pod.version != target.resource_version
        stale = refused and outcome.status in _STALE
        if stale and superseded:
            return
        why = outcome.message or f"status {outcome.status}"
        setback = BindFailed(bind.node, why, passing=refused and outcome.status in _STALE + _BUSY)
        self._set_back(task, setback, now)
        if stale:
            self._stale[target.uid] = target.resource_version
        if not setback.passing:
            self._notices.append(Notify(target, "PodBindFailure", message_of(setback), warning=True))
        if superseded:
            return
        if refused:
            self._release(task)
        else:
            self._in_doubt[target.uid] = setback
            self._fences_due.add(target.uid)

    def _set_back(self, task: Task, setback: BindFailed, now: float) -> None:
        task.setback = setback
        self._backoffs.set(task.pod.uid, now + self._count_failure(task.pod.uid))
        self._books.touch(task)

    def _count_failure(self, uid: str) -> float:
        self._failures[uid] = self._failures.get(uid, 0) + 1
        return backoff_seconds(self._failures[uid])

    def _release(self, task: Task) -> None:
        task.flight = None
        self._books.touch(task)

    def _end_backoff(self, uid: str) -> None:
        self._backoffs.discard(uid)
        self._stale.pop(uid, None)
        if task := self._books.tasks.get(uid):
            task.setback = None
            self._books.touch(task)
