"""Sums of pods by queue, user and group, and the limits on those sums."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from moorage.lab.oracles.objects import Amounts, Y, amounts
from moorage.model.commands import Json
from moorage.scheduler.config.schema import Partition, Quota


class Holder(NamedTuple):
    kind: str
    name: str
    queue: str

    def __str__(self) -> str:
        return (
            f"Queue {self.queue}"
            if self.kind == "queue"
            else f"{self.kind.title()} {self.name} in {self.queue}"
        )


class Payer(NamedTuple):
    app: tuple[str, str]
    queue: str
    user: str
    group: str

    def holders(self) -> Iterator[Holder]:
        for path in ancestry(self.queue):
            yield Holder("queue", "", path)
            yield Holder("user", self.user, path)
            if self.group:
                yield Holder("group", self.group, path)


def ancestry(queue: str) -> list[str]:
    """Return a queue's path and its ancestors', the root last."""
    names = queue.split(".")
    return [".".join(names[:depth]) for depth in range(len(names), 0, -1)]


class Sums:
    def __init__(self, pods: Iterable[tuple[Payer, Amounts]] = ()) -> None:
        self.amounts: defaultdict[Holder, Amounts] = defaultdict(Counter)
        self.apps: defaultdict[Holder, set[tuple[str, str]]] = defaultdict(set)
        for payer, request in pods:
            self.add(payer, request)

    def add(self, payer: Payer, request: Amounts) -> None:
        for holder in payer.holders():
            self.amounts[holder].update(request)
            self.apps[holder].add(payer.app)


class Quotas:
    """The limits of a queue file. It takes the file as parsed, and works out the rest for itself."""

    def __init__(self, partition: Partition, namespaces: Mapping[str, Json], payers: Iterable[Payer]) -> None:
        """`payers` tell which namespaces each dynamic queue serves."""
        self.partition = partition
        self._annotations: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        for (namespace, _), queue, _, _ in payers:
            metadata = namespaces.get(namespace, {}).get("metadata", {})
            self._annotations[queue][namespace] = metadata.get("annotations") or {}

    def excess(self, sums: Sums, payer: Payer, request: Amounts) -> tuple[Holder, str] | None:
        """Name a limit that one more pod would break, and say how."""
        for holder in payer.holders():
            quota, used, apps = self.of(holder), sums.amounts[holder], sums.apps[holder]
            for resource, most in quota.max.items():
                if request[resource] and used[resource] + request[resource] > most:
                    return holder, f"{used[resource]} + {request[resource]} {resource} is over its {most}"
            if quota.max_applications and payer.app not in apps and len(apps) >= quota.max_applications:
                return holder, f"it runs {len(apps)} of {quota.max_applications} applications already"
        return None

    def of(self, holder: Holder) -> Quota:
        config = self.partition.queues.get(holder.queue)
        if config is None:
            return self._dynamic(holder.queue) if holder.kind == "queue" else Quota()
        if holder.kind == "user":
            return config.user_limits.get(holder.name, config.user_limits.get("*", Quota()))
        return config.quota if holder.kind == "queue" else config.group_limits.get(holder.name, Quota())

    def _dynamic(self, queue: str) -> Quota:
        if queue not in self._annotations or queue == "root.@recovery@":
            return Quota()
        parent = next(
            self.partition.queues[path] for path in ancestry(queue) if path in self.partition.queues
        )
        template = parent.template.quota if parent.template else Quota()
        annotated = self._annotations[queue].values()
        sized = [
            each for each in annotated if {Y + "namespace.quota", Y + "namespace.guaranteed"} & set(each)
        ]
        maxima = [amounts(json.loads(each.get(Y + "namespace.quota", "{}"))) for each in sized]
        lowest = {name: min(each[name] for each in maxima if name in each) for one in maxima for name in one}
        counts = [int(each[Y + "namespace.maxApps"]) for each in annotated if Y + "namespace.maxApps" in each]
        apps = min(counts, default=template.max_applications)
        return Quota(lowest if sized else template.max, max_applications=apps)


def limited_group(partition: Partition, queue: str, groups: list[str]) -> str:
    """Return the group whose limits apply to a user with these groups."""
    configs = [partition.queues[path] for path in ancestry(queue) if path in partition.queues]
    return next((name for each in configs for name in each.group_limits if name in [*groups, "*"]), "")
