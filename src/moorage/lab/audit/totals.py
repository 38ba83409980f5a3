"""Finds totals that are wrong, on a cluster where they move all the time.

A total is compared with the allocations in the same dump, and the difference is its *offset*. A dump is not
one instant, so an offset may be noise. It is believed only if, in every reading, it is
- larger than all that changed under that total between the looks, and of one sign; or
- exactly the same, with no sign that a pod under that total came or went while the dump was written.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from moorage.lab.oracles.objects import Amounts
from moorage.lab.oracles.quotas import Holder, Payer
from moorage.lab.oracles.reported import Entry, NodeReport, QueueReport, Reported

MAX_READINGS = 8


class Total(NamedTuple):
    # `allocated`, `pending` or `occupied`.
    state: str
    holder: Holder

    def __str__(self) -> str:
        name = f"Node {self.holder.name}" if self.holder.kind == "node" else self.holder
        return f"{name}, {self.state}"


Totals = defaultdict[Total, Amounts]
_Share = tuple[tuple[Total, ...], Entry]


def _of_node(state: str, name: str) -> Total:
    return Total(state, Holder("node", name, ""))


def _of_queue(state: str, path: str) -> Total:
    return Total(state, Holder("queue", "", path))


class Reading:
    """One dump's totals beside its own entries."""

    def __init__(self, books: Reported, payers: Mapping[str, Payer]) -> None:
        """`payers` go by UID. For other pods, the application that lists them pays."""
        self._books = books
        self._payers = payers
        self._paid: dict[tuple[str, ...], tuple[Total, ...]] = {}
        self._shares = list(self._find_shares())

    def offsets(self) -> dict[Total, Amounts]:
        offsets = self._shown()
        for total, amounts in _sum(self._shares).items():
            offsets[total].subtract(amounts)
        return {total: offset for total, offset in offsets.items() if any(offset.values())}

    def sums_of(self, uids: Container[str]) -> Totals:
        return _sum(share for share in self._shares if share[1].uid in uids)

    def torn(self, steady: Container[str]) -> Callable[[Total], bool]:
        """Tell which totals hold a pod that came or went between the applications' list and the nodes'."""
        books = self._books
        in_apps = {entry.uid: entry for entry in books.allocations if entry.node in books.nodes}
        on_nodes = {entry.uid: entry for node in books.nodes.values() for entry in node.allocations}
        odd = [
            in_apps.get(uid) or on_nodes[uid] for uid in in_apps.keys() ^ on_nodes.keys() if uid not in steady
        ]
        totals = {
            total
            for entry in odd
            for state in ("allocated", "pending")
            for total in self._paid_by(entry, state)
        }
        # Its application came later still, so it could be anyone's.
        unknown = any(not entry.queue and entry.uid not in self._payers for entry in odd)
        return lambda total: total in totals or (unknown and total.holder.kind != "node")

    def without(self, pods: set[str], nodes: set[str], offsets: Mapping[Total, Amounts]) -> Reported:
        """Return the books without these pods and nodes, and with just these offsets in the totals."""
        totals = _sum(share for share in self._shares if share[1].uid not in pods)
        for total, offset in offsets.items():
            totals[total].update(offset)

        def kept(entries: list[Entry]) -> list[Entry]:
            return [entry for entry in entries if entry.uid not in pods]

        def usage(kind: str) -> dict[Holder, Amounts]:
            return {total.holder: amounts for total, amounts in totals.items() if total.holder.kind == kind}

        old, books = self._books, copy(self._books)
        books.allocations, books.requests = kept(old.allocations), kept(old.requests)
        books.holds = [hold for hold in old.holds if hold.node not in nodes]
        books.users = None if old.users is None else usage("user")
        books.groups = None if old.groups is None else usage("group")
        absent = QueueReport(Counter(), Counter(), Counter(), open=False)
        books.queues = {
            path: replace(
                old.queues.get(path, absent),
                allocated=totals[_of_queue("allocated", path)],
                pending=totals[_of_queue("pending", path)],
            )
            for path in [*old.queues, *(holder.queue for holder in usage("queue"))]
        }
        books.nodes = {
            name: NodeReport(
                totals[_of_node("allocated", name)],
                totals[_of_node("occupied", name)],
                kept(node.allocations),
                kept(node.foreign),
            )
            for name, node in old.nodes.items()
            if name not in nodes
        }
        return books

    def _shown(self) -> Totals:
        books = self._books
        shown: Totals = defaultdict(Counter)
        for path, queue in books.queues.items():
            shown[_of_queue("allocated", path)].update(queue.allocated)
            if books.is_moorage:
                shown[_of_queue("pending", path)].update(queue.pending)
        for holder, amounts in ((books.users or {}) | (books.groups or {})).items():
            shown[Total("allocated", holder)].update(amounts)
        for name, node in books.nodes.items():
            shown[_of_node("allocated", name)].update(node.allocated)
            shown[_of_node("occupied", name)].update(node.occupied)
        return shown

    def _find_shares(self) -> Iterator[_Share]:
        books = self._books
        yield from ((self._paid_by(entry, "allocated"), entry) for entry in books.allocations)
        if books.is_moorage:
            yield from ((self._paid_by(entry, "pending"), entry) for entry in books.requests)
        for name, node in books.nodes.items():
            for state, entries in (("allocated", node.allocations), ("occupied", node.foreign)):
                totals = (_of_node(state, name),)
                yield from ((totals, entry) for entry in entries)

    def _paid_by(self, entry: Entry, state: str) -> tuple[Total, ...]:
        books = self._books
        payer = self._payers.get(entry.uid) or Payer(
            ("", ""), entry.queue, entry.user, books.app_groups.get((entry.user, entry.app), "")
        )
        key = (state, payer.queue, payer.user, payer.group)
        if key not in self._paid:
            kept = {"queue": books.queues} | (
                {"user": books.users, "group": books.groups} if state == "allocated" else {}
            )
            holders = (holder for holder in payer.holders() if kept.get(holder.kind) is not None)
            self._paid[key] = tuple(Total(state, holder) for holder in holders)
        return self._paid[key]


