"""Pods that have taken their room, and whose volumes or devices must be made ready before the bind.

The room is held as for any bind in flight. No bind has been sent, so giving it up is always safe. What was
written by then stays on the claims, where it steers the next attempt, in this process or another.
"""

from msgspec import Struct

from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.scheduler.binding import Binder
from moorage.scheduler.books import Books
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.fit.judge import Grants
from moorage.scheduler.limits import crowded_out, limits_of
from moorage.scheduler.tasks import Flight, Task
from moorage.scheduler.writes import Writes


class _Case(Struct):
    grants: Grants
    since: float


class Preparer:
    def __init__(self, books: Books, finder: NodeFinder, binder: Binder, writes: Writes) -> None:
        self._books = books
        self._finder = finder
        self._binder = binder
        self._writes = writes
        self._cases: dict[str, _Case] = {}
        self._deadlines: Heap[str] = Heap()
        self.due: Backlog[str] = Backlog()

    def follow(self, uid: str, task: Task | None, now: float) -> None:
        """Call this when a pod's entry in the books has been worked out anew, or a write to it answered."""
        flight = task.flight if task else None
        if flight is not None and flight.preparing:
            if uid not in self._cases:
                self._cases[uid] = _Case(flight.grants, now)
                if (seconds := self._books.settings.volume_bind_seconds) > 0:
                    self._deadlines.set(uid, now + seconds)
            self.due.add(uid)
        elif flight is None and uid in self._cases:
            case = self._cases.pop(uid)
            self.due.discard(uid)
            self._deadlines.discard(uid)
            if task is None or not task.pod.node:
                self._books.abandon(uid, case.grants)

    def expire(self, now: float) -> None:
        for uid in self._deadlines.pop_until(now):
            task = self._books.tasks.get(uid)
            if task is not None and task.flight is not None and task.flight.preparing:
                seconds = now - self._cases[uid].since
                self._binder.give_up(
                    task, f"its volumes or devices were not ready within {seconds:.0f} s", now
                )

    def next_wakeup(self) -> float | None:
        return self._deadlines.first_rank() if self._deadlines else None

    def advance_next(self, effort: Effort) -> None:
        books, uid = self._books, self.due.take()
        task = books.tasks[uid]
        flight = task.flight
        if flight is None or not flight.preparing:
            return
        node, ready = books.nodes.facts.get(flight.node), True
        if node is None:
            self._binder.give_up(task, "it no longer exists", effort.now)
            return
        # What is written next ties the pod to the node.
        if not self._finder.allowed(task.pod.shape).item(books.nodes.rows[flight.node]):
            self._binder.give_up(task, "it no longer suits the pod", effort.now)
            return
        for index, grant in flight.grants:
            if effort.budget <= 0:
                self.due.add(uid)
                return
            progress = books.judge.supplies[index].advance(uid, grant, node, effort)
            if isinstance(progress, str):
                self._binder.give_up(task, progress, effort.now)
                return
            ready = ready and progress
        if not ready or self._writes.busy(task.pod):
            return
        if effort.budget <= 0:
            self.due.add(uid)
        elif why := self._misfit(task, flight):
            self._binder.give_up(task, why, effort.now)
        else:
            self._deadlines.discard(uid)
            self._binder.send(task, effort)

    def node_changed(self, node: str) -> None:
        self.due.extend(key for key in self._books.ledger.node(node).keys if key in self._cases)

    def _misfit(self, task: Task, flight: Flight) -> str:
        """Minutes may have passed since the node was chosen."""
        books, shape, node = self._books, task.pod.shape, flight.node
        app, account = books.apps.by_key[flight.stamp.app], books.ledger.node(node)
        if refusal := task.hindrance or app.refusal:
            return refusal.message()
        assert app.home is not None
        # A gang with a bound pod goes on whatever the limits.
        exempt = flight.slot is not None and app.bound
        for limit in () if exempt else limits_of(app.home.queue, app.home.stamp):
            used, most = books.ledger.account(limit.account), limit.quota.max
            over = any(used.present(name) > most[name] for name, _ in shape.resources if name in most)
            if over or (crowded_out(books.ledger, limit, app.key) and not app.bound):
                return "a limit was lowered meanwhile"
        capacity = books.nodes.facts[node].capacity
        full = any(account.present(name) > capacity.get(name, 0) for name, _ in shape.resources)
        clashes = sum(n for port, n in account.ports.items() for own in shape.ports if own.clashes(port))
        if full or clashes > len(shape.ports):
            return "it no longer has room for the pod"
        scene = books.judge.scene(promised=False)
        scene.add(node, books.ledger.charges[task.pod.uid].marks, -1)
        verdict = books.judge.verdict(shape, node, scene)
        return f"it is now one {verdict}" if isinstance(verdict, str) else ""
