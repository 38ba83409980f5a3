"""Puts the oracles to what two looks have in common."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from msgspec import Struct

from moorage.lab.audit.looks import Look, changed
from moorage.lab.audit.totals import Reading, lasting_offsets
from moorage.lab.oracles import allocations, settled
from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.objects import Amounts, PodTruth
from moorage.lab.oracles.quotas import ancestry
from moorage.lab.oracles.reported import Reported
from moorage.lab.oracles.verdicts import Verdict
from moorage.model.words import counted


class Finding(Struct, frozen=True, order=True):
    # `leaked`, `missing` or `misplaced` for an allocation, else `total` or `node`.
    kind: str
    message: str
    oracle: str
    objects: tuple[str, ...]


class Orphan(Struct, frozen=True, order=True):
    """A bound pod whose Node is gone."""

    pod: str
    node: str
    queue: str
    charged: bool


class QueueUsage(Struct, frozen=True):
    queue: str
    true: dict[str, int]
    reported: dict[str, int]
    max: dict[str, int]
    drift: bool


class Unobserved(Struct, frozen=True):
    what: str
    why: str


class Report(Struct, frozen=True):
    drift: bool
    scheduler: str
    looks: int
    # The pods that take room.
    pods: int
    nodes: int
    # What was not judged: pods that were changing, and objects that could not be read.
    changing: int
    unreadable: int
    findings: list[Finding]
    orphans: list[Orphan]
    queues: list[QueueUsage]
    oracles: dict[str, str]
    not_observable: list[Unobserved]
    notes: list[str]


def judge(first: Look, last: Look, again: Iterable[Reported] = ()) -> Report:
    """For a single look, pass it twice. Otherwise `again` must give the books afresh as often as asked."""
    moving, nodes_aside = changed(first, last)
    aside = set(moving)
    for look in (first, last):
        pods, nodes = look.unreadable()
        aside |= pods | look.pods_on(nodes)
        nodes_aside |= nodes
    orphans = {uid: orphan for uid, orphan in _orphans(last) if orphan.node not in nodes_aside}
    if not last.books.is_moorage:
        # YuniKorn releases a node's pods with the node, and leaves them to the garbage collector.
        aside |= {uid for uid, orphan in orphans.items() if not orphan.charged}

    payers = first.evidence.payers | last.evidence.payers
    reading = Reading(last.books, payers)
    offsets, unsure = lasting_offsets(
        reading if first is last else Reading(first.books, payers),
        reading,
        moving,
        last.entries.keys() - moving,
        (Reading(books, payers) for books in again),
    )
    evidence = Evidence(
        [pod for uid, pod in last.cluster.pods.items() if uid not in aside]
        + [node for name, node in last.cluster.nodes.items() if name not in nodes_aside],
        reading.without(aside, nodes_aside, offsets),
    )
    # Who pays may follow from a pod that is now left out.
    evidence.payers = {uid: payer for uid, payer in last.evidence.payers.items() if uid not in aside}
    verdicts = {oracle.name: oracle.judge(evidence) for oracle in settled.OF_THE_BOOKS}
    if first is last and moving:
        name = allocations.O3.name
        verdicts[name] = Verdict(
            name, "not observable", note="one look cannot tell a slow bind from a stuck one"
        )
    for name in {f"{total.holder.kind}-totals" for total in unsure}:
        if verdicts[name].status == "passed":
            verdicts[name] = Verdict(name, "not observable")

    findings = sorted(_findings(verdicts.values()))
    claims = {oracle.name: f"{oracle.name} ({oracle.claim})" for oracle in settled.OF_THE_BOOKS}
    return Report(
        drift=bool(findings),
        scheduler="Moorage" if last.books.is_moorage else "YuniKorn",
        looks=1 if first is last else 2,
        pods=len(last.evidence.running),
        nodes=len(last.cluster.nodes),
        changing=len(moving),
        unreadable=len(last.cluster.unreadable),
        findings=findings,
        orphans=sorted(orphans.values()),
        queues=list(_queues(last, {name for finding in findings for name in finding.objects})),
        oracles={name: verdict.status for name, verdict in verdicts.items()},
        not_observable=[
            *(Unobserved(claims[name], verdict.note) for name, verdict in verdicts.items() if verdict.note),
            *(Unobserved(str(total), "it moved too much while it was read") for total in unsure),
            *(Unobserved(str(each), f"it cannot be read: {each.error}") for each in last.cluster.unreadable),
        ],
        notes=list(_notes(last, findings, len(aside), once=first is last)),
    )


def _findings(verdicts: Iterable[Verdict]) -> Iterator[Finding]:
    # A pod that is recorded on another node is absent from its own too, which is the same fault.
    elsewhere: set[str] = set()
    for verdict in verdicts:
        kind = "total" if verdict.oracle.endswith("-totals") else "node"
        for violation in verdict.violations:
            if violation.kind == "misplaced":
                elsewhere.add(violation.objects[0])
            elif violation.kind == "missing" and violation.objects[0] in elsewhere:
                continue
            yield Finding(violation.kind or kind, violation.message, verdict.oracle, violation.objects)


def _orphans(look: Look) -> Iterator[tuple[str, Orphan]]:
    charged = {entry.uid for entry in look.books.allocations}
    for pod in look.evidence.running:
        if pod.ours and pod.node not in look.cluster.nodes:
            queue = look.evidence.payers[pod.uid].queue
            yield pod.uid, Orphan(f"{pod.namespace}/{pod.name}", pod.node, queue, pod.uid in charged)


def _queues(look: Look, blamed: set[str]) -> Iterator[QueueUsage]:
    own: defaultdict[str, Amounts] = defaultdict(Counter)
    for pod in look.evidence.running:
        if pod.ours:
            own[look.evidence.payers[pod.uid].queue].update(pod.request)
    true: defaultdict[str, Amounts] = defaultdict(Counter)
    for queue, amounts in own.items():
        for path in ancestry(queue):
            true[path].update(amounts)
    for path in sorted({*true, *look.books.queues}, key=lambda each: each.split(".")):
        shown = look.books.queues.get(path)
        reported, most = (shown.allocated, shown.max) if shown else ({}, {})
        yield QueueUsage(path, dict(true[path]), dict(reported), dict(most), f"Queue {path}" in blamed)


def _notes(look: Look, findings: list[Finding], aside: int, *, once: bool) -> Iterator[str]:
    for kind, count in sorted(look.cluster.other_kinds.items()):
        yield f"Passed over {counted(count, 'object')} of kind {kind[:63]!r}; only Pod and Node are read."
    if aside and any(finding.kind == "total" for finding in findings):
        yield f"The sums in the findings leave out {counted(aside, 'unjudged pod')}."
    if once and findings and (late := sum(_is_newer(pod, look.books) for pod in look.evidence.running)):
        yield (
            f"The dump is older than {counted(late, 'pod')}, so some findings may not be drift. "
            "Use --url on a busy cluster."
        )


def _is_newer(pod: PodTruth, books: Reported) -> bool:
    try:
        created = datetime.fromisoformat(pod.age[0]).astimezone(UTC)
    except (ValueError, OverflowError):
        return False
    return 0 < books.nanoseconds < created.timestamp() * 10**9
