"""YuniKorn's REST routes for all but events, history and metrics."""

from collections.abc import Callable, Iterator
from functools import partial

from aiohttp import web

from moorage.scheduler.config.names import group_problem, name_problem, user_problem
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.history import AppRecord
from moorage.scheduler.queues import Queue
from moorage.web.config import placement_rules
from moorage.web.healthcheck import health_report
from moorage.web.queuefiles import QueueFiles
from moorage.web.replies import ReplyError, json_reply, json_stream, require_caught_up, text_reply
from moorage.web.stacks import stacks
from moorage.web.statedump import cluster_info, sliced_dump
from moorage.web.usage import HolderKind, usage
from moorage.web.utilization import node_utilizations
from moorage.web.views import ACTIVE_STATES, PARTITION, Views

_P = "/ws/v1/partition/{partition}"
# An annotation can make any text an id, and the default pattern leaves out braces.
_ID = "{id:[^/]+}"


class Rest:
    def __init__(self, scheduler: Scheduler, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._scheduler = scheduler
        self._books = scheduler.books
        self._views = Views(scheduler, self._clock())
        self._files = QueueFiles(self._books)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/ws/v1/clusters", self._clusters),
            web.get("/ws/v1/partitions", self._partitions),
            web.get("/ws/v1/config", self._config),
            web.post("/ws/v1/validate-conf", self._files.validate),
            web.get(_P + "/placementrules", self._placement_rules),
            web.get(_P + "/queues", self._queues),
            web.get(_P + "/queue/{queue}", self._queue),
            web.get(_P + "/nodes", self._nodes),
            web.get(_P + "/node/{node}", self._node),
            web.get(_P + "/applications/{state}", self._applications),
            web.get(_P + "/queue/{queue}/applications", self._applications),
            web.get(_P + "/queue/{queue}/applications/{state}", self._applications),
            web.get(_P + "/application/" + _ID, self._application),
            web.get(_P + "/queue/{queue}/application/" + _ID, self._application),
            web.get(_P + "/usage/users", partial(self._usages, "user")),
            web.get(_P + "/usage/user/" + _ID, partial(self._usage, "user")),
            web.get(_P + "/usage/groups", partial(self._usages, "group")),
            web.get(_P + "/usage/group/" + _ID, partial(self._usage, "group")),
            web.get("/ws/v1/scheduler/node-utilizations", self._node_utilizations),
            web.get("/ws/v1/scheduler/healthcheck", self._health),
            web.get("/debug/fullstatedump", self._dump),
            web.get("/debug/stack", _stacks),
            web.get("/ws/v1/fullstatedump", _moved_to_debug),
            web.get("/ws/v1/stack", _moved_to_debug),
        ]

    async def _clusters(self, request: web.Request) -> web.Response:
        self._check(request)
        return json_reply([cluster_info(self._books, self._views.started)])

    async def _config(self, request: web.Request) -> web.Response:
        self._check(request)
        return await self._files.in_force(request)

    async def _placement_rules(self, request: web.Request) -> web.Response:
        self._check(request)
        return json_reply(placement_rules(self._books.queues.partition))

    async def _partitions(self, request: web.Request) -> web.Response:
        self._check(request)
        return json_reply([self._views.partition(self._clock())])

    async def _queues(self, request: web.Request) -> web.Response:
        self._check(request)
        return json_reply(self._views.queue(self._books.queues.root, subtree=True, partition=PARTITION))

    async def _queue(self, request: web.Request) -> web.Response:
        self._check(request)
        return json_reply(self._views.queue(self._find_queue(request), subtree="subtree" in request.query))

    async def _nodes(self, request: web.Request) -> web.StreamResponse:
        self._check(request)
        return await json_stream(request, self._views.nodes())

    async def _node(self, request: web.Request) -> web.Response:
        self._check(request)
        name = request.match_info["node"]
        if name not in self._books.nodes.facts:
            raise ReplyError(404, "Node not found")
        return json_reply(self._views.node(name))

    async def _applications(self, request: web.Request) -> web.StreamResponse:
        self._check(request)
        state, status = request.match_info.get("state", "active").lower(), request.query.get("status", "")
        states = ("active",) if "queue" in request.match_info else ("active", "rejected", "completed")
        if state not in states:
            raise ReplyError(400, f"The application state must be one of: {', '.join(states)}")
        if state == "active" and status.lower() not in ("", *ACTIVE_STATES):
            raise ReplyError(400, f"The status must be one of: {', '.join(ACTIVE_STATES)}")
        records = list(self._records(request, state))
        if state == "active" and status:
            records = [record for record in records if record.state.lower() == status.lower()]
        return await json_stream(request, (self._views.application(each, self._clock()) for each in records))

    async def _application(self, request: web.Request) -> web.StreamResponse:
        self._check(request)
        wanted = request.match_info["id"]
        found = [each for each in self._records(request, "active") if each.key.partition("/")[2] == wanted]
        if not found:
            raise ReplyError(404, "Application not found")
        if len(found) > 1:
            raise ReplyError(409, "Several namespaces have an application with this id; add ?namespace=")
        return await json_stream(request, self._views.application(found[0], self._clock()))

    async def _usages(self, kind: HolderKind, request: web.Request) -> web.StreamResponse:
        # YuniKorn keeps usage across partitions, so any partition's name will do.
        require_caught_up(self._scheduler.caught_up)
        return await json_stream(request, usage(self._books, kind))

    async def _usage(self, kind: HolderKind, request: web.Request) -> web.Response:
        require_caught_up(self._scheduler.caught_up)
        name = request.match_info["id"]
        if found := next(usage(self._books, kind, name), None):
            return json_reply(found)
        if problem := (user_problem if kind == "user" else group_problem)(name):
            raise ReplyError(400, f"Invalid {kind} name: {problem}")
        raise ReplyError(404, f"{kind.title()} not found")

    async def _node_utilizations(self, request: web.Request) -> web.Response:
        self._check(request)
        return json_reply([await node_utilizations(self._books)])

    async def _health(self, request: web.Request) -> web.Response:
        last = self._scheduler.health.last
        if last is None:
            raise ReplyError(404, "No health check has run yet")
        return json_reply(await health_report(self._scheduler, last))

    async def _dump(self, request: web.Request) -> web.StreamResponse:
        self._check(request)
        file = await self._files.laid_out()
        return await json_stream(request, sliced_dump(self._scheduler, self._views, self._clock, file))

    def _records(self, request: web.Request, state: str) -> Iterator[AppRecord]:
        queue = self._find_queue(request).path if "queue" in request.match_info else None
        namespace = request.query.get("namespace")
        for record in self._views.records(state, self._clock()):
            if queue in (None, record.queue) and namespace in (None, record.key.partition("/")[0]):
                yield record

    def _check(self, request: web.Request) -> None:
        require_caught_up(self._scheduler.caught_up)
        if request.match_info.get("partition", PARTITION).lower() != PARTITION:
            raise ReplyError(404, "Partition not found")

    def _find_queue(self, request: web.Request) -> Queue:
        path = request.match_info["queue"].lower()
        if problem := next(filter(None, map(name_problem, path.split("."))), None):
            raise ReplyError(400, f"Invalid queue name: {problem}")
        if path not in self._books.queues.by_path:
            raise ReplyError(404, "Queue not found")
        return self._books.queues.by_path[path]


async def _stacks(request: web.Request) -> web.Response:
    return text_reply(stacks())


async def _moved_to_debug(request: web.Request) -> web.Response:
    location = request.path.replace("/ws/v1/", "/debug/")
    return web.Response(status=301, headers={"Location": location, "Access-Control-Allow-Origin": "*"})
