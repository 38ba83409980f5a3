"""Asks the scheduler of this process, which knows more than it writes on a pod."""

import asyncio
import time
from collections.abc import Callable, Container
from itertools import islice

from moorage.model.explanations import Explanation
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.explain.explainer import Explainer
from moorage.web.explain.reading import MAX_PODS

_PATIENCE_SECONDS = 2.0
_POLL_SECONDS = 0.002


class Placing:
    """An answer is None if the scheduler does not know the object, or is too busy to settle its books."""

    def __init__(self, scheduler: Scheduler, clock: Callable[[], float]) -> None:
        self._scheduler = scheduler
        self._books = scheduler.books
        self._explainer = Explainer(scheduler.cycle)
        self._clock = clock

    async def pod(self, uid: str) -> Explanation | None:
        task = self._books.tasks.get(uid) if uid in self._books.tasks and await self._settled() else None
        return self._explainer.pod(task, self._clock()) if task and task.app else None

    async def pod_named(self, namespace: str, name: str) -> Explanation | None:
        task = self._explainer.find_pod(namespace, name) if await self._settled() else None
        return self._explainer.pod(task, self._clock()) if task else None

    async def application(self, namespace: str, name: str) -> Explanation | None:
        key, apps = f"{namespace}/{name}", self._books.apps
        app = apps.by_key.get(key) if key in apps.by_key and await self._settled() else None
        return self._explainer.application(app, self._clock()) if app else None

    def selector(self, namespace: str, name: str) -> str | None:
        """Return a label selector for an application's pods, or None if they do not state its id."""
        app = self._books.apps.by_key.get(f"{namespace}/{name}")
        pods = [self._books.tasks[uid].pod for uid in islice(app.pods if app else (), MAX_PODS)]
        if not pods or pods[0].app_id != name:
            return None
        naming = (label for label in pods[0].labels if label[1] == name)
        return next(("=".join(it) for it in naming if all(it in pod.labels for pod in pods)), "")

    def has_others(self, namespace: str, name: str, uids: Container[str]) -> bool:
        app = self._books.apps.by_key.get(f"{namespace}/{name}")
        return app is not None and any(uid not in uids for uid in app.pods)

    async def _settled(self) -> bool:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._scheduler.caught_up and time.monotonic() < deadline:
            if self._books.settled:
                return True
            await asyncio.sleep(_POLL_SECONDS)
        return False
