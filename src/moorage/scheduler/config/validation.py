"""Checks how the parts of a partition relate. Amounts are compared only where both sides name a resource."""

from collections import Counter
from collections.abc import Iterator

from moorage.model.quantity import format_amount
from moorage.scheduler.config.drafts import LimitDraft, PartitionDraft, QueueDraft, Resources, RuleDraft
from moorage.scheduler.config.findings import quoted, shown
from moorage.scheduler.config.names import MAX_DEPTH
from moorage.scheduler.config.schema import RECOVERY_QUEUE, ROOT, WILDCARD, Amounts

# For each resource, the lowest max on the way down from root and the queue that sets it.
_Ceilings = dict[str, tuple[int, str]]
# One queue's path, and its limits by ("user" or "group", name).
_Limits = tuple[str, dict[tuple[str, str], LimitDraft]]


def validate(partition: PartitionDraft) -> None:
    root = partition.root
    for resources in (root.bounds.max, root.bounds.guaranteed):
        if resources.amounts:
            message = f"root cannot have {resources.fields.what} resources: it always has the whole cluster"
            resources.fields.findings.error(resources.fields.line, ROOT, message, "set them on a child queue")
    _check_resources(root, {})
    _check_limits(root, [])
    queues = {queue.path: queue for queue in _walk(root)}
    for queue in _walk(root):
        _check_children(queue)
        _check_template(queue)
    for rule in partition.rules:
        _check_fixed_rules(rule, queues)


def _walk(root: QueueDraft) -> Iterator[QueueDraft]:
    queues = [root]
    for queue in queues:
        queues += queue.children
        yield queue


def _excesses(wanted: Amounts, bound: Amounts) -> Iterator[tuple[str, str]]:
    """Yield each resource that is over its bound, with the numbers in words."""
    for resource, amount in wanted.items():
        if amount > bound.get(resource, amount):
            over, under = format_amount(resource, amount), format_amount(resource, bound[resource])
            yield resource, f"{shown(resource)} {over} > {under}"


def _check_within(resources: Resources, bound: Amounts, whose: str) -> None:
    what = resources.fields.what
    for resource, numbers in _excesses(resources.amounts, bound):
        resources.fields.error(resource, f"{what} is above {whose}: {numbers}", f"lower it, or raise {whose}")


def _check_resources(queue: QueueDraft, above: _Ceilings) -> Amounts:
    """Check a subtree, and return what it takes of its parent's guarantee."""
    maximum, guaranteed = queue.bounds.max, queue.bounds.guaranteed
    _check_within(guaranteed, maximum.amounts, "the queue's max")
    ceilings = dict(above)
    for resource, amount in maximum.amounts.items():
        if resource in above and amount > above[resource][0]:
            ceiling, owner = above[resource]
            one = Resources({resource: amount}, maximum.fields)
            _check_within(one, {resource: ceiling}, f"the max of {owner}")
        else:
            ceilings[resource] = (amount, queue.path)

    promised: Counter[str] = Counter()
    for child in queue.children:
        promised.update(_check_resources(child, ceilings))
    for resource, amount in promised.items():
        bounds = []
        if guaranteed.is_set and resource in guaranteed.amounts:
            bounds.append((guaranteed.fields, guaranteed.amounts[resource], "its own guarantee"))
        if resource in ceilings:
            bounds.append((maximum.fields, ceilings[resource][0], f"the max of {ceilings[resource][1]}"))
        for fields, bound, whose in bounds:
            for _, numbers in _excesses({resource: amount}, {resource: bound}):
                message = f"the guarantees of its children add up to more than {whose}: {numbers}"
                fields.error(resource, message, f"lower them, or raise {whose}")
    return guaranteed.amounts if guaranteed.is_set else promised


def _check_children(queue: QueueDraft) -> None:
    allowed = queue.bounds.max_applications
    seen = set()
    for child in queue.children:
        if child.path in seen and (name := child.fields.text("name")):
            message = f"{queue.path} already has a queue named {quoted(name)}, ignoring case"
            child.fields.error("name", message, "rename or merge one of the two")
        seen.add(child.path)
        if problem := _applications_problem(child.bounds.max_applications, allowed, queue.path):
            child.fields.error("maxapplications", *problem)


def _applications_problem(own: int | None, allowed: int | None, whose: str) -> tuple[str, str] | None:
    """Return the message and fix if a `maxapplications` is not within one above it."""
    if not allowed or own is None or 0 < own <= allowed:
        return None
    state = f"is {own}" if own else "is not set"
    return f"maxapplications {state}, but {whose} allows only {allowed}", f"set it to between 1 and {allowed}"


