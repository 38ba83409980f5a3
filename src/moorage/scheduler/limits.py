"""Quotas: whether a queue, a user or a group may take more."""

from collections.abc import Iterator
from typing import NamedTuple

from moorage.scheduler.config.schema import WILDCARD, Quota
from moorage.scheduler.ledger import Account, AccountKey, Ledger
from moorage.scheduler.queues import Queue, QueueTree
from moorage.scheduler.refusals import OverLimit, TooManyApplications
from moorage.scheduler.resources import Resources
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


def over_limit(ledger: Ledger, limit: Limit, resources: Resources, *, planned: bool) -> OverLimit | None:
    """Say which resource `limit` has too little of. With `planned`, wanted pods count as if they ran.

    Only requested resources count, so a queue left above a newly lowered GPU limit can still start work
    that needs no GPU.
    """
    account = ledger.account(limit.account)
    for resource, needed in resources:
        most = limit.quota.max.get(resource)
        if most is not None:
            used = account.used.get(resource, 0)
            wanted = account.wanted.get(resource, 0) if planned else 0
            if used + wanted + needed > most:
                return OverLimit(limit.account, resource, most, needed, used, wanted)
    return None


def too_many_apps(ledger: Ledger, limit: Limit, app: str, *, planned: bool) -> TooManyApplications | None:
    """An application counts for as long as it takes room, and one that counts is never held back."""
    most = limit.quota.max_applications
    if not most:
        return None
    account = ledger.account(limit.account)
    wanting = apps_only_wanting(account) if planned else {}
    if app in account.running or app in wanting or len(account.running) + len(wanting) < most:
        return None
    return TooManyApplications(limit.account, most, len(account.running), len(wanting))


def apps_only_wanting(account: Account) -> dict[str, Stamp]:
    return {payer.app: payer for payer in account.wanting if payer.app not in account.running}


def _user_quota(queue: Queue, user: str) -> Quota | None:
    limits = queue.config.user_limits
    return limits.get(user) or limits.get(WILDCARD)
