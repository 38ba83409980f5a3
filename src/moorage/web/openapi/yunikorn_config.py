"""YuniKorn's routes for the configuration."""

from moorage.scheduler.config.encoding import MAX_BYTES, MIB
from moorage.web.openapi.terms import (
    BOOLEAN,
    INTEGER,
    JSON,
    NOT_READY,
    NUMBER,
    STRING,
    failures,
    get,
    list_of,
    map_of,
    one_of,
    operation,
    record,
    ref,
    reply,
    said,
)
from moorage.web.openapi.yunikorn_books import NAMES, NO_PARTITION, PARTITION, TAG, P

_YAML = "application/x-yaml"
_IN_FORCE = {
    "description": f"YAML with lower-case keys, unless Accept is exactly {JSON}",
    "content": {_YAML: {"schema": STRING}, JSON: {"schema": ref("Config")}},
}
_VERDICT = reply(
    f"Whether it would load. A file over {MAX_BYTES // MIB} MiB would not",
    record({"allowed": BOOLEAN}, reason=STRING),
)
_UNJUDGED = {
    400: "The body does not match its Content-Encoding",
    408: "The body came too slowly",
    503: "Too many files are being checked, or this one took too long",
}
PATHS = {
    "/ws/v1/config": {"get": operation(TAG, "The config in force", {200: _IN_FORCE} | failures(NOT_READY))},
    "/ws/v1/validate-conf": {
        "post": operation(
            TAG, "Check a queue file, and change nothing", {200: _VERDICT} | failures(_UNJUDGED)
        )
        | {"requestBody": {"content": {_YAML: {"schema": STRING}}}}
    },
    f"{P}/placementrules": get(
        TAG, "The placement rules in order", list_of(ref("PlacementRule")), PARTITION, errors=NO_PARTITION
    ),
}

_QUANTITIES = said(map_of(STRING), "Quantities as they were written")
_BOUNDS = {
    "Resources": record(Guaranteed=_QUANTITIES, Max=_QUANTITIES),
    "MaxApplications": INTEGER,
    "Properties": map_of(STRING),
}
_LIMITS = list_of(
    record({"Limit": STRING}, Users=NAMES, Groups=NAMES, MaxResources=_QUANTITIES, MaxApplications=INTEGER)
)
SCHEMAS = {
    "Config": record(
        {"DeadlockDetectionEnabled": BOOLEAN, "DeadlockTimeoutSeconds": INTEGER},
        Partitions=list_of(ref("PartitionConfig")),
        Checksum=STRING,
        Extra=said(map_of(STRING), "The ConfigMaps' other keys. Only known settings show their values"),
    ),
    "PartitionConfig": record(
        {"Name": STRING, "Queues": list_of(ref("QueueConfig"))},
        PlacementRules=list_of(ref("RuleConfig")),
        Limits=_LIMITS,
        Preemption=record(Enabled=BOOLEAN, QuotaPreemptionEnabled=BOOLEAN),
        NodeSortPolicy=record(Type=STRING, ResourceWeights=map_of(NUMBER)),
        UserGroupResolver=record(Type=STRING),
    ),
    "QueueConfig": record(
        {"Name": STRING},
        **_BOUNDS,
        Parent=BOOLEAN,
        AdminACL=STRING,
        SubmitACL=STRING,
        ChildTemplate=record(**_BOUNDS),
        Queues=list_of(ref("QueueConfig")),
        Limits=_LIMITS,
    ),
    "RuleConfig": record(
        {"Name": STRING},
        Create=BOOLEAN,
        Filter=record(Type=STRING, Users=NAMES, Groups=NAMES),
        Parent=ref("RuleConfig"),
        Value=STRING,
    ),
    "PlacementRule": record(
        {"name": STRING},
        parameters=map_of(STRING),
        filter=record(
            {"type": one_of("allow", "deny")},
            userList=NAMES,
            groupList=NAMES,
            userExp=STRING,
            groupExp=STRING,
        ),
        parentRule=ref("PlacementRule"),
    ),
}
