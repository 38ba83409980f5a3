"""The cluster's totals over time: YuniKorn's two counts, and ours with resources."""

from collections.abc import Callable
from typing import Literal

from aiohttp import web

from moorage.model.commands import Json
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.timeline import Timeline
from moorage.web.replies import json_reply, json_stream, require_caught_up
from moorage.web.views import nanoseconds


def count_history(timeline: Timeline, of: Literal["applications", "containers"], now: float) -> list[Json]:
    return [
        {"timestamp": nanoseconds(time), f"total{of.title()}": str(getattr(totals, of))}
        for time, totals in timeline.by_minute(now)
    ]


def history_routes(scheduler: Scheduler, clock: Callable[[], float]) -> list[web.RouteDef]:
    def timeline() -> Timeline:
        require_caught_up(scheduler.caught_up)
        return scheduler.timeline

    async def apps(request: web.Request) -> web.Response:
        return json_reply(count_history(timeline(), "applications", clock()))

    async def containers(request: web.Request) -> web.Response:
        return json_reply(count_history(timeline(), "containers", clock()))

    async def usage(request: web.Request) -> web.StreamResponse:
        samples = (
            {"timestamp": nanoseconds(time), **totals._asdict(), "containers": totals.containers}
            for time, totals in timeline().in_detail(clock())
        )
        return await json_stream(request, samples)

    return [
        web.get("/ws/v1/history/apps", apps),
        web.get("/ws/v1/history/containers", containers),
        web.get("/moorage/v1/history", usage),
    ]
