"""Resources, taints and cordons, node selectors and affinity, and host ports."""

from tests.differential.world import REQUIRED, expression, present

_GPU = "example.com/gpu"
_CORDON = "node.kubernetes.io/unschedulable"
_NODE_LABELS = {"zone": ("a", "b", "c"), "rack": ("r1", "r2", ""), "rank": ("1", "5", "10", "7")}


def resources(world):
    dice = world.dice
    for node in world.nodes:
        room = {"cpu": dice.one("2", "3500m", "4"), "memory": dice.one("4Gi", "4G", "8Gi")}
        room |= {"pods": dice.one("2", "110", "110", "110")}
        room |= {_GPU: dice.one("1", "2")} if dice.chance(0.6) else {}
        room |= {"ephemeral-storage": "10Gi"} if dice.chance(0.8) else {}
        node["status"]["capacity"] |= room
        node["status"]["allocatable"] |= room

    def container(name, **fields):
        requests = present(
            cpu=dice.one("", "0", "500m", "1", "1.5", "2"),
            memory=dice.one("", "1Gi", "2G", "2Gi", "1500Mi"),
        )
        requests |= {"ephemeral-storage": dice.one("5Gi", "6Gi")} if dice.chance(0.15) else {}
        limits = {_GPU: dice.one("0", "1", "1", "2")} if dice.chance(0.2) else {}
        amounts = {"requests": requests | limits, "limits": limits}
        return {"name": name, "image": "pause", "resources": amounts, **fields}

    def size(spec):
        spec["containers"] = [container(f"main{number}") for number in range(dice.one(1, 1, 2))]
        if dice.chance(0.35):
            spec["initContainers"] = [
                container(f"init{number}", **present(restartPolicy=dice.one("", "Always")))
                for number in range(dice.randint(1, 3))
            ]
        elif len(spec["containers"]) == 1 and dice.chance(0.3):
            spec["resources"] = {"requests": dice.one({"cpu": "2"}, {"cpu": "3", "memory": "3Gi"})}
        if dice.chance(0.15):
            spec["runtimeClassName"] = sandbox

    sandbox = world.named("sandbox")
    overhead = {"podFixed": {"cpu": "500m", "memory": "1Gi"}}
    world.add("node.k8s.io/v1", "RuntimeClass", sandbox, handler="sandbox", overhead=overhead)
    for _ in range(dice.randint(1, 4)):
        size(world.settle()["spec"])
    if dice.chance(0.5):
        _resizing(world)
    return lambda subject: size(subject.spec)


def _resizing(world):
    """Add a resident whose container still has another size than it asks for."""
    dice = world.dice
    pod = world.settle(cpu=dice.one("500m", "2"))
    had = {"cpu": dice.one("100m", "1", "3")}
    container = {"name": "main", "resources": {"requests": had}, "allocatedResources": had}
    pending = {"type": "PodResizePending", "status": "True", "reason": dice.one("Deferred", "Infeasible")}
    pod["status"] = {"phase": "Running", "containerStatuses": [container], "conditions": [pending]}


def taints(world):
    dice = world.dice
    keys, values, effects = ("gpu", "spot"), ("", "yes"), ("NoSchedule", "NoExecute", "PreferNoSchedule")
    for node in world.nodes:
        node["spec"]["taints"] = [
            {"key": key, "value": dice.choice(values), "effect": dice.choice(effects)}
            for key in dice.some(keys, 0, 2)
        ]
        if dice.chance(0.2):
            node["spec"]["unschedulable"] = True
            # The node controller adds the taint a moment after the cordon.
            node["spec"]["taints"] += [{"key": _CORDON, "effect": "NoSchedule"}] * dice.randint(0, 1)

    def toleration():
        key, effect = dice.one(*keys, *keys, _CORDON, ""), dice.one("", "", *effects)
        if not key or dice.chance(0.5):
            return present(key=key, operator="Exists", effect=effect)
        return present(key=key, operator=dice.one("", "Equal"), value=dice.choice(values), effect=effect)

    def constrain(subject):
        subject.spec["tolerations"] = [toleration() for _ in range(dice.randint(0, 3))]

    return constrain


def node_affinity(world):
    def constrain(subject):
        dice = world.dice
        if dice.chance(0.3):
            word = dice.one("zone", "rack")
            subject.spec.setdefault("nodeSelector", {})[world.key(word)] = dice.choice(_NODE_LABELS[word])
            if dice.chance(0.7):
                return
        subject.spec.setdefault("affinity", {})["nodeAffinity"] = {REQUIRED: node_selector(world)}

    return constrain


def node_selector(world):
    dice = world.dice

    def on_a_label():
        word = dice.choice(list(_NODE_LABELS))
        operator = dice.one("In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
        if operator in ("Gt", "Lt"):
            return expression(world.key("rank"), operator, dice.one("1", "5", "7", "10"))
        values = dice.some(_NODE_LABELS[word]) if operator in ("In", "NotIn") else ()
        return expression(world.key(word), operator, *values)

    def term():
        labels = [on_a_label() for _ in range(dice.one(0, 1, 1, 1, 1, 2))]
        fields = [expression("metadata.name", dice.one("In", "NotIn"), world.any_node())]
        return present(matchExpressions=labels, matchFields=dice.chance(0.15 if labels else 0.7) and fields)

    return {"nodeSelectorTerms": [term() for _ in range(dice.one(1, 1, 2))]}


def host_ports(world):
    dice = world.dice

    def listen(spec):
        host_network = dice.chance(0.15)
        ports = [
            present(
                containerPort=number,
                hostPort=0 if host_network or dice.chance(0.1) else number,
                protocol=dice.one("", "TCP", "TCP", "UDP", "SCTP"),
                hostIP=dice.one("", "0.0.0.0", "127.0.0.1", "127.0.0.2", "::"),
            )
            for number in dice.some((80, 443))
        ]
        spec |= present(hostNetwork=host_network)
        if dice.chance(0.25):
            helper = {"name": "listener", "image": "pause", "ports": ports}
            spec.setdefault("initContainers", []).append(
                helper | present(restartPolicy=dice.one("", "Always"))
            )
        else:
            spec["containers"][0]["ports"] = ports

    for _ in range(dice.randint(4, 8)):
        listen(world.settle()["spec"])
    return lambda subject: listen(subject.spec)
