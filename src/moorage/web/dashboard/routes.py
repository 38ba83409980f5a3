"""The routes that show the scheduler's books to the dashboard."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from moorage.model.commands import Json
from moorage.scheduler.controller import Scheduler
from moorage.web.dashboard.applications import Applications
from moorage.web.dashboard.holders import Holders
from moorage.web.dashboard.lists import Query
from moorage.web.dashboard.nodes import Nodes
from moorage.web.dashboard.overview import Overview
from moorage.web.dashboard.pods import Pods
from moorage.web.dashboard.queues import Queues
from moorage.web.dashboard.site import OVERVIEW
from moorage.web.replies import ReplyError, json_stream


def dashboard_routes(scheduler: Scheduler, clock: Callable[[], float]) -> list[web.RouteDef]:
    def route(path: str, read: Callable[[Query], Awaitable[Json]]) -> web.RouteDef:
        async def handler(request: web.Request) -> web.StreamResponse:
            if not scheduler.caught_up:
                raise ReplyError(503, "The scheduler is still reading the cluster")
            return await json_stream(request, await read(request.query))

        return web.get(path, handler)

    books = scheduler.books
    queues, applications, nodes = Queues(books), Applications(scheduler.cycle, clock), Nodes(scheduler.cycle)
    # Names go in the query: an id can be any text, even `..`, and proxies tidy paths.
    return [
        route(OVERVIEW, Overview(scheduler, nodes, applications).read),
        route("/moorage/v1/queues", queues.page),
        route("/moorage/v1/queue", queues.one),
        route("/moorage/v1/applications", applications.page),
        route("/moorage/v1/application", applications.one),
        route("/moorage/v1/pods", Pods(books).page),
        route("/moorage/v1/nodes", nodes.page),
        route("/moorage/v1/node", nodes.one),
        route("/moorage/v1/heatmap", nodes.heat_map),
        route("/moorage/v1/users", Holders(books, "user").page),
        route("/moorage/v1/groups", Holders(books, "group").page),
    ]
