"""The oracles on Kueue's API that hold once the cluster has settled. They need nothing but its objects."""

from collections import Counter
from collections.abc import Iterator

from moorage.lab.oracles.cohorts import Cohorts, Slot, amount, asked, condition, held, holds_quota, is_true
from moorage.lab.oracles.verdicts import Oracle, Violation
from moorage.model.commands import Json


def name_of(obj: Json) -> str:
    meta = obj["metadata"]
    return f"{obj['kind']} {meta.get('namespace', '')}/{meta['name']}".replace(" /", " ")


def job_of(cluster: Cohorts, workload: Json) -> Json | None:
    owners = {each["uid"] for each in workload["metadata"].get("ownerReferences", ())}
    return next((job for job in cluster.all("Job") if job["metadata"]["uid"] in owners), None)


def workloads_of(cluster: Cohorts, job: Json) -> list[Json]:
    return [
        each for each in cluster.workloads if job_of(cluster, each) is job and not is_true(each, "Finished")
    ]


def has_ended(job: Json) -> bool:
    return is_true(job, "Complete") or is_true(job, "Failed")


def _wrong(obj: Json, what: str) -> Violation:
    return Violation(f"{name_of(obj)} {what}", (name_of(obj),))


def _queue_statuses(cluster: Cohorts) -> Iterator[Violation]:
    for queue in cluster.all("ClusterQueue") + cluster.all("LocalQueue"):
        members = [each for each in cluster.workloads if _is_in(cluster, each, queue)]
        reserving = list(filter(holds_quota, members))
        admitted = [each for each in reserving if is_true(each, "Admitted")]
        status, owner = queue.get("status", {}), queue["spec"].get("clusterQueue", queue["metadata"]["name"])
        counts = len(list(filter(_waits, members))), len(reserving), len(admitted)
        shown = tuple(status.get(f"{each}Workloads") for each in ("pending", "reserving", "admitted"))
        if shown != counts:
            yield _wrong(queue, f"counts {shown} pending, reserving and admitted Workloads, but has {counts}")
        for key, workloads in (("flavorsReservation", reserving), ("flavorsUsage", admitted)):
            total = sum(map(held, workloads), Counter[Slot]())
            true = {slot: total[slot] for slot in cluster.quotas(("ClusterQueue", owner))}
            listed = {
                (flavor["name"], each["name"]): amount(each["name"], each["total"])
                for flavor in status.get(key, ())
                for each in flavor["resources"]
            }
            if listed != true:
                yield _wrong(queue, f"shows {listed} as {key}, but its Workloads have {true}")


def _is_in(cluster: Cohorts, workload: Json, queue: Json) -> bool:
    local = cluster.get(
        "LocalQueue", workload["spec"].get("queueName", ""), workload["metadata"]["namespace"]
    )
    if queue["kind"] == "LocalQueue":
        return local is queue
    if holds_quota(workload):
        return bool(workload["status"]["admission"]["clusterQueue"] == queue["metadata"]["name"])
    return local is not None and local["spec"]["clusterQueue"] == queue["metadata"]["name"]


def _waits(workload: Json) -> bool:
    gone = is_true(workload, "Finished") or workload["metadata"].get("deletionTimestamp")
    return workload["spec"].get("active", True) and not gone and not holds_quota(workload)


def _idle_quota(cluster: Cohorts) -> Iterator[Violation]:
    for workload in cluster.workloads:
        job = job_of(cluster, workload)
        owned = any(each["kind"] == "Job" for each in workload["metadata"].get("ownerReferences", ()))
        if workload["metadata"].get("deletionTimestamp"):
            yield _wrong(workload, "was deleted, and is still there")
        elif not holds_quota(workload):
            continue
        elif is_true(workload, "Evicted") or not workload["spec"].get("active", True):
            yield _wrong(workload, "is evicted or inactive, and still has its quota")
        elif not is_true(workload, "Admitted"):
            yield _wrong(workload, "has its quota and is not admitted, though no check holds it back")
        elif owned and (job is None or has_ended(job) or job["spec"].get("suspend")):
            yield _wrong(workload, "has its quota, but no Job that runs")
    for queue in cluster.all("ClusterQueue"):
        if queue["metadata"].get("deletionTimestamp") and not cluster.usage.get(queue["metadata"]["name"]):
            yield _wrong(queue, "was deleted and has no Workload, but is still there")


