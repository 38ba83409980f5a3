"""Usage by user and by group, in the layout of YuniKorn's REST API."""

from typing import Literal

from moorage.model.commands import Json
from moorage.scheduler.books import Books
from moorage.scheduler.config.schema import ROOT, Quota
from moorage.scheduler.ledger import AccountKey
from moorage.scheduler.limits import quota_of


def usage(books: Books, kind: Literal["user", "group"]) -> list[Json]:
    """List the users, or the groups, that take room."""
    trees: dict[str, dict[str, Json]] = {}
    # Parents first.
    for key in sorted(
        key for key, account in books.ledger.accounts.items() if key.kind == kind and account.used
    ):
        tree = trees.setdefault(key.name, {})
        tree[key.queue] = _level(books, key)
        if key.queue != ROOT:
            tree[key.queue.rpartition(".")[0]].setdefault("children", []).append(tree[key.queue])
    return [
        {f"{kind}Name": name, **_applications(books, AccountKey(kind, name, ROOT)), "queues": tree[ROOT]}
        for name, tree in trees.items()
    ]


def _level(books: Books, key: AccountKey) -> Json:
    account, quota = books.ledger.account(key), quota_of(books.queues, key) or Quota()
    fields = {
        "resourceUsage": dict(account.used),
        "runningApplications": [app.partition("/")[2] for app in account.running],
        "maxResources": quota.max,
        "maxApplications": quota.max_applications,
    }
    return {"queuePath": key.queue, **{name: value for name, value in fields.items() if value}}


def _applications(books: Books, key: AccountKey) -> Json:
    apps = [app for each in books.ledger.account(key).running if (app := books.apps.by_key.get(each))]
    if key.kind == "group":
        return {"applications": [app.id for app in apps]}
    groups = {app.id: app.home.stamp.group for app in apps if app.home and app.home.stamp.group}
    return {"groups": groups} if groups else {}
