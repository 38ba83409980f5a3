"""Random nodes, queues and Spark resources. Each timer is off, or shorter than a run's wait for quiet."""

import json
from random import Random

from moorage.kueue.settings import PodsReady, Settings
from moorage.lab import kueue_manifests as k
from moorage.lab import manifests, spark_manifests
from moorage.lab.chaos.kueue.generate import FLAVORS, PRIORITIES
from moorage.model.commands import Json
from moorage.model.kueue import PRIORITY_LABEL, QUEUE_LABEL

QUEUES = ("a", "b")
_K8S = "spark.kubernetes."
_SPOT = {"key": "spot", "effect": "NoSchedule"}
# More than any node has, and within most quotas.
_TOO_MANY_CORES = "7"


def settings(random: Random) -> Settings:
    """Without a limit, work that fits no node would be admitted and evicted for ever."""
    limit = random.choice((1, 2))
    return Settings(
        pods_ready=PodsReady(10, 10, backoff_base_seconds=2, backoff_max_seconds=6, backoff_limit=limit)
    )


def node(random: Random, number: int) -> Json:
    pool = FLAVORS[number % 2]
    labels = {"pool": pool, "disk": "ssd", "arch": "arm"}
    return manifests.node(
        f"n{number}", cpu=random.choice((4, 6, 6)), labels=labels, taints=[_SPOT] * (pool == "spot")
    )


def flavor(random: Random, name: str) -> Json:
    labels = {"pool": name, "disk": "ssd", "arch": "arm"}
    tolerations = [_SPOT] * (name == "spot") + [{"key": "drain", "effect": "NoSchedule"}] * random.randint(
        0, 1
    )
    return k.flavor(name, nodeLabels=labels, tolerations=[it | {"operator": "Exists"} for it in tolerations])


def queue_file(random: Random) -> str:
    limit = {"resources": {"max": {"vcore": random.randint(6, 12)}}} if random.random() < 0.3 else {}
    root = {"name": "root", "submitacl": "*", "queues": [{"name": "default", **limit}]}
    rules = [{"name": "fixed", "value": "root.default"}]
    return json.dumps({"partitions": [{"name": "default", "placementrules": rules, "queues": [root]}]})


def cluster_queue(random: Random, name: str) -> Json:
    flavors = random.sample(FLAVORS, random.choice((1, 1, 2)))
    quotas = k.group(**{each: {"cpu": random.choice((3, 4, 5, 9)), "memory": "32Gi"} for each in flavors})
    preemption = {
        "withinClusterQueue": random.choice(("LowerPriority", "LowerOrNewerEqualPriority")),
        "reclaimWithinCohort": random.choice(("Never", "LowerPriority", "Any")),
    }
    checks: Json = {"admissionChecksStrategy": {"admissionChecks": [{"name": "budget"}]}}
    return k.cluster_queue(
        name,
        quotas,
        cohort=random.choice(("", "all")),
        preemption=preemption,
        **(checks if random.random() < 0.2 else {}),
    )


def application(random: Random, name: str) -> Json:
    conf = {_K8S + "scheduler.name": "yunikorn", _K8S + "driver.request.cores": random.choice(("500m", "1"))}
    conf |= executor_size(random)
    spec: Json = {"applicationTolerations": _tolerations(random)}
    annotations = {"moorage.io/gang-scheduling": "false"} if random.random() < 0.2 else {}
    if random.random() < 0.25:
        counts = {"minExecutors": random.randint(0, 1), "initialExecutors": 1, "maxExecutors": 3}
        conf |= {
            f"spark.dynamicAllocation.{key}": str(it) for key, it in (counts | {"enabled": "true"}).items()
        }
        annotations |= {"moorage.io/reserve-executors": "initial"} if random.random() < 0.3 else {}
    else:
        conf["spark.executor.instances"] = random.choice("1122")
    if random.random() < 0.12:
        conf |= {"spark.executor.cores": _TOO_MANY_CORES, "spark.executor.instances": "1"}
    if random.random() < 0.15:
        conf[_K8S + "node.selector.pool"] = "fixed"
    if random.random() < 0.3:
        spec |= {"mainClass": "", "jars": "", "pyFiles": "local:///opt/spark/examples/pi.py"}
    if random.random() < 0.3:
        spec["executorSpec"] = {"podTemplateSpec": {"metadata": {"labels": {"team": "etl"}}}}
    if random.random() < 0.3:
        spec["configMapSpecs"] = [{"name": f"{name}-settings", "data": {"level": "info"}}]
        main = {"name": "main", "volumeMounts": [{"name": "settings", "mountPath": "/settings"}]}
        volume = {"name": "settings", "configMap": {"name": f"{name}-settings"}}
        spec["driverSpec"] = {"podTemplateSpec": {"spec": {"containers": [main], "volumes": [volume]}}}
    manifest = spark_manifests.application(name, conf, **spec)
    manifest["metadata"] |= {"labels": _labels(random), "annotations": annotations}
    return manifest


def executor_size(random: Random) -> dict[str, str]:
    choices = {"cores": "1112", "memory": ("1g", "1500m", "2g"), "pyspark.memory": ("0", "512m")}
    return {f"spark.executor.{key}": random.choice(values) for key, values in choices.items()}


def cluster(random: Random, name: str) -> Json:
    conf = {_K8S + "scheduler.name": "yunikorn"}
    master = _sized("master", "500m")
    manifest = spark_manifests.cluster(
        name, conf, workers=random.randint(1, 2), masterSpec=master, workerSpec=worker_spec(random)
    )
    manifest["metadata"]["labels"] = _labels(random)
    return manifest


def worker_spec(random: Random) -> Json:
    return _sized("worker", random.choice(("500m", "1", "1", "1", "2", _TOO_MANY_CORES)))


def _sized(role: str, cpu: str) -> Json:
    container = {"name": role, "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}
    return {"statefulSetSpec": {"template": {"spec": {"containers": [container]}}}}


def _labels(random: Random) -> dict[str, str]:
    (queue,) = random.choices(QUEUES, (3, 1))
    labels = {QUEUE_LABEL: queue} if random.random() < 0.8 else {}
    return labels | ({PRIORITY_LABEL: random.choice(list(PRIORITIES))} if random.random() < 0.8 else {})


def _tolerations(random: Random) -> Json:
    timeouts = (
        "driverStartTimeout",
        "driverReadyTimeout",
        "executorStartTimeout",
        "forceTerminationGracePeriod",
    )
    tolerations: Json = {
        "restartConfig": {
            "restartPolicy": random.choice(
                ("Never", "Never", "Always", "OnFailure", "OnInfrastructureFailure")
            ),
            "maxRestartAttempts": random.randint(1, 2),
            "restartBackoffMillis": random.choice((0, 3000)),
        },
        "applicationTimeoutConfig": {
            f"{each}Millis": random.choice((1000, 4000, 8000)) for each in timeouts if random.random() < 0.25
        },
        "resourceRetainPolicy": random.choice(("Never", "Never", "OnFailure", "Always")),
    }
    for chance, key, value in (
        (0.4, "instanceConfig", {"initExecutors": 1, "minExecutors": 1, "maxExecutors": 2}),
        (0.3, "resourceRetainDurationMillis", 5000),
        (0.1, "ttlAfterStopMillis", 8000),
    ):
        if random.random() < chance:
            tolerations[key] = value
    return tolerations
