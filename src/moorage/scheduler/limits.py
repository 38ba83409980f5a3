"""Quotas: whether a queue, a user or a group may take more."""

from collections.abc import Iterator
from typing import NamedTuple

from moorage.scheduler.config.schema import WILDCARD, Quota
from moorage.scheduler.ledger import AccountKey, Ledger
from moorage.scheduler.queues import Queue, QueueTree
from moorage.scheduler.refusals import OverLimit, TooManyApplications
from moorage.scheduler.resources import Amounts, Resources
from moorage.scheduler.stamps import Stamp

QuotaRefusal = OverLimit | TooManyApplications


class Limit(NamedTuple):
    account: AccountKey
    quota: Quota


def limits_of(queue: Queue, payer: Stamp) -> Iterator[Limit]:
    """Yield every limit on a payer, the nearest first.

    Ancestors count because children's limits may add up to more than their parent's. The root has no
    maximum of its own: what the cluster can hold is for the nodes to say.
    """
    for level in queue.lineage:
        config = level.config
        if config.quota.max or config.quota.max_applications:
            yield Limit(level.key, config.quota)
        if config.user_limits and (quota := _user_quota(level, payer.user)):
            yield Limit(AccountKey("user", payer.user, level.path), quota)
        if quota := config.group_limits.get(payer.group):
            yield Limit(AccountKey("group", payer.group, level.path), quota)


def quota_of(tree: QueueTree, account: AccountKey) -> Quota | None:
    queue = tree.by_path.get(account.queue)
    if queue is None:
        return None
    if account.kind == "queue":
        return queue.config.quota
    if account.kind == "user":
        return _user_quota(queue, account.name)
    return queue.config.group_limits.get(account.name)


def over_limit(ledger: Ledger, limit: Limit, resources: Resources, wanted: Amounts) -> OverLimit | None:
    """Say which resource `limit` has too little of, once `wanted` is set aside.

    Only requested resources count, so a queue left above a newly lowered GPU limit can still start work
    that needs no GPU.
    """
    used = ledger.account(limit.account).used
    for resource, needed in resources:
        most = limit.quota.max.get(resource)
        if most is not None and used.get(resource, 0) + wanted.get(resource, 0) + needed > most:
            return OverLimit(
                limit.account, resource, most, needed, used.get(resource, 0), wanted.get(resource, 0)
            )
    return None


def too_many_apps(ledger: Ledger, limit: Limit, app: str, *, planned: bool) -> TooManyApplications | None:
    """An application counts for as long as it takes room, and one that counts is never held back."""
    most = limit.quota.max_applications
    if not most:
        return None
    account = ledger.account(limit.account)
    counted, running = account.planned_apps if planned else account.running, len(account.running)
    if app in counted or len(counted) < most:
        return None
    return TooManyApplications(limit.account, most, running, len(counted) - running)


def _user_quota(queue: Queue, user: str) -> Quota | None:
    limits = queue.config.user_limits
    return limits.get(user) or limits.get(WILDCARD)
