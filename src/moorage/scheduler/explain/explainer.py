"""Puts the parts of an explanation together. Call it with the books settled."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from moorage.model.advice import Advice, sized
from moorage.model.explanations import Explanation, Finding, Progress, Topic
from moorage.model.words import clause, counted, span
from moorage.scheduler.applications import Application
from moorage.scheduler.cycle import Cycle
from moorage.scheduler.explain.gang import about_gang
from moorage.scheduler.explain.misses import Misses
from moorage.scheduler.explain.obstacles import remedies_for
from moorage.scheduler.explain.outlook import Outlook
from moorage.scheduler.explain.quotas import about_limits
from moorage.scheduler.explain.seats import about_seats
from moorage.scheduler.explain.turn import about_turn
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.gangs.record import State
from moorage.scheduler.ledger import Tenure
from moorage.scheduler.reasons import ITS_GANG, RESERVED
from moorage.scheduler.refusals import NoNodesForGang, OverLimit, Refusal
from moorage.scheduler.shapes import Shape
from moorage.scheduler.tasks import Task
from moorage.scheduler.waiters import Waiter
from moorage.scheduler.writes import message_of

# An application's explanation has one pod for each way of waiting, up to this many.
_WAYS = 3
# Scheduling stands still while they are sorted into those ways.
_MAX_SORTED = 10_000


class Explainer:
    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        self._books = cycle.books

    def find_pod(self, namespace: str, name: str) -> Task | None:
        """Only pods that belong to an application are found."""
        apps, tasks = self._books.apps, self._books.tasks
        uids = (uid for key in apps.by_namespace.get(namespace, ()) for uid in apps.by_key[key].pods)
        return next((tasks[uid] for uid in uids if tasks[uid].pod.name == name), None)

    def pod(self, task: Task, now: float) -> Explanation:
        pod = task.pod
        refusal, reason, summary = self._verdict(task)
        parts = [Advice((self._status(task, now),))]
        if not pod.node and not (task.flight and refusal is None):
            parts = [*self._advice(task, refusal, now), *parts]
        remedies = (*remedies_for(refusal), *(remedy for part in parts for remedy in part.remedies))
        # What needs no action comes first.
        remedies = tuple(sorted(dict.fromkeys(remedies), key=lambda each: not each.startswith("Wait:")))
        findings = tuple(finding for part in parts for finding in part.findings)
        state = Progress.RUNNING if pod.node else Progress.WAITING
        return Explanation("Pod", pod.namespace, pod.name, state, reason, summary, findings, remedies)

    def application(self, app: Application, now: float) -> Explanation:
        examples: dict[object, Task] = {}
        ways: Counter[object] = Counter()
        for task in islice(self._waiting(app), _MAX_SORTED):
            ways[way := self._way(task)] += 1
            if len(examples) < _WAYS:
                examples.setdefault(way, task)
        parts = [self.pod(task, now) for task in examples.values()]
        lines = tuple(
            f"{counted(ways[way], 'pod')} like {task.pod.name}: {part.reason}"
            for (way, task), part in zip(examples.items(), parts, strict=True)
        )
        if others := len(app.pods) - app.bound - sum(ways[way] for way in examples):
            lines += (f"{counted(others, 'more waiting pod')}, not looked into",)
        queue = app.home.stamp.queue if app.home else ""
        text = f"{app.bound:,} of {counted(len(app.pods), 'pod')} placed" + f", in queue {queue}" * bool(
            queue
        )
        figures = {"pods": len(app.pods), "placed": app.bound, "queue": queue}
        findings = [Finding(Topic.STATUS, text, lines, figures)]
        if gang := self._books.gangs.by_app.get(app.key):
            findings.append(about_gang(gang, now))
        return Explanation(
            "Application",
            app.namespace,
            app.id,
            Progress.WAITING if parts else Progress.RUNNING,
            *self.brief(app),
            tuple(findings),
            parts=tuple(
                replace(part, findings=tuple(each for each in part.findings if each.topic is not Topic.GANG))
                for part in parts
            ),
        )

    def brief(self, app: Application) -> tuple[str, str]:
        """Return the reason and the line of the application's first waiting pod, if it has one."""
        task = next(self._waiting(app), None)
        if task is None:
            return "Scheduled", "Every pod of the application has a node"
        return self._verdict(task)[1:]

    def _waiting(self, app: Application) -> Iterator[Task]:
        tasks, gang = self._books.tasks, self._books.gangs.by_app.get(app.key)
        if app.bound == len(app.pods):
            return iter(())
        # The pods that a gang needs have the better reason.
        first = gang.seat_index if gang else {}
        uids = (*first, *(uid for uid in app.pods if uid not in first)) if first else app.pods
        return (tasks[uid] for uid in uids if not tasks[uid].pod.node)

    def _way(self, task: Task) -> object:
        """Return something that is equal for pods that wait alike."""
        pod, gang, asides = task.pod, self._books.gang_of(task), self._books.asides
        if gang is not None and gang.state is State.WAITING:
            return gang.key
        stage = bool(task.flight), bool(task.setback), pod.uid in asides.wanted, pod.uid in asides.claims
        return pod.shape, pod.priority, task.hindrance, stage

    def _verdict(self, task: Task) -> tuple[Refusal | None, str, str]:
        pod, flight = task.pod, task.flight
        if pod.node:
            if task.tenure is Tenure.EVICTED:
                return None, "Preempted", f"The pod is being evicted from node {pod.node}"
            return (
                None,
                "Scheduled",
                f"The pod is {'leaving' if pod.deadline else 'bound to'} node {pod.node}",
            )
        if flight is not None and task.setback is None:
            doing = (
                "its volumes or devices are being prepared" if flight.preparing else "its bind is under way"
            )
            return None, "Binding", f"The pod has its room on node {flight.node}, and {doing}"
        if refusal := self._cycle.reasons.refusal(task):
            return refusal, refusal.reason, message_of(refusal)
        return None, "InLine", "Nothing is known to stop the pod; its turn has yet to come"

    def _status(self, task: Task, now: float) -> Finding:
        pod, app = task.pod, task.app
        stamp = app.home.stamp if app and app.home else None
        waited = (max(pod.bound_at, pod.created) if pod.node else now) - pod.created
        text = f"It asks for {sized(pod.shape.resources)} at priority {pod.priority}, and "
        text += f"{'waited' if pod.node else 'has waited'} {span(waited)}"
        figures = {
            "resource": dict(pod.shape.resources),
            "priority": pod.priority,
            "waitedSeconds": int(waited),
        }
        if app is None or stamp is None:
            return Finding(Topic.STATUS, text, (), figures)
        line = f"Application {app.id} of user {stamp.user}, in queue {stamp.queue}"
        figures |= {"application": app.id, "user": stamp.user, "group": stamp.group, "queue": stamp.queue}
        return Finding(Topic.STATUS, text, (line,), figures)

    def _advice(self, task: Task, refusal: Refusal | None, now: float) -> Iterator[Advice]:
        books, cycle, gang = self._books, self._cycle, self._books.gang_of(task)
        governed = gang is not None and gang.governs(task.pod)
        waiter = books.waiter(gang.key if gang and governed else task.pod.uid)
        in_line = waiter is not None and waiter.key in cycle.line.batch_of
        if waiter is not None and in_line:
            batch = cycle.demand.line.batch_of.get(waiter.key)
            limits = list(cycle.demand.line.quota_refusals(batch)) if batch else []
            if governed:
                limits = [replace(it, asker=ITS_GANG) if isinstance(it, OverLimit) else it for it in limits]
            quota = about_limits(books, limits)
            nodes = self._about_nodes(task, waiter, gang, "even within quota, " * bool(limits))
            yield quota
            also = tuple(f"Once within quota, {clause(each)}" for each in nodes.remedies)
            yield Advice(nodes.findings, also) if limits else nodes
        elif gang is not None and isinstance(refusal, NoNodesForGang):
            yield about_seats(cycle, gang, books.nodes.free, "")
        if gang is not None:
            yield Advice((about_gang(gang, now),))
        if waiter is not None and in_line:
            yield Advice((about_turn(books, cycle.line, waiter, cycle.reservations.by_key.get(waiter.key)),))
        if waiter is not None and refusal is not None:
            yield Outlook(cycle, waiter, now).advice()

    def _about_nodes(self, task: Task, waiter: Waiter, gang: Gang | None, lead: str) -> Advice:
        books, finder, needs = self._books, self._cycle.finder, waiter.ask.needs
        free = self._cycle.reservations.room(self._cycle.reservations.standing(waiter))
        if isinstance(needs, Shape):
            if finder.fits(needs, free):
                return Advice()
            misses = Misses(books, finder, needs, free)
            return misses.advice(finder.refusal(needs, RESERVED), lead, task.pod.required_node)
        assert gang is not None
        return about_seats(self._cycle, gang, free, lead)
