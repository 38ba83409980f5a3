"""Keeps pods saying what the books say: why one waits, that one is rejected, and who pays for one.

Each write follows from comparing a pod with the books, so none is lost in a restart or made twice.
"""

from collections.abc import Callable

from moorage.model.backoff import backoff_seconds
from moorage.model.commands import Notify, Patch
from moorage.model.events import Outcome, Result
from moorage.scheduler.books import Books, Task
from moorage.scheduler.containers import Backlog, Heap
from moorage.scheduler.effort import Effort
from moorage.scheduler.refusals import UNSCHEDULABLE, BindFailed, NamespaceUnseen, Refusal, Unplaceable
from moorage.scheduler.writes import Writes, changed_the_pod, condition_patch, message_of, shows

# A queue and its first pod are often applied together, and the pod's watch may be the quicker.
REJECTION_DELAY_SECONDS = 2.0
_FAILURES_TO_REPORT = 3
# Limits can take turns to block thousands of pods, so new wording under the same reason goes out slowly.
_REWORDING_SECONDS = 0.05


class Upkeep:
    def __init__(
        self, books: Books, writes: Writes, notices: list[Notify], refusal: Callable[[Task], Refusal | None]
    ) -> None:
        self._books = books
        self._writes = writes
        self._notices = notices
        self._refusal = refusal
        self._due: Backlog[str] = Backlog()
        self._later: Heap[str] = Heap()
        self._to_reword: Backlog[str] = Backlog()
        self._reword_at = 0.0
        self._may_reword = True
        self._failures: dict[str, int] = {}
        self._reject_at: dict[str, float] = {}
        self._on_success: dict[str, Notify | None] = {}

    def review(self, uid: str) -> None:
        """Have a pod compared with the books."""
        task = self._books.tasks.get(uid)
        if task is not None and task.pod.submission and not task.pod.stamp and not task.flight:
            self._due.add(uid)
            return
        self._due.discard(uid)
        self._to_reword.discard(uid)
        self._later.discard(uid)
        self._failures.pop(uid, None)
        self._reject_at.pop(uid, None)

    def expire(self, now: float) -> None:
        self._due.extend(self._later.pop_until(now))
        self._may_reword = now >= self._reword_at

    def write(self, effort: Effort) -> None:
        while (self._due or (self._to_reword and self._may_reword)) and effort.budget > 0 and effort.step():
            uid = (self._due or self._to_reword).take()
            task = self._books.tasks[uid]
            if uid not in self._later and not self._writes.busy(task.pod):
                (self._stamp if task.pod.node else self._explain)(task, effort)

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
        times = [self._later.first_rank()] if self._later else []
        return min(times + [self._reword_at] * bool(self._to_reword and not self._may_reword), default=None)

    def _stamp(self, task: Task, effort: Effort) -> None:
        app, payer = self._books.app_of(task), self._books.ledger.charges[task.pod.uid].payer
        if app is None or payer is None or self._books.config is None:
            return
        if not isinstance(app.refusal, NamespaceUnseen):
            self._send(Patch(task.pod.ref, {"metadata": {"annotations": payer.annotations()}}), None, effort)

    def _explain(self, task: Task, effort: Effort) -> None:
        pod, refusal = task.pod, self._refusal(task)
        # Rejection is for new submissions. A pod that has been told to wait goes on waiting.
        if isinstance(refusal, Unplaceable) and pod.condition is None:
            self._reject(task, refusal, effort)
            return
        self._reject_at.pop(pod.uid, None)
        if refusal is None or shows(pod, refusal):
            return
        passing = isinstance(refusal, NamespaceUnseen) or (
            isinstance(refusal, BindFailed) and refusal.passing
        )
        if passing:
            return
        message = message_of(refusal)
        reason = "PodUnschedulable" if refusal.reason == UNSCHEDULABLE else "Informational"
        patch = condition_patch(pod, refusal.reason, message, effort.now)
        if pod.condition is None or pod.condition.reason != refusal.reason:
            self._send(patch, Notify(pod.ref, reason, message), effort)
        elif self._may_reword:
            self._may_reword, self._reword_at = False, effort.now + _REWORDING_SECONDS
            self._send(patch, None, effort)
        else:
            self._to_reword.add(pod.uid)

    def _reject(self, task: Task, refusal: Unplaceable, effort: Effort) -> None:
        pod = task.pod
        when = self._reject_at.setdefault(pod.uid, effort.now + REJECTION_DELAY_SECONDS)
        if effort.now < when:
            self._later.set(pod.uid, when)
            return
        status = {"phase": "Failed", "reason": refusal.reason, "message": message_of(refusal)}
        notice = Notify(pod.ref, "ApplicationFailed", status["message"], warning=True)
        self._send(Patch(pod.ref, {"status": status}, "status"), notice, effort)

    def _send(self, patch: Patch, on_success: Notify | None, effort: Effort) -> None:
        self._on_success[patch.target.uid] = on_success
        self._writes.send(patch, effort)
