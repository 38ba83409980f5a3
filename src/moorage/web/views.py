"""The scheduler's books in the layout of YuniKorn's REST API.

Resources are integers and times are Unix nanoseconds. A field that is zero, false or empty is left out
unless YuniKorn always sends it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from moorage.model.commands import Json
from moorage.scheduler.config.schema import Template
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.history import AppRecord
from moorage.scheduler.ledger import Charge, Stage, Tenure
from moorage.scheduler.queues import INT32_MIN, Queue
from moorage.scheduler.refusals import UNSCHEDULABLE, NoNode, NoNodesForGang, OverLimit, Refusal
from moorage.scheduler.resources import Amounts, adjust
from moorage.scheduler.tasks import Task
from moorage.web import asides

PARTITION = "default"
ACTIVE_STATES = ("new", "accepted", "running", "completing", "failing", "resuming")
_LISTS = {"rejected": "rejected", "completed": "completed", "failed": "completed"}
_NANOSECONDS = 10**9
# The pods of a larger application are read as they are sent.
_PODS_AT_ONCE = 1000
# Go's zero time, which YuniKorn reports until an application runs.
_NOT_STARTED = -62135596800000


class Views:
    def __init__(self, scheduler: Scheduler, started: float) -> None:
        self._cycle = scheduler.cycle
        self._books = scheduler.books
        self.started = started

    def partition(self, now: float) -> Json:
        books = self._books
        config, capacity = books.queues.partition, books.nodes.capacity
        used = books.ledger.account(books.queues.root.key).used
        states = Counter(record.states_at(now)[-1][1] for record in self.records("active", now))
        return {
            "clusterId": books.settings.cluster_id,
            "name": PARTITION,
            "capacity": some(capacity=capacity, usedCapacity=used, utilization=_percent(used, capacity)),
            "nodeSortingPolicy": {"type": config.node_policy, "resourceWeights": config.node_weights},
            "preemptionEnabled": config.preemption,
            "quotaPreemptionEnabled": config.quota_preemption,
            **some(
                totalNodes=len(books.nodes.facts),
                applications={**states, "total": states.total()},
                totalContainers=used.get("pods"),
                state="Active",
                lastStateTransitionTime=nanoseconds(self.started),
            ),
        }

    def queue(self, queue: Queue, *, subtree: bool, partition: str = "") -> Json:
        config, account = queue.config, self._books.ledger.account(queue.key)
        properties = config.properties
        most = config.quota.max if queue.parent else self._books.nodes.capacity
        children = queue.children.values()
        return {
            "queuename": queue.path,
            "status": "Draining" if queue.draining else "Active",
            "partition": partition,
            "isLeaf": not config.is_parent,
            "isManaged": queue.configured or bool(queue.witnesses),
            "currentPriority": INT32_MIN if queue.priority is None else queue.priority,
            "sortingPolicy": "fair" if config.is_parent else properties.sort_policy,
            "prioritySorting": properties.sort_by_priority,
            "preemptionEnabled": properties.preemption_policy != "disabled",
            "isPreemptionFence": properties.preemption_policy == "fence",
            "preemptionDelay": go_duration(properties.preemption_delay_seconds),
            "quotaPreemptionDelay": go_duration(properties.quota_preemption_delay_seconds),
            "isPriorityFence": properties.priority_fence,
            **some(
                pendingResource=account.pending,
                maxResource=most,
                guaranteedResource=config.quota.guaranteed,
                allocatedResource=account.used,
                heldResource=asides.set_aside(account),
                preemptingResource=account.evicted,
                headroom=self._headroom(queue),
                properties=properties.text,
                parent=queue.parent and queue.parent.path,
                template=config.template and _template(config.template),
                childNames=list(queue.children),
                absUsedCapacity=_percent(account.used, most),
                maxRunningApps=config.quota.max_applications,
                runningApps=len(account.running),
                priorityOffset=properties.priority_offset,
                children=subtree and [self.queue(child, subtree=True) for child in children],
            ),
        }

    def nodes(self) -> Iterator[Json]:
        """Yield the nodes, each as it is when its turn comes."""
        facts = self._books.nodes.facts
        return (self.node(name) for name in sorted(facts) if name in facts)

    def node(self, name: str) -> Json:
        books = self._books
        node, account = books.nodes.facts[name], books.ledger.node(name)
        allocated, available = dict(account.used), dict(node.capacity)
        adjust(allocated, account.foreign.items(), -1)
        adjust(available, account.used.items(), -1)
        entries = list(self._entries(account.keys))
        reserved = self._cycle.reservations.by_node.get(name, {})
        return {
            "nodeID": name,
            "attributes": {
                "si.io/hostname": name,
                "si.io/rackname": "/rack-default",
                "si/node-partition": f"[{books.settings.cluster_id}]{PARTITION}",
            },
            "schedulable": not node.cordoned,
            "isReserved": bool(reserved),
            **some(
                capacity=node.capacity,
                allocated=allocated,
                held=asides.set_aside(account),
                occupied=account.foreign,
                available={resource: max(0, available.get(resource, 0)) for resource in node.capacity},
                utilized=_percent(allocated, node.capacity),
                allocations=[self._allocation(task, charge) for task, charge in entries if charge.payer],
                foreignAllocations=[_foreign(task, charge) for task, charge in entries if not charge.payer],
                holds=asides.holds(books, list(account.keys)),
                reservations=list(reserved),
                overcommitted={resource: -amount for resource, amount in available.items() if amount < 0},
            ),
        }

    def all_records(self, *, ended: bool = True) -> tuple[AppRecord, ...]:
        history = self._cycle.history
        return *history.live.values(), *history.completing.values(), *(history.ended if ended else ())

    def records(self, state: str, now: float) -> Iterator[AppRecord]:
        """Yield the applications that are `active`, `rejected` or `completed`."""
        for record in self.all_records(ended=state != "active"):
            current = record.states_at(now)[-1][1].lower()
            if ("active" if current in ACTIVE_STATES else _LISTS[current]) == state:
                yield record

    def application(self, record: AppRecord, now: float) -> Json:
        books = self._books
        namespace, _, app_id = record.key.partition("/")
        live = self._cycle.history.live.get(record.key) is record
        app = books.apps.by_key.get(record.key) if live else None
        account = books.ledger.app(record.key if live else "")
        uids = list(app.pods) if app else []
        requests = (self._ask(task, charge, now) for task, charge in self._entries(uids) if not charge.node)
        allocations = (self._allocation(task, charge) for task, charge in self._entries(uids) if charge.node)
        large = len(uids) > _PODS_AT_ONCE
        states = record.states_at(now)
        since, state = states[-1]
        priority = app.home.priority if app and app.home else None
        used, held = dict(account.used), asides.set_aside(account)
        adjust(used, held.items(), -1)
        return {
            "applicationID": app_id,
            "namespace": namespace,
            "partition": PARTITION,
            "queueName": record.queue,
            "applicationState": state,
            "startTime": _NOT_STARTED if record.started is None else int(record.started * 1000),
            "resourceHistory": _resource_history(record),
            **some(
                usedResource=used,
                heldResource=held,
                **(self._asides(record.key) if live else {}),
                maxUsedResource=record.most_used,
                pendingResource=dict(account.pending),
                submissionTime=nanoseconds(record.submitted),
                finishedTime=state.lower() not in ACTIVE_STATES and nanoseconds(since),
                requests=requests if large else list(requests),
                allocations=allocations if large else list(allocations),
                user=record.user,
                groups=record.groups,
                rejectedMessage=record.rejection,
                stateLog=[
                    {"time": nanoseconds(time), "applicationState": name}
                    for time, name in states
                    if name != "New"
                ],
                maxRequestPriority=INT32_MIN if priority is None else priority,
            ),
        }

    def reservations(self) -> list[Json]:
        return list(map(asides.reservation_view, self._cycle.reservations.by_key.values()))

    def _asides(self, app: str) -> Json:
        books, gang = self._books, self._books.gangs.by_app.get(app)
        reserved = [
            each for each in self._cycle.reservations.by_key.values() if each.waiter.home.stamp.app == app
        ]
        return {
            "holds": asides.holds(books, list(books.asides.holds_of_app.get(app, ()))),
            "gang": gang and asides.gang_view(gang),
            "placeholderData": gang and asides.placeholder_data(gang),
            "hasReserved": bool(reserved),
            "reservations": [each.waiter.key for each in reserved],
        }

    def _entries(self, keys: Iterable[str]) -> Iterator[tuple[Task, Charge]]:
        tasks, charges = self._books.tasks, self._books.ledger.charges
        return ((tasks[key], charges[key]) for key in keys if key in tasks and key in charges)

    def _ask(self, task: Task, charge: Charge, now: float) -> Json:
        # Between two slices of work, the parts of a reason may not agree yet.
        refusal = self._cycle.reasons.refusal(task) if self._books.settled else None
        log = refusal and [{"message": refusal.message(), "lastOccurrence": nanoseconds(now), "count": 1}]
        return self._pod(task, charge) | some(
            requiredNodeId=task.pod.required_node,
            allocationLog=log,
            schedulingAttempted=_was_tried(refusal),
            triggeredScaleUp=refusal and refusal.reason == UNSCHEDULABLE,
            triggeredPreemption=refusal and bool(self._cycle.reasons.nomination(task)),
        )

    def _allocation(self, task: Task, charge: Charge) -> Json:
        pod = task.pod
        placed = max(pod.bound_at, pod.created)
        return self._pod(task, charge) | some(
            allocationTime=nanoseconds(placed),
            allocationDelay=nanoseconds(placed - pod.created),
            nodeId=charge.node,
            preempted=charge.tenure is Tenure.EVICTED,
            inFlight=charge.stage is Stage.IN_FLIGHT,
            orphan=charge.node not in self._books.nodes.facts,
        )

    def _pod(self, task: Task, charge: Charge) -> Json:
        pod, app = task.pod, task.app
        labels = {f"kubernetes.io/label/{key}": value for key, value in pod.labels}
        if pod.required_node:
            labels["yunikorn.apache.org/requiredNode"] = pod.required_node
        return _entry(task, charge, labels) | some(
            requestTime=nanoseconds(pod.created),
            applicationId=app and app.id,
            taskGroupName=pod.gang and pod.gang.group,
            originator=app and app.pods.first() == pod.uid,
        )

    def _headroom(self, queue: Queue) -> Amounts:
        headroom: Amounts = {}
        for level in queue.lineage:
            used = self._books.ledger.account(level.key).used
            most = level.config.quota.max if level.parent else self._books.nodes.capacity
            for resource, amount in most.items():
                left = amount - used.get(resource, 0)
                headroom[resource] = min(left, headroom.get(resource, left))
        return headroom


def go_duration(seconds: float) -> str:
    """Write a duration as Go does: `500ms`, `30s`, `1m0s`, `1h30m0s`."""
    if 0 < seconds < 1:
        unit, scale = next(pair for pair in (("ms", 1e3), ("µs", 1e6), ("ns", 1e9)) if seconds * pair[1] >= 1)
        return f"{seconds * scale:.9g}{unit}"
    minutes, rest = divmod(seconds, 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}h" * bool(hours) + f"{minutes}m" * bool(hours or minutes) + f"{round(rest, 9):.11g}s"


def _was_tried(refusal: Refusal | None) -> bool:
    """YuniKorn counts a try once the pod is past its user's and group's limits."""
    if isinstance(refusal, OverLimit):
        return refusal.account.kind == "queue"
    return isinstance(refusal, NoNode | NoNodesForGang)


def _entry(task: Task, charge: Charge, tags: dict[str, str]) -> Json:
    pod = task.pod
    return {
        "allocationKey": pod.uid,
        "allocationTags": {
            "creationTime": str(pod.created),
            "kubernetes.io/meta/namespace": pod.namespace,
            "kubernetes.io/meta/podName": pod.name,
            **tags,
        },
        "resource": dict(charge.resources),
        "priority": str(pod.priority),
    }


def _foreign(task: Task, charge: Charge) -> Json:
    static = task.pod.owner_kind == "Node"
    return _entry(task, charge, {"foreign": "static" if static else "default"}) | some(
        allocationTime=nanoseconds(task.pod.created), nodeId=charge.node, preemptable=not static
    )


def _resource_history(record: AppRecord) -> Json:
    history: Json = {}
    for (preempted, instance_type), amounts in record.spent.items():
        history.setdefault("preemptedResource" if preempted else "resourceUsage", {})[instance_type] = dict(
            amounts
        )
    return history


def _template(template: Template) -> Json:
    quota = template.quota
    return some(
        maxApplications=quota.max_applications,
        maxResource=quota.max,
        guaranteedResource=quota.guaranteed,
        properties=template.properties.text,
    )


def _percent(used: Amounts, whole: Amounts) -> Amounts:
    if not used:
        return {}
    return {
        resource: used.get(resource, 0) * 100 // amount if amount else 100 * (resource in used)
        for resource, amount in whole.items()
    }


def nanoseconds(seconds: float) -> int:
    return int(seconds * _NANOSECONDS)


def some(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
