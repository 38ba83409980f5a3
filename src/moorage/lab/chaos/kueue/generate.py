"""Random settings, queues and jobs, small enough to collide often."""

from random import Random

from moorage.kueue.settings import PodsReady, Settings, Strategy
from moorage.lab import kueue_manifests as k
from moorage.model.commands import Json
from moorage.model.kueue import GROUP

QUEUES = ("a", "b", "c", "d")
COHORTS = ("left", "right", "top")
FLAVORS = ("spot", "fixed")
PRIORITIES = {"low": -5, "high": 5}
CHECK = "budget"


def settings(random: Random) -> Settings:
    both: tuple[Strategy, ...] = ("LessThanOrEqualToFinalShare", "LessThanInitialShare")
    patience = PodsReady(
        6, 6, backoff_base_seconds=2, backoff_max_seconds=8, backoff_limit=random.choice((None, 1))
    )
    return Settings(
        pods_ready=random.choice((None, patience)),
        fair_strategies=random.choice(((), (), (), both, both[:1], both[1:])),
    )


def cluster_queue(random: Random, name: str) -> Json:
    cohort = random.choice(("", "left", "left", "left", "right", "top"))
    reclaim = random.choice(("Never", "LowerPriority", "Any", "Any"))
    preemption: Json = {
        "withinClusterQueue": random.choice(("Never", "LowerPriority", "LowerOrNewerEqualPriority")),
        "reclaimWithinCohort": reclaim,
    }
    if reclaim != "Never" and random.random() < 0.3:
        preemption["borrowWithinCohort"] = {"policy": "LowerPriority"}
    ways = ("MayStopSearch", "TryNextFlavor")
    checks: Json = {"admissionChecksStrategy": {"admissionChecks": [{"name": CHECK}]}}
    return k.cluster_queue(
        name,
        _group(random, limits=bool(cohort)),
        cohort=cohort,
        preemption=preemption,
        queueingStrategy=random.choice(("StrictFIFO", "BestEffortFIFO", "BestEffortFIFO")),
        flavorFungibility={"whenCanBorrow": random.choice(ways), "whenCanPreempt": random.choice(ways)},
        fairSharing={"weight": random.choice(("1", "1", "0", "2500m", "1000000"))},
        **(checks if random.random() < 0.25 else {}),
    )


def cohort(random: Random, name: str) -> Json:
    parent = "top" if name != "top" and random.random() < 0.6 else ""
    return k.cohort(
        name, *([_group(random, limits=bool(parent))] if random.random() < 0.3 else []), parent=parent
    )


def _group(random: Random, *, limits: bool) -> Json:
    def quota(nominal: int) -> k.Quota:
        borrowing, lending = (
            random.randint(0, nominal) if limits and random.random() < 0.25 else None for _ in "bl"
        )
        return nominal, borrowing, lending

    flavors = FLAVORS[: random.choice((1, 1, 2))]
    return k.group(**{name: {"cpu": quota(random.randint(0, 5)), "memory": quota(12)} for name in flavors})


def pod_set(random: Random, name: str = "main") -> Json:
    requests = {"cpu": random.choice(("500m", "1", "1", "2")), "memory": random.choice("1124")}
    selector: Json = {"nodeSelector": {"pool": random.choice(FLAVORS)}} if random.random() < 0.15 else {}
    return k.pod_set(name, random.randint(1, 3), requests, **selector)


def job(random: Random, name: str) -> Json:
    pods, labels = pod_set(random), {f"{GROUP}/queue-name": random.choice(QUEUES)}
    if random.random() < 0.5:
        labels[f"{GROUP}/priority-class"] = random.choice(list(PRIORITIES))
    if random.random() < 0.08:
        labels[f"{GROUP}/max-exec-time-seconds"] = "9"
    counts = {"parallelism": pods["count"], "completions": pods["count"] + random.choice((0, 0, 2))}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": "default", "labels": labels},
        "spec": {"suspend": True, **counts, "template": pods["template"]},
    }


def workload(random: Random, name: str) -> Json:
    """One that another controller has made."""
    pod_sets = [pod_set(random, each) for each in ("driver", "workers")[: random.randint(1, 2)]]
    return k.workload(
        name, random.choice(QUEUES), *pod_sets, priority=random.choice((0, 0, *PRIORITIES.values()))
    )
