"""Dumps and clusters from the simulator, and ways to pick them apart."""

import json

from moorage.web.statedump import state_dump
from moorage.web.views import Views
from tests.scheduler.cluster import Cluster, queue, user


def busy_cluster(**options):
    """`etl` runs two pods on n1 and has one waiting, and another scheduler's pod fills n2."""
    limits = [{"groups": ["staff"], "maxresources": {"vcore": 2}}]
    cluster = Cluster(queue("a", cpu=2, limits=limits), queue("b"), nodes=[8, 1], **options)
    cluster.pod("foreign", scheduler="default-scheduler", node="n2")
    cluster.app("etl", 3, annotations=user("ann", "staff"))
    return cluster.run()


def dump_of(cluster):
    scheduler = cluster.process.controller
    return json.loads(json.dumps(state_dump(scheduler, Views(scheduler, 0), cluster.clock.now)))


def objects_of(cluster):
    items = [obj for kind in ("Pod", "Node") for obj in cluster.store.objects(kind).values()]
    return {"apiVersion": "v1", "kind": "List", "items": json.loads(json.dumps(items))}


def named(objects, name):
    return next(obj for obj in objects["items"] if obj["metadata"]["name"] == name)


def without(objects, *names):
    return objects | {"items": [obj for obj in objects["items"] if obj["metadata"]["name"] not in names]}


def blamed(report):
    """Return what each kind of finding is about."""
    found = {}
    for finding in report["findings"]:
        found.setdefault(finding["kind"], set()).add(finding["objects"][0])
    return found


def cores(report):
    """Return each queue's true and reported cores."""
    return {
        row["queue"]: tuple(row[side].get("vcore", 0) / 1000 for side in ("true", "reported"))
        for row in report["queues"]
    }
