"""The cluster that YuniKorn's replies were recorded on, and a way to compare replies with them."""

import json
from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

ROUTES = (
    "partitions",
    "partition/default/queues",
    "partition/default/queue/root.etl",
    "partition/default/nodes",
    "partition/default/node/n1",
    "partition/default/applications/active",
    "partition/default/application/etl",
    "partition/default/queue/root.etl.daily/applications",
    "partition/default/placementrules",
    "scheduler/node-utilizations",
)
_NANOSECONDS = ("time", "submissionTime", "requestTime", "allocationTime", "lastStateTransitionTime")
# These differ from run to run, so only their type and number of digits, hence their unit, are compared.
_VARYING = (*_NANOSECONDS, "lastOccurrence", "startTime", "creationTime")
# Ours gives its own words and does not retry a blocked pod, and UIDs are made by the API server.
_TYPED_ONLY = ("message", "count", "allocationKey")
# YuniKorn leaves it out because its allocation time is the pod's creation time.
_NOT_RECORDED = ("allocationDelay",)


def healthy_cluster(data):
    """Return the queue file, and the nodes and pods."""
    folder = data / "yunikorn-1.9" / "healthy"
    objects = json.loads((folder / "cluster.json").read_text())["items"]
    for obj in objects:
        del obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]
    return (folder / "queues.yaml").read_text(), objects


def as_submitted(objects):
    """Return the objects as they were before YuniKorn placed its pods."""
    for obj in objects:
        if obj["spec"].get("schedulerName") == "yunikorn":
            obj["spec"].pop("nodeName", None)
            obj["status"] = {"phase": "Pending"}
    return objects


def recorded(data, route):
    return json.loads((data / "yunikorn-1.9" / "rest" / f"{route.replace('/', '__')}.json").read_text())


def comparable(value, field=""):
    if isinstance(value, dict):
        return {key: comparable(part, key) for key, part in value.items() if key not in _NOT_RECORDED}
    if isinstance(value, list):
        items = [comparable(each) for each in value]
        return items if field == "stateLog" else sorted(items, key=_identity)
    if field in _VARYING:
        return type(value).__name__, len(str(value))
    # In Python, 0 equals False.
    return type(value).__name__ if field in _TYPED_ONLY else (isinstance(value, bool), value)


def without(value, *fields):
    if isinstance(value, dict):
        return {key: without(part, *fields) for key, part in value.items() if key not in fields}
    return [without(each, *fields) for each in value] if isinstance(value, list) else value


def code(event):
    return event["type"], event.get("eventChangeType", 0), event.get("eventChangeDetail", 0)


def comparable_events(events):
    """Count events, leaving out what depends on the run: wording, UIDs and the choice of nodes."""
    found = Counter()
    for event in without(events, "namespace", "podName"):
        kind = code(event)
        if kind[0] == 1 or kind[2] == 303:
            event["objectID"] = ""
        if kind[2] in (200, 201, 303):
            event["referenceID"] = ""
        if kind[2] != 302 and "message" in event:
            event["message"] = ""
        # YuniKorn reports a new limit or maximum with its old value, and adds each node cordoned.
        if kind[2] == 601:
            event["resource"] = {}
        if kind[2] != 403 and event.get("message") != "schedulable: false":
            found[
                json.dumps(event | {"timestampNano": len(str(event["timestampNano"]))}, sort_keys=True)
            ] += 1
    return found


def samples(text):
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def _identity(item):
    if not isinstance(item, dict):
        return str(item)
    names = [
        item.get(key) for key in ("queuename", "nodeID", "applicationID", "userName", "queuePath", "Name")
    ]
    return str([*names, item.get("type"), item.get("allocationTags", {}).get("kubernetes.io/meta/podName")])
