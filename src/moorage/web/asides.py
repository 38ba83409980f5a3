"""Holds, promises and reservations, for the REST API."""

from collections import Counter

from msgspec.structs import asdict

from moorage.model.commands import Json
from moorage.scheduler.accounts import Usage
from moorage.scheduler.books import Books
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.gangs.record import slots_of
from moorage.scheduler.ledger import Stage
from moorage.scheduler.reservations.table import Reservation
from moorage.scheduler.resources import Amounts, adjust


def set_aside(usage: Usage) -> Amounts:
    """Return the part of what is used that no pod is in yet."""
    total = dict(usage.held)
    adjust(total, usage.promised.items(), 1)
    return total


def holds(books: Books, keys: list[str]) -> list[Json]:
    found = []
    for key in keys:
        hold, charge = books.asides.holds.get(key), books.ledger.charges.get(key)
        if hold is None or charge is None or charge.payer is None:
            continue
        gang = books.gang_at(hold.owner) if hold.stage is Stage.HELD else None
        namespace, _, app_id = hold.app.partition("/")
        found.append(
            {
                "allocationKey": key,
                "kind": "hold" if hold.stage is Stage.HELD else "promise",
                "namespace": namespace,
                "applicationId": app_id,
                "resource": dict(charge.resources),
                "nodeId": hold.node,
                "taskGroupName": gang.group_at[hold.index] if gang and hold.index in gang.nodes else "",
                "podUID": hold.owner if hold.owner in books.tasks else "",
            }
        )
    return found


def gang_view(gang: Gang) -> Json:
    return {
        "state": gang.state.name.title(),
        "style": "Hard" if gang.spec.hard else "Soft",
        "timeoutSeconds": gang.spec.timeout_seconds,
        "reservedTime": gang.since * 10**9,
        "openSlots": gang.open.bit_count(),
    }


def placeholder_data(gang: Gang) -> list[Json]:
    """YuniKorn's summary. After a restart, a slot that timed out counts as replaced."""
    unused = Counter(gang.group_at[slot] for slot in slots_of(gang.open)) + gang.timed_out
    data = []
    for group in gang.spec.groups:
        closed = {"replaced": group.min_member - unused[group.name], "timedout": gang.timed_out[group.name]}
        head = {"taskGroupName": group.name, "count": group.min_member, "minResource": dict(group.resources)}
        data.append(head | {name: count for name, count in closed.items() if count})
    return data


def reservation_view(reservation: Reservation) -> Json:
    waiter = reservation.waiter
    namespace, _, app_id = waiter.home.stamp.app.partition("/")
    return {
        "key": waiter.key,
        "namespace": namespace,
        "applicationId": app_id,
        "resource": dict(waiter.ask.needs.resources),
        "nodes": reservation.by_node,
        "limits": [asdict(account) for account in reservation.accounts],
    }