def _check_template(queue: QueueDraft) -> None:
    if queue.template is None:
        return
    if not queue.is_parent:
        queue.fields.warn("childtemplate", "childtemplate has no effect on a leaf", "add 'parent: true'")
    guaranteed = queue.template.guaranteed
    for resource, numbers in _excesses(guaranteed.amounts, queue.template.max.amounts):
        message = f"the template guarantees more than its max: {numbers}"
        guaranteed.fields.warn(resource, message, "lower it, or raise the template's max")


def _check_limits(queue: QueueDraft, above: list[_Limits]) -> None:
    """`above` holds the limits of the ancestors, nearest first."""
    own: dict[tuple[str, str], LimitDraft] = {}
    for limit in queue.limits:
        _check_within(limit.max, queue.bounds.max.amounts, "the queue's max")
        if limit.max_applications and (
            problem := _applications_problem(
                limit.max_applications, queue.bounds.max_applications, queue.path
            )
        ):
            limit.fields.error("maxapplications", *problem)
        for kind, names in (("user", limit.users), ("group", limit.groups)):
            for name in names:
                if (kind, name) in own:
                    message = f"{kind} {quoted(name)} has two limits in this queue"
                    limit.fields.error(f"{kind}s", message, "merge them into one")
                elif (kind, WILDCARD) in own:
                    message = f"{kind} {quoted(name)} comes after the limit for '*'"
                    limit.fields.error(f"{kind}s", message, "move the limit for '*' to the end")
                own[kind, name] = limit
                _check_nested_limit(limit, kind, name, above)
    if [name for kind, name in own if kind == "group"] == [WILDCARD]:
        message = "the limit for group '*' needs a limit for a named group before it"
        own["group", WILDCARD].fields.error("groups", message, "add one, or use the queue's own max instead")
    for child in queue.children:
        _check_limits(child, [(queue.path, own), *above] if own else above)


def _check_nested_limit(limit: LimitDraft, kind: str, name: str, above: list[_Limits]) -> None:
    key = (kind, name) if any((kind, name) in limits for _, limits in above) else (kind, WILDCARD)
    for path, limits in above:
        if outer := limits.get(key):
            whose = f"the limit of {path} for {kind} {quoted(key[1])}"
            _check_within(limit.max, outer.max.amounts, whose)
            if problem := _applications_problem(limit.max_applications, outer.max_applications, whose):
                limit.fields.error("maxapplications", *problem)


def _check_fixed_rules(rule: RuleDraft, queues: dict[str, QueueDraft]) -> None:
    """Check the part of a rule's result that is the same for every application."""
    chain = [rule]
    while chain[0].parent:
        chain.insert(0, chain[0].parent)
    misplaced = [link for link in chain[1:] if link.is_absolute]
    for link in misplaced:
        message = f"the fixed queue {quoted(link.value)} starts at root, so it cannot have a parent rule"
        link.fields.error("value", message, "remove the parent rule, or the leading 'root.'")
    fixed = next((chain[:index] for index, link in enumerate(chain) if link.name != "fixed"), chain)
    if misplaced or not fixed or not all(link.value for link in fixed):
        return
    levels = [level for link in fixed for level in link.value.split(".")]
    if not fixed[0].is_absolute:
        levels.insert(0, ROOT)
    if problem := _fixed_path_problem(levels, rule.create, len(fixed) < len(chain), queues):
        fixed[-1].fields.error("value", *problem)
    elif len(fixed) == len(chain) and (queue := queues.get(".".join(levels))) and queue.is_parent:
        message = f"{queue.path} has children, so the rule never places an application"
        rule.fields.warn("value", message, "name a leaf queue")


def _fixed_path_problem(
    levels: list[str], create: bool, as_parent: bool, queues: dict[str, QueueDraft]
) -> tuple[str, str] | None:
    if len(levels) + as_parent > MAX_DEPTH:
        return f"the rule makes queues deeper than {MAX_DEPTH} levels", "shorten the path"
    path = ".".join(levels)
    if ".".join(levels[:2]) == RECOVERY_QUEUE:
        return f"{RECOVERY_QUEUE} is kept for running pods that no rule places", "name another queue"
    queue = queues.get(path)
    if queue is None:
        for depth in range(1, len(levels)):
            ancestor = queues.get(".".join(levels[:depth]))
            if ancestor and not ancestor.is_parent:
                return f"{shown(path)} is below the leaf {ancestor.path}", "add 'parent: true' to that queue"
        if not create:
            return f"the queue {shown(path)} does not exist", "add it, or add 'create: true' to the rule"
    elif as_parent and not queue.marked_parent:
        return (
            f"the rule puts queues below {path}, which is not marked as a parent",
            "add 'parent: true' to it",
        )
    elif not as_parent and queue.marked_parent:
        return f"{path} is a parent, and applications run only in leaves", "name a leaf queue"
    return None
