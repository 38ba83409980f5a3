"""The paged lists of ClusterQueues, Workloads and Spark resources."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from aiohttp import web

from moorage.kueue.entries import Entry
from moorage.model.commands import Json
from moorage.model.conditions import find
from moorage.model.kueue import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD, ClusterQueue, Quantity
from moorage.web.paging import page
from moorage.web.replies import ReplyError, json_reply
from moorage.web.slices import in_slices
from moorage.web.statuses import spark
from moorage.web.statuses.feeds import Feed
from moorage.web.statuses.kueue import STATES, UNSEEN, amounts, headline, owner_of, requests_of, state_of
from moorage.web.statuses.source import Statuses

T = TypeVar("T")


class Lists:
    def __init__(self, statuses: Statuses, clock: Callable[[], float]) -> None:
        self._statuses = statuses
        self._shadow = statuses.kueue
        self._clock = clock

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/moorage/v1/clusterqueues", self._cluster_queues),
            web.get("/moorage/v1/workloads", self._workloads),
            web.get("/moorage/v1/spark", self._spark),
        ]

    async def _cluster_queues(self, request: web.Request) -> web.Response:
        feeds = await self._statuses.consult(CLUSTER_QUEUE)
        fields: dict[str, Callable[[ClusterQueue], Any]] = {
            "name": lambda each: each.metadata.name,
            "cohort": lambda each: each.spec.cohort_name,
            "status": lambda each: _health(each)[0],
            "pending": lambda each: each.status.pending_workloads or 0,
            "reserving": lambda each: each.status.reserving_workloads or 0,
            "admitted": lambda each: each.status.admitted_workloads or 0,
        }

        def more(queue: ClusterQueue) -> Json:
            _, reason, message = _health(queue)
            strategy = queue.spec.queueing_strategy
            return {
                "reason": reason,
                "message": message,
                "strategy": strategy,
                "quotas": list(_quotas(queue)),
            }

        queues = list(self._shadow.catalog.cluster_queues.values())
        return await _reply(request, feeds, queues, fields, more, ("name", "cohort", "status"))

    async def _workloads(self, request: web.Request) -> web.Response:
        if request.query.get("state", "").casefold() not in ("", *map(str.casefold, STATES)):
            raise ReplyError(400, f"state must be one of: {', '.join(STATES)}")
        workloads, _ = await self._statuses.consult(WORKLOAD, LOCAL_QUEUE)
        now = self._clock()
        fields: dict[str, Callable[[Entry], Any]] = {
            "name": lambda each: each.workload.metadata.name,
            "namespace": lambda each: each.workload.metadata.namespace,
            "queue": lambda each: each.workload.spec.queue_name,
            "clusterQueue": self._shadow.cluster_queue_of,
            "state": lambda each: state_of(each.workload),
            "priority": lambda each: each.priority,
            "owner": owner_of,
            "age": lambda each: _age(each.workload.metadata.creation_timestamp, now),
            "reason": lambda each: headline(each.workload)[0],
        }

        def more(entry: Entry) -> Json:
            return {
                "message": headline(entry.workload)[1],
                "pods": sum(each.count for each in entry.workload.spec.pod_sets),
                "requests": requests_of(entry),
            }

        searched = ("name", "namespace", "queue", "clusterQueue", "state", "owner", "reason")
        return await _reply(request, [workloads], self._shadow.entries(), fields, more, searched)

    async def _spark(self, request: web.Request) -> web.Response:
        feeds, now = await self._statuses.consult(*spark.KINDS), self._clock()
        fields: dict[str, Callable[[spark.SparkFacts], Any]] = {
            "name": lambda each: each.name,
            "namespace": lambda each: each.namespace,
            "kind": lambda each: each.kind,
            "state": lambda each: each.state.current_state_summary,
            "attempt": lambda each: each.attempt,
            "queue": lambda each: each.queue,
            "age": lambda each: _age(each.created, now),
        }

        def more(facts: spark.SparkFacts) -> Json:
            outcome = facts.outcome.current_state_summary if facts.outcome else ""
            return {"outcome": outcome, "message": facts.message}

        served = {feed.kind.name for feed in feeds if feed.served}
        resources = [each for each in self._statuses.spark.values() if each.kind in served]
        searched = ("name", "namespace", "kind", "state", "queue")
        return await _reply(request, feeds, resources, fields, more, searched)


async def _reply(
    request: web.Request,
    feeds: Sequence[Feed],
    items: list[T],
    fields: Mapping[str, Callable[[T], Any]],
    more: Callable[[T], Json],
    searched: Sequence[str],
) -> web.Response:
    """Every one of `fields` sorts. The `searched` ones are text, and each is a filter as well."""
    served = any(feed.served for feed in feeds)
    filters = [(fields[name], value.casefold()) for name in searched if (value := request.query.get(name))]
    names = [fields[name] for name in ("name", "namespace") if name in fields]

    def order(field: Callable[[T], Any]) -> Callable[[T], Any]:
        # Equal items must not change places between two looks.
        return lambda item: (field(item), *(name(item) for name in names))

    passed = (
        each if all(field(each).casefold() == value for field, value in filters) else None
        for each in (items if served else ())
    )
    found = await page(
        request.query,
        [each async for taken in in_slices(passed) for each in taken if each is not None],
        text=lambda item: " ".join(fields[name](item) for name in searched),
        sorts={name: order(field) for name, field in fields.items()},
        view=lambda item: {name: field(item) for name, field in fields.items()} | more(item),
    )
    problem = ". ".join(filter(None, (feed.problem for feed in feeds)))
    return json_reply(found | {"served": served} | ({"problem": problem} if problem else {}))


def _health(queue: ClusterQueue) -> tuple[str, str, str]:
    active = find(queue.status.conditions, "Active")
    if active is None:
        return "Unknown", "", UNSEEN
    return "Active" if active.status == "True" else "Inactive", active.reason, active.message


def _quotas(queue: ClusterQueue) -> Iterator[Json]:
    """In the order of the spec, which is the order in which flavors are tried."""
    reserved = {
        (it.name, each.name): each for it in queue.status.flavors_reservation for each in it.resources
    }
    for flavor in (flavor for group in queue.spec.resource_groups for flavor in group.flavors):
        for quota in flavor.resources:
            usage = reserved.get((flavor.name, quota.name))
            figures: dict[str, Quantity | None] = {
                "nominal": quota.nominal_quota,
                "used": (usage and usage.total) or 0,
                "borrowed": (usage and usage.borrowed) or 0,
                "borrowingLimit": quota.borrowing_limit,
                "lendingLimit": quota.lending_limit,
            }
            yield {"flavor": flavor.name, "resource": quota.name} | {
                name: None if it is None else amounts({quota.name: it}).get(quota.name)
                for name, it in figures.items()
            }


def _age(created: datetime | None, now: float) -> int:
    return max(0, int(now - created.timestamp())) if created else 0