def _unadmitted_jobs(cluster: Cohorts) -> Iterator[Violation]:
    for job in cluster.all("Job"):
        workloads, runs = workloads_of(cluster, job), not job["spec"].get("suspend")
        if has_ended(job):
            yield from (_wrong(each, "is not finished, though its Job is") for each in workloads)
        elif len(workloads) != 1:
            yield _wrong(job, f"has {len(workloads)} Workloads")
        elif runs and not is_true(workloads[0], "Admitted"):
            yield _wrong(job, "runs, and is not admitted")
        elif runs:
            yield from _underpaid(cluster, job, workloads[0])


def _underpaid(cluster: Cohorts, job: Json, workload: Json) -> Iterator[Violation]:
    spec, charged = job["spec"]["template"]["spec"], held(workload)
    for name, quantity in spec["containers"][0]["resources"]["requests"].items():
        paid = sum(each for (_, resource), each in charged.items() if resource == name)
        if paid < amount(name, quantity) * job.get("status", {}).get("active", 0):
            yield _wrong(job, f"runs more {name} than the {paid} that it is charged")
    for name in {flavor for flavor, _ in charged}:
        labels = (cluster.get("ResourceFlavor", name) or {}).get("spec", {}).get("nodeLabels", {})
        if not labels.items() <= spec.get("nodeSelector", {}).items():
            yield _wrong(job, f"runs without the labels of its flavor {name}")


def _progress(cluster: Cohorts) -> Iterator[Violation]:
    waiting = sorted(filter(_waits, cluster.workloads), key=_rank)
    heads: dict[str, Json] = {}
    fitting = []
    for workload in waiting:
        queue = cluster.queue_of(workload)
        if workload.get("status", {}).get("requeueState", {}).get("requeueAt"):
            continue
        if condition(workload, "Requeued").get("status") == "False":
            if queue is not None:
                yield _wrong(workload, "is not queued again, though nothing stands in the way")
            continue
        if condition(workload, "QuotaReserved").get("reason") in (None, "WaitingForPreemptedWorkloads"):
            yield _wrong(workload, "does not say why it waits, or waits for victims that are gone")
        if queue is None or (name := queue["metadata"]["name"]) in heads:
            continue
        heads |= {name: workload} if queue["spec"].get("queueingStrategy") == "StrictFIFO" else {}
        pod_sets = workload["spec"]["podSets"]
        # With more pod sets, only a search could tell what the first fit of each must find.
        for flavor in (
            {flavor for flavor, _ in cluster.quotas(("ClusterQueue", name))} if len(pod_sets) == 1 else ()
        ):
            more = Counter({(flavor, resource): n for resource, n in asked(workload, pod_sets[0]).items()})
            wished = pod_sets[0]["template"]["spec"].get("nodeSelector", {}).get("pool", flavor)
            if wished == flavor and not cluster.excess(name, more):
                fitting.append((workload, name, flavor, more))
    for workload, name, flavor, more in fitting:
        if cluster.is_own(name, more) or not _with_claims(cluster, heads, name, flavor).excess(name, more):
            yield _wrong(workload, f"fits flavor {flavor} of {name}, but waits")


def _with_claims(cluster: Cohorts, heads: dict[str, Json], borrower: str, flavor: str) -> Cohorts:
    """Quota that a StrictFIFO head waits for, and that is its queue's own, is not there to be borrowed."""
    claimed = Cohorts(cluster.objects.values())
    for name, head in heads.items():
        for pod_set in head["spec"]["podSets"] if name != borrower else ():
            more = Counter({(flavor, resource): n for resource, n in asked(head, pod_set).items()})
            if claimed.is_own(name, more):
                claimed.usage.setdefault(name, Counter()).update(more)
    return claimed


def _rank(workload: Json) -> tuple[int, str, str]:
    evicted = condition(workload, "Evicted")
    moved = evicted.get("status") == "True" and evicted["reason"] in ("PodsReadyTimeout", "AdmissionCheck")
    since = evicted["lastTransitionTime"] if moved else workload["metadata"]["creationTimestamp"]
    return -workload["spec"].get("priority", 0), since, name_of(workload)


ALL: tuple[Oracle[Cohorts], ...] = (
    Oracle("queue-statuses", "each queue's status is the sum of its Workloads", _queue_statuses),
    Oracle("no-idle-quota", "no quota is held with nothing behind it", _idle_quota),
    Oracle(
        "jobs-admitted",
        "each Job has one Workload, and runs only on the quota and flavors of that",
        _unadmitted_jobs,
    ),
    Oracle("admits", "every Workload that fits, and that nothing holds back, has its quota", _progress),
)
