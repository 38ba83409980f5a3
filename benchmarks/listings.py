"""Pods and nodes as the API server sends them, with all that a running cluster puts on them.

They are filled in from templates, since building a million dictionaries would take longer than what is timed.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from moorage.lab import manifests
from moorage.lab.sim.clock import EPOCH
from moorage.lab.sim.store import timestamp
from moorage.model.commands import Json
from moorage.model.identity import USER_INFO

_TIME = timestamp(EPOCH)
_SIZES = (("500m", "1Gi"), ("1", "2Gi"), ("1", "4Gi"), ("2", "8Gi"))


class Job(NamedTuple):
    """What the pods of one application have in common."""

    name: str
    namespace: str
    queue: str
    user: str
    group: str
    size: int


def pod(
    number: int,
    job: Job,
    version: int,
    node: str = "",
    stamp: Mapping[str, str] = {},
    condition: Json | None = None,
) -> bytes:
    """A pod that runs if it has a node, and else waits, perhaps with a condition that says why."""
    cpu, memory = _SIZES[job.size % len(_SIZES)]
    fields = {
        b"name": b"%s-exec-%d" % (job.name.encode(), number),
        b"uid": b"%08x-6f1c-4d0e-9a57-3b2e8c41d7aa" % number,
        b"version": b"%d" % version,
        b"number": b"%d" % number,
        b"app": job.name.encode(),
        b"namespace": job.namespace.encode(),
        b"queue": job.queue.encode(),
        b"user": job.user.encode(),
        b"group": job.group.encode(),
        b"cpu": cpu.encode(),
        b"memory": memory.encode(),
        b"node": node.encode(),
        b"stamp": msgspec.json.encode(stamp)[1:-1] + b"," * bool(stamp),
        b"condition": msgspec.json.encode(condition) if condition else b"",
    }
    return (_RUNNING if node else _WAITING) % fields


def node(number: int, version: int) -> bytes:
    name = f"node-{number}"
    labels = {f"example.com/label-{each}": f"value-{number % (each + 2)}" for each in range(12)}
    manifest = manifests.node(name, cpu=64, memory="256Gi", labels=labels)
    images = [
        {"names": [f"example.com/image-{each}@sha256:{'0' * 64}"], "sizeBytes": 10**9} for each in range(30)
    ]
    manifest["status"]["images"] = images
    return encoded(manifest, version)


def encoded(manifest: Json, version: int) -> bytes:
    meta = {"uid": manifest["metadata"]["name"], "resourceVersion": str(version), "creationTimestamp": _TIME}
    return msgspec.json.encode({**manifest, "metadata": manifest["metadata"] | meta})


def page(items: Iterable[bytes]) -> bytes:
    return b'{"metadata":{"resourceVersion":"1"},"items":[%s]}' % b",".join(items)


def line(change: bytes, obj: bytes) -> bytes:
    return b'{"type":"%s","object":%s}' % (change, obj)


def _template(*, running: bool) -> bytes:
    """A Spark executor."""
    resources = {kind: {"cpu": "%(cpu)s", "memory": "%(memory)s"} for kind in ("requests", "limits")}
    mounts = [{"name": name, "mountPath": f"/var/run/{name}"} for name in ("conf", "scratch", "token")]
    container = {
        "name": "executor",
        "image": "example.com/spark:4.0.0",
        "args": ["executor"],
        "env": [{"name": f"SPARK_SETTING_{each}", "value": f"%(app)s-value-{each}"} for each in range(16)],
        "ports": [{"name": "blockmanager", "containerPort": 7079, "protocol": "TCP"}],
        "resources": resources,
        "volumeMounts": mounts,
    }
    owned = {
        f'k:{{"name":"SPARK_SETTING_{each}"}}': {".": {}, "f:name": {}, "f:value": {}} for each in range(16)
    }
    metadata = {
        "name": "%(name)s",
        "namespace": "%(namespace)s",
        "uid": "%(uid)s",
        "resourceVersion": "%(version)s",
        "creationTimestamp": _TIME,
        "labels": {
            "applicationId": "%(app)s",
            "queue": "%(queue)s",
            "spark-app-selector": "%(app)s",
            "spark-exec-id": "%(number)s",
            "spark-role": "executor",
            "spark-version": "4.0.0",
        },
        "annotations": {"STAMP": 0, USER_INFO: '{"user":"%(user)s","groups":["%(group)s"]}'},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "%(app)s-driver", "uid": "%(app)s"}],
        "managedFields": [{"manager": "spark", "operation": "Update", "fieldsV1": {"f:env": owned}}],
    }
    spec = {
        "schedulerName": "yunikorn",
        "priority": 0,
        "preemptionPolicy": "PreemptLowerPriority",
        "restartPolicy": "Never",
        "containers": [container],
        "volumes": [
            {"name": "conf", "configMap": {"name": "%(app)s-conf"}},
            {"name": "scratch", "emptyDir": {}},
            {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
        ],
        "tolerations": [
            {
                "key": f"node.kubernetes.io/{key}",
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": 300,
            }
            for key in ("not-ready", "unreachable")
        ],
    }
    status: Json = {"phase": "Pending", "conditions": ["CONDITION"], "qosClass": "Guaranteed"}
    if running:
        spec["nodeName"] = "%(node)s"
        kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
        state = {"name": "executor", "ready": True, "state": {"running": {"startedAt": _TIME}}}
        state |= {
            "containerID": f"containerd://{'0' * 64}",
            "imageID": f"example.com/spark@sha256:{'0' * 64}",
        }
        state |= {"allocatedResources": resources["requests"], "resources": resources, "volumeMounts": mounts}
        status |= {
            "phase": "Running",
            "startTime": _TIME,
            "conditions": [{"type": kind, "status": "True", "lastTransitionTime": _TIME} for kind in kinds],
            "containerStatuses": [state],
        }
    text = msgspec.json.encode({"metadata": metadata, "spec": spec, "status": status})
    return text.replace(b'"STAMP":0,', b"%(stamp)s").replace(b'"CONDITION"', b"%(condition)s")


_WAITING, _RUNNING = _template(running=False), _template(running=True)
