"""Whether preemption will help a waiter, and when. The forecast is the real search, uncommitted."""

from math import inf

from moorage.model.advice import NAMED, Advice
from moorage.model.explanations import Finding, Topic
from moorage.model.quantity import describe
from moorage.model.words import clause, counted, span
from moorage.scheduler.cycle import Cycle
from moorage.scheduler.ledger import Tenure
from moorage.scheduler.limits import APPS
from moorage.scheduler.preemption.search import Search
from moorage.scheduler.preemption.trial import Trial
from moorage.scheduler.refusals import holder
from moorage.scheduler.waiters import Claim, Waiter

# A forecast is made in one go, so it gets no more steps than one `decide` has.
_STEPS = 1000


class _TooLongError(Exception):
    pass


class _OutgrownError(Exception):
    """Its argument is the queue's path."""


class Outlook:
    def __init__(self, cycle: Cycle, waiter: Waiter, now: float) -> None:
        self._cycle = cycle
        self._books = cycle.books
        self._waiter = waiter
        self._now = now

    def advice(self) -> Advice:
        waiter, now = self._waiter, self._now
        if claim := self._books.asides.claims.get(waiter.key):
            return self._under_way(claim)
        if not self._search(now).laws.entitled:
            return _finding(f"Preemption will not help: {self._why_not()}", helps=False)
        delay = 0 if waiter.ask.daemon else waiter.home.queue.config.properties.preemption_delay_seconds
        at = max(now, waiter.age[0] + delay)
        try:
            victims, retry_at = self._forecast(at)
            if victims is None and at < retry_at < inf:
                at, (victims, _) = retry_at, self._forecast(retry_at)
        except _TooLongError:
            return _finding(
                f"It may preempt {self._when(at)}; victims are yet to be sought", helps=None, at=at
            )
        except _OutgrownError as queue:
            chosen = f"the victims chosen under the guarantee of queue {queue}"
            return _finding(f"It may be promised room once {chosen} have been evicted", helps=None)
        if victims is None:
            why = "no set of pods that it may evict would make room, as things stand"
            rule = "A victim has no higher priority, and its queue must keep its own guarantee"
            return _finding(
                f"Preemption will not help: {why}", *[rule] * (not waiter.ask.daemon), helps=False
            )
        how = f"by evicting {counted(len(victims), 'pod')}" if victims else "from pods that are leaving"
        found = _finding(
            f"Preemption will make room {self._when(at)}, {how}",
            *self._named(victims, "would be evicted"),
            helps=True,
            at=at,
            victims=len(victims),
        )
        return found._replace(remedies=(f"Wait: preemption makes room {self._when(at)}",))

    def _forecast(self, at: float) -> tuple[list[str] | None, float]:
        """Return the victims if any will do, and when more pods will have run long enough to be victims."""
        census, search, spent = self._cycle.preemptor.census, self._search(at), 0
        if census.behind:
            raise _TooLongError
        steps = search.run(census, self._cycle.reservations)
        try:
            while spent < _STEPS:
                spent += next(steps)
        except StopIteration as end:
            check = self._search(at)
            victims = check.prove(end.value) if end.value else None
            if victims is not None and (queue := check.outgrown()):
                raise _OutgrownError(queue) from None
            return None if victims is None else [each.key for each in victims], search.retry_at
        raise _TooLongError

    def _under_way(self, claim: Claim) -> Advice:
        books, nodes = self._books, list(filter(None, dict.fromkeys(claim.nodes)))
        keys = (key for node in nodes for key in books.ledger.node(node).keys)
        leaving = [key for key in keys if books.ledger.charges[key].tenure >= Tenure.LEAVING]
        leaving = list(
            dict.fromkeys((*leaving, *self._cycle.preemptor.evictions.victims_of(self._waiter.key)))
        )
        deadlines = [books.tasks[key].pod.deadline for key in leaving]
        at = max(deadlines) if deadlines and all(deadlines) else None
        ends = "" if at is None else f"; the last grace period ends {self._when(at)}"
        where = nodes[0] if len(nodes) == 1 else counted(len(nodes), "node")
        found = _finding(
            f"Room on {where} is promised to it, once the pods in its way have gone{ends}",
            *self._named(leaving, "is leaving"),
            helps=True,
            at=at,
            victims=len(leaving),
        )
        return found._replace(remedies=("Wait for those pods to end",))

    def _why_not(self) -> str:
        """Follow the order in which the laws give up."""
        waiter, trial = self._waiter, Trial(self._books, self._waiter)
        if not waiter.ask.may_preempt:
            return "its preemptionPolicy is Never"
        if not (self._books.queues.partition.preemption or waiter.ask.daemon):
            return "it is turned off in the queue file"
        for limit in trial.limits:
            if (excess := trial.excess(limit)) and (
                limit.account.kind != "queue" or APPS in excess or waiter.ask.daemon
            ):
                return f"nothing is evicted to get within this limit of {clause(holder(limit.account))}"
        full = {limit.account.queue for limit in trial.limits if trial.excess(limit)}
        for level in waiter.home.queue.lineage[:-1]:
            guaranteed = level.config.quota.guaranteed
            if level.path in full:
                return f"queue {level.path} is full, and none of its pods may be evicted for this one"
            for resource, amount in waiter.ask.needs.resources:
                if (used := trial.usage(level.key, resource)) + amount > guaranteed.get(resource, inf):
                    share = describe(resource, guaranteed[resource])
                    total = describe(resource, used + amount)
                    return f"queue {level.path} is guaranteed {share}, and would use {total}"
            if level.config.properties.preemption_policy == "fence":
                return f"queue {level.path} is a preemption fence, with no guarantee inside it to take back"
        return f"queue {waiter.home.queue.path} is guaranteed nothing that it asks for"

    def _search(self, at: float) -> Search:
        preemptor = self._cycle.preemptor
        return Search(self._books, self._cycle.finder, preemptor.costs, preemptor.evictions, self._waiter, at)

    def _named(self, keys: list[str], fate: str) -> list[str]:
        pods = [self._books.tasks[key].pod for key in keys if key in self._books.tasks]
        lines = [f"Pod {pod.namespace}/{pod.name} on {pod.node} {fate}" for pod in pods[:NAMED]]
        return lines + [f"And {len(pods) - NAMED:,} more"] * (len(pods) > NAMED)

    def _when(self, at: float) -> str:
        return f"in {span(at - self._now)}" if at >= self._now + 1 else "now"


def _finding(text: str, *lines: str, **figures: object) -> Advice:
    return Advice((Finding(Topic.PREEMPTION, text, lines, figures),))
