"""Who goes first. Each function gives a rank; the lowest wins, and no two ranks are equal."""

from typing import Any

from moorage.scheduler.applications import Home
from moorage.scheduler.queues import Queue
from moorage.scheduler.resources import Amounts

Rank = tuple[Any, ...]


def queue_rank(queue: Queue, used: Amounts, pending: Amounts, capacity: Amounts) -> Rank:
    """Among siblings: higher priority, then lower share, then more pending."""
    assert queue.parent is not None
    priority, share = -(queue.priority or 0), queue_share(queue, used, capacity)
    first, second = (
        (priority, share) if queue.parent.config.properties.sort_by_priority else (share, priority)
    )
    return first, second, -pending.get("vcore", 0), -pending.get("memory", 0), queue.path


def queue_share(queue: Queue, used: Amounts, capacity: Amounts) -> float:
    """Return the largest part that the queue uses of its guarantee, else its nearest maximum, else all."""
    yardstick, share = queue.yardstick, 0.0
    for resource, amount in used.items():
        whole = yardstick[resource] if resource in yardstick else capacity.get(resource)
        # What no node offers yet would make every queue that waits for it look full.
        if whole is None:
            continue
        part = amount / whole if whole else 1.0
        if part > share:
            share = part
    return share


def app_rank(home: Home, used: Amounts) -> Rank:
    """Within a leaf: higher priority, then the earlier submitted (`fifo`) or the lower usage (`fair`)."""
    config = home.queue.config
    priority = -(home.priority or 0)
    usage: tuple[float, ...] = ()
    if config.properties.sort_policy == "fair":
        guaranteed = config.quota.guaranteed
        usage = tuple(sorted((n / (guaranteed.get(name) or 1) for name, n in used.items()), reverse=True))
    # Every policy's ranks have one form, so that old and new ones can be compared during a reload.
    if config.properties.sort_by_priority:
        return priority, usage, home.submitted, 0, home.stamp.app
    if config.properties.sort_policy == "fair":
        return 0, usage, priority, home.submitted, home.stamp.app
    return 0, usage, home.submitted, priority, home.stamp.app
