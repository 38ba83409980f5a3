"""What has happened to applications, for display only. No decision reads it, and a restart forgets it."""

from collections import Counter, OrderedDict, deque

from moorage.scheduler.books import Books
from moorage.scheduler.gangs.record import State
from moorage.scheduler.ledger import app_key
from moorage.scheduler.refusals import Unplaceable
from moorage.scheduler.resources import Amounts

COMPLETING_SECONDS = 30.0
_KEPT_APPLICATIONS = 10_000
_KEPT_STATES = 20


class AppRecord:
    __slots__ = ("groups", "key", "most_used", "queue", "rejection", "started", "states", "submitted", "user")

    def __init__(self, key: str, now: float) -> None:
        self.key = key
        self.queue = self.user = self.rejection = ""
        self.groups: tuple[str, ...] = ()
        self.submitted = 0
        self.started: float | None = None
        self.most_used: Amounts = {}
        self.states = [(now, "New")]

    @property
    def state(self) -> str:
        return self.states[-1][1]

    def states_at(self, now: float) -> list[tuple[float, str]]:
        """Completion follows from time alone, so no wake-up is spent on recording it."""
        if self.state == "Completing" and now >= (end := self.states[-1][0] + COMPLETING_SECONDS):
            return [*self.states, (end, "Completed")]
        return self.states


class History:
    def __init__(self, books: Books) -> None:
        self._books = books
        self.live: dict[str, AppRecord] = {}
        self.completing: OrderedDict[str, AppRecord] = OrderedDict()
        self.ended: deque[AppRecord] = deque(maxlen=_KEPT_APPLICATIONS)
        self.entered: Counter[str] = Counter()
        self._changed: dict[str, None] = {}

    def touch(self, key: str) -> None:
        self._changed[key] = None

    def update(self, now: float) -> None:
        """Call this with the books settled."""
        while self.completing:
            record = next(iter(self.completing.values()))
            if record.states_at(now) is record.states:
                break
            record.states = record.states_at(now)
            self.ended.append(self.completing.pop(record.key))
        changed, self._changed = self._changed, {}
        for key in changed:
            if key in self._books.apps.by_key:
                self._describe(key, now)
            elif key in self.live:
                self._close(self.live.pop(key), now)

    def _describe(self, key: str, now: float) -> None:
        books = self._books
        app = books.apps.by_key[key]
        record = self.live[key] = self.live.get(key) or self.completing.pop(key, None) or AppRecord(key, now)
        oldest = books.tasks[app.pods.first()].pod
        assert oldest.submission is not None
        record.submitted, record.groups = oldest.created, oldest.submission.groups
        record.user = app.home.stamp.user if app.home else oldest.submission.user
        record.queue = app.home.stamp.queue if app.home else oldest.submission.queue
        record.rejection = app.refusal.message() if isinstance(app.refusal, Unplaceable) else ""
        if app.home is None:
            self._enter(record, "Rejected" if record.rejection else "New", now)
            return
        if record.state in ("New", "Rejected"):
            self._enter(record, "Accepted", now)
        if (gang := books.gangs.by_app.get(key)) and gang.state is State.FAILED:
            self._enter(record, "Failing", now)
            return
        if record.state == "Failing":
            self._enter(record, "Accepted", now)
        used = books.ledger.account(app_key(key)).used
        for resource, amount in used.items():
            if amount > record.most_used.get(resource, 0):
                record.most_used[resource] = amount
        if used and record.started is None:
            record.started = now
        self._enter(record, "Accepted" if record.started is None else "Running", now)

    def _close(self, record: AppRecord, now: float) -> None:
        if record.state == "Failing":
            self._enter(record, "Failed", now)
        if record.state in ("Rejected", "Failed"):
            self.ended.append(record)
        elif record.state != "New":
            self._enter(record, "Completing", now)
            self.completing[record.key] = record

    def _enter(self, record: AppRecord, state: str, now: float) -> None:
        if state != record.state:
            record.states = [*record.states[1 - _KEPT_STATES :], (now, state)]
            self.entered[state] += 1
