"""Kueue's objects as plain JSON says they are, and quota worked out the slow, obvious way."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from moorage.lab.oracles.objects import amounts
from moorage.lab.sim.store import key_of
from moorage.model.commands import Json

# A flavor and a resource.
Slot = tuple[str, str]
# A ClusterQueue or a cohort, by kind and name.
Level = tuple[str, str]


def condition(obj: Json, name: str) -> Json:
    return next((each for each in obj.get("status", {}).get("conditions", ()) if each["type"] == name), {})


def is_true(obj: Json, name: str) -> bool:
    return bool(condition(obj, name).get("status") == "True")


def holds_quota(workload: Json) -> bool:
    return is_true(workload, "QuotaReserved") and not is_true(workload, "Finished")


def held(workload: Json) -> Counter[Slot]:
    status, total = workload["status"], Counter[Slot]()
    done = {each["name"]: each["count"] for each in status.get("reclaimablePods", ())}
    counts = {each["name"]: each["count"] for each in workload["spec"]["podSets"]}
    for each in status["admission"]["podSetAssignments"]:
        live = min(each["count"], counts[each["name"]] - done.get(each["name"], 0))
        for name, quantity in each.get("resourceUsage", {}).items():
            total[each["flavors"][name], name] += amount(name, quantity) * live // max(1, each["count"])
    return total


def amount(resource: str, quantity: object) -> int:
    return sum(amounts({resource: quantity}).values())


def asked(workload: Json, pod_set: Json) -> Counter[str]:
    done = {each["name"]: each["count"] for each in workload.get("status", {}).get("reclaimablePods", ())}
    total: Counter[str] = Counter()
    for container in pod_set["template"]["spec"]["containers"]:
        for name, quantity in container["resources"]["requests"].items():
            total[name] += amount(name, quantity) * (pod_set["count"] - done.get(pod_set["name"], 0))
    return total


class Cohorts:
    def __init__(self, objects: Iterable[Json]) -> None:
        self.objects = {(obj["kind"], *key_of(obj)): obj for obj in objects}
        self.workloads = self.all("Workload")
        self.usage: dict[str, Counter[Slot]] = {}
        for workload in filter(holds_quota, self.workloads):
            self.usage.setdefault(workload["status"]["admission"]["clusterQueue"], Counter()).update(
                held(workload)
            )

    def all(self, kind: str) -> list[Json]:
        return [obj for key, obj in self.objects.items() if key[0] == kind]

    def get(self, kind: str, name: str, namespace: str = "") -> Json | None:
        return self.objects.get((kind, namespace, name))

    def queue_of(self, workload: Json) -> Json | None:
        """Return the ClusterQueue that may admit a Workload now."""
        local = self.get(
            "LocalQueue", workload["spec"].get("queueName", ""), workload["metadata"]["namespace"]
        )
        queue = self.get("ClusterQueue", local["spec"]["clusterQueue"]) if local else None
        if local is None or queue is None or queue["metadata"].get("deletionTimestamp"):
            return None
        flavors = {flavor for flavor, _ in self.quotas(("ClusterQueue", queue["metadata"]["name"]))}
        checks = (self.get("AdmissionCheck", name) for name in checks_of(queue))
        runs = all(each["spec"].get("stopPolicy", "None") == "None" for each in (local, queue))
        sound = all(self.get("ResourceFlavor", name) for name in flavors) and all(
            each and is_true(each, "Active") for each in checks
        )
        return queue if runs and sound else None

    def quotas(self, level: Level) -> dict[Slot, Json]:
        spec = (self.get(*level) or {}).get("spec", {})
        flavors = (flavor for group in spec.get("resourceGroups", ()) for flavor in group["flavors"])
        return {(flavor["name"], each["name"]): each for flavor in flavors for each in flavor["resources"]}

    def excess(self, queue: str, more: Counter[Slot]) -> str:
        """Say which limit would break if a ClusterQueue took more, or return an empty string."""
        for slot in +more:
            if slot not in self.quotas(("ClusterQueue", queue)):
                return f"{queue} has no quota of {slot}"
            for level in self._path(("ClusterQueue", queue)):
                before, after = self._used(level, slot, {}), self._used(level, slot, {queue: more})
                limit = self._figure(level, slot, "borrowingLimit") if self._parent(level) else 0
                if after > before and limit is not None and after > self._pool(level, slot) + limit:
                    return f"{' '.join(level)} would use {after} of {slot}, past its limit"
        return ""

    def is_own(self, queue: str, more: Counter[Slot]) -> bool:
        """Whether a ClusterQueue could take more without borrowing it."""
        used = self.usage.get(queue, Counter())
        return all(used[slot] + more[slot] <= self._pool(("ClusterQueue", queue), slot) for slot in +more)

    def borrows(self, queue: str) -> bool:
        used = self.usage.get(queue, Counter())
        return any(amount > self._pool(("ClusterQueue", queue), slot) for slot, amount in used.items())

    def _parent(self, level: Level) -> Level | None:
        spec = (self.get(*level) or {}).get("spec", {})
        name = spec.get("cohortName") or spec.get("parentName")
        return ("Cohort", name) if name else None

    def _path(self, level: Level | None) -> Iterator[Level]:
        while level is not None:
            yield level
            level = self._parent(level)

    @cached_property
    def _children(self) -> defaultdict[Level | None, set[Level]]:
        children = defaultdict(set)
        for kind, _, name in self.objects:
            for level in self._path((kind, name)) if kind in ("ClusterQueue", "Cohort") else ():
                children[self._parent(level)].add(level)
        return children

    def _figure(self, level: Level, slot: Slot, key: str) -> int | None:
        quota = self.quotas(level).get(slot, {})
        return amount(slot[1], quota[key]) if key in quota else None

    def _pool(self, level: Level, slot: Slot) -> int:
        lent = sum(self._pool(child, slot) - self._kept(child, slot) for child in self._children[level])
        return (self._figure(level, slot, "nominalQuota") or 0) + lent

    def _kept(self, level: Level, slot: Slot) -> int:
        limit = self._figure(level, slot, "lendingLimit")
        return 0 if limit is None else max(0, self._pool(level, slot) - limit)

    def _used(self, level: Level, slot: Slot, more: dict[str, Counter[Slot]]) -> int:
        if level[0] == "ClusterQueue":
            return sum(each.get(level[1], Counter())[slot] for each in (self.usage, more))
        return sum(
            max(0, self._used(child, slot, more) - self._kept(child, slot)) for child in self._children[level]
        )


def checks_of(queue: Json) -> list[str]:
    return [
        each["name"] for each in queue["spec"].get("admissionChecksStrategy", {}).get("admissionChecks", ())
    ]
