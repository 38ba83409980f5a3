"""Users and groups, with what each takes against the limits that apply to it."""

from collections import defaultdict

from moorage.model.commands import Json
from moorage.scheduler.accounts import Account, AccountKey
from moorage.scheduler.books import Books
from moorage.scheduler.config.schema import ROOT
from moorage.scheduler.limits import quota_of
from moorage.web.dashboard.lists import Query, by_resource
from moorage.web.paging import page
from moorage.web.slices import in_slices
from moorage.web.usage import HolderKind

_LIMITS_SHOWN = 10


class Holders:
    def __init__(self, books: Books, kind: HolderKind) -> None:
        self._books = books
        self._kind: HolderKind = kind

    async def page(self, query: Query) -> Json:
        books = self._books
        keys: defaultdict[str, list[AccountKey]] = defaultdict(list)
        async for taken in in_slices(list(books.ledger.accounts)):
            for key in taken:
                if key.kind == self._kind:
                    keys[key.name].append(key)
        return await page(
            query,
            keys,
            text=str,
            sorts={
                "name": str,
                "applications": lambda name: len(self._total(name).running),
                **by_resource(books, "used", lambda name: self._total(name).used),
            },
            view=lambda name: self._row(name, keys[name]),
        )

    def _total(self, name: str) -> Account:
        return self._books.ledger.account(AccountKey(self._kind, name, ROOT))

    def _row(self, name: str, keys: list[AccountKey]) -> Json:
        books, total = self._books, self._total(name)
        limits = [(key, quota) for key in sorted(keys) if (quota := quota_of(books.queues, key))]
        return {
            "name": name,
            "applications": len(total.running),
            "used": dict(total.used),
            "limits": [
                {
                    "queue": key.queue,
                    "used": dict(books.ledger.account(key).used),
                    "max": quota.max,
                    "applications": len(books.ledger.account(key).running),
                    "maxApplications": quota.max_applications,
                }
                for key, quota in limits[:_LIMITS_SHOWN]
            ],
            "moreLimits": len(limits[_LIMITS_SHOWN:]),
        }
