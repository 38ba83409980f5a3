"""Oracles on the pods and gangs that wait."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from moorage.lab.oracles import constraints
from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.fitting import misfit
from moorage.lab.oracles.gangs import gangs_of, is_marked, total
from moorage.lab.oracles.objects import Amounts, PodTruth
from moorage.lab.oracles.quotas import Holder, Payer, Sums
from moorage.lab.oracles.verdicts import Oracle, Violation
from moorage.model.commands import Json

# The reasons under which Moorage holds a pod back whatever room there is.
_NO_CONFIG = "InvalidQueueConfig"
_NO_QUEUE = ("ApplicationRejected", _NO_CONFIG)
# Such a pod has its quota set aside, but asks for no node.
_PINNED = "RequiredNodeUnavailable"


class _Waiter(NamedTuple):
    """A pod, or a gang that has not started."""

    key: str
    name: str
    first: PodTruth
    seats: list[PodTruth]
    marked: bool


def _waiters(evidence: Evidence) -> list[_Waiter]:
    gangs = gangs_of(evidence.members)
    waiters = [
        _Waiter(pod.uid, str(pod), pod, [pod], pod.reason in ("Unschedulable", _PINNED))
        for pod in evidence.waiting
        if pod.app not in gangs or not gangs[pod.app].governs(pod)
    ]
    return waiters + [
        _Waiter(f"gang/{'/'.join(app)}", str(gang), gang.first, gang.seats(), is_marked(gang, []))
        for app, gang in gangs.items()
        if gang.state == "Waiting"
    ]


def _usage(evidence: Evidence, reservations: list[Json]) -> Sums:
    """Sum what runs and what is held, and these reservations in the accounts that they name."""
    sums = evidence.usage_with_holds()
    for each in reservations:
        for limit in each["limits"]:
            holder = Holder(limit["kind"], limit["name"], limit["queue"])
            sums.amounts[holder].update(each["resource"])
            if (each["namespace"], each["applicationId"]) not in sums.apps[holder]:
                sums.apps[holder].add(("", each["key"]))
    return sums


def _marks(evidence: Evidence) -> Iterator[Violation]:
    quotas, payers, waiters = evidence.quotas, evidence.payers, _waiters(evidence)
    planned = _usage(evidence, [])
    if not quotas.partition.rules:
        for pod in evidence.waiting:
            if pod.reason != _NO_CONFIG:
                yield Violation(f"{pod} is not told that no queue file is in force", (str(pod),))
        return
    marked = [waiter for waiter in waiters if waiter.marked]
    for _, name, first, seats, _ in marked:
        if first.uid not in payers:
            yield Violation(f"{name} is marked Unschedulable, but has no queue", (str(first),))
            continue
        if excess := quotas.excess(planned, payers[first.uid], total(seats)):
            holder, how = excess
            message = f"{name} is marked Unschedulable, but with the other marked pods in {holder} {how}"
            yield Violation(message, (str(first), str(holder)))
        planned.add(payers[first.uid], total(seats))
        if any(seat.uid and seat.reason not in ("Unschedulable", _PINNED) for seat in seats):
            yield Violation(f"{name} is marked Unschedulable on only some of its members", (str(first),))
    for key, name, first, seats, _ in (waiter for waiter in waiters if not waiter.marked):
        counted = {key, *(waiter.key for waiter in marked)}
        sums = _usage(
            evidence, [each for each in evidence.reported.reservations if each["key"] not in counted]
        )
        for other in marked if evidence.in_line(first) else ():
            sums.add(payers.get(other.first.uid) or Payer(other.first.app, "", "", ""), total(other.seats))
        if evidence.in_line(first) and not quotas.excess(sums, payers[first.uid], total(seats)):
            yield Violation(
                f"{name} is within quota and waits, but is not marked Unschedulable", (str(first),)
            )


def _progress(evidence: Evidence) -> Iterator[Violation]:
    """A reservation is an excuse only if its own waiter has one, so two that block each other have none."""
    quotas = evidence.quotas
    for pod in evidence.waiting:
        if pod.uid not in evidence.payers:
            asked = quotas.partition.queues.get(evidence.members[pod.app][0].asked_queue)
            admitted = (
                asked and not asked.is_parent and asked.acl.admits(*evidence.members[pod.app][0].submitter)
            )
            takes_provided = quotas.partition.rules and quotas.partition.rules[0].name == "provided"
            if pod.reason not in _NO_QUEUE or (admitted and takes_provided):
                yield Violation(f"{pod} waits in no queue", (str(pod),))
    able = {waiter.key: waiter for waiter in _waiters(evidence) if evidence.in_line(waiter.first)}
    while True:
        excuses = [each for each in evidence.reported.reservations if each["key"] not in able]
        sums = _usage(evidence, excuses)
        still = {
            key: waiter
            for key, waiter in able.items()
            if not quotas.excess(sums, evidence.payers[waiter.first.uid], total(waiter.seats))
            and _fits(evidence, waiter.seats, excuses)
        }
        if len(still) == len(able):
            break
        able = still
    for waiter in able.values():
        yield Violation(f"{waiter.name} is within quota and fits, but waits", (str(waiter.first),))


def _fits(evidence: Evidence, seats: list[PodTruth], reservations: list[Json]) -> bool:
    """First fit. For many kinds of seat, or seats that bear on each other, only a search could tell."""
    more: defaultdict[str, Amounts] = defaultdict(Counter)
    for each in reservations:
        for name, amounts in each["nodes"].items():
            more[name].update(amounts)
    kinds = Counter((str(sorted(seat.request.items())), str(seat.spec.get("nodeSelector"))) for seat in seats)
    if len(kinds) > 2 or (len(kinds) == 2 and min(kinds.values()) > 1):
        return False
    if len(seats) > 1 and not all(map(constraints.is_simple, seats)):
        return False
    others = evidence.running + constraints.expected(evidence)
    for seat in seats:
        for name, node in evidence.nodes.items():
            lacks = misfit(seat, node, evidence.taken_on(name) + more[name], evidence.residents[name])
            if not lacks and not constraints.objection(seat, node, others, evidence):
                more[name].update(seat.request)
                break
        else:
            return False
    return True


MARKS = Oracle("marks", "just the pods that together fit their quotas are marked Unschedulable", _marks)
PROGRESS = Oracle("progress", "every pod or gang that fits, and that nothing holds back, starts", _progress)
