"""A cluster as `kubectl get pods,nodes -A -o json` shows it, made ready for a what-if."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct

from moorage.lab import manifests
from moorage.lab.saved_files import (
    MALFORMED,
    SAVE_CLUSTER,
    FileError,
    content_of,
    documents_in,
    head_of,
    items_of,
    not_a_cluster,
    read_as,
)
from moorage.lab.sim.clock import EPOCH
from moorage.lab.sim.store import key_of
from moorage.lab.simulate.scenario import InputError, Scenario
from moorage.lab.traces import MAX_NODES, MAX_PODS
from moorage.model.commands import Json
from moorage.model.kinds import DISRUPTION_BUDGET, NAMESPACE, NODE, POD, PRIORITY_CLASS
from moorage.model.objects import Node, Object, Pod
from moorage.model.quantity import parse_resources
from moorage.model.request import effective_request
from moorage.scheduler.config.schema import ROOT
from moorage.scheduler.names import SCHEDULER_NAMES
from moorage.scheduler.stamps import CONFIGURED_QUEUE

_KINDS = {kind.name: kind for kind in (POD, NODE, NAMESPACE, PRIORITY_CLASS, DISRUPTION_BUDGET)}
_MAX_OBJECTS = MAX_PODS + MAX_NODES
_MAX_NAMED = 5
_LAST_YEAR = 2200
_COUNTED = {
    "ended": "Pods that have ended ({:,}) are left out.",
    "terminating": "Pods that are terminating ({:,}) keep their room until their grace period is over.",
    "foreign": "Other schedulers' running pods ({:,}) take room on their nodes and charge no queue.",
    "unserved": "Other schedulers' waiting pods ({:,}) are left out. --scheduler-name takes them over.",
    "gated": "Pods with scheduling gates ({:,}) are left out.",
    "claims": "Pods with volume or device claims ({:,}) are placed as if those could be had on every node.",
}
_IF_ABSENT = {
    NAMESPACE: "The snapshot has no namespaces, so their labels, quotas and parent queues are missing.",
    DISRUPTION_BUDGET: "The snapshot has no disruption budgets, so none spares a victim.",
    PRIORITY_CLASS: "The snapshot has no priority classes, so none of them protects a pod.",
}
_NO_DURATIONS = (
    "A snapshot has no durations, so no pod finishes and none arrives. Times count from the snapshot, "
    "and the run goes on until the scheduler's delays and timeouts have passed."
)


class _Head(Struct):
    kind: str = ""


class _Grace(Struct, rename="camel"):
    termination_grace_period_seconds: int | None = None


class _Leaving(Struct):
    """What the API server reads of a pod, and the scheduler does not."""

    spec: _Grace = msgspec.field(default_factory=_Grace)


def read_snapshot(
    paths: Sequence[str], other_names: Sequence[str] = (), *, queues_known: bool = True
) -> Scenario:
    """`other_names` are schedulers whose pods count as ours.

    Without `queues_known` the config lists no queues, which must not make the stamped ones drain.
    """
    snapshot = _Snapshot((*SCHEDULER_NAMES, *other_names), queues_known)
    for number, (item, kind) in enumerate(chain.from_iterable(map(_items, paths)), 1):
        snapshot.add(number, item, kind)
    if not snapshot.kinds[NODE.name]:
        raise InputError(f"there are no nodes in {' or '.join(paths)}; save a snapshot with `{SAVE_CLUSTER}`")
    if snapshot.unreadable_pods and not snapshot.kinds[POD.name]:
        raise InputError(f"no pod of {' or '.join(paths)} can be read, such as {snapshot.unreadable_pods[0]}")
    objects = list(snapshot.objects.values())
    namespaces = dict.fromkeys(key_of(obj)[0] for obj in objects if obj["kind"] == POD.name)
    objects += [
        manifests.namespace(name, labels={"kubernetes.io/metadata.name": name})
        for name in namespaces
        if (NAMESPACE.name, "", name) not in snapshot.objects
    ]
    return Scenario(
        "snapshot",
        snapshot.kinds[POD.name],
        snapshot.kinds[NODE.name],
        snapshot.latest or EPOCH,
        objects,
        lambda: iter(()),
        list(snapshot.notes()),
        snapshot.names,
    )


def _items(path: str) -> Iterator[tuple[object, str]]:
    """Yield each object, undecoded if it can be, with the kind that its list implies."""
    try:
        content = content_of(path)
    except FileError as error:
        raise InputError(str(error)) from None
    try:
        count = 0
        for document in documents_in(content):
            head = head_of(document)
            if head.metadata and head.metadata.next:
                raise ValueError("it is one page of a longer list")
            items = items_of(document, head)
            if (count := count + len(items)) > _MAX_OBJECTS:
                raise InputError(f"{path} is over the limit of {_MAX_OBJECTS:,} objects")
            yield from items
    except MALFORMED as error:
        raise InputError(not_a_cluster(path, error, content)) from None


class _Snapshot:
    def __init__(self, names: tuple[str, ...], queues_known: bool) -> None:
        self.names = names
        self.objects: dict[tuple[str, str, str], Json] = {}
        self.kinds: Counter[str] = Counter()
        # A snapshot does not say when it was taken, so its newest timestamp has to.
        self.latest = 0.0
        self._queues_known = queues_known
        self._counts: Counter[str] = Counter()
        self._unreadable: list[str] = []
        self.unreadable_pods: list[str] = []
        self._seen: set[tuple[str, ...]] = set()

    def add(self, number: int, item: object, kind: str) -> None:
        """One bad object costs only itself."""
        try:
            kind = read_as(item, _Head).kind or kind
            if not kind:
                raise ValueError("it has no kind")
            if kind in _KINDS:
                self._take(kind, read_as(item, _KINDS[kind].struct), item)
            self.kinds[kind] += 1
        except (ValueError, RecursionError) as error:
            self._unreadable.append(f"item {number}{_named(item)}: {str(error)[:200]}")
            self.unreadable_pods += self._unreadable[-1:] * (kind == POD.name)

    def notes(self) -> Iterator[str]:
        yield _NO_DURATIONS
        yield from (note for kind, note in _IF_ABSENT.items() if not self.kinds[kind.name])
        yield from (note.format(self._counts[key]) for key, note in _COUNTED.items() if self._counts[key])
        if others := sorted(kind[:60] for kind in self.kinds if kind not in _KINDS):
            yield f"Objects of these kinds are passed over: {', '.join(others)}."
        if self._unreadable:
            first = "; ".join(self._unreadable[:_MAX_NAMED])
            yield f"Objects that cannot be read ({len(self._unreadable):,}) are left out: {first}."

    def _take(self, kind: str, obj: Object, item: object) -> None:
        """Only what the scheduler reads is kept, which is a small part of a pod."""
        meta = obj.metadata
        if not meta.name or (kind == POD.name and not meta.namespace):
            raise ValueError("it has no name or no namespace")
        marks = {(kind, meta.namespace, meta.name), (kind, meta.uid or f"{meta.namespace}/{meta.name}")}
        if not self._seen.isdisjoint(marks):
            raise ValueError("an earlier item has its name or UID")
        plain = msgspec.json.decode(msgspec.json.encode(obj)) | {"kind": kind}
        times = [meta.creation_timestamp]
        if isinstance(obj, Pod):
            times += [each.last_transition_time for each in obj.status.conditions]
        # One such time would set the clock of the whole run.
        if any(time and time.year > _LAST_YEAR for time in (*times, meta.deletion_timestamp)):
            raise ValueError(f"it has a time after the year {_LAST_YEAR}")
        if isinstance(obj, Node):
            parse_resources(obj.status.allocatable)
        elif isinstance(obj, Pod):
            plain = self._pod(obj, plain, read_as(item, _Leaving).spec.termination_grace_period_seconds)
        self._seen |= marks
        self.latest = max([self.latest, *map(datetime.timestamp, filter(None, times))])
        if plain:
            self.objects[kind, meta.namespace, meta.name] = plain

    def _pod(self, pod: Pod, plain: Json, grace: int | None) -> Json | None:
        effective_request(pod)
        if left_out := self._why_left_out(pod):
            self._counts[left_out] += 1
            return None
        meta, spec = plain["metadata"], plain.setdefault("spec", {})
        plain.setdefault("status", {})
        # Nobody is there to remove a finalizer.
        meta.pop("finalizers", None)
        if not self._queues_known and CONFIGURED_QUEUE in pod.metadata.annotations:
            meta["annotations"][CONFIGURED_QUEUE] = ROOT
        if grace is not None:
            spec["terminationGracePeriodSeconds"] = min(max(grace, 0), 365 * 86_400)
        spec.pop("resourceClaims", None)
        spec["volumes"] = [
            it for it in spec.get("volumes", ()) if not it.keys() & {"persistentVolumeClaim", "ephemeral"}
        ]
        if pod.metadata.deletion_timestamp:
            self._counts["terminating"] += 1
        elif pod.spec.scheduler_name not in self.names:
            self._counts["foreign"] += 1
        elif pod.spec.resource_claims or len(spec["volumes"]) < len(pod.spec.volumes):
            self._counts["claims"] += 1
        return plain

    def _why_left_out(self, pod: Pod) -> str:
        if pod.ended or (pod.metadata.deletion_timestamp and not pod.spec.node_name):
            return "ended"
        if pod.spec.node_name:
            return ""
        if pod.spec.scheduler_name not in self.names:
            return "unserved"
        return "gated" if pod.spec.scheduling_gates else ""


def _named(item: object) -> str:
    try:
        return f" ({str(read_as(item, dict[str, Any])['metadata']['name'])[:80]})"
    except (LookupError, RecursionError, TypeError, ValueError):
        return ""
