"""What every process adds to the HTTP server, whichever components it runs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from aiohttp import web
from msgspec.structs import replace
from prometheus_client import CollectorRegistry

from moorage.model.explanations import Explanation, Finding, Subject, Topic
from moorage.model.syntax import is_dns_label, is_dns_name
from moorage.model.words import listed
from moorage.web.explain.inquiry import Inquiry
from moorage.web.replies import ReplyError, json_reply
from moorage.web.server import Face
from moorage.web.statuses import spark
from moorage.web.statuses.lists import Lists
from moorage.web.statuses.source import Statuses

if TYPE_CHECKING:
    from moorage.scheduler.controller import Scheduler

MAX_NAME_LENGTH = 1024
# Each question makes requests of the API server, which must not be flooded on a caller's behalf.
_AT_ONCE = 4
_MAX_WAITING = 64

Lookup = Callable[[str], Awaitable[Explanation | None]]


def face_of(
    statuses: Statuses, scheduler: "Scheduler | None" = None, clock: Callable[[], float] = time.time
) -> Face:
    route = web.get("/moorage/v1/explain/{namespace}/{name:[^/]+}", _Route(statuses, scheduler, clock).handle)
    return Face(lambda: True, CollectorRegistry(), [route, *Lists(statuses, clock).routes()])


class _Route:
    def __init__(self, statuses: Statuses, scheduler: "Scheduler | None", clock: Callable[[], float]) -> None:
        self._statuses = statuses
        self._clock = clock
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._waiting = 0
        self._placing = None
        if scheduler is not None:
            # A process without the scheduler does not load it.
            from moorage.web.explain.placing import Placing

            self._placing = Placing(scheduler, clock)

    async def handle(self, request: web.Request) -> web.Response:
        namespace, name, kind = _question(request)
        if self._waiting >= _MAX_WAITING:
            raise ReplyError(429, "Too many explanations are being asked for; try again shortly")
        self._waiting += 1
        try:
            async with self._turns:
                inquiry = Inquiry(self._statuses, self._placing, namespace, self._clock())
                answer = await _answer(inquiry, name, kind)
        finally:
            self._waiting -= 1
        if answer is not None:
            return json_reply(answer)
        problems = inquiry.reading.problems
        if problems and (kind or "Pod" in problems):
            raise ReplyError(503, ". ".join(problems.values()))
        what = kind or "pod, application, Workload, job or Spark resource"
        raise ReplyError(
            404, ". ".join([f"Namespace {namespace} has no {what} named {name}", *problems.values()])
        )


def _question(request: web.Request) -> tuple[str, str, Subject | None]:
    namespace, name = request.match_info["namespace"], request.match_info["name"]
    try:
        kind = Subject(asked.lower()) if (asked := request.query.get("kind")) else None
    except ValueError:
        raise ReplyError(400, f"kind must be one of: {', '.join(Subject)}") from None
    if not is_dns_label(namespace):
        raise ReplyError(400, "A namespace has up to 63 of a-z, 0-9 and '-'")
    if len(name) > MAX_NAME_LENGTH:
        raise ReplyError(400, f"A name has at most {MAX_NAME_LENGTH} characters")
    # An annotation can make any text an application's id.
    if kind not in (None, Subject.APPLICATION) and not is_dns_name(name):
        raise ReplyError(400, f"The name of a {kind} has up to 253 of a-z, 0-9, '-' and '.'")
    return namespace, name, kind


async def _answer(inquiry: Inquiry, name: str, kind: Subject | None) -> Explanation | None:
    # Of several with one name, the first is explained. Each leads on to those after it.
    direct: dict[Subject, Lookup] = {
        Subject.POD: inquiry.pod,
        Subject.SPARK_APPLICATION: partial(inquiry.spark, spark.APPLICATION),
        Subject.SPARK_CLUSTER: partial(inquiry.spark, spark.CLUSTER),
        Subject.WORKLOAD: inquiry.workload,
        Subject.APPLICATION: inquiry.application,
    }
    # These search, so they come last.
    searches: dict[Subject, Lookup] = {
        Subject.JOB: inquiry.job,
        Subject.APPLICATION: inquiry.application_by_pods,
    }
    answers = await asyncio.gather(*(find(name) for each, find in direct.items() if kind in (None, each)))
    if found := [each for each in answers if each is not None]:
        return _among(found)
    for each, search in searches.items():
        if kind in (None, each) and (answer := await search(name)):
            return answer
    return None


def _among(found: list[Explanation]) -> Explanation:
    first, *others = found
    if not others:
        return first
    kinds = [each.kind.lower() for each in others]
    text = f"The name is also that of another object; to see it, give the kind {listed(kinds)}"
    return replace(first, findings=(*first.findings, Finding(Topic.STATUS, text, (), {"otherKinds": kinds})))
