"""What every process adds to the HTTP server, whichever components it runs."""

import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry

from moorage.web.server import Face
from moorage.web.statuses.lists import Lists
from moorage.web.statuses.source import Statuses


def face_of(statuses: Statuses, clock: Callable[[], float] = time.time) -> Face:
    return Face(lambda: True, CollectorRegistry(), Lists(statuses, clock).routes())
