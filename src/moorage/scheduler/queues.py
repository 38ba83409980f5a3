"""The queue tree: the configured queues, and the others that applications and stamps call for.

Whether a queue outside the file counts as existing, and whether it is draining, depends on the
configuration and the stamps alone. Applications that only wait have no say, so arrival order has none.
"""

from collections.abc import Iterable, Iterator

from moorage.model.containers import Tally
from moorage.scheduler.accounts import account_key
from moorage.scheduler.config.namespaces import NamespaceConfig
from moorage.scheduler.config.schema import RECOVERY_QUEUE, ROOT, Partition, QueueConfig, Quota, Template
from moorage.scheduler.placement import QueueState, deepest_configured
from moorage.scheduler.resources import Amounts
from moorage.scheduler.stamps import Stamp, lineage

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1


class Queue:
    def __init__(self, path: str, parent: "Queue | None") -> None:
        self.path = path
        self.parent = parent
        self.lineage: tuple[Queue, ...] = (self, *parent.lineage) if parent else (self,)
        self.key = account_key("queue", "", path)
        self.children: dict[str, Queue] = {}
        self.config = QueueConfig(path)
        # The tree's version when `config` last changed.
        self.version = 0
        self.configured = False
        # What its share of each resource is measured against: its guarantee, else the nearest maximum.
        self.yardstick: Amounts = {}
        # Whether it or an ancestor has a priority fence or offset.
        self.reprioritised = False
        self.apps: dict[str, None] = {}
        self.namespaces: Tally[str] = Tally()
        # Stamps that name this queue, that name one below it, and that say it was in the file.
        self.stamps_here = 0
        self.stamps_below = 0
        self.witnesses = 0
        # The priorities of the applications or children with pods in line, and what the parent is told.
        self.priorities: Tally[int] = Tally()
        self.priority: int | None = None

    @property
    def draining(self) -> bool:
        # The ancestors of a queue in the file are in it too.
        return not self.configured and any(each.witnesses and not each.configured for each in self.lineage)

    def subtree(self) -> Iterator["Queue"]:
        """Yield this queue and all below it, parents first."""
        yield self
        for child in self.children.values():
            yield from child.subtree()

    def measure(self) -> None:
        maxima = (level.config.quota.max for level in reversed(self.lineage))
        self.yardstick = {name: most for each in maxima for name, most in each.items()}
        self.yardstick |= self.config.quota.guaranteed
        levels = (level.config.properties for level in self.lineage)
        self.reprioritised = any(each.priority_fence or each.priority_offset for each in levels)

    def lift(self, priority: int) -> int:
        """Return what a priority within this queue counts for in its parent."""
        properties = self.config.properties
        shown = (0 if properties.priority_fence else priority) + properties.priority_offset
        return shown if INT32_MIN <= shown <= INT32_MAX else max(INT32_MIN, min(INT32_MAX, shown))

    def count_priority(self, old: int | None, new: int | None) -> None:
        """Replace one member's priority, and pass any change in ours up the tree."""
        came = new is not None and self.priorities.count(new, 1)
        if (old is not None and self.priorities.count(old, -1)) or came:
            self.follow_priority()

    def follow_priority(self) -> None:
        before, self.priority = self.priority, None
        if self.priorities:
            highest = max(self.priorities)
            self.priority = self.lift(highest) if self.reprioritised else highest
        if self.priority != before and self.parent is not None:
            self.parent.count_priority(before, self.priority)


