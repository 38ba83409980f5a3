"""One gang: its members, its slots and its holds.

Each member that the gang needs has a numbered slot. A slot is open until a member is bound in it, and then
closed for good. While the gang is started, each open slot is taken by a bind in flight or has a hold.

    Waiting -> Started -> Completed     the whole gang fits; then every slot closes, or the timeout comes
    Waiting -> Soft or Failed           the timeout comes first
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from moorage.model.containers import Backlog, Tally
from moorage.scheduler.gangs.record import Record, State, annotation, slots_of, storable
from moorage.scheduler.gangs.spec import GangSpec
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.refusals import Refusal
from moorage.scheduler.resources import frozen
from moorage.scheduler.shapes import Bundle, Shape, Shapes

# The group of a pod that declares the gang without joining it. The holds are no use unless it starts.
DECLARER = ""


# A pod's UID has no slash, so the two kinds of key never meet.
_KEY = "gang/"


def app_of_key(key: str) -> str:
    """Return the application whose gang a key names, or an empty string."""
    return key[len(_KEY) :] if key.startswith(_KEY) else ""


class Member(Struct, frozen=True, gc=False):
    """What one pod of the application means to its gang."""

    group: str | None
    age: tuple[int, bool, str]
    shape: Shape
    declares: bool
    # It waits, with no bind in flight.
    waiting: bool
    # It has a node, or a bind in flight, and is not leaving.
    present: bool
    # The slot that its bind in flight has taken.
    slot: int | None
    # Why it can go nowhere for now.
    hindrance: Refusal | None


class Seat(NamedTuple):
    """An open slot, with the member that is next in line for it, if one exists."""

    slot: int
    shape: Shape
    uid: str


class Gang:
    def __init__(self, app: str, spec: GangSpec, first: PodFacts, identity: str, shapes: Shapes) -> None:
        self.app = app
        self.key = _KEY + app
        self.spec = spec
        self.identity = identity
        # The oldest live pod that declares it.
        self.first = first
        self._shapes = shapes
        self.groups = {group.name: group for group in spec.groups}
        self.shapes = {
            group.name: shapes.shape(group.resources, (), shapes.constraints(group.spec))
            for group in spec.groups
        }
        self.shapes[DECLARER] = first.shape
        self.group_at = [group.name for group in spec.groups for _ in range(group.min_member)] + [DECLARER]
        self.state = State.WAITING
        self.since = 0
        slots = len(self.group_at) - (self.group_of(first) != DECLARER)
        self._all_slots = self.open = (1 << slots) - 1
        # The node of each open slot of a started gang, or an empty string.
        self.nodes: dict[int, str] = {}
        # The slots that have a hold, by group: on a node, and not.
        self.placed: dict[str, Backlog[int]] = {name: Backlog() for name in self.shapes}
        self.nodeless: dict[str, Backlog[int]] = {name: Backlog() for name in self.shapes}
        self.taken: dict[int, str] = {}
        # The slot whose node was chosen with this member in mind.
        self.meant: dict[str, int] = {}
        # The slots that have had a member, as a mask.
        self.met = 0
        # For display: the slots that closed unused, by group.
        self.timed_out: Counter[str] = Counter()
        self.members: dict[str, Member] = {}
        self.waiting: dict[str | None, dict[str, None]] = {name: {} for name in (None, *self.shapes)}
        self.present: Tally[str] = Tally()
        # Slots whose entry in the books is out of date.
        self.changed_slots: dict[int, None] = {}
        # Nodes that may not suit their holds: those from a record, or from before a bind that failed.
        self.doubtful_nodes: dict[str, None] = {}
        self._gates: dict[str | None, tuple[State, bool]] = {}

    @property
    def deadline(self) -> float | None:
        running = self.state is State.STARTED or (self.state is State.WAITING and self.since)
        return self.since + self.spec.timeout_seconds if running else None

    def group_of(self, pod: PodFacts) -> str | None:
        if pod.gang is None:
            return None
        if pod.gang.group in self.groups:
            return pod.gang.group
        return DECLARER if pod.gang.spec is not None and pod.gang.spec.groups else None

    def holds(self, group: str | None) -> int:
        return 0 if group is None else len(self.placed[group]) + len(self.nodeless[group])

    def governs(self, pod: PodFacts) -> bool:
        """Whether the pod waits on the gang, and not in line for itself."""
        return self.state in (State.WAITING, State.FAILED) or self.holds(self.group_of(pod)) > 0

    def fails(self, uid: str) -> bool:
        """A pod that declares the gang after its timeout, such as a Job's replacement, begins a new one."""
        if self.state is not State.FAILED or uid not in self.members:
            return False
        member = self.members[uid]
        return not member.declares or member.age[0] < self.since + self.spec.timeout_seconds

    def must_outlive_others(self, uid: str) -> bool:
        """The first pod is failed last. It has the record, and without it the others could run one by one."""
        others = (each for uids in self.waiting.values() for each in uids if each != uid)
        return uid == self.first.uid and any(
            self.fails(each) or not self.members[each].declares for each in others
        )

    def regated(self) -> Iterator[str]:
        """Yield the waiting pods for which `governs`, or its reason, has changed since the last call."""
        for group, uids in self.waiting.items():
            gate = (self.state, self.holds(group) > 0)
            if gate != self._gates.get(group):
                self._gates[group] = gate
                yield from uids

    @property
    def begun(self) -> bool:
        """Whether it is too late to go back to waiting."""
        return bool(self.present) or any(each.declares and not each.waiting for each in self.members.values())

    @property
    def lacks_nodes(self) -> bool:
        return any(self.nodeless.values())

    def spare(self, group: str | None) -> int | None:
        """Return how many members a group has beyond its minimum, or None if it has no minimum to keep."""
        if group is None or self.state not in (State.STARTED, State.COMPLETED):
            return None
        least = self.groups[group].min_member if group in self.groups else 1
        return self.present.get(group, 0) + self.holds(group) - least

    def set_member(self, uid: str, member: Member | None) -> Member | None:
        """Return what the pod was before."""
        old = self.members.pop(uid, None)
        if member is not None:
            self.members[uid] = member
        if old == member:
            return old
        for each, step in ((old, -1), (member, 1)):
            if each is None:
                continue
            if each.present and each.group is not None:
                self.present.count(each.group, step)
            if each.waiting and step > 0:
                self.waiting[each.group][uid] = None
            elif each.waiting:
                del self.waiting[each.group][uid]
            if each.slot is not None and each.slot in self.nodes:
                if step > 0:
                    self.taken[each.slot] = uid
                    self.met |= 1 << each.slot
                elif self.taken.get(each.slot) == uid:
                    del self.taken[each.slot]
                    self.doubtful_nodes[self.nodes[each.slot]] = None
                self._file(each.slot)
        self._forget_seats()
        return old

    @cached_property
    def seats(self) -> list[Seat]:
        """The open slots that no bind has taken, each as large as its member and no smaller than declared."""
        if self.state > State.STARTED:
            return []
        queues = {group: self._oldest_first(uids) for group, uids in self.waiting.items()}
        seats = []
        for slot in slots_of(self.open):
            if slot not in self.taken:
                group = self.group_at[slot]
                uid, declared = next(queues[group], ""), self.shapes[group]
                seats.append(
                    Seat(slot, self._enlarged(self.members[uid].shape, declared) if uid else declared, uid)
                )
        return seats

    @cached_property
    def seat_index(self) -> dict[str, int]:
        return {seat.uid: index for index, seat in enumerate(self.seats) if seat.uid}

    @cached_property
    def needs(self) -> Bundle:
        return Bundle.of(seat.shape for seat in self.seats)

    @cached_property
    def hindrance(self) -> Refusal | None:
        """Why a member that it needs can go nowhere for now."""
        return next(filter(None, (self.members[uid].hindrance for uid in self.seat_index)), None)

    def reshape(self, group: str, shape: Shape) -> None:
        """Give a group's holds other marks or ties."""
        if shape is not self.shapes[group]:
            self.shapes[group] = shape
            self.changed_slots.update((slot, None) for slot in self.nodes if self.group_at[slot] == group)
            self._forget_seats()

    def start(self, nodes: dict[int, str]) -> None:
        """Hold these nodes. Any other open slot gets a hold without one."""
        self.state, self.doubtful_nodes = State.STARTED, dict.fromkeys(nodes.values())
        for slot in slots_of(self.open):
            self.move(slot, nodes.get(slot, ""))
        self.close(())

    def move(self, slot: int, node: str) -> None:
        self.nodes[slot] = node
        self._file(slot)

    def close(self, slots: Iterable[int]) -> None:
        for slot in slots:
            self.open &= ~(1 << slot)
            self.taken.pop(slot, None)
            self.nodes.pop(slot, None)
            self._file(slot)
        if self.state is State.STARTED and not self.open:
            self.state = State.COMPLETED
        self._forget_seats()

    def end(self, state: State) -> None:
        self.state = state
        self.timed_out.update(self.group_at[slot] for slot in slots_of(self.open) if slot not in self.taken)
        self.close(slots_of(self.open))

    def withdraw(self) -> None:
        """Go back to waiting, under a new identity so that no record says otherwise."""
        origin = self.identity.partition("+")[0]
        self.state, self.identity = State.WAITING, f"{origin}+{crc32(self.identity.encode()):x}"
        slots, self.nodes, self.taken = self.nodes, {}, {}
        for slot in slots:
            self._file(slot)
        # Nothing of it runs, so a member whose hold was given up needs room with the others again.
        seatless = Counter({group: len(uids) for group, uids in self.waiting.items()})
        seatless.subtract(self.group_at[slot] for slot in slots_of(self.open))
        for slot in slots_of(self._all_slots & ~self.open):
            if seatless[self.group_at[slot]] > 0:
                seatless[self.group_at[slot]] -= 1
                self.open |= 1 << slot
        self._forget_seats()

    def owns(self, record: Record | None) -> bool:
        return (
            record is not None and record.gang == self.identity and record.is_for(self.app, self.spec.layout)
        )

    @property
    def first_record(self) -> Record | None:
        record = self.first.gang.record if self.first.gang else None
        return record if self.owns(record) else None

    def merge(self, record: Record) -> None:
        # A start can put the clock back, so what a waiting gang knew of it does not count after one.
        if (record.state is State.WAITING) == (self.state is State.WAITING):
            self.since = min(filter(None, (self.since, record.since)), default=0)
        elif self.state is State.WAITING:
            self.since = record.since
        if used := self.open & ~record.open:
            self.close(slots_of(used))
        if record.state > max(self.state, State.STARTED):
            self.end(record.state)
        elif record.state > self.state:
            own = self.first_record
            self.start(self.recorded_nodes(own) if own else {})

    @staticmethod
    def recorded_nodes(record: Record) -> dict[int, str]:
        return dict(zip(slots_of(record.open), record.nodes, strict=False))

    def record(self) -> Record:
        return Record(self.identity, self.spec.layout, self.state, self.since, self.open, app=self.app)

    def annotation_for(self, uid: str, slot: int | None) -> dict[str, str]:
        """Return the record as it is once a pod is bound, in a slot or not."""
        still_open = self.open if slot is None else self.open & ~(1 << slot)
        state = self.state if still_open else max(self.state, State.COMPLETED)
        nodes = self.held_nodes(still_open) if uid == self.first.uid else ()
        met = self.met & still_open
        return annotation(
            Record(self.identity, self.spec.layout, state, self.since, still_open, nodes, met, self.app), uid
        )

    def held_nodes(self, mask: int) -> tuple[str, ...]:
        return storable(tuple(self.nodes[slot] for slot in slots_of(mask))) if self.nodes else ()

    def _file(self, slot: int) -> None:
        group = self.group_at[slot]
        self.placed[group].discard(slot)
        self.nodeless[group].discard(slot)
        if slot in self.nodes and slot not in self.taken:
            (self.placed if self.nodes[slot] else self.nodeless)[group].add(slot)
        self.changed_slots[slot] = None

    def _forget_seats(self) -> None:
        for name in ("seats", "seat_index", "needs", "hindrance"):
            self.__dict__.pop(name, None)

    def _oldest_first(self, uids: Iterable[str]) -> Iterator[str]:
        return iter(sorted(uids, key=lambda uid: self.members[uid].age))

    def _enlarged(self, shape: Shape, declared: Shape) -> Shape:
        if shape.resources == declared.resources:
            return shape
        sizes = dict(shape.resources)
        sizes |= {name: amount for name, amount in declared.resources if amount > sizes.get(name, 0)}
        return self._shapes.shape(frozen(sizes), shape.ports, shape.constraints, shape.marks, shape.ties)
