"""Carries out plans: reads their premises, sends their writes, and waits before trying one again.

A unit has one read or create in flight, or one write for each of its objects.
"""

from moorage.kueue.jobs.plans import CANNOT_COMPOSE, Plan, Premise, Step, warning
from moorage.model.backoff import backoff_seconds
from moorage.model.commands import Create, Notify, Read
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.events import Outcome, Result
from moorage.model.objects import Metadata
from moorage.model.pacing import Pacing


class _Attempt:
    """How far a plan with premises or a create has got. A premise holds only for the write it is read for."""

    __slots__ = ("confirmed", "failures", "subject")

    def __init__(self, subject: object) -> None:
        self.subject = subject
        self.confirmed = 0
        self.failures = 0


class Carrier:
    def __init__(self, stale: Backlog[str]) -> None:
        self.notices: list[Notify] = []
        self._stale = stale
        self._pacing = Pacing(self.notices)
        self._attempts: dict[str, _Attempt] = {}
        self._retries: Heap[str] = Heap()
        self._asking: set[str] = set()
        # Units whose create may have landed, though the watch has not shown it.
        self.created: set[str] = set()
        self._sent: dict[int, tuple[str, Step | Premise]] = {}
        # By the UID of an object that has been written to, its unit.
        self._writers: dict[str, str] = {}

    def busy(self, key: str, uids: list[str]) -> bool:
        """A unit is left alone until all our writes show, since each rule reads all its objects."""
        blocker = next((uid for uid in uids if self._pacing.busy(uid)), None)
        if blocker is not None:
            self._writers[blocker] = key
        return blocker is not None or key in self._asking

    def carry_out(self, key: str, plan: Plan, effort: Effort) -> bool:
        """Return False if it lacked the budget."""
        if not plan.steps:
            self._end_attempt(key)
            return True
        if plan.premises or isinstance(plan.steps[0].write, Create):
            subject = (plan.steps[0].write.target, plan.premises)
            attempt = self._attempts.get(key)
            if attempt is None or attempt.subject != subject:
                self._retries.discard(key)
                attempt = self._attempts[key] = _Attempt(subject)
            if key in self._retries:
                return True
            if effort.budget <= 0:
                return False
            if attempt.confirmed < len(plan.premises):
                premise = plan.premises[attempt.confirmed]
                self._ask(key, Read(premise.target), premise, effort)
                return True
            attempt.confirmed = 0
        elif effort.budget <= 0:
            return False
        for step in plan.steps[: effort.budget]:
            if isinstance(step.write, Create):
                self.created.add(key)
                self._ask(key, step.write, step, effort)
            else:
                self._sent[id(step.write)] = key, step
                self._writers[step.write.target.uid] = key
                self._pacing.send(step.write, effort)
        return True

    def seen(self, uid: str, metadata: Metadata | None) -> None:
        self._pacing.seen(uid, metadata)
        if not self._pacing.busy(uid):
            self._writers.pop(uid, None)

    def answered(self, outcome: Outcome, now: float) -> None:
        key, cause = self._sent.pop(id(outcome.command))
        self._stale.add(key)
        if isinstance(cause, Step) and cause.notice and outcome.result is Result.SUCCEEDED:
            self.notices.append(cause.notice)
        if not isinstance(outcome.command, Read | Create):
            self._pacing.answered(outcome, now)
            return
        self._asking.remove(key)
        attempt = self._attempts[key]
        if isinstance(cause, Premise) and _confirms(outcome):
            attempt.confirmed += 1
            return
        # The watch should soon change the plan. The timer is for what it never shows.
        attempt.confirmed = 0
        attempt.failures += 1
        self._retries.set(key, now + backoff_seconds(attempt.failures))
        refused = outcome.result is Result.REFUSED and outcome.status != 409
        if isinstance(cause, Step) and cause.notice and refused and attempt.failures <= 2:
            message = f"Its Workload cannot be created: {outcome.message}"
            self.notices.append(warning(cause.notice.target, CANNOT_COMPOSE, message))

    def expire(self, now: float) -> None:
        self._pacing.expire(now)
        while self._pacing.freed:
            if key := self._writers.pop(self._pacing.freed.take(), None):
                self._stale.add(key)
        self._stale.extend(self._retries.pop_until(now))

    def forget(self, key: str) -> None:
        self._end_attempt(key)
        self.created.discard(key)

    def next_wakeup(self) -> float | None:
        times = (self._pacing.next_wakeup(), self._retries.first_rank() if self._retries else None)
        return min((each for each in times if each is not None), default=None)

    def _ask(self, key: str, request: Read | Create, cause: Step | Premise, effort: Effort) -> None:
        self._asking.add(key)
        self._sent[id(request)] = key, cause
        effort.send(request)

    def _end_attempt(self, key: str) -> None:
        self._attempts.pop(key, None)
        self._retries.discard(key)


def _confirms(outcome: Outcome) -> bool:
    target = outcome.command.target
    found = outcome.reply.metadata if outcome.reply else None
    if target.resource_version:
        return found is not None and found.resource_version == target.resource_version
    return outcome.status == 404 or (found is not None and target.uid not in ("", found.uid))
