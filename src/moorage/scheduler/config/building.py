"""Turns a checked draft into what the scheduler uses, with inheritance resolved."""

from typing import Any, cast

from msgspec.structs import replace

from moorage.scheduler.config.drafts import Bounds, PartitionDraft, QueueDraft, Resources, RuleDraft
from moorage.scheduler.config.properties import resolve_properties
from moorage.scheduler.config.schema import Acl, Amounts, Partition, QueueConfig, Quota, Rule, Template


def build_partition(draft: PartitionDraft) -> Partition:
    queues: dict[str, QueueConfig] = {}
    _add_queue(draft.root, QueueConfig(""), queues)
    partition = Partition(
        queues,
        tuple(map(_rule, draft.rules)) or (Rule("provided"),),
        node_policy="binpacking" if draft.binpacking else "fair",
        preemption=draft.preemption,
        quota_preemption=draft.quota_preemption,
        group_resolver=draft.group_resolver,
    )
    return replace(partition, node_weights=draft.node_weights) if draft.node_weights else partition


def _add_queue(draft: QueueDraft, parent: QueueConfig, queues: dict[str, QueueConfig]) -> None:
    limits = [(limit, Quota(_amounts(limit.max), {}, limit.max_applications or 0)) for limit in draft.limits]
    queue = queues[draft.path] = QueueConfig(
        draft.path,
        draft.is_parent,
        _quota(draft.bounds),
        resolve_properties(draft.bounds.properties, parent.properties),
        _widened(parent.acl, draft.acls),
        (_template(draft.template) or parent.template) if draft.is_parent else None,
        user_limits={user: quota for limit, quota in limits for user in limit.users},
        group_limits={group: quota for limit, quota in limits for group in limit.groups},
    )
    for child in draft.children:
        _add_queue(child, queue, queues)


def _amounts(resources: Resources) -> Amounts:
    # `cpu` limits nothing, and must not be mistaken further on for the Kubernetes resource of that name.
    amounts = resources.amounts if resources.is_set else {}
    return {resource: amount for resource, amount in amounts.items() if resource != "cpu"}


def _quota(bounds: Bounds) -> Quota:
    return Quota(_amounts(bounds.max), _amounts(bounds.guaranteed), bounds.max_applications or 0)


def _template(bounds: Bounds | None) -> Template | None:
    """An empty template is none, but one of zeros still hides the template above."""
    if bounds and (
        bounds.max.amounts or bounds.guaranteed.amounts or bounds.max_applications or bounds.properties
    ):
        return Template(_quota(bounds), resolve_properties(bounds.properties))
    return None


def _widened(acl: Acl, others: tuple[Acl, ...]) -> Acl:
    for other in others:
        if acl.everyone or other.everyone:
            return Acl(everyone=True)
        acl = Acl(False, acl.users | other.users, acl.groups | other.groups)
    return acl


def _rule(draft: RuleDraft) -> Rule:
    parent = _rule(draft.parent) if draft.parent else None
    return Rule(cast(Any, draft.name), draft.create, draft.value, parent, draft.filter)
