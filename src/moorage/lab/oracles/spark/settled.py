"""The oracles on Spark resources that hold once the cluster has settled."""

from collections.abc import Iterator

from moorage.lab.oracles.admission import name_of
from moorage.lab.oracles.cohorts import holds_quota, is_true
from moorage.lab.oracles.spark import objects as o
from moorage.lab.oracles.spark.pods import FED, Pods
from moorage.lab.oracles.verdicts import Oracle, Violation
from moorage.lab.sim.kubelet import mounted_files
from moorage.lab.sim.store import Store, has_ended
from moorage.model.commands import Json

_MADE = ("Workload", "Pod", "StatefulSet", "ConfigMap", "Service", "NetworkPolicy", "PodDisruptionBudget")


class Cluster:
    def __init__(self, store: Store, pods: Pods) -> None:
        self.store = store
        self.pods = pods
        self.resources = {each["metadata"]["uid"]: each for each in self.all(*o.KINDS)}
        self.workloads = {
            o.owner_of(it): it for it in self.all("Workload") if o.owner_of(it) in self.resources
        }

    def all(self, *kinds: str) -> list[Json]:
        found = (obj for kind in kinds for obj in self.store.objects(kind).values())
        return [each for each in found if each["metadata"]["namespace"] == "default"]

    def heads(self, resource: Json) -> list[Json]:
        return [it for it in self.all("Pod", "StatefulSet") if o.owner_of(it) == resource["metadata"]["uid"]]

    def wrong(self, resource: Json, what: str) -> Violation:
        name = resource["metadata"]["name"]
        related = (it for it in self.all("Workload", "Pod", "StatefulSet") if name in it["metadata"]["name"])
        subjects = (name_of(resource), *map(name_of, related))
        return Violation(f"{name_of(resource)} is {o.state_of(resource)}, and {what}", subjects)


def _leaks(cluster: Cluster) -> Iterator[Violation]:
    if not cluster.resources and not cluster.all("Job"):
        for each in cluster.all(*_MADE):
            yield Violation(f"{name_of(each)} is left in an empty cluster", (name_of(each),))
    for uid, resource in cluster.resources.items():
        state, workload, heads = o.state_of(resource), cluster.workloads.get(uid), cluster.heads(resource)
        for head in heads:
            if state not in (*o.RUNNING, o.RETAINED) or o.attempt_behind(head) != (
                uid,
                o.attempt_of(resource),
            ):
                yield cluster.wrong(resource, f"still has {name_of(head)}")
        if workload is None or (state == o.RETAINED and is_true(workload, "Finished")):
            continue
        in_line = state in o.WAITING and o.queue_of(resource) and not resource["spec"].get("suspend")
        live = (it for it in heads if it["kind"] != "Pod" or not has_ended(it))
        if not in_line and workload["metadata"]["uid"] not in map(cluster.pods.workload_behind, live):
            yield cluster.wrong(resource, "still has a Workload")


def _idle_quota(cluster: Cluster) -> Iterator[Violation]:
    for uid, workload in cluster.workloads.items():
        resource = cluster.resources[uid]
        if holds_quota(workload) and not (is_true(workload, "PodsReady") and cluster.heads(resource)):
            yield cluster.wrong(resource, "holds quota for pods that have never been ready")


def _progress(cluster: Cluster) -> Iterator[Violation]:
    for uid, resource in cluster.resources.items():
        state, workload = o.state_of(resource), cluster.workloads.get(uid)
        final = ("Failed",) if resource["kind"] == "SparkCluster" else (o.RETAINED, o.RELEASED)
        if state in o.WAITING:
            why = _against_waiting(resource, workload)
        elif state in o.RUNNING:
            why = _against_running(cluster, resource, workload)
        else:
            why = "" if state in final else "goes no further"
        if why:
            yield cluster.wrong(resource, why)


def _against_waiting(resource: Json, workload: Json | None) -> str:
    if resource["spec"].get("suspend"):
        return "" if o.state_of(resource) == "Suspended" else "should be suspended"
    if workload is None or holds_quota(workload):
        return "waits for nothing"
    if o.state_of(resource) == "Suspended":
        return "its Workload is active" if workload["spec"].get("active", True) else ""
    if workload["spec"]["queueName"] != o.queue_of(resource):
        return f"its Workload waits in {workload['spec']['queueName']}"
    said = resource.get("status", {}).get("currentState", {}).get("message", "")
    return "" if workload["metadata"]["name"] in said else "does not say what it waits for"


def _against_running(cluster: Cluster, resource: Json, workload: Json | None) -> str:
    heads = cluster.heads(resource)
    if resource["spec"].get("suspend"):
        return "should be suspended"
    if len(heads) != (2 if resource["kind"] == "SparkCluster" else 1):
        return "lacks its driver or a StatefulSet"
    if not all(cluster.pods.may_stay(each, resource, workload) for each in heads):
        return "its pods are not covered by an admission"
    if len({cluster.pods.workload_behind(each) for each in heads}) > 1:
        return "its StatefulSets are of different admissions"
    for driver in (each for each in heads if each["kind"] == "Pod"):
        if has_ended(driver) or (is_true(driver, "Ready") and o.state_of(resource) in o.RUNNING[:2]):
            return "lags behind its driver"
        if mounted_files(cluster.store, driver) is None:
            return "its driver lacks a ConfigMap"
    return ""


ALL: tuple[Oracle[Cluster], ...] = (
    Oracle(
        "no-leaks", "no Workload or pod outlives its use, and nothing is left in an empty cluster", _leaks
    ),
    Oracle("quota-in-use", "no quota is held for ever by work that fits no node", _idle_quota),
    Oracle(
        "spark-progress", "each resource runs whole and admitted, has ended, or says why it waits", _progress
    ),
    Oracle(
        FED,
        "a driver's gang holds room for its first executors, and they get it",
        lambda it: it.pods.starved(),
    ),
)
