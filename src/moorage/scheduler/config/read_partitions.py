"""Reads partitions and their placement rules, and reports what is wrong with any one field."""

from moorage.model.lookups import Resolver
from moorage.scheduler.config.drafts import LimitDraft, PartitionDraft, QueueDraft, RuleDraft
from moorage.scheduler.config.fields import Fields
from moorage.scheduler.config.filters import looks_like_pattern, pattern_problem
from moorage.scheduler.config.findings import quoted, suggest
from moorage.scheduler.config.names import group_problem, name_problem, user_problem
from moorage.scheduler.config.read_queues import read_limits, read_root, warn_of_misnomer
from moorage.scheduler.config.schema import ROOT, Filter

DEFAULT_PARTITION = "default"

_PARTITION_KEYS = (
    "name",
    "queues",
    "placementrules",
    "limits",
    "preemption",
    "nodesortpolicy",
    "usergroupresolver",
)
_RULE_KEYS = ("name", "create", "value", "parent", "filter")
_RULE_NAMES = ("provided", "tag", "user", "fixed")
_RESOLVERS: dict[str, Resolver] = {"os": "os", "ldap": "ldap"}
_TAGS = ("namespace", "namespace.parentqueue")


def read_partition(fields: Fields) -> PartitionDraft:
    fields.only(_PARTITION_KEYS)
    if "queues" not in fields:
        fields.error("queues", "the partition has no queues", "add 'queues:' with a queue named root")
    root = read_root(fields)
    _give_limits_to_root(fields, root)
    resolver = _read_resolver(fields.section("usergroupresolver").only(("type",)))
    preemption = fields.section("preemption").only(("enabled", "quotapreemptionenabled"))
    node_sort = fields.section("nodesortpolicy").only(("type", "resourceweights"))
    if (policy := node_sort.text("type")) not in ("", "fair", "binpacking"):
        fix = suggest(policy, ("fair", "binpacking"))
        node_sort.error("type", f"unknown node sort policy {quoted(policy)}", fix)
    return PartitionDraft(
        fields,
        fields.text("name").lower() or DEFAULT_PARTITION,
        root,
        [_read_rule(rule) for rule in fields.sections("placementrules", "a placement rule")],
        binpacking=policy == "binpacking",
        node_weights=_read_weights(node_sort.section("resourceweights")),
        preemption=preemption.flag("enabled", default=True),
        quota_preemption=preemption.flag("quotapreemptionenabled"),
        group_resolver=resolver,
    )


def _read_resolver(fields: Fields) -> Resolver:
    kind = fields.text("type")
    if kind and kind not in _RESOLVERS:
        message = f"unknown group resolver {quoted(kind)}, so no groups are looked up"
        fields.warn("type", message, suggest(kind, _RESOLVERS))
    return _RESOLVERS.get(kind, "")


def _give_limits_to_root(partition: Fields, root: QueueDraft) -> None:
    def meaning(limits: list[LimitDraft]) -> list[object]:
        return [(limit.users, limit.groups, limit.max.amounts, limit.max_applications) for limit in limits]

    limits = read_limits(partition)
    if not root.limits:
        root.limits = limits
    elif limits and meaning(limits) != meaning(root.limits):
        message = "the partition and root both have limits, and they differ"
        partition.findings.error(partition.line_of("limits"), ROOT, message, "keep them in one place")


def _read_weights(fields: Fields) -> dict[str, float]:
    weights = {resource: float(fields.number(resource) or 0) for resource in fields.names()}
    for resource in weights:
        warn_of_misnomer(fields, resource)
    return weights


def _read_rule(fields: Fields) -> RuleDraft:
    fields.only(_RULE_KEYS)
    name, value = fields.text("name").lower(), fields.text("value")
    if name == "recovery":
        fields.error("name", "the recovery rule is built in and cannot be listed", "remove the rule")
    elif name not in _RULE_NAMES:
        message = f"unknown placement rule {quoted(name)}" if name else "the placement rule has no name"
        fields.error("name", message, suggest(name, _RULE_NAMES))
    elif name in ("tag", "fixed") and not value:
        example = "namespace" if name == "tag" else "root.default"
        fields.error("value", f"the {name} rule has no value", f"add one, such as 'value: {example}'")
    elif name == "tag" and value.lower() not in _TAGS:
        message = f"no application has the tag {quoted(value)}, so the rule never matches"
        fields.warn("value", message, suggest(value, _TAGS))
    elif name == "fixed":
        for problem in filter(None, map(name_problem, value.split("."))):
            fields.error("value", problem, "write a queue's path, such as root.default")
    parent = fields.section("parent")
    return RuleDraft(
        fields,
        name,
        value.lower(),
        fields.flag("create"),
        _read_filter(fields.section("filter").only(("type", "users", "groups"))),
        _read_rule(parent) if "parent" in fields and not parent.malformed else None,
    )


def _read_filter(fields: Fields) -> Filter:
    kind = fields.text("type")
    if kind.lower() not in ("", "allow", "deny"):
        fields.error("type", f"unknown filter type {quoted(kind)}", "use allow or deny")
    users, user_pattern = _read_filter_list(fields, "users")
    groups, group_pattern = _read_filter_list(fields, "groups")
    return Filter(kind.lower() == "deny", users, groups, user_pattern, group_pattern)


def _read_filter_list(fields: Fields, key: str) -> tuple[tuple[str, ...], str]:
    """Return the names, or else the one pattern."""
    names = tuple(entry.text for entry in fields.scalars(key))
    problem_with = user_problem if key == "users" else group_problem
    if len(names) != 1:
        for name in names:
            if looks_like_pattern(name) and problem_with(name):
                message = f"{quoted(name)} is taken as a name, since only a list of one can be a pattern"
                fields.warn(key, message, "join the entries into one pattern with |")
        return names, ""
    (entry,) = names
    if not looks_like_pattern(entry):
        if problem := problem_with(entry):
            fields.error(key, problem, "write one name an entry, or a pattern such as ^name$")
        return names, ""
    if problem := pattern_problem(entry):
        message = f"{quoted(entry)} is not a regular expression: {problem}"
        fields.error(key, message, "use RE2 syntax, in which .* matches everyone")
    return (), entry
