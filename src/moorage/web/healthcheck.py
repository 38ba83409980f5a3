"""YuniKorn's nine health checks, asked of our books.

Each check fails on what the last recomputation of the books found, or on what the ledger shows now. Every
test of the ledger holds between any two slices of work. An over-full node, a pod whose Node is gone and a
bind that is being retried are all legal, and fail nothing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from moorage.model.commands import Json
from moorage.scheduler.accounts import Account
from moorage.scheduler.books import Books
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.health import Checkup
from moorage.scheduler.ledger import Stage
from moorage.scheduler.resources import Amounts, adjust
from moorage.web.slices import in_slices

_MAX_NAMED = 10
# By the key that findings go under: the name, what is checked, and what the findings are.
_CHECKS = {
    "errors": (
        "Scheduling errors",
        "The books equalled a recomputation from the cluster's objects at the last check",
        "Entries that differed, and were rebuilt",
    ),
    "failed": ("Failed nodes", "Every known node is open to the search for room", "Nodes left out"),
    "negative accounts": (
        "Negative resources",
        "No queue, user, group or application has a negative total",
        "Accounts with negative resources",
    ),
    "negative nodes": ("Negative resources", "No node has a negative total", "Nodes with negative resources"),
    "accounts": (
        "Consistency of data",
        "The partition's totals are the sums of its nodes', and each account's the sums of its pods'",
        "Totals that differ",
    ),
    "nodes": (
        "Consistency of data",
        "Each node's usage is the sum of its pods', and its free room is what that leaves",
        "Nodes that differ",
    ),
    "reservations": (
        "Reservation check",
        "Room is set aside only for pods that exist",
        "Room set aside for nothing",
    ),
    "on nodes": (
        "Orphan allocation on node check",
        "Every allocation that a node lists belongs to a pod there",
        "Allocations with no pod",
    ),
    "in apps": (
        "Orphan allocation on app check",
        "Every allocation of an application is listed under its node's name",
        "Allocations on no node",
    ),
}

# A check's key and what fails it, or None for a place where the work may pause.
_Findings = Iterator[tuple[str, str] | None]


async def health_report(scheduler: Scheduler, last: Checkup) -> Json:
    found: defaultdict[str, dict[str, None]] = defaultdict(dict)
    async for findings in in_slices(_examine(scheduler.books, last)):
        for check, name in filter(None, findings):
            found[check][name] = None
    checks = [
        {
            "Name": name,
            "Succeeded": not found[key],
            "Description": description,
            "DiagnosisMessage": f"{findings}: {_listed(list(found[key]))}",
        }
        for key, (name, description, findings) in _CHECKS.items()
    ]
    return {"Healthy": not any(found.values()), "HealthChecks": checks}


def _examine(books: Books, last: Checkup) -> _Findings:
    yield from (("errors", _name(books, key)) for key in last.charges)
    for check, names in (("accounts", last.accounts), ("nodes", last.nodes)):
        for name in names:
            yield from (("errors", name), (check, name))
    yield from _partition(books)
    for key in list(books.ledger.accounts):
        yield _account(books.ledger.account(key), str(key))
    for app in list(books.ledger.apps):
        yield _account(books.ledger.app(app), f"app {app}")
    for name in list(books.nodes.facts.keys() | books.ledger.nodes.keys()):
        yield from _node(books, name)
    for uid in list(books.ledger.charges):
        yield from _charge(books, uid)


def _account(account: Account, name: str) -> tuple[str, str] | None:
    return ("negative accounts", name) if _negative(account.used, account.pending) else None


def _partition(books: Books) -> list[tuple[str, str]]:
    capacity: Amounts = {}
    allocated: Amounts = {}
    for node in books.nodes.facts.values():
        adjust(capacity, node.capacity.items(), 1)
    for account in books.ledger.nodes.values():
        adjust(allocated, account.used.items(), 1)
        adjust(allocated, account.foreign.items(), -1)
    # A hold keeps its quota while it has no node.
    adjust(allocated, books.ledger.nodeless.items(), 1)
    pairs = (
        ("capacity", capacity, books.nodes.capacity),
        ("queue root", allocated, books.ledger.account(books.queues.root.key).used),
    )
    return [("accounts", name) for name, summed, kept in pairs if summed != kept]


def _node(books: Books, name: str) -> list[tuple[str, str] | None]:
    table, account = books.nodes, books.ledger.node(name)
    found: list[tuple[str, str] | None] = [None]
    used: Amounts = {}
    for key in account.keys:
        charge = books.ledger.charges.get(key)
        if charge is None or charge.node != name or _is_stray(books, key):
            found.append(("on nodes", f"{_name(books, key)} on {name}"))
        adjust(used, charge.resources if charge else (), 1)
    if name in table.facts and not (name in table.rows and table.present[table.rows[name]]):
        found.append(("failed", name))
    if _negative(account.used, account.foreign):
        found.append(("negative nodes", name))
    if used != account.used or not table.agrees(name):
        found.append(("nodes", name))
    return found


def _charge(books: Books, key: str) -> list[tuple[str, str] | None]:
    charge = books.ledger.charges.get(key)
    found: list[tuple[str, str] | None] = [None]
    if charge and charge.stage not in (Stage.WAITING, Stage.BOUND) and _is_stray(books, key):
        found.append(("reservations", key))
    if charge and charge.payer and charge.node and key not in books.ledger.node(charge.node).keys:
        found.append(("in apps", _name(books, key)))
    return found


def _is_stray(books: Books, key: str) -> bool:
    return key not in books.tasks and books.settled and books.charge(key) is None


def _negative(*totals: Amounts) -> bool:
    return any(amount < 0 for total in totals for amount in total.values())


def _name(books: Books, key: str) -> str:
    return str(books.tasks[key].pod.ref) if key in books.tasks else key


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return f"[{', '.join(sorted(names)[:_MAX_NAMED])}]{more}"
