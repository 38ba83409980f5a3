"""Random nodes, queue files and applications, small enough to collide often."""

import json
from collections.abc import Iterator
from random import Random
from typing import Any

from moorage.lab import manifests
from moorage.lab.kubelet import RUN_SECONDS
from moorage.lab.oracles.objects import Y
from moorage.model.commands import Json

NAMESPACES = ("north", "south", "east")
GPU = "nvidia.com/gpu"
_USERS = {"ann": ["dev"], "bob": ["dev", "ops"], "eve": ["ops"], "tom": []}
_QUEUES = (
    "root.a",
    "root.a",
    "root.b",
    "root.team.x",
    "root.team.x",
    "root.team.y",
    "root.team",
    "root.none",
    "",
)


def node(random: Random, name: str) -> Json:
    return manifests.node(
        name,
        cpu=random.choice((2, 4, 4, 8)),
        memory=random.choice(("8Gi", "16Gi")),
        pods=random.choice((4, 110, 110)),
        extended={GPU: 2} if random.random() < 0.3 else {},
        labels={"zone": random.choice("ab")},
        taints=[{"key": "dedicated", "effect": "NoSchedule"}] if random.random() < 0.15 else [],
    )


def namespace_annotations(random: Random) -> dict[str, str | None]:
    quota = json.dumps({"cpu": str(random.randint(1, 5))})
    return {
        Y + "namespace.quota": quota if random.random() < 0.4 else None,
        Y + "namespace.maxApps": "1" if random.random() < 0.15 else None,
    }


def queue_file(random: Random, batch: Random | None = None) -> str:
    """Return a valid file. Any queue may be missing, so a reload drains some. `batch` adds guarantees."""
    team = _queue(random, "team", 12, nested=False)
    team_cores = team.get("resources", {}).get("max", {}).get("vcore", 12)
    team["parent"] = True
    team["queues"] = [
        _queue(random, name, team_cores, nested=True) for name in "xy" if random.random() < 0.85
    ]
    if "maxapplications" in team:
        for child in team["queues"]:
            child["maxapplications"] = random.randint(1, team["maxapplications"])
    leaves = [_queue(random, name, 8, nested=False) for name in "ab" if random.random() < 0.85]
    if leaves and random.random() < 0.1:
        leaves[0]["parent"] = True
    template = {"resources": {"max": {"vcore": random.randint(2, 6)}}} if random.random() < 0.5 else {}
    spaces = {"name": "spaces", "parent": True, "childtemplate": template}
    queues = [*leaves, *([team] if random.random() < 0.9 else []), spaces]
    for queue in queues:
        queue["submitacl"] = "*" if random.random() < 0.9 else "ann ops"
    rules: list[Json] = [{"name": "provided", "create": random.random() < 0.5}]
    if random.random() < 0.8:
        parent = {"name": "fixed", "value": "root.spaces"}
        rules.append({"name": "tag", "value": "namespace", "create": True, "parent": parent})
    partition: Json = {
        "name": "default",
        "placementrules": rules,
        "nodesortpolicy": {"type": random.choice(("fair", "binpacking"))},
        "queues": [{"name": "root", "queues": queues}],
    }
    if batch is not None:
        partition["preemption"] = {"quotapreemptionenabled": batch.random() < 0.5}
        for queue in [*leaves, team]:
            _guarantee(batch, queue, 12)
        queues.append(
            {"name": "stream", "submitacl": "*", **batch.choice(({}, {"resources": {"max": {"vcore": 4}}}))}
        )
    return json.dumps({"partitions": [partition]})


def _guarantee(random: Random, queue: Json, most_cores: int) -> int:
    """Return how many of the cores it guarantees, itself or below."""
    for chance, key, value in (
        (1, "preemption.delay", f"{random.randint(1, 5)}s"),
        (0.15, "preemption.policy", random.choice(("fence", "disabled"))),
        (0.2, "preemption.min.runtime", "6s"),
        (0.6, "quota.preemption.delay", "3s"),
    ):
        if random.random() < chance:
            queue["properties"][key] = value
    # Limits that are too tight leave nothing to compete for.
    if random.random() < 0.6:
        queue.pop("limits", None)
    if random.random() < 0.4 and not queue.get("queues"):
        queue.pop("resources", None)
    resources = queue.setdefault("resources", {})
    most_cores = min(most_cores, resources.get("max", {}).get("vcore", most_cores))
    own = random.randint(1, min(most_cores, 4)) if most_cores and random.random() < 0.7 else 0
    if own:
        resources["guaranteed"] = {"vcore": own}
    below = 0
    for child in queue.get("queues", ()):
        below += _guarantee(random, child, (own or most_cores) - below)
    return own or below


