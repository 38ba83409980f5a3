"""What has happened to applications, for display only. No decision reads it, and a restart forgets it."""

from collections import OrderedDict, deque
from math import ceil

from msgspec import Struct

from moorage.model.containers import Backlog
from moorage.scheduler.books import Books
from moorage.scheduler.eventlog import Entry, EventLog, What
from moorage.scheduler.gangs.record import State
from moorage.scheduler.ledger import Charge, Tenure
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.refusals import Unplaceable
from moorage.scheduler.resources import Amounts, adjust
from moorage.scheduler.stats import Stats

COMPLETING_SECONDS = 30.0
_KEPT_APPLICATIONS = 10_000
_KEPT_STATES = 20
_RECORDS_PER_UPDATE = 500
_LINKS = (What.QUEUE_APP_REMOVED, What.QUEUE_APP_ADDED), (What.GROUP_UNLINKED, What.GROUP_LINKED)
_ENTERED = {
    "New": What.APP_NEW,
    "Accepted": What.APP_ACCEPTED,
    "Rejected": What.APP_REJECTED,
    "Running": What.APP_RUNNING,
    "Completing": What.APP_COMPLETING,
    "Completed": What.APP_COMPLETED,
    "Failing": What.APP_FAILING,
    "Failed": What.APP_FAILED,
}


class AppRecord(Struct, eq=False, gc=False):
    key: str
    states: tuple[tuple[float, str], ...]
    # The last of those.
    state: str = "New"
    queue: str = ""
    user: str = ""
    groups: tuple[str, ...] = ()
    rejection: str = ""
    submitted: int = 0
    started: float | None = None
    most_used: Amounts = {}
    # Of the definition that it describes.
    serial: int = -1
    # The queue and the group that the event log has it in.
    links: tuple[str, str] = "", ""
    # Resource-seconds of the pods that have ended, by whether they were preempted and by instance type.
    spent: dict[tuple[bool, str], Amounts] = {}

    def states_at(self, now: float) -> tuple[tuple[float, str], ...]:
        """Completion follows from time alone, so it shows even before it has been recorded."""
        if self.state == "Completing" and now >= (end := self.states[-1][0] + COMPLETING_SECONDS):
            return *self.states, (end, "Completed")
        return self.states


