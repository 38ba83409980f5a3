"""Sends requests, and gives each exactly one outcome: succeeded, refused or unknown."""

import asyncio
import functools
import re
import time
from collections.abc import Callable
from urllib.parse import quote

from moorage.model.commands import Bind, Create, Delete, Json, Patch, Read, Ref, Request
from moorage.model.events import Outcome, Result
from moorage.model.patches import with_metadata
from moorage.runtime.budget import Budget
from moorage.runtime.client import (
    STRATEGIC_PATCH,
    ApiClient,
    ApiError,
    NotSentError,
    StatusError,
    WithheldError,
)
from moorage.runtime.counters import Counters
from moorage.runtime.decoding import Reader, Unreadable
from moorage.runtime.logs import MergedLog, about
from moorage.runtime.permits import Permit

_VERBS = {Bind: "bind", Create: "create", Patch: "patch", Delete: "delete", Read: "read"}
_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*").fullmatch
# This many lost replies in a row mean that the server is down, rather than one request unlucky.
_LOSSES_WHEN_DOWN = 5

_reader = functools.cache(Reader)


class Writer:
    def __init__(self, client: ApiClient, budget: Budget, warnings: MergedLog, counters: Counters) -> None:
        self._client = client
        self._budget = budget
        self._warnings = warnings
        self._counters = counters
        self._in_flight: dict[asyncio.Task[None], tuple[Request, Callable[[Outcome], None]]] = {}
        self._losses = 0

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    def send(
        self,
        request: Request,
        answer: Callable[[Outcome], None],
        group: asyncio.TaskGroup,
        permit: Permit | None = None,
    ) -> None:
        """Start a request, for which there must be budget."""
        self._budget.take(time.monotonic())
        task = group.create_task(
            self._run(request, permit), name=f"{_VERBS[type(request)]} {request.target.name}"
        )
        self._in_flight[task] = request, answer

    async def wait(self, seconds: float) -> None:
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=seconds)

    async def drain(self, seconds: float) -> None:
        """Wait for the requests in flight, and give up on those that take too long."""
        await self.wait(seconds)
        if self._in_flight:
            self._warnings.warn("drain", f"stopping with {len(self._in_flight)} requests unanswered")
        for task, (request, _) in list(self._in_flight.items()):
            task.cancel()
            self._finish(task, Outcome(request, Result.UNKNOWN, message="stopped before a reply came"))

    async def _run(self, request: Request, permit: Permit | None) -> None:
        outcome = await self._exchange(request, permit)
        task = asyncio.current_task()
        assert task is not None
        self._finish(task, outcome)

    def _finish(self, task: asyncio.Task[None], outcome: Outcome) -> None:
        request, answer = self._in_flight.pop(task)
        self._budget.release()
        self._counters.outcomes[_VERBS[type(request)], outcome.result.value] += 1
        for lag in self._counters.lags.get(request.target.kind.name, ()):
            lag.answered(outcome, time.monotonic())
        answer(outcome)

    async def _exchange(self, request: Request, permit: Permit | None) -> Outcome:
        content_type = STRATEGIC_PATCH if isinstance(request, Patch) and request.strategic else ""
        target = request.target
        if _uid_is_ignored(request):
            # Check the UID ourselves, and make the version we saw it at the precondition.
            look = await self._exchange(Read(target), permit)
            if look.reply is None:
                return Outcome(request, Result.REFUSED, look.status, look.message)
            if look.reply.metadata.uid != target.uid:
                return Outcome(request, Result.REFUSED, 409, f"{target} has been replaced")
            target = Ref.to(target.kind, look.reply.metadata)
        try:
            status, body = await self._client.call(
                *_render(request, target), content_type=content_type, permit=permit
            )
        except (_BadNameError, UnicodeEncodeError, WithheldError) as error:
            return Outcome(request, Result.REFUSED, message=str(error))
        except ApiError as error:
            return self._failed(request, error)
        self._server_answered()
        if isinstance(request, Bind | Delete):
            return Outcome(request, Result.SUCCEEDED, status)
        reply = _reader(target.kind.struct).object(body)
        if isinstance(reply, Unreadable):
            self._counters.unreadable[target.kind.name] += 1
            message = f"cannot read the reply: {reply.error}"
            self._warnings.warn("Unreadable", f"{target}: {message}", **about(target), reason="Unreadable")
            return Outcome(request, Result.SUCCEEDED, status, message)
        return Outcome(request, Result.SUCCEEDED, status, reply=reply)

    def _failed(self, request: Request, error: ApiError) -> Outcome:
        status, now = error.status, time.monotonic()
        if error.retry_after:
            self._budget.pause(now, error.retry_after)
        elif isinstance(error, NotSentError) or status in (401, 429):
            self._budget.server_down(now)
        elif status in (0, 502, 503, 504):
            self._losses += 1
            if self._losses >= _LOSSES_WHEN_DOWN:
                self._budget.server_down(now)
        else:
            self._server_answered()
        # Races for an object are routine, and the controller's to judge. A patch's wrong UID is a 422.
        if status not in (404, 409) and not (status == 422 and "metadata.uid" in str(error)):
            verb = _VERBS[type(request)]
            fields = about(request.target) | {"reason": "RequestFailed", "verb": verb, "status": status}
            self._warnings.warn(f"{verb} {status}", f"cannot {verb} {request.target}: {error}", **fields)
        refused = isinstance(error, NotSentError) or (300 <= status < 500 and status != 408)
        message = error.message if isinstance(error, StatusError) else str(error)
        return Outcome(request, Result.REFUSED if refused else Result.UNKNOWN, status, message)

    def _server_answered(self) -> None:
        self._losses = 0
        self._budget.server_up()


class _BadNameError(ValueError):
    pass


def _uid_is_ignored(request: Request) -> bool:
    """A custom resource's subresource checks only the version. Every custom group has a dot in its name."""
    if not (isinstance(request, Patch) and request.subresource):
        return False
    target = request.target
    return bool(target.uid) and not target.resource_version and "." in target.kind.api_version


def _render(request: Request, target: Ref) -> tuple[str, str, Json | None]:
    guard = {}
    if target.uid:
        guard["uid"] = target.uid
    if target.resource_version:
        guard["resourceVersion"] = target.resource_version
    match request:
        case Bind():
            metadata = {"name": target.name, "annotations": request.annotations, **guard}
            node = {"kind": "Node", "name": request.node}
            binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": node}
            return "POST", _path(target, "binding"), binding
        case Create():
            body = with_metadata(request.body, name=target.name, namespace=target.namespace)
            body |= {"apiVersion": target.kind.api_version, "kind": target.kind.name}
            return "POST", target.kind.path(target.namespace and _segment(target.namespace)), body
        case Patch():
            body = with_metadata(request.body, **guard) if guard else request.body
            return "PATCH", _path(target, request.subresource), body
        case Delete():
            # Left to the server's default, deleting a Job would orphan its pods.
            options: Json = {"preconditions": guard, "propagationPolicy": "Background"}
            if request.grace_seconds is not None:
                options["gracePeriodSeconds"] = request.grace_seconds
            return "DELETE", _path(target), options
        case Read():
            return "GET", _path(target), None


def _path(target: Ref, subresource: str = "") -> str:
    namespace = target.namespace and _segment(target.namespace)
    return target.kind.path(namespace, _segment(target.name), subresource)


def _segment(name: str) -> str:
    """Names may come from users' labels, and must never address another object or a whole collection."""
    if _PLAIN_NAME(name):
        return name
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise _BadNameError(f"{name!r} cannot be the name of an object")
    return quote(name, safe="")
