"""What the gang tests share."""

import json

from moorage.lab import manifests
from moorage.model.commands import Create, Delete
from tests.scheduler.cluster import Y

GPU = {"pool": "gpu"}
GPU_TAINT = {"key": "gpu", "effect": "NoSchedule"}
ON_GPU = {"nodeSelector": GPU, "tolerations": [{"key": "gpu", "operator": "Exists"}]}
# Any order is a valid one for a list.
ORDERS = {
    "as created": list,
    "reversed": lambda objects: objects[::-1],
    "rotated": lambda objects: objects[2:] + objects[:2],
}


def declare(cluster, app, *groups, member_of="driver", style="", timeout=0, queue="root.a", **fields):
    """Submit APP-driver, which declares these groups."""
    annotations = manifests.gang(*groups, member_of=member_of, style=style, timeout=timeout)
    cluster.pod(f"{app}-driver", app=app, queue=queue, annotations=annotations, **fields)


def placeholders(cluster, app, group, nodes, cpu=1):
    """Leave placeholders as YuniKorn makes them. One with an empty string for a node is not bound."""
    annotations = {f"internal.{Y}placeholder": "true", Y + "task-group-name": group}
    for number, node in enumerate(nodes):
        cluster.pod(
            f"tg-{app}-{group}-{number}",
            cpu=cpu,
            node=node,
            labels={Y + "app-id": app, Y + "queue": "root.a"},
            annotations=annotations,
            terminationGracePeriodSeconds=0,
        )


def limit(cores=None, apps=None, **who):
    values = {"maxresources": cores and {"vcore": cores}, "maxapplications": apps}
    return {**who, **{key: value for key, value in values.items() if value}}


def record(cluster, name):
    return json.loads(cluster.stamp(name, "gang") or "{}")


def failed(cluster):
    """The reason of each pod that has failed."""
    statuses = {name: pod["status"] for name, pod in cluster.pods().items()}
    return {name: status.get("reason") for name, status in statuses.items() if status["phase"] == "Failed"}


def churn(cluster):
    """The pods that the scheduler has asked to create or delete."""
    commands = (each for each in cluster.commands if isinstance(each, Create | Delete))
    return [(type(each).__name__, each.target.name) for each in commands if each.target.kind.name == "Pod"]
