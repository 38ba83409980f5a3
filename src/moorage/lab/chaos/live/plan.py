"""All that a seed decides about a live run: the cluster, the queue file, the workload and the faults.

The workload keeps to what Moorage and YuniKorn treat alike. Every pod names its user and a queue that
takes it, ids are unique across namespaces, and nothing has a guarantee or a limit on applications.
"""

import json
from hashlib import sha256
from math import ceil
from random import Random

import msgspec
from msgspec import Struct

from moorage.lab import manifests
from moorage.lab.chaos import generate
from moorage.lab.chaos.scenarios import SCENARIOS, Rates
from moorage.lab.kubelet import SIMULATED
from moorage.lab.oracles.objects import Y
from moorage.model.commands import Json
from moorage.scheduler.config.configmaps import CONFIGS

NAMESPACE = "yunikorn"
# A scenario gives these as a share of binds, and the others as a number of steps.
BIND_FAULTS = ("bind-refused", "bind-lost", "bind-reply-lost", "bind-reply-late", "bind-late")
STEP_FAULTS = (
    "crash",
    "node-flapped",
    "application-deleted",
    "watch-lagging",
    "watch-dropped",
    "watch-relisted",
)
# What a scenario's `failover` comes to. Each waits for a Lease to run out, so it fires a quarter as often.
LEADER_FAULTS = ("leader-killed", "leader-paused")
WORK = "work"
EVERY_BIND_FAULT = "every bind fault"

_WORK_STEPS = 12
_PAUSE_SECONDS = 5.0
_USERS = {"ann": ["dev"], "bob": ["dev", "ops"], "eve": ["ops"], "tom": ["guests"]}
_QUEUES = ("root.a", "root.b", "root.team.x", "root.team.y", "root.spaces.one", "root.spaces.two")
_PRIORITIES = {-10: "low", 10: "high", 100: "urgent"}
# Its pods fit whatever else runs, so a fault that needs a bind can have one.
_LIGHT_QUEUE = "root.light"


class Step(Struct, frozen=True):
    action: str
    pause_seconds: float
    # What it submits.
    pods: list[Json]
    # For the choices that depend on what runs at the time, such as which node flaps.
    seed: int


class Plan(Struct, frozen=True):
    seed: int
    rates: Rates
    queue_file: str
    nodes: list[Json]
    # The other objects that exist before the scheduler starts, in the order they are made.
    objects: list[Json]
    steps: list[Step]

    def digest(self) -> str:
        return sha256(msgspec.json.encode(self)).hexdigest()


def plan_for(seed: int, scenario: str, *, replicated: bool = True) -> Plan:
    random = Random(f"{seed}/live")
    rates = {name: rate for name, rate in SCENARIOS[scenario].items() if name in BIND_FAULTS + STEP_FAULTS}
    if replicated and (failovers := SCENARIOS[scenario].get("failover")):
        rates |= dict.fromkeys(LEADER_FAULTS, ceil(failovers / 4))
    # The odd memory is more than the heavy pods can fill.
    nodes = [manifests.node("n0", memory="17000Mi")]
    nodes += [generate.node(random, f"n{number}") for number in range(1, random.randint(3, 6))]
    for node in nodes:
        node["metadata"]["labels"][SIMULATED] = "true"
    queue_file = _queue_file(random)
    # A health check that repairs the books would hide what the run looks for.
    settings = {"queues.yaml": queue_file, "health.checkInterval": "0s"}
    objects = [manifests.namespace(name) for name in (NAMESPACE, *generate.NAMESPACES)]
    objects += [manifests.config_map(CONFIGS, settings, namespace=NAMESPACE)]
    objects += [_priority_class(name, value) for value, name in _PRIORITIES.items()]
    actions = _actions(random, rates)
    steps = [
        Step(
            action,
            random.uniform(0, 2 * _PAUSE_SECONDS / len(actions)),
            _pods(random, action, f"app{number}"),
            random.getrandbits(32),
        )
        for number, action in enumerate(actions)
    ]
    return Plan(seed, rates, queue_file, nodes, objects, steps)


