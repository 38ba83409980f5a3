"""What the scheduler adds to the HTTP server."""

import time
from collections.abc import Callable

from moorage.scheduler.controller import Scheduler
from moorage.web.dashboard.routes import dashboard_routes
from moorage.web.events import Events
from moorage.web.history import history_routes
from moorage.web.metrics import SchedulerMetrics
from moorage.web.rest import Rest
from moorage.web.server import Face


def face_of(scheduler: Scheduler, clock: Callable[[], float] = time.time) -> Face:
    routes = Rest(scheduler, clock).routes()
    routes += [*Events(scheduler, clock).routes(), *history_routes(scheduler, clock)]
    routes += dashboard_routes(scheduler, clock)
    return Face(lambda: scheduler.caught_up, SchedulerMetrics(scheduler, clock), routes, ["/ws/v1/metrics"])