def _queue(random: Random, name: str, most_cores: int, nested: bool) -> Json:
    cores = random.randint(2, most_cores)
    queue: Json = {"name": name, "properties": {}}
    if random.random() < 0.7:
        queue["resources"] = {"max": {"vcore": cores, **({GPU: 1} if random.random() < 0.2 else {})}}
    if random.random() < 0.25 and not nested:
        queue["maxapplications"] = random.randint(2, 3)
    for key, value in (
        ("application.sort.policy", "fair"),
        ("application.sort.priority", "disabled"),
        ("priority.policy", "fence"),
        ("priority.offset", str(random.randint(-5, 5))),
    ):
        if random.random() < 0.25:
            queue["properties"][key] = value
    if random.random() < 0.4 and not nested:
        holders = [
            ("users", "ann"),
            ("users", "*"),
            ("groups", random.choice(("dev", "ops"))),
            ("groups", "*"),
        ]
        chosen = holders[random.randint(0, 2) : random.randint(3, 4)]
        queue["limits"] = [{kind: [who], **_limit(random, cores)} for kind, who in chosen]
    return queue


def _limit(random: Random, most_cores: int) -> Json:
    if random.random() < 0.25:
        return {"maxapplications": random.randint(1, 2)}
    return {"maxresources": {"vcore": random.randint(1, most_cores)}}


def application(random: Random, name: str) -> Iterator[Json]:
    """Yield a driver, and then executors that may say less about themselves than it does."""
    namespace, user = random.choice(NAMESPACES), random.choice(list(_USERS))
    queue = random.choice((*_QUEUES, f"root.spaces.{namespace}-{random.randint(1, 2)}"))
    app = name if random.random() < 0.9 else random.choice(("", "shared"))
    info = {Y + "user.info": json.dumps({"user": user, "groups": _USERS[user]})}
    terse, spec = random.random() < 0.3, pod_spec(random)
    for number in range(random.randint(1, 6)):
        if number == 1 and random.random() < 0.5:
            spec = pod_spec(random)
        seconds = {RUN_SECONDS: str(random.randint(1, 25))} if random.random() < 0.75 else {}
        silent = terse and number > 0
        yield manifests.pod(
            f"{name}-{number}",
            namespace=namespace,
            app=app,
            queue="" if silent else queue,
            annotations=seconds if silent else seconds | info,
            **spec,
        )


def pod_spec(random: Random) -> dict[str, Any]:
    """Return arguments for `manifests.pod`."""
    cpu = random.choice(("500m", "1", "1", "2", "3"))
    spec: dict[str, Any] = {"cpu": cpu, "memory": random.choice((None, "1Gi", "3Gi"))}
    zones = {"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": [random.choice("ab")]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [zones]}}
    sidecar = {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "250m"}}}
    listener = {"name": "main", "resources": {"requests": {"cpu": cpu}}, "ports": [{"hostPort": 80}]}
    for chance, key, value in (
        (0.1, "extended", {GPU: 1}),
        (0.15, "nodeSelector", {"zone": random.choice("ab")}),
        (0.1, "affinity", {"nodeAffinity": required}),
        (0.3, "tolerations", [{"key": "dedicated", "operator": "Exists"}]),
        (0.3, "priority", random.choice((-10, 10, 100))),
        (0.1, "initContainers", [sidecar, {"name": "fetch", "resources": {"requests": {"cpu": "1"}}}]),
        (0.08, "containers", [listener]),
        (0.05, "schedulingGates", [{"name": "example.com/gate"}]),
    ):
        if random.random() < chance:
            spec[key] = value
    return spec


def rival(random: Random, name: str) -> Json:
    """Return a pod of another scheduler, which may ask for a queue all the same."""
    return manifests.pod(
        name,
        namespace=random.choice(NAMESPACES),
        cpu=random.choice((1, 2, 4)),
        queue="root.a",
        scheduler="default-scheduler",
        annotations={RUN_SECONDS: str(random.randint(1, 60))},
    )
