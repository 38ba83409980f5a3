"""Started gangs: their holds keep a node, their members take the holds, and the timeout ends what is left.

All of this comes before the line, and reservations do not bind it.
"""

from collections.abc import Iterator
from itertools import chain, islice
from math import ceil

from moorage.model.commands import Notify
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.quantity import describe
from moorage.model.words import counted
from moorage.scheduler.binding import Binder
from moorage.scheduler.books import Books, Changes
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.gangs.record import State
from moorage.scheduler.ledger import Stage, Tenure
from moorage.scheduler.limits import crowded_out, limits_of, over_limit
from moorage.scheduler.resources import Amounts, Resources, adjust
from moorage.scheduler.shapes import Bundle, Shape
from moorage.scheduler.tasks import Task
from moorage.scheduler.waiters import Ask, Waiter

# How many of its group's holds a member tries before it looks elsewhere.
_HOLDS_TRIED = 8


class Seating:
    def __init__(self, books: Books, finder: NodeFinder, binder: Binder, notices: list[Notify]) -> None:
        self._books = books
        self._finder = finder
        self._binder = binder
        self._notices = notices
        self.deadlines: Heap[str] = Heap()
        # Nodes whose holds may have lost their room, and whether more than the room may have changed.
        self._nodes: dict[str, bool] = {}
        self._gangs: Backlog[str] = Backlog()
        self.members: Backlog[str] = Backlog()
        # Gangs that wait for room to be freed, with the members that found none.
        self._hungry: dict[str, dict[str, None]] = {}
        self._placed_at: dict[str, tuple[int, list[int], bool, list[Shape]]] = {}
        # By gang and member, how far the gang had got when the member last let the others go first.
        self._deferred: dict[str, dict[str, int]] = {}
        # By gang, the members that wait to see whether those in flight get bound.
        self._parked: dict[str, list[str]] = {}
        # The members for which a gang went back to waiting. Each does that once, so that it cannot loop.
        self._replanned: dict[str, set[str]] = {}

    def start(self, gang: Gang, plan: list[str], now: float) -> None:
        seats = gang.seats
        gang.meant = {seat.uid: seat.slot for seat in seats if seat.uid}
        gang.start({seat.slot: node for seat, node in zip(seats, plan, strict=True)})
        gang.doubtful_nodes, gang.met = {}, sum(1 << slot for slot in gang.meant.values())
        self._books.gangs.start_clock(gang, now)
        # However long it has waited, its absent members get half the timeout to come.
        gang.since = max(gang.since, ceil(now) - gang.spec.timeout_seconds // 2)
        nodes = counted(len(set(plan)), "node")
        message = f"Room is held for all {len(seats)} members of the gang, on {nodes}"
        self._notices.append(
            Notify(gang.first.ref, "GangScheduling", message, action="GangReservationComplete")
        )

    def follow_gang(self, app: str, gang: Gang | None) -> None:
        if self._books.asides.standing_by:
            return
        # One that has evicted others gets its room first.
        deadline = gang.deadline if gang and gang.key not in self._books.asides.claims else None
        if deadline is None:
            self.deadlines.discard(app)
        else:
            self.deadlines.set(app, deadline)
        self.members.extend(self._parked.pop(app, ()))
        if gang is None:
            self._replanned.pop(app, None)
        if gang is None or gang.state is not State.STARTED:
            self._gangs.discard(app)
            self._hungry.pop(app, None)
            self._placed_at.pop(app, None)
            self._deferred.pop(app, None)
            return
        self._nodes.update(dict.fromkeys(filter(None, gang.doubtful_nodes), True))
        gang.doubtful_nodes = {}
        if gang.lacks_nodes or not gang.begun:
            self._gangs.add(app)

    def forget_work(self) -> None:
        self._nodes.clear()
        self._gangs.clear()
        self.members.clear()

    def limits_changed(self) -> None:
        gangs = self._books.gangs.by_app
        self._gangs.extend(
            app for app, gang in gangs.items() if gang.state is State.STARTED and not gang.begun
        )

    def follow(self, changes: Changes) -> None:
        ledger = self._books.ledger
        for name in (*changes.nodes, *changes.reshaped):
            if ledger.node(name).held:
                self._nodes[name] = self._nodes.get(name) or name in changes.reshaped
        if self._hungry and (changes.eased_nodes or changes.marks or changes.supplied):
            hungry, self._hungry = self._hungry, {}
            for app, members in hungry.items():
                self._gangs.add(app)
                self.members.extend(members)

    def is_stalled(self, gang: Gang, uid: str) -> bool:
        return uid in self._hungry.get(gang.app, ())

    def shortfall(self, gang: Gang) -> Waiter | None:
        """Describe the holds that have no node, for a reservation."""
        home = self._books.apps.by_key[gang.app].home
        if home is None or not gang.lacks_nodes:
            return None
        needs = Bundle.of(gang.shapes[group] for group, slots in gang.nodeless.items() for _ in slots)
        return Waiter(gang.key, home, Ask(needs, gang.first.priority), gang.first.age)

    def time_out(self, now: float) -> bool:
        """Return whether any gang did."""
        apps = list(self.deadlines.pop_until(now))
        for app in apps:
            gang = self._books.gangs.by_app[app]
            if gang.state is State.STARTED and any(uid in self.members for uid in gang.seat_index):
                # Members that are here get their holds first.
                self.deadlines.set(app, now + 1)
                continue
            if gang.state is State.STARTED:
                state, outcome = (
                    State.COMPLETED,
                    f"it gives up {counted(len(gang.nodes) - len(gang.taken), 'unused hold')}",
                )
            elif gang.spec.hard:
                state, outcome = State.FAILED, "its waiting pods fail"
            else:
                state, outcome = State.SOFT, "its pods are now placed one by one"
            gang.end(state)
            message = f"The gang's timeout of {gang.spec.timeout_seconds} s has passed, so {outcome}"
            self._warn(gang, message, "PlaceHolderTimeOut")
        return bool(apps)

    @property
    def has_holds_to_tend(self) -> bool:
        return bool(self._nodes or self._gangs)

    def tend_holds(self) -> None:
        """Take one step."""
        if self._nodes:
            self._check_node(*self._nodes.popitem())
        else:
            self._place_holds(self._books.gangs.by_app[self._gangs.take()])

    def seat_next(self, effort: Effort) -> None:
        books = self._books
        task = books.tasks.get(self.members.take())
        gang = books.gang_of(task) if task else None
        if task is None or gang is None or task.pod.node or task.flight or books.obstacle(task):
            return
        group = gang.group_of(task.pod)
        if group is None or not gang.holds(group):
            return
        if not gang.begun and self._breaks_a_limit(gang):
            self._withdraw(gang)
        elif not self._seat(gang, group, task, effort):
            self._hungry.setdefault(gang.app, {})[task.pod.uid] = None

    def _seat(self, gang: Gang, group: str, task: Task, effort: Effort) -> bool:
        """Return False if the member has to wait for room."""
        books, shape, home = self._books, task.pod.shape, self._books.apps.by_key[gang.app].home
        assert home is not None
        extra = _beyond(shape.resources, gang.shapes[group].resources)
        limits = limits_of(home.queue, home.stamp) if extra else ()
        within = not any(over_limit(books.ledger, limit, extra, {}, {}) for limit in limits)
        clearing = False
        effort.steps -= shape.effort
        usable = self._usable_slots(gang, group, task, books.judge.scene(promised=False))
        for slot in islice(usable, _HOLDS_TRIED) if within else ():
            now, soon = self._has_room(gang.nodes[slot], shape, extra, gang.shapes[group])
            clearing = clearing or soon
            if now:
                return self._bind(task, self._node_for(task, gang, slot), slot, extra, effort)
        slot = next(iter(gang.nodeless[group] or gang.placed[group]))
        scene = books.judge.scene()
        scene.add(gang.nodes[slot], gang.shapes[group].marks if gang.nodes[slot] else (), -1)
        if within and (node := self._finder.best(shape, books.nodes.free, scene)):
            return self._bind(task, node, slot, extra, effort)
        if clearing or (within and (gang.nodeless[group] or self._is_repelled_for_now(gang, group, task))):
            return False
        if shape.ties and shape.ties.moved_by and self._defer(gang, task.pod.uid):
            return True
        if shape.ties and not books.apps.by_key[gang.app].bound:
            # Nothing is bound yet, so the gang may still start whole.
            if gang.begun:
                self._parked.setdefault(gang.app, []).append(task.pod.uid)
                return False
            if task.pod.uid not in (replanned := self._replanned.setdefault(gang.app, set())):
                replanned.add(task.pod.uid)
                self._withdraw(gang)
                return True
        # Members that all kept their holds while they waited for more could wait for ever.
        gang.close([slot])
        self.members.add(task.pod.uid)
        self._warn(
            gang, f"A hold of task group {group!r} is given up, because a member cannot use it as declared"
        )
        return True

    def _node_for(self, task: Task, gang: Gang, slot: int) -> str:
        """A member takes its hold with it to another node, if its volumes have failed on this one."""
        books, node = self._books, gang.nodes[slot]
        if node not in task.failed_on:
            return node
        scene = books.judge.scene()
        scene.add(node, gang.shapes[gang.group_at[slot]].marks, -1)
        return self._finder.elsewhere(task.pod.shape, books.nodes.free, task.failed_on, scene) or node

    def _is_repelled_for_now(self, gang: Gang, group: str, task: Task) -> bool:
        """Whether a hold will do once the leaving pods and YuniKorn's placeholders have gone."""
        books = self._books
        if task.pod.shape.ties is None:
            return False
        now, soon = books.judge.scene(promised=False), books.judge.scene(promised=False, leaving=False)
        for uid in books.gangs.placeholders.get(gang.app, ()):
            if (charge := books.ledger.charges.get(uid)) and charge.tenure < Tenure.LEAVING:
                soon.add(charge.node, charge.marks, -1)
        after, before = (next(self._usable_slots(gang, group, task, each), None) for each in (soon, now))
        return after is not None and before is None

    def _usable_slots(self, gang: Gang, group: str, task: Task, scene: Scene) -> Iterator[int]:
        usable, rows = self._finder.usable(task.pod.shape), self._books.nodes.rows
        meant, judge, held = gang.meant.get(task.pod.uid), self._books.judge, gang.shapes[group].marks
        refused: set[str] = set()
        for slot in chain(
            [meant] if meant is not None and meant in gang.placed[group] else [], gang.placed[group]
        ):
            node = gang.nodes[slot]
            if node in refused:
                continue
            if usable.item(rows[node]) and judge.admits(task.pod.shape, node, scene, held):
                yield slot
            else:
                refused.add(node)

    def _defer(self, gang: Gang, uid: str) -> bool:
        """Let the other members go first, since one may be what this one needs, for as long as any does."""
        deferred, progress = self._deferred.setdefault(gang.app, {}), sum(gang.present.values())
        if deferred.get(uid) == progress:
            return False
        deferred[uid] = progress
        self.members.add(uid)
        return True

    def _has_room(self, node: str, shape: Shape, extra: Resources, held: Shape) -> tuple[bool, bool]:
        """Say whether a member fits in its hold's place: now, and once the leaving pods have gone."""
        account, capacity = self._books.ledger.node(node), self._books.nodes.facts[node].capacity
        own, more = dict(held.resources), dict(extra)
        now = soon = True
        for resource, amount in shape.resources:
            # What goes beyond the hold must leave a preemptor its room.
            used = account.used.get(resource, 0) if resource in more else account.present(resource)
            over = used - own.get(resource, 0) + amount - capacity.get(resource, 0)
            now, soon = now and over <= 0, soon and over <= account.leaving.get(resource, 0)
        return now, soon

    def _bind(self, task: Task, node: str, slot: int, extra: Resources, effort: Effort) -> bool:
        if extra:
            more = ", ".join(describe(*each) for each in extra)
            message = (
                f"The pod asks for {more} more than its task group declares, and is charged its true size"
            )
            self._notices.append(Notify(task.pod.ref, "GangScheduling", message, warning=True))
        self._binder.bind(task, node, effort, slot)
        return True

    def _check_node(self, name: str, reshaped: bool) -> None:
        books = self._books
        account, row = books.ledger.node(name), books.nodes.rows.get(name)
        capacity = books.nodes.facts[name].capacity if row is not None else {}
        over: Amounts = {
            resource: account.present(resource) - account.leaving.get(resource, 0) - capacity.get(resource, 0)
            for resource in account.held
        }
        if not reshaped and all(amount <= 0 for amount in over.values()):
            return
        for key in reversed(account.keys):
            hold = books.asides.holds.get(key)
            if hold is None or hold.stage is not Stage.HELD:
                continue
            unfit = row is None or (reshaped and not self._finder.allowed(hold.shape).item(row))
            if unfit or any(over.get(resource, 0) > 0 for resource, _ in hold.shape.resources):
                adjust(over, hold.shape.resources, -1)
                books.gangs.by_app[hold.app].move(hold.index, "")
                books.gangs.stale.add(hold.app)

    def _place_holds(self, gang: Gang) -> None:
        nodes = self._books.nodes
        slots = [slot for each in gang.nodeless.values() for slot in each]
        # A record on an unbound pod is not believed past a limit.
        if not gang.begun and self._breaks_a_limit(gang):
            self._withdraw(gang)
            return
        if not slots:
            return
        # Listed as hungry, it gets another try when room is freed.
        waiting = self._hungry.setdefault(gang.app, {})
        attempt = (nodes.version, slots, gang.begun, list(gang.shapes.values()))
        if self._placed_at.get(gang.app) == attempt:
            return
        self._placed_at[gang.app] = attempt
        plan = self._finder.pack([gang.shapes[gang.group_at[slot]] for slot in slots], nodes.free)
        # A driver starts only once its executors' room is held.
        if not gang.begun and not all(plan):
            self._withdraw(gang)
        elif any(plan):
            for slot, node in zip(slots, plan, strict=True):
                gang.move(slot, node)
            self._books.gangs.stale.add(gang.app)
            self.members.extend(waiting)

    def _breaks_a_limit(self, gang: Gang) -> bool:
        """Limits may have changed between the decision to start and the first bind."""
        ledger, home = self._books.ledger, self._books.apps.by_key[gang.app].home
        if home is None:
            return False
        needed = {
            resource for slot in gang.nodes for resource, _ in gang.shapes[gang.group_at[slot]].resources
        }
        return any(
            (crowded_out(ledger, limit, gang.app) and not self._books.apps.by_key[gang.app].stamps)
            or any(
                ledger.account(limit.account).present(name) > most
                for name, most in limit.quota.max.items()
                if name in needed
            )
            for limit in limits_of(home.queue, home.stamp)
        )

    def _withdraw(self, gang: Gang) -> None:
        gang.withdraw()
        self._books.gangs.stale.add(gang.app)

    def _warn(self, gang: Gang, message: str, action: str = "") -> None:
        self._books.gangs.stale.add(gang.app)
        self._notices.append(Notify(gang.first.ref, "GangScheduling", message, warning=True, action=action))


def _beyond(resources: Resources, declared: Resources) -> Resources:
    if resources == declared:
        return ()
    sizes = dict(declared)
    return tuple(
        (name, amount - sizes.get(name, 0)) for name, amount in resources if amount > sizes.get(name, 0)
    )
