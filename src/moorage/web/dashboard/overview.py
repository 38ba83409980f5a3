"""The cluster at a glance: capacity, counts, and the state of the books."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import asdict

from moorage.model.commands import Json
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.resources import Amounts, adjust
from moorage.web.asides import set_aside
from moorage.web.dashboard.applications import Applications
from moorage.web.dashboard.lists import Query
from moorage.web.dashboard.nodes import Nodes
from moorage.web.slices import in_slices


class Overview:
    def __init__(self, scheduler: Scheduler, nodes: Nodes, applications: Applications) -> None:
        self._scheduler = scheduler
        self._books = scheduler.books
        self._nodes = nodes
        self._applications = applications

    async def read(self, query: Query) -> Json:
        books, foreign = self._books, Amounts()
        nodes = Counter[str](dict.fromkeys(("total", "cordoned", "overfull"), 0))
        async for taken in in_slices(self._survey(foreign)):
            nodes.update(flag for flags in taken for flag in flags if flag in nodes)
        records = list(self._scheduler.cycle.history.live.values())
        waiting = [
            pods async for taken in in_slices(map(self._applications.waiting_pods, records)) for pods in taken
        ]
        rivals = self._scheduler.rivals
        root = books.ledger.account(books.queues.root.key)
        return {
            "capacity": dict(books.nodes.capacity),
            "used": dict(root.used),
            "held": set_aside(root),
            "pending": dict(root.pending),
            "foreign": foreign,
            "nodes": nodes,
            "queues": len(books.queues.by_path),
            "applications": {"active": len(records), "waiting": sum(map(bool, waiting))},
            "waitingPods": sum(waiting),
            "books": self._state_of_the_books(),
            "rival": rivals.last and {"binds": rivals.count, **asdict(rivals.last)},
        }

    def _survey(self, foreign: Amounts) -> Iterator[list[str]]:
        """Yield each node's flags, and add up what other schedulers' pods take."""
        for node in list(self._books.nodes.facts.values()):
            adjust(foreign, self._books.ledger.node(node.name).foreign.items(), 1)
            yield ["total", *self._nodes.flags(node)]

    def _state_of_the_books(self) -> Json:
        health = self._scheduler.health
        return {
            "entries": len(self._books.ledger.charges),
            "checkSeconds": self._books.settings.health_check_seconds,
            "lastCheck": health.last and {"time": health.last.time, "differences": health.last.differences},
            "checks": health.checks,
            "rebuilds": health.drifts,
            "configured": self._books.config is not None,
            "configProblem": self._scheduler.source.problem,
        }
