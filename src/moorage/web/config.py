"""The configuration in force, in the layout of YuniKorn's REST API."""

import re
from functools import lru_cache

import msgspec
import yaml

from moorage.model.commands import Json
from moorage.scheduler.config.document import read_documents
from moorage.scheduler.config.fields import Fields
from moorage.scheduler.config.findings import Findings
from moorage.scheduler.config.schema import RECOVERY_QUEUE, ROOT, Config, Filter, Partition, Rule
from moorage.scheduler.config.settings import SETTING_NAMES
from moorage.web.views import PARTITION, some

REDACTED = "<redacted>"
# YuniKorn's other settings. The ConfigMaps may hold anything besides, such as an LDAP password.
_IS_SETTING = re.compile(
    r"log\.([a-z.]+\.)?level"
    r"|admissionController\.(webHook\.(amServiceName|schedulerServiceAddress)"
    r"|filtering\.((process|bypass|label|noLabel)Namespaces|defaultQueue)"
    r"|accessControl\.(bypassAuth|trustControllers|systemUsers|external(Users|Groups)))"
).fullmatch
# The fields whose keys are the user's own.
_MAPS = ("Guaranteed", "Max", "MaxResources", "Properties", "ResourceWeights", "Extra")
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class Layouts(msgspec.Struct):
    """A queue file's partitions, ready to send."""

    json: msgspec.Raw
    # A queue file with the same meaning, and no comments.
    yaml: str


@lru_cache(maxsize=1)
def layouts(text: str) -> Layouts:
    partitions = _partitions(text)
    return Layouts(msgspec.Raw(msgspec.json.encode(partitions)), _as_yaml({"Partitions": partitions}))


def config_view(config: Config | None, partitions: msgspec.Raw | None = None) -> Json:
    """The queue file as written, under the names of YuniKorn's Go fields. `partitions` spares reading it."""
    return some(Partitions=config and (partitions or _partitions(config.text))) | _the_rest(config)


def config_yaml(config: Config | None, partitions: str) -> str:
    return partitions + _as_yaml(_the_rest(config))


def placement_rules(partition: Partition) -> list[Json]:
    recovery = {"name": "recovery", "parameters": {"queue": RECOVERY_QUEUE}}
    return [*map(_rule_in_force, partition.rules), recovery]


def _the_rest(config: Config | None) -> Json:
    extra = {
        key: value if key in SETTING_NAMES or _IS_SETTING(key) else REDACTED
        for key, value in (config.extra if config else {}).items()
    }
    # There are no locks to watch.
    deadlocks = {"DeadlockDetectionEnabled": False, "DeadlockTimeoutSeconds": 0}
    return some(Checksum=config and config.checksum, Extra=extra) | deadlocks


def _as_yaml(view: Json) -> str:
    return yaml.dump(_as_written(view), Dumper=_DUMPER, sort_keys=False, allow_unicode=True)


def _as_written(value: object) -> object:
    """Spell the fields as a queue file does, and leave out the empty ones."""
    if isinstance(value, list):
        return list(map(_as_written, value))
    if not isinstance(value, dict):
        return value
    fields = {name.lower(): part if name in _MAPS else _as_written(part) for name, part in value.items()}
    return {name: part for name, part in fields.items() if part not in ({}, [], "")}


def _rule_in_force(rule: Rule) -> Json:
    parameters = {"create": str(rule.create).lower()}
    if rule.name == "tag":
        parameters["tagName"] = rule.value
    elif rule.name == "fixed":
        parameters |= {"queue": rule.value, "qualified": str(rule.value.partition(".")[0] == ROOT).lower()}
    admits = rule.filter
    names = some(
        userList=admits.users,
        groupList=admits.groups,
        userExp=admits.user_pattern,
        groupExp=admits.group_pattern,
    )
    return {"name": rule.name, "parameters": parameters} | some(
        filter=admits != Filter() and {"type": "deny" if admits.deny else "allow", **names},
        parentRule=rule.parent and _rule_in_force(rule.parent),
    )


def _partitions(text: str) -> list[Json]:
    files = [Fields(document, "", 0, "", Findings()) for document in read_documents(text)[:1]]
    return [_partition(each) for file in files for each in file.sections("partitions", "")]


def _partition(fields: Fields) -> Json:
    queues = [_queue(each) for each in fields.sections("queues", "")]
    if len(queues) != 1 or queues[0]["Name"].lower() != ROOT:
        queues = [{"Name": ROOT, "Resources": {}, "ChildTemplate": {"Resources": {}}, "Queues": queues}]
    preemption, sorting = fields.section("preemption"), fields.section("nodesortpolicy")
    weights = sorting.section("resourceweights")
    return {
        "Name": fields.text("name").lower() or PARTITION,
        "Queues": [queues[0] | {"Parent": True}],
        **some(
            PlacementRules=[_rule(each) for each in fields.sections("placementrules", "")],
            Limits=_limits(fields),
        ),
        "Preemption": {
            name: preemption.flag(name.lower())
            for name in ("Enabled", "QuotaPreemptionEnabled")
            if name.lower() in preemption
        },
        "NodeSortPolicy": {"Type": sorting.text("type")}
        | some(ResourceWeights={name: weights.number(name) for name in weights.names()}),
        "UserGroupResolver": some(Type=fields.section("usergroupresolver").text("type")),
    }


def _queue(fields: Fields) -> Json:
    return {
        "Name": fields.text("name"),
        **_bounds(fields),
        "ChildTemplate": _bounds(fields.section("childtemplate")),
        **some(
            Parent=fields.flag("parent"),
            AdminACL=fields.text("adminacl"),
            SubmitACL=fields.text("submitacl"),
            Queues=[_queue(each) for each in fields.sections("queues", "")],
            Limits=_limits(fields),
        ),
    }


def _bounds(fields: Fields) -> Json:
    resources = fields.section("resources")
    return {
        "Resources": some(Guaranteed=_texts(resources, "guaranteed"), Max=_texts(resources, "max")),
        **some(MaxApplications=fields.count("maxapplications"), Properties=_texts(fields, "properties")),
    }


def _limits(fields: Fields) -> list[Json]:
    return [
        {"Limit": limit.text("limit"), **_names(limit)}
        | some(MaxResources=_texts(limit, "maxresources"), MaxApplications=limit.count("maxapplications"))
        for limit in fields.sections("limits", "")
    ]


def _rule(fields: Fields) -> Json:
    admits = fields.section("filter")
    return {"Name": fields.text("name"), "Filter": {"Type": admits.text("type"), **_names(admits)}} | some(
        Create=fields.flag("create"),
        Parent="parent" in fields and _rule(fields.section("parent")),
        Value=fields.text("value"),
    )


def _names(fields: Fields) -> Json:
    return some(**{key.title(): [each.text for each in fields.scalars(key)] for key in ("users", "groups")})


def _texts(fields: Fields, key: str) -> dict[str, str]:
    section = fields.section(key)
    return {name: section.text(name) for name in section.names()}
