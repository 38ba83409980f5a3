"""The whole state in one document, in the layout of YuniKorn's `/debug/fullstatedump`."""

from moorage.model.commands import Json
from moorage.scheduler.controller import Scheduler
from moorage.web.usage import usage
from moorage.web.views import PARTITION, Views


def state_dump(scheduler: Scheduler, views: Views, now: float) -> Json:
    books = scheduler.books
    records = [each for state in ("active", "rejected", "completed") for each in views.records(state, now)]
    return {
        "timestamp": int(now * 10**9),
        "partitions": [views.partition(now)],
        "applications": [views.application(record, now) for record in records],
        "nodes": [
            {"partitionName": PARTITION, "nodesInfo": [views.node(name) for name in books.nodes.facts]}
        ],
        "queues": [views.queue(books.queues.root, subtree=True, partition=PARTITION)],
        "moorage": {"users": usage(books, "user"), "groups": usage(books, "group")},
    }
