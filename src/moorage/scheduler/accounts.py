"""The totals that the ledger keeps. Only the ledger changes them."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, Literal

from msgspec import Struct, field

from moorage.model.containers import Tally
from moorage.scheduler.marks import Mark
from moorage.scheduler.resources import Amounts, adjust
from moorage.scheduler.shapes import Port
from moorage.scheduler.stamps import lineage

# Most parts of most accounts are empty, and there may be an account for every pod.
NOTHING: Mapping[Any, Any] = MappingProxyType({})
Kind = Literal["queue", "user", "group"]


class AccountKey(Struct, frozen=True, gc=False, cache_hash=True, order=True):
    """A queue, or one user or group within a queue."""

    kind: Kind
    name: str
    queue: str

    def __str__(self) -> str:
        return " ".join(filter(None, (self.kind, self.name, self.queue)))


# A dict finds the very same key sooner than an equal one.
account_key: Callable[[Kind, str, str], AccountKey] = lru_cache(maxsize=32768)(AccountKey)


@lru_cache(maxsize=16384)
def shared_keys(queue: str, user: str, group: str) -> tuple[AccountKey, ...]:
    """Return the accounts that a payer shares with others, the queues first."""
    holders: list[tuple[Kind, str]] = [("queue", ""), ("user", user)]
    if group:
        holders.append(("group", group))
    return tuple(account_key(kind, name, path) for kind, name in holders for path in lineage(queue))


class Usage(Struct, gc=False):
    used: Amounts = {}
    # Parts of what is used. What is evicted is leaving too.
    held: Mapping[str, int] = NOTHING
    promised: Mapping[str, int] = NOTHING
    leaving: Mapping[str, int] = NOTHING
    evicted: Mapping[str, int] = NOTHING
    stuck: Mapping[str, int] = NOTHING

    def projected(self, resource: str) -> int:
        """Return what will be used once the pods that are leaving have gone."""
        return self.used.get(resource, 0) - self.leaving.get(resource, 0)

    def present(self, resource: str) -> int:
        """Return what is used now, which a promise is not."""
        return self.used.get(resource, 0) - self.promised.get(resource, 0)


class Account(Usage):
    # Kept for queues and applications only. It includes what is wanted.
    pending: Amounts = {}
    # By priority: the total of the wanted charges, and their keys, oldest first.
    wanted_at: Mapping[int, tuple[Amounts, dict[str, None]]] = NOTHING
    # These count each application's payers, and are not kept for an application's own account:
    # those that take room, and those that want some.
    running: Mapping[str, int] = NOTHING
    wanting: Mapping[str, int] = NOTHING
    # How many applications want room and take none.
    hopeful: int = 0
    # How many tabs or paths of the ledger keep it open.
    holders: int = 0

    def wanted(self, least_priority: int | None = None) -> Amounts:
        total: Amounts = {}
        for priority, (amounts, _) in self.wanted_at.items():
            if least_priority is None or priority >= least_priority:
                adjust(total, amounts.items(), 1)
        return total

    def planned(self) -> Amounts:
        """Return what would be used if every wanted pod had a node."""
        total = self.wanted()
        adjust(total, self.used.items(), 1)
        return total

    def last_wanted_first(self) -> Iterator[str]:
        """Yield the keys of the wanted charges, lowest priority first and then newest."""
        for priority in sorted(self.wanted_at):
            yield from reversed(self.wanted_at[priority][1])


class NodeAccount(Usage):
    # Further parts of what is used.
    foreign: Amounts = {}
    fixed: Amounts = {}
    ports: Tally[Port] = field(default_factory=Tally)
    marks: Tally[Mark] = field(default_factory=Tally)
    keys: dict[str, None] = {}
