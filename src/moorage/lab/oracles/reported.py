"""What a scheduler says its books are, read from YuniKorn's REST layout."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct
from prometheus_client.core import Metric

from moorage.lab.oracles.objects import SCHEDULER_NAMES, Amounts, Serving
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
    preempted: bool = False

    def __str__(self) -> str:
        return f"Pod {self.namespace}/{self.name}"


class HoldEntry(Struct, frozen=True):
    """Room for a gang's member or, if it is a promise, for a preemptor."""

    app: tuple[str, str]
    queue: str
    resources: Amounts
    node: str
    promise: bool
    group: str
    # The pod that a promise is for, unless it is for a gang.
    uid: str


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
        Holds are taken out of every total.
        """
        extras = dump.get("moorage")
        # Only Moorage tells binds in flight from allocations, and lists orphans.
        self.is_moorage = extras is not None
        names = (extras or {}).get("schedulerNames") or SCHEDULER_NAMES
        self.serving = Serving(tuple(names), (extras or {}).get("dryRun", False))
        self.queue_file: str = (extras or {}).get("queueFile", "")
        self.nanoseconds: int = dump.get("timestamp", 0)
        self.allocations: list[Entry] = []
        self.requests: list[Entry] = []
        self.holds: list[HoldEntry] = []
        self.reservations: list[Json] = (extras or {}).get("reservations") or []
        self.gangs: dict[tuple[str, str], Json] = {}
        # What each queue and node says is held.
        self.held: dict[Holder, Amounts] = {}
        # The queue of each application id, the newest of that id last.
        self.app_queues: dict[tuple[str, str], str] = {}
        apps = sorted(dump.get("applications") or (), key=lambda each: each.get("submissionTime", 0))
        by_id = {app["applicationID"]: app for app in apps}
        for app in apps:
            # YuniKorn takes an application out of its queue when it ends, whatever it still lists.
            if self.is_moorage or app.get("applicationState") not in _ENDED:
                self.allocations += [_entry(each, app) for each in app.get("allocations") or ()]
                self.requests += [_entry(each, app) for each in app.get("requests") or ()]
            self.holds += [_hold(each, app) for each in app.get("holds") or ()]
            if app.get("gang"):
                self.gangs[app.get("namespace", ""), app["applicationID"]] = app["gang"]
            if app.get("queueName") and app.get("applicationState") != "Rejected":
                self.app_queues[app.get("namespace", ""), app["applicationID"]] = app["queueName"].lower()
        self.nodes = {
            node["nodeID"]: NodeReport(
                self._less_held(Holder("node", node["nodeID"], ""), node, "allocated", "held"),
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
                holder = Holder("queue", "", queue["queuename"].lower())
                report.allocated.update(self._less_held(holder, queue, "allocatedResource", "heldResource"))
                report.pending.update(_amounts(queue, "pendingResource"))
        users = (extras or {}).get("users") if users is None else users
        groups = (extras or {}).get("groups") if groups is None else groups
        self.users = self._usage("user", users)
        self.groups = self._usage("group", groups)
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
        # A hold that has no pod in it may come back on another node.
        for app, gang in self.gangs.items():
            facts[f"Gang {'/'.join(app)}"] = gang["state"], gang["openSlots"], gang["reservedTime"]
        facts |= {f"Holds in {holder}": held for holder, held in self.held.items() if holder.kind != "node"}
        return facts | {str(entry): entry for entry in self.allocations + self.requests}

    def _less_held(self, holder: Holder, view: Json, key: str, held_key: str) -> Amounts:
        total = _amounts(view, key)
        if held := _amounts(view, held_key):
            self.held[holder] = held
            total.subtract(held)
        return Counter({name: amount for name, amount in total.items() if amount})

    def _usage(self, kind: str, listed: list[Json] | None) -> dict[Holder, Amounts] | None:
        if listed is None:
            return None
        levels = (
            (Holder(kind, each[f"{kind}Name"], usage["queuePath"].lower()), usage)
            for each in listed
            if each.get("queues")
            for usage in _tree(each["queues"])
        )
        return {
            holder: used
            for holder, usage in levels
            if (used := self._less_held(holder, usage, "resourceUsage", "heldResource"))
        }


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
        entry.get("preempted", False),
    )


def _hold(hold: Json, app: Json) -> HoldEntry:
    return HoldEntry(
        (hold["namespace"], hold["applicationId"]),
        app.get("queueName", ""),
        _amounts(hold, "resource"),
        hold["nodeId"],
        hold["kind"] == "promise",
        hold["taskGroupName"],
        hold["podUID"],
    )


def _tree(node: Json) -> Iterator[Json]:
    yield node
    for child in node.get("children") or ():
        yield from _tree(child)
