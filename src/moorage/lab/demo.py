"""The nodes of the local cluster, and a workload that keeps a few queues busy on them."""

import json
import random
import re
from typing import NamedTuple

import yaml

from moorage.lab import manifests
from moorage.lab.kube import Kube
from moorage.lab.kubelet import RUN_SECONDS, SIMULATED
from moorage.model.commands import Json
from moorage.model.identity import USER_INFO
from moorage.model.kinds import CONFIG_MAP, NODE, POD, Kind
from moorage.scheduler.config.configmaps import DEFAULTS

SCHEDULER_NAMESPACE = "yunikorn"
NAMESPACE = "demo"
JOB = Kind("Job", "batch/v1", "jobs")
NODE_CORES = 8
GIB_PER_CORE = 4

OURS = "lab.moorage.io/demo"
# `yunikorn-configs` takes precedence over this ConfigMap, and stays free for the user's own queues.
_ACTIVE_JOBS_PER_QUEUE = 3
_KEEP_FINISHED_SECONDS = 5
_MAX_PODS_PER_JOB = 16
# A smaller cluster has no room to spare.
_NODES_FOR_A_STRANGER = 4
_REPLACE_VICTIMS = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}


class Team(NamedTuple):
    """A leaf queue, its share of the cluster in eighths, its pods' size, and how often a Job is a gang."""

    queue: str
    guaranteed: int
    maximum: int
    pod_cores: int
    gangs: float = 0
    users: tuple[str, ...] = ()
    group: str = "analytics"


TEAMS = (
    Team("root.etl", guaranteed=3, maximum=5, pod_cores=2, gangs=0.25, users=("airflow",)),
    Team("root.ml.train", guaranteed=2, maximum=4, pod_cores=4, gangs=1, users=("mei", "omar"), group="ml"),
    Team("root.ml.tune", guaranteed=1, maximum=2, pod_cores=1, users=("mei", "ines"), group="ml"),
    Team("root.adhoc", guaranteed=1, maximum=2, pod_cores=1, users=("ines", "jonas", "priya")),
)
_ML = Team("root.ml", guaranteed=3, maximum=5, pod_cores=0)


def set_nodes(kube: Kube, count: int) -> None:
    """Leave exactly `count` nodes of ours, whatever an earlier start made. Other nodes are not touched."""
    names = {f"sim-{number}" for number in range(1, count + 1)}
    surplus = {
        node["metadata"]["name"]: node
        for node in kube.list(NODE, labels=f"{SIMULATED}=true")
        if re.fullmatch(r"sim-\d+", node["metadata"]["name"]) and node["metadata"]["name"] not in names
    }
    if surplus:
        kube.delete_many(NODE, surplus.values())
        kube.delete_many(POD, (pod for pod in kube.list(POD) if pod["spec"].get("nodeName") in surplus))
    memory = f"{NODE_CORES * GIB_PER_CORE}Gi"
    labels = {SIMULATED: "true", "kubernetes.io/os": "linux"}
    kube.each(
        kube.ensure, (manifests.node(name, cpu=NODE_CORES, memory=memory, labels=labels) for name in names)
    )


def queues_yaml(nodes: int) -> str:
    def queue(team: Team, *children: Json) -> Json:
        def share(eighths: int) -> Json:
            cores = _cores(nodes, eighths)
            return {"vcore": cores, "memory": f"{cores * GIB_PER_CORE}Gi"}

        resources = {"guaranteed": share(team.guaranteed), "max": share(team.maximum)}
        below = {"queues": list(children)} if children else {}
        return {"name": team.queue.rpartition(".")[2], "resources": resources, **below}

    etl, train, tune, adhoc = map(queue, TEAMS)
    ml = queue(_ML, train, tune)
    ml["limits"] = [{"limit": "the team", "groups": ["ml"], "maxresources": {"vcore": _cores(nodes, 4)}}]
    adhoc["limits"] = [{"limit": "each user", "users": ["*"], "maxresources": {"vcore": _cores(nodes, 1)}}]
    partition = {
        "name": "default",
        # A pod that names no queue goes to one for its namespace.
        "placementrules": [{"name": "provided"}, {"name": "tag", "value": "namespace", "create": True}],
        "queues": [{"name": "root", "submitacl": "*", "queues": [etl, ml, adhoc]}],
    }
    return yaml.safe_dump({"partitions": [partition]}, sort_keys=False)