def _actions(random: Random, rates: Rates) -> list[str]:
    """A restart heals drifted books, so crashes come early, and every other fault also after the last."""
    late = [name for name in STEP_FAULTS if name in rates and name != "crash"]
    rest = [name for name in late for _ in range(round(rates[name]) - 1)] + [WORK] * _WORK_STEPS
    random.shuffle(rest)
    early = rest[: len(rest) // 2] + ["crash"] * round(rates.get("crash", 0))
    early += [name for name in LEADER_FAULTS for _ in range(round(rates.get(name, 0)))]
    # The last flap stays last, so that nothing removes the pods it hits before they are judged.
    flap = [name for name in late if name == "node-flapped"]
    late = rest[len(rest) // 2 :] + [name for name in late if name not in flap]
    random.shuffle(early)
    random.shuffle(late)
    return [WORK, WORK, *early, *late, EVERY_BIND_FAULT, *flap]


def _pods(random: Random, action: str, name: str) -> list[Json]:
    light = action in ("crash", "application-deleted", EVERY_BIND_FAULT, *LEADER_FAULTS)
    namespace, user = random.choice(generate.NAMESPACES), random.choice(list(_USERS))
    queue = _LIGHT_QUEUE if light else random.choice(_QUEUES)
    info = {Y + "user.info": json.dumps({"user": user, "groups": _USERS[user]})}
    spec = {"cpu": None, "memory": "1Mi"} if light else _spec(random)
    size = len(BIND_FAULTS) + 1 if light else random.randint(1, 4)
    pods = [
        manifests.pod(
            f"{name}-{number}", namespace=namespace, app=name, queue=queue, annotations=info, **spec
        )
        for number in range(size)
    ]
    if action in LEADER_FAULTS:
        # The light ones are sure of a bind, and the others are for the two leaders to compete over.
        pods += [pod for number in range(3) for pod in _pods(random, WORK, f"{name}x{number}")]
    return pods


def _spec(random: Random) -> Json:
    """Add what a real API server asks of a generated pod."""
    spec = generate.pod_spec(random)
    spec.pop("schedulingGates", None)
    if "priority" in spec:
        spec["priorityClassName"] = _PRIORITIES[spec.pop("priority")]
    for container in [*spec.get("initContainers", ()), *spec.get("containers", ())]:
        container["image"] = "pause"
        for port in container.get("ports", ()):
            port["containerPort"] = port["hostPort"]
    return spec


def _priority_class(name: str, value: int) -> Json:
    head = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}}
    return head | {"value": value}


def _queue_file(random: Random) -> str:
    def most(cores: int) -> Json:
        return {"resources": {"max": {"vcore": str(cores)}}}

    def leaf(name: str, most_cores: int, *holders: tuple[str, str]) -> Json:
        cores = random.randint(3, most_cores)
        limits = [
            {kind: [who], "maxresources": {"vcore": str(random.randint(2, cores))}} for kind, who in holders
        ]
        policy = {"application.sort.policy": random.choice(("fifo", "fair"))}
        return {"name": name, **most(cores), "properties": policy, "limits": limits}

    team_cores = random.randint(4, 8)
    children = [leaf("x", team_cores), leaf("y", team_cores)]
    queues = [
        leaf("a", 6, ("users", "ann"), ("users", "*")),
        leaf("b", 6, ("groups", random.choice(("dev", "ops"))), ("groups", "*")),
        {"name": "team", "parent": True, **most(team_cores), "queues": children},
        {"name": "spaces", "parent": True, "childtemplate": most(random.randint(2, 5))},
        {"name": _LIGHT_QUEUE.removeprefix("root.")},
    ]
    partition = {
        "name": "default",
        "placementrules": [{"name": "provided", "create": True}],
        "nodesortpolicy": {"type": random.choice(("fair", "binpacking"))},
        "queues": [{"name": "root", "submitacl": "*", "queues": queues}],
    }
    return json.dumps({"partitions": [partition]})
