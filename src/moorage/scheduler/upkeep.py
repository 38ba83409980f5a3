"""Keeps pods saying what the books say: it has each changed pod compared with them, and retries what fails.

Each write follows from that comparison, so none is lost in a restart or made twice.
"""

from collections.abc import Callable

from moorage.model.backoff import backoff_seconds
from moorage.model.commands import Notify
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.events import Outcome, Result
from moorage.scheduler.books import Books
from moorage.scheduler.tasks import Task
from moorage.scheduler.writes import Chore, Writes, changed_the_pod

_FAILURES_TO_REPORT = 3


class Upkeep:
    def __init__(
        self,
        books: Books,
        writes: Writes,
        notices: list[Notify],
        chore: Callable[[Task, float], Chore | None],
    ) -> None:
        """`chore` returns the next write that a pod needs."""
        self._books = books
        self._writes = writes
        self._notices = notices
        self._chore = chore
        # A preemption must not wait until there is nothing left to bind.
        self.urgent: Backlog[str] = Backlog()
        self.due: Backlog[str] = Backlog()
        self._later: Heap[str] = Heap()
        self._failures: dict[str, int] = {}
        self._on_success: dict[str, Notify | None] = {}

    def review(self, uid: str) -> None:
        """Have a pod compared with the books."""
        task = self._books.tasks.get(uid)
        if task is not None and not task.flight and task.may_need_a_write:
            (self.urgent if self._is_urgent(task) else self.due).add(uid)
            return
        if uid in self.due:
            del self.due[uid]
        if self.urgent or self._later or self._failures:
            self.urgent.discard(uid)
            self._later.discard(uid)
            self._failures.pop(uid, None)

    def expire(self, now: float) -> None:
        for uid in self._later.pop_until(now):
            self.review(uid)

    def write(self, backlog: Backlog[str], effort: Effort, settle: Callable[[Effort], bool]) -> None:
        while (
            backlog
            and effort.budget > 0
            and (self._books.settled or settle(effort))
            and backlog
            and effort.step()
        ):
            uid = backlog.take()
            task = self._books.tasks[uid]
            if (
                uid not in self._later
                and not self._writes.busy(task.pod)
                and (chore := self._chore(task, effort.now))
            ):
                self._on_success[uid] = chore.notice
                self._writes.send(chore.write, effort)

    def answered(self, outcome: Outcome, task: Task | None, now: float) -> None:
        """Take the outcome of any write to a pod."""
        target = outcome.command.target
        uid = target.uid
        if uid in self._on_success:
            notice = self._on_success.pop(uid)
            if changed_the_pod(outcome):
                self._failures.pop(uid, None)
                self._notices.extend([notice] if notice else [])
            elif task is not None and task.pod.version == target.resource_version:
                failures = self._failures[uid] = self._failures.get(uid, 0) + 1
                self._later.set(uid, now + backoff_seconds(failures))
                if failures == _FAILURES_TO_REPORT:
                    why = "it changes nothing" if outcome.result is Result.SUCCEEDED else outcome.message
                    message = f"A write to the pod keeps failing and will be repeated: {why}"
                    self._notices.append(Notify(target, "PodUpdateFailure", message, warning=True))
        self.review(uid)

    def next_wakeup(self) -> float | None:
        return self._later.first_rank() if self._later else None

    def _is_urgent(self, task: Task) -> bool:
        claims = self._books.asides.claims
        if task.doomed or not claims:
            return task.doomed
        gang = self._books.gangs.by_app.get(task.membership.app.key) if task.membership else None
        return task.pod.uid in claims or (
            gang is not None and gang.key in claims and gang.first.uid == task.pod.uid
        )
