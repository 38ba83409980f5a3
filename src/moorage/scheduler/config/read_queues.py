"""Reads the queue tree, and reports what is wrong with any one field."""

import re
from sys import intern

from moorage.model.quantity import QuantityError, parse_quantity
from moorage.scheduler.config.drafts import Bounds, LimitDraft, QueueDraft, Resources
from moorage.scheduler.config.fields import Fields
from moorage.scheduler.config.findings import quoted, shown
from moorage.scheduler.config.names import MAX_DEPTH, group_problem, name_problem, user_problem
from moorage.scheduler.config.properties import read_properties
from moorage.scheduler.config.schema import RECOVERY_QUEUE, ROOT, WILDCARD, Acl

_TEMPLATE_KEYS = ("resources", "maxapplications", "properties")
_QUEUE_KEYS = (
    "name",
    "parent",
    "queues",
    *_TEMPLATE_KEYS,
    "adminacl",
    "submitacl",
    "limits",
    "childtemplate",
)
_LIMIT_KEYS = ("limit", "users", "groups", "maxresources", "maxapplications")
_BLANKS_BEFORE_SUFFIX = re.compile(r"(?<=[0-9.])\s+(?=[a-zA-Z]+$)")
# Names that look as if they limit something, and the name that does.
_MISNOMERS = {"cpu": "vcore", "cpus": "vcore", "vcores": "vcore", "vcore": "vcore", "memory": "memory"}


def read_root(partition: Fields) -> QueueDraft:
    """Read a partition's queues, under an implicit root unless they are exactly one queue of that name."""
    tops = partition.sections("queues", "a queue")
    named_root = [top for top in tops if top.text("name").lower() == ROOT]
    if len(tops) == 1 and named_root:
        root = _read_queue(tops[0], ROOT, 1)
    else:
        for top in named_root:
            message = "root has siblings, so another root is put above it and it becomes root.root"
            top.warn("name", message, "move the other queues under it")
        root = _read_queue(Fields(None, "a queue", partition.line, ROOT, partition.findings), ROOT, 1)
        root.children = [_read_child(top, ROOT, 2) for top in tops]
    root.marked_parent = True
    return root


def _read_child(fields: Fields, parent: str, depth: int) -> QueueDraft:
    name = fields.text("name")
    path = fields.queue = f"{parent}.{shown(name).lower()}"
    if problem := name_problem(name):
        fields.error("name", problem, "rename the queue" if name else "give it a name; null needs quotes")
    elif path == RECOVERY_QUEUE:
        fields.error("name", "this name is kept for running pods that no rule places", "rename the queue")
    return _read_queue(fields, path, depth)


def _read_queue(fields: Fields, path: str, depth: int) -> QueueDraft:
    fields.queue = path
    fields.only(_QUEUE_KEYS)
    children = fields.sections("queues", "a queue")
    if children and depth == MAX_DEPTH:
        children[0].error("name", f"queues are nested deeper than {MAX_DEPTH} levels", "flatten the tree")
        children = []
    has_template = "childtemplate" in fields
    return QueueDraft(
        fields,
        path,
        marked_parent=fields.flag("parent"),
        bounds=_read_bounds(fields),
        template=_read_bounds(fields.section("childtemplate").only(_TEMPLATE_KEYS)) if has_template else None,
        acls=tuple(_read_acl(fields, key) for key in ("submitacl", "adminacl") if key in fields),
        limits=read_limits(fields),
        children=[_read_child(child, path, depth + 1) for child in children],
    )


def _read_bounds(fields: Fields) -> Bounds:
    resources = fields.section("resources").only(("guaranteed", "max"))
    bounds = Bounds(
        _read_resources(resources.section("max")),
        _read_resources(resources.section("guaranteed")),
        fields.count("maxapplications"),
        read_properties(fields.section("properties")),
    )
    if _is_all_zeros(bounds.max):
        fix = "to forbid a resource, give another one a limit above 0, such as pods: 100000"
        resources.warn("max", "a max whose values are all 0 counts as unset and limits nothing", fix)
    return bounds