class History:
    def __init__(self, books: Books, log: EventLog, stats: Stats) -> None:
        self._books = books
        self._log = log
        self._stats = stats
        self.live: dict[str, AppRecord] = {}
        self.completing: OrderedDict[str, AppRecord] = OrderedDict()
        self.ended: deque[AppRecord] = deque(maxlen=_KEPT_APPLICATIONS)
        self._changed: Backlog[str] = Backlog()
        # Call this when an application's totals or definition have changed.
        self.touch = self._changed.add

    def open(self, key: str, now: float) -> None:
        """Record a newly defined application at once, so that its events come before those of its pods."""
        if key not in self.live and key in self._books.apps.by_key:
            self._describe(key, now)
            self.touch(key)

    def ran(self, key: str, pod: PodFacts, charge: Charge, now: float) -> None:
        """Count a bound pod that has ended."""
        if record := self.live.get(key):
            node, label = self._books.nodes.facts.get(charge.node), self._books.settings.instance_type_label
            kind = charge.tenure is Tenure.EVICTED, (node.labels.get(label) if node else "") or "UNKNOWN"
            seconds = max(0, int(now) - max(pod.bound_at, pod.created))
            adjust(record.spent.setdefault(kind, {}), charge.resources, seconds)

    def update(self, now: float) -> bool:
        """Do a slice, with the books settled. Return whether all is done."""
        for _ in range(_RECORDS_PER_UPDATE):
            if self._changed:
                self._update(self._changed.take(), now)
            elif not (self.completing and self._complete(next(iter(self.completing.values())), now)):
                return True
        return False

    def next_wakeup(self) -> float | None:
        """Applications that complete within the same second share one."""
        first = next(iter(self.completing.values()), None)
        return None if first is None else ceil(first.states[-1][0] + COMPLETING_SECONDS)

    def _update(self, key: str, now: float) -> None:
        app, record = self._books.apps.by_key.get(key), self.live.get(key)
        if app is None:
            if record is not None:
                self._close(self.live.pop(key), now)
        elif record is None or record.serial != app.serial:
            self._describe(key, now)
        elif app.home is not None:
            self._follow(record, now)

    def _complete(self, record: AppRecord, now: float) -> bool:
        """End a completing application if its time has come, and return whether it had."""
        since, state = record.states_at(now)[-1]
        if state == record.state:
            return False
        self._enter(record, state, since)
        self._end(self.completing.pop(record.key), since)
        return True

    def _admit(self, key: str, now: float) -> AppRecord:
        self._stats.submissions["new"] += 1
        self._log.add(Entry(now, What.APP_ADDED, key))
        return AppRecord(key, ((now, "New"),))

    def _describe(self, key: str, now: float) -> None:
        books = self._books
        app = books.apps.by_key[key]
        if key in self.completing:
            self._complete(self.completing[key], now)
        record = self.live[key] = (
            self.live.get(key) or self.completing.pop(key, None) or self._admit(key, now)
        )
        oldest = books.tasks[app.pods.first()].pod
        assert oldest.submission is not None
        record.serial, record.submitted, submission = app.serial, oldest.created, oldest.submission
        record.groups = (
            submission.stated_groups or books.apps.groups.known(submission.user) or submission.groups
        )
        record.user = app.home.stamp.user if app.home else oldest.submission.user
        record.queue = app.home.stamp.queue if app.home else oldest.submission.queue
        record.rejection = app.refusal.message() if isinstance(app.refusal, Unplaceable) else ""
        self._link(record, (record.queue, app.home.stamp.group) if app.home else ("", ""), now)
        if app.home is None:
            self._enter(record, "Rejected" if record.rejection else "New", now)
            return
        if record.state in ("New", "Rejected"):
            self._enter(record, "Accepted", now)
        self._follow(record, now)

    def _follow(self, record: AppRecord, now: float) -> None:
        """Bring the state and the peak of an accepted application up to date."""
        books, key = self._books, record.key
        if (gang := books.gangs.by_app.get(key)) and gang.state is State.FAILED:
            self._enter(record, "Failing", now)
            return
        if record.state == "Failing":
            self._enter(record, "Accepted", now)
        used = books.ledger.app(key).used
        for resource, amount in used.items():
            if amount > record.most_used.get(resource, 0):
                record.most_used[resource] = amount
        if used and record.started is None:
            record.started = now
        self._enter(record, "Accepted" if record.started is None else "Running", now)

    def _close(self, record: AppRecord, now: float) -> None:
        if record.state == "Failing":
            self._enter(record, "Failed", now)
        if record.state in ("New", "Rejected", "Failed"):
            self._end(record, now)
        else:
            self._enter(record, "Completing", now)
            self.completing[record.key] = record

    def _end(self, record: AppRecord, now: float) -> None:
        self._link(record, ("", ""), now)
        self._log.add(Entry(now, What.APP_REMOVED, record.key))
        if record.state != "New":
            self.ended.append(record)
            self._stats.ended[record.state] += 1
            if counts := self._stats.queues.get(record.queue):
                counts.ended[record.state] += 1

    def _enter(self, record: AppRecord, state: str, now: float) -> None:
        if state == record.state:
            return
        if state == "Rejected" or (state == "Accepted" and record.state != "Failing"):
            self._stats.submissions[state.lower()] += 1
        record.state, record.states = state, (*record.states[1 - _KEPT_STATES :], (now, state))
        self._log.add(Entry(now, _ENTERED[state], record.key, message=record.rejection))

    def _link(self, record: AppRecord, links: tuple[str, str], now: float) -> None:
        for link, (removed, added) in enumerate(_LINKS):
            old, new = record.links[link], links[link]
            if old and old != new:
                self._log.add(Entry(now, removed, old, record.key))
            if new and old != new:
                self._log.add(Entry(now, added, new, record.key))
        record.links = links