def remove(kube: Kube) -> None:
    """Take away the queues and Jobs of an earlier start."""
    for kind, namespace in ((JOB, NAMESPACE), (POD, NAMESPACE), (CONFIG_MAP, SCHEDULER_NAMESPACE)):
        kube.delete_many(kind, kube.list(kind, namespace, labels=OURS))


class Demo:
    """Submits Jobs in waves, so that queues fill to their maxima, compete and drain."""

    def __init__(self, kube: Kube, nodes: int, seed: int | None = None) -> None:
        self._kube = kube
        self._nodes = nodes
        self._random = random.Random(seed)

    def install(self) -> None:
        self._kube.ensure(manifests.namespace(NAMESPACE))
        data = {"queues.yaml": queues_yaml(self._nodes)}
        config = manifests.config_map(DEFAULTS, data, namespace=SCHEDULER_NAMESPACE)
        config["metadata"]["labels"] = {OURS: "true"}
        # Ours is sized for an earlier number of nodes; one that the user made stays.
        self._kube.delete_many(CONFIG_MAP, self._kube.list(CONFIG_MAP, SCHEDULER_NAMESPACE, labels=OURS))
        self._kube.ensure(config)
        if self._nodes >= _NODES_FOR_A_STRANGER:
            self._kube.ensure(_stranger())

    def step(self) -> None:
        """Maybe submit a Job to each queue. Finished Jobs count until collected, so none pile up."""
        jobs = self._kube.list(JOB, NAMESPACE, labels=OURS)
        for team in TEAMS:
            present = [job for job in jobs if job["metadata"]["labels"][OURS] == team.queue]
            active = sum("completionTime" not in job["status"] for job in present)
            wanted = active == 0 or (active < _ACTIVE_JOBS_PER_QUEUE and self._random.random() < 0.2)
            if wanted and len(present) < 2 * _ACTIVE_JOBS_PER_QUEUE:
                self._kube.ensure(self._job(team))

    def _job(self, team: Team) -> Json:
        name = f"{team.queue.rpartition('.')[2]}-{self._random.getrandbits(24):06x}"
        most = min(_MAX_PODS_PER_JOB, _cores(self._nodes, team.maximum) // team.pod_cores)
        pods = self._random.randint(max(1, most // 4), max(1, most * 3 // 4))
        labels = {OURS: team.queue}
        memory = f"{team.pod_cores * self._random.randint(1, GIB_PER_CORE)}Gi"
        annotations = {RUN_SECONDS: str(self._random.randint(5, 15))}
        annotations[USER_INFO] = json.dumps({"user": self._random.choice(team.users), "groups": [team.group]})
        if self._random.random() < team.gangs:
            group = manifests.task_group("workers", pods, cpu=team.pod_cores, memory=memory)
            annotations |= manifests.gang(group, member_of="workers")
        pod = manifests.pod(
            "",
            namespace="",
            cpu=team.pod_cores,
            memory=memory,
            queue=team.queue,
            app=name,
            labels=labels,
            annotations=annotations,
        )
        return job(name, labels, pods, pod)


def job(name: str, labels: dict[str, str], pods: int, pod: Json, *, suspend: bool = False) -> Json:
    return {
        "apiVersion": JOB.api_version,
        "kind": JOB.name,
        "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
        "spec": {
            "suspend": suspend,
            "parallelism": pods,
            "completions": pods,
            "backoffLimit": 0,
            "podFailurePolicy": {"rules": [_REPLACE_VICTIMS]},
            "ttlSecondsAfterFinished": _KEEP_FINISHED_SECONDS,
            "template": {"metadata": pod["metadata"], "spec": pod["spec"]},
        },
    }


def _stranger() -> Json:
    """A pod of another scheduler, which takes room on a node and is in no queue."""
    return manifests.pod(
        "database",
        namespace=NAMESPACE,
        cpu=2,
        memory="8Gi",
        scheduler="default-scheduler",
        node="sim-1",
        labels={OURS: "true"},
    )


def _cores(nodes: int, eighths: int) -> int:
    return nodes * NODE_CORES * eighths // 8
