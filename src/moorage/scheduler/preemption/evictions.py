"""Victims, from being chosen until they are seen to leave.

A victim counts as leaving from the moment it is chosen, so it is promised once. It is marked
`DisruptionTarget` and then deleted. Before each write its case is heard again, and it may yet be spared.
"""

from collections.abc import Callable
from enum import Enum

from moorage.model.commands import Delete, Notify, Patch
from moorage.model.containers import Heap, Tally
from moorage.model.events import Outcome, Result
from moorage.scheduler.books import Books
from moorage.scheduler.pods import PREEMPTED
from moorage.scheduler.preemption.costs import Costs, Victim
from moorage.scheduler.tasks import Task
from moorage.scheduler.writes import MAX_MESSAGE, timestamp

# A pod that outstays its grace period by this much is on a dead node, or has a finalizer.
STUCK_SECONDS = 120.0
IMMUNE_SECONDS = 600.0
# No connection, a stale pod, too many requests.
_PASSING = (0, 404, 409, 429)


class Ruling(Enum):
    EVICT = "evict"
    WAIT = "wait"
    SPARE = "spare"


_Hearing = Callable[[Victim, float], Ruling]


class _Case:
    __slots__ = ("doubted", "grounds", "hear", "owner", "refused_since", "sent", "victim", "why")

    def __init__(
        self, victim: Victim, owner: str, why: str, hear: _Hearing, grounds: tuple[str, ...]
    ) -> None:
        self.victim = victim
        self.owner = owner
        self.why = why
        self.hear = hear
        self.grounds = grounds
        # The last delete that may have landed, and whether one for that version went unanswered.
        self.sent: Delete | None = None
        self.doubted = False
        self.refused_since: float | None = None


class Evictions:
    def __init__(self, books: Books, costs: Costs, notices: list[Notify]) -> None:
        self._books = books
        self._costs = costs
        self._notices = notices
        self._cases: dict[str, _Case] = {}
        self.by_owner: dict[str, dict[str, None]] = {}
        # How many cases rest on each queue's staying within its guarantee.
        self.grounds: Tally[str] = Tally()
        self._overdue: Heap[str] = Heap()
        self._immune: Heap[str] = Heap()
        self.count = 0
        # It is told each delete at the moment when that is chosen, and must change nothing.
        self.witness: Callable[[Delete], None] = lambda delete: None

    def doom(
        self, victim: Victim, owner: str, why: str, hear: _Hearing, grounds: tuple[str, ...] = ()
    ) -> None:
        """`owner` is the key of the waiter or queue that it makes way for."""
        self._cases[victim.key] = _Case(victim, owner, f"{PREEMPTED} {why}"[:MAX_MESSAGE], hear, grounds)
        for path in grounds:
            self.grounds.count(path, 1)
        self.by_owner.setdefault(owner, {})[victim.key] = None
        self._mark(self._books.tasks[victim.key], doomed=True)

    def victims_of(self, owner: str) -> list[str]:
        return list(self.by_owner.get(owner, ()))

    def spare_all(self, owner: str) -> None:
        """Spare those for whom it is not too late."""
        for uid in self.victims_of(owner):
            if not self._is_sent(task := self._books.tasks[uid]):
                self._spare(task)

    def seen(self, uid: str, task: Task | None) -> None:
        if task is not None and task.pod.deadline:
            self._overdue.set(uid, task.pod.deadline + STUCK_SECONDS)
        elif task is None:
            self._overdue.discard(uid)
            self._immune.discard(uid)
        if uid in self._cases and (task is None or task.pod.deadline):
            case = self._close(uid)
            if task is not None:
                task.doomed = False
            if case.sent is not None:
                self.count += 1
                self._notices.append(Notify(case.sent.target, "Preempted", case.why))

    def answered(self, outcome: Outcome, now: float) -> None:
        case = self._cases.get(outcome.command.target.uid)
        if case is not None and outcome.command is case.sent:
            case.doubted = case.doubted or outcome.result is Result.UNKNOWN
            if outcome.result is Result.REFUSED and not case.doubted:
                case.sent = None
        if case is not None and outcome.result is Result.REFUSED and outcome.status not in _PASSING:
            case.refused_since = case.refused_since or now
            task = self._books.tasks[case.victim.key]
            if now >= case.refused_since + STUCK_SECONDS and not self._is_sent(task):
                task.immune = True
                self._immune.set(task.pod.uid, now + IMMUNE_SECONDS)
                self._spare(task)

    def expire(self, now: float) -> None:
        for uid in self._overdue.pop_until(now):
            task = self._books.tasks[uid]
            task.stuck = True
            self._books.touch(task)
        for uid in self._immune.pop_until(now):
            task = self._books.tasks[uid]
            task.immune = False
            self._books.touch(task)

    def next_wakeup(self) -> float | None:
        return min((heap.first_rank() for heap in (self._overdue, self._immune) if heap), default=None)

    def chore(self, task: Task, now: float) -> Patch | Delete | None:
        pod, case = task.pod, self._cases.get(task.pod.uid)
        if pod.deadline:
            return None
        if case is None:
            return (
                _disruption(task, "False", "The pod was not needed as a victim after all", now)
                if pod.disrupted
                else None
            )
        if not self._is_sent(task):
            case.doubted = False
            ruling = case.hear(case.victim._replace(charge=self._books.ledger.charges[pod.uid]), now)
            if ruling is Ruling.SPARE:
                self._spare(task)
            if ruling is not Ruling.EVICT:
                return None
        if not pod.disrupted:
            return _disruption(task, "True", case.why, now)
        case.sent = Delete(pod.ref)
        self.witness(case.sent)
        return case.sent

    def _is_sent(self, task: Task) -> bool:
        """A delete carries the pod's version, so once another shows it can no longer land."""
        sent = self._cases[task.pod.uid].sent
        return sent is not None and sent.target.resource_version == task.pod.version

    def _spare(self, task: Task) -> None:
        self._close(task.pod.uid)
        self._mark(task, doomed=False)

    def _close(self, uid: str) -> _Case:
        case = self._cases.pop(uid)
        for path in case.grounds:
            self.grounds.count(path, -1)
        del self.by_owner[case.owner][uid]
        if not self.by_owner[case.owner]:
            del self.by_owner[case.owner]
        return case

    def _mark(self, task: Task, *, doomed: bool) -> None:
        task.doomed = doomed
        self._costs.spend(task.pod, doomed=doomed)
        self._books.touch(task)


def _disruption(task: Task, status: str, message: str, now: float) -> Patch:
    """A Job's pod failure policy can tell by this condition that the pod was not at fault."""
    condition = {"type": "DisruptionTarget", "status": status, "reason": "PreemptionByScheduler"}
    condition |= {"message": message, "lastTransitionTime": timestamp(now)}
    return Patch(task.pod.ref, {"status": {"conditions": [condition]}}, "status", strategic=True)