def lasting_offsets(
    first: Reading, last: Reading, moving: set[str], steady: Container[str], again: Iterator[Reading]
) -> tuple[dict[Total, Amounts], list[Total]]:
    """Return the offsets to believe, and the totals that moved too much to say.

    `again` gives further readings, which are taken only while they could change the answer.
    """
    latest = last.offsets()
    if first is last:
        return latest, []
    earliest = first.offsets()
    seen = {total: [earliest[total], offset] for total, offset in latest.items() if total in earliest}
    if not seen:
        return {}, []
    slack = first.sums_of(moving)
    for total, amounts in last.sums_of(moving).items():
        slack[total].update(amounts)
    tears = [first.torn(steady), last.torn(steady)]

    def believed(total: Total) -> bool:
        offsets = seen[total]
        if all(offset == offsets[0] for offset in offsets) and not any(torn(total) for torn in tears):
            return True
        return any(
            all(sign * offset[name] > slack[total][name] for offset in offsets)
            for name in offsets[0]
            for sign in (1, -1)
        )

    quiet = not moving and earliest == latest
    while not quiet and len(tears) < MAX_READINGS and any(map(believed, seen)):
        reading = next(again)
        offsets = reading.offsets()
        seen = {total: [*earlier, offsets[total]] for total, earlier in seen.items() if total in offsets}
        tears.append(reading.torn(steady))
    lasting = {total: min(offsets, key=_size) for total, offsets in seen.items() if believed(total)}
    return lasting, sorted(seen.keys() - lasting.keys())


def _size(offset: Amounts) -> int:
    return sum(map(abs, offset.values()))


def _sum(shares: Iterable[_Share]) -> Totals:
    """Many pods share one payer, so add those up first."""
    by_payer: defaultdict[tuple[Total, ...], defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
    for totals, entry in shares:
        subtotal = by_payer[totals]
        for name, amount in entry.resources.items():
            subtotal[name] += amount
    sums: Totals = defaultdict(Counter)
    for totals, subtotal in by_payer.items():
        for total in totals:
            sums[total].update(subtotal)
    return sums
