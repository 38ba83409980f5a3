"""Usage by user and by group, in the layout of YuniKorn's REST API."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from moorage.model.commands import Json
from moorage.scheduler.accounts import AccountKey
from moorage.scheduler.books import Books
from moorage.scheduler.config.schema import ROOT, Quota
from moorage.scheduler.limits import quota_of
from moorage.web.asides import set_aside
from moorage.web.views import some

HolderKind = Literal["user", "group"]


def usage(books: Books, kind: HolderKind, only: str | None = None) -> Iterator[Json]:
    """Yield the users, or the groups, that take room. Each is read when its turn comes."""
    by_name: defaultdict[str, list[AccountKey]] = defaultdict(list)
    for key in books.ledger.accounts:
        if key.kind == kind and only in (None, key.name):
            by_name[key.name].append(key)
    for name in sorted(by_name):
        tree: dict[str, Json] = {}
        # Parents first.
        for key in sorted(by_name[name]):
            if books.ledger.account(key).used:
                tree[key.queue] = _level(books, key)
                if parent := tree.get(key.queue.rpartition(".")[0]):
                    parent.setdefault("children", []).append(tree[key.queue])
        if ROOT in tree:
            applications = _applications(books, AccountKey(kind, name, ROOT))
            yield {f"{kind}Name": name, **applications, "queues": tree[ROOT]}


def _level(books: Books, key: AccountKey) -> Json:
    account, quota = books.ledger.account(key), quota_of(books.queues, key) or Quota()
    return {"queuePath": key.queue} | some(
        resourceUsage=account.used,
        heldResource=set_aside(account),
        runningApplications=[app.partition("/")[2] for app in account.running],
        maxResources=quota.max,
        maxApplications=quota.max_applications,
    )


def _applications(books: Books, key: AccountKey) -> Json:
    apps = [app for each in books.ledger.account(key).running if (app := books.apps.by_key.get(each))]
    if key.kind == "group":
        return some(applications=[app.id for app in apps])
    return some(groups={app.id: app.home.stamp.group for app in apps if app.home and app.home.stamp.group})
