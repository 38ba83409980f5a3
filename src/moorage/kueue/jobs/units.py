"""Jobs and Workloads, filed together. A unit is a job or a lone pod, by its UID, or a pod group."""

from collections.abc import Iterable

from moorage.kueue.jobs import names
from moorage.kueue.jobs.documents import Document
from moorage.kueue.jobs.frameworks import POD
from moorage.kueue.jobs.members import group_of
from moorage.model.commands import Notify
from moorage.model.containers import Backlog
from moorage.model.events import Watch
from moorage.model.kinds import Kind
from moorage.model.kueue import Workload
from moorage.model.objects import Metadata, OwnerReference


class Unit:
    __slots__ = ("had_workload", "members", "namespace", "warnings", "workloads")

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        # A pod whose labels change is in two watches for a moment.
        self.members: dict[tuple[Watch, str], Document] = {}
        self.workloads: dict[str, Workload] = {}
        self.had_workload = False
        self.warnings: tuple[Notify, ...] = ()

    def uids(self) -> list[str]:
        return [*(uid for _, uid in self.members), *self.workloads]


class Units:
    def __init__(self, kinds: Iterable[Kind]) -> None:
        self._kinds = {(names.api_group(each.api_version), each.name): each for each in kinds}
        self.by_key: dict[str, Unit] = {}
        self.by_namespace: dict[str, Backlog[str]] = {}
        self.stale: Backlog[str] = Backlog()
        # Every Workload's name, as the key that a pod group of that name would have.
        self._workload_names: set[str] = set()
        # By such a name, the units that need it for a Workload of their own.
        self._needing: dict[str, Backlog[str]] = {}
        self._member_keys: dict[tuple[Watch, str], str] = {}
        self._workload_keys: dict[str, str] = {}
        self._children: dict[str, Backlog[str]] = {}

    def owner(self, metadata: Metadata) -> tuple[Kind, OwnerReference] | None:
        """Its controller, if that is of a kind we serve."""
        for each in metadata.owner_references:
            if each.controller and (kind := self._kinds.get((names.api_group(each.api_version), each.kind))):
                return kind, each
        return None

    def set_member(self, watch: Watch, uid: str, job: Document | None) -> None:
        if (key := self._member_keys.pop((watch, uid), None)) is not None:
            old = self.by_key[key].members.pop((watch, uid))
            self.stale.add(key)
            if watch.kind is not POD and (owner := self.owner(old.metadata)):
                _unfile(self._children, owner[1].uid, key)
            if job is None or job.metadata.labels != old.metadata.labels:
                self._wake_children(uid)
        else:
            self._wake_children(uid)
        if job is not None:
            meta, group = job.metadata, group_of(job) if watch.kind is POD else ""
            key = self._member_keys[watch, uid] = names.group_key(meta.namespace, group) if group else uid
            self._unit(key, meta.namespace).members[watch, uid] = job
            if watch.kind is not POD and (owner := self.owner(meta)):
                self._children.setdefault(owner[1].uid, Backlog()).add(key)

    def set_workload(self, namespace: str, name: str, uid: str, workload: Workload | None) -> None:
        if (key := self._workload_keys.pop(uid, None)) is not None:
            del self.by_key[key].workloads[uid]
            self.stale.add(key)
            if workload is None:
                self._wake_children(key)
        group = names.group_key(namespace, name)
        if workload is None:
            self._workload_names.discard(group)
            self.stale.extend(self._needing.pop(group, ()))
            return
        self._workload_names.add(group)
        if key := self._key_of(workload.metadata, group):
            self._workload_keys[uid] = key
            unit = self._unit(key, namespace)
            unit.workloads[uid], unit.had_workload = workload, True

    def awaits_name(self, key: str, namespace: str, name: str) -> bool:
        """Whether a Workload has that name. If so, the unit is woken when it goes."""
        wanted = names.group_key(namespace, name)
        if taken := wanted in self._workload_names:
            self._needing.setdefault(wanted, Backlog()).add(key)
        return taken

    def drop(self, key: str) -> None:
        _unfile(self.by_namespace, self.by_key.pop(key).namespace, key)

    def _key_of(self, workload: Metadata, group: str) -> str | None:
        """None for a Workload that is another controller's."""
        if workload.annotations.get(names.IS_GROUP) == "true":
            return group if POD in self._kinds.values() else None
        if owner := self.owner(workload):
            return owner[1].uid
        # Deleting a job and orphaning its dependents leaves only the label.
        orphaned = not workload.owner_references and names.MULTIKUEUE_ORIGIN not in workload.labels
        return workload.labels.get(names.JOB_UID) if orphaned else None

    def _unit(self, key: str, namespace: str) -> Unit:
        if key not in self.by_key:
            self.by_key[key] = Unit(namespace)
            self.by_namespace.setdefault(namespace, Backlog()).add(key)
        self.stale.add(key)
        return self.by_key[key]

    def _wake_children(self, uid: str) -> None:
        for child in self._children.get(uid, ()):
            self.stale.add(child)
            self.stale.extend(self._children.get(child, ()))


def _unfile(index: dict[str, Backlog[str]], under: str, key: str) -> None:
    index[under].discard(key)
    if not index[under]:
        del index[under]
