"""The whole state in one document, in the layout of YuniKorn's `/debug/fullstatedump`."""

import logging
import platform
from collections.abc import Callable, Iterator
from importlib.metadata import version

from moorage.model.commands import Json
from moorage.model.quantity import format_amount
from moorage.scheduler.books import Books
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.nodes import NodeFacts
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.writes import timestamp
from moorage.web.config import Layouts, config_view, layouts, placement_rules
from moorage.web.history import count_history
from moorage.web.slices import Members, at_once
from moorage.web.usage import usage
from moorage.web.views import PARTITION, Views, some

_VERSION = version("moorage")


def state_dump(scheduler: Scheduler, views: Views, now: float) -> Json:
    """Return the dump as of one instant."""
    dump: Json = at_once(sliced_dump(scheduler, views, lambda: now))
    return dump


def sliced_dump(
    scheduler: Scheduler, views: Views, clock: Callable[[], float], file: Layouts | None = None
) -> Members:
    """`file` is the queue file in force, if the caller has it laid out."""
    return Members(_parts(scheduler, views, clock, file))


def _parts(
    scheduler: Scheduler, views: Views, clock: Callable[[], float], file: Layouts | None
) -> Iterator[tuple[str, object]]:
    """Each part is read when its turn comes. The totals follow the allocations as closely as they can."""
    books, config = scheduler.books, scheduler.books.config
    yield "timestamp", int(clock() * 10**9)
    yield "partitions", [views.partition(clock())]
    yield "applications", (views.application(record, clock()) for record in views.all_records())
    yield from some(appHistory=count_history(scheduler.timeline, "applications", clock())).items()
    yield "nodes", iter([{"partitionName": PARTITION, "nodesInfo": views.nodes()}])
    yield "clusterInfo", [cluster_info(books, views.started)]
    yield from some(containerHistory=count_history(scheduler.timeline, "containers", clock())).items()
    yield "queues", [views.queue(books.queues.root, subtree=True, partition=PARTITION)]
    # Not the text as written, whose comments may hold anything.
    text = (file or layouts(config.text)).yaml if config else ""
    usages = {"users": usage(books, "user"), "groups": usage(books, "group")}
    serving = {"schedulerNames": list(scheduler.names), "dryRun": books.dry_run}
    yield "moorage", usages | serving | {"queueFile": text, "reservations": views.reservations()}
    yield "rmDiagnostics", {"cache": Members(_cache(scheduler))}
    level = logging.getLevelName(logging.getLogger("moorage").getEffectiveLevel())
    yield "logLevel", level.lower().replace("warning", "warn")
    yield "config", config_view(config, file.json if file else None)
    yield "placementRules", [{"partition": PARTITION, "rules": placement_rules(books.queues.partition)}]
    streams = [
        {"Name": follower.host, "CreatedAt": timestamp(follower.since)}
        for follower in scheduler.cycle.log.followers
    ]
    yield from some(eventStreams=streams).items()


def cluster_info(books: Books, started: float) -> Json:
    build = {
        "arch": {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine()),
        "buildVersion": _VERSION,
        "pythonVersion": platform.python_version(),
        "rmId": books.settings.cluster_id,
    }
    return {
        "startTime": int(started * 10**9),
        "rmBuildInformation": [build],
        "partition": PARTITION,
        "clusterName": "kubernetes",
    }


def _cache(scheduler: Scheduler) -> Iterator[tuple[str, object]]:
    """The objects as the scheduler keeps them, which is without containers, commands or environment."""
    books, classes = scheduler.books, dict(scheduler.priority_classes)
    nodes, pods = list(books.nodes.facts.values()), [task.pod for task in books.tasks.values()]
    assigned = sum(1 for pod in pods if pod.node)
    yield (
        "statistics",
        {"nodes": len(nodes), "pods": len(pods), "podsAssigned": assigned, "priorityClasses": len(classes)},
    )
    yield "nodes", Members((node.name, _cached_node(node)) for node in nodes)
    yield "pods", Members((f"{pod.namespace}/{pod.name}", _cached_pod(pod)) for pod in pods)
    yield "priorityClasses", {name: _cached_class(name, *facts) for name, facts in classes.items()}
    states = ((f"{pod.namespace}/{pod.name}", some(assignedNode=pod.node, uid=pod.uid)) for pod in pods)
    yield "schedulingState", Members(states)


def _cached_node(node: NodeFacts) -> Json:
    allocatable = {
        "cpu" if name == "vcore" else name: format_amount(name, amount)
        for name, amount in node.capacity.items()
    }
    return some(
        name=node.name,
        labels=node.labels,
        allocatable=allocatable,
        taints=node.taints,
        unschedulable=node.cordoned,
    )


def _cached_class(name: str, value: int, policy: str, default: bool) -> Json:
    return {"name": name, "value": value} | some(preemptionPolicy=policy, globalDefault=default)


def _cached_pod(pod: PodFacts) -> Json:
    return {"priority": pod.priority} | some(
        namespace=pod.namespace,
        name=pod.name,
        uid=pod.uid,
        creationTimestamp=timestamp(pod.created),
        labels=dict(pod.labels),
        nodeName=pod.node,
    )
