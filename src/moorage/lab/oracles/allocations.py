"""Oracles on single allocations."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.reported import Entry
from moorage.lab.oracles.totals import spelled
from moorage.lab.oracles.verdicts import NotObservableError, Oracle, Violation


def _unbound_has_no_node(evidence: Evidence) -> Iterator[Violation]:
    for entry, node in _sightings(evidence):
        pod = evidence.pods.get(entry.uid)
        if pod is not None and not pod.node and not entry.in_flight:
            yield Violation(
                f"{pod} never bound, but is recorded on {node}", (str(pod), f"Node {node}"), "leaked"
            )


def _bound_on_its_node(evidence: Evidence) -> Iterator[Violation]:
    for entry, node in _sightings(evidence):
        pod = evidence.pods.get(entry.uid)
        if pod is not None and pod.running and node != pod.node:
            objects = (str(pod), f"Node {pod.node}", f"Node {node}")
            yield Violation(f"{pod} runs on {pod.node}, but is recorded on {node}", objects, "misplaced")
    nodes = evidence.reported.nodes
    listed = Counter(
        (entry.uid, name) for name, node in nodes.items() for entry in node.allocations + node.foreign
    )
    recorded = {entry.uid for entry in evidence.reported.allocations}
    for pod in evidence.running:
        # A pod of ours that is recorded nowhere is for O7 to report.
        count = listed[pod.uid, pod.node]
        if pod.node in evidence.nodes and count != 1 and (pod.uid in recorded or not pod.ours):
            message = f"{pod} runs on {pod.node}, which lists it {count} times"
            yield Violation(message, (str(pod), f"Node {pod.node}"), "leaked" if count else "missing")


def _nothing_in_flight(evidence: Evidence) -> Iterator[Violation]:
    _need_flights(evidence)
    for entry in evidence.reported.allocations:
        if entry.in_flight:
            yield Violation(f"{entry} is still in flight to {entry.node}", (str(entry),), "leaked")


def _nothing_on_a_missing_node(evidence: Evidence) -> Iterator[Violation]:
    _need_flights(evidence)
    for entry in evidence.reported.allocations:
        missing, objects = entry.node not in evidence.nodes, (str(entry), f"Node {entry.node}")
        if missing and entry.in_flight:
            yield Violation(f"{entry} is in flight to {entry.node}, which is gone", objects, "leaked")
        elif missing != entry.orphan:
            state = "is gone, but it is not" if missing else "exists, but it is"
            yield Violation(f"The node of {entry} {state} listed as an orphan", objects)
    for hold in evidence.reported.holds:
        if hold.node and hold.node not in evidence.nodes:
            message = f"Room for {'/'.join(hold.app)} is held on {hold.node}, which is gone"
            yield Violation(message, (f"Node {hold.node}",), "leaked")
    for name in evidence.reported.nodes:
        if name not in evidence.nodes:
            yield Violation(f"Node {name} is gone, but is still in the books", (f"Node {name}",))


def _one_allocation_each(evidence: Evidence) -> Iterator[Violation]:
    by_uid: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in evidence.reported.allocations:
        by_uid[entry.uid].append(entry)
    for pod in evidence.running:
        if not pod.ours:
            continue
        entries, objects = by_uid[pod.uid], (str(pod), f"Node {pod.node}")
        if not entries:
            where = f"{pod.node} in {evidence.payers[pod.uid].queue}"
            yield Violation(f"{pod} runs on {where} with no allocation", objects, "missing")
        elif len(entries) > 1:
            yield Violation(f"{pod} has {len(entries)} allocations", objects, "leaked")
        elif entries[0].resources != pod.request:
            sizes = f"takes {spelled(pod.request)}, but is charged {spelled(entries[0].resources)}"
            yield Violation(f"{pod} {sizes}", objects, "misplaced")
    for entry, node in _sightings(evidence):
        known = evidence.pods.get(entry.uid)
        if known is None or (known.ended and known.node):
            message = f"{entry} {'has ended' if known else 'is gone'}, but is still recorded on {node}"
            yield Violation(message, (str(entry), f"Node {node}"), "leaked")


def _sightings(evidence: Evidence) -> list[tuple[Entry, str]]:
    """Return each pod and node that the books put together, whether an application or the node says so."""
    reported = evidence.reported
    on_nodes = [
        (entry, name) for name, node in reported.nodes.items() for entry in node.allocations + node.foreign
    ]
    in_apps = [(entry, entry.node) for entry in reported.allocations]
    return list({(entry.uid, node): (entry, node) for entry, node in on_nodes + in_apps}.values())


def _need_flights(evidence: Evidence) -> None:
    if not evidence.reported.is_moorage:
        raise NotObservableError("this scheduler's API does not tell binds in flight from allocations")


O1 = Oracle("O1", "a pod that never bound has no node", _unbound_has_no_node)
O2 = Oracle("O2", "a bound pod is recorded on exactly its node", _bound_on_its_node)
O3 = Oracle("O3", "nothing is left in flight", _nothing_in_flight)
O4 = Oracle("O4", "nothing is held or in flight on a missing node", _nothing_on_a_missing_node)
O7 = Oracle("O7", "every bound pod has one allocation, and every allocation a live pod", _one_allocation_each)
