"""What we write on an ordinary pod: why it waits, that it has failed, and who pays for it."""

from collections.abc import Callable

from moorage.model.commands import Notify, Patch
from moorage.model.containers import Backlog, Heap
from moorage.scheduler.books import Books
from moorage.scheduler.gangs.record import State
from moorage.scheduler.reasons import Reasons
from moorage.scheduler.refusals import (
    UNSCHEDULABLE,
    BindFailed,
    GangTimedOut,
    GroupsPending,
    GroupsUnknown,
    NamespaceUnseen,
    Refusal,
    Unplaceable,
)
from moorage.scheduler.tasks import Task
from moorage.scheduler.writes import Chore, condition_patch, message_of, shows

# A queue and its first pod are often applied together, and the pod's watch may be the quicker.
REJECTION_DELAY_SECONDS = 2.0
# Limits can take turns to block thousands of pods, so new wording under the same reason goes out slowly.
_REWORDING_SECONDS = 0.05
# A gang changes with each pod that arrives, so it rests between two looks at all of them.
_REST_PER_MEMBER_SECONDS = 0.001


class Conditions:
    def __init__(self, books: Books, reasons: Reasons, review: Callable[[str], None]) -> None:
        self._books = books
        self._reasons = reasons
        self._review = review
        self._to_reword: Backlog[str] = Backlog()
        self._reword_at = 0.0
        self._reject_at: dict[str, float] = {}
        self._rejections: Heap[str] = Heap()
        self._gangs: Backlog[str] = Backlog()
        self._resting_gangs: Heap[str] = Heap()
        self._gangs_after_rest: set[str] = set()

    def forget(self, uid: str) -> None:
        """Call this when a pod is bound or gone."""
        if self._to_reword or self._reject_at:
            self._to_reword.discard(uid)
            self._rejections.discard(uid)
            self._reject_at.pop(uid, None)

    def expire(self, now: float) -> None:
        for uid in self._rejections.pop_until(now):
            self._review(uid)
        for app in self._resting_gangs.pop_until(now):
            if app in self._gangs_after_rest:
                self._gangs_after_rest.remove(app)
                self._gangs.add(app)

    def retell_gang(self, app: str) -> None:
        """Call this when the waiting pods of a gang may have a new reason."""
        (self._gangs_after_rest if app in self._resting_gangs else self._gangs).add(app)

    def forget_gangs(self) -> None:
        self._gangs.clear()

    def review_more(self, now: float) -> bool:
        """Review a gang's pods, or else one pod whose new wording may go out. Return whether one was due."""
        if self._gangs:
            gang = self._books.gangs.by_app.get(self._gangs.take())
            # The pods of a gang that has fallen back have reasons of their own.
            waiting = gang.waiting.values() if gang and gang.state is not State.SOFT else ()
            uids = [uid for each in waiting for uid in each]
            for uid in uids:
                self._review(uid)
            if gang and uids:
                self._resting_gangs.set(gang.app, now + len(uids) * _REST_PER_MEMBER_SECONDS)
            return True
        if not self._to_reword or now < self._reword_at:
            return False
        self._review(self._to_reword.take())
        return True

    def next_wakeup(self, now: float) -> float | None:
        times = [heap.first_rank() for heap in (self._rejections, self._resting_gangs) if heap]
        if self._to_reword and now < self._reword_at:
            times.append(self._reword_at)
        return min(times, default=None)

    def chore(self, task: Task, now: float) -> Chore | None:
        if not task.pod.node:
            return self._explain(task, now)
        app, payer = task.app, self._books.ledger.charges[task.pod.uid].payer
        if task.pod.stamp or app is None or payer is None or self._books.config is None:
            return None
        if isinstance(app.refusal, NamespaceUnseen | GroupsUnknown):
            return None
        return Chore(Patch(task.pod.ref, {"metadata": {"annotations": payer.annotations()}}))

    def _explain(self, task: Task, now: float) -> Chore | None:
        pod, refusal = task.pod, self._reasons.refusal(task)
        # Rejection is for new submissions. A pod that has been told to wait goes on waiting.
        if isinstance(refusal, Unplaceable) and pod.condition is None:
            when = self._reject_at.setdefault(pod.uid, now + REJECTION_DELAY_SECONDS)
            if now < when:
                self._rejections.set(pod.uid, when)
            return self._fail(task, refusal) if now >= when else None
        self._reject_at.pop(pod.uid, None)
        if isinstance(refusal, GangTimedOut):
            return self._fail(task, refusal)
        nominated = self._reasons.nomination(task)
        if refusal is None or (shows(pod, refusal) and nominated == pod.nominated):
            return None
        if isinstance(refusal, NamespaceUnseen | GroupsPending):
            return None
        if isinstance(refusal, BindFailed) and refusal.passing:
            return None
        message = message_of(refusal)
        patch = condition_patch(pod, refusal.reason, message, now)
        if nominated != pod.nominated:
            patch.body["status"]["nominatedNodeName"] = nominated or None
        if pod.condition is None or pod.condition.reason != refusal.reason or nominated != pod.nominated:
            reason = "PodUnschedulable" if refusal.reason == UNSCHEDULABLE else "Informational"
            return Chore(patch, Notify(pod.ref, reason, message))
        if now < self._reword_at:
            self._to_reword.add(pod.uid)
            return None
        self._reword_at = now + _REWORDING_SECONDS
        return Chore(patch)

    def _fail(self, task: Task, refusal: Refusal) -> Chore | None:
        pod, gang = task.pod, self._books.gang_of(task)
        if gang is not None and gang.must_outlive_others(pod.uid):
            return None
        status = {"phase": "Failed", "reason": refusal.reason, "message": message_of(refusal)}
        notice = Notify(pod.ref, "ApplicationFailed", status["message"], warning=True)
        return Chore(Patch(pod.ref, {"status": status}, "status"), notice)
