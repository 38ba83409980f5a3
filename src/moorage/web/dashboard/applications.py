"""Applications: the list, and one with its gang and its timeline."""

from collections.abc import Callable

from moorage.model.commands import Json
from moorage.scheduler.accounts import Account
from moorage.scheduler.applications import Application
from moorage.scheduler.cycle import Cycle
from moorage.scheduler.explain.explainer import Explainer
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.history import AppRecord
from moorage.web.asides import set_aside
from moorage.web.dashboard.lists import Query, by_resource, choice, is_within, required, those
from moorage.web.paging import page
from moorage.web.replies import ReplyError

_NOTHING = Account()


class Applications:
    def __init__(self, cycle: Cycle, clock: Callable[[], float]) -> None:
        self._books = cycle.books
        self._history = cycle.history
        self._explainer = Explainer(cycle)
        self._clock = clock

    async def page(self, query: Query) -> Json:
        books, now = self._books, self._clock()
        show = choice(query, "show", ("active", "waiting", "ended", "all"))
        queue, user, group = query.get("queue", "").lower(), query.get("user"), query.get("group")

        def is_wanted(record: AppRecord) -> bool:
            return (
                (show != "waiting" or self.waiting_pods(record) > 0)
                and (not queue or is_within(record.queue, queue))
                and (not user or record.user == user)
                and (not group or group in record.groups or group == self._charged_group(record))
            )

        live = () if show == "ended" else self._history.live.values()
        ended = self._ended() if show in ("ended", "all") else ()
        return await page(
            query,
            await those((*live, *ended), is_wanted),
            text=lambda record: f"{record.key} {record.queue} {record.user} {_state(record, now)}",
            sorts={
                "name": lambda record: record.key.partition("/")[::-1],
                "queue": lambda record: record.queue,
                "user": lambda record: record.user,
                "state": lambda record: _state(record, now),
                "submitted": lambda record: record.submitted,
                "waitingPods": self.waiting_pods,
                **by_resource(books, "used", lambda record: self._account(record).used),
            },
            view=lambda record: self._row(record, now),
            default_sort="-submitted",
        )

    async def one(self, query: Query) -> Json:
        key, now = f"{required(query, 'namespace')}/{required(query, 'name')}", self._clock()
        record = self._history.live.get(key) or next((it for it in self._ended() if it.key == key), None)
        if record is None:
            raise ReplyError(404, "Application not found")
        gang = self._gang(record)
        return self._row(record, now) | {
            "groups": record.groups,
            "mostUsed": record.most_used,
            "timeline": [{"time": time, "state": state} for time, state in record.states_at(now)],
            "gang": gang and _gang_summary(gang) | _gang_details(gang),
        }

    def waiting_pods(self, record: AppRecord) -> int:
        app = self._app(record)
        if app is None:
            return 0
        # The pods of an application with no queue are in no account.
        return self._account(record).pending.get("pods", 0) if app.home else len(app.pods) - app.bound

    def _ended(self) -> list[AppRecord]:
        """The latest comes first, as a name can be used again."""
        return [*reversed(self._history.completing.values()), *reversed(self._history.ended)]

    def _app(self, record: AppRecord) -> Application | None:
        live = self._history.live.get(record.key) is record
        return self._books.apps.by_key.get(record.key) if live else None

    def _account(self, record: AppRecord) -> Account:
        return self._books.ledger.app(record.key) if self._app(record) else _NOTHING

    def _charged_group(self, record: AppRecord) -> str:
        """It may be `*`, which no pod names."""
        app = self._app(record)
        return app.home.stamp.group if app and app.home else ""

    def _gang(self, record: AppRecord) -> Gang | None:
        return self._books.gangs.by_app.get(record.key) if self._app(record) else None

    def _why(self, app: Application) -> tuple[str, str]:
        if self._books.settled:
            return self._explainer.brief(app)
        # Between two slices of work the parts of a reason may not agree, so take what a pod was last told.
        pods = (task.pod for task in map(self._books.tasks.get, app.pods) if task)
        told = next((pod.condition for pod in pods if pod.condition and not pod.node), None)
        return (told.reason, told.message) if told else ("", "")

    def _row(self, record: AppRecord, now: float) -> Json:
        namespace, _, name = record.key.partition("/")
        app, account, gang = self._app(record), self._account(record), self._gang(record)
        waiting, held = self.waiting_pods(record), set_aside(account)
        reason, message = self._why(app) if app and waiting else ("", record.rejection)
        return {
            "namespace": namespace,
            "name": name,
            "queue": record.queue,
            "user": record.user,
            "state": _state(record, now),
            "active": app is not None,
            "submitted": record.submitted,
            "runningPods": account.used.get("pods", 0) - held.get("pods", 0),
            "waitingPods": waiting,
            "used": dict(account.used),
            "held": held,
            "pending": dict(account.pending),
            "gang": gang and _gang_summary(gang),
            "reason": reason,
            "message": message,
        }


def _state(record: AppRecord, now: float) -> str:
    return record.states_at(now)[-1][1]


def _gang_summary(gang: Gang) -> Json:
    return {"state": gang.state.name.title(), "members": sum(each.min_member for each in gang.spec.groups)}


def _gang_details(gang: Gang) -> Json:
    return {
        "style": "Hard" if gang.spec.hard else "Soft",
        "deadline": gang.deadline,
        "groups": [
            {
                "name": group.name,
                "members": group.min_member,
                "resources": dict(group.resources),
                "running": gang.present.get(group.name, 0),
                "waiting": len(gang.waiting[group.name]),
                "held": gang.holds(group.name),
            }
            for group in gang.spec.groups
        ],
    }