class QueueTree:
    def __init__(self, partition: Partition, namespaces: dict[str, NamespaceConfig]) -> None:
        self._namespaces = namespaces
        self.root = Queue(ROOT, None)
        self.by_path = {ROOT: self.root}
        # Counts changes to the limits or properties of queues with pods in line.
        self.version = 0
        # The paths that may have come, gone or changed, until the chronicle has seen them.
        self.changed: dict[str, None] = {}
        self.configure(partition)

    def configure(self, partition: Partition) -> None:
        self.partition = partition
        for path in partition.queues:
            self._ensure(path)
        queues = list(self.by_path.values())
        for queue in queues:
            queue.configured = queue.path in partition.queues
        for queue in queues:
            self.resolve(queue)
        for queue in reversed(queues):
            self._prune(queue)

    def nearest(self, path: str) -> Queue:
        """Return the queue or, if it is gone, its nearest ancestor."""
        return self.by_path.get(path) or self.nearest(lineage(path)[1])

    def state_of(self, path: str) -> QueueState:
        queue = self.by_path.get(path)
        if queue is None:
            return QueueState.MISSING
        if queue.configured:
            return QueueState.PARENT if queue.config.is_parent else QueueState.LEAF
        if not (queue.stamps_here or queue.stamps_below):
            return QueueState.MISSING
        if queue.draining:
            return QueueState.DRAINING
        return QueueState.PARENT if queue.stamps_below else QueueState.LEAF

    def count_stamp(self, stamp: Stamp, step: int) -> list[tuple[str, bool]]:
        """Count a stamp in or out. Return each path whose state changed, and whether its draining did."""
        queue = self._ensure(stamp.queue)
        witnessed = self.by_path[stamp.configured_queue].lineage
        if queue.configured:
            _count_stamp(queue, witnessed, step)
            return []
        affected = [each for each in queue.lineage if not each.configured]
        # The first and last witness of a removed queue decide whether everything under it drains.
        if affected[-1] in witnessed and affected[-1].witnesses == (0 if step > 0 else 1):
            affected = list(affected[-1].subtree())
        before = [(self.state_of(each.path), each.draining) for each in affected]
        _count_stamp(queue, witnessed, step)
        changed = []
        for each, (state, draining) in zip(affected, before, strict=True):
            self.resolve(each)
            if self.state_of(each.path) is not state or each.draining != draining:
                changed.append((each.path, each.draining != draining))
        self._prune(queue)
        return changed

    def join(self, path: str, app: str, namespace: str) -> Queue:
        queue = self._ensure(path)
        queue.apps[app] = None
        if queue.namespaces.count(namespace, 1):
            self.resolve(queue)
        return queue

    def leave(self, queue: Queue, app: str, namespace: str) -> None:
        del queue.apps[app]
        if queue.namespaces.count(namespace, -1):
            self.resolve(queue)
        self._prune(queue)

    def resolve(self, queue: Queue) -> None:
        """Work out a queue's limits and properties from the file and the namespaces as they stand now."""
        self.changed[queue.path] = None
        config = self.partition.queues.get(queue.path) or self._dynamic_config(queue)
        if config != queue.config:
            queue.config = config
            for each in queue.subtree():
                each.measure()
            queue.follow_priority()
            # Nothing can depend on the old limits of a queue with no pods in line.
            if queue.priorities:
                queue.version = self.version = self.version + 1

    def _dynamic_config(self, queue: Queue) -> QueueConfig:
        if queue.path == RECOVERY_QUEUE:
            return QueueConfig(queue.path)
        is_parent = not (queue.apps or queue.stamps_here)
        if queue.draining:
            return QueueConfig(queue.path, is_parent)
        template = self.partition.queues[deepest_configured(self.partition, queue.path)].template
        if is_parent:
            return QueueConfig(queue.path, is_parent, template=template)
        template = template or Template()
        annotated = [self._namespaces[name].quota for name in queue.namespaces if name in self._namespaces]
        quota = _overridden(template.quota, annotated)
        return QueueConfig(queue.path, quota=quota, properties=template.properties)

    def _ensure(self, path: str) -> Queue:
        queue = self.by_path.get(path)
        if queue is None:
            parent = self._ensure(lineage(path)[1])
            queue = self.by_path[path] = parent.children[path] = Queue(path, parent)
            queue.measure()
            self.resolve(queue)
        return queue

    def _prune(self, queue: Queue) -> None:
        for each in queue.lineage:
            needed = each.configured or each.children or each.apps or each.stamps_here
            if needed or each.parent is None or self.by_path.get(each.path) is not each:
                return
            del self.by_path[each.path], each.parent.children[each.path]
            self.changed[each.path] = None


def _count_stamp(queue: Queue, witnessed: tuple[Queue, ...], step: int) -> None:
    queue.stamps_here += step
    for ancestor in queue.lineage[1:]:
        ancestor.stamps_below += step
    for each in witnessed:
        each.witnesses += step


def _overridden(template: Quota, annotated: list[Quota]) -> Quota:
    """Namespace annotations replace the template. Where namespaces share a queue, the tightest holds."""
    sized = [quota for quota in annotated if quota.max or quota.guaranteed] or [template]
    counts = [quota.max_applications for quota in annotated if quota.max_applications]
    most, guaranteed = _lowest(quota.max for quota in sized), _lowest(quota.guaranteed for quota in sized)
    guaranteed = {name: min(amount, most.get(name, amount)) for name, amount in guaranteed.items()}
    return Quota(most, guaranteed, min(counts, default=template.max_applications))


def _lowest(maps: Iterable[Amounts]) -> Amounts:
    lowest: Amounts = {}
    for amounts in maps:
        for resource, amount in amounts.items():
            lowest[resource] = min(amount, lowest.get(resource, amount))
    return dict(sorted(lowest.items()))
