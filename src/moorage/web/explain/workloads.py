"""Explains a Workload from its status and those of its queues and neighbours. It does no I/O."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from moorage.kueue.books import Books
from moorage.kueue.catalog import Queue
from moorage.kueue.cycle import PREEMPTING
from moorage.kueue.entries import Entry
from moorage.kueue.flavors import Offer, assign
from moorage.model.advice import NAMED, Advice
from moorage.model.conditions import find, if_true
from moorage.model.explanations import Explanation, Finding, Progress, Topic
from moorage.model.kueue import QUEUE_LABEL, Workload
from moorage.model.quantity import describe
from moorage.model.words import counted, listed, sentence, span
from moorage.model.workloads import EVICTED, FULLY_SERVED, PODS_READY, has
from moorage.web.explain.prospects import Rival, about_line, about_preemption, in_line
from moorage.web.explain.shortages import Lack, called
from moorage.web.statuses.kueue import UNSEEN, Shadow, headline, owner_of, requests_of, state_of

_PROGRESS = {"Admitted": Progress.RUNNING, "Finished": Progress.ENDED}


class Verdict(NamedTuple):
    """A reason and a line that are better than the condition's, if any, and what goes with them."""

    advice: Sequence[Advice] = ()
    reason: str = ""
    summary: str = ""


def explain_workload(
    shadow: Shadow, entry: Entry, others: Sequence[Rival], unread: str, now: float
) -> Explanation:
    """`others` wait in the same line. `unread` says why the shadow cannot be trusted, if it cannot."""
    workload, state = entry.workload, state_of(entry.workload)
    reason, summary = headline(workload)
    if state != "Pending":
        verdict = Verdict([_past_the_line(workload, state)])
    elif unread:
        text = f"The figures of its queue cannot be given. {unread}"
        verdict = Verdict([_backoff(workload, now), Advice((Finding(Topic.STATUS, text),))])
    else:
        verdict = _misdirected(shadow, entry) or _waiting(shadow, entry, others, now)
    parts = [*verdict.advice, Advice((_status(shadow, entry, now),))]
    remedies = [each for part in parts for each in part.remedies]
    if summary == UNSEEN:
        remedies.insert(0, "See that `moorage run kueue`, or Kueue, is running")
    return Explanation(
        "Workload",
        workload.metadata.namespace,
        workload.metadata.name,
        _PROGRESS.get(state, Progress.WAITING),
        verdict.reason or reason,
        sentence(verdict.summary or summary),
        tuple(each for part in parts for each in part.findings),
        tuple(remedies),
    )


def _misdirected(shadow: Shadow, entry: Entry) -> Verdict | None:
    """What is wrong with the queues that it names."""
    catalog, name = shadow.catalog, entry.workload.spec.queue_name
    namespace, local = entry.workload.metadata.namespace, catalog.local_queues.get(entry.local_queue)
    if local is None:
        here = sorted(
            it.metadata.name for it in catalog.local_queues.values() if it.metadata.namespace == namespace
        )
        field = f"the label {QUEUE_LABEL} of {owner_of(entry)}" if owner_of(entry) else "its spec.queueName"
        remedies = [f"Set {field} to one of: {', '.join(here[: 2 * NAMED])}"] * bool(here)
        remedies.append(f"Create LocalQueue {name} in namespace {namespace}" if name else "Name a LocalQueue")
        summary = f"Namespace {namespace} has no LocalQueue {name}" if name else "It names no LocalQueue"
        return Verdict([Advice((), tuple(remedies))], "Misconfigured", summary)
    target = local.spec.cluster_queue
    queue = catalog.cluster_queues.get(target)
    if local.spec.stop_policy != "None":
        return _stopped(f"LocalQueue {name}", local.spec.stop_policy)
    if queue is None:
        remedy = f"Create ClusterQueue {target}, or submit it to another LocalQueue"
        summary = f"LocalQueue {name} points to ClusterQueue {target}, which does not exist"
        return Verdict([Advice((), (remedy,))], "Misconfigured", summary)
    if queue.spec.stop_policy != "None":
        return _stopped(f"ClusterQueue {target}", queue.spec.stop_policy)
    if (active := find(queue.status.conditions, "Active")) and active.status == "False":
        remedy = f"Mend ClusterQueue {target}, or submit it to another LocalQueue"
        summary = f"ClusterQueue {target} is inactive. {active.message}"
        return Verdict([Advice((), (remedy,))], "Misconfigured", summary)
    return None


def _stopped(queue: str, policy: str) -> Verdict:
    advice = Advice((), (f"Set the stopPolicy of {queue} to None",))
    return Verdict([advice], "Suspended", f"{queue} is stopped: its stopPolicy is {policy}")


