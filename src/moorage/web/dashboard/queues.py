"""The queue tree, as rows in the order of a walk from the root."""

from moorage.model.commands import Json
from moorage.scheduler.accounts import Account
from moorage.scheduler.books import Books
from moorage.scheduler.queues import Queue
from moorage.scheduler.resources import Amounts
from moorage.web.asides import set_aside
from moorage.web.dashboard.lists import Query, by_resource, choice, required, resources_of, those
from moorage.web.paging import page
from moorage.web.replies import ReplyError


class Queues:
    def __init__(self, books: Books) -> None:
        self._books = books

    async def page(self, query: Query) -> Json:
        """Each of the paths in `folded` hides the queues below it."""
        books, folded = self._books, set(query.get("folded", "").split(","))
        leaves = choice(query, "show", ("all", "leaves")) == "leaves"

        def is_shown(queue: Queue) -> bool:
            hidden = any(above.path in folded for above in queue.lineage[1:])
            return not hidden and not (leaves and queue.config.is_parent)

        found = await page(
            query,
            await those(books.queues.by_path.values(), is_shown),
            text=lambda queue: queue.path,
            sorts={
                "name": lambda queue: queue.path.split("."),
                "applications": lambda queue: len(self._account(queue).running),
                **by_resource(books, "used", lambda queue: self._account(queue).used),
                **by_resource(books, "pending", lambda queue: self._account(queue).pending),
            },
            view=self._row,
        )
        return found | {"resources": resources_of(books)}

    async def one(self, query: Query) -> Json:
        queue = self._books.queues.by_path.get(required(query, "name").lower())
        if queue is None:
            raise ReplyError(404, "Queue not found")
        config = queue.config
        return self._row(queue) | {
            "sortPolicy": "fair" if config.is_parent else config.properties.sort_policy,
            "preemptionPolicy": config.properties.preemption_policy,
            "properties": config.properties.text,
        }

    def _account(self, queue: Queue) -> Account:
        return self._books.ledger.account(queue.key)

    def _row(self, queue: Queue) -> Json:
        account, quota = self._account(queue), queue.config.quota
        return {
            "name": queue.path,
            "children": len(queue.children),
            "configured": queue.configured,
            "draining": queue.draining,
            "applications": len(account.running),
            "maxApplications": quota.max_applications,
            "used": dict(account.used),
            "held": set_aside(account),
            "pending": dict(account.pending),
            "guaranteed": quota.guaranteed,
            "max": quota.max if queue.parent else dict(self._books.nodes.capacity),
            "ceiling": self._ceiling(queue),
        }

    def _ceiling(self, queue: Queue) -> Amounts:
        """Return the lowest of the maxima from here to the root, and of the nodes' capacity."""
        ceiling = dict(self._books.nodes.capacity)
        for level in queue.lineage:
            for resource, amount in level.config.quota.max.items():
                ceiling[resource] = min(amount, ceiling.get(resource, amount))
        return ceiling
