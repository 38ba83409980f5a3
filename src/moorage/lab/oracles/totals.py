"""Oracles on totals."""

from collections import Counter
from collections.abc import Iterator, Mapping

from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.objects import Amounts
from moorage.lab.oracles.quotas import Holder
from moorage.lab.oracles.verdicts import NotObservableError, Oracle, Violation
from moorage.model.quantity import format_amount


def spelled(amounts: Amounts) -> str:
    return (
        ", ".join(f"{format_amount(name, n)} {name}" for name, n in sorted(amounts.items()) if n) or "nothing"
    )


def _queue_totals(evidence: Evidence) -> Iterator[Violation]:
    queues = {Holder("queue", "", path): queue for path, queue in evidence.reported.queues.items()}
    yield from _compare(
        "queue", evidence.usage.amounts, {key: each.allocated for key, each in queues.items()}
    )
    if evidence.reported.is_moorage:
        pending = {key: each.pending for key, each in queues.items()}
        yield from _compare("queue", evidence.pending.amounts, pending, "waiting pods")
        for entry in evidence.reported.requests:
            if entry.uid not in evidence.pods or not evidence.pods[entry.uid].waiting:
                yield Violation(
                    f"{entry} counts as pending in {entry.queue}, but does not wait", (str(entry),)
                )


def _user_totals(evidence: Evidence) -> Iterator[Violation]:
    if evidence.reported.users is None:
        raise NotObservableError("there is no usage by user")
    return _compare("user", evidence.usage.amounts, evidence.reported.users)


def _group_totals(evidence: Evidence) -> Iterator[Violation]:
    if evidence.reported.groups is None:
        raise NotObservableError("there is no usage by group")
    return _compare("group", evidence.usage.amounts, evidence.reported.groups)


def _node_totals(evidence: Evidence) -> Iterator[Violation]:
    for name, node in evidence.nodes.items():
        report = evidence.reported.nodes.get(name)
        if report is None:
            yield Violation(f"{node} is not in the books", (str(node),))
            continue
        yield from _differ(str(node), "pods", evidence.used_on(name, ours=True), report.allocated)
        yield from _differ(str(node), "foreign pods", evidence.used_on(name, ours=False), report.occupied)


def _metrics(evidence: Evidence) -> Iterator[Violation]:
    metrics = evidence.reported.metrics
    if not metrics:
        raise NotObservableError("there is no yunikorn_queue_resource metric")
    for state, sums in (("allocated", evidence.usage), ("pending", evidence.pending)):
        shown: dict[Holder, Amounts] = {}
        for (queue, its_state, resource), value in metrics.items():
            if its_state == state:
                holder = Holder("queue", "", queue)
                true = sums.amounts[holder][resource]
                if state == "allocated":
                    value -= metrics.get((queue, "held", resource), 0)
                # A gauge is a float, which large amounts of memory do not fit exactly.
                shown.setdefault(holder, Counter())[resource] = true if float(true) == value else int(value)
        yield from _compare("queue", sums.amounts, shown, f"{state} pods")


def _cold_rebuild(evidence: Evidence) -> Iterator[Violation]:
    if evidence.rebuilt is None:
        raise NotObservableError("no scheduler was started afresh")
    warm, cold = evidence.reported.books(), evidence.rebuilt.books()
    for name in warm | cold:
        if warm.get(name) != cold.get(name):
            yield Violation(
                f"{name} reads {warm.get(name)!r}, but {cold.get(name)!r} after a cold start", (name,)
            )


def _compare(
    kind: str, true: Mapping[Holder, Amounts], shown: Mapping[Holder, Amounts], what: str = "pods"
) -> Iterator[Violation]:
    for holder in sorted({*true, *shown}):
        if holder.kind == kind:
            yield from _differ(str(holder), what, true.get(holder, Counter()), shown.get(holder, Counter()))


def _differ(name: str, what: str, true: Amounts, shown: Amounts) -> Iterator[Violation]:
    if true != shown:
        yield Violation(f"{name}: its {what} sum to {spelled(true)}, but it reads {spelled(shown)}", (name,))


QUEUE_TOTALS = Oracle("queue-totals", "each queue's totals are the sums of its pods", _queue_totals)
USER_TOTALS = Oracle("user-totals", "each user's totals are the sums of its pods", _user_totals)
GROUP_TOTALS = Oracle("group-totals", "each group's totals are the sums of its pods", _group_totals)
NODE_TOTALS = Oracle("node-totals", "each node's totals are the sums of its pods", _node_totals)
METRICS = Oracle("metrics", "the metrics agree with those sums", _metrics)
COLD_REBUILD = Oracle("cold-rebuild", "the books equal those of a cold start", _cold_rebuild)