def _waiting(shadow: Shadow, entry: Entry, others: Sequence[Rival], now: float) -> Verdict:
    books, (reason, message) = shadow.books(), headline(entry.workload)
    queue = books.queue_of(entry)
    if queue is None or not in_line(entry) or entry.fault:
        return Verdict(
            [_backoff(entry.workload, now), Advice((), tuple(_ways_into_line(queue, entry, message)))]
        )
    if queue.faulty or any(name not in books.catalog.flavors for name in queue.flavors):
        return Verdict()
    offer = assign(queue, entry.demand, books.catalog.flavors)
    line = about_line(books, queue, entry, others, fits=isinstance(offer, Offer))
    if isinstance(offer, Offer):
        fits = Finding(Topic.LIMIT, f"ClusterQueue {queue.name} has the quota for it now")
        unready = _unready(books) if reason == "WaitingForPodsReady" else Advice()
        behind = f"It waits behind others in StrictFIFO ClusterQueue {queue.name}" if line.remedies else ""
        return Verdict([unready, line, Advice((fits,))], summary=behind)
    lack = Lack(books, queue, entry.demand)
    if not (lack.groups or lack.uncovered):
        return Verdict([line], offer.reason, offer.message)
    quota = lack.advice()
    if lack.unmatched or any(each.hopeless for each in lack.nearest):
        return Verdict([quota], offer.reason if lack.unmatched else "ExceedsMaxQuota", lack.summary)
    preemption = about_preemption(books, queue, entry)
    if line.remedies:
        # More quota would go to those ahead.
        return Verdict(
            [Advice(quota.findings), line, Advice(preemption.findings)], offer.reason, lack.summary
        )
    if reason == PREEMPTING or preemption.findings[0].figures["helps"]:
        coming = PREEMPTING if reason == PREEMPTING else offer.reason
        return Verdict([preemption, Advice(quota.findings), line], coming, lack.summary)
    return Verdict([quota, line, preemption], offer.reason, lack.summary)


def _ways_into_line(queue: Queue | None, entry: Entry, message: str) -> Iterator[str]:
    if queue is not None and "ClusterQueue selector" in message:
        namespace = entry.workload.metadata.namespace
        yield f"Make the namespaceSelector of ClusterQueue {queue.name} match namespace {namespace}"
    if message.startswith("Admission is gated"):
        yield "Wait for the controllers that it names to take their gates off"
    if "topology-aware" in message:
        yield "Take the topology annotations off its pod templates"


def _backoff(workload: Workload, now: float) -> Advice:
    state = workload.status.requeue_state
    if state is None or state.requeue_at is None:
        return Advice()
    left, evicted = state.requeue_at.timestamp() - now, if_true(workload.status.conditions, EVICTED)
    text = (
        f"It backs off for another {span(left)}"
        + f", after {counted(state.count or 0, 'timeout')}" * bool(state.count)
    )
    lines = (f"{evicted.reason}: {evicted.message}",) if evicted else ()
    figures = {"requeueAt": state.requeue_at, "requeues": state.count or 0}
    return Advice(
        (Finding(Topic.LINE, text, lines, figures),), (f"Wait: it is queued again in {span(left)}",)
    )


def _unready(books: Books) -> Advice:
    holders = (books.entries[uid] for uid in books.ledger.charges)
    unready = (each for each in holders if not has(each.workload, PODS_READY))
    lines = tuple(map(called, islice(unready, NAMED)))
    text = "No Workload is admitted while the pods of an admitted one are not ready"
    remedies = ("Wait for those pods to be ready", "Turn off waitForPodsReady.blockAdmission")
    return Advice((Finding(Topic.LINE, text, lines),), remedies)


def _past_the_line(workload: Workload, state: str) -> Advice:
    if state == "Inactive":
        return Advice((), ("Set its spec.active to true, to queue it again",))
    if state == "Evicted":
        return Advice((), ("Wait: it is queued again once its pods have stopped",))
    if state != "QuotaReserved":
        return Advice()
    checks = workload.status.admission_checks
    open_checks = [each.name for each in checks if each.state != "Ready"]
    text = f"{len(checks) - len(open_checks)} of {counted(len(checks), 'admission check')} ready"
    lines = tuple(f"{it.name}: {it.state}" + f", {it.message}" * bool(it.message) for it in checks)
    finding = Finding(Topic.STATUS, text, lines, {"checks": {each.name: each.state for each in checks}})
    remedy = f"Wait for the controller of AdmissionCheck {listed(open_checks)}" if open_checks else ""
    return Advice((finding,), (remedy,) if remedy else ())


def _status(shadow: Shadow, entry: Entry, now: float) -> Finding:
    workload, requests = entry.workload, requests_of(entry)
    status, created = workload.status, workload.metadata.creation_timestamp
    age = now - created.timestamp() if created else 0
    pods, queue = sum(each.count for each in workload.spec.pod_sets), shadow.cluster_queue_of(entry)
    size = listed(describe(*each) for each in requests.items()) if requests else "nothing"
    text = (
        f"It asks for {size} for {counted(pods, 'pod')} at priority {entry.priority}, and is {span(age)} old"
    )
    where = (
        f"Of {owner_of(entry)}, in" if owner_of(entry) else "In",
        f"LocalQueue {workload.spec.queue_name or '(none)'}",
        f"of ClusterQueue {queue}" * bool(queue),
    )
    lines = [" ".join(filter(None, where))]
    for each in status.admission.pod_set_assignments if status.admission else ():
        if each.flavors:
            lines.append(f"Pod set {each.name} has flavor {listed(sorted(set(each.flavors.values())))}")
    for count in status.scheduling_stats.evictions if status.scheduling_stats else ():
        lines.append(
            f"Evicted {counted(count.count, 'time')}: {count.reason} {count.underlying_cause}".strip()
        )
    if (evicted := if_true(status.conditions, EVICTED)) and state_of(workload) == "Pending":
        lines.append(f"Last eviction: {evicted.message}")
    if unserved := find(status.conditions, FULLY_SERVED):
        lines.append(unserved.message)
    figures = {
        "requests": requests,
        "pods": pods,
        "priority": entry.priority,
        "ageSeconds": max(0, int(age)),
        "localQueue": workload.spec.queue_name,
        "clusterQueue": queue,
        "owner": owner_of(entry),
    }
    return Finding(Topic.STATUS, text, tuple(lines), figures)
