"""Which applications are gangs, and how each stands, worked out from their pods and the records on them."""

from collections import Counter
from functools import reduce
from math import ceil
from operator import or_

from moorage.model.containers import Backlog, Heap
from moorage.scheduler.applications import Applications
from moorage.scheduler.gangs.gang import DECLARER, Gang, Member
from moorage.scheduler.gangs.record import Record, State, slots_of
from moorage.scheduler.gangs.spec import GangSpec
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.shapes import Shapes
from moorage.scheduler.tasks import Task


class Gangs:
    def __init__(
        self,
        tasks: dict[str, Task],
        apps: Applications,
        shapes: Shapes,
    ) -> None:
        self._tasks = tasks
        self._apps = apps
        self._shapes = shapes
        self.enabled = True
        self.by_app: dict[str, Gang] = {}
        # Applications whose gang may be out of date.
        self.stale: Backlog[str] = Backlog()
        # YuniKorn's, by application.
        self.placeholders: dict[str, dict[str, None]] = {}
        self._declarers: dict[str, Heap[str]] = {}
        # Gangs that nothing we remember holds true of any more.
        self._void: set[str] = set()

    def follow(self, app: str, uid: str, task: Task | None) -> None:
        """Take a change in one of an application's pods, or its leaving."""
        pod, declarers = task.pod if task else None, self._declarers.get(app)
        if pod is not None and self._spec_of(pod):
            declarers = self._declarers.setdefault(app, Heap())
            declarers.set(uid, (*pod.age, uid))
            if declarers.first() == uid:
                self.stale.add(app)
        elif declarers is not None and uid in declarers:
            declarers.discard(uid)
            if not declarers:
                del self._declarers[app]
                self._void.add(app)
            self.stale.add(app)
        gang = self.by_app.get(app)
        if gang is None:
            return
        before, member = gang.record(), self._member(gang, task) if task else None
        if pod is not None and pod.node:
            self._take_bound(gang, pod)
        elif pod is not None and not gang.since and _shows_a_clock(pod, gang):
            # The process that we took over from started its clock, in a write that landed late.
            self._void.add(app)
        if gang.set_member(uid, member) != member or gang.record() != before or app in self._void:
            self.stale.add(app)

    def follow_placeholder(self, app: str, uid: str, *, live: bool) -> None:
        uids = self.placeholders.setdefault(app, {})
        if live:
            uids[uid] = None
        else:
            uids.pop(uid, None)
        if not uids:
            del self.placeholders[app]

    def define(self, app: str) -> tuple[Gang | None, Gang | None]:
        """Return the application's gang as it was and as it is now. Mostly they are one object."""
        old, declarers = self.by_app.get(app), self._declarers.get(app)
        kept = None if app in self._void else old
        self._void.discard(app)
        if declarers is None:
            self.by_app.pop(app, None)
            return old, None
        first = self._tasks[declarers.first()].pod
        spec = self._spec_of(first)
        assert spec is not None
        if kept is not None and kept.state is State.FAILED and not kept.fails(first.uid):
            kept = None
        if kept is not None and (kept.spec is spec or kept.spec == spec):
            kept.first = first
        else:
            self.by_app[app] = self._form(app, spec, first, kept)
        return old, self.by_app[app]

    def forget(self) -> None:
        """Have each gang formed anew from its pods, unless it is over and its record says so."""
        for app, gang in self.by_app.items():
            record = gang.first_record
            if not (gang.state is State.COMPLETED and record and record.state is State.COMPLETED):
                self._void.add(app)
                self.stale.add(app)

    def start_clock(self, gang: Gang, now: float) -> None:
        """The timeout runs from the first time that a gang has room set aside."""
        gang.since = gang.since or ceil(now)
        self.stale.add(gang.app)

    def landed(self, task: Task) -> None:
        """Close the slot of a bind that succeeded. The pod may be gone before the watch shows it bound."""
        gang = self.by_app.get(task.membership.app.key) if task.membership else None
        slot = task.flight.slot if task.flight else None
        if gang is not None and slot is not None and gang.taken.get(slot) == task.pod.uid:
            gang.close([slot])
            self.stale.add(gang.app)

    def _take_bound(self, gang: Gang, pod: PodFacts) -> None:
        record, before = _record_of(pod), gang.members.get(pod.uid)
        if record is not None and gang.owns(record):
            gang.merge(record)
        if before is not None and before.slot is not None and gang.taken.get(before.slot) == pod.uid:
            gang.close([before.slot])
        if gang.state is State.WAITING and self._spec_of(pod):
            # Someone else has started it, such as the process that we took over from.
            self._void.add(gang.app)

    def _form(self, app: str, spec: GangSpec, first: PodFacts, kept: Gang | None) -> Gang:
        tasks = [task for uid in self._apps.by_key[app].pods if (task := self._tasks[uid]).pod.follows_gang]
        declarers = sorted((task.pod for task in tasks if self._spec_of(task.pod)), key=_bound_first)
        remembered = [kept.record()] if kept else []
        leading = [*remembered, *filter(None, map(_record_of, declarers))]
        identity = next((record.gang for record in leading if record.is_for(app, spec.layout)), first.uid)
        gang = Gang(app, spec, first, identity, self._shapes)
        records = [*remembered, *filter(None, (_record_of(task.pod) for task in tasks))]
        records = list(filter(gang.owns, records))
        for record in records:
            gang.merge(record)
        if gang.state is State.WAITING and (declarers[0].node or not records):
            self._adopt(gang, [task.pod for task in tasks], running=bool(declarers[0].node))
        for task in tasks:
            gang.set_member(task.pod.uid, self._member(gang, task))
        # A record that was patched in is the last word. Without one, binds tell of members that are gone now.
        shown = gang.first_record
        if (
            gang.state is State.STARTED
            and kept is None
            and (shown is None or shown.met or shown.state is State.WAITING)
        ):
            self._close_for_absent(gang, reduce(or_, (record.met for record in records), 0))
        return gang

    def _close_for_absent(self, gang: Gang, met: int) -> None:
        waiting = Counter({group: len(uids) for group, uids in gang.waiting.items()})
        for slot in slots_of(met & gang.open):
            waiting[gang.group_at[slot]] -= 1
            if waiting[gang.group_at[slot]] < 0:
                gang.close([slot])

    def _adopt(self, gang: Gang, pods: list[PodFacts], *, running: bool) -> None:
        """Count in members that run already, as when a driver is replaced, and YuniKorn's placeholders."""
        bound = Counter(gang.group_of(pod) for pod in pods if pod.node and not pod.deadline)
        rooms: dict[str, list[str]] = {}
        for uid in sorted(self.placeholders.get(gang.app, ())):
            pod = self._tasks[uid].pod
            if pod.node and pod.stand_in is not None and pod.stand_in.group in gang.groups:
                rooms.setdefault(pod.stand_in.group, []).append(pod.node)
                # YuniKorn's clock started with the first placeholder that it bound.
                since = pod.bound_at or pod.created
                gang.since = min(gang.since or since, since)
        nodes, used = {}, []
        for slot in slots_of(gang.open):
            group = gang.group_at[slot]
            if bound[group] > 0:
                bound[group] -= 1
                used.append(slot)
            elif rooms.get(group):
                nodes[slot] = rooms[group].pop()
            elif running:
                used.append(slot)
        gang.close(used)
        if all(slot in nodes or (nodes and gang.group_at[slot] == DECLARER) for slot in slots_of(gang.open)):
            gang.start(nodes)

    def _member(self, gang: Gang, task: Task) -> Member:
        pod, flight = task.pod, task.flight
        placed = bool(pod.node or flight)
        return Member(
            gang.group_of(pod),
            pod.age,
            pod.shape,
            declares=self._spec_of(pod) is not None,
            waiting=not placed,
            present=placed and not (pod.deadline or task.doomed),
            slot=flight.slot if flight else None,
            hindrance=None if placed else task.hindrance,
        )

    def _spec_of(self, pod: PodFacts) -> GangSpec | None:
        spec = pod.gang.spec if pod.gang and self.enabled and not pod.deadline else None
        return spec if spec is not None and spec.groups else None


def _record_of(pod: PodFacts) -> Record | None:
    return pod.gang.record if pod.gang else None


def _shows_a_clock(pod: PodFacts, gang: Gang) -> bool:
    """The identity may differ, if it came from a first pod that has gone."""
    record = _record_of(pod)
    return record is not None and record.since > 0 and record.is_for(gang.app, gang.spec.layout)


def _bound_first(pod: PodFacts) -> tuple[object, ...]:
    return not pod.node, pod.age
