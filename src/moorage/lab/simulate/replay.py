"""One run: pods arrive, the real scheduler places them, and they leave when their time is up."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from msgspec import Struct

from moorage.lab import manifests
from moorage.lab.sim.clock import Clock
from moorage.lab.sim.store import has_ended
from moorage.lab.simulate.configs import NAMESPACE, Candidate
from moorage.lab.simulate.driver import Cluster, Driver
from moorage.lab.simulate.lives import NO_QUEUE, Life, Prospect, Replay, Stint, Verdict
from moorage.lab.simulate.scenario import Arrival, Scenario
from moorage.model.commands import Json
from moorage.scheduler.config.schema import Quota
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.gangs.record import RECORD, State
from moorage.scheduler.placement import Applicant, place
from moorage.scheduler.refusals import Unplaceable
from moorage.scheduler.tasks import Task

# Beside pods that never end, a reservation lapses and is made again for ever.
_PATIENCE_SECONDS = 30 * 86_400
_INHERITED = ("name", "namespace", "labels", "ownerReferences")

Progress = Callable[[int], object]


class _Attempt(Struct):
    """One Pod object of a life."""

    life: Life
    asked: float
    stint: Stint | None = None


def replay(scenario: Scenario, config: Candidate, progress: Progress = lambda pods: None) -> Replay:
    """`progress` is told how many pods have been bound or failed so far."""
    return _Run(scenario, config, progress).to_the_end()


class _Run:
    def __init__(self, scenario: Scenario, config: Candidate, progress: Progress) -> None:
        self._progress = progress
        self._scenario = scenario
        self._clock = Clock()
        self._clock.now = self._last_change = self._last_due = scenario.start
        self._store = Cluster(lambda: self._clock.now)
        self._scheduler = Scheduler(NAMESPACE, scenario.scheduler_names)
        self._books = self._scheduler.books
        self._driver = Driver(self._scheduler, self._store, self._clock)
        self._lives: list[Life] = []
        self._attempts: dict[str, _Attempt] = {}
        self._quotas: dict[str, Quota] = {}
        self._broken_gangs: set[str] = set()
        self._dealt_with = 0
        for obj in (manifests.namespace(NAMESPACE), *config.config_maps, *scenario.objects):
            self._store.restore(obj)
        self._store.listeners.append(self._changed)
        self._arrivals = scenario.arrivals()

    def to_the_end(self) -> Replay:
        # With no budget it can change nothing, so the books show the cluster as the config finds it.
        while not (self._scheduler.caught_up and self._books.settled) or self._books.apps.groups.misplaced:
            self._driver.decide(budget=0)
        for pod in self._store.objects("Pod").values():
            self._adopt(pod)
        self._expect_next()
        self._driver.settle()
        while self._driver.advance(max(self._last_due, self._last_change) + _PATIENCE_SECONDS):
            pass
        for uid, attempt in self._attempts.items():
            queue = self._account_for(uid, attempt)
            if attempt.stint is None:
                refusal = self._scheduler.cycle.reasons.refusal(self._books.tasks[uid])
                assert refusal is not None, f"{attempt.life.name} waits for no reason"
                attempt.life.verdict = Verdict(queue, refusal.reason, refusal.message(), attempt.asked)
        quotas = {path: it.quota for path, it in self._books.queues.partition.queues.items()} | self._quotas
        seconds = self._last_change - self._scenario.start
        capacity, looked_up = dict(self._books.nodes.capacity), len(self._driver.looked_up)
        return Replay(self._lives, seconds, capacity, quotas, looked_up, sorted(self._broken_gangs))

    def _adopt(self, pod: Json) -> None:
        """Follow a pod that is there at the start, if it is ours and not yet on its way out."""
        task = self._books.tasks.get(pod["metadata"]["uid"])
        if "deletionTimestamp" in pod["metadata"]:
            self._end_grace(pod)
        elif task is not None and task.pod.submission is not None:
            life = Life(_name(pod), None, prospect=self._prospect(task) if task.pod.node else None)
            life.stints += [Stint(task.pod.node, 0, 0)] if task.pod.node else []
            self._lives.append(life)
            self._dealt_with += bool(life.stints)
            self._attempts[task.pod.uid] = _Attempt(life, 0, life.stints[0] if life.stints else None)

    def _prospect(self, task: Task) -> Prospect:
        queues, payer = self._books.queues, self._books.ledger.charges[task.pod.uid].payer
        assert task.pod.submission is not None
        draining = payer is not None and queues.by_path[payer.queue].draining
        applicant = Applicant(task.pod.submission, self._books.namespaces[task.pod.namespace].parent_queue)
        queue = place(queues.partition, applicant, queues.state_of)
        return (
            Prospect(draining, "", queue.why) if isinstance(queue, Unplaceable) else Prospect(draining, queue)
        )

    def _expect_next(self) -> None:
        if arrival := next(self._arrivals, None):
            self._at(self._scenario.start + arrival.at, partial(self._arrive, arrival))

    def _arrive(self, arrival: Arrival) -> None:
        self._lives.append(Life(_name(arrival.manifest), arrival.duration))
        self._submit(self._lives[-1], arrival.manifest)
        self._expect_next()

    def _submit(self, life: Life, manifest: Json) -> None:
        self._attempts[self._store.create(manifest)["metadata"]["uid"]] = _Attempt(life, self._mark())

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        """Follow what the scheduler does to a pod."""
        if old is None:
            return
        attempt = self._attempts.get(old["metadata"]["uid"])
        if attempt is None:
            if new is not None and "deletionTimestamp" in new["metadata"]:
                self._end_grace(new)
        elif new is None:
            # With no grace period, an eviction is over at once.
            self._evicted(attempt, old)
            self._clock.at(self._clock.now, partial(self._replace, self._close(old), old))
        elif attempt.stint is None and (node := new["spec"].get("nodeName")):
            self._started(attempt, new, node)
        elif attempt.stint is None and has_ended(new):
            self._failed(attempt, new)
        elif "deletionTimestamp" in new["metadata"]:
            self._evicted(attempt, new)
            self._end_grace(new)

    def _started(self, attempt: _Attempt, pod: Json, node: str) -> None:
        life, attempt.stint = attempt.life, Stint(node, attempt.asked, self._mark())
        self._deal_with(life)
        life.stints.append(attempt.stint)
        gang = self._books.gang_of(self._books.tasks[pod["metadata"]["uid"]])
        if gang is not None and gang.state is State.SOFT:
            self._broken_gangs.add(gang.app)
        if life.duration is not None:
            self._at(self._clock.now + life.duration, partial(self._remove, pod, finished=True))

    def _failed(self, attempt: _Attempt, pod: Json) -> None:
        uid, status = pod["metadata"]["uid"], pod["status"]
        queue = self._account_for(uid, self._attempts.pop(uid))
        attempt.life.verdict = Verdict(
            queue, status["reason"], status["message"], attempt.asked, self._mark()
        )
        self._deal_with(attempt.life)

    def _deal_with(self, life: Life) -> None:
        if not life.stints:
            self._dealt_with += 1
            self._progress(self._dealt_with)

    def _evicted(self, attempt: _Attempt, pod: Json) -> None:
        assert attempt.stint is not None
        conditions = {each["type"]: each for each in pod["status"]["conditions"]}
        attempt.stint.preempted = conditions["DisruptionTarget"]["message"]

    def _end_grace(self, pod: Json) -> None:
        deadline = datetime.fromisoformat(pod["metadata"]["deletionTimestamp"]).timestamp()
        self._at(deadline, partial(self._remove, pod, finished=False))

    def _remove(self, seen: Json, *, finished: bool) -> None:
        if pod := self._store.latest(seen):
            attempt = self._close(pod) if pod["metadata"]["uid"] in self._attempts else None
            self._store.delete(pod)
            if attempt is not None and not finished:
                self._replace(attempt, pod)

    def _close(self, pod: Json) -> _Attempt:
        attempt = self._attempts.pop(pod["metadata"]["uid"])
        assert attempt.stint is not None
        self._account_for(pod["metadata"]["uid"], attempt)
        attempt.stint.end = self._mark()
        return attempt

    def _replace(self, victim: _Attempt, pod: Json) -> None:
        """A trace's pods are taken to have an owner that makes a new one, as a Job does."""
        assert victim.stint is not None
        victim.stint.cut_short, old = True, pod["metadata"]
        if self._scenario.source == "trace" or old.get("ownerReferences"):
            meta = {key: old[key] for key in _INHERITED if key in old}
            meta["annotations"] = {key: it for key, it in old.get("annotations", {}).items() if key != RECORD}
            spec = {key: it for key, it in pod["spec"].items() if key != "nodeName"}
            self._submit(victim.life, {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec})

    def _account_for(self, uid: str, attempt: _Attempt) -> str:
        """Note a pod's request and queue before the scheduler forgets them. Return the queue."""
        attempt.life.request = self._books.tasks[uid].pod.shape.resources
        charge = self._books.ledger.charges.get(uid)
        if charge is None or charge.payer is None:
            return NO_QUEUE
        path = charge.payer.queue
        if path not in self._quotas:
            self._quotas |= {it.path: it.config.quota for it in self._books.queues.by_path[path].lineage}
        if attempt.stint is not None:
            attempt.stint.queue = path
        return path

    def _at(self, time: float, action: Callable[[], None]) -> None:
        self._last_due = max(self._last_due, time)
        self._clock.at(time, action)

    def _mark(self) -> float:
        """Return the time, and count it as part of the run."""
        self._last_change = self._clock.now
        return self._clock.now - self._scenario.start


def _name(pod: Json) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
