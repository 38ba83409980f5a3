"""What a scheduler says its books are, read from YuniKorn's REST layout."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct
from prometheus_client.core import Metric

from moorage.lab.oracles.objects import Amounts
from moorage.lab.oracles.quotas import Holder
from moorage.model.commands import Json

_ENDED = ("Completed", "Failed", "Rejected", "Expired")


class Entry(Struct, frozen=True):
    """An allocation or a request."""

    uid: str
    namespace: str
    name: str
    resources: Amounts
    node: str = ""
    # The application that it belongs to, if that is known.
    app: str = ""
    queue: str = ""
    user: str = ""
    in_flight: bool = False
    orphan: bool = False

    def __str__(self) -> str:
        return f"Pod {self.namespace}/{self.name}"


class QueueReport(Struct, frozen=True):
    allocated: Amounts
    pending: Amounts
    max: Amounts
    # Whether pods can start in it.
    open: bool


class NodeReport(Struct, frozen=True):
    allocated: Amounts
    occupied: Amounts
    allocations: list[Entry]
    foreign: list[Entry]


class Reported:
    def __init__(
        self,
        dump: Json,
        users: list[Json] | None = None,
        groups: list[Json] | None = None,
        metrics: Iterable[Metric] | None = None,
    ) -> None:
        """Take `/debug/fullstatedump` and, where they could be had, the two usage lists and the metrics.

        Moorage's dump has a `moorage` key, which holds the usage lists too.
        """
        extras = dump.get("moorage")
        # Only Moorage tells binds in flight from allocations, and lists orphans.
        self.is_moorage = extras is not None
        self.queue_file: str = (extras or {}).get("queueFile", "")
        self.nanoseconds: int = dump.get("timestamp", 0)
        self.allocations: list[Entry] = []
        self.requests: list[Entry] = []
        # The queue of each application id, the newest of that id last.
        self.app_queues: dict[tuple[str, str], str] = {}
        apps = sorted(dump.get("applications") or (), key=lambda each: each.get("submissionTime", 0))
        by_id = {app["applicationID"]: app for app in apps}
        for app in apps:
            # YuniKorn takes an application out of its queue when it ends, whatever it still lists.
            if self.is_moorage or app.get("applicationState") not in _ENDED:
                self.allocations += [_entry(each, app) for each in app.get("allocations") or ()]
                self.requests += [_entry(each, app) for each in app.get("requests") or ()]
            if app.get("queueName") and app.get("applicationState") != "Rejected":
                self.app_queues[app.get("namespace", ""), app["applicationID"]] = app["queueName"].lower()
        self.nodes = {
            node["nodeID"]: NodeReport(
                _amounts(node, "allocated"),
                _amounts(node, "occupied"),
                [_entry(e, by_id.get(e.get("applicationId"), {})) for e in node.get("allocations") or ()],
                [_entry(each, {}) for each in node.get("foreignAllocations") or ()],
            )
            for partition in dump.get("nodes") or ()
            for node in partition.get("nodesInfo") or ()
        }
        # A pod does not say which partition has it, so queues of one path count as one.
        self.queues: dict[str, QueueReport] = {}
        for root in sorted(dump["queues"], key=lambda each: each.get("partition") != "default"):
            for queue in _tree(root):
                is_open = bool(queue.get("isLeaf")) and queue.get("status") == "Active"
                empty = QueueReport(Counter(), Counter(), Counter(queue.get("maxResource") or {}), is_open)
                report = self.queues.setdefault(queue["queuename"].lower(), empty)
                report.allocated.update(_amounts(queue, "allocatedResource"))
                report.pending.update(_amounts(queue, "pendingResource"))
        users = (extras or {}).get("users") if users is None else users
        groups = (extras or {}).get("groups") if groups is None else groups
        self.users = _usage("user", users)
        self.groups = _usage("group", groups)
        # The group that each user's applications are charged to.
        self.app_groups: dict[tuple[str, str], str] = {
            (each["userName"], app): group
            for each in users or ()
            for app, group in (each.get("groups") or {}).items()
        }
        # By queue, state and resource.
        self.metrics: dict[tuple[str, str, str], float] | None = None
        if metrics is not None:
            self.metrics = {
                (sample.labels["queue"], sample.labels["state"], sample.labels["resource"]): sample.value
                for family in metrics
                if family.name == "yunikorn_queue_resource"
                for sample in family.samples
            }

    def books(self) -> dict[str, object]:
        """Return all that must survive a restart, under the names of the objects it concerns."""
        facts: dict[str, object] = {f"Queue {path}": queue for path, queue in self.queues.items()}
        facts |= {f"Node {name}": (node.allocated, node.occupied) for name, node in self.nodes.items()}
        facts |= {
            str(holder): used for each in (self.users, self.groups) for holder, used in (each or {}).items()
        }
        return facts | {str(entry): entry for entry in self.allocations + self.requests}


def _amounts(holder: Json, key: str) -> Amounts:
    """Negative amounts are kept, since they are findings."""
    return Counter({name: amount for name, amount in (holder.get(key) or {}).items() if amount})


def _entry(entry: Json, app: Json) -> Entry:
    tags = entry.get("allocationTags") or {}
    return Entry(
        entry["allocationKey"],
        tags.get("kubernetes.io/meta/namespace", "?"),
        tags.get("kubernetes.io/meta/podName") or entry["allocationKey"],
        _amounts(entry, "resource"),
        entry.get("nodeId", ""),
        app.get("applicationID", ""),
        app.get("queueName", "").lower(),
        app.get("user", ""),
        entry.get("inFlight", False),
        entry.get("orphan", False),
    )


def _tree(node: Json) -> Iterator[Json]:
    yield node
    for child in node.get("children") or ():
        yield from _tree(child)


def _usage(kind: str, listed: list[Json] | None) -> dict[Holder, Amounts] | None:
    if listed is None:
        return None
    return {
        Holder(kind, each[f"{kind}Name"], usage["queuePath"].lower()): used
        for each in listed
        if each.get("queues")
        for usage in _tree(each["queues"])
        if (used := _amounts(usage, "resourceUsage"))
    }
