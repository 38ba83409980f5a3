"""Quotas: whether a queue, a user or a group may take more."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from moorage.scheduler.accounts import AccountKey, account_key
from moorage.scheduler.config.schema import WILDCARD, Quota
from moorage.scheduler.ledger import Ledger
from moorage.scheduler.queues import Queue, QueueTree
from moorage.scheduler.refusals import OverLimit, TooManyApplications
from moorage.scheduler.resources import Amounts, Resources
from moorage.scheduler.stamps import Stamp
from moorage.scheduler.waiters import Waiter

QuotaRefusal = OverLimit | TooManyApplications
# Stands for a place under `maxapplications` among amounts. No resource can have this name.
APPS = "(applications)"


class Limit(Struct, frozen=True, gc=False):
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
            yield Limit(account_key("user", payer.user, level.path), quota)
        if quota := config.group_limits.get(payer.group):
            yield Limit(account_key("group", payer.group, level.path), quota)


def quota_of(tree: QueueTree, account: AccountKey) -> Quota | None:
    queue = tree.by_path.get(account.queue)
    if queue is None:
        return None
    if account.kind == "queue":
        return queue.config.quota
    if account.kind == "user":
        return _user_quota(queue, account.name)
    return queue.config.group_limits.get(account.name)


def refusal_of(
    ledger: Ledger, limit: Limit, app: str, resources: Resources, reserved: Amounts
) -> QuotaRefusal | None:
    return over_limit(ledger, limit, resources, {}, reserved) or too_many_apps(ledger, limit, app, reserved)


def over_limit(
    ledger: Ledger, limit: Limit, resources: Resources, wanted: Mapping[str, int], reserved: Mapping[str, int]
) -> OverLimit | None:
    """Say which resource `limit` has too little of, once `wanted` and `reserved` are set aside.

    Only requested resources count, so a queue left above a newly lowered GPU limit can still start work
    that needs no GPU.
    """
    account, maxima = ledger.account(limit.account), limit.quota.max
    for resource, needed in resources:
        if resource in maxima:
            used = total = account.used.get(resource, 0)
            if wanted or reserved:
                total += wanted.get(resource, 0) + reserved.get(resource, 0)
            if total + needed > maxima[resource]:
                aside = wanted.get(resource, 0), reserved.get(resource, 0)
                held = account.held.get(resource, 0) + account.promised.get(resource, 0)
                return OverLimit(limit.account, resource, maxima[resource], needed, used, *aside, held)
    return None


def too_many_apps(
    ledger: Ledger, limit: Limit, app: str, reserved: Amounts, *, planned: bool = False
) -> TooManyApplications | None:
    """An application counts for as long as it takes room, and one that counts is never held back."""
    most = limit.quota.max_applications
    if not most:
        return None
    account = ledger.account(limit.account)
    counts = len(account.running), account.hopeful if planned else 0, reserved.get(APPS, 0)
    if app in account.running or (planned and app in account.wanting) or sum(counts) < most:
        return None
    return TooManyApplications(limit.account, most, *counts)


def crowded_out(ledger: Ledger, limit: Limit, app: str) -> bool:
    """Whether an application that counts only through room set aside for it is one too many."""
    running = ledger.account(limit.account).running
    return 0 < limit.quota.max_applications <= len(running) - (app in running)


def beyond_reach(waiter: Waiter, *, queues_only: bool = False) -> OverLimit | None:
    """Return a limit that the waiter would break all by itself."""
    for limit in limits_of(waiter.home.queue, waiter.home.stamp):
        for resource, needed in waiter.ask.needs.resources:
            most = limit.quota.max.get(resource, needed)
            if needed > most and (limit.account.kind == "queue" or not queues_only):
                return OverLimit(limit.account, resource, most, needed, 0)
    return None


def _user_quota(queue: Queue, user: str) -> Quota | None:
    limits = queue.config.user_limits
    return limits.get(user) or limits.get(WILDCARD)
