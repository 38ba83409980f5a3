"""Pods: all of them, an application's, or those on a node."""

from collections.abc import Iterable

from moorage.model.commands import Json
from moorage.scheduler.books import Books
from moorage.scheduler.ledger import Tenure
from moorage.scheduler.tasks import Task
from moorage.web.dashboard.lists import Query, by_resource, choice, those
from moorage.web.paging import page
from moorage.web.replies import ReplyError

_LEAVING = {Tenure.STUCK: "Stuck", Tenure.LEAVING: "Leaving", Tenure.EVICTED: "Preempted"}


class Pods:
    def __init__(self, books: Books) -> None:
        self._books = books

    async def page(self, query: Query) -> Json:
        show, node = choice(query, "show", ("all", "waiting", "foreign")), query.get("node")

        def is_wanted(task: Task) -> bool:
            ours = task.pod.submission is not None
            shown = show == "all" or (ours and not _node(task) if show == "waiting" else not ours)
            return shown and not task.pod.stand_in and (not node or _node(task) == node)

        return await page(
            query,
            await those(self._candidates(query.get("application", ""), node), is_wanted),
            text=lambda task: f"{task.pod.namespace}/{task.pod.name} {task.pod.app_id} {_node(task)}",
            sorts={
                "name": lambda task: task.pod.name,
                "state": _state,
                "node": _node,
                "created": lambda task: task.pod.created,
                **by_resource(self._books, "resources", lambda task: dict(task.pod.shape.resources)),
            },
            view=self._row,
        )

    def _candidates(self, application: str, node: str | None) -> Iterable[Task]:
        books = self._books
        if application:
            if "/" not in application:
                raise ReplyError(400, "application must be NAMESPACE/ID")
            app = books.apps.by_key.get(application)
            return self._tasks(app.pods if app else ())
        return self._tasks(books.ledger.node(node).keys) if node else books.tasks.values()

    def _tasks(self, keys: Iterable[str]) -> Iterable[Task]:
        return filter(None, map(self._books.tasks.get, keys))

    def _row(self, task: Task) -> Json:
        pod, app = task.pod, task.app
        condition = None if _node(task) else pod.condition
        return {
            "uid": pod.uid,
            "namespace": pod.namespace,
            "name": pod.name,
            "application": app.id if app else "",
            "foreign": pod.submission is None,
            "state": _state(task),
            "node": _node(task),
            "resources": dict(pod.shape.resources),
            "taskGroup": pod.gang.group if pod.gang else "",
            "created": pod.created,
            "bound": max(pod.bound_at, pod.created) if pod.node else None,
            "message": condition.message if condition else "",
        }


def _node(task: Task) -> str:
    return task.pod.node or (task.flight.node if task.flight else "")


def _state(task: Task) -> str:
    if task.pod.node:
        return _LEAVING.get(task.tenure, "Bound")
    return "Binding" if task.flight else "Waiting"