def _is_all_zeros(resources: Resources) -> bool:
    amounts = resources.amounts
    return bool(amounts) and not resources.is_set and len(amounts) == len(resources.fields.names())


def warn_of_misnomer(fields: Fields, resource: str) -> None:
    meant = _MISNOMERS.get(resource.lower(), resource)
    if meant != resource:
        message = f"{resource} has no effect: in a queue file this resource is called {meant}"
        fields.warn(resource, message, f"rename it to {meant}")


def _read_resources(fields: Fields) -> Resources:
    amounts = {}
    for resource in fields.names():
        if (node := fields.scalar(resource)) is None:
            continue
        warn_of_misnomer(fields, resource)
        text = _BLANKS_BEFORE_SUFFIX.sub("", node.text.strip())
        in_cores = resource in ("vcore", "cpu")
        try:
            amounts[intern(resource)] = parse_quantity(text, 1000 if in_cores else 1)
        except QuantityError as error:
            fix = "write a number from 0 up, with no suffix or one of m k M G T P E Ki Mi Gi Ti Pi Ei"
            fields.error(resource, f"{shown(resource)}: {error if text else 'the value is missing'}", fix)
            continue
        if text.endswith("m") and not in_cores:
            message = f"{shown(resource)}: m means thousandths, so {text} reads as {amounts[resource]}"
            fields.warn(resource, message, "write M or Mi for megabytes, or else a whole number")
    return Resources(amounts, fields)


def _read_acl(fields: Fields, key: str) -> Acl:
    text = fields.text(key)
    lists = ["", *text.split()] if text[:1].isspace() else text.split()
    form = "write 'user1,user2 group1,group2', with one blank, between the users and the groups"
    if len(lists) > 2:
        fields.error(key, f"{key} {quoted(text)} has more than two blank-separated fields", form)
        return Acl()
    users, groups = [*lists, "", ""][:2]
    if users.endswith(",") and groups:
        fields.warn(key, f"{key} has a blank after a comma, so {quoted(groups)} is read as groups", form)
    user_names, group_names = (frozenset(filter(None, names.split(","))) for names in (users, groups))
    if any(WILDCARD in names and len(names) > 1 for names in (user_names, group_names)):
        fields.warn(key, f"{key} lists * among names, and so admits everyone", "keep either * or the names")
    if WILDCARD in user_names or WILDCARD in group_names:
        return Acl(everyone=True)
    return Acl(users=user_names, groups=group_names)


def read_limits(owner: Fields) -> list[LimitDraft]:
    return [_read_limit(fields.only(_LIMIT_KEYS)) for fields in owner.sections("limits", "a limit")]


def _read_limit(fields: Fields) -> LimitDraft:
    fields.text("limit")
    limit = LimitDraft(
        fields,
        _read_limit_names(fields, "users"),
        _read_limit_names(fields, "groups"),
        _read_resources(fields.section("maxresources")),
        fields.count("maxapplications"),
    )
    if not limit.users and not limit.groups:
        fields.error("users", "the limit names no user and no group", "add a list of users or groups")
    if _is_all_zeros(limit.max):
        fields.error("maxresources", "maxresources has no value above 0", "raise one, or remove maxresources")
    elif limit.max_applications == 0 and not (limit.max.fields.names() or limit.max.fields.malformed):
        fields.error("maxresources", "the limit limits nothing", "add maxresources or maxapplications")
    return limit


def _read_limit_names(fields: Fields, key: str) -> tuple[str, ...]:
    entries = fields.scalars(key)
    problem_with = user_problem if key == "users" else group_problem
    for entry in entries:
        if entry.text != WILDCARD and (problem := problem_with(entry.text)):
            fields.findings.error(entry.line, fields.queue, problem, "write one name an entry, or '*'")
    return tuple(entry.text for entry in entries)
