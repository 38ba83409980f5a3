"""The scheduling cycle: who is next, whether quota allows it, and which node it gets."""

from moorage.model.commands import Notify
from moorage.model.events import Outcome
from moorage.scheduler.binding import Binder
from moorage.scheduler.books import Books, Task
from moorage.scheduler.demand import Demand
from moorage.scheduler.effort import Effort
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.history import History
from moorage.scheduler.ledger import shared_keys
from moorage.scheduler.line import NODES, Batch, Line
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.refusals import NoRequiredNode, Refusal
from moorage.scheduler.upkeep import Upkeep
from moorage.scheduler.writes import Writes


class Cycle:
    def __init__(self, notices: list[Notify]) -> None:
        self.books = books = Books(self._posted)
        self.finder = NodeFinder(books.nodes)
        self.history = History(books)
        self.writes = Writes()
        self.binder = Binder(books, self.writes, notices)
        self._upkeep = Upkeep(books, self.writes, notices, self.refusal)
        self._line = Line(books, self.finder.fits_somewhere)
        self._demand = Demand(books, self._upkeep.review)

    def run(self, effort: Effort) -> None:
        """Each stage starts only when the one before has nothing left, so binds never wait for the rest."""
        self.binder.expire(effort.now)
        self._upkeep.expire(effort.now)
        self._demand.expire(effort.now)
        self.binder.fence(effort)
        if self._place(effort) and self._demand.plan(effort, self._settle):
            self._upkeep.write(effort)
        if self.books.settled:
            self.history.update(effort.now)

    def next_wakeup(self) -> float | None:
        times = (part.next_wakeup() for part in (self.binder, self._upkeep, self._demand))
        return min((time for time in times if time is not None), default=None)

    def set_pod(self, uid: str, pod: PodFacts | None) -> None:
        if pod is None:
            self.books.remove_pod(uid)
        else:
            self.books.set_pod(pod)
        self.writes.seen(uid, pod)
        self.binder.seen(uid, self.books.tasks.get(uid))

    def answered(self, outcome: Outcome, now: float) -> None:
        task = self.books.tasks.get(outcome.command.target.uid)
        self.writes.answered(outcome, task.pod if task else None)
        self.binder.answered(outcome, task, now)
        self._upkeep.answered(outcome, task, now)

    def refusal(self, task: Task) -> Refusal | None:
        """Say why an unbound pod waits, or None if its turn has yet to come."""
        if obstacle := self.books.obstacle(task):
            return obstacle
        if task.wanted is None:
            return self._demand.refusal(task.pod.uid)
        no_node = self.finder.refusal(task.pod.shape)
        return NoRequiredNode(no_node.nodes, no_node.ruled_out) if task.pod.required_node else no_node

    def _place(self, effort: Effort) -> bool:
        """Bind pods in order. Return whether none is left that could be."""
        while self._settle(effort) and self._line.refresh(effort):
            batch = self._line.head()
            if batch is None:
                return True
            if effort.budget <= 0 or not effort.step():
                break
            self._try(batch, effort)
        return False

    def _try(self, batch: Batch, effort: Effort) -> None:
        blocker = self._line.quota_blocker(batch)
        node = None if blocker else self.finder.best(batch.shape, self.books.settings.rank_by_preferences)
        if node is None:
            self._line.sleep(batch, blocker or NODES)
        else:
            self.binder.bind(self.books.tasks[batch.pods.first()], node, batch.home.stamp, effort)

    def _settle(self, effort: Effort) -> bool:
        """Bring the books up to date, and pass on what changed to those who wait for it."""
        books, line, demand = self.books, self._line, self._demand
        if not books.settle(effort):
            return False
        eased_nodes, payers, apps = books.take_changes()
        if eased_nodes and line.waits_for_nodes:
            line.nodes_eased(self.finder.might_fit_on(eased_nodes))
        for payer, freed in payers.items():
            if freed:
                line.accounts_eased(shared_keys(payer.queue, payer.user, payer.group))
            demand.payer_changed(payer, freed)
            queue = books.queues.nearest(payer.queue)
            line.rerank_queue(queue)
            demand.line.rerank_queue(queue)
            apps[payer.app] = None
        for key in apps:
            self.history.touch(key)
            app = books.apps.by_key.get(key)
            if app is not None and app.home is not None:
                line.rerank_app(app.home)
                demand.line.rerank_app(app.home)
        return True

    def _posted(self, uid: str) -> None:
        """Put a pod where its new entry in the books says it belongs."""
        task = self.books.tasks.get(uid)
        home = self.books.ready_home(task) if task else None
        batch = self._line.batch_of.get(uid)
        stays = (
            batch is not None and task is not None and batch.home is home and batch.shape is task.pod.shape
        )
        if batch is not None and not stays:
            self._line.remove(uid)
            batch.home.count_priority(batch.priority, -1)
        if task is not None and home is not None and not stays:
            self._line.add(task.pod, home)
            home.count_priority(task.pod.priority, 1)
        if batch is not None or home is not None:
            self._demand.update(uid, task if home else None, moved=not stays)
        self._upkeep.review(uid)
