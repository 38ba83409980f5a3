"""Stamps: who pays for a pod, written onto it in the same write that binds it.

These annotations are a stored format. A later release must go on reading them.
"""

from functools import lru_cache

from msgspec import Struct

from moorage.model.sharing import shared
from moorage.scheduler.config.names import MAX_DEPTH, name_problem
from moorage.scheduler.config.schema import ROOT

QUEUE = "moorage.io/queue"
APPLICATION = "moorage.io/application"
USER = "moorage.io/user"
GROUP = "moorage.io/group"
CONFIGURED_QUEUE = "moorage.io/configured-queue"
KEYS = (QUEUE, APPLICATION, USER, GROUP, CONFIGURED_QUEUE)


class Stamp(Struct, frozen=True, gc=False, cache_hash=True, order=True):
    queue: str
    # `namespace/id`.
    app: str
    user: str
    # The one group whose limits apply, if any did.
    group: str
    # The deepest queue on the path that was in the queue file. It tells a removed queue from a dynamic one.
    configured_queue: str

    def annotations(self) -> dict[str, str]:
        """Every key is written, so nothing that a user put on the unbound pod survives."""
        return {
            QUEUE: self.queue,
            APPLICATION: self.app.partition("/")[2],
            USER: self.user,
            GROUP: self.group,
            CONFIGURED_QUEUE: self.configured_queue,
        }


@lru_cache(maxsize=4096)
def lineage(path: str) -> tuple[str, ...]:
    """Return a queue's path and its ancestors', the root last."""
    parent = path.rpartition(".")[0]
    return (path, *lineage(parent)) if parent else (path,)


def read_stamp(namespace: str, annotations: dict[str, str], app_id: str, user: str) -> Stamp | None:
    """Return the pod's stamp, or None if it names no possible queue. The pod's own id and user fill gaps."""
    queue = annotations.get(QUEUE)
    if queue is None:
        return None
    return _shared_stamp(
        queue,
        f"{namespace}/{annotations.get(APPLICATION) or app_id}",
        annotations.get(USER) or user,
        annotations.get(GROUP, ""),
        annotations.get(CONFIGURED_QUEUE, queue),
    )


@lru_cache(maxsize=16384)
def _shared_stamp(queue: str, app: str, user: str, group: str, configured_queue: str) -> Stamp | None:
    queue = queue.lower()
    if not _is_possible(queue):
        return None
    configured = configured_queue if configured_queue in lineage(queue) else queue
    return Stamp(shared(queue), app, shared(user), shared(group), shared(configured))


@lru_cache(maxsize=4096)
def _is_possible(queue: str) -> bool:
    names = queue.split(".")
    return names[0] == ROOT and len(names) <= MAX_DEPTH and not any(map(name_problem, names))
