"""Watches every decision of a simulated scheduler, and judges it by what the scheduler had been told."""

from collections.abc import Iterator
from functools import lru_cache

from moorage.lab.chaos.world import World
from moorage.lab.oracles import binds
from moorage.lab.oracles.objects import NodeTruth, PodTruth
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.sim.process import Observer, Process
from moorage.model.commands import Bind, Command, Delete, Json, Notify, Patch, Request
from moorage.model.events import Outcome, Result
from moorage.model.kinds import POD
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.config.queuefile import read_queue_file
from moorage.scheduler.config.schema import Partition
from moorage.scheduler.controller import Scheduler

ONE_WRITE = "one-write"
SELF_CHECK = "self-check"
CLAIMS = binds.CLAIMS | {
    ONE_WRITE: "a pod has one write in flight at a time, with its UID and version as preconditions",
    SELF_CHECK: "the health check never finds a difference",
}


@lru_cache(maxsize=16)
def _parse(text: str) -> Partition | None:
    return read_queue_file(text).partition


class Guard(Observer):
    def __init__(self, world: World, process: Process[Scheduler]) -> None:
        self._world = world
        self._process = process
        self._truths: dict[tuple[str, str], PodTruth] = {}
        self.started()

    def started(self) -> None:
        self._unanswered: set[str] = set()
        # The binds that may have landed, each with the pod as it would then be.
        self._binds: dict[str, tuple[Bind, PodTruth]] = {}

    def decided(self, commands: list[Command]) -> None:
        for command in commands:
            if isinstance(command, Notify):
                if command.reason == "BooksRebuilt":
                    self._fail(SELF_CHECK, iter([Violation(command.message)]))
            elif command.target.kind == POD:
                self._fail(ONE_WRITE, self._judge_write(command))
                if isinstance(command, Bind):
                    self._fail(binds.WITHIN_LIMITS, self._judge_bind(command))
                else:
                    self._fail(binds.NO_HARM, self._judge_harm(command))

    def answered(self, outcome: Outcome) -> None:
        uid = outcome.command.target.uid
        self._unanswered.discard(uid)
        if outcome.result is Result.REFUSED and uid in self._binds and self._binds[uid][0] is outcome.command:
            del self._binds[uid]

    def partition(self) -> Partition | None:
        """Return the queue file that was delivered last or, if that is broken, the one kept in force."""
        for stream in self._process.streams:
            for (_, name), obj in stream.delivered.items():
                if name == CONFIGS and (partition := _parse(obj["data"]["queues.yaml"])):
                    return partition
        config = self._process.controller.books.config
        return config.partition if config else None

    def _fail(self, oracle: str, violations: Iterator[Violation]) -> None:
        verdict = Verdict.of(oracle, violations)
        if verdict.violations:
            self._world.failures.append(verdict)

    def _judge_write(self, request: Request) -> Iterator[Violation]:
        target = request.target
        if target.uid in self._unanswered:
            yield Violation(f"{target} got a second write before the first was answered", (str(target),))
        if not (target.uid and target.resource_version):
            yield Violation(f"{target} got a write without preconditions", (str(target),))
        self._unanswered.add(target.uid)

    def _judge_bind(self, bind: Bind) -> Iterator[Violation]:
        pods, partition, uid = self._known_pods(), self.partition(), bind.target.uid
        if uid not in pods or not pods[uid].waiting or partition is None:
            yield Violation(f"{bind.target} was bound, though not known to be waiting", (str(bind.target),))
            return
        pod = binds.as_bound(pods[uid], bind.node, bind.annotations)
        self._binds[uid] = bind, pod
        node = self._process.stream("Node").delivered.get(("", bind.node))
        namespaces = {name: obj for (_, name), obj in self._process.stream("Namespace").delivered.items()}
        yield from binds.judge_bind(
            pod, NodeTruth(node) if node else None, pods.values(), partition, namespaces
        )

    def _judge_harm(self, request: Request) -> Iterator[Violation]:
        subject = (str(request.target),)
        if isinstance(request, Delete):
            yield Violation(f"{request.target} was deleted", subject)
        elif isinstance(request, Patch) and (status := request.body.get("status", {})).get("phase"):
            pods, partition = self._known_pods(), self.partition()
            pod = pods[request.target.uid]
            members = [
                each for each in pods.values() if each.app == pod.app and (each.waiting or each.running)
            ]
            first = min((each for each in members if each.ours), key=lambda each: each.age)
            queue = partition.queues.get(first.asked_queue) if partition else None
            has_queue = queue and not queue.is_parent and queue.acl.admits(*first.submitter)
            if pod.node or has_queue or status.get("reason") != "ApplicationRejected":
                yield Violation(f"{request.target} was failed, though it has a queue", subject)

    def _known_pods(self) -> dict[str, PodTruth]:
        """Return the pods as delivered, with each bind that may have landed since counted as landed."""
        pods = {}
        for obj in self._process.stream("Pod").delivered.values():
            uid, version = obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]
            bind, bound = self._binds.get(uid, (None, None))
            landed = bound if bind and bind.target.resource_version == version else None
            pods[uid] = landed or self._truth(obj, uid, version)
        return pods

    def _truth(self, obj: Json, uid: str, version: str) -> PodTruth:
        if (uid, version) not in self._truths:
            self._truths[uid, version] = PodTruth(obj)
        return self._truths[uid, version]
